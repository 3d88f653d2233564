"""What a recorded read showed its reader, and what an agent had been shown when it did something."""

from collections.abc import Iterator
from typing import Any

from ledger.format.events import MACHINE, OPERATOR, Event
from projections.history import at_events
from projections.reports.entries import log_entry, standing
from projections.rules import captures, entries, project, sessions
from projections.rules.entry_records import ENTRIES
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.text import clip, minute, plural, speaker, with_ground

Json = dict[str, Any]

_READS_SEARCHED = 50
_LATE_READS = 5
_ENTRIES_TOLD = 6
_FIRST = ("order", "seam", "message", "contradiction", "decision")
_UNNAMED = {
    "personal-orders": "the personal ledger's standing orders",
    "overstated": "what was said but not borne out",
    "unhanded": "sessions with work in no handoff",
}
_INEXACT = "An earlier release recorded only what was new to the reader, who may have been shown older entries too."


def shown_by(state: State, read: Event) -> list[str]:
    """Return the events that a read is known to have shown, in the order shown. Its body may hold any value."""
    starts = (start for part in state.body(read.id).parts("listed") for start in part.texts("ids"))
    listed = (found[0] for start in starts if start.isalnum() and len(found := state.store.matching(start, 2)) == 1)
    keys = dict.fromkeys([*listed, *read.refs.get("shown", ()), *read.refs.get("corrected", ())])
    return [key for key in keys if (event := state.store.find(key)) and state.holds(event)]


def is_read(state: State, event: Event) -> bool:
    """Whether an event is a read that the rule accepted. Only then are its refs known to fit the model."""
    return event.type == "read" and (event.id in state.waiting or log_entry(state, event)["in_effect"])


def reading(state: State, read: Event, now: str) -> Json:
    """Describe each entry that a read showed, with its state `then` and `now`. `exact` says that none is missing."""
    body, keys = state.body(read.id), shown_by(state, read)
    moment = body.optional("moment")
    # A start hook's read is recorded only once the model has run, so the ledger may have moved on by then.
    then = at_events(state.in_effect, [read.id] if moment else [read.refs["through"], *keys])
    return {
        "id": read.id,
        "time": read.time,
        "moment": moment or "resume",
        "exact": not body.erased and bool(moment or body.number("left_out") is not None),
        "entries": [_entry(state, then, key, read.time, now) for key in keys],
        "other": [part.optional("part") for part in body.parts("listed") if part.number("unnamed")],
        "left_out": body.number("left_out"),
    }


def _entry(state: State, then: State, key: str, time: str, now: str) -> Json:
    event = state.event(key)
    logged, earlier = log_entry(state, event), ENTRIES.get(then, key)
    return {name: logged[name] for name in ("id", "short_id", "type", "author", "imported", "summary")} | {
        "then": state_told(then, event, time),
        "now": state_told(state, event, now),
        "was_discredited": bool(earlier and entries.is_discredited(earlier)),
    }


def state_told(state: State, event: Event, now: str) -> str:
    """Give an event's state with its ground and any doubts. Empty if it has none."""
    logged = log_entry(state, event)
    word, doubts = standing(state, event, now, in_effect=logged["in_effect"])
    word = with_ground(logged["shown_state"] or word, logged["ground"])
    return "; ".join(([] if word == "recorded" else [word]) + doubts)


def knew(state: State, event: Event, now: str) -> Json | None:
    """Return what the agent behind an event had been shown by then. None if no agent's own act is behind it."""
    agent, session = event.actor, event.session
    if captures.is_in_effect(state, event) and not event.refs.get("past"):
        agent, _, session = event.refs["session"].partition("/")
    if agent in (MACHINE, OPERATOR) or not session or "imported" in event.refs:
        return None
    reads = list(_reads_before(state, event, agent, session))
    told = [reading(state, read, now) for read in reads]
    # The newest showing of an entry is the one that counts.
    shown = {one["id"]: one for read in reversed(told) for one in read["entries"] if one["id"] != event.id}
    for key, one in shown.items():
        cause = entry.get("discredited_by") if (entry := ENTRIES.get(state, key)) else None
        is_earlier = cause and state.event(cause).clock < event.clock and state.event(cause).actor != agent
        one["outdated"] = bool(is_earlier and cause not in shown and not one["was_discredited"])
    return {
        "agent": agent,
        "reads": [{name: read[name] for name in ("id", "time", "moment", "exact")} for read in told],
        "same_session": all(state.body(read.id).optional("session") == session for read in reads),
        "entries": list(shown.values()),
    }


def _reads_before(state: State, event: Event, agent: str, session: str) -> Iterator[Event]:
    """Yield the agent's reads on that machine, newest first, back to the `resume` with which its session began."""
    sql = "WHERE type = 'read' AND actor = ? AND clock {} ? ORDER BY clock {} LIMIT ?"
    late = [*state.store.select(sql.format(">", "ASC"), agent, event.clock, _LATE_READS)][::-1]
    record = SESSIONS.get(state, f"{agent}/{session}")
    began = state.event(record["first"]).clock if record else event.clock
    is_generated = sessions.is_generated(session)
    has_own = False
    for read in [*late, *state.store.select(sql.format("<", "DESC"), agent, event.clock, _READS_SEARCHED)]:
        if not (state.holds(read) and is_read(state, read)):
            continue
        body = state.body(read.id)
        named, is_resume = body.optional("session"), not body.optional("moment")
        seen = state.event(read.refs["through"]).clock if is_resume else read.clock
        is_here = project.CHAINS.get(state, read.chain) == project.CHAINS.get(state, event.chain)
        is_own = named == session
        may_be_own = (not named or is_generated) and not (has_own and seen < began)
        if is_here and seen < event.clock and (is_own or may_be_own):
            yield read
            has_own |= is_own and is_resume
            if is_resume and seen < began and not is_own:
                return


def tell_reading(reader: str, told: Json) -> str:
    """The text of `show ID` for a read."""
    shown = told["entries"]
    how = "on resuming" if told["moment"] == "resume" else f"just in time ({clip(told['moment'], 1)})"
    count = "at least " * (not told["exact"]) + plural(len(shown), "entry", "entries")
    changed = sum(one["then"] != one["now"] for one in shown)
    lines = [
        f"read {told['id'][:8]}: {reader} was shown {count} {how}, {minute(told['time'])}."
        + f" {changed} changed since." * bool(changed),
        *([] if told["exact"] else [_INEXACT]),
        *(f"  {_line(one)}" for one in shown),
    ]
    if told["other"]:
        parts = "; ".join(_UNNAMED.get(name) or clip(name.replace("-", " "), 3) for name in told["other"])
        lines.append(f"It was also shown lines that name no event here: {parts}.")
    if told["left_out"]:
        lines.append(f"Counted for it, but not shown: {told['left_out']}.")
    return "\n".join(lines)


def tell_knew(told: Json) -> list[str]:
    """The lines that `show ID` adds: what has changed since comes first, then what binds an agent most."""
    agent, reads = told["agent"], told["reads"]
    if not reads:
        return [f"No read by {agent} is on record before this."]

    def rank(one: Json) -> tuple[bool, bool, int]:
        return not one["outdated"], one["then"] == one["now"], (*_FIRST, one["type"]).index(one["type"])

    shown, is_exact = sorted(told["entries"], key=rank), all(read["exact"] for read in reads)
    count = "at least " * (not is_exact) + plural(len(shown), "entry", "entries")
    when = "in this session" if told["same_session"] else f"since its read of {minute(reads[-1]['time'])}"
    fetch = "; ".join(f"handoff show {read['id'][:8]}" for read in reads) if not reads[3:] else "add --json"
    return [
        f"Before this, {agent} had been shown {count} {when}" + (":" if shown else "."),
        *(f"  {_line(one)}" for one in shown[:_ENTRIES_TOLD]),
        *([f"  and {len(shown) - _ENTRIES_TOLD} more: {fetch}"] if shown[_ENTRIES_TOLD:] else []),
    ]


def _line(one: Json) -> str:
    then, now = one["then"], one["now"]
    states = then if then == now else f"then {then or 'standing'}; now {now or 'standing'}"
    states += "; that came before this act, unseen" * bool(one.get("outdated"))
    who = speaker(one["author"], one["imported"])
    return f"{one['short_id']} {one['type']} [{who}{f' | {states}' * bool(states)}] {clip(one['summary'], 12)}"
