"""Rollups, and the chronicle.

A rollup's file never changes, so it is made from the words of the events that it cites, never from their state now.
A rollup with no `draft`, which is an imported one or one from release 0.1.0, joins its handoffs end to end.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from projections.documents.entries import rejected_option, signature
from projections.documents.markdown import block, inline, yaml_value
from projections.documents.page import Line, Page, revised
from projections.documents.seams import add_other_sections, rollup_filename, series_page
from projections.rules import paged_documents
from projections.rules.entry_records import ENTRIES, ROLLUPS, SEAMS, Entry, Seam
from projections.state.state import State
from projections.text import day, minute
from projections.views import rollups, wording

_WORDS = 80
_EARLIER_LINES = 40
_OPEN = {"order": "Standing order", "contradiction": "Open contradiction", "gap": "Gap", "seam": "Awaits an ACK"}

_Draft = Callable[[State, str], Iterator[Line]]


def render_rollup(state: State, rollup_id: str, now: str) -> Page:
    rollup, refs, body = ROLLUPS.of(state, rollup_id), state.event(rollup_id).refs, state.body(rollup_id)
    last = SEAMS.of(state, refs["through"]) if "through" in refs else None
    through = minute(last["date"]) if last else inline(body.optional("through"), 8) or "unknown"
    covered = [SEAMS.of(state, seam)["label"] for seam in refs.get("covers", ())]
    covered += [other[:8] for other in refs.get("rollups", ())]
    page = Page("handoffs", rollup_filename(state, rollup))
    page.extend(["---", "type: rollup"])
    page.add(f"id: {yaml_value(rollup_id[:8])}", rollup_id)
    page.add(f"covers: [{', '.join(map(yaml_value, covered))}]", rollup_id)
    page.add(f"through: {through} {last['label']}" if last else f"through: {yaml_value(through)}", rollup_id)
    page.extend(["status: ACTIVE", "---"])
    page.heading(f"# Handoff Rollup — {inline(body.text('slug'), 12)}", rollup_id)
    page.add(f"[{wording.who(rollup)} | {day(rollup['date'])} | rollup] `{rollup_id[:8]}`", rollup_id)
    if "draft" in body.fields and revised():
        built, abandoned, stands, step = (_section(state, rollup_id, name) for name in rollups.SECTIONS)
    else:
        built = _cumulative(state, rollup_id, "built", _built)
        abandoned = _cumulative(state, rollup_id, "abandoned", _abandoned)
        stands = _either(state, rollup_id, "state", last, "stopped")
        step = _either(state, rollup_id, "next", last, "next")
    sections = {
        "What was built (cumulative)": built,
        "What was abandoned and why": abandoned,
        f"Current state as of {through}": stands + _open(state, rollup_id),
        "Next step": step,
    }
    for heading, lines in sections.items():
        page.heading(f"## {heading}")
        page.lines += lines or [("Nothing recorded.", None)]
    add_other_sections(page, body, rollup_id)
    return page


def render_chronicle(state: State, which: str, now: str) -> Page:
    page, listed = series_page(state, paged_documents.CHRONICLE, which, "Chronicle")
    for entry in listed:
        body = state.body(entry["id"])
        if ROLLUPS.includes(entry):
            text = f"**Rollup:** [{inline(body.text('slug'), 12)}]({rollup_filename(state, entry)}) {_cite(entry)}"
        elif entry["kind"] == "decision":
            said = f"{inline(body.text(), _WORDS)}, because {inline(body.text('because'), _WORDS)}"
            text = f"**Decision:** {said} {signature(state, entry)}"
        else:
            text = f"**Milestone:** {inline(body.text(), _WORDS)} {signature(state, entry)}"
        page.add(f"- {day(entry['date'])} {text}", entry["id"])
    return page


def _cite(entry: Entry) -> str:
    return f"({wording.who(entry)}, `{entry['id'][:8]}`)"


def _item(entry: Entry, text: str) -> Line:
    return f"- {text} {_cite(entry)}", entry["id"]


def _supplied(state: State, event_id: str, field: str) -> list[Line]:
    text = state.body(event_id).optional(field)
    return [(line, event_id if line else None) for line in block(text)] if text else []


def _section(state: State, rollup_id: str, name: str) -> list[Line]:
    """Return the author's text, or what the draft cites."""
    if supplied := _supplied(state, rollup_id, name):
        return supplied
    lines: list[Line] = []
    citations = rollups.citations(state, rollup_id, name)
    for cited in citations:
        entry, role = ENTRIES.of(state, cited.text("id")), cited.text("role")
        if role == "earlier" and ROLLUPS.includes(entry):
            lines.append((f"- Earlier: [{(file := rollup_filename(state, entry))}]({file})", None))
        elif role == "more":
            listing = "task list" if entry["kind"] == "task" else "show index"
            lines.append((f"- And more: `handoff {listing}`", rollup_id))
        elif role == "rejected":
            options = state.body(entry["id"]).parts("rejected")
            lines += [_item(entry, rejected_option(option, _WORDS)) for option in options]
        elif name in ("state", "next") and not citations[1:] and not cited.texts("marks") and SEAMS.includes(entry):
            lines += [*_supplied(state, entry["id"], role), ("", None), (f"From handoff {_cite(entry)}.", entry["id"])]
        else:
            words = _WORDS if name in ("built", "abandoned") and entry["kind"] != "rollup" else 3 * _WORDS
            lines.append(_item(entry, inline(rollups.tell(state, cited, words))))
    return lines


def _cumulative(state: State, rollup_id: str, field: str, draft: _Draft) -> list[Line]:
    """Return the author's text, or a draft that reaches back through earlier rollups for as long as it stays short."""
    if supplied := _supplied(state, rollup_id, field):
        return supplied
    earlier: list[Line] = []
    queue = deque(reversed(state.event(rollup_id).refs.get("rollups", [])))
    for _ in range(_EARLIER_LINES):
        if not queue:
            break
        other = ROLLUPS.of(state, queue[0])
        text = state.body(other["id"]).optional(field)
        lines = [_item(other, inline(text, 3 * _WORDS))] if text else _start_of_draft(state, other["id"], draft)
        if len(earlier) + len(lines) > _EARLIER_LINES:
            break
        earlier = lines + earlier
        queue.popleft()
        queue += [] if text else reversed(state.event(other["id"]).refs.get("rollups", []))
    files = [rollup_filename(state, ROLLUPS.of(state, other_id)) for other_id in queue]
    return [*((f"- Earlier: [{file}]({file})", None) for file in files), *earlier, *draft(state, rollup_id)]


def _start_of_draft(state: State, rollup_id: str, draft: _Draft) -> list[Line]:
    """Return enough of a draft to tell if it is too long. It is cached, since up to forty later rollups ask for it."""
    return state.memo((draft, rollup_id), lambda: list(islice(draft(state, rollup_id), _EARLIER_LINES + 1)))


def _built(state: State, rollup_id: str) -> Iterator[Line]:
    refs = state.event(rollup_id).refs
    for seam_id in refs.get("covers", ()):
        if seam_id not in refs.get("abandoned", ()):
            body = state.body(seam_id)
            said = [inline(body.text("goal"), 20), _items(body.optional("done") or body.optional("stopped"))]
            yield _item(SEAMS.of(state, seam_id), " → ".join(filter(None, said)))
    for decision_id in refs.get("decisions", ()):
        body = state.body(decision_id)
        said = [inline(body.text(), _WORDS), inline(body.text("because"), _WORDS)]
        yield _item(ENTRIES.of(state, decision_id), f"Decided: {said[0]}, because {said[1]}")


def _abandoned(state: State, rollup_id: str) -> Iterator[Line]:
    refs = state.event(rollup_id).refs
    for seam_id in refs.get("covers", ()):
        body = state.body(seam_id)
        if seam_id in refs.get("abandoned", ()):
            yield _item(SEAMS.of(state, seam_id), f"Handoff withdrawn: {inline(wording.gist(body), _WORDS)}")
        if text := body.optional("abandoned"):
            yield _item(SEAMS.of(state, seam_id), _items(text))
    for decision_id in refs.get("decisions", ()):
        for option in state.body(decision_id).parts("rejected"):
            yield _item(ENTRIES.of(state, decision_id), rejected_option(option, _WORDS))


def _items(text: str) -> str:
    """Put a text that may be a list on one line."""
    return inline(text.strip().removeprefix("- ").replace("\n- ", "; "), _WORDS)


def _either(state: State, rollup_id: str, field: str, last: Seam | None, seam_field: str) -> list[Line]:
    """Return the author's text, or else the last covered handoff's. An agent's own words come before a hook's."""
    if supplied := _supplied(state, rollup_id, field):
        return supplied
    if last and last.get("automatic"):
        covered = (SEAMS.of(state, seam_id) for seam_id in reversed(state.event(rollup_id).refs.get("covers", [])))
        last = next((seam for seam in covered if not seam.get("automatic") and "importer" not in seam), last)
    if last is None or last["id"] in state.event(rollup_id).refs.get("abandoned", ()):
        return []
    drafted = _supplied(state, last["id"], seam_field)
    return [*drafted, ("", None), (f"From the last handoff {_cite(last)}.", last["id"])] if drafted else []


def _open(state: State, rollup_id: str) -> list[Line]:
    refs = state.event(rollup_id).refs
    still_open = [ENTRIES.of(state, entry_id) for entry_id in refs.get("open", ())]
    lines = [_item(e, f"{_OPEN[e['kind']]}: {inline(wording.gist(state.body(e['id'])), _WORDS)}") for e in still_open]
    if more := refs.get("more_open"):
        lines.append((f"- And {more} more: `handoff audit --at {rollup_id[:8]}`", rollup_id))
    return [("", None), ("Still open when this was written:", None), ("", None), *lines] if lines else []
