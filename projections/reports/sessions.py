"""Sessions as `session show` and `resume` give them."""

from collections.abc import Iterator
from typing import Any

from projections.reports.resume_branches import session_place
from projections.reports.resume_parts import LOOKED_AT, Item, Part, Reading
from projections.rules import session_lineage, session_records
from projections.rules.entry_records import Entry, EntryKind
from projections.rules.session_records import SESSIONS
from projections.rules.sessions import ACTIVE, UNHANDED
from projections.text import clip, minute, one_line
from projections.views import sessions
from projections.views.sessions import Stream
from projections.views.wording import WAITING

LAST_ACTIONS = 10
_RECORDED = EntryKind[Entry]("claim", "decision", "gap")


def leading_parts(reading: Reading, stream: Stream) -> Iterator[Part]:
    """Yield what a session's successor needs first: its goal, its last actions and its open threads."""
    state, key, fetch = reading.state, stream.key, f"handoff session show {stream.key}"
    facts = {"Goal": stream.goal.text or "none stated", "Context": stream.told("context").text}
    facts["Phase"] = stream.told("phase").text
    facts["Key files"] = ", ".join(reversed(stream.files(10)))
    ended = stream.record["ended"]
    facts["Last wrote"] = minute(stream.last_wrote) + (f"; ended: {ended['reason']}" if ended else "; not ended")
    own = reading.session and SESSIONS.get(state, reading.session)
    if not own or key not in session_lineage.followed(state, own["key"]):
        facts["To carry it on"] = f"handoff session start --parent {key}"

    def fact(name: str, words: int) -> Item:
        return Item(f"  {name}: {clip(facts[name], None if name == 'To carry it on' else words * 3)}")

    yield Part("session", f"Session {key}", [name for name in facts if facts[name]], fact, fetch=fetch, urgent=True)

    def action(note_id: str, words: int) -> Item:
        when = minute(sessions.time_of(state.event(note_id)))[-5:]
        return Item(f"- {when} {clip(state.body(note_id).text(), words)}")

    notes, total = session_records.newest_actions(state, key, LAST_ACTIONS), stream.count("actions")
    yield Part("actions", "Last actions, newest first", notes, action, fetch=fetch, total=total, urgent=True)

    followed = stream.followed()
    threads = {thread.id: thread for each in followed for thread in reversed(each.threads(LOOKED_AT))}

    def thread(thread_id: str, words: int) -> Item:
        return Item(f"- {thread_id} {clip(threads[thread_id].text, words)}")

    total = sum(each.count("threads") for each in followed)
    yield Part("open-threads", "Open threads", list(threads), thread, fetch=fetch, total=total, urgent=True)


def recorded_part(reading: Reading, stream: Stream) -> Part:
    recent = session_records.newest_events(reading.state, stream.key, LOOKED_AT)
    keys = [key for key in recent if _RECORDED.get(reading.state, key)]
    fetch = f"handoff log --by {stream.record['actor']}"
    return Part("recorded", "Recorded in that session", keys, reading.line, fetch=fetch)


def unfinished_part(reading: Reading) -> tuple[Part, list[str]]:
    """Return the part for this branch's sessions that have work to hand off, and the keys of other branches'."""
    state = reading.state

    def show(key: str, words: int) -> Item:
        session = SESSIONS.of(state, key)
        goal = sessions.goal_of(state, session).text
        notes = reversed(session_records.newest_actions(state, key, 3))
        actions = [clip(state.body(note).text(), words // 3) for note in notes]
        told = [f"goal: {clip(goal, words // 2)}"] if goal else []
        told += [f"last actions: {'; '.join(actions)}"] if actions else []
        ended = f", ended ({session['ended']['reason']})" if session["ended"] else ""
        when = f"last wrote {minute(session_records.last_wrote(state, key))}{ended}"
        when += f", {WAITING}" * (session["first"] in state.waiting)
        return Item(f"- {key}, {when}: {'; '.join(told)} → handoff session show {key}", key)

    def has_news(key: str) -> bool:
        return bool(SESSIONS.of(state, key).get("goals") or session_records.count(state, key, "actions"))

    def is_carried_on(key: str) -> bool:
        return bool(SESSIONS.of(state, key).get("merged") or state.newest(f"successors/{key}", 1))

    ended = [key for key in state.newest(UNHANDED, LOOKED_AT) if not is_carried_on(key)]
    unfinished = [*state.newest(ACTIVE, LOOKED_AT), *ended]
    keys = [key for key in unfinished if has_news(key) and key != reading.resumed]
    own = reading.session if reading.is_named else None
    places = {key: session_place(state, key) for key in keys if reading.checkout and key != own}
    elsewhere = [
        key for key, event in places.items() if event and reading.checkout and not reading.checkout.is_here(event)
    ]
    keys = [key for key in keys if key not in elsewhere]
    # With a beacon, other sessions are only counted, so that the reader cannot confuse their actions with its own.
    shown = [] if reading.resumed else keys[:5]
    fetch = "handoff session list" + " --all" * bool(ended)
    part = Part("sessions", "Work not yet handed off", shown, show, fetch=fetch, total=len(keys))
    return part, [] if reading.resumed else elsewhere


def describe(stream: Stream) -> dict[str, Any]:
    """Return all the facts about a session, with no list shortened."""
    state = stream.state
    return {
        "key": stream.key,
        "handoff": stream.name,
        "status": stream.status,
        "shown_state": stream.shown_state,
        "waiting": stream.record["first"] in state.waiting,
        "title": " | ".join(stream.title),
        "goal": stream.goal.text,
        "context": stream.told("context").text,
        "phase": stream.told("phase").text,
        "branch": stream.branch.text,
        "seam": stream.seam and stream.seam["id"],
        "phoenix": stream.phoenix,
        "gravity_wells": [well.mark for well in stream.wells],
        "threads": [
            {"id": thread.id, "text": thread.text, "session": each.key}
            for each in stream.followed()
            for thread in each.threads()
        ],
        "completions": [done.text for done in stream.completions()],
        "files": [{"path": path, "note": told.text} for path, told in stream.files().items()],
        "titles": list(filter(None, (state.body(update).text("title") for update in stream.newest("titles", None)))),
        "lineage": sessions.lineage(stream),
        "successors": state.oldest(f"successors/{stream.key}"),
        "merges": [sessions.merge(state, merge_id) for merge_id in stream.newest("merges", None)],
        "promotions": [sessions.promotion(state, each) for each in stream.newest("promotions", None)],
        "actions": [
            {"id": note, "time": sessions.time_of(state.event(note)), "text": state.body(note).text()}
            for page in range(1, session_records.action_pages(state, stream.key) + 1)
            for note in state.oldest(f"actions/{stream.key}/{page}")
        ],
    }


def tell(told: dict[str, Any]) -> str:
    lines = [f"Session {told['key']}, {told['shown_state']}: {told['handoff']}" + f" ({WAITING})" * told["waiting"]]
    facts = {name: told[name] for name in ("title", "goal", "context", "phase", "branch")} | told["phoenix"]
    lines += [f"{name}: {one_line(text)}" for name, text in facts.items() if text]
    lists = {
        "Open threads": [f"{thread['id']} {thread['text']}" for thread in told["threads"]],
        "Completions": told["completions"],
        "Key files": [" - ".join(filter(None, file.values())) for file in told["files"]],
        "Titles": told["titles"],
        "Successors": told["successors"],
        "Merges": [f"{merge['from']} into {merge['to']}: {merge['what']}" for merge in told["merges"]],
        "Promotions": [f"{p['id'][:8]} {p['status']}: {p['item']} to {p['target']}" for p in told["promotions"]],
        "Actions": [f"{minute(action['time'])} {action['text']}" for action in told["actions"]],
    }
    for title, items in lists.items():
        lines += ["", f"{title}:", *(f"- {one_line(item)}" for item in items)] if items else []
    return "\n".join(lines)
