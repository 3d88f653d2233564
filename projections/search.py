"""Full-text search with SQLite's FTS5.

The index is a database of its own, brought up to date by a search and never by a write. It only proposes events: each
is read from the ledger and matched again, so an index that was tampered with can hide a hit but not invent one.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

from ledger.errors import Refused
from ledger.format.events import Event
from ledger.store.database import Store
from ledger.store.event_filter import EventFilter
from projections.bodies import Body
from projections.text import clip, one_line

INDEX_VERSION = 1
MOST_QUERY_CHARACTERS = 2000

_TOKENIZER = "tokenize = 'porter unicode61 remove_diacritics 2'"
_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
# The tokenizer splits at a zero-width space. One goes around each character of a script that has no spaces, so that
# a phrase finds any run of them, and into each camelCase name.
_BREAK = "\u200b"
_BOUNDARY = re.compile(f"(?<=[{_UNSPACED}])|(?=[{_UNSPACED}])|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{{2}})")
_CAMEL = re.compile(r"\b[A-Za-z][a-z0-9]*[A-Z][A-Za-z0-9]*")
_NOT_PROSE = ("sha256", "kept_at", "warnings")
_FIRST = ("text", "goal", "stopped", "next", "because")
_MOST_CHARACTERS = 100_000
_RANKED_TERMS = 16
"""A hit holds every term, but only the first few rank it and are marked: both cost the square of their number."""
_HALF_PASSAGE = re.compile(f".{{1,300}}(?:[ {_BREAK}]|$)|.{{300}}")
_SNIPPET_TOKENS = 28


class Match(NamedTuple):
    event: Event
    snippet: str
    marks: list[list[int]]
    """Where the matching words start and end in the snippet."""


Ranked = tuple[int, str, list[list[int]]]
"""A text's place among those given, and a match's snippet and marks."""


def to_terms(words: str, *, prefix: bool = False) -> list[str]:
    """Turn typed text into an FTS5 query for each of its words. Nothing in it is an operator; quotes make a phrase."""
    typed = words[: MOST_QUERY_CHARACTERS + 1].encode(errors="replace").decode().replace("\0", " ")
    plain = unicodedata.normalize("NFKC", typed)
    if max(len(typed), len(plain)) > MOST_QUERY_CHARACTERS:
        message = f"A search takes at most {MOST_QUERY_CHARACTERS:,} characters."
        raise Refused(message, "search for a few distinctive words")
    terms = dict.fromkeys(quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s"]+)', plain))
    phrases = []
    for term in (term for term in terms if any(map(str.isalnum, term))):
        spellings = dict.fromkeys([_BOUNDARY.sub(_BREAK, term), *_CAMEL.findall(term)[: term.isalnum()]])
        phrases.append("(" + " OR ".join(f'"{spelling}"{"*" * prefix}' for spelling in spellings) + ")")
    return phrases


def open_index(file: str, store: Store, *, copy_of: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """Open the index and bring it up to date. An empty `file` gives a temporary one."""
    index = sqlite3.connect(file, timeout=60, isolation_level=None)
    try:
        index.execute("PRAGMA secure_delete = ON")
        if copy_of:
            copy_of.backup(index)
        if not is_current(index, store):
            _catch_up(index, store)
    except BaseException:
        index.close()
        raise
    return index


def is_current(index: sqlite3.Connection, store: Store) -> bool:
    return bool(_reached(index, store) == store.value("SELECT max(rowid) FROM events"))


def _catch_up(index: sqlite3.Connection, store: Store) -> None:
    """Add the events that the index lacks. It starts afresh if the ledger was repaired or something was erased."""
    index.execute("BEGIN IMMEDIATE")
    with index:
        reached = _reached(index, store)
        if not reached:
            _create(index)
        for event in store.select("WHERE rowid > ? ORDER BY rowid", reached):
            if columns := _columns(event):
                imported = event.refs.get("imported")
                said = imported if isinstance(imported, dict) else {}
                facts = (event.id, event.type, event.actor, str(said.get("by", "")), str(said.get("date", event.time)))
                number = index.execute("INSERT INTO found VALUES (?, ?, ?, ?, ?, ?)", (*facts, event.clock)).lastrowid
                index.execute("INSERT INTO words (rowid, text, names) VALUES (?, ?, ?)", (number, *columns))
        row, last = store.db.execute("SELECT rowid, id FROM events ORDER BY rowid DESC LIMIT 1").fetchone()
        progress = (row, last, _erasures(store))
        index.execute("REPLACE INTO reached (rowid, row, id, erasures) VALUES (1, ?, ?, ?)", progress)


def propose(index: sqlite3.Connection, terms: list[str], wanted: EventFilter) -> Iterator[str]:
    """Yield the ids of the events that the index says match, newest first."""
    conditions: dict[str, object] = {"clock < ? + 1": wanted.last_clock}
    if wanted.name is not None:
        conditions["? IN (actor, attributed)"] = wanted.name
    if wanted.type is not None:
        conditions["type = ?"] = wanted.type
    for bound, sign in ((wanted.since, ">="), (wanted.until, "<=")):
        if isinstance(bound, int):
            conditions[f"clock {sign} ?"] = bound
        elif bound is not None:
            # An imported date may be a day alone, so only as much of the bound is compared as it has.
            conditions[f"date {sign} substr(?, 1, length(date))"] = bound
    where = "".join(f" AND {condition}" for condition in conditions)
    sql = f"SELECT id FROM words CROSS JOIN found ON found.rowid = words.rowid WHERE words MATCH ?{where}"
    rows = index.execute(f"{sql} ORDER BY words.rowid DESC", (" AND ".join(terms), *conditions.values()))
    return (str(event_id) for (event_id,) in rows)


def rank(events: Iterable[Event], terms: list[str], limit: int) -> list[Match]:
    """Return those of `events` that really match, best first by BM25, and among equals in the order given."""
    given = [(event, columns) for event in events if (columns := _columns(event))]
    ranked = _rank([columns for _, columns in given], terms, limit)
    return [Match(given[number][0], snippet, marks) for number, snippet, marks in ranked]


def rank_texts(texts: list[str], terms: list[str], limit: int) -> list[Ranked]:
    """Do as `rank` does, for texts that are in no event."""
    return _rank([_spellings(text) for text in texts], terms, limit)


def _rank(given: list[tuple[str, str]], terms: list[str], limit: int) -> list[Ranked]:
    leading = terms[:_RANKED_TERMS]
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(f"CREATE VIRTUAL TABLE words USING fts5(text, names, {_TOKENIZER})")
        scratch.execute(f"CREATE VIRTUAL TABLE passages USING fts5(text, {_TOKENIZER})")
        rows = ((number, *columns) for number, columns in enumerate(given))
        scratch.executemany("INSERT INTO words (rowid, text, names) VALUES (?, ?, ?)", rows)
        matching = {number for (number,) in scratch.execute("SELECT rowid FROM words(?)", (" AND ".join(terms),))}
        by_rank = "SELECT rowid FROM words(?) ORDER BY rank, rowid"
        order = list(matching)
        if len(order) > 1:
            order = [number for (number,) in scratch.execute(by_rank, (" AND ".join(leading),))]
        best = [number for number in order if number in matching][:limit]
        return [(number, *_marked(_snippet(scratch, given[number][0], leading))) for number in best]


def _snippet(scratch: sqlite3.Connection, text: str, terms: list[str]) -> str:
    """Quote the best of the text's overlapping passages. On a whole text, FTS5 takes the square of its matches."""
    passages = [first + second for first, second in pairwise(_HALF_PASSAGE.findall(text))] or [text]
    scratch.execute("DELETE FROM passages")
    scratch.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", enumerate(passages))
    query = " OR ".join(terms)
    best = scratch.execute("SELECT rowid FROM passages(?) ORDER BY rank, rowid LIMIT 1", (query,)).fetchone()
    quote = f"SELECT snippet(passages, 0, char(1), char(2), '…', {_SNIPPET_TOKENS}) FROM passages"
    if best:
        (number,), (snippet,) = best, scratch.execute(f"{quote}(?) WHERE rowid = ?", (query, *best)).fetchone()
    else:  # it matched by another spelling, or by a phrase longer than a passage
        number, snippet = 0, clip(text, _SNIPPET_TOKENS)
    before = "…" if number > 0 and not snippet.startswith("…") else ""
    after = "…" if number < len(passages) - 1 and not snippet.endswith("…") else ""
    return f"{before}{snippet.strip()}{after}"


def _erasures(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM events WHERE type = 'redaction'"))


def _reached(index: sqlite3.Connection, store: Store) -> int:
    """Return the rowid of the last event in the index, or 0 if the index must be made afresh."""
    if index.execute("PRAGMA user_version").fetchone()[0] != INDEX_VERSION:
        return 0
    row, last, erasures = index.execute("SELECT row, id, erasures FROM reached").fetchone() or (0, "", 0)
    still_holds = erasures == _erasures(store) and store.value("SELECT id FROM events WHERE rowid = ?", row) == last
    return int(row) if still_holds else 0


def _create(index: sqlite3.Connection) -> None:
    from sqlite_utils import Database  # slow to import, and few searches need it

    db = Database(index, execute_plugins=False)
    columns = {"id": str, "type": str, "actor": str, "attributed": str, "date": str, "clock": int}
    db.create_table("found", columns, replace=True)
    db.create_table("reached", {"row": int, "id": str, "erasures": int}, replace=True)
    db.table("words").drop(ignore=True)
    # sqlite-utils cannot make a full-text table that keeps no copy of the text.
    db.execute(f"CREATE VIRTUAL TABLE words USING fts5(text, names, content = '', {_TOKENIZER})")
    db.execute(f"PRAGMA user_version = {INDEX_VERSION}")


def _columns(event: Event) -> tuple[str, str] | None:
    """Return what the index holds of an event. Captures are searched apart, so that they cannot crowd out the rest."""
    columns = _spellings("" if event.type == "capture" else " · ".join(_texts(Body.of(event).fields)))
    return columns if columns[0] else None


def _spellings(given: str) -> tuple[str, str]:
    """Return a text, and other spellings of it: camelCase names whole, and full-width forms made plain."""
    text = one_line(given[:_MOST_CHARACTERS]).replace(_BREAK, "")
    plain = unicodedata.normalize("NFKC", text)
    others = " ".join(_CAMEL.findall(text)) + (f" {_BOUNDARY.sub(_BREAK, plain)}" if plain != text else "")
    return _BOUNDARY.sub(_BREAK, text), others


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        for name in sorted(value, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST)):
            yield from () if name in _NOT_PROSE else _texts(value[name])


def _marked(snippet: str) -> tuple[str, list[list[int]]]:
    text, marks = "", []
    for number, piece in enumerate(re.split("[\x01\x02]", snippet.replace(_BREAK, ""))):
        if number % 2:
            marks.append([len(text), len(text) + len(piece)])
        text += piece
    return text, marks
