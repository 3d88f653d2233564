"""What an entry's state rests on, and whether a check of it has failed. Plain text: the caller escapes it."""

from ledger.format.events import Event
from projections.bodies import ERASED, Body
from projections.rules import entries
from projections.rules.entry_records import SEAMS, Entry
from projections.state.state import State
from projections.text import clip, with_ground
from projections.views import handoffs

_COMMAND_WORDS = 12
_PINS_NAMED = 2


def ground(state: State, entry: Entry) -> str:
    """Say what verified an entry, and which check of it failed. Empty if there is neither."""
    return ", ".join(filter(None, [failure(state, entry), support(state, entry)]))


def state_with_ground(state: State, entry: Entry) -> str:
    """Return the state as it is shown: "reported", "verified: ran `make`" or "taken by codex"."""
    if SEAMS.includes(entry) and not entry.get("disputes"):
        return handoffs.plain_state(state, entry)
    return with_ground(shown_state(entry), ground(state, entry))


def shown_state(entry: Entry) -> str:
    """Return the state in a word. A failed check outranks an earlier success, and a contradiction outranks both."""
    return "failed" if entry.get("failed") and _stands(entry) else entries.state_word(entry)


def support(state: State, entry: Entry) -> str:
    """Say what made an entry verified or partly verified. Empty in any other state."""
    if entry["level"] not in ("verified", "partly") or not _stands(entry):
        return ""
    event = state.event(entry.get("check") or entry["id"])
    if "imported" in event.refs:
        return "an imported file says so"
    evidence = _evidence(event, state.body(event.id))
    is_authors = event.actor == entry["author"] and evidence
    return ", ".join(evidence if is_authors else [f"checked by {event.actor}", *evidence])


def failure(state: State, entry: Entry) -> str:
    """Name the check that failed, until a later one passes or the operator confirms the entry."""
    failed = entry.get("failed")
    if not failed or entry["status"] != entries.LIVE:
        return ""
    body, actor = state.body(failed), state.event(failed).actor
    whose = "its" if actor == entry["author"] else f"{actor}'s"
    return f"{whose} check {command(body)} {'timed out' if body.part('run').number('timeout') else 'failed'}"


def command(body: Body) -> str:
    """Quote the command that an event ran."""
    return ERASED if body.erased else f"`{clip(body.part('run').text('command'), _COMMAND_WORDS)}`"


def _stands(entry: Entry) -> bool:
    return entry["status"] == entries.LIVE and not entry.get("disputes")


def _evidence(event: Event, body: Body) -> list[str]:
    found = [f"ran {command(body)}"] if event.refs.get("proof") == "run" else []
    if event.refs.get("pinned") or event.refs.get("proof") == "file":
        paths = list(dict.fromkeys(clip(pin.text("path"), 6) for pin in body.parts("pins"))) or [ERASED]
        more = f" and {len(paths) - _PINS_NAMED} more" if paths[_PINS_NAMED:] else ""
        found.append(f"pins {', '.join(paths[:_PINS_NAMED])}{more}")
    return found
