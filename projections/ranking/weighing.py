"""The ranking's second stage: reads the candidates from the ledger, and weighs their links, state, branch and age."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from ledger.format.events import Event
from projections.bodies import Body
from projections.ranking.candidates import Candidate
from projections.rules import entries, keys, project
from projections.rules.entry_records import ENTRIES, Entry
from projections.rules.tasks import SKIPPED, TASKS, outcome
from projections.state.state import State
from projections.text import clip

LINKED_KINDS = ("confirmation", "task")
"""Propose these too, whatever kinds are wanted: a confirmation can pin a file for the entry that it confirms, and a
task says what its failed attempts were at."""

_SPARE = 20
"""How many more candidates are weighed than are wanted, since weighing changes their order."""
_MOST_WITHDRAWN = 300
_MOST_PASSED_OVER = 2000
_SUCCESSOR, _CONFIRMED, _BASED_ON = 0.8, 1.0, 0.4
_MOST_LINKS = 5
_NOT_CURRENT, _SHAKY = 0.5, 0.8
_THIS_BRANCH = 1.1
_OLDEST, _HALF_LIFE_DAYS = 0.9, 90
_NOT_WITHDRAWN = ("live", "resolved", "abandoned", "pending", "in_progress", "done", "skipped", "stuck")


class Ranked(NamedTuple):
    """`strength`, `words` and `files` are a `Candidate`'s: its own, or that of the entry that led to it."""

    event: Event
    entry: Entry | None
    score: float
    strength: float
    words: list[str]
    files: list[tuple[str, str]]
    is_current: bool
    has_all: bool
    candidate: Candidate
    link: str
    """How the candidate led to this entry, if it is another."""

    @property
    def why(self) -> str:
        return self.link + why(self.candidate)


def weigh(
    state: State,
    candidates: Iterable[Candidate],
    now: str,
    *,
    is_past: bool = False,
    branch: str = "",
    kinds: Collection[str] = (),
    live: bool = False,
    links: bool = True,
    limit: int = 20,
) -> list[Ranked]:
    """Return the best of the candidates and of the entries that they link to. With `live`, only current ones."""
    best: dict[str, Ranked] = {}
    current = 0
    for candidate in islice(candidates, limit + _MOST_PASSED_OVER):
        found = state.store.find(candidate.id)
        if found is None or found.body is None or (is_past and not state.holds(found)):
            continue
        for event, share, link in [(found, 1.0, ""), *(_linked(state, found) if links else ())]:
            entry = ENTRIES.get(state, event.id)
            is_current = _is_current(state, event, entry)
            kind = event.type if link else candidate.type
            if (kinds and kind not in kinds) or (live and not is_current) or event.body is None:
                continue
            score = candidate.score * share * _recency(entry and entry["date"], event, now)
            score *= _NOT_CURRENT if not is_current else _SHAKY if entry and entry.get("shaky") else 1
            if branch and Body.of(event).optional("branch") == branch:
                score *= _THIS_BRANCH
            match = candidate.strength * share, candidate.words, candidate.files
            has_all = candidate.has_all and not link
            ranked = Ranked(event, entry, score, *match, is_current, has_all, candidate, link)
            current += is_current and event.id not in best
            best[event.id] = max(best.get(event.id, ranked), ranked, key=_merit)
        # Withdrawn entries sink, so a run of them must not end the search for a current one.
        if len(best) >= limit + _SPARE and (len(best) >= limit + _MOST_WITHDRAWN or current >= limit):
            break
    return sorted(best.values(), key=_merit, reverse=True)[:limit]


def why(candidate: Candidate) -> str:
    """Say in a few words what an entry has in common with the question."""
    told = [f"{'about' if how == 'near' else how} {clip(path, 8)}" for how, path in candidate.files[:1]]
    named = " ".join(path for _, path in candidate.files).lower()
    if others := [word for word in candidate.words if word.lower() not in named][:3]:
        told.append(f"mentions {', '.join(clip(word, 4) for word in others)}")
    return "; ".join(told) or ("has the words" if candidate.has_all else "is close to a match")


def _merit(ranked: Ranked) -> tuple[bool, float, int]:
    return ranked.has_all, ranked.score, ranked.event.clock


def _linked(state: State, event: Event) -> Iterator[tuple[Event, float, str]]:
    """Yield the entries that a match leads to, each with its share of the match and the start of its reason."""
    short, entry, link = event.id[:8], ENTRIES.get(state, event.id), ""
    if event.type == "confirmation" and (entry := ENTRIES.get(state, event.refs.get("target", ""))):
        yield state.event(entry["id"]), _CONFIRMED, (link := "its check ")
    if entry is None:
        return
    if task := TASKS.get(state, entry["id"]):
        for key in task["attempts"][-_MOST_LINKS:] or ([outcome(task)] if task["status"] == SKIPPED else []):
            yield state.event(key), _CONFIRMED, "its task "
    seen, newest = {entry["id"]}, entry
    while (after := newest.get("replaced_by")) and after not in seen:
        seen.add(after)
        newest = ENTRIES.of(state, after)
    if newest is not entry:
        yield state.event(newest["id"]), _SUCCESSOR, f"replaces {entry['id'][:8]}, which "
    elif not link:
        for basis in entry.get("based_on", [])[:_MOST_LINKS]:
            yield state.event(basis), _BASED_ON, f"is the basis of {short}, which "
        for dependent in state.newest(f"rests-on/{entry['id']}", _MOST_LINKS):
            yield state.event(dependent), _BASED_ON, f"is based on {short}, which "


def _is_current(state: State, event: Event, entry: Entry | None) -> bool:
    if entry is None:
        return not (
            entries.is_history(event) or keys.VOIDED.get(state, event.id) or project.IGNORED.get(state, event.id)
        )
    is_retired = entry.get("retired", entries.is_history(event))
    return entry["status"] in _NOT_WITHDRAWN and not entry.get("disputes") and not is_retired


def _recency(date: str | None, event: Event, now: str) -> float:
    """Age only settles near ties: an old decision holds until something replaces it."""
    try:
        days = (datetime.fromisoformat(now[:10]) - datetime.fromisoformat((date or event.time)[:10])).days
    except ValueError:
        return _OLDEST
    return float(_OLDEST + (1 - _OLDEST) * 0.5 ** (max(days, 0) / _HALF_LIFE_DAYS))
