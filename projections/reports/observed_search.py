"""Searches captured text. It is read where it lies and never indexed, so there is no second copy to leak or redact."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from ledger.format.events import MACHINE, Event
from ledger.store.event_filter import EventFilter
from projections import search
from projections.bodies import Body
from projections.state.state import State
from projections.views.captures import ObservedTurn, Texts, newest_captures

_RANKED = 200
_HITS_A_SESSION = 10
_OWN_COMMAND = re.compile(r"(^|[;&|]\s*)handoff ")
"""Such a line repeats an entry that is already in the ledger, or an earlier search for the same words."""


def matches(state: State, texts: Texts, words: str, wanted: EventFilter, limit: int) -> list[tuple[search.Match, str]]:
    """Return each session's best match with its time, best first. Only the newest matching turns are ranked."""
    if wanted.type not in (None, "capture"):
        return []
    # The start of each word, less any ending that stemming could take off, picks the turns worth ranking.
    stems = [word[: max(3, len(word) - 5)] for word in re.findall(r"[^\W_]+", _folded(words)) if word.isascii()]
    stems += re.findall(r"[^\W\x00-\x7f]+", _folded(words))
    holding = (found for found in _passages(state, texts, wanted) if _holds(found[2], stems))
    found = list(islice(holding, _RANKED))
    for terms in (search.to_terms(words), search.to_terms(words, prefix=True)):
        if ranked := search.rank_texts([text for _, _, text in found], terms, limit * _HITS_A_SESSION):
            break
    best: dict[str, tuple[search.Match, str]] = {}
    for number, snippet, marks in ranked:
        capture, time, _ = found[number]
        best.setdefault(capture.refs["session"], (search.Match(capture, snippet, marks), time))
    return list(best.values())[:limit]


def _passages(state: State, texts: Texts, wanted: EventFilter) -> Iterator[tuple[Event, str, str]]:
    """Yield each turn's capture, time and text, newest first."""
    for capture in newest_captures(state):
        if wanted.name not in (None, MACHINE, capture.refs["session"].partition("/")[0]):
            continue
        for facts in reversed(Body.of(capture).parts("turns")):
            turn = ObservedTurn(capture, "", facts, texts)
            if _is_within(turn, wanted):
                commands = (command.optional("line") for command in turn.text.parts("commands"))
                parts = [turn.text.optional("prompt"), turn.text.optional("message")]
                parts += [line for line in commands if not _OWN_COMMAND.search(line)]
                parts += [file.optional("path") for file in turn.files]
                yield capture, turn.time, " · ".join(dict.fromkeys(filter(None, parts)))


def _is_within(turn: ObservedTurn, wanted: EventFilter) -> bool:
    since, until, clock = wanted.since, wanted.until, turn.capture.clock
    is_early = clock < since if isinstance(since, int) else since is not None and turn.time < since
    is_late = clock > until if isinstance(until, int) else until is not None and turn.time > until
    return not (is_early or is_late)


def _holds(text: str, stems: list[str]) -> bool:
    folded = _folded(text)
    return all(stem in folded for stem in stems)


def _folded(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()
