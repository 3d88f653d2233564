"""Searching everything that was ever said."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.core import View
from handoff_ledger.files.typed_in import gather
from handoff_ledger.results import Id, Json
from handoff_ledger.search_index import SearchIndex
from handoff_ledger.when import When, looks_like_id
from ledger.errors import Refused
from ledger.format.events import Event
from projections.ranking import hits, words
from projections.ranking.candidates import Candidate, has_match, propose
from projections.ranking.index import Passage, said_in
from projections.ranking.weighing import Ranked, weigh, why
from projections.reports.entries import log_entry, standing
from projections.rules import captures
from projections.views import typed_in
from projections.views.branches import PinCheck
from projections.views.typed_in import TypedIn

_MOST_OBSERVED = 5
_SHARE_OBSERVED = 6
"""Where the agents' own entries could fill the list, captured sessions get one place in this many."""
_TURNS_A_SESSION = 40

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
        match: Literal["all", "any"] = "all",
    ) -> list[Json]:
        """Events that hold all of `words`, best first, after any whose id that is.

        With `match="any"` the best partial matches follow. Each hit then has `partial`, and `why` it is there.
        Any text of up to 2,000 characters is a valid query.
        Each hit has its `state` and `flags`, a `snippet`, and the `marks` where the words are in that.
        A few captured sessions follow the entries, or with `type="capture"` only those. Each has its key as `observed`.
        """
        if limit < 0:
            raise Refused("The number of hits cannot be negative.", "handoff search WORDS -n 20")
        if match not in ("all", "any"):
            raise Refused('A search can match "all" of the words, or "any".', 'give match="all" or match="any"')
        terms = hits.to_terms(words)
        with self._reading(at) as view, hits.scratch_tables() as scratch:
            state, wanted = view.state, self._filter(view.state, by, type, since, until)
            if not terms:
                return []
            limit, checkout = min(limit, state.position), self._checkout(view)
            pins_changed, branch = self._pin_check(view, checkout), checkout.branch if checkout else ""
            where = hits.conditions(wanted, is_past=view.is_past)
            question = _Question(view, scratch, words, where, limit, partial=match == "any")
            # A link could lead to an entry that the filters leave out.
            is_filtered = any(each is not None for each in (by, type, since, until))
            found = []
            if len(words.strip()) >= _SHORTEST_ID and looks_like_id(words) and not is_filtered:
                named = map(state.event, state.store.matching(words.strip().lower()))
                held = (event for event in named if not view.is_past or state.holds(event))
                found = [question.hit(event, pins_changed(event.id), "has that id") for event in held]
            waiting, edits = gather(self.layout, state, on_disk=not view.is_past)
            question.typed = {edit.id for edit in edits}
            ids = {hit["id"] for hit in found}
            if not is_filtered:
                typed = question.typed_in([*waiting, *edits])
                found += [hit for hit in typed.values() if hit and hit["id"] not in ids]
                ids.update(typed)
            ranked = SearchIndex(self.layout.search_index).ask(
                state.store,
                lambda index: question.entries(index, branch, links=question.partial and not is_filtered),
                uncommitted=bool(self._transaction),
            )
            for one in ranked:
                if one.event.id not in ids:
                    found += question.quoted(one.event, said_in(one.event), one, pins_changed(one.event.id))
            observed: list[Json] = []
            if type in (None, "capture") and state.oldest(captures.OBSERVED, 1):
                observed = self._observed_hits(question, limit if type else min(limit, _MOST_OBSERVED))
            return _together(found, observed, limit)

    def _observed_hits(self, question: "_Question", limit: int) -> list[Json]:
        """Each captured session's best turn."""
        from projections.reports.observed_search import turns_in

        state = question.view.state
        texts = self._texts(state)

        def best_turns(index: sqlite3.Connection) -> list[Json]:
            best: dict[str, Json] = {}
            for turn in islice(question.candidates(index), limit * _TURNS_A_SESSION):
                event_id, _, place = turn.id.partition("/")
                capture = state.store.find(event_id)
                if not capture or capture.refs.get("session") in best or not captures.is_in_effect(state, capture):
                    continue
                passage = turns_in(texts, capture)[int(place) : int(place) + 1]
                for hit in question.quoted(capture, passage, turn, None):
                    best[capture.refs["session"]] = hit | {"date": passage[0].date}
                if len(best) == limit:
                    break
            return list(best.values())

        return texts.index().ask(state.store, best_turns, uncommitted=bool(self._transaction))


class _Question:
    """One search, as it is put to the index of entries and then to that of captured text."""

    def __init__(
        self, view: View, scratch: sqlite3.Connection, text: str, where: dict[str, object], limit: int, *, partial: bool
    ) -> None:
        self.view, self.partial = view, partial
        self._scratch, self._text, self._where, self._limit = scratch, text, where, limit
        self._terms: list[str] = []
        self.typed: set[str | None] = set()
        """The rescues that hold typed-in words."""

    def typed_in(self, edits: list[TypedIn]) -> dict[str, Json | None]:
        """The hit for each edit with all the words, or None if it repeats another. The index does not have them all."""
        terms, told, found = hits.to_terms(self._text), set[str](), dict[str, Json | None]()
        for edit in edits:
            passage = Passage(edit.id or "", " · ".join(edit.lines), "", [], "", "", "")
            if (key := edit.id or edit.path) in found or not hits.holds(self._scratch, passage, " AND ".join(terms)):
                continue
            found[key] = None
            if not told.issuperset(edit.lines):
                snippet, marks = hits.snippet(self._scratch, passage, terms)
                hit = self.hit(edit.rescue, None, "has the words") if edit.rescue else self._unrescued(edit)
                found[key] = hit | {"snippet": snippet, "marks": marks}
            told.update(edit.lines)
        return found

    def _unrescued(self, edit: TypedIn) -> Json:
        hit: Json = {"id": "", "short_id": "(no id)", "type": "edit", "actor": None, "author": None, "imported": False}
        hit |= dict.fromkeys(("time", "date"), self.view.now)
        hit |= dict.fromkeys(("state", "shown_state"), typed_in.UNKNOWN)
        hit |= {"flags": [f"still on disk in {edit.path}; to keep it: {edit.command(None)}"], "ground": ""}
        return hit | {"partial": False, "why": "has the words"} if self.partial else hit

    def candidates(self, index: sqlite3.Connection) -> Iterator[Candidate]:
        # The starts of the words are tried only when the whole words find nothing.
        for prefix in (False, True):
            self._terms = hits.to_terms(self._text, prefix=prefix)
            every, partial = " AND ".join(self._terms), self.partial
            if prefix or has_match(index, every, self._where):
                break
        return propose(index, self._text, where=self._where, all_of=every, partial=partial, most=self._limit)

    def entries(self, index: sqlite3.Connection, branch: str, *, links: bool) -> list[Ranked]:
        view, found = self.view, self.candidates(index)
        return weigh(view.state, found, view.now, is_past=view.is_past, branch=branch, links=links, limit=self._limit)

    def quoted(self, event: Event, passages: list[Passage], match: Ranked | Candidate, changed: PinCheck) -> list[Json]:
        """The hit for a match, or none if the text does not bear the index out."""
        if not passages or (match.has_all and not hits.holds(self._scratch, passages[0], " AND ".join(self._terms))):
            return []
        terms = self._terms if match.has_all else [words.phrase(word) for word in match.words]
        labelled = said_in(event, hits.LABELS) or passages
        snippet, marks = hits.snippet(self._scratch, labelled[0], terms)
        reason = match.why if isinstance(match, Ranked) else why(match)
        hit = self.hit(event, changed, reason, is_partial=not match.has_all)
        return [hit | {"snippet": snippet or hit["snippet"], "marks": marks}]

    def hit(self, event: Event, changed: PinCheck, reason: str, *, is_partial: bool = False) -> Json:
        state, logged = self.view.state, log_entry(self.view.state, event)
        word, flags = standing(state, event, self.view.now, in_effect=logged["in_effect"], file_changed=changed)
        hit = {name: logged[name] for name in ("id", "short_id", "type", "actor", "author", "imported", "time", "date")}
        if word == "observed":
            hit["observed"] = event.refs["session"]
        hit |= {"state": word, "flags": flags, "snippet": logged["summary"], "marks": []}
        hit |= {name: logged[name] for name in ("shown_state", "ground", "stage") if name in logged}
        if event.id in self.typed:  # the machine signed the rescue, but not for these words
            word = typed_in.standing(state, event.id)
            hit |= {"author": None, "state": word, "shown_state": word, "flags": [*flags, "typed in, not an order"]}
        return hit | {"partial": is_partial, "why": reason} if self.partial else hit


def _together(entries: list[Json], observed: list[Json], limit: int) -> list[Json]:
    """Hits with every word come before partial ones, and within each, entries before captured sessions."""
    together: list[Json] = []
    for is_partial in (False, True):
        own, seen = ([hit for hit in some if hit.get("partial", False) == is_partial] for some in (entries, observed))
        room = limit - len(together)
        seen = seen[: max(room - len(own), room // _SHARE_OBSERVED)]
        together += own[: room - len(seen)] + seen
    return together
