"""What every entry has, whatever its kind: an owner, a state and a history. Its record's key is its event's id."""

from collections import deque
from datetime import date, datetime, timedelta
from typing import Any, Final, TypedDict

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.rules import handshake_layout, paged_documents, reads
from projections.rules.entry_records import Entry, Kind
from projections.state.records import RecordKind
from projections.state.state import Record, State

LIVE: Final = "live"
NEWS = "news"
"""The list of entries in the order of their last change."""

STATEMENTS = ("claim", "decision", "order", "gap")
DEFAULT_STALE_DAYS = 7
_DISCREDITED = ("retracted", "replaced", "overturned")
_AGELESS_SHELVES = ("genesis", "primer", "protocol")


class Tally(TypedDict, total=False):
    claims: int
    cross_checked: bool  # whether anyone has checked or disputed another's entry


TALLY = RecordKind[Tally]("tally")


def author_of(event: Event) -> str | None:
    """Whose words an event holds: its signer's, or for an import those of whoever the file named, if anyone."""
    imported = event.refs.get("imported")
    return imported.get("by") if imported else event.actor


def date_of(event: Event) -> str | None:
    imported = event.refs.get("imported")
    return imported.get("date") if imported else event.time


def is_history(event: Event) -> bool:
    return "imported" in event.refs and bool(event.refs["imported"].get("history"))


def new_entry(event: Event, kind: Kind) -> Entry:
    """Return the fields that every entry has. A kind adds its own: `{**new_entry(event, "brief"), "to": to}`."""
    entry: Entry = {
        "id": event.id,
        "kind": kind,
        "author": author_of(event),
        "date": date_of(event),
        "status": LIVE,
        "level": "reported",
    }
    if "imported" in event.refs:
        entry["importer"] = event.actor
    if is_history(event):
        entry["retired"] = True
    return entry


def create(state: State, event: Event, shelf: str | None, *, news: bool = True, **fields: Any) -> None:
    entry = {"id": event.id, "kind": event.type, "author": author_of(event), "date": date_of(event), "status": LIVE}
    if "imported" in event.refs:
        entry["importer"] = event.actor
    entry["level"] = "reported"
    state.put(event.id, entry | fields)
    if not is_history(event):
        handshake_layout.place(state, event.id, shelf)
        if news:
            state.add(NEWS, event.id)


def show_in(state: State, entry_id: str, document: str) -> None:
    """Have a document touched whenever the entry changes."""
    documents = state[entry_id].get("documents", [])
    if document not in documents:
        state.update(entry_id, documents=[*documents, document])


def change(state: State, entry_id: str, cause: Event | None, /, **changes: Any) -> Record:
    """Change an entry and every document that shows it. With a `cause`, the change is part of its history, and news."""
    before = state[entry_id]
    entry = state.update(entry_id, **changes)
    if cause:
        state.add(f"history/{entry_id}", cause.id)
        if not is_history(cause):
            state.move_to_end(NEWS, entry_id)
    _touch(state, entry)
    if (discredited := is_discredited(entry)) != is_discredited(before):
        if discredited and cause:
            reads.owe_corrections(state, entry_id, cause)
        _flag_dependents(state, entry_id)
    if is_unsound(entry) and state_word(entry) != state_word(before):
        for dependent_id in _dependents(state, entry_id):
            handshake_layout.touch(state, state[dependent_id])  # its flag names this entry's state
    return entry


def withdraw(state: State, entry_id: str, cause: Event, status: str, **changes: Any) -> None:
    """Take an entry out of the handshake. Its text stays in history, and its contradictions stay open."""
    handshake_layout.place(state, entry_id, None)
    entry = change(state, entry_id, cause, status=status, **changes)
    if entry.get("pins"):
        state.remove("pinned", entry_id)
    for gap in entry.get("fills", ()):
        if state[gap].get("filled_by") == entry_id:
            change(state, gap, cause, status=LIVE, filled_by=None)
            handshake_layout.place(state, gap, "gaps")


def absorb(state: State, kept_id: str, duplicate_id: str, cause: Event) -> None:
    """Merge a duplicate away. The gaps that it filled and the claims that rest on it now follow the kept entry."""
    duplicate = state[duplicate_id]
    if gaps := [gap for gap in duplicate.get("fills", ()) if state[gap].get("filled_by") == duplicate_id]:
        state.update(kept_id, fills=[*state[kept_id].get("fills", ()), *gaps])
        for gap in gaps:
            state.update(gap, filled_by=kept_id)
    withdraw(state, duplicate_id, cause, "merged", replaced_by=kept_id)
    bases = duplicate.get("based_on", [])
    # In a circle of claims that rest on each other, a doubt would never lift.
    if kept_id not in bases and kept_id not in resting_on(state, duplicate_id):
        state.update(duplicate_id, based_on=[*bases, kept_id])
        rest_on(state, kept_id, duplicate_id)
        _flag_dependents(state, kept_id)


def rest_on(state: State, basis_id: str, dependent_id: str) -> None:
    state.add(f"rests-on/{basis_id}", dependent_id)
    if not state[basis_id].get("is_basis"):
        state.update(basis_id, is_basis=True)


def resting_on(state: State, entry_id: str) -> list[str]:
    """Every entry that rests on one, all the way down, nearest first."""
    queue, seen = [entry_id], {entry_id}
    for current in queue:
        for dependent in _dependents(state, current):
            if dependent not in seen:
                seen.add(dependent)
                queue.append(dependent)
    return queue[1:]


def find(state: State, entry_id: str, *kinds: str) -> Record:
    entry = state.get(entry_id)
    if entry is None or entry["kind"] not in kinds:
        wanted = " or ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))
        actual = f"is {_a(entry['kind'])}, not" if entry else "is not"
        raise Refused(f"{entry_id[:8]} {actual} {_a(wanted)}.", f"handoff log --type {kinds[0]} -n 20")
    return entry


def require_live(entry: Record) -> None:
    if entry["status"] != LIVE:
        raise Refused(f"{entry['id'][:8]} is already {entry['status']}.", f"handoff show {entry['id'][:8]}")


def require_author(entry: Record, event: Event, verb: str) -> None:
    # An order in force is the operator's, whoever an imported file says gave it.
    owner = OPERATOR if entry.get("shelf") == "orders" else entry["author"] or entry["importer"]
    # An import speaks in other people's names, so it may never act on what they really signed.
    if owner != event.actor or ("imported" in event.refs and "importer" not in entry):
        short = entry["id"][:8]
        remedy = f"section prune {short}" if event.actor == OPERATOR else f'contradict {short} "what you found"'
        raise Refused(f"{short} belongs to {owner}, who alone can {verb} it.", f"handoff {remedy}")


def require_operator(event: Event, action: str, remedy: str) -> None:
    if event.actor != OPERATOR:
        raise Refused(f"Only the operator can {action}.", remedy)


def check_replacement(state: State, event: Event) -> None:
    if replaced := event.refs.get("replaces"):
        entry = find(state, replaced, event.type)
        require_author(entry, event, "replace")
        require_live(entry)


def replace_earlier(state: State, event: Event) -> None:
    if replaced := event.refs.get("replaces"):
        withdraw(state, replaced, event, "replaced", replaced_by=event.id)


def is_discredited(entry: Record) -> bool:
    return bool(entry.get("disputes")) or entry["status"] in _DISCREDITED


def is_unsound(entry: Record) -> bool:
    return is_discredited(entry) or bool(entry.get("shaky"))


def state_word(entry: Record) -> str:
    """An entry's state in a plain word. An open contradiction outranks every other."""
    if entry.get("disputes") or (entry["kind"] == "contradiction" and entry["status"] == LIVE):
        return "contradicted"
    if entry["status"] != LIVE:
        return str(entry["status"])
    if entry["kind"] == "gap":
        return "gap"
    return "partly verified" if entry["level"] == "partly" else str(entry["level"])


def stale_days(state: State) -> int:
    return int((state.get("settings") or {}).get("stale-days", DEFAULT_STALE_DAYS))


def has_aged(state: State, entry: Record, now: str) -> bool:
    if entry["kind"] != "claim" or not entry.get("shelf") or entry["shelf"] in _AGELESS_SHELVES:
        return False
    checked = entry["checked"]
    try:
        if checked.endswith("Z"):
            age = datetime.fromisoformat(now) - datetime.fromisoformat(checked)
        else:
            age = date.fromisoformat(now[:10]) - date.fromisoformat(checked[:10])
    except ValueError:
        return False
    return age >= timedelta(days=stale_days(state))


def _dependents(state: State, entry_id: str) -> list[str]:
    """Few entries have any, and the record is quicker to ask than the list."""
    return state.oldest(f"rests-on/{entry_id}") if state[entry_id].get("is_basis") else []


def _touch(state: State, entry: Record) -> None:
    handshake_layout.touch(state, entry)
    paged_documents.touch(state, entry)
    for document in entry.get("documents", ()):
        state.touch(document)
    # A contradiction says what has become of the entry that it disputes.
    for contradiction in entry.get("disputes", ()):
        handshake_layout.touch(state, state[contradiction])


def _flag_dependents(state: State, entry_id: str) -> None:
    queue = deque([entry_id])
    while queue:
        for dependent_id in _dependents(state, queue.popleft()):
            dependent = state[dependent_id]
            shaky = [basis for basis in dependent["based_on"] if is_unsound(state[basis])]
            if shaky != dependent.get("shaky", []):
                _touch(state, state.update(dependent_id, shaky=shaky))
                if bool(shaky) != bool(dependent.get("shaky")):
                    queue.append(dependent_id)


def _a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
