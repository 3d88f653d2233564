"""Searching everything that was ever said."""

import sqlite3
from contextlib import nullcontext
from itertools import islice

from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.core import View
from handoff_ledger.results import Id, Json
from handoff_ledger.search_index import SearchIndex
from handoff_ledger.when import When, looks_like_id
from ledger.errors import Refused
from ledger.store.event_filter import EventFilter
from projections import search
from projections.reports.entries import log_entry, standing
from projections.rules.captures import OBSERVED
from projections.views.branches import PinCheck

RANKED = 500
"""Only this many of the newest matches are ranked, so that a common word costs the same on any ledger."""

_MOST_OBSERVED = 5
_SHARE_OBSERVED = 6
"""Where the agents' own entries could fill the list, captured sessions get one place in this many."""

_SHORTEST_ID = 6
"""A shorter word, such as "80" or "add", is not looked up as the start of an id."""


class SearchActions(HistoryActions):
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
        """Events that hold all of `words`, best first, after any whose id that is.

        Any text of up to 2,000 characters is a valid query.
        Each hit has its `state` and `flags`, a `snippet`, and the `marks` where the words are in that.
        Last come a few captured sessions, or with `type="capture"` only those. Each has its key as `observed`.
        """
        if limit < 0:
            raise Refused("The number of hits cannot be negative.", "handoff search WORDS -n 20")
        terms, index = search.to_terms(words), SearchIndex(self.layout)
        # A batch may yet be undone, so its events stay out of the index's file.
        with nullcontext() if self._transaction else index.turn(), self._reading(at) as view:
            state, wanted = view.state, self._filter(view.state, by, type, since, until)
            if not terms:
                return []
            limit = min(limit, state.position)

            def best_matches(opened: sqlite3.Connection) -> list[search.Match]:
                # The start of a word is tried only when the whole word finds nothing.
                for query in (terms, search.to_terms(words, prefix=True)):
                    proposed = filter(None, map(state.store.find, search.propose(opened, query, wanted)))
                    held = (event for event in proposed if not view.is_past or state.holds(event))
                    if found := search.rank(islice(held, max(RANKED, limit)), query, limit):
                        break
                return found

            matches = index.ask(state.store, best_matches)
            is_id = len(words.strip()) >= _SHORTEST_ID and looks_like_id(words)
            if is_id and all(each is None for each in (by, type, since, until)):
                named = [state.event(each) for each in state.store.matching(words.strip().lower())]
                first = [search.Match(event, "", []) for event in named if not view.is_past or state.holds(event)]
                matches = [*first, *(match for match in matches if match.event not in named)][:limit]
            pins_changed = self._pin_check(view)
            hits = [_hit(view, match, pins_changed(match.event.id)) for match in matches]
            observed = self._observed_hits(view, words, wanted, max(limit - len(hits), limit // _SHARE_OBSERVED))
            return hits[: limit - len(observed)] + observed

    def _observed_hits(self, view: View, words: str, wanted: EventFilter, limit: int) -> list[Json]:
        if not view.state.oldest(OBSERVED, 1):
            return []
        from projections.reports.observed_search import matches

        most = limit if wanted.type == "capture" else min(limit, _MOST_OBSERVED)
        return [
            _hit(view, match, None) | {"date": time}
            for match, time in matches(view.state, self._texts(view.state), words, wanted, most)
        ]


def _hit(view: View, match: search.Match, changed: PinCheck) -> Json:
    state, logged = view.state, log_entry(view.state, match.event)
    word, flags = standing(state, match.event, view.now, in_effect=logged["in_effect"], file_changed=changed)
    shared = {name: logged[name] for name in ("id", "short_id", "type", "actor", "author", "imported", "time", "date")}
    snippet = match.snippet or logged["summary"]
    if word == "observed":
        shared["observed"] = match.event.refs["session"]
    return {**shared, "state": word, "flags": flags, "snippet": snippet, "marks": match.marks}
