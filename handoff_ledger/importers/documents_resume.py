"""What `resume` can tell from the committed documents alone, in a clone that has no events. It writes nothing."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from handoff_ledger.git import ask
from handoff_ledger.importers.found import FoundEntry, FoundFile, FoundHandoff
from handoff_ledger.importers.readers.dispatch import read_bytes
from handoff_ledger.layout import Layout
from handoff_ledger.results import Resumption
from ledger.disk import read_limited
from ledger.errors import HandoffError, NotFound, Refused
from projections.reports.resume_parts import Item, Part, fit
from projections.text import clip, count_tokens, visible

_LABEL = "Read from files, unverified."
_OPEN_HANDOFF = re.compile(
    r"(?m)^- \*\*(?:Awaits an ACK from|Next step for) ([\w.-]+)[^*\n]*\*\* (.*) \[.*`([0-9a-f]{8})`"
)
_VOID_ORDER = re.compile(r"(?m)^- NOT IN FORCE: .*`([0-9a-f]{8})`")
_FETCH = "read HANDSHAKE.md"
_ROOMY = 200


def resume_from_documents(
    layout: Layout, reader: str | None, budget: int, why: HandoffError, personal: list[Part]
) -> Resumption | None:
    """The next step, orders and claims. None if there are no documents. `why` says why there are no events."""
    pages = _read(layout, [layout.root / "HANDSHAKE.md", *(layout.root / layout.folders["sections"]).glob("*.md")])
    if not pages:
        return None
    text = "\n".join(page.original.decode(errors="replace") for page in pages)
    void = _VOID_ORDER.findall(text)
    orders = [(one, "", one.text) for page in pages for one in page.orders if one.origin not in void]
    known: list[tuple[FoundEntry, str, str]] = []
    for page in pages:
        known += [(one, one.state, one.text) for one in page.claims]
        known += [(one, one.state, f"decided: {one.text}, because {one.because}") for one in page.decisions]
    known.sort(key=lambda row: (row[0].date or "", row[0].line), reverse=True)
    parts = [
        *_next_steps(layout, text, reader, budget),
        _listed("orders", "Standing orders", orders),
        *personal,
        _listed("known", "Claims and decisions", known),
    ]
    closing = f"To write here: {why.remedy}"
    if budget < _ROOMY:
        parts = [part for part in parts if part.total][:1]
    else:
        cause = "This clone has the ledger's documents, but not its events." if type(why) is NotFound else why.message
        closing = f"{clip(cause, 80)}\n{closing}"
    blocks = fit(parts, budget - count_tokens(f"{_LABEL}\n\n{closing}\n\n"))
    told = visible("\n\n".join([_LABEL, *blocks, closing]))
    listed = {
        part.name: {"items": [item._asdict() for item in part.items], "left_out": part.left_out, "fetch": part.fetch}
        for part in parts
        if part.total
    }
    facts = {"agent": reader, "session": None, "text": told, "tokens": count_tokens(told), "budget": budget}
    return Resumption(told, {**facts, "shown": [], "check": [], "parts": listed, "from_files": True})


def _read(layout: Layout, paths: Iterable[Path]) -> list[FoundFile]:
    files = []
    for path in paths:
        with suppress(OSError, Refused):
            if path.is_file() and path.resolve().is_relative_to(layout.root):  # a committed link may lead anywhere
                files.append(read_bytes(path, read_limited(path)))
    return files


def _listed(name: str, title: str, rows: Sequence[tuple[FoundEntry, str, str]]) -> Part:
    by_id = {row[0].origin or str(place): row for place, row in enumerate(rows)}

    def show(key: str, words: int) -> Item:
        entry, state, text = by_id[key]
        # A file's word that something was verified proves nothing, but its word of doubt is worth passing on.
        marks = [entry.author or "unknown", (entry.date or "")[:10], state * (state == "contradicted")]
        return Item(f"- [{' | '.join(filter(None, marks))}] {clip(text, words * (1 if state else 3))}", name + key)

    return Part(name, title, list(by_id), show, fetch=_FETCH, urgent=name == "orders")


def _next_steps(layout: Layout, handshake: str, reader: str | None, budget: int) -> list[Part]:
    """The open handoffs. This branch's comes first, then one for the reader, then the newest."""
    folder = layout.root / layout.folders["handoffs"]
    steps = {}
    for owner, step, short in _OPEN_HANDOFF.findall(handshake):
        whole = (one for file in _read(layout, folder.glob(f"*_{short}_*.md")) for one in file.handoffs)
        steps[short] = owner, next(whole, FoundHandoff(next=step))
    branch = ask(layout.root, "branch", "--show-current").strip()
    index = "".join(file.original.decode(errors="replace") for file in _read(layout, [folder / "INDEX.md"]))

    def rank(short: str) -> tuple[bool, bool, str, int]:
        owner, handoff = steps[short]
        return handoff.branch in (None, branch), owner == reader, handoff.date or "", index.rfind(short)

    def show(short: str, words: int) -> Item:
        owner, handoff = steps[short]
        whose = f"for {owner}" + (f", on branch {clip(handoff.branch, 6)}" if handoff.branch else "")
        if short != keys[0]:
            return Item(f"- [{whose}] {clip(handoff.next or '', words)}", short)
        told = (("Goal", handoff.goal), ("Stopped at", handoff.state))
        lines = [f"  {clip(handoff.next or 'none stated', words * 4)}"]
        if budget < _ROOMY:
            return Item(lines[0], short)
        lines += [f"  {title}: {clip(text, words * 2)}" for title, text in told if text]
        return Item("\n".join([*lines, f"  From handoff {short} [{whose}]"]), short)

    keys = sorted(steps, key=rank, reverse=True)
    return [
        Part("next", "Next step", keys[:1], show, fetch=_FETCH, urgent=True),
        Part("handoffs", "Other open handoffs", keys[1:], show, fetch=_FETCH),
    ]
