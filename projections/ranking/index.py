"""Fills the index: an SQLite file of its own, with FTS5. It is a cache that holds words and paths, but no text."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from ledger.format.events import Event
from ledger.store.database import Store
from projections.bodies import Body
from projections.ranking import words
from projections.ranking.candidates import ABANDONED, INDEX_VERSION, NEIGHBOURS, row_of
from projections.text import one_line

_NOT_PROSE = ("sha256", "kept_at", "warnings", "draft")
_ASIDE = ("branch", "commit", "work")
"""These say where an entry was written, not what it is about. They can be searched for, but weigh nothing."""
_FIRST = ("text", "goal", "stopped", "next", "because")
_MOST_CHARACTERS = 100_000
_MOST_PATHS = 100
_AT_ONCE = 5000
_PAUSE_SECONDS = 3600
# Plain SQL, since importing sqlite-utils would cost a write more than the rest of this does.
_TABLES = {
    "found": "TABLE found (number INTEGER PRIMARY KEY, id, type, actor, attributed, date, clock, session)",
    "files": "TABLE files (name, row, path, pinned, PRIMARY KEY (name, row, path)) WITHOUT ROWID",
    "reached": "TABLE reached (row, id, erasures, entries)",
    "words": f"VIRTUAL TABLE words USING fts5(text, names, aside, content = '', columnsize = 0, {words.TOKENIZER})",
}


class Passage(NamedTuple):
    """What the index holds as one entry: an event, what it says was abandoned, or one turn of a capture."""

    id: str
    text: str
    aside: str
    pins: list[str]
    attributed: str
    date: str
    session: str
    kind: str = ""  # if it is not its event's type


Passages = Callable[[Event], Iterable[Passage]]


def said_in(event: Event, labels: Mapping[str, str] | None = None) -> list[Passage]:
    """Captures have an index of their own, so that they cannot crowd out the rest.

    `labels` go before the fields that they name.
    """
    body = Body(None) if event.type == "capture" else Body.of(event)
    text = " · ".join(_texts({name: value for name, value in body.fields.items() if name not in _ASIDE}, labels))
    aside = " · ".join(_texts({name: body.fields.get(name) for name in _ASIDE}))
    if not text and not aside:
        return []
    imported = event.refs.get("imported")
    said = imported if isinstance(imported, dict) else {}
    pins = [pin.optional("path") for pin in body.parts("pins")]
    author, date = str(said.get("by", "")), str(said.get("date", event.time))
    whole = Passage(event.id, text, aside, pins, author, date, event.session or "")
    if dropped := body.optional(ABANDONED):
        return [whole, whole._replace(text=f"{dropped} · {body.optional('goal')}", aside="", kind=ABANDONED)]
    return [whole]


def columns(passage: Passage) -> tuple[str, str, str]:
    """Return its text; other spellings of it, with camelCase names whole and full-width forms plain; and the rest."""
    text, aside = (one_line(each[:_MOST_CHARACTERS]).replace(words.BREAK, "") for each in (passage.text, passage.aside))
    plain = words.plain(text)
    others = " ".join(words.camel_names(text)) + (f" {words.broken(plain)}" if plain != text else "")
    return words.broken(text), others, " ".join([words.broken(aside), *words.camel_names(aside)]).strip()


def is_current(index: sqlite3.Connection, store: Store) -> bool:
    return bool(_reached(index, store) == store.value("SELECT max(rowid) FROM events"))


def catch_up(index: sqlite3.Connection, store: Store, passages: Passages, most: int | None = None) -> None:
    """Add the events that the index lacks, or the first `most` of them. After a repair or an erasure, start afresh."""
    if is_current(index, store):
        return
    index.execute("BEGIN IMMEDIATE")
    with index:
        if not (reached := _reached(index, store)):
            for name, definition in _TABLES.items():
                index.execute(f"DROP TABLE IF EXISTS {name}")
                index.execute(f"CREATE {definition}")
            index.execute("INSERT INTO reached VALUES (0, '', 0, 0)")
            index.execute(f"PRAGMA user_version = {INDEX_VERSION}")
        sql = "SELECT max(rowid), id FROM (SELECT rowid, id FROM events WHERE rowid > ? ORDER BY rowid LIMIT ?)"
        row, last = store.db.execute(sql, (reached, most or -1)).fetchone()
        events = store.select("WHERE rowid > ? AND rowid <= ? ORDER BY rowid", reached, row)
        numbered = _numbered(index, ((event, passage) for event in events for passage in passages(event)))
        while some := list(islice(numbered, _AT_ONCE)):
            _add(index, some)
        index.execute("UPDATE reached SET row = ?, id = ?, erasures = ?", (row, last, _erasures(store)))


def _numbered(
    index: sqlite3.Connection, given: Iterator[tuple[Event, Passage]]
) -> Iterator[tuple[int, Event, Passage]]:
    """Number the passages so that neighbours have neighbouring numbers, with a gap wherever a session changes.

    Agents that write by turns count as one session, until one of them starts another or all of them pause.
    """
    recent = index.execute("SELECT number, actor, session, date FROM found ORDER BY number DESC LIMIT 4").fetchall()
    for event, passage in given:
        number, _, _, date = recent[0] if recent else (0, "", "", "")
        run = (earlier for place, earlier in enumerate(recent) if earlier[0] == number - place)
        session = next((session for _, actor, session, _ in run if actor == event.actor), passage.session)
        goes_on = session == passage.session and _is_soon_after(date, passage.date)
        number += 1 if goes_on else 1 + max(NEIGHBOURS)
        recent = [(number, event.actor, passage.session, passage.date), *recent[:3]]
        yield number, event, passage


def _is_soon_after(earlier: str, later: str) -> bool:
    try:
        return abs(datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds() < _PAUSE_SECONDS
    except (ValueError, TypeError):  # an imported date may have no zone, or be no date
        return False


def _add(index: sqlite3.Connection, numbered: list[tuple[int, Event, Passage]]) -> None:
    found, texts, files = [], [], []
    for number, event, passage in numbered:
        kind = passage.kind or event.type
        facts = kind, event.actor, passage.attributed, passage.date, event.clock, passage.session
        found.append((number, passage.id, *facts))
        spelt = columns(passage)
        row = row_of(number, kind, spelt[0].count(" ") + spelt[0].count(words.BREAK) + 1)
        texts.append((row, *spelt))
        for path in [*passage.pins, *words.paths_in(passage.text[:_MOST_CHARACTERS])][:_MOST_PATHS]:
            folder, _, name = (its := words.plain(path).lower()).rpartition("/")
            keys = filter(None, [name, folder and f"{folder}/"])
            files += [(key, row, its, path in passage.pins) for key in keys]
    index.executemany("INSERT INTO found VALUES (?, ?, ?, ?, ?, ?, ?, ?)", found)
    # FTS5 writes out what it has gathered whenever a row is lower than the last.
    index.executemany("INSERT INTO words (rowid, text, names, aside) VALUES (?, ?, ?, ?)", sorted(texts))
    index.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", files)
    index.execute("UPDATE reached SET entries = entries + ?", (len(found),))


def _erasures(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM events WHERE type = 'redaction'"))


def _reached(index: sqlite3.Connection, store: Store) -> int:
    """Return the rowid of the last event in the index, or 0 if the index must be made afresh."""
    if index.execute("PRAGMA user_version").fetchone()[0] != INDEX_VERSION:
        return 0
    row, last, erasures = index.execute("SELECT row, id, erasures FROM reached").fetchone() or (0, "", 0)
    still_holds = erasures == _erasures(store) and store.value("SELECT id FROM events WHERE rowid = ?", row) == last
    return int(row) if still_holds else 0


def _texts(value: Any, labels: Mapping[str, str] | None = None) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, labels)
    elif isinstance(value, dict):
        for name in sorted(value, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST)):
            texts = () if name in _NOT_PROSE else _texts(value[name], labels)
            yield from (f"{labels[name]}: {text}" for text in texts if text) if labels and name in labels else texts
