"""HANDSHAKE.md, and the files that hold what does not fit in it: each spilled shelf in pages, and a long roster.

The handshake has at most 30 lines a section and 2,000 words in all, however large the ledger is.
"""

from operator import ne

from ledger.format.events import OPERATOR
from projections.documents.entries import entry_lines
from projections.documents.footer import UNREADABLE
from projections.documents.markdown import inline
from projections.documents.page import Line, Page, revised
from projections.documents.summary import summary
from projections.rules import handshake_layout, project, rollups
from projections.rules.entry_records import ENTRIES, ROLLUPS, SEAMS, Entry
from projections.rules.handshake_layout import MAX_LINES, page_file
from projections.state.state import State
from projections.text import count_words, day, minute, plural

MAX_WORDS = 2000

_FOOTER_WORDS = 20
_POINTER_WORDS = 14
_CLIPS = (400, 40)
_LAST_RESORT_CLIPS = (16, 6)
"""For a shelf that has no pages yet: its entries are cut shorter, since they have nowhere else to go."""
_FIRST_IN = ("orders", "contradictions")
_NOTHING = {
    "§ SHIP STATE": "No agent has written yet.",
    "§ ACTIVE MANIFOLD": "Nothing is under way.",
    "§ LX PRIMER": "No shorthand is recorded.",
}
_INSTRUCTIONS = """\
This file is built from a signed ledger, so do not edit it. Run `handoff resume` first, then record with:

- `handoff claim "FACT"`, adding `--run CMD` or `--file PATH` as evidence
- `handoff confirm ID --evidence "WHAT YOU CHECKED"` or `handoff contradict ID "WHAT YOU FOUND"`
- `handoff decide "WHAT" --because "WHY"`
- `handoff seam --goal "…" --stopped "…" --next "…" --to NAME` to hand off; `handoff ack ID` to take over

An entry ends with its author, date, state and id; `handoff show ID` gives all of it. The states: Σ.⊤ confirmed by the
operator, Σ.✓ verified against evidence, Σ.◐ partly verified, Σ.▷ reported, Σ.⊠ contradicted and unresolved, ◌ gap."""
_GLOSSES = {
    "§ HANDSHAKE PROTOCOL": "How to use this file",
    "§ LX PRIMER": "The team's shorthand",
    "§ SHIP STATE": "Who works here",
    "§ ACTIVE MANIFOLD": "Work under way",
    "§ STANDING ORDERS": "The operator's rules",
    "§ REASONING ARCHIVE": "Decisions and their reasons",
    "§ CONTRADICTION LOG": "Disputed claims",
    "§ RECOVERY GAPS": "Knowledge that is missing",
    "§ GENESIS RECORD": "Milestones",
    "§ FILE MANIFEST": "Key files",
}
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


class _Shelf:
    """A shelf's newest entries, as many as have been given room."""

    def __init__(self, state: State, name: str) -> None:
        self.name = name
        self.section = handshake_layout.section_of(name)
        self.total = handshake_layout.count(state, name)
        self.spilled = handshake_layout.info(state, name)["spilled"]
        self.candidates = state.newest(f"shelf/{name}", min(self.total, MAX_LINES + 1)) if self.total else []
        self.shown: list[list[Line]] = []

    def next_entry(self, state: State, place: int | None = None) -> Entry:
        return ENTRIES.of(state, self.candidates[len(self.shown) if place is None else place])


def render_handshake(state: State, which: str, now: str) -> Page:
    rows = min(handshake_layout.load(state)["agents"], handshake_layout.ROSTER_ROWS)
    agents = [project.AGENTS.of(state, name) for name in state.newest("agents", rows)]
    owners = sorted(agent["name"] for agent in agents)
    if handshake_layout.count(state, handshake_layout.own(OPERATOR)):
        owners.append(OPERATOR)
    layout = {**handshake_layout.SECTIONS, **{f"APPEND — {owner}": (handshake_layout.own(owner),) for owner in owners}}
    stock = {name: _Shelf(state, name) for names in layout.values() for name in names}
    preambles = {
        "§ HANDSHAKE PROTOCOL": _protocol(state),
        "§ SHIP STATE": _roster(state, agents),
        "§ ACTIVE MANIFOLD": _rollup_pointer(state),
    }
    opening = summary(state) if revised() else []
    glosses = {section: _gloss(section) for section in layout} if revised() else {}
    name, source = project.about(state, "name")
    title = f"# HANDSHAKE — {inline(name, 12)}" if name else "# HANDSHAKE"

    fixed = [title, *opening, *layout, *glosses.values(), *(text for lines in preambles.values() for text, _ in lines)]
    # Each section may need its heading's mark and either a pointer for each shelf or a line to say that it is empty.
    reserve = _FOOTER_WORDS + 6 * len(layout) + _POINTER_WORDS * sum(bool(shelf.total) for shelf in stock.values())
    words = MAX_WORDS - reserve - sum(map(count_words, fixed))
    lines = {
        section: MAX_LINES - len(preambles.get(section, ())) - 1 - 2 * sum(bool(stock[name].total) for name in names)
        for section, names in layout.items()
    }
    for section in list(glosses):
        if lines[section] < 1:  # only a full roster leaves no room
            del glosses[section]
        elif any(stock[name].spilled for name in layout[section]):  # otherwise it takes the lines kept for a pointer
            lines[section] -= 2
    _share_out(state, now, list(stock.values()), words, lines)

    page = Page("root", "HANDSHAKE.md")
    page.heading(title, source)
    page.extend(opening)
    for section, names in layout.items():
        page.heading(f"## {section}")
        page.extend([glosses[section], ""] if section in glosses else [])
        start = len(page.lines)
        page.lines += preambles.get(section, ())
        for shelf in (stock[name] for name in names):
            if shelf.shown and page.lines[-1][0][:1] not in ("-", " "):
                page.gap()
            page.lines += [line for entry in reversed(shelf.shown) for line in entry]
            if len(shelf.shown) < shelf.total:
                page.paragraph(_pointer(state, shelf))
            elif shelf.spilled and _is_shortened(state, shelf, now) and revised():
                page.paragraph(f"Shortened here. In full: {_link(shelf.name, shelf.next_entry(state, 0))}")
        if len(page.lines) == start:
            page.add(_NOTHING.get(section, "None."))
    return page


def _gloss(section: str) -> str:
    return f"*{_GLOSSES.get(section) or 'Claims by ' + section.removeprefix('APPEND — ')}.*"


def _share_out(state: State, now: str, stock: list[_Shelf], words: int, lines: dict[str, int]) -> None:
    """Show everything whole if it fits. Otherwise shorten the texts, and then leave the oldest entries out."""
    stock = [shelf for shelf in stock if shelf.total]
    first = [shelf for shelf in stock if shelf.name in _FIRST_IN]
    may_fit = sum(shelf.total for shelf in stock) <= 2 * MAX_LINES
    for clip in (*_CLIPS[0 if may_fit else 1 :], *_LAST_RESORT_CLIPS):
        words_left, lines_left, short_of_words = words, dict(lines), False
        for shelf in stock:
            shelf.shown = []
        for group in (first, [shelf for shelf in stock if shelf not in first]):
            # A turn each, so that one busy agent does not crowd the others out.
            while group:
                going_on = []
                for shelf in group:
                    limit = max(clip, 150) if shelf.name == "orders" else clip  # a cut order could say the opposite
                    entry = entry_lines(state, shelf.next_entry(state), now, limit)
                    cost = sum(count_words(text) for text, _ in entry)
                    short_of_words |= cost > words_left
                    if cost <= words_left and len(entry) <= lines_left[shelf.section]:
                        shelf.shown.append(entry)
                        words_left -= cost
                        lines_left[shelf.section] -= len(entry)
                        going_on += [shelf] * (len(shelf.shown) < len(shelf.candidates))
                group = going_on
        homeless = any(len(shelf.shown) < shelf.total and not shelf.spilled for shelf in stock)
        if not short_of_words or (clip <= _CLIPS[-1] and not homeless):
            return


def _is_shortened(state: State, shelf: _Shelf, now: str) -> bool:
    whole = (entry_lines(state, ENTRIES.of(state, entry_id), now, None) for entry_id in shelf.candidates)
    return any(map(ne, shelf.shown, whole))


def _link(shelf: str, entry: Entry) -> str:
    filename = page_file(shelf, entry["page"])
    return f"[{filename}]({SECTIONS_FOLDER}/{filename})"


def _pointer(state: State, shelf: _Shelf) -> str:
    where = _link(shelf.name, shelf.next_entry(state)) if shelf.spilled else f"`handoff show {shelf.name}`"
    title = SHELF_TITLES.get(shelf.name, "entries")
    return f"{title[0].upper()}{title[1:]} not shown here: {shelf.total - len(shelf.shown)}, in {where}"


def _protocol(state: State) -> list[Line]:
    lines: list[Line] = []
    about, source = project.about(state, "about")
    if about:
        lines += [(inline(about, 150), source), ("", None)]
    operator, source = project.about(state, "operator")
    named = f"The operator, {inline(operator, 12)}," if operator else "The operator, the person who runs the agents,"
    lines.append((f"{named} alone gives orders and resolves contradictions.", source if operator else None))
    lines += [(line, None) for line in _INSTRUCTIONS.split("\n")]
    for name, what in (
        ("waiting", "from a machine not yet admitted"),
        ("unreadable", UNREADABLE),
    ):
        if count := state.count(name):
            lines += [("", None), (f"⚠ Not shown: {plural(count, 'event')} {what}. See `handoff audit`.", None)]
    return lines


def _roster(state: State, agents: list[project.Agent]) -> list[Line]:
    lines = roster_table(state, agents, 12 if len(agents) <= 8 else 3) if agents else []
    totals = handshake_layout.load(state)
    if more := totals["agents"] - len(agents):
        listed = [OPERATOR, *(agent["name"] for agent in agents)]
        theirs = totals["own"] - sum(handshake_layout.count(state, handshake_layout.own(name)) for name in listed)
        counted = f"{plural(more, 'more agent')}, with {plural(theirs, 'entry', 'entries')}"
        lines += [("", None), (f"{counted}: [{ROSTER_FILE}]({SECTIONS_FOLDER}/{ROSTER_FILE})", None)]
    return lines


def _rollup_pointer(state: State) -> list[Line]:
    for rollup_id in rollups.newest(state):
        last = ROLLUPS.of(state, rollup_id)["through"]
        through = f", through {minute(SEAMS.of(state, last)['date'])}" if last else ""
        return [(f"The work so far is rolled up{through}: `handoff show {rollup_id[:8]}`", rollup_id)]
    return []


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
    held = handshake_layout.on_page(state, shelf, number)
    for entry in held:
        page.lines += entry_lines(state, entry, now, None)
    if not held:
        page.add("No entry on this page still stands.")
    return page


def render_roster(state: State, which: str, now: str) -> Page:
    page = Page("sections", ROSTER_FILE)
    page.heading("# § SHIP STATE: every agent")
    names = sorted(state.oldest("agents"))
    page.lines += roster_table(state, [project.AGENTS.of(state, name) for name in names], None)
    if paged := [name for name in names if handshake_layout.info(state, handshake_layout.own(name))["spilled"]]:
        page.heading("## Their own claims")
        page.extend(f"- [{name}]({page_file(handshake_layout.own(name), 1)})" for name in paged)
    return page


def roster_table(state: State, agents: list[project.Agent], words: int | None) -> list[Line]:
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
