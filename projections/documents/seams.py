"""A file for each seam, and INDEX.md."""

from projections.bodies import Body
from projections.documents.entries import signature
from projections.documents.markdown import inline, yaml_value
from projections.documents.page import Page
from projections.rules import paged_documents, seams
from projections.rules.entry_records import BRIEFS, ENTRIES, ROLLUPS, SEAMS, Entry, Rollup, Seam
from projections.state.state import State
from projections.text import day, minute, slug
from projections.views import wording


def seam_filename(state: State, seam: Seam) -> str:
    date, body = seam["date"] or "", state.body(seam["id"])
    when = f"{date[:10]}_{date[11:16].replace(':', '-') or '00-00'}" if date else "undated"
    return f"{when}_{seam['label']}_{slug(body.optional('slug') or body.optional('goal'), 'handoff')}.md"


def rollup_filename(state: State, rollup: Rollup) -> str:
    copy = f"_{rollup['copy']}" if rollup["copy"] > 1 else ""
    return f"{day(rollup['date'])}_rollup_{slug(state.body(rollup['id']).optional('slug'), 'work')}{copy}.md"


def brief_filename(state: State, brief_id: str) -> str:
    date, body = BRIEFS.of(state, brief_id)["date"], state.body(brief_id)
    return f"{day(date)}_brief_{brief_id[:8]}_{slug(body.optional('title') or body.text(), 'brief')}.md"


def render_seam(state: State, seam_id: str, now: str) -> Page:
    seam, body = SEAMS.of(state, seam_id), state.body(seam_id)
    page = Page("handoffs", seam_filename(state, seam))
    page.add("---")
    fields = {"id": seam_id[:8], "invoked_by": seam["author"], "to": seam["to"]}
    fields |= {name: body.optional(name) for name in ("branch", "commit")}
    page.extend((f"{name}: {yaml_value(value)}" for name, value in fields.items() if value), seam_id)
    page.add(f"worked_by: [{', '.join(map(yaml_value, seam['worked_by']))}]", seam_id)
    if seam.get("automatic"):
        page.add("automatic: true", seam_id)
    page.add(f"status: {seams.index_status(seam)}")
    if rollup := seam.get("rolled_up_into"):
        page.add(f"rolled_up_into: {yaml_value(rollup_filename(state, ROLLUPS.of(state, rollup)))}", rollup)
    page.add("---")
    page.heading(f"# Session Handoff — {minute(seam['date'])}", seam_id)
    page.add(signature(state, seam), seam_id)
    for heading, name in (
        ("Goal", "goal"),
        ("Done", "done"),
        ("What did NOT work", "abandoned"),
        ("Current Seam", "stopped"),
    ):
        page.section(f"## {heading}", body.optional(name), seam_id)
    page.section("## Next Step", body.text("next"), seam_id)
    if body.text("next") and (owner := seams.next_owner(seam)):
        page.paragraph(f"owner:: {owner}", seam.get("ack") or seam_id)
    if brief := seam.get("brief"):
        page.paragraph(f"The longer story: [brief {brief[:8]}]({brief_filename(state, brief)})", seam_id)
    add_other_sections(page, body, seam_id)
    add_answers(page, state, seam)
    return page


def add_other_sections(page: Page, body: Body, source: str) -> None:
    """Add an imported file's other sections. Their titles are a level below ours, so that none can pass for ours."""
    if parts := body.parts("more"):
        page.heading("## Also in the file")
        for part in parts:
            page.section(f"### {inline(part.optional('title'), 20) or 'Untitled'}", part.text(), source)


def add_answers(page: Page, state: State, seam: Seam) -> None:
    for ack_id in [*seam.get("declined", ()), *filter(None, [seam.get("ack")])]:
        ack, body = state.event(ack_id), state.body(ack_id)
        fields = {
            "received_by": wording.who_said(ack),
            "timestamp": ack.refs["imported"].get("date", "undated") if "imported" in ack.refs else ack.time,
            "context_confirmed": f"{'yes' if ack.refs['confirmed'] else 'no'} - {inline(body.text('understood'))}",
            "first_action": inline(body.optional("first_action")),
        }
        page.heading("## ACK: Handoff Received", ack_id)
        page.extend("  \n".join(f"{name}:: {value}" for name, value in fields.items() if value).split("\n"), ack_id)
    if (completion := seam.get("complete")) and completion != seam["id"]:
        completed = state.event(completion)
        page.paragraph(f"Completed by {completed.actor}, {minute(completed.time)} UTC.", completion)


def series_page(state: State, name: str, which: str, title: str) -> tuple[Page, list[Entry]]:
    """Start a page for one part of the index or the chronicle, and return it with that part's entries."""
    part = int(which) if which else paged_documents.last_part(state, name)
    page = Page("handoffs", f"{name.upper()}-{which}.md" if which else f"{name.upper()}.md")
    page.heading(f"# {title}")
    earlier = f" Earlier: [{name.upper()}-{part - 1}.md]({name.upper()}-{part - 1}.md)" if part > 1 else ""
    page.add(f"Newest at the bottom; times are UTC.{earlier}")
    page.gap()
    return page, [ENTRIES.of(state, entry_id) for entry_id in state.oldest(f"series/{name}/{part}")]


def render_index(state: State, which: str, now: str) -> Page:
    page, listed = series_page(state, paged_documents.INDEX, which, "Handoffs")
    for entry in listed:
        summary = inline(wording.gist(state.body(entry["id"])), 14) or "no summary"
        if SEAMS.includes(entry):
            label, status = entry["label"], seams.index_status(entry)
        else:
            label, status = entry["id"][:8], "ROLLED_UP" if entry.get("rolled_up_into") else "ACTIVE"
            summary = f"rollup: {summary}"
        page.add(f"- {minute(entry['date'])} | {label} | {summary} ({wording.who(entry)}) | {status}", entry["id"])
    return page
