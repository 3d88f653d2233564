"""The ranking's first stage: the index proposes entries by their words and files. It knows nothing of their state.

Hooks use this stage alone, so it imports little.

An entry's *row* in the index packs its type, its length and its number, so that rows sort from the weightiest entry
to the slightest, and among equals from the newest. A word's first rows are thus its best in the whole ledger, and a
common word costs no more as the ledger grows.
"""

import sqlite3
from math import log

from projections.ranking import words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator, Mapping
    from typing import Any

INDEX_VERSION = 5
ABANDONED = "abandoned"
"""A kind for what a handoff or a rollup says was abandoned, which still matters once the rest of it is history."""
WEIGHTS = {
    "order": 1.3,
    "decision": 1.3,
    "claim": 1.15,
    "gap": 1.15,
    "finding": 1.15,
    ABANDONED: 1.15,
    "contradiction": 1.1,
    **dict.fromkeys(["task-fail", "seam", "brief", "rollup", "task", "note", "message", "reply", "capture"], 1.0),
    "": 0.8,
}
"""What each type of event counts for, weightiest first. The last is for any other type."""
NEIGHBOURS = dict.fromkeys(range(-8, 9), 0.22) | {-2: 0.4, -1: 0.5, 0: 1.0, 1: 0.7, 2: 0.6}
"""How much an entry's word counts for a note of the same session that lacks it, by how much later that note comes."""

_TYPES = list(WEIGHTS)
_CONVERSATIONAL = ("note", "message", "reply")
"""These lean on what was said around them, so they can be found by their neighbours' words alone."""
_LAST = (1 << 40) - 1
_LENGTH_EFFECT = 0.015
_OPENING = 0.25
"""An entry's first word usually says who or what it is about. If that matches, the rest counts this much more."""
_CONTEXT_OF_OTHERS = 0.15
"""Claims, decisions and the like are written to stand alone, so their neighbours count for this much less."""
_ROWS_READ = 1500
_ROWS_COUNTED = 4000
_MOST_WORDS = 24
_MOST_PATHS = 40
_MOST_CHARACTERS = 20_000
_SMALLEST_LEDGER = 50
"""A ledger counts as having at least this many entries, or no word in a new one would be rare."""
_PART, _FILE_WORD = 0.5, 0.25
_FILE_STRENGTHS = {"pins": 2.0, "names": 1.5, "near": 0.5}


class Candidate:
    def __init__(self, row: int) -> None:
        self.row = row
        self.id = ""
        self.type = ""
        self.score = 0.0
        """Only for comparing the candidates of one question."""
        self.strength = 0.0
        """How much it shares with the question. One word that no other entry has gives 1."""
        self.coverage = 0.0
        """The share of the question's words that it has, each counted by its rarity."""
        self.words: list[str] = []
        self.files: list[tuple[str, str]] = []
        """The question's paths that it `pins`, `names` or is `near`, each after that word."""
        self.has_all = False


def row_of(number: int, event_type: str, length: int) -> int:
    code = _TYPES.index(event_type if event_type in WEIGHTS else "")
    return code << 48 | length.bit_length() << 40 | _LAST - number


def peek(
    file: str, text: str, paths: "Iterable[str]" = (), kinds: "Collection[str]" = (), limit: int = 20, least: float = 0
) -> list[Candidate]:
    """Ask the index as it stands, without writing or waiting. A missing or damaged one proposes nothing."""
    escaped = file.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    try:
        index = sqlite3.connect(f"file:{'//' * file.startswith('/')}{escaped}?mode=ro", uri=True, timeout=0.1)
        try:
            index.execute("BEGIN")  # one snapshot, and one round of file locks, for all the statements
            if index.execute("PRAGMA user_version").fetchone()[0] != INDEX_VERSION:
                return []
            return [
                found for _, found in zip(range(limit), propose(index, text, paths, kinds, least=least), strict=False)
            ]
        finally:
            index.close()
    except (sqlite3.Error, ValueError, TypeError):
        return []


def has_match(index: sqlite3.Connection, query: str, where: "Mapping[str, object]") -> bool:
    return bool(_Search(index, (), where).rows(query, 1))


def propose(
    index: sqlite3.Connection,
    text: str,
    paths: "Iterable[str]" = (),
    kinds: "Collection[str]" = (),
    *,
    where: "Mapping[str, object] | None" = None,
    all_of: str = "",
    partial: bool = True,
    most: int = 0,
    least: float = 0,
    depth: int | None = None,
) -> "Iterator[Candidate]":
    """Yield the entries that bear on a text and some paths, best first.

    `where` has conditions on the table `found`, each with its parameter. Entries that match the FTS5 query `all_of`
    come first, and without `partial` no others follow. `most` is how many of those the caller may want.
    Entries with less strength than `least` are dropped before any is scored, which is most of the work.
    `depth` is how many of a word's entries to read, if fewer than usual will do.
    """
    text, paths = text[:_MOST_CHARACTERS], list(paths)[:_MOST_PATHS]
    search = _Search(index, kinds, where or {}, depth or _ROWS_READ)
    complete = set(search.rows(all_of, max(most, _ROWS_READ))) if all_of else set()
    if not complete and not partial:
        return
    terms = search.terms(text, paths, least / 4)
    files = search.files(paths, words.paths_in(text))
    if least:
        files = _keep_strong(terms, files, least)
    scores = _scores(terms, files, complete, search.depth)
    whole = sum(term.weight for term in terms if term.is_asked) or 1.0
    rows = {_LAST - (row & _LAST): row for row in complete.union(files, *(term.rows for term in terms))}
    first = {_LAST - (row & _LAST) for row in complete}
    parts = {term.word: words.parts(term.word) for term in terms}
    has_neighbours = not kinds or any(kind in kinds for kind in _CONVERSATIONAL)
    numbers = (scores if has_neighbours else rows) if partial else first
    for number in sorted(numbers, key=lambda one: (one not in first, -scores[one], -one)):
        found = search.entry(number)
        if not found or (number not in rows and found[1] not in _CONVERSATIONAL):
            continue
        candidate = Candidate(row := rows.get(number, -1))
        candidate.id, candidate.type = found
        matched = [term for term in terms if term.is_asked and row in term.rows]
        weight = sum(term.weight for term in matched)
        candidate.files = [(how, path) for _, how, path in sorted(files.get(row, ()), reverse=True)]
        candidate.strength = weight + _file_strength(files.get(row, []))
        candidate.score, candidate.coverage, candidate.has_all = scores[number], weight / whole, number in first
        wholes = {part for term in matched for part in parts[term.word]}
        candidate.words = [term.word for term in matched if term.word not in wholes]
        yield candidate


class _Term:
    def __init__(self, word: str, weight: float, count: int, *, is_asked: bool) -> None:
        self.word, self.weight, self.count, self.is_asked = word, weight, count, is_asked
        self.query = _in_prose(word)
        self.rows: set[int] = set()
        self.opens: list[int] = []


class _Search:
    def __init__(
        self,
        index: sqlite3.Connection,
        kinds: "Collection[str]",
        where: "Mapping[str, object]",
        depth: int = _ROWS_READ,
    ) -> None:
        self.depth = depth
        self._index, self._kinds, self._parameters = index, kinds, list(where.values())
        self._where = "".join(f" AND {condition}" for condition in where)
        codes = {row_of(0, kind, 0) >> 48 for kind in kinds or WEIGHTS}
        firsts, lasts = (sorted(code for code in codes if code + step not in codes) for step in (-1, 1))
        self._ranges = [(first << 48, (last + 1 << 48) - 1) for first, last in zip(firsts, lasts, strict=True)]
        self._size = max(index.execute("SELECT entries FROM reached").fetchone()[0], _SMALLEST_LEDGER)

    def terms(self, text: str, paths: list[str], lightest: float) -> list[_Term]:
        """Return the question's rarest words, each with the rows that have it, but none that weighs too little."""
        asked = words.keywords(text)[: 4 * _MOST_WORDS]
        stems = [path.rpartition("/")[2].partition(".")[0] for path in paths]
        shares = {word.lower(): (word, _FILE_WORD) for word in words.keywords(" ".join(stems))[:_MOST_WORDS]}
        shares |= {part.lower(): (part, _PART) for word in asked for part in words.parts(word)[:4]}
        shares |= {word.lower(): (word, 1.0) for word in asked}
        terms = []
        for word, share in shares.values():
            sql = f"SELECT count(*) FROM (SELECT 1 FROM words(?) LIMIT {_ROWS_COUNTED})"
            (count,) = self._index.execute(sql, (_in_prose(word),)).fetchone()
            if count == _ROWS_COUNTED:  # it is somewhere between that and every entry
                count = round((count * self._size) ** 0.5)
            terms.append(_Term(word, share * self._rarity(count), count, is_asked=share != _FILE_WORD))
        terms.sort(key=lambda term: -term.weight)
        present = [term for term in terms if term.count and term.weight >= lightest][:_MOST_WORDS]
        for term in present:
            term.rows = set(self.rows(term.query))
            if term.count < _ROWS_COUNTED:
                term.opens = self.rows(f'text: ^"{words.broken(term.word)}"')
        if (common := [term for term in present if len(term.rows) == self.depth]) and present[1:]:
            # A common word's first rows may lack an entry that the other words bring up.
            rare = " OR ".join(term.query for term in present if term not in common)
            shared = self.rows(" AND ".join(term.query for term in common)) if common[1:] else []
            for term in common:
                term.rows.update(shared, self.rows(f"{term.query} AND ({rare})") if rare else ())
        return present + [term for term in terms if not term.count]

    def rows(self, query: str, most: int = 0) -> list[int]:
        return [row for (row,) in self._first("words.rowid", "", "words", "words MATCH ?", query, most or self.depth)]

    def files(self, paths: list[str], typed: list[str]) -> dict[int, list[tuple[float, str, str]]]:
        """For each row that has to do with any of the paths: how strongly, how, and with which.

        `paths` and pins start at the project's root. Paths that were `typed` in a text may start anywhere.
        """
        found: dict[int, dict[str, tuple[float, str, str]]] = {}
        for path in list(dict.fromkeys(paths + typed))[:_MOST_PATHS]:
            asked = words.plain(path).lower().strip("/")
            folder, _, name = asked.rpartition("/")
            named = self._files_under(name)
            namesakes = len({its for _, its, _ in named if "/" in its}) or 1
            rarity = self._rarity(len(named))
            for row, its, pinned in named:
                is_end = f"/{asked}".endswith(f"/{its}") or f"/{its}".endswith(f"/{asked}")
                if its == asked if pinned and path in paths else is_end:
                    how = "pins" if pinned else "names"
                    # A bare name says less where several files have it, and any name where many entries have it.
                    sureness = 1 if (folder and "/" in its) or (pinned and its == asked) else 1 / namesakes
                    strength = _FILE_STRENGTHS[how] * sureness * (1 + rarity) / 2
                    found.setdefault(row, {})[path] = strength, how, path
            for around in filter(None, (folder, asked)):
                near = self._files_under(f"{around}/")
                strength = _FILE_STRENGTHS["near"] * self._rarity(len(near))
                for row, _, _ in near:
                    found.setdefault(row, {}).setdefault(f"{around}/", (strength, "near", f"{around}/"))
        return {
            row: [one for one in its.values() if one[1] != "near"] or list(its.values()) for row, its in found.items()
        }

    def entry(self, number: int) -> tuple[str, str] | None:
        sql = f"SELECT id, type FROM found WHERE number = ?{self._where}"
        found = self._index.execute(sql, (number, *self._parameters)).fetchone()
        return found if found and (not self._kinds or found[1] in self._kinds) else None

    def _files_under(self, name: str) -> list[tuple[int, str, bool]]:
        return self._first("row", ", path, pinned", "files", "name = ?", name, self.depth)

    def _first(self, row: str, others: str, table: str, condition: str, value: str, most: int) -> "list[Any]":
        """Select the first rows of the entries that were asked for. Each kind is a range, which SQLite can seek."""
        join = f"CROSS JOIN found ON number = {_LAST} - ({row} & {_LAST})" if self._where else ""
        sql = f"SELECT {row}{others} FROM {table} {join} WHERE {condition} AND {row} BETWEEN ? AND ?{self._where}"
        found: list[Any] = []
        for bounds in self._ranges:
            if (room := min(most, _LAST) - len(found)) > 0:
                found += self._index.execute(f"{sql} ORDER BY 1 LIMIT ?", (value, *bounds, *self._parameters, room))
        return found

    def _rarity(self, count: int) -> float:
        """From 1 for what at most one entry has, down to nearly 0 for what all have."""
        return max(log((self._size + 1) / (max(count, 1) + 0.5)) / log((self._size + 1) / 1.5), 0.01)


def _in_prose(word: str) -> str:
    return f"({{text names}}: {words.phrase(word)})"


def _file_strength(files: list[tuple[float, str, str]]) -> float:
    """Each further file counts for half of the one before, so that a long list of files does not win by its length."""
    return sum(strength / 2**place for place, (strength, _, _) in enumerate(sorted(files, reverse=True)))


def _keep_strong(
    terms: list[_Term], files: dict[int, list[tuple[float, str, str]]], least: float
) -> dict[int, list[tuple[float, str, str]]]:
    """Take the weak rows out of each term, and return the files of the others."""
    strengths = {row: its[0][0] if len(its) == 1 else _file_strength(its) for row, its in files.items()}
    for term in terms:
        for row in term.rows if term.is_asked else ():
            strengths[row] = strengths.get(row, 0) + term.weight
    strong = {row for row, strength in strengths.items() if strength >= least}
    for term in terms:
        term.rows &= strong
    return {row: its for row, its in files.items() if row in strong}


def _scores(
    terms: list[_Term], files: dict[int, list[tuple[float, str, str]]], complete: set[int], room: int
) -> dict[int, float]:
    """Score each entry, by its number: its own words and files, and a share of the words of `room` neighbours."""
    own = dict.fromkeys(complete, 0.001) | {row: _file_strength(its) for row, its in files.items()}
    scores: dict[int, float] = {}
    for term in terms:
        for row in term.rows:
            own[row] = own.get(row, 0) + term.weight
        if (room := room - len(term.rows)) >= 0:  # the rarest words come first
            nearest: dict[int, float] = {}
            numbers = [_LAST - (row & _LAST) for row in term.rows]
            for offset in sorted(NEIGHBOURS, key=NEIGHBOURS.__getitem__):
                nearest |= dict.fromkeys(map(offset.__add__, numbers), NEIGHBOURS[offset] * term.weight * bool(offset))
            for number, weight in nearest.items():
                scores[number] = scores.get(number, 0) + weight
    opened = {row: term.weight for term in terms if term.is_asked for row in term.opens}
    for row, score in own.items():
        number, kind = _LAST - (row & _LAST), _TYPES[row >> 48]
        score += scores.get(number, 0) * (1 if kind in _CONVERSATIONAL else _CONTEXT_OF_OTHERS)
        score += _OPENING * (score - opened.get(row, score))
        scores[number] = score * WEIGHTS[kind] / (1 + _LENGTH_EFFECT * ((row >> 40 & 255) - 5))
    return scores
