"""Checks a session's title, `Focus | Anchor`, and suggests one from the tags, links and files it mentions."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ledger.errors import Refused
from projections.bodies import Body
from projections.text import one_line

_MOST_WORDS = 4
_LONGEST_SIDE = 80
_READ_OF_A_TEXT = 2000
_MENTIONS_AN_EVENT = 12
_FADE = 0.85
"""What is left of a mention's recency after each later event that mentions anything."""

_TAG = r"#(?![0-9]+\b)\w[\w/-]{0,59}"
_LINK = r"\[\[[^\[\]|<>`\\\n]{1,70}\]\]"
_SUFFIXES = (
    "c|cc|cfg|cpp|cs|css|csv|ex|go|h|hpp|html|ini|ipynb|java|js|json|jsx|kt|lock|lua|md|php|proto|py|rb|rs|rst|"
    "scala|sh|sql|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml"
)
# Compiled on first use, which most commands that import this module never reach.
_MENTION = rf"""(?x) https?://\S+
      | \[\[(?P<link>[^\[\]|<>`\\\n]{{1,70}})(?:\|[^\[\]\n]{{0,70}})?\]\]
      | (?<![\w&\#/])(?P<tag>{_TAG.replace("#", "[#]")})
      | (?<![\w./-])(?=[\w/-]*+\.)(?P<file>[\w./-]{{1,120}}\.(?:{_SUFFIXES}))(?![\w/(-]|\.\w)"""
_compiled = cache(re.compile)
_HAS_A_MARK = r"[#\[]|\.\w"
_TEXTS = ("text", "goal", "context", "stopped", "next", "done", "because", "understood", "first_action", "why")
_WEIGHTS = {"decision": 3, "contradiction": 3, "seam": 2, "claim": 2, "gap": 2, "session-start": 2, "session-update": 2}


class Mentions(NamedTuple):
    """What one event mentions, each as a `#tag` or a `[[link]]`, and how much such an event weighs."""

    marks: list[str]
    weight: int


class Well(NamedTuple):
    """A tag or link that a session keeps returning to. Its documents call these gravity wells."""

    mark: str
    focus: float
    """From 0 to 1, where 1 is the session's highest."""
    anchor: int


def mentions(event_type: str, body: Body) -> Mentions:
    return Mentions(list(dict.fromkeys(_marks(body)))[:_MENTIONS_AN_EVENT], _WEIGHTS.get(event_type, 1))


def rank(events: Sequence[Mentions]) -> list[Well]:
    """Rank all that the events mention by focus. The events are oldest first.

    Focus is returns * new connections * weight * recency. Anchor is attention * connectivity * what hangs on it.
    """
    events = [event for event in events if event.marks]
    spelling: dict[str, str] = {}
    turns: dict[str, list[int]] = {}
    met: dict[str, dict[str, int]] = {}
    for turn, event in enumerate(events):
        for mark in event.marks:
            spelling.setdefault(mark.casefold(), mark)
        names = dict.fromkeys(mark.casefold() for mark in event.marks)
        for name in names:
            turns.setdefault(name, []).append(turn)
            met[name] = {other: turn for other in names if other != name} | met.get(name, {})
    wells = []
    for name, when in turns.items():
        weights = [events[turn].weight for turn in when]
        new_connections = sum(turn >= len(events) // 2 for turn in met[name].values())
        focus = float(len(when) * (1 + new_connections) * max(weights))
        # Repeated multiplication gives the same float on every machine. A power may not.
        for _ in range(len(events) - 1 - when[-1]):
            focus *= _FADE
        hanging = sum(turns[other][0] > when[0] for other in met[name])
        wells.append(Well(spelling[name], focus, sum(weights) * (1 + len(met[name])) * (1 + hanging)))
    wells.sort(key=lambda well: -well.focus)
    return [well._replace(focus=well.focus / wells[0].focus) for well in wells]


def suggest(wells: Sequence[Well], goal: str, actor: str) -> tuple[str, str]:
    """Suggest a focus and an anchor. If too little is mentioned, use the goal's first words and the agent's name."""
    anchors = sorted(wells[1:], key=lambda well: -well.anchor)
    words = " ".join(re.findall(r"\w[\w'-]*", goal[:_LONGEST_SIDE])[:_MOST_WORDS])
    found = [well.mark for well in [*wells[:1], *anchors[:1]]] + [words] * bool(words)
    focus, anchor, *_ = *(found or ["New work"]), f"{actor} session"
    return focus, anchor


def sides(title: str) -> tuple[str, str]:
    focus, _, anchor = one_line(title).partition("|")
    return focus.strip()[:_LONGEST_SIDE], anchor.strip()[:_LONGEST_SIDE]


def require_title(title: str) -> None:
    parts = [part.strip() for part in title.split("|")]
    if len(parts) != 2 or not all(map(_is_side, parts)):
        raise Refused(
            "A title is Focus | Anchor, each of them two to four words, a #tag or a [[link]].",
            'handoff session update --title "Cache Keys | Tide Service"',
        )


def as_mark(side: str) -> str:
    """Turn one side of a title into a tag, unless it is a tag or a link already."""
    if re.fullmatch(f"{_TAG}|{_LINK}", side):
        return side
    return "#" + ("-".join(re.findall(r"\w+", side.lower())) or "untitled")


def _is_side(side: str) -> bool:
    # Some scripts put no spaces between words.
    least = 2 if side.isascii() else 1
    fits = least <= len(side.split()) <= _MOST_WORDS or re.fullmatch(f"{_TAG}|{_LINK}", side)
    return bool(fits) and len(side) <= _LONGEST_SIDE


def _marks(body: Body) -> Iterator[str]:
    fields = body.fields
    texts = [text for name in _TEXTS if name in fields and isinstance(text := fields[name], str)]
    if "threads" in fields or "done" in fields:
        texts += [*body.texts("threads"), *body.texts("done")][:_MENTIONS_AN_EVENT]
    lines = [text[:_READ_OF_A_TEXT] for text in filter(_compiled(_HAS_A_MARK).search, texts)]
    for match in _compiled(_MENTION).finditer("\n".join(lines)):
        if match["tag"]:
            yield match["tag"].rstrip("/-")
        elif name := one_line(match["link"] or (match["file"] or "").rpartition("/")[2]):
            yield f"[[{name}]]"
    files = [*body.parts("pins"), *body.parts("files")] if "pins" in fields or "files" in fields else []
    for file in files[:_MENTIONS_AN_EVENT]:
        link = f"[[{one_line(file.optional('path')).rpartition('/')[2]}]]"
        if re.fullmatch(_LINK, link):
            yield link
