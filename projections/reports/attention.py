"""The one list of what needs attention. `audit`, `status`, `resume` and the viewer all draw on it.

To add a kind, write a function from a `Look` to findings, and put it in `_SOURCES`. Read lists through `Look.keys`,
which is what keeps the cost of `resume` flat.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from ledger.format.events import OPERATOR
from projections.rules import entries, handshake_layout, keys, project, rollups, session_records, sessions, tasks
from projections.rules.entry_records import CONTRADICTIONS, ENTRIES, MESSAGES, SEAMS, Entry, Seam
from projections.rules.project import ANYONE
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.text import clip, minute, plural
from projections.views import grounds, overruling, wording
from projections.views.branches import PinCheck
from projections.views.tasks import is_accepted, stuck_reason, title, unchecked
from projections.views.wording import quote

if TYPE_CHECKING:
    from projections.reports.said import Flags

_CLOCK_SLACK = timedelta(minutes=10)
_UNCHECKED_CLAIMS = 5
_NEWEST = 60


class Finding(TypedDict):
    kind: str
    id: str | None
    message: str
    remedy: str  # advice for any reader
    who: str | None  # who must act: an agent, "operator" or "anyone". None for a notice, which no command clears
    command: str  # what they run
    topic: str  # the heading that it is listed under: its kind, or something narrower


class Look(NamedTuple):
    """What the list is made from."""

    state: State
    now: str
    pins_changed: Callable[[str], PinCheck]
    judge: "Flags | None" = None
    reader: str | None = None
    """If given, only what this reader must do is wanted, and only the newest of each list are looked at."""

    def keys(self, listing: str) -> list[str]:
        """Return the keys of one of the state's lists, oldest first."""
        return self.state.newest(listing, _NEWEST)[::-1] if self.reader else self.state.oldest(listing)

    def wants(self, who: str | None) -> bool:
        return self.reader in (None, who)


def needs_attention(look: Look) -> list[Finding]:
    return [found for source in _SOURCES for found in source(look) if look.wants(found["who"])]


def finding(
    kind: str, event_id: str | None, who: str | None, message: str, command: str, *, remedy: str = "", topic: str = ""
) -> Finding:
    return {
        "kind": kind,
        "id": event_id,
        "message": message,
        "remedy": remedy or command,
        "who": who,
        "command": command,
        "topic": topic or kind,
    }


def _some_ids(ids: list[str]) -> str:
    return ", ".join(each[:8] for each in ids[:10]) + ", …" * (len(ids) > 10)


def _owner(entry: Entry) -> str:
    """Who can withdraw an entry. The name in an imported file may be nobody's here."""
    return entry["author"] if entry["author"] and "importer" not in entry else OPERATOR


def _withdraw_command(entry: Entry) -> str:
    return f"handoff {'section prune' if 'importer' in entry else 'retract'} {entry['id'][:8]}"


def _contradictions(look: Look) -> Iterator[Finding]:
    from projections.reports.entries import dependents

    state = look.state
    for key in look.keys("shelf/contradictions"):
        entry = CONTRADICTIONS.of(state, key)
        target = entry.get("target")
        message = f"{entry['author'] or 'Someone'} disputes {quote(state, target) if target else 'a claim'}"
        message += f" by {entry['against'] or 'an unknown author'}: {quote(state, key)}"
        if resting := dependents(state, target) if target else []:
            message += f"; resting on it: {_some_ids(resting)}"
        yield finding("contradiction", key, OPERATOR, message, _resolve_command(key))


def _resolve_command(key: str) -> str:
    return f"handoff resolve {key[:8]} --uphold claim|contradiction|neither"


def _questions(look: Look) -> Iterator[Finding]:
    state = look.state
    # A message may be for an agent that has never written, so the roster cannot tell which inboxes there are.
    sent = () if look.reader else state.store.select("WHERE type = 'message' ORDER BY clock")
    for to in [look.reader] if look.reader else dict.fromkeys(str(one.refs.get("to", ANYONE)) for one in sent):
        for key in look.keys(f"inbox/{to}"):
            entry = MESSAGES.of(state, key)
            message = f"{entry['author']} asked {to} {minute(entry['date'])}: {quote(state, key, 30)}"
            command = wording.reply_command(key, state.event(key).refs.get("template"))
            yield finding("question", key, to, message, command)


def _stuck_tasks(look: Look) -> Iterator[Finding]:
    for task in tasks.of_run(look.state):
        if task["status"] == tasks.STUCK:
            name = tasks.command_name(task)
            message = f"{title(look.state, task)} is stuck: {stuck_reason(look.state, task)}"
            command = f'handoff task reopen {name}, or: handoff task skip {name} --why "…"'
            yield finding("stuck", task["id"], OPERATOR, message, command)


def _unchecked_tasks(look: Look) -> Iterator[Finding]:
    """Find tasks done without their check, in any run: an agent could otherwise clear a flag by starting one."""
    state = look.state
    for key in look.keys("tasks"):
        task = tasks.TASKS.of(state, key)
        if (flag := unchecked(state, task)) and not is_accepted(state, task):
            done, name = state.event(tasks.outcome(task)), tasks.command_name(task)
            if done.actor != OPERATOR and "imported" not in done.refs:
                message = f"{done.actor} finished {title(state, task)}, but {flag}"
                command = f"handoff task reopen {name}, or to accept it: handoff confirm {name}"
                yield finding("unchecked-task", key, OPERATOR, message, command)


def _failed_checks(look: Look) -> Iterator[Finding]:
    state = look.state
    for key in look.keys(entries.FAILED):
        entry, short = ENTRIES.of(state, key), key[:8]
        if not entry.get("disputes"):  # then its contradiction is listed
            message = f"{quote(state, key)}: {grounds.failure(state, entry)}"
            command = f'handoff confirm {short} --run "COMMAND", or if it is wrong: {_withdraw_command(entry)}'
            yield finding("failed-check", key, _owner(entry), message, command)


def _handoffs(look: Look) -> Iterator[Finding]:
    state = look.state
    for key in look.keys("shelf/awaiting"):
        seam = SEAMS.of(state, key)
        if seam.get("declined"):
            yield _declined(state, seam)
        elif look.wants(seam["to"]):
            message = f"{quote(state, key)}, offered to {seam['to']} {minute(seam['date'])}, has no ACK"
            command, taker = wording.ack_command(key), "" if seam["to"] == ANYONE else f"ask {seam['to']} to run: "
            yield finding("unacknowledged", key, seam["to"], message, command, remedy=taker + command)


def _declined_steps(look: Look) -> Iterator[Finding]:
    """Find the declined handoffs that name no receiver."""
    for key in look.keys("shelf/under-way"):
        seam = SEAMS.of(look.state, key)
        if seam.get("declined") and not seam.get("ack"):
            yield _declined(look.state, seam) | {"kind": "declined"}


def _declined(state: State, seam: Seam) -> Finding:
    key, ack = seam["id"], state.event(seam["declined"][-1])
    why = clip(state.body(ack.id).text("understood"), 30)
    message = f"{wording.who_said(ack)} declined {wording.who(seam)}'s handoff {quote(state, key)}: {why}"
    command = f"{_withdraw_command(seam)}, and hand off afresh if the work is still wanted"
    return finding("unacknowledged", key, _owner(seam), message, command, topic="declined")


def _gaps(look: Look) -> Iterator[Finding]:
    for key in look.keys("shelf/gaps"):
        yield finding("gap", key, ANYONE, quote(look.state, key), f'handoff claim "…" --fills {key[:8]}')


def _unconfirmed(look: Look) -> Iterator[Finding]:
    for key in look.keys("held"):
        kind = ENTRIES.of(look.state, key)["kind"]
        message = f"imported {kind} {quote(look.state, key)} awaits the operator's confirmation"
        yield finding("unconfirmed", key, OPERATOR, message, f"handoff confirm {key[:8]}")


def _overstated(look: Look) -> Iterator[Finding]:
    for flag in look.judge.audited() if look.judge else ():
        command = f'handoff show {flag.subject}, then run the check again: handoff claim "…" --run "COMMAND"'
        yield finding("overstated", flag.event, ANYONE, flag.tell(), command)


def _doubtful_entries(look: Look) -> Iterator[Finding]:
    state = look.state
    for shelf in state.oldest("shelves"):
        for key in look.keys(f"shelf/{shelf}"):
            entry = ENTRIES.of(state, key)
            if look.wants(_owner(entry)):
                yield from _doubts(look, entry)
            if not entry["author"] and shelf != "resolved":
                message = f"{quote(state, key)} has no known author"
                remedy = f"claim it afresh, then: handoff section prune {key[:8]}"
                command = _resolve_command(key) if shelf == "contradictions" else remedy
                yield finding("unattributed", key, OPERATOR, message, command, remedy=remedy)
        held = handshake_layout.count(state, shelf)
        if held * handshake_layout.lines_each(shelf) > handshake_layout.MAX_LINES and shelf != "resolved":
            message = f"{handshake_layout.section_of(shelf)} holds {held} entries, more than it can show"
            yield finding("overlong", None, OPERATOR, message, f"handoff show {shelf}, then: handoff section prune ID…")


def _doubts(look: Look, entry: Entry) -> Iterator[Finding]:
    state, key, short = look.state, entry["id"], entry["id"][:8]
    changed = look.pins_changed(key) if look.wants(ANYONE) and entry.get("pins") else None
    for flag in wording.flags(state, entry, look.now, file_changed=changed):
        if flag.startswith("stale") and look.wants(ANYONE):
            from projections.reports.entries import pin_again

            is_pin = wording.pins_have_changed(entry, changed)
            command = pin_again(state, entry) if is_pin else f'handoff confirm {short} --run "COMMAND"'
            yield finding("stale", key, ANYONE, f"{quote(state, key)} is {flag}", command)
        elif flag.startswith("rests on"):
            command = f"{_withdraw_command(entry)}, and record it afresh if it still holds"
            message = f"{quote(state, key)} {flag}"
            yield finding("unsound", key, _owner(entry), message, command, remedy=f"handoff show {short}")


def _dead_sessions(look: Look) -> Iterator[Finding]:
    state = look.state
    for key in look.keys(sessions.ACTIVE):
        session = SESSIONS.of(state, key)
        if session["active"] and sessions.silence(state, key, look.now) > sessions.SILENT_FOR:
            last = minute(session_records.last_wrote(state, key))
            message = f"session {key} went silent {last} with work that no seam hands off"
            yield finding("dead-session", session["first"], ANYONE, message, f"handoff session end {key} --reason died")


def _overruled(look: Look) -> Iterator[Finding]:
    for key in overruling.for_operator(look.state):
        command = "handoff resume --as operator"
        remedy = f"handoff show {key[:8]}; to mark it as seen, ask the operator to run: {command}"
        yield finding("overruled", key, OPERATOR, overruling.tell(look.state, key), command, remedy=remedy)


def _upkeep(look: Look) -> Iterator[Finding]:
    if reason := rollups.due(look.state):
        command = "once no other session is active: " * bool(look.state.newest(sessions.ACTIVE, 1)) + "handoff rollup"
        yield finding("rollup-due", None, ANYONE, f"a rollup is due: {reason}", command, remedy="handoff rollup")
    tally = entries.TALLY.get(look.state) or {}
    if tally.get("claims", 0) >= _UNCHECKED_CLAIMS and not tally.get("cross_checked"):
        message = f"no agent has ever checked another's claim, in {plural(tally['claims'], 'claim')}"
        yield finding("no-cross-checks", None, ANYONE, message, 'handoff confirm ID --evidence "what you checked"')


def _trust(look: Look) -> Iterator[Finding]:
    state = look.state
    if all(keys.is_revoked(state, key) for key in keys.operators(state)):
        remedy = "tell the operator, who must decide whether to replace this ledger"
        command = 'start a new ledger: see "A lost key" in the security guide'
        message = "the operator's keys have all been revoked"
        yield finding("no-operator", None, OPERATOR, message, command, remedy=remedy)
    count, machines = state.in_effect.count("waiting"), state.in_effect.oldest("machines/waiting")
    if count or machines:
        message = f"{plural(count, 'event')} from a machine not yet admitted"
        message = message if count else f"{plural(len(machines), 'machine')} waiting to be admitted"
        ids = machines[0].split("+")[1] if len(machines) == 1 else "ID…"
        command = f"handoff key list, then if you know it: handoff key admit {ids}"
        yield finding("not-admitted", None, OPERATOR, message, command, remedy="handoff key list")
    if count := state.count("unreadable"):
        message = f"{plural(count, 'event')} of a newer kind: upgrade to read"
        yield finding("upgrade", None, OPERATOR, message, "upgrade handoff-ledger")


def _losses(look: Look) -> Iterator[Finding]:
    """What the newest repair could not bring back, for a week. An agent may have run it and told nobody."""
    state = look.state
    newest = next(state.store.select("WHERE type = 'repair' ORDER BY clock DESC, id DESC LIMIT 1"), None)
    if newest is None or not state.holds(newest) or not state.body(newest.id).fields.get("lost"):
        return
    if datetime.fromisoformat(look.now) - datetime.fromisoformat(newest.time) < timedelta(days=7):
        short = newest.id[:8]
        message = f"repair {short} of {minute(newest.time)} could not bring everything back"
        yield finding("lost", newest.id, None, message, f"handoff show {short}, and record again what is missing")


def _odd_events(look: Look) -> Iterator[Finding]:
    state = look.state
    for key in state.oldest("ignored"):
        broken = project.IGNORED.of(state, key)
        message = f"{broken['actor']}'s {broken['type']} {key[:8]} broke a rule and has no effect: {broken['why']}"
        yield finding("broke-a-rule", key, None, message, f"handoff show {key[:8]}")
    by_revocation: dict[str, list[str]] = {}
    for key, revocation in keys.voided(state).items():
        by_revocation.setdefault(revocation, []).append(key)
    for revocation, void in by_revocation.items():
        message = (
            f"revocation {revocation[:8]} voids {plural(len(void), 'event')} that it had not seen: {_some_ids(void)}"
        )
        yield finding("void", void[0], None, message, f"handoff show {void[0][:8]}, and record again what is true")
    for (key,) in state.caches.execute("SELECT id FROM replay WHERE late AND position <= ?", (state.position,)):
        event = state.event(key)
        seen = max(state.event(parent).time for parent in event.parents)
        if datetime.fromisoformat(seen) - datetime.fromisoformat(event.time) > _CLOCK_SLACK:
            message = f"{key[:8]} is dated {minute(event.time)}, before an event that it had seen ({minute(seen)})"
            yield finding("clock", key, None, message, "check that machine's clock")


Source = Callable[[Look], Iterator[Finding]]


def _only_for(who: str | None, source: Source) -> Source:
    """Skip a source whose findings are all for one person, when another's are wanted."""
    return lambda look: source(look) if look.wants(who) else iter(())


_SOURCES: tuple[Source, ...] = (
    _only_for(OPERATOR, _contradictions),
    _questions,
    _only_for(OPERATOR, _stuck_tasks),
    _only_for(OPERATOR, _unchecked_tasks),
    _failed_checks,
    _handoffs,
    _declined_steps,
    _only_for(OPERATOR, _trust),
    _only_for(ANYONE, _gaps),
    _only_for(OPERATOR, _unconfirmed),
    _only_for(ANYONE, _overstated),
    _doubtful_entries,
    _only_for(ANYONE, _dead_sessions),
    _only_for(OPERATOR, _overruled),
    _only_for(ANYONE, _upkeep),
    _only_for(None, _losses),
    _only_for(None, _odd_events),
)
