"""A session's page: its goal, where it stands, and its running log."""

from projections.documents.markdown import inline, yaml_value
from projections.documents.page import Page
from projections.rules import session_pages, session_records
from projections.rules.session_records import Session
from projections.state.state import State
from projections.text import day, minute
from projections.views import wording
from projections.views.sessions import Stream, time_of

_WORDS_AN_ACTION = 120


def page_title(session: Session, part: int | None = None) -> str:
    return f"Session {session_pages.name(session)}" + (f" actions {part}" if part else "")


def short_time(session: Session, time: str) -> str:
    """Return a time, with its date only if that is not the session's."""
    return minute(time)[11:] if day(time) == session["day"] else minute(time)


def render_session(state: State, which: str, now: str) -> Page:
    """Render a session's page for `{key}`, or a full page of its earlier actions for `{key}/{number}`."""
    actor, session_id, *part = which.split("/")
    stream = Stream(state, f"{actor}/{session_id}")
    session = stream.record
    if part:
        page = Page("handoffs", f"{page_title(session, int(part[0]))}.md")
        page.heading(f"# {page_title(session, int(part[0]))}")
        _add_actions(page, stream, int(part[0]))
        return page
    title = page_title(session)
    page = Page("handoffs", f"{title}.md")
    fields = [f"title: {title}", f"author: {yaml_value(actor)}", f"date: {session['day']}", "type: session"]
    page.extend(["---", *fields, f"session: {yaml_value(stream.key)}", "---"], session["first"])
    page.heading(f"# {title}", session["first"])
    page.add(f"Handoff: [[{stream.name}]]. Times are UTC.")
    if ended := session["ended"]:
        summary = inline(state.body(ended["event"]).optional("summary"))
        page.add(f"Ended {minute(ended['time'])}: {ended['reason']}. {summary}".rstrip(), ended["event"])
    page.section("## Session Goal", *stream.goal)
    if seam := stream.seam:
        page.section("## Current Seam", state.body(seam["id"]).text("stopped"), seam["id"])
        page.gap()
        page.add(wording.attribution(seam), seam["id"])
        page.section("## Next Steps", state.body(seam["id"]).text("next"), seam["id"])
    if last_page := session_records.action_pages(state, stream.key):
        _add_actions(page, stream, last_page)
    return page


def _add_actions(page: Page, stream: Stream, part: int) -> None:
    state = stream.state
    page.heading("## Actions")
    if part > 1:
        page.add(f"Earlier: [[{page_title(stream.record, part - 1)}]]")
        page.gap()
    for note_id in state.oldest(f"actions/{stream.key}/{part}"):
        event = state.event(note_id)
        when = short_time(stream.record, time_of(event))
        origin = f" ({wording.who_said(event)})" if "imported" in event.refs else ""
        text = inline(state.body(note_id).text(), _WORDS_AN_ACTION)
        page.add(f"- {when} {text}{origin} `{note_id[:8]}`", note_id)
