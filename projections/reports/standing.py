"""How far an event's words can be relied on. A search hit, a card and a story all say it in these words."""

from ledger.format.events import Event
from projections.rules import entries, seams
from projections.state.state import Record, State
from projections.views import wording

_NAMED_SUBJECTS = 3


def standing(
    state: State, event: Event, now: str, *, in_effect: bool, file_changed: bool | None = None
) -> tuple[str, list[str]]:
    """The event's state in a word or two, and each reason for doubt that the state does not give."""
    if not in_effect:
        return "no effect", []
    entry = _entry(state, event.id)
    flags = wording.flags(state, entry, now, file_changed=file_changed) if entry else []
    if entry and entry.get("disputes") and entry["status"] != entries.LIVE:
        flags.insert(0, entry["status"])
    if (entry or {}).get("retired", entries.is_history(event)):
        flags.insert(0, "history, no longer current")
    return _word(state, event, entry), flags + _fallen_subjects(state, event, entry)


def _entry(state: State, event_id: str | None) -> Record | None:
    entry = state.get(event_id) if event_id else None
    return entry if entry and "kind" in entry else None


def _word(state: State, event: Event, entry: Record | None) -> str:
    if event.refs.get("proof") == "failed" and event.type == "confirmation":
        return "failed"
    if event.type == "ack" and not event.refs["confirmed"]:
        return "declined"
    if entry is None:
        return "recorded"
    match entry["kind"]:
        case "contradiction" if entry["status"] == entries.LIVE:
            return "open"
        case "contradiction" if "resolution" in entry:
            uphold = state[entry["resolution"]]["uphold"]
            return {"contradiction": "upheld", "claim": "rejected", "neither": "rejected"}.get(uphold, "resolved")
        case "resolution" if entry["uphold"]:
            return f"upholds {entry['uphold']}"
        case "seam" if not entry.get("disputes") and entry["status"] != "overturned":
            return seams.status(entry)
        case "task":
            return str(entry["status"])
        case kind if kind in (*entries.STATEMENTS, "contradiction", "seam", "finding"):
            return entries.state_word(entry)
    return "recorded"


def _fallen_subjects(state: State, event: Event, entry: Record | None) -> list[str]:
    """A check, a reason or an answer often repeats the words of what it is about, so it must say when that fell."""
    subjects = [event.refs.get("target"), *event.refs.get("facts", ()), *event.refs.get("claims", ())]
    if entry and "thread" in entry:
        subjects += state.event(entry["thread"]).refs.get("claims", ())
    flags = []
    for subject in filter(None, (_entry(state, each) for each in dict.fromkeys(subjects))):
        short = subject["id"][:8]
        if event.type == "task-done" and subject.get("outcome") != event.id:
            flags.append(f"{subject['label']} has been reopened or finished again since")
        elif event.type == "contradiction" and subject["status"] in (entries.LIVE, "overturned"):
            continue  # its own state says as much
        elif entries.is_discredited(subject):
            fate = "contradicted" if subject["status"] == entries.LIVE else subject["status"]
            flags.append(f"about {short}, which is {fate}")
    return flags[:_NAMED_SUBJECTS]
