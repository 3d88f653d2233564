"""A session's story: what its captures show, among what its agent recorded. Captured text is put on one line."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple

from ledger.format.events import Event, format_time
from ledger.store.event_filter import EventFilter
from projections.bodies import Body
from projections.reports.entries import log_entry, standing
from projections.reports.knowledge import is_read, shown_by
from projections.rules.captures import OBSERVED, of_session
from projections.rules.entry_records import ENTRIES
from projections.rules.session_records import SESSIONS, newest_events
from projections.state.state import State
from projections.text import clip, labelled, minute, plural, with_ground
from projections.views import wording
from projections.views.captures import Observed, ObservedTurn, Texts
from projections.views.sessions import goal_of
from projections.views.verdicts import Judge

Json = dict[str, Any]

_FIRST_SHOWN, _LAST_SHOWN = 1, 5
_MOST_RECORDED = 200
_READS_SEARCHED = 50
_BEFORE_THE_FIRST_PROMPT = timedelta(minutes=10)
"""A host's start hook runs `resume` before the user has typed anything."""
_STOPS = {"limit": "hit a usage limit", "error": "ended in an error", "interrupt": "was interrupted by the user"}
_MISSING = {
    "elsewhere": "Its prompts, messages and commands are not on this machine. They stay where they were captured.",
    "redacted": "Some of it was redacted.",
    "withheld": "An export leaves out prompts, messages and commands.",
}


class Private(NamedTuple):
    """Gives the text that stays on this machine, and picks a session's goal from its prompts."""

    texts: Texts
    pick_goal: Callable[[Iterable[str]], str]

    def goal(self, observed: Observed) -> str:
        return self.pick_goal(turn.text.optional("prompt") for turn in observed.own_turns)


WITHHELD = Private(lambda capture: Body(None), lambda prompts: "")


def story(state: State, key: str, private: Private, now: str) -> Json:
    """Return all the facts about a session."""
    judge = Judge(state, private.texts)
    done = judge.done(key)
    observed = done.observed
    turns = [_turn(turn) | {"checks": [one.as_json() for one in done.of_turn(turn)]} for turn in observed.turns]
    own = [turn for turn in turns if not turn["subagent"]]
    session = SESSIONS.get(state, key)
    recorded = [_recorded(state, event, now) for event in newest_events(state, key, _MOST_RECORDED)[::-1]]
    times = sorted(filter(None, [each.get(name) for each in turns + recorded for name in ("began", "time")]))
    flags = [f"A message {one.tell()}" for one in done.standing_flags()]
    for entry in recorded:
        flagged = (one for one in judge.of_event(state.event(entry["id"])) if one.is_flagged)
        flags += [f"Its {entry['type']} {entry['short_id']} {one.tell()}" for one in flagged]
    missing = {"redacted" for capture in observed.captures if capture.body is None}
    if any(not turn.text.fields for turn in observed.turns):
        missing.add("withheld" if private is WITHHELD else "elsewhere")
    return {
        "key": key,
        "actor": key.partition("/")[0],
        "session": key.partition("/")[2],
        "observed": bool(observed.captures),
        "began": times[0] if times else None,
        "ended": times[-1] if times else None,
        "goal": private.goal(observed) or (session and goal_of(state, session).text) or None,
        "stopped": _stopped(own[-1]) if own else None,
        "flags": flags,
        "missing": [_MISSING[reason] for reason in sorted(missing)],
        "prompts": sum(turn["prompted"] for turn in own),
        "commands": sum(turn["commands"] for turn in own),
        "failed": sum(turn["failed"] for turn in own),
        "files": observed.files(),
        "turns": turns,
        "recorded": recorded,
    }


def headlines(state: State, private: Private, limit: int | None, prefix: str = "") -> list[Json]:
    """List the captured sessions that worked last, newest first. An import brings them in any order."""

    def last_worked(key: str) -> str:
        (capture,) = state.newest(of_session(key), 1)
        ends = (turn.optional("ended") for turn in state.body(capture).parts("turns"))
        return max(ends, default="") or state.event(capture).time

    keys = sorted((key for key in state.newest(OBSERVED) if key.startswith(prefix)), key=last_worked, reverse=True)
    return [headline(state, key, private) for key in keys[:limit]]


def headline(state: State, key: str, private: Private) -> Json:
    observed = Observed(state, key, private.texts)
    turns = observed.turns
    return {
        "key": key,
        "actor": key.partition("/")[0],
        "id": key.partition("/")[2],
        "started": turns[0].began if turns else observed.captures[0].time,
        "last": turns[-1].time if turns else observed.captures[-1].time,
        "goal": clip(private.goal(observed), 40) or None,
        "files": len(observed.files()),
    }


def _turn(turn: ObservedTurn) -> Json:
    facts, text = turn.facts, turn.text
    subjects = {commit.optional("hash"): commit.optional("subject") for commit in text.parts("commits")}
    return {
        "capture": turn.capture.id,
        "subagent": turn.subagent or None,
        "began": turn.began,
        "time": turn.time,
        "prompted": bool(facts.fields.get("prompted")),
        "prompt": text.optional("prompt") or None,
        "commands": facts.number("commands") or 0,
        "failed": facts.number("failed") or 0,
        "ran": [{"line": each.optional("line"), "exit": each.number("exit")} for each in text.parts("commands")],
        "files": list(dict.fromkeys(file.optional("path") for file in turn.files)),
        "commits": [{"hash": commit, "subject": subjects.get(commit) or None} for commit in turn.commits],
        "message": text.optional("message") or None,
        "compacted": bool(facts.fields.get("compacted")),
        "failure": _STOPS.get(facts.optional("failure")),
        "finished": bool(facts.fields.get("finished")),
    }


def _stopped(last: Json) -> str:
    return f"Its last turn {last['failure'] or ('finished' if last['finished'] else 'was cut off, or is still going')}."


def _recorded(state: State, event_id: str, now: str) -> Json:
    event = state.event(event_id)
    logged = log_entry(state, event)
    word, _ = standing(state, event, now, in_effect=logged["in_effect"])
    told = {name: logged[name] for name in ("id", "short_id", "type", "time", "summary", "shown_state", "ground")}
    return told | {"state": None if word == "recorded" else word}


def tell(told: Json) -> str:
    """Tell a story on about a screen: its start and its end, and the command that gives what lies between."""
    source = "observed in its host's transcript" if told["observed"] else "as its agent recorded it; none was captured"
    span = f" {minute(told['began'])} to {minute(told['ended'])}," if told["began"] else ""
    lines = [f"Session {told['key']},{span} {source}", *told["missing"]]
    totals = f"{plural(told['prompts'], 'prompt')}, {_commands(told)}, {plural(len(told['files']), 'file')} changed"
    facts = [("goal", clip(told["goal"] or "", 50)), *(("warning", flag) for flag in told["flags"][:4])]
    lines += labelled([*facts, ("in all", totals * bool(told["turns"])), ("stopped", told["stopped"])])
    items = sorted([*told["turns"], *told["recorded"]], key=lambda item: item.get("began") or item["time"])
    last_turn = next((turn for turn in reversed(told["turns"]) if not turn["subagent"]), None)
    hidden = items[_FIRST_SHOWN:-_LAST_SHOWN] if len(items) > _FIRST_SHOWN + _LAST_SHOWN + 1 else []
    lines.append("")
    for item in [*items[:_FIRST_SHOWN], None, *items[-_LAST_SHOWN:]] if hidden else items:
        if item is None:
            lines += _between(hidden, told["key"])
        elif "capture" in item:
            lines += _brief_turn(item, told["goal"], is_last=item is last_turn)
        else:
            state = f" [{with_ground(item['shown_state'] or item['state'], item['ground'])}]" if item["state"] else ""
            what = f"{told['actor']} recorded {item['type']} {item['short_id']}{state}"
            lines.append(f"{minute(item['time'])[5:]} {what}: {clip(item['summary'], 20)}")
    return "\n".join(lines).rstrip()


def _between(items: list[Json], key: str) -> list[str]:
    """Sum up what is left out, and name the events that have it in full."""
    turns = [item for item in items if "capture" in item]
    events = list(dict.fromkeys((item.get("capture") or item["id"])[:8] for item in items))
    fetch = f"handoff show {key} --json" if events[3:] else "; ".join(f"handoff show {one}" for one in events)
    facts = [
        ("changed", _some(list(dict.fromkeys(path for turn in turns for path in turn["files"])), 4)),
        ("committed", _some([_commit(commit, 8) for turn in turns for commit in turn["commits"]], 2)),
        ("then", any(turn["compacted"] for turn in turns) and "context compacted"),
    ]
    return [f"… {len(items)} more: {fetch}", *labelled(facts)]


def _brief_turn(turn: Json, goal: str | None, *, is_last: bool) -> list[str]:
    prompt = "(the goal)" if turn["prompt"] == goal else f'"{clip(turn["prompt"] or "", 18)}"'
    asked = f"asked {prompt}" if turn["prompt"] else "asked" if turn["prompted"] else "went on"
    who = f"sub-agent {clip(turn['subagent'], 4)} " if turn["subagent"] else ""
    failures = [each for each in turn["ran"] if each["exit"]][-1:]
    last = "".join(f"; last failure: {clip(each['line'], 10)} (exit {each['exit']})" for each in failures)
    facts = [
        ("ran", turn["commands"] and _commands(turn) + last),
        ("changed", _some(turn["files"], 4)),
        ("committed", _some([_commit(commit, 8) for commit in turn["commits"]], 2)),
        ("then", _ending(turn)),
        ("last said", is_last and turn["message"] and f'"{clip(turn["message"], 40)}"'),
        *(("message", check["message"]) for check in turn["checks"] if is_last and not check["flagged"]),
    ]
    return [f"{minute(turn['began'])[5:]} {turn['capture'][:8]} {who}{asked}", *labelled(facts)]


def tell_capture(state: State, capture: Event, texts: Texts) -> str:
    """The text of `show ID` for a capture: each of its turns, with every command."""
    key, body = capture.refs["session"], state.body(capture.id)
    lines = [f"capture {capture.id[:8]}: observed by the machine in the transcript of {key}"]
    turns = [ObservedTurn(capture, body.optional("subagent"), facts, texts) for facts in body.parts("turns")]
    if body.erased or not texts(capture).fields:
        lines.append("It was redacted." if body.erased else _MISSING["elsewhere"])
    for turn in map(_turn, turns):
        facts = [("sub-agent", turn["subagent"]), ("asked", clip(turn["prompt"] or "", 150))]
        for each in turn["ran"]:
            facts.append(("ran", clip(each["line"], 24) + (f" (exit {each['exit']})" if each["exit"] else "")))
        facts += [("ran", turn["commands"] and not turn["ran"] and _commands(turn))]
        facts += [("changed", _some(turn["files"], 50)), *(("committed", _commit(one, 20)) for one in turn["commits"])]
        facts += [("last said", clip(turn["message"] or "", 150)), ("then", _ending(turn))]
        lines += ["", minute(turn["began"]), *labelled(facts)]
    return "\n".join([*lines, "", f"Signed by machine, {capture.time}. The whole session: handoff show {key}"])


def _commands(counts: Json) -> str:
    return plural(counts["commands"], "command") + (f" ({counts['failed']} failed)" if counts["failed"] else "")


def _commit(commit: Json, words: int) -> str:
    return f"{commit['hash'][:8]} {clip(commit['subject'] or '', words)}".rstrip()


def _some(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")


def _ending(turn: Json) -> str:
    return "; ".join(filter(None, [turn["compacted"] and "context compacted", turn["failure"]]))


def background(state: State, private: Private, observed: Observed, path: str, time: str, now: str) -> Json:
    """Return a session's goal, what its agent had been `told` when it changed a file, and what it `decided`."""
    events = newest_events(state, observed.key, _MOST_RECORDED)
    decided = [
        _recorded(state, each, now) | {"because": state.body(each).optional("because")}
        for each in events
        if state.event(each).type == "decision"
    ]
    return {
        "goal": private.goal(observed) or None,
        "told": list(_told(state, observed, path, time, now)),
        "decided": decided,
    }


def _told(state: State, observed: Observed, path: str, time: str, now: str) -> Iterator[Json]:
    """Give what the agent was shown during the session, and what an `earlier` one was shown about the same file."""
    began = min(turn.began for turn in observed.turns)
    try:
        start = format_time(datetime.fromisoformat(began) - _BEFORE_THE_FIRST_PROMPT)
    except (ValueError, OverflowError):
        start = began
    actor = observed.key.partition("/")[0]
    reads = EventFilter(state.event(state.last_id or "").clock, actor, "read", None, time).candidates(state.store)
    seen = set()
    for read in islice((read for read in reads if read.actor == actor and is_read(state, read)), _READS_SEARCHED):
        for entry in filter(None, (ENTRIES.get(state, key) for key in shown_by(state, read) if key not in seen)):
            seen.add(entry["id"])
            about = [wording.gist(state.body(entry["id"])), *(pin.text("path") for pin in wording.pins(state, entry))]
            names_file = any(path.rpartition("/")[2] in each for each in about)
            if names_file or read.time >= start:
                shown = {"shown": read.time, "earlier": read.time < start, "names_file": names_file}
                yield _recorded(state, entry["id"], now) | shown
