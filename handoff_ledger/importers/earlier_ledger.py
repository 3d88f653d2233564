"""Carries what an earlier ledger's database holds into a new ledger, as imported entries.

An event is recorded again with its author, date and links. One that cannot be imported, such as a confirmation or a
retraction, is carried in the standing of the entry that it changed.
"""

from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from handoff_ledger.importers.found import FoundEntry, FoundFile
from handoff_ledger.importers.record import NOT_STATED, FileRecorder
from handoff_ledger.results import Json
from handoff_ledger.transaction import Transaction
from ledger.format.events import Event
from projections import catalog
from projections.documents.footer import normalise, read_footer
from projections.reports.entries import log_entry
from projections.rules import entries, handshake_layout, project, sessions
from projections.rules.entry_records import CLAIMS, CONTRADICTIONS, ENTRIES, SEAMS, Entry, Seam
from projections.rules.tasks import TASKS
from projections.state.state import State
from projections.views.tasks import output

# What these did is already in the standing of the entries.
_SPENT_REFS = ("imported", "replaces", "changed", "unchanged", "start", "takes_over")


class _Carried(NamedTuple):
    """An event as it will be recorded, but with the old ledger's ids in its `refs`."""

    event: Event
    body: Json
    refs: Json
    state: str | None = None
    is_history: bool = False
    is_held: bool = False
    """Whether it awaited the operator's confirmation, and so must go on doing so."""


class EarlierLedger:
    """All that was in effect in a state, read into memory so that its database can be closed and moved."""

    def __init__(self, state: State) -> None:
        self.id = project.ledger_id(state)
        self.name = project.about(state, "name")[0]
        self.about = project.about(state, "about")[0]
        self._waiting = len(project.previewed_writes(state))
        self._imported = {state.body(key).optional("sha256") for key in state.oldest("imports")}
        seams = state.oldest("seams")
        newest_on_branch = {state.body(key).optional("branch"): key for key in seams}
        self._passed = {key for key in seams if _taker_moved_on(SEAMS.of(state, key))} - {*newest_on_branch.values()}
        self._known: set[str] = set()
        self._carried: list[_Carried] = []
        for event in state.store.in_order():
            self._known.add(event.id[:16])
            is_wanted = _had_effect(state, event) and catalog.model(event.type).is_importable
            if is_wanted and (carried := _carry(state, event)):
                self._carried.append(carried)
        self._carried.sort(key=lambda carried: carried.event.id in state.waiting)  # as their admission would

    def covers(self, document: bytes) -> bool:
        """Whether a file adds nothing: this ledger imported it, or generated it from events that the database has."""
        if sha256(document).hexdigest() in self._imported:
            return True
        footer = read_footer(normalise(document))
        return bool(footer and footer.matches_text and self._known.issuperset(footer.events))

    def record(self, transaction: Transaction, actor: str, labels: dict[str, str]) -> Json:
        """Record it all, and give a report like an imported file's. `labels` gains the new ids."""
        path, source = f"ledger {self.id[:8]}", f"Carried over from the database of ledger {self.id}.\n"
        file = FoundFile(path=Path(path), kind="unknown", original=source.encode())
        into = FileRecorder(path, file, transaction, actor, labels, {"ledger": self.id}, False, [])
        into.add_original()
        new_names: dict[str, str] = {}
        for event, body, refs, state, is_history, is_held in self._carried:
            session, origin = None, event.id[:8]
            if (key := sessions.key_of(event)) and not is_held:
                session = f"imported-{sha256(key.encode()).hexdigest()[:8]}"
                new_names[key] = f"{actor}/{session}"
            linked = _relinked(refs, new_names)
            if any(name in refs and not linked[name] for name in ("target", "session", "source")):
                continue
            found = FoundEntry(
                author=entries.author_of(event), date=entries.date_of(event), origin=origin, is_held=is_held
            )
            # Documents know an entry by its short id, which two events may share.
            twin = event.id if f"origin/{origin}" in labels else None
            if new := into.add(
                event.type, found, body, linked, state, session=session, key=twin, is_history=is_history
            ):
                new_names[event.id] = new
        # The rules keep each author's last imported handoff in the handshake, even one whose taker has moved on.
        passed = sorted(new_names[key] for key in self._passed & new_names.keys())
        if lingering := [key for key in passed if SEAMS.of(transaction.state, key).get("shelf")]:
            transaction.record(actor, "import", {"path": path}, {"retires": lingering})
        return {"path": path, **into.report(), "kind": "ledger", "were_waiting": self._waiting}


def _had_effect(state: State, event: Event) -> bool:
    is_applied = event.id in state.waiting and not project.IGNORED.get(state, event.id)
    return catalog.knows(event) and event.body is not None and (is_applied or log_entry(state, event)["in_effect"])


def _carry(state: State, event: Event) -> _Carried | None:
    """Return what to record for an event, or None if a later one has undone it."""
    body = dict(state.body(event.id).fields)
    refs = {name: value for name, value in event.refs.items() if name not in _SPENT_REFS}
    # The new ledger did not see the command run, so there its output is typed evidence.
    if body.pop("run", None):
        body["evidence"] = output(state.body(event.id))
        refs |= {"proof": "typed"} if "proof" in refs else {}
    carried = _Carried(event, body, refs, event.refs.get("imported", {}).get("state"), entries.is_history(event))
    if event.type == "agent":
        return carried if project.AGENTS.of(state, refs["name"]).get("profile") == event.id else None
    if event.type in ("task-start", "task-done", "task-fail", "task-skip"):
        task = TASKS.of(state, refs["target"])
        body |= {"evidence": NOT_STATED} if event.type == "task-done" and "evidence" not in body else {}
        return carried if event.id in (task["start"], task["outcome"], *task["attempts"], *task["findings"]) else None
    if event.type == "task":
        refs["number"] = int(TASKS.of(state, event.id)["label"].removeprefix("task-"))
    elif event.type == "contradiction":  # a held resolution must have the same signer
        entry = CONTRADICTIONS.of(state, event.id)
        return carried._replace(is_held=bool(entry.get("proposed")) and entry["status"] == entries.LIVE)
    elif event.type == "ack":
        seam = SEAMS.of(state, refs["target"])
        return carried._replace(is_history=carried.is_history or _is_over(seam) or _taker_moved_on(seam))
    elif event.type in ("claim", "decision", "order", "gap", "seam", "resolution"):
        return _with_standing(state, ENTRIES.of(state, event.id), carried)
    return carried


def _is_over(entry: Entry) -> bool:
    return entry["status"] != entries.LIVE or bool(entry.get("retired"))


def _taker_moved_on(seam: Seam) -> bool:
    return bool(seam.get("ack")) and not seam.get("shelf") and not seam.get("complete")


def _with_standing(state: State, entry: Entry, carried: _Carried) -> _Carried:
    body, refs, is_over = carried.body, carried.refs, _is_over(entry)
    mark: str | None = "reported" if is_over else entry["level"]
    if SEAMS.includes(entry):
        refs |= {"label": entry["label"], "to": None if _taker_moved_on(entry) else entry["to"]}
        mark = "complete" if entry.get("complete") else None if entry["status"] == entries.LIVE else "abandoned"
    elif CLAIMS.includes(entry):
        shelf = entry.get("shelf") or ""
        is_own = not shelf or shelf == handshake_layout.own(entry["author"] or "")
        pins = state.body(pinned).fields.get("pins") if (pinned := entry.get("pins")) and not is_over else None
        refs |= {"section": None if is_own else shelf, "pinned": bool(pins) or None}
        refs |= {"fills": None} if is_over else {}
        body["pins"] = pins
        if check := entry.get("check"):
            body["evidence"] = output(state.body(check)) or body.get("evidence")
    is_held = bool(entry.get("held"))
    return carried._replace(state=carried.state if is_held else mark, is_history=is_over, is_held=is_held)


def _relinked(value: Any, new_names: dict[str, str]) -> Any:
    """Give the new ledger's name for each event and session in some refs. One that was not carried becomes None."""
    if isinstance(value, dict):
        return {name: _relinked(item, new_names) for name, item in value.items()}
    if isinstance(value, list):
        return [linked for item in value if (linked := _relinked(item, new_names)) is not None]
    is_link = isinstance(value, str) and (len(value) == 64 or "/" in value)
    return new_names.get(value) if is_link else value
