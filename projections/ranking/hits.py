"""What `search` adds to the ranking: the query for every word, the filters, and a snippet of each hit."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise

from ledger.errors import Refused
from ledger.store.event_filter import EventFilter
from projections.ranking import index, words
from projections.text import clip

MOST_QUERY_CHARACTERS = 2000
LABELS = {"alternative": "rejected", "abandoned": "abandoned", "next": "next"}
"""Without these, a snippet would pass off what was rejected, abandoned or only planned as what is so."""

_MARKED_TERMS = 16
"""Only the first few terms are marked, since that costs the square of their number."""
_HALF_PASSAGE = f".{{1,300}}(?:[ {words.BREAK}]|$)|.{{300}}"
_SNIPPET_TOKENS = 28


def to_terms(typed: str, *, prefix: bool = False) -> list[str]:
    """Turn typed text into an FTS5 query for each of its words. Nothing in it is an operator; quotes make a phrase."""
    plain = words.plain(typed[: MOST_QUERY_CHARACTERS + 1])
    if max(len(typed), len(plain)) > MOST_QUERY_CHARACTERS:
        message = f"A search takes at most {MOST_QUERY_CHARACTERS:,} characters."
        raise Refused(message, "search for a few distinctive words")
    terms = dict.fromkeys(quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s"]+)', plain))
    return [words.phrase(term, prefix=prefix) for term in terms if any(map(str.isalnum, term))]


def conditions(wanted: EventFilter, *, is_past: bool) -> dict[str, object]:
    """Put a filter as conditions on the index's entries."""
    found: dict[str, object] = {"clock < ? + 1": wanted.last_clock} if is_past else {}
    if wanted.name is not None:
        found["? IN (actor, attributed)"] = wanted.name
    if wanted.type is not None:
        found["type = ?"] = wanted.type
    for bound, sign in ((wanted.since, ">="), (wanted.until, "<=")):
        if isinstance(bound, int):
            found[f"clock {sign} ?"] = bound
        elif bound is not None:
            # An imported date may be a day alone, so only as much of the bound is compared as it has.
            found[f"date {sign} substr(?, 1, length(date))"] = bound
    return found


@contextmanager
def scratch_tables() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(f"CREATE VIRTUAL TABLE words USING fts5(text, names, aside, {words.TOKENIZER})")
        scratch.execute(f"CREATE VIRTUAL TABLE passages USING fts5(text, {words.TOKENIZER})")
        yield scratch


def holds(scratch: sqlite3.Connection, passage: index.Passage, query: str) -> bool:
    """Match the ledger's own text, so that an index that was tampered with can hide a hit but not invent one."""
    scratch.execute("DELETE FROM words")
    scratch.execute("INSERT INTO words VALUES (?, ?, ?)", index.columns(passage))
    return bool(scratch.execute("SELECT 1 FROM words(?)", (query,)).fetchone())


def snippet(scratch: sqlite3.Connection, passage: index.Passage, terms: list[str]) -> tuple[str, list[list[int]]]:
    """Quote the best of the text's overlapping passages, and say where the matching words start and end in that.

    On a whole text, FTS5 would take the square of its matches.
    """
    prose, _, aside = index.columns(passage)
    query = " OR ".join(terms[:_MARKED_TERMS])
    quote = f"SELECT snippet(passages, 0, char(1), char(2), '…', {_SNIPPET_TOKENS}) FROM passages(?) WHERE rowid = ?"
    for text in [prose, f"{prose} · {aside}".removeprefix(" · ")][: 1 + bool(aside)] if terms else ():
        passages = [first + second for first, second in pairwise(re.findall(_HALF_PASSAGE, text))] or [text]
        scratch.execute("DELETE FROM passages")
        scratch.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", enumerate(passages))
        if best := scratch.execute("SELECT rowid FROM passages(?) ORDER BY rank, rowid LIMIT 1", (query,)).fetchone():
            (number,), (found,) = best, scratch.execute(quote, (query, *best)).fetchone()
            before = "…" if number > 0 and not found.startswith("…") else ""
            after = "…" if number < len(passages) - 1 and not found.endswith("…") else ""
            return _marked(f"{before}{found.strip()}{after}")
    return _marked(clip(prose, _SNIPPET_TOKENS))  # it matched by another spelling, a long phrase, or a link


def _marked(snippet: str) -> tuple[str, list[list[int]]]:
    text, marks = "", []
    for number, piece in enumerate(re.split("[\x01\x02]", snippet.replace(words.BREAK, ""))):
        if number % 2:
            marks.append([len(text), len(text) + len(piece)])
        text += piece
    return text, marks
