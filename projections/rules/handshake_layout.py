"""Where entries stand in the handshake. A section shows one or more shelves, each an ordered list of entries.

A shelf that may not fit *spills*: from then on it is also written out whole, in pages of a fixed size, so that a
write changes one page however large the ledger is. Rules cannot see text, so they go by counts, and spill early.
"""

from typing import TypedDict

from projections.rules.entry_records import ENTRIES, Entry
from projections.state.records import RecordKind
from projections.state.state import State

HANDSHAKE = "handshake"
ROSTER = "roster"
PAGE_SIZE = 50
MAX_LINES = 30
ROSTER_ROWS = 24

SECTIONS = {
    "§ HANDSHAKE PROTOCOL": ("protocol",),
    "§ LX PRIMER": ("primer",),
    "§ SHIP STATE": ("roster",),
    "§ ACTIVE MANIFOLD": ("awaiting", "under-way", "manifold"),
    "§ STANDING ORDERS": ("orders", "unconfirmed-orders"),
    "§ REASONING ARCHIVE": ("decisions",),
    "§ CONTRADICTION LOG": ("contradictions", "resolved"),
    "§ RECOVERY GAPS": ("gaps",),
    "§ GENESIS RECORD": ("genesis",),
    "§ FILE MANIFEST": ("manifest",),
}
TOLD_APART = ("awaiting", "under-way", "orders", "contradictions", "resolved", "gaps")
"""The shelves that `resume` does not list among what is known."""
NOT_CLAIMS = (*TOLD_APART, "unconfirmed-orders", "decisions")

_SECTION_OF = {shelf: section for section, shelves in SECTIONS.items() for shelf in shelves}
_LINES_EACH = {"decisions": 6, "contradictions": 3, "resolved": 3, "gaps": 3, "awaiting": 2, "under-way": 2}
_FIXED_LINES = {"§ HANDSHAKE PROTOCOL": 16, "§ ACTIVE MANIFOLD": 1}
# The words that an entry takes when fully shortened, and the words that the fixed text leaves for entries.
_WORDS_EACH = {"orders": 170, "decisions": 70, "contradictions": 80, "resolved": 100}
_WORDS_OTHERWISE = 50
_WORDS_AN_AGENT = 40
_WORDS_THAT_FIT = 1300
_UNSPILLED = "shelves/unspilled"


class Shelf(TypedDict):
    count: int
    added: int  # how many entries it has ever taken
    spilled: bool


class Load(TypedDict):
    """Totals over the whole handshake."""

    words: int  # how many it may need
    agents: int
    own: int  # the entries on agents' own shelves


SHELVES = RecordKind[Shelf]("shelf/")
_LOAD = RecordKind[Load]("shelves/load")
_PAGE_STARTS = RecordKind[int]("page-start/")
"""By `{shelf}/{page}`, the position at which a page took its first entry."""


def own(agent: str) -> str:
    return f"append-{agent}"


def section_of(shelf: str) -> str:
    return _SECTION_OF.get(shelf) or f"APPEND — {shelf.removeprefix('append-')}"


def lines_each(shelf: str) -> int:
    return _LINES_EACH.get(shelf, 1)


def info(state: State, shelf: str) -> Shelf:
    return SHELVES.get(state, shelf) or {"count": 0, "added": 0, "spilled": False}


def count(state: State, shelf: str) -> int:
    return info(state, shelf)["count"]


def load(state: State) -> Load:
    return _LOAD.get(state) or {"words": 0, "agents": 0, "own": 0}


def note_new_agent(state: State) -> None:
    _add_load(state, _WORDS_AN_AGENT, agents=1)
    _spill_what_may_not_fit(state)


def touch_roster(state: State) -> None:
    state.touch(HANDSHAKE)
    if load(state)["agents"] > ROSTER_ROWS:
        state.touch(ROSTER)


def newest(state: State, shelf: str, limit: int | None = None) -> list[Entry]:
    return [ENTRIES.of(state, key) for key in state.newest(f"shelf/{shelf}", limit)] if count(state, shelf) else []


def on_page(state: State, shelf: str, page: int) -> list[Entry]:
    """Return the entries of an overflow page that still stand, oldest first."""
    first, last = _PAGE_STARTS.of(state, f"{shelf}/{page}"), _PAGE_STARTS.get(state, f"{shelf}/{page + 1}")
    near = (ENTRIES.of(state, key) for key in state.between(f"shelf/{shelf}", first, last))
    return [entry for entry in near if entry["page"] == page]


def page_count(state: State, shelf: str) -> int:
    return -(-info(state, shelf)["added"] // PAGE_SIZE)


def page_file(shelf: str, number: int) -> str:
    return f"{shelf}-{number}.md"


def set_counted(state: State, listing: str, key: str, is_listed: bool) -> None:
    """Add a key to one of the lists that the handshake's opening lines count, or remove it."""
    if state.has(listing, key) != is_listed:
        (state.add if is_listed else state.remove)(listing, key)
        state.touch_revised(HANDSHAKE)


def place(state: State, entry_id: str, shelf: str | None) -> None:
    """Put an entry at the end of a shelf, or with None take it out of the handshake."""
    entry = ENTRIES.of(state, entry_id)
    if old := entry.get("shelf"):
        touch(state, entry)
        state.remove(f"shelf/{old}", entry_id)
        before = info(state, old)
        SHELVES.put(state, old, before | {"count": before["count"] - 1})
        ENTRIES.put(state, entry_id, entry | {"shelf": None, "former_shelf": old})
        _weigh(state, old, -1)
    if shelf:
        before = info(state, shelf)
        if not before["added"]:
            state.add("shelves", shelf)
            state.add(_UNSPILLED, shelf)
        page = before["added"] // PAGE_SIZE + 1
        SHELVES.put(state, shelf, before | {"count": before["count"] + 1, "added": before["added"] + 1})
        state.add(f"shelf/{shelf}", entry_id)
        touch(state, ENTRIES.put(state, entry_id, entry | {"shelf": shelf, "page": page}))
        _weigh(state, shelf, 1)
        _spill_what_may_not_fit(state)
        if before["added"] % PAGE_SIZE == 0:
            _PAGE_STARTS.put(state, f"{shelf}/{page}", state.place)
            if before["spilled"]:
                state.touch(f"page/{shelf}/{page - 1}")  # it gains a link to the new page


def touch(state: State, entry: Entry) -> None:
    if shelf := entry.get("shelf"):
        state.touch(HANDSHAKE)
        if info(state, shelf)["spilled"]:
            state.touch(f"page/{shelf}/{entry['page']}")


def touch_pages(state: State, shelf: str) -> None:
    if info(state, shelf)["spilled"]:
        for page in range(1, page_count(state, shelf) + 1):
            state.touch(f"page/{shelf}/{page}")


def _add_load(state: State, words: int, *, agents: int = 0, own: int = 0) -> None:
    now = load(state)
    _LOAD.put(state, "", {"words": now["words"] + words, "agents": now["agents"] + agents, "own": now["own"] + own})


def _weigh(state: State, shelf: str, change: int) -> None:
    _add_load(state, change * _WORDS_EACH.get(shelf, _WORDS_OTHERWISE), own=0 if shelf in _SECTION_OF else change)


def _spill_what_may_not_fit(state: State) -> None:
    """Look at every shelf that has not spilled, since any of them can be crowded out by the others."""
    totals = load(state)
    crowded = totals["words"] > _WORDS_THAT_FIT or totals["agents"] > ROSTER_ROWS
    for shelf in state.oldest(_UNSPILLED):
        if count(state, shelf) and (crowded or _section_is_full(state, shelf)):
            SHELVES.put(state, shelf, info(state, shelf) | {"spilled": True})
            state.remove(_UNSPILLED, shelf)
            touch_pages(state, shelf)
            touch_roster(state)  # it links to each agent's pages


def _section_is_full(state: State, shelf: str) -> bool:
    section = section_of(shelf)
    fixed = load(state)["agents"] + 2 if section == "§ SHIP STATE" else _FIXED_LINES.get(section, 0)
    # Each shelf is left two lines for a pointer.
    return (
        fixed + sum(count(state, name) * lines_each(name) + 2 for name in SECTIONS.get(section, (shelf,))) >= MAX_LINES
    )
