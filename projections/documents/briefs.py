"""A file for each brief."""

from projections.documents.entries import cited_claim
from projections.documents.markdown import inline
from projections.documents.page import Page
from projections.rules.entry_records import BRIEFS
from projections.state.state import State
from projections.text import day, slug
from projections.views import wording


def brief_filename(state: State, brief_id: str) -> str:
    date, body = BRIEFS.of(state, brief_id)["date"], state.body(brief_id)
    return f"{day(date)}_brief_{brief_id[:8]}_{slug(body.optional('title') or body.text(), 'brief')}.md"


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
