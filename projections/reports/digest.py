"""`status --since`: what each agent did, decided and disputed on each branch, and what is left open."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ledger.format.events import MACHINE, OPERATOR, Event
from projections.reports.entries import log_entry
from projections.reports.knowledge import state_told
from projections.reports.observed import Private
from projections.rules import captures, session_records, sessions
from projections.rules.session_records import SESSIONS
from projections.rules.tasks import TASKS
from projections.state.state import State
from projections.text import clip, minute, one_line, plural
from projections.views.captures import Observed
from projections.views.verdicts import Done

Json = dict[str, Any]

MOST_EVENTS = 5000
_NOUNS = {"seam": "handoff", "agent": "profile update"}
_CAPTURES_READ = 200
_GROUPS, _ROWS, _OPEN, _WIDTH = 6, 18, 4, 118
_LISTS = ("disputed", "decided", "done")
_ROLES = {
    "contradiction": ("disputed", "disputed"),
    "retraction": ("disputed", "withdrew"),
    "decision": ("decided", "decided"),
    "order": ("decided", "ordered"),
    "resolution": ("decided", "resolved"),
    "task-skip": ("decided", "skipped"),
    "task-reopen": ("decided", "reopened"),
    "task-undo": ("decided", "reopened"),
    "task-done": ("done", "finished"),
    "task-fail": ("done", "failed"),
    "seam": ("done", "handed off"),
    "rollup": ("done", "rolled up"),
    "claim": ("done", "claimed"),
    "confirmation": ("done", "checked"),
    "finding": ("done", "found"),
    "ack": ("done", "answered"),
    "gap": ("done", "lacks"),
    "message": ("done", "wrote"),
    "reply": ("done", "replied"),
    "note": ("done", "noted"),
}
"""The list that each type of event goes in, and its verb. Where there is no room for all, the first are shown."""
_VERBS = [verb for _, verb in _ROLES.values()]
_VERBS[2:2] = ["declined"]
_VERBS.insert(_VERBS.index("finished"), "worked")
_BOOKKEEPING = ("read", "init", "enrol", "chain")


def digest(
    state: State, events: Sequence[Event], since: str, now: str, private: Private, findings: Sequence[Mapping[str, Any]]
) -> Json:
    """Sum up `events`, which are oldest first, and the captured turns that ended after `since`."""
    groups: dict[tuple[str, str], Json] = {}

    def group(agent: str, branch: str) -> Json:
        empty: Json = {"agent": agent, "branch": branch or None, **{name: [] for name in _LISTS}, "other": Counter()}
        return groups.setdefault((agent, branch), empty)

    keys = dict.fromkeys(event.refs["session"] for event in events if captures.is_in_effect(state, event))
    observed = {key: Observed(state, key, private.texts, last=_CAPTURES_READ) for key in keys}
    own = [one for one in events if one.type not in (*_BOOKKEEPING, "capture") and "imported" not in one.refs]
    for event, branch in _with_branches(state, own, observed):
        logged = log_entry(state, event)
        if event.type in _ROLES and (logged["in_effect"] or event.id in state.waiting):
            is_declined = event.type == "ack" and not event.refs["confirmed"]
            name, verb = ("disputed", "declined") if is_declined else _ROLES[event.type]
            told = {name: logged[name] for name in ("id", "short_id", "type", "time", "summary")}
            if event.type == "task-done":
                told["stands"] = TASKS.of(state, event.refs["target"])["outcome"] == event.id
            if because := state.body(event.id).optional("because"):
                told["summary"] += f", because {clip(because, 30)}"
            marks = "; ".join(filter(None, ["automatic" * ("automatic" in event.refs), state_told(state, event, now)]))
            group(event.actor, branch)[name].append(told | {"verb": verb, "state": marks})
        elif event.actor != MACHINE:
            group(event.actor, branch)["other"][event.type if logged["in_effect"] else "without effect"] += 1
    for one in observed.values():
        for branch, work in _captured_work(state, one, since, private, own):
            group(one.key.partition("/")[0], branch)["done"].append(work)
    recent = {event.id for event in events}
    return {
        "since": since,
        "until": now,
        "groups": sorted(
            groups.values(), key=lambda one: (one["agent"] == OPERATOR, one["agent"], one["branch"] or "")
        ),
        "imported": sum("imported" in event.refs for event in events),
        "rescues": sum(event.type == "backup" and event.refs.get("reason") != "copy" for event in events),
        "open": [{**one, "new": one["id"] in recent} for one in findings],
    }


def _with_branches(state: State, events: list[Event], observed: dict[str, Observed]) -> Iterator[tuple[Event, str]]:
    """Give each event's branch. Most record none, and take that of their session's nearest event or capture."""
    known: dict[str | None, str] = {}
    for event in reversed(events):
        if branch := state.body(event.id).optional("branch"):
            known[sessions.key_of(event)] = branch
    for event in events:
        key, branch = sessions.key_of(event), state.body(event.id).optional("branch")
        if key and key not in known:
            session = SESSIONS.get(state, key)
            bodies = [state.body(one) for one in session_records.git_events(state, session)] if session else []
            bodies += [turn.facts for turn in observed[key].turns] if key in observed else []
            known[key] = next(filter(None, (body.optional("branch") for body in reversed(bodies))), "")
        if key:
            branch = known[key] = branch or known[key]
        yield event, branch


def _captured_work(
    state: State, observed: Observed, since: str, private: Private, events: list[Event]
) -> Iterator[tuple[str, Json]]:
    """Yield a session's work on each branch."""
    turns = [turn for turn in observed.turns if turn.time >= since]
    if not turns:
        return
    agent, _, session = observed.key.partition("/")

    def is_its_own(event: Event) -> bool:
        is_meanwhile = sessions.is_generated(event.session) and turns[0].began <= event.time <= turns[-1].time
        return event.actor == agent and "automatic" not in event.refs and bool(event.session == session or is_meanwhile)

    is_silent, done = not any(map(is_its_own, events)), Done(state, observed)
    for branch in dict.fromkeys(turn.facts.optional("branch") for turn in turns):
        part = [turn for turn in turns if turn.facts.optional("branch") == branch]
        files = list(dict.fromkeys(file.optional("path") for turn in part for file in turn.files))
        commits = list(dict.fromkeys(commit for turn in part for commit in turn.commits))
        is_last = part[-1] is turns[-1]
        goal = private.pick_goal(turn.text.optional("prompt") for turn in part if not turn.subagent)
        marks = [
            "recorded nothing" * is_silent,
            plural(len(files), "file") + " changed" if files else "no edits",
            plural(len(commits), "commit") if commits else "",
            *(f"{ran.kind} failing" for ran in done.still_failing()[-1:] if is_last),
            {"limit": "hit a limit", "error": "ended in an error"}.get(part[-1].facts.optional("failure"), ""),
        ]
        work = {"id": None, "short_id": observed.key, "type": "session", "time": part[-1].time, "verb": "worked"}
        work |= {"summary": clip(goal, 40) or ", ".join(files[:3]), "state": ", ".join(filter(None, marks))}
        yield branch, work | {"files": files, "commits": commits, "recorded_nothing": is_silent}


def tell(told: Json, left_open: Sequence[Mapping[str, Any]]) -> str:
    """Fit the digest on a screen. Each agent and branch gets a line in turn, so that a busy one hides no other.

    `left_open` has the findings, most urgent first.
    """
    groups = sorted(told["groups"], key=lambda one: [-len(one[name]) for name in _LISTS])[:_GROUPS]
    rows = [sorted(_rows(one), key=_weight)[::-1] for one in groups]
    turns = sorted((place, index) for index, own in enumerate(rows) for place in range(min(len(own), _ROWS)))
    room = Counter(index for _, index in turns[:_ROWS])
    lines = [_verdict(told)]
    for index, one in sorted(enumerate(groups), key=lambda pair: told["groups"].index(pair[1])):
        shown, rest = rows[index][: room[index]], Counter(row["type"] for row in rows[index][room[index] :])
        rest += Counter() if shown else one["other"]
        counts = ", ".join(plural(count, _NOUNS.get(kind, kind)) for kind, count in rest.most_common(4))
        place = f" on {clip(one['branch'], 4)}" if one["branch"] else ""
        if not place and one["agent"] != OPERATOR and any(other["branch"] for other in groups):
            place = ", branch not recorded"
        lines.append(_cut(f"{one['agent']}{place}" + f"  ({'also ' * bool(shown)}{counts})" * bool(counts)))
        lines += map(_line, shown)
    if hidden := [one["agent"] for one in told["groups"] if one not in groups]:
        lines.append(_cut(f"{len(hidden)} more agents or branches: {', '.join(dict.fromkeys(hidden))}"))
    if told["imported"]:
        lines.append(f"Imported from files: {plural(told['imported'], 'entry', 'entries')}")
    if told["rescues"]:
        lines.append(f"Files changed outside the ledger, and rescued: {told['rescues']} (handoff log --type backup)")
    if told["cut"]:
        lines.append(f"This covers only the newest {MOST_EVENTS:,} events, from {minute(told['cut'])}.")
    if hidden or len(turns) > _ROWS:
        lines.append(f"For the rest: handoff log --since {told['since'][:16]} [--by NAME]")
    if left_open:
        lines.append("Left open" + f"  ({len(left_open) - _OPEN} more: handoff audit)" * bool(left_open[_OPEN:]))
    for found in sorted(left_open, key=lambda found: found["kind"] != "this-copy")[:_OPEN]:
        whose = f"for {found['who']}: " if found["who"] else ""
        lines += [_cut(f"  {whose}{found['message']}"), f"    → {found['command']}"]
    return "\n".join(lines)


def _weight(row: Json) -> tuple[bool, int]:
    return "failed" in row["state"], -_VERBS.index(row["verb"])


def _rows(group: Json) -> list[Json]:
    return [row for name in _LISTS for row in group[name]]


def _verdict(told: Json) -> str:
    groups, yours = told["groups"], sum(one["who"] == (told["reader"] or OPERATOR) for one in told["open"])
    others = sum(one["who"] is not None for one in told["open"]) - yours
    waits = plural(yours, "thing waits", "things wait") if yours else "Nothing waits"
    waits += " for you" if told["reader"] else " for the operator"
    verbs = Counter(row["verb"] for one in groups for row in _rows(one) if row.get("stands", True))
    counts = [
        (len({one["agent"] for one in groups} - {OPERATOR}), "agent worked", "agents worked"),
        (verbs["finished"], "task done", "tasks done"),
        (verbs["handed off"], "handoff", ""),
        (verbs["decided"], "decision", ""),
        (verbs["disputed"], "dispute", ""),
    ]
    happened = ", ".join(plural(*each) for each in counts if each[0])
    happened = happened or ("no agent worked" if groups or told["imported"] or told["rescues"] else "nothing happened")
    return f"{waits}{f', {others} for others' * bool(others)}. Since {minute(told['since'])} UTC: {happened}."


def _line(row: Json) -> str:
    state = f"[{row['state']}] " * bool(row["state"])
    return _cut(f"  {row['verb']:<10} {_short(row['short_id'])} {state}{row['summary']}")


def _short(name: str) -> str:
    """Shorten a session's key to a start that `show` accepts."""
    agent, slash, session = name.partition("/")
    return agent + slash + session[:13]


def _cut(line: str) -> str:
    line = line[: len(line) - len(line.lstrip(" "))] + one_line(line)
    return line if len(line) <= _WIDTH else line[: _WIDTH - 1].rstrip() + "…"
