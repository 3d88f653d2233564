"""Searching everything that was ever said."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING

from handoff_ledger.actions.history import known_type
from handoff_ledger.core import View, WorkspaceCore
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Json, Recorded
from handoff_ledger.when import When, looks_like_id, parse_time
from ledger.errors import Refused
from ledger.store.database import Store

if TYPE_CHECKING:
    from handoff_ledger.evidence.pins import PinChecker
    from projections.search import Match

RANKED = 500
"""Only this many of the newest matches are ranked, so that a common word costs the same on any ledger."""

_SHORTEST_ID = 6
"""Or else a word such as "80" or "add" would find whichever events' ids start with it."""


class SearchActions(WorkspaceCore):
    def search(
        self,
        words: str,
        *,
        by: str | None = None,
        type: str | None = None,
        since: When | Id | None = None,
        until: When | Id | None = None,
        at: When | Id | None = None,
        limit: int = 20,
    ) -> list[Json]:
        """Events that hold all of `words`, best first, after any whose id that is. Any text is a valid query.

        Each hit has its `state` and `flags`, a `snippet`, and the `marks` where the words are in that.
        """
        from handoff_ledger.evidence.pins import PinChecker
        from projections import search

        if limit < 0:
            raise Refused("The number of hits cannot be negative.", "handoff search WORDS -n 20")
        with self._reading(at) as view:
            state, conditions = view.state, self._conditions(view, by, type, since, until)
            if not search.to_query(words):
                return []
            limit = min(limit, state.position)
            with self._index(state.store) as index:
                # The start of a word is tried only when the whole word finds nothing.
                for query in (search.to_query(words), search.to_query(words, prefix=True)):
                    proposed = filter(None, map(state.store.find, search.propose(index, query, conditions)))
                    held = (event for event in proposed if not view.is_past or state.holds(event))
                    if matches := search.rank(islice(held, max(RANKED, limit)), query, limit):
                        break
            is_id = len(words.strip()) >= _SHORTEST_ID and looks_like_id(words)
            if is_id and all(each is None for each in (by, type, since, until)):
                named = [state.event(each) for each in state.store.matching(words.strip().lower())]
                first = [search.Match(event, "", []) for event in named if not view.is_past or state.holds(event)]
                matches = [*first, *(match for match in matches if match.event not in named)][:limit]
            checker = None if view.is_past else PinChecker(state, self.root)
            return [_hit(view, match, checker) for match in matches]

    def _conditions(
        self, view: View, by: str | None, kind: str | None, since: When | Id | None, until: When | Id | None
    ) -> dict[str, object]:
        state = view.state
        conditions: dict[str, object] = {"clock < ? + 1": state.event(state.last_id or "").clock}
        if by is not None:
            conditions["? IN (actor, attributed)"] = fold_name(by, also="machine")
        if kind is not None:
            conditions["type = ?"] = known_type(state, kind)
        for when, sign in ((since, ">="), (until, "<=")):
            if isinstance(when, Recorded) or (isinstance(when, str) and looks_like_id(when)):
                conditions[f"clock {sign} ?"] = state.event(self._resolve(state, when)).clock
            elif when is not None:
                # An imported date may be a day alone, so only as much of the bound is compared as it has.
                bound = parse_time(when, self.clock(), start_of_day=sign == ">=")
                conditions[f"date {sign} substr(?, 1, length(date))"] = bound
        return conditions

    @contextmanager
    def _index(self, store: Store) -> Iterator[sqlite3.Connection]:
        """The index, up to date. Where its file cannot be written, or inside a batch, a scratch one is made."""
        from projections.search import catch_up

        file = self.layout.search_index
        with suppress(OSError):
            file.parent.mkdir(exist_ok=True)
        for name in [""] if self._transaction else [str(file), str(file), ""]:
            index = None
            try:
                index = sqlite3.connect(name, timeout=60, isolation_level=None)
                index.execute("PRAGMA secure_delete = ON")
                catch_up(index, store)
            except sqlite3.Error:
                if index:
                    index.close()
                if not name:
                    raise
                with suppress(OSError):
                    file.unlink()
            else:
                with closing(index):
                    yield index
                return


def _hit(view: View, match: "Match", checker: "PinChecker | None") -> Json:
    from projections.reports.entries import log_entry
    from projections.reports.standing import standing

    state, logged = view.state, log_entry(view.state, match.event)
    entry = state.get(match.event.id)
    changed = checker.changed(entry) if checker and entry else None
    word, flags = standing(state, match.event, view.now, in_effect=logged["in_effect"], file_changed=changed)
    shared = {name: logged[name] for name in ("id", "short_id", "type", "actor", "author", "imported", "time", "date")}
    snippet = match.snippet or logged["summary"]
    return {**shared, "state": word, "flags": flags, "snippet": snippet, "marks": match.marks}
