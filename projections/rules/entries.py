"""What can happen to an entry of any kind: it is created, changed, withdrawn, or put in doubt by what it rests on.

`change` and `withdraw` take the entry's new record, as in `seam | {"ack": ack.id}`. Make that from a record that was
read after any other change to the entry, or the other change is lost.
"""

from collections import deque
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Final, TypedDict

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.rules import handshake_layout, paged_documents, reads
from projections.rules.entry_records import CLAIMS, ENTRIES, GAPS, Entry, EntryKind, Gap, Kind
from projections.state.records import RecordKind
from projections.state.state import State

LIVE: Final = "live"
NEWS = "news"
"""The list of entries in the order of their last change."""

FAILED = "failed-checks"
"""The list of live entries whose last check by a command failed."""

DEFAULT_STALE_DAYS = 7
_DISCREDITED = ("retracted", "replaced", "overturned")
_AGELESS_SHELVES = ("genesis", "primer", "protocol")


if TYPE_CHECKING:  # Python 3.11 has no closed TypedDict

    class NewEntry(Entry, closed=True):
        """An entry with no fields of its kind yet. mypy lets only a closed type be spread into a wider one."""


class Tally(TypedDict, total=False):
    claims: int
    cross_checked: bool  # whether anyone has checked or disputed another's entry


TALLY = RecordKind[Tally]("tally")
STALE_DAYS = RecordKind[int]("stale-days")
"""How long a claim may go unchecked before it is stale, if the operator has said."""


def author_of(event: Event) -> str | None:
    """Return the event's signer, or for an imported event the author that the file named, if any."""
    imported = event.refs.get("imported")
    return imported.get("by") if imported else event.actor


def date_of(event: Event) -> str | None:
    imported = event.refs.get("imported")
    return imported.get("date") if imported else event.time


def is_history(event: Event) -> bool:
    return "imported" in event.refs and bool(event.refs["imported"].get("history"))


def new_entry(event: Event, kind: Kind) -> "NewEntry":
    """Return the fields that every entry has. A kind adds its own: `{**new_entry(event, "brief"), "to": to}`."""
    entry: NewEntry = {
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


def create(state: State, entry: Entry, shelf: str | None = None, *, news: bool = True) -> None:
    """Store a new entry. Imported history is left out of the handshake and of the `NEWS` list."""
    ENTRIES.put(state, entry["id"], entry)
    if not entry.get("retired"):
        handshake_layout.place(state, entry["id"], shelf)
        if news:
            state.add(NEWS, entry["id"])


def note_cross_check(state: State) -> None:
    if "cross_checked" not in (tally := TALLY.get(state) or Tally()):
        TALLY.put(state, "", tally | {"cross_checked": True})


def show_in(state: State, entry_id: str, document: str) -> None:
    """Have a document touched whenever the entry changes."""
    entry = ENTRIES.of(state, entry_id)
    if document not in (documents := entry.get("documents", [])):
        ENTRIES.put(state, entry_id, entry | {"documents": [*documents, document]})


def change(state: State, entry: Entry, cause: Event | None) -> None:
    """Store an entry's new record and touch its documents.

    With a `cause`, that event is added to the entry's history, and the entry moves to the end of the `NEWS` list.
    """
    entry_id = entry["id"]
    before = ENTRIES.of(state, entry_id)
    ENTRIES.put(state, entry_id, entry)
    if cause:
        state.append(f"history/{entry_id}", cause.id)
        if not is_history(cause):
            state.move_to_end(NEWS, entry_id)
    _touch(state, entry)
    if (discredited := is_discredited(entry)) != is_discredited(before):
        if discredited and cause:
            reads.owe_corrections(state, entry, cause)
        _flag_dependents(state, entry_id)
    if is_unsound(entry) and state_word(entry) != state_word(before):
        for dependent_id in _dependents(state, entry_id):
            handshake_layout.touch(state, ENTRIES.of(state, dependent_id))  # its flag names this entry's state


def touch_revised(state: State, entry: Entry) -> None:
    """Touch the documents that show an entry's state, for a change that renderer 1 does not show."""
    page = [f"page/{entry['shelf']}/{entry['page']}"] if entry.get("shelf") else []
    for document in [*page, *entry.get("documents", ()), *paged_documents.showing(state, entry)]:
        state.touch_revised(document)


def withdraw(state: State, entry: Entry, cause: Event) -> None:
    """Store an entry's new status, and take it out of the handshake. Its contradictions stay open."""
    change(state, entry, cause)
    handshake_layout.place(state, entry["id"], None)
    if entry.get("failed"):
        handshake_layout.set_counted(state, FAILED, entry["id"], False)
    if CLAIMS.includes(entry) and entry.get("pins"):
        state.remove("pinned", entry["id"])
    for gap in _gaps_filled_by(state, entry):
        change(state, gap | {"status": LIVE, "filled_by": None}, cause)
        handshake_layout.place(state, gap["id"], "gaps")


def absorb(state: State, kept_id: str, duplicate: Entry, cause: Event) -> None:
    """Merge a duplicate away. The gaps that it filled and the claims that rest on it now follow the kept entry."""
    duplicate_id, bases = duplicate["id"], duplicate.get("based_on", [])
    for gap in _gaps_filled_by(state, duplicate):
        kept = CLAIMS.of(state, kept_id)
        CLAIMS.put(state, kept_id, kept | {"fills": [*kept.get("fills", ()), gap["id"]]})
        GAPS.put(state, gap["id"], gap | {"filled_by": kept_id})
    withdraw(state, duplicate | {"status": "merged", "replaced_by": kept_id}, cause)
    # In a circle of claims that rest on each other, a doubt would never lift.
    if kept_id not in bases and kept_id not in resting_on(state, duplicate_id):
        ENTRIES.put(state, duplicate_id, ENTRIES.of(state, duplicate_id) | {"based_on": [*bases, kept_id]})
        state.add(f"rests-on/{kept_id}", duplicate_id)
        _flag_dependents(state, kept_id)


def resting_on(state: State, entry_id: str) -> list[str]:
    """Return every entry that rests on this one, directly or through others, nearest first."""
    queue, seen = [entry_id], {entry_id}
    for current in queue:
        for dependent in _dependents(state, current):
            if dependent not in seen:
                seen.add(dependent)
                queue.append(dependent)
    return queue[1:]


def last_change(state: State, entry_id: str) -> str:
    """Return the event that last changed an entry, which may be the one that made it."""
    return (state.newest(f"history/{entry_id}", 1) or [entry_id])[0]


def require_live(entry: Entry) -> None:
    if entry["status"] != LIVE:
        raise Refused(f"{entry['id'][:8]} is already {entry['status']}.", f"handoff show {entry['id'][:8]}")


def is_order_in_force(entry: Entry) -> bool:
    """Return whether this is a live order that the operator gave or confirmed, and not imported history."""
    is_order = entry["kind"] == "order" and not entry.get("retired")
    return is_order and entry["status"] == LIVE and entry["level"] == "confirmed"


def require_author(entry: Entry, event: Event, verb: str) -> None:
    # An order in force is the operator's, whoever an imported file says gave it.
    owner = OPERATOR if is_order_in_force(entry) else entry["author"] or entry["importer"]
    # An import speaks in other people's names, so it may never act on what they really signed.
    if owner != event.actor or ("imported" in event.refs and "importer" not in entry):
        short = entry["id"][:8]
        remedy = f"section prune {short}" if event.actor == OPERATOR else f'contradict {short} "what you found"'
        raise Refused(f"{short} belongs to {owner}, who alone can {verb} it.", f"handoff {remedy}")


def require_operator(event: Event, action: str, remedy: str) -> None:
    if event.actor != OPERATOR:
        raise Refused(f"Only the operator can {action}.", remedy)


def check_replacement(state: State, event: Event, kind: Kind) -> None:
    if replaced := event.refs.get("replaces"):
        entry = EntryKind[Entry](kind).find(state, replaced)
        require_author(entry, event, "replace")
        require_live(entry)


def replace_earlier(state: State, event: Event) -> None:
    if replaced := event.refs.get("replaces"):
        withdraw(state, ENTRIES.of(state, replaced) | {"status": "replaced", "replaced_by": event.id}, event)


def is_discredited(entry: Entry) -> bool:
    return bool(entry.get("disputes")) or entry["status"] in _DISCREDITED


def is_unsound(entry: Entry) -> bool:
    return is_discredited(entry) or bool(entry.get("shaky"))


def state_word(entry: Entry) -> str:
    """Return an entry's state in a plain word. An open contradiction outranks every other."""
    if entry.get("disputes") or (entry["kind"] == "contradiction" and entry["status"] == LIVE):
        return "contradicted"
    if entry["status"] != LIVE:
        return entry["status"]
    if entry["kind"] == "gap":
        return "gap"
    return "partly verified" if entry["level"] == "partly" else entry["level"]


def has_aged(state: State, entry: Entry, now: str) -> bool:
    if not CLAIMS.includes(entry) or not entry.get("shelf") or entry["shelf"] in _AGELESS_SHELVES:
        return False
    checked = entry["checked"]
    try:
        if checked.endswith("Z"):
            age = datetime.fromisoformat(now) - datetime.fromisoformat(checked)
        else:
            age = date.fromisoformat(now[:10]) - date.fromisoformat(checked[:10])
    except ValueError:
        return False
    return age >= timedelta(days=STALE_DAYS.get(state) or DEFAULT_STALE_DAYS)


def _gaps_filled_by(state: State, entry: Entry) -> list[Gap]:
    gaps = [GAPS.of(state, gap) for gap in entry.get("fills", ())] if CLAIMS.includes(entry) else []
    return [gap for gap in gaps if gap.get("filled_by") == entry["id"]]


def _dependents(state: State, entry_id: str) -> list[str]:
    return state.oldest(f"rests-on/{entry_id}")


def _touch(state: State, entry: Entry) -> None:
    handshake_layout.touch(state, entry)
    for document in [*paged_documents.showing(state, entry), *entry.get("documents", ())]:
        state.touch(document)
    # A contradiction says what has become of the entry that it disputes.
    for contradiction in entry.get("disputes", ()):
        handshake_layout.touch(state, ENTRIES.of(state, contradiction))


def _flag_dependents(state: State, entry_id: str) -> None:
    queue = deque([entry_id])
    while queue:
        for dependent_id in _dependents(state, queue.popleft()):
            dependent = ENTRIES.of(state, dependent_id)
            shaky = [basis for basis in dependent["based_on"] if is_unsound(ENTRIES.of(state, basis))]
            if shaky != dependent.get("shaky", []):
                _touch(state, ENTRIES.put(state, dependent_id, dependent | {"shaky": shaky}))
                if bool(shaky) != bool(dependent.get("shaky")):
                    queue.append(dependent_id)
