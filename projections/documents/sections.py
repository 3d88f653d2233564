"""The files that hold what does not fit in the handshake: each spilled shelf in pages, and a long roster."""

from projections.documents.entries import entry_lines
from projections.documents.markdown import inline
from projections.documents.page import Line, Page
from projections.rules import handshake_layout
from projections.rules.entry_records import ENTRIES
from projections.rules.project import AGENTS, Agent
from projections.state.state import State
from projections.text import day

SECTIONS_FOLDER = ".handoff/sections"
ROSTER_FILE = "ship-state.md"
SHELF_TITLES = {
    "awaiting": "handoffs that await an ACK",
    "under-way": "steps under way",
    "unconfirmed-orders": "imported orders not in force",
    "orders": "standing orders",
    "contradictions": "open contradictions",
    "resolved": "resolved contradictions",
    "decisions": "decisions",
    "gaps": "gaps",
}


def page_file(shelf: str, number: int) -> str:
    return f"{shelf}-{number}.md"


def render_page(state: State, which: str, now: str) -> Page:
    shelf, _, digits = which.rpartition("/")
    number = int(digits)
    page = Page("sections", page_file(shelf, number))
    page.heading(f"# {handshake_layout.section_of(shelf)}: {SHELF_TITLES.get(shelf, 'entries')}, page {number}")
    links = ["[HANDSHAKE.md](../../HANDSHAKE.md) shows the newest"]
    links += [f"[older]({page_file(shelf, number - 1)})"] if number > 1 else []
    links += [f"[newer]({page_file(shelf, number + 1)})"] if number < handshake_layout.page_count(state, shelf) else []
    page.add(" · ".join(links))
    page.gap()
    held = state.oldest(f"page/{shelf}/{number}")
    for entry_id in held:
        page.lines += entry_lines(state, ENTRIES.of(state, entry_id), now, None)
    if not held:
        page.add("No entry on this page still stands.")
    return page


def render_roster(state: State, which: str, now: str) -> Page:
    page = Page("sections", ROSTER_FILE)
    page.heading("# § SHIP STATE: every agent")
    names = sorted(state.oldest("agents"))
    page.lines += roster_table(state, [AGENTS.of(state, name) for name in names], None)
    if paged := [name for name in names if handshake_layout.info(state, handshake_layout.own(name))["spilled"]]:
        page.heading("## Their own claims")
        page.extend(f"- [{name}]({page_file(handshake_layout.own(name), 1)})" for name in paged)
    return page


def roster_table(state: State, agents: list[Agent], words: int | None) -> list[Line]:
    lines: list[Line] = [("| Agent | Role | Engine | Last active |", None), ("|---|---|---|---|", None)]
    for agent in sorted(agents, key=lambda agent: agent["name"]):
        display = role = engine = ""
        if profile := agent.get("profile"):
            display, role, engine = (
                inline(state.body(profile).optional(f), words) for f in ("display", "role", "engine")
            )
        name = f"{agent['name']} ({display})" if display else agent["name"]
        lines.append((f"| {name} | {role or '—'} | {engine or '—'} | {day(agent['last'])} |", profile))
    return lines
