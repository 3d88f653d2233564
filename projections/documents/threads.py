"""A file for each thread, and for each brief."""

from projections.bodies import Body
from projections.documents.entries import cited_claim
from projections.documents.markdown import block, inline
from projections.documents.page import Page
from projections.documents.seams import brief_filename
from projections.rules import project
from projections.rules.entry_records import BRIEFS, MESSAGES, POSTS, Post
from projections.state.state import State
from projections.text import day, minute, slug
from projections.views import wording

RESEARCH_ANSWERS = {"gaps": "Verified Gaps", "suggested": "Suggested Notes", "repairs": "Graph Repairs"}


def render_thread(state: State, thread_id: str, now: str) -> Page:
    first = state.body(thread_id)
    title = first.optional("title") or first.text()
    date = POSTS.of(state, thread_id)["date"]
    page = Page("handoffs", f"{day(date)}_thread_{thread_id[:8]}_{slug(title, 'message')}.md")
    page.heading(f"# Thread — {inline(title, 12)}", thread_id)
    parts = [POSTS.of(state, key) for key in state.oldest(f"thread/{thread_id}")]
    for part in parts:
        if part["kind"] != "finding":
            _add_post(page, state, part)
    if findings := [part for part in parts if part["kind"] == "finding"]:
        page.heading("## Joint Findings")
        for finding in findings:
            page.add(f"- {inline(state.body(finding['id']).text())} {wording.attribution(finding)}", finding["id"])
    return page


def _add_post(page: Page, state: State, post: Post) -> None:
    post_id, body = post["id"], state.body(post["id"])
    page.heading(f"## [{(post['author'] or 'unknown').capitalize()}] {post['kind'].capitalize()}", post_id)
    to = f" | to {post['to']}" if MESSAGES.includes(post) and post["to"] != project.ANYONE else ""
    page.add(f"[{wording.who(post)} | {minute(post['date'])}{to}] `{post_id[:8]}`", post_id)
    page.gap()
    page.extend(block(body.text()), post_id)
    if template := state.event(post_id).refs.get("template"):
        _add_request(page, state, post_id, body, template)
    for field, heading in RESEARCH_ANSWERS.items():
        page.bullets(f"### {heading}", body.texts(field), post_id)
    if state.has(f"unanswered/{post['thread']}", post_id):
        page.paragraph(f"Not yet answered: `{wording.reply_command(post_id, template)}`")


def _add_request(page: Page, state: State, post_id: str, body: Body, template: str) -> None:
    page.heading(f"### Request: {template}", post_id)
    page.add(wording.INSTRUCTIONS[template])
    page.gap()
    page.extend((f"- {inline(note)}" for note in body.texts("notes")), post_id)
    page.lines += [cited_claim(state, claim) for claim in state.event(post_id).refs.get("claims", ())]


def render_brief(state: State, brief_id: str, now: str) -> Page:
    brief, body = BRIEFS.of(state, brief_id), state.body(brief_id)
    page = Page("handoffs", brief_filename(state, brief_id))
    addressee = f" (for {brief['to']})" if brief["to"] else ""
    page.heading(f"# Brief: {inline(body.optional('title') or body.text(), 12)}{addressee}", brief_id)
    page.add(f"[{wording.who(brief)} | {day(brief['date'])} | brief] `{brief_id[:8]}`", brief_id)
    page.section("## Objective", body.text(), brief_id)
    page.heading("## Verified Facts")
    facts = [cited_claim(state, fact) for fact in state.event(brief_id).refs.get("facts", ())]
    stated = body.texts("stated_facts") if "importer" in brief else []
    facts += [(f"- {inline(fact)} (so the imported file says; not checked here)", brief_id) for fact in stated]
    page.lines += facts or [("None.", None)]
    for heading, field in (
        ("Constraints", "constraints"),
        ("Recommendations", "recommendations"),
        ("Evidence", "exhibits"),
    ):
        page.bullets(f"## {heading}", body.texts(field), brief_id)
    page.section("## Next Decision", body.optional("next_decision"), brief_id)
    return page
