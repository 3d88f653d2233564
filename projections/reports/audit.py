"""Lists what needs attention. That depends on the events, the time and the pinned files, never on who asks."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypedDict

from projections.reports.entries import dependents, pin_again
from projections.rules import entries, handshake_layout, keys, project, rollups, session_records, sessions
from projections.rules.entry_records import CONTRADICTIONS, ENTRIES, SEAMS
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.text import minute, plural
from projections.views import overruling, wording
from projections.views.branches import PinCheck
from projections.views.wording import quote

if TYPE_CHECKING:
    from projections.reports.said import Flags

_CLOCK_SLACK = timedelta(minutes=10)
_UNCHECKED_CLAIMS = 5


class Finding(TypedDict):
    kind: str
    id: str | None
    message: str
    remedy: str


def audit(state: State, now: str, pins_changed: Mapping[str, PinCheck], judge: "Flags | None" = None) -> list[Finding]:
    return [
        *_open_matters(state),
        *(_overstated(judge) if judge else ()),
        *_doubtful_entries(state, now, pins_changed),
        *_sessions(state, now),
        *_upkeep(state),
        *_losses(state, now),
        *_events(state),
    ]


def _finding(kind: str, event_id: str | None, message: str, remedy: str) -> Finding:
    return {"kind": kind, "id": event_id, "message": message, "remedy": remedy}


def _some_ids(ids: list[str]) -> str:
    return ", ".join(each[:8] for each in ids[:10]) + ", …" * (len(ids) > 10)


def _open_matters(state: State) -> Iterator[Finding]:
    for key in state.oldest("shelf/contradictions"):
        entry = CONTRADICTIONS.of(state, key)
        target = entry.get("target")
        message = f"{entry['author'] or 'Someone'} disputes {quote(state, target) if target else 'a claim'}"
        message += f" by {entry['against'] or 'an unknown author'}: {quote(state, key)}"
        if resting := dependents(state, target) if target else []:
            message += f"; resting on it: {_some_ids(resting)}"
        remedy = f"handoff resolve {key[:8]} --uphold claim|contradiction|neither"
        yield _finding("contradiction", key, message, remedy)
    for key in state.oldest("shelf/awaiting"):
        seam = SEAMS.of(state, key)
        message = f"{quote(state, key)}, offered to {seam['to']} {minute(seam['date'])}, has no ACK"
        taker = "" if seam["to"] == project.ANYONE else f"ask {seam['to']} to run: "
        yield _finding("unacknowledged", key, message, taker + wording.ack_command(key))
    for key in state.oldest("shelf/gaps"):
        yield _finding("gap", key, quote(state, key), f'handoff claim "…" --fills {key[:8]}')
    for entry_id in state.oldest("held"):
        kind = ENTRIES.of(state, entry_id)["kind"]
        message = f"imported {kind} {quote(state, entry_id)} awaits the operator's confirmation"
        yield _finding("unconfirmed", entry_id, message, f"handoff confirm {entry_id[:8]}")


def _overstated(judge: "Flags") -> Iterator[Finding]:
    for flag in judge.audited():
        remedy = f'handoff show {flag.subject}, then run the check again: handoff claim "…" --run "COMMAND"'
        yield _finding("overstated", flag.event, flag.tell(), remedy)


def _doubtful_entries(state: State, now: str, pins_changed: Mapping[str, PinCheck]) -> Iterator[Finding]:
    for shelf in state.oldest("shelves"):
        for key in state.oldest(f"shelf/{shelf}"):
            entry, short = ENTRIES.of(state, key), key[:8]
            for flag in wording.flags(state, entry, now, file_changed=pins_changed.get(key)):
                if flag.startswith("stale"):
                    is_pin = wording.pins_have_changed(entry, pins_changed.get(key))
                    remedy = pin_again(state, entry) if is_pin else f'handoff confirm {short} --run "COMMAND"'
                    yield _finding("stale", key, f"{quote(state, key)} is {flag}", remedy)
                elif flag.startswith("rests on"):
                    yield _finding("unsound", key, f"{quote(state, key)} {flag}", f"handoff show {short}")
            if not entry["author"] and shelf != "resolved":
                remedy = f"claim it afresh, then: handoff section prune {short}"
                yield _finding("unattributed", key, f"{quote(state, key)} has no known author", remedy)
        held = handshake_layout.count(state, shelf)
        if held * handshake_layout.lines_each(shelf) > handshake_layout.MAX_LINES and shelf != "resolved":
            message = f"{handshake_layout.section_of(shelf)} holds {held} entries, more than it can show"
            yield _finding("overlong", None, message, f"handoff show {shelf}, then: handoff section prune ID…")


def _sessions(state: State, now: str) -> Iterator[Finding]:
    for key in state.oldest(sessions.ACTIVE):
        session = SESSIONS.of(state, key)
        if session["active"] and sessions.silence(state, key, now) > sessions.SILENT_FOR:
            last = minute(session_records.last_wrote(state, key))
            message = f"session {key} went silent {last} with work that no seam hands off"
            yield _finding("dead-session", session["first"], message, f"handoff session end {key} --reason died")
    for event_id in overruling.for_operator(state):
        remedy = (
            f"handoff show {event_id[:8]}; to mark it as seen, ask the operator to run: handoff resume --as operator"
        )
        yield _finding("overruled", event_id, overruling.tell(state, event_id), remedy)


def _upkeep(state: State) -> Iterator[Finding]:
    if reason := rollups.due(state):
        yield _finding("rollup-due", None, f"a rollup is due: {reason}", "handoff rollup")
    tally = entries.TALLY.get(state) or {}
    if tally.get("claims", 0) >= _UNCHECKED_CLAIMS and not tally.get("cross_checked"):
        message = f"no agent has ever checked another's claim, in {plural(tally['claims'], 'claim')}"
        yield _finding("no-cross-checks", None, message, 'handoff confirm ID --evidence "what you checked"')


def _losses(state: State, now: str) -> Iterator[Finding]:
    """What the newest repair could not bring back, for a week. An agent may have run it and told nobody."""
    newest = next(state.store.select("WHERE type = 'repair' ORDER BY clock DESC, id DESC LIMIT 1"), None)
    if newest is None or not state.holds(newest) or not state.body(newest.id).fields.get("lost"):
        return
    if datetime.fromisoformat(now) - datetime.fromisoformat(newest.time) < timedelta(days=7):
        message = f"repair {newest.id[:8]} of {minute(newest.time)} could not bring everything back"
        yield _finding("lost", newest.id, message, f"handoff show {newest.id[:8]}, and record again what is missing")


def _events(state: State) -> Iterator[Finding]:
    for event_id in state.oldest("ignored"):
        broken = project.IGNORED.of(state, event_id)
        message = f"{broken['actor']}'s {broken['type']} {event_id[:8]} broke a rule and has no effect: {broken['why']}"
        yield _finding("broke-a-rule", event_id, message, f"handoff show {event_id[:8]}")
    by_revocation: dict[str, list[str]] = {}
    for event_id, revocation in keys.voided(state).items():
        by_revocation.setdefault(revocation, []).append(event_id)
    for revocation, void in by_revocation.items():
        message = (
            f"revocation {revocation[:8]} voids {plural(len(void), 'event')} that it had not seen: {_some_ids(void)}"
        )
        yield _finding("void", void[0], message, f"handoff show {void[0][:8]}, and record again what is true")
    if all(keys.is_revoked(state, key) for key in keys.operators(state)):
        remedy = "tell the operator, who must decide whether to replace this ledger"
        yield _finding("no-operator", None, "the operator's keys have all been revoked", remedy)
    if count := state.in_effect.count("waiting"):
        message = f"{plural(count, 'event')} from a machine not yet admitted"
        yield _finding("not-admitted", None, message, "handoff key list")
    if count := state.count("unreadable"):
        message = f"{plural(count, 'event')} of a newer kind: upgrade to read"
        yield _finding("upgrade", None, message, "upgrade handoff-ledger")
    for (event_id,) in state.caches.execute("SELECT id FROM replay WHERE late AND position <= ?", (state.position,)):
        event = state.event(event_id)
        seen = max(state.event(parent).time for parent in event.parents)
        if datetime.fromisoformat(seen) - datetime.fromisoformat(event.time) > _CLOCK_SLACK:
            message = f"{event_id[:8]} is dated {minute(event.time)}, before an event that it had seen ({minute(seen)})"
            yield _finding("clock", event_id, message, "check that machine's clock")
