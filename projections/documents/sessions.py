"""A session's two files: its page, with its goal and running log, and HANDOFF-{date}.md, its state as it goes."""

from collections.abc import Sequence

from projections.documents.entries import handoff_state, signature
from projections.documents.markdown import code, inline, yaml_value
from projections.documents.page import Page, revised
from projections.documents.seams import add_answers
from projections.rules import session_lineage, session_pages, session_records
from projections.rules.session_records import Session, StreamList
from projections.state.state import State
from projections.text import day, minute
from projections.views import sessions, wording
from projections.views.sessions import Stream

_WORDS_AN_ACTION = 120
_THREADS = 50
_COMPLETIONS = 15
_FILES = 30
_ROWS = 20
_WELLS = 5
_WORDS = 80

Row = tuple[Sequence[str], str | None]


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
        page.paragraph(signature(state, seam), seam["id"])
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
        when = short_time(stream.record, sessions.time_of(event))
        origin = f" ({wording.who_said(event)})" if "imported" in event.refs else ""
        text = inline(state.body(note_id).text(), _WORDS_AN_ACTION)
        page.add(f"- {when} {text}{origin} `{note_id[:8]}`", note_id)


def render_stream(state: State, key: str, now: str) -> Page:
    stream = Stream(state, key)
    session = stream.record
    page = Page("handoffs", f"{stream.name}.md")
    page.heading(f"# Session Handoff: {session['day']}", session["first"])
    page.add(f"branch:: {inline(stream.branch.text) or 'none'}", stream.branch.source)
    page.add(f"updated:: {now[:19]}Z")
    page.add(f"status:: {stream.status}", stream.seam["id"] if stream.seam else None)
    if stream.seam and revised():  # `status` has only the protocol's three words
        page.add(f"standing:: {inline(handoff_state(state, stream.seam))}", stream.seam["id"])
    page.add(f"session:: {key}", session["first"])
    for name, told in (("goal", stream.goal), ("phase", stream.told("phase"))):
        if told.text:
            page.add(f"{name}:: {inline(told.text, _WORDS)}", told.source)
    context = stream.told("context")
    if stream.seam and not context.text:
        context = sessions.first_told(state, "stopped", [stream.seam["id"]])
    page.section("## Current Context", *context)
    if stream.wells:
        page.heading("## Gravity Wells")
        page.extend(f"{n}. {inline(well.mark)} ({well.focus:.2f})" for n, well in enumerate(stream.wells[:_WELLS], 1))
    _add_lists(page, stream)
    _add_tables(page, stream)
    if stream.phoenix:
        page.heading("## Phoenix State")
        page.extend(["```yaml", *(f"{name}: {value}" for name, value in stream.phoenix.items()), "```"])
    if stream.seam:
        add_answers(page, state, stream.seam)
    return page


def _add_lists(page: Page, stream: Stream) -> None:
    threads, seam = stream.threads(_THREADS), stream.seam
    step = stream.state.body(seam["id"]).optional("next") if seam and not seam.get("complete") else ""
    if seam and step and handoff_state(stream.state, seam).startswith("done") and revised():
        step = ""
    if seam and "importer" in seam and threads:
        step = ""  # it was made of these threads
    if threads or step:
        page.heading("## Open Threads")
        if seam and step:
            page.add(f"- [ ] {inline(step, _WORDS)} (next step of handoff `{seam['id'][:8]}`)", seam["id"])
        for thread in threads:
            page.add(f"- [ ] {inline(thread.text, _WORDS)} `{thread.id}`", thread.source)
        _count_the_rest(page, stream, "threads", _THREADS)
    if completions := stream.completions(_COMPLETIONS):
        page.heading("## Recent Completions")
        for done in completions:
            page.add(f"- [x] {inline(done.text, _WORDS)}", done.source)
        _count_the_rest(page, stream, "done", _COMPLETIONS)
    if files := stream.files(_FILES):
        page.heading("## Key Files")
        for path, (note, source) in files.items():
            page.add(f"- {code(path, _WORDS)}" + (f" - {inline(note, _WORDS)}" if note else ""), source)
        _count_the_rest(page, stream, "files", _FILES)


def _add_tables(page: Page, stream: Stream) -> None:
    state = stream.state
    _add_table(page, "Title History", ("Time", "Title", "Trigger"), _title_rows(stream))
    _count_the_rest(page, stream, "titles", _ROWS)

    family = sessions.lineage(stream)
    if len(family) > 1 or family[0]["commits"]:
        columns = ("Session", "Parent", "Branch", "Started", "Commits", "Summary")
        _add_table(page, "Session Lineage", columns, [_lineage_row(relative) for relative in family])
        if len(family) >= session_lineage.MOST_ROWS:
            page.paragraph("These are the nearest. For all: `handoff session list --all`")

    merges = [sessions.merge(state, merge_id) for merge_id in stream.newest("merges", _ROWS)]
    rows: list[Row] = [([merge["from"], merge["to"], merge["what"]], merge["id"]) for merge in merges]
    _add_table(page, "Merges", ("From", "To", "What Merged"), rows)
    _count_the_rest(page, stream, "merges", _ROWS)

    headings = ("Item", "Type", "Target", "Why", "Status")
    promotions = [sessions.promotion(state, promotion_id) for promotion_id in stream.newest("promotions", _ROWS)]
    _add_table(page, "Promote Upstream", headings, [([p[c.lower()] for c in headings], p["id"]) for p in promotions])
    _count_the_rest(page, stream, "promotions", _ROWS)


def _lineage_row(row: sessions.Relative) -> Row:
    started = row["started"][:16] + "Z" * ("T" in row["started"])
    return [row["session"], row["parent"] or "", row["branch"], started, row["commits"], row["summary"]], None


def _title_rows(stream: Stream) -> list[Row]:
    state, rows = stream.state, list[Row]()
    for update in stream.newest("titles", _ROWS):
        if title := state.body(update).text("title"):
            trigger = state.body(update).optional("trigger") or "set by hand"
            rows.append(([short_time(stream.record, sessions.time_of(state.event(update))), title, trigger], update))
    if stream.wells and not stream.hand_title:
        rows.append(([short_time(stream.record, stream.last_wrote), " | ".join(stream.title), "suggested"], None))
    return rows


def _add_table(page: Page, heading: str, columns: Sequence[str], rows: list[Row]) -> None:
    if rows:
        page.heading(f"## {heading}")
        page.add(f"| {' | '.join(columns)} |")
        page.add("|---" * len(columns) + "|")
        for cells, source in rows:
            page.add(f"| {' | '.join(inline(cell or '', 30) or '-' for cell in cells)} |", source)


def _count_the_rest(page: Page, stream: Stream, name: StreamList, shown: int) -> None:
    if stream.count(name) > shown:
        page.paragraph(f"{stream.count(name) - shown} earlier: `handoff session show {stream.key}`")
