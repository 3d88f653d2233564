"""Writes the beacon that ends an agent's messages, and finds the session of a pasted one."""

import re

from ledger.errors import NotFound, Refused
from projections import history
from projections.documents.markdown import inline
from projections.rules import session_pages, session_records
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.views import titles
from projections.views.sessions import RANKED_EVENTS, Stream

_LINK = re.compile(r"handoff::\s{0,20}\\?\[\\?\[([^\]\n]{0,200})(\]?)", re.IGNORECASE)
_KEY = re.compile(r"handoff::\s{0,20}session ([\w.\\-]{1,80}/\S{1,200})", re.IGNORECASE)
_NAME = re.compile(r"HANDOFF-(\d{4}-\d\d-\d\d)(-[0-9a-f]{8})?(?:\.md)?\\?", re.IGNORECASE | re.ASCII)
_EVENTS_TRIED = 500
_WITHOUT_IT = "handoff session list --all, or go on without it: handoff resume"


def compose(stream: Stream, branch: str) -> str:
    link = stream.name
    if stream.record.get("name") == stream.record["day"] and named_for_day(stream.state, stream.record["day"])[1:]:
        link += f"|HANDOFF-{session_pages.full_name(stream.record)}"
    # A session has no file until it records a note, a goal or an update.
    where = f"[[{link}]]" if stream.record.get("published") else f"session {stream.key}"
    lines = [
        "---",
        "- **what**",
        f"  - current:: {_title_line(stream.title)}",
        f"  - focus:: {' | '.join(inline(titles.as_mark(side)) for side in stream.title)}",
        "- **where**",
        f"  - handoff:: {where}",
        f"  - branch:: {inline(branch) or 'none'}",
    ]
    return "\n".join(lines)


def resolve(state: State, pasted: str) -> str:
    """Return the key of the session that the last beacon in a text names."""
    links = list(_LINK.finditer(pasted))
    if keys := _KEY.findall(pasted, links[-1].end() if links else 0):
        if SESSIONS.get(state, key := str(keys[-1]).replace("\\", "")):
            return key
        raise NotFound(_no_such(key if key.isprintable() else "of that name"), _WITHOUT_IT)
    if not links:
        raise Refused(
            "That text holds no beacon: it has no line like handoff:: [[HANDOFF-2026-03-04]].",
            "paste the footer of the agent's last message, or go on without it: handoff resume",
        )
    link = links[-1]
    names = [match for part in link[1].split("|") if (match := _NAME.fullmatch(part.strip()))]
    if not names or not link[2]:
        raise Refused("The last beacon's handoff:: link is cut short, or names no HANDOFF-{date}.", _WITHOUT_IT)
    date, suffix = names[-1][1], (names[-1][2] or "").lower()
    named = session_pages.BY_FULL_NAME.get(state, date + suffix)
    keys = [named] if named else [] if suffix else named_for_day(state, date)
    if not keys:
        raise NotFound(_no_such(f"HANDOFF-{date}{suffix}"), _WITHOUT_IT)
    if len(keys) == 1:
        return keys[0]
    above = pasted[links[-2].end() if links[1:] else 0 : link.start()]
    return _tell_apart([Stream(state, key) for key in keys], above, pasted[link.end() :])


def _no_such(name: str) -> str:
    return f"This ledger has no session {name}. It may be another project's, or not yet synced."


def _title_line(title: tuple[str, str]) -> str:
    return " | ".join(map(inline, title))


def named_for_day(state: State, date: str) -> list[str]:
    """Return the sessions that have been named HANDOFF-{date}. Machines that had not synced may each have one."""
    firsts = session_pages.firsts_of_day(state, date)
    keys = [first["key"] for first in firsts[:1]]
    for first in firsts[1:]:
        # A session that began before its machine was admitted did not exist then, and so had no name.
        then = SESSIONS.get(history.at_events(state, [first["event"]]), first["key"])
        if then and then.get("name") == date:
            keys.append(first["key"])
    return keys


def _tell_apart(claimants: list[Stream], above: str, below: str) -> str:
    """Pick the session whose title and branch match the beacon's, or refuse if that leaves several."""
    title = "".join(re.findall(r"current::([^\r\n]*)", above)[-1:]).strip()
    branch = "".join(re.findall(r"branch::([^\r\n]*)", below)[:1]).strip()
    by_title = [stream for stream in claimants if title in _titles_of(stream)]
    by_branch = [stream for stream in by_title or claimants if _may_have_been_on(stream, branch)]
    for found in (by_title, by_branch):
        if len(found) == 1:
            return found[0].key
    choices = ", ".join(f"HANDOFF-{session_pages.full_name(stream.record)} ({stream.key})" for stream in claimants)
    raise Refused(
        f"Sessions on different machines were each that day's first, and the beacon could be any of: {choices}.",
        "put one of those names in the beacon's handoff:: link, and paste it again",
    )


def _recent(stream: Stream) -> list[str]:
    return session_records.newest_events(stream.state, stream.key, _EVENTS_TRIED)[::-1]


def _titles_of(stream: Stream) -> set[str]:
    """Return every title that the session may have had, since the beacon can be older than its last event."""
    state, events = stream.state, _recent(stream)
    found = {titles.sides(state.body(each).optional("title")) for each in events if state.body(each).optional("title")}
    mentions = [titles.mentions(state.event(each).type, state.body(each)) for each in events]
    goals = {"", *(state.body(each).optional("goal") for each in events)}
    for end in range(1, len(events) + 1):
        wells = titles.rank(mentions[max(0, end - RANKED_EVENTS) : end])
        found |= {titles.suggest(wells, goal, stream.record["actor"]) for goal in goals}
    return set(map(_title_line, [stream.title, *found]))


def _may_have_been_on(stream: Stream, branch: str) -> bool:
    branches = {inline(stream.state.body(each).optional("branch")) for each in _recent(stream)} - {""}
    return branch in branches or not branches
