"""Looks up headings, labels and values in vocabulary.toml, which holds every word that the readers know.

A protocol's reader matches whole phrases (`role_of`). The free-form reader weighs cues within a title (`meaning_of`).
"""

import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from handoff_ledger.importers.found import State, Status

Role = TypeVar("Role", bound=str)

VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))

FAINT, LIKELY, SURE = 1, 2, 3
_WEIGHTS = {"faint": FAINT, "likely": LIKELY, "sure": SURE}
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_REMARK = re.compile(r"[(（:：—–]| --? ")


def words(text: str) -> str:
    """Only the words of a text, in lower case: what stays the same across `§`, emoji, emphasis and punctuation."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))


def role_of(title: str, phrases: Mapping[str, Role]) -> Role | None:
    """The role of a heading or label, which may be numbered and may end in a remark: `2. Next steps (Monday)`."""
    title = title[:200]
    head = re.split(r"[(:—–]| - |(?i: as of )", title)[0]
    return phrases.get(re.sub(r"^(?:\d+ )+", "", words(head))) or phrases.get(words(title))


def opening_role(title: str, phrases: Mapping[str, Role], at_least: int = 2) -> Role | None:
    """As `role_of`, but more words may follow: `Next steps for Codex`. One word alone is seldom enough to go by."""
    opening = words(title[:200]).split()[:6]
    starts = (" ".join(opening[:count]) for count in range(len(opening), at_least - 1, -1))
    return role_of(title, phrases) or next((phrases[start] for start in starts if start in phrases), None)


def name(text: str) -> str | None:
    """An agent's or person's name without the marks around it, or None where it only says that nobody knows."""
    bare = " ".join(text.strip(" \t\n*_`[]@\"'“”.:").lower().split())
    return None if is_nothing(bare) or words(bare) in ("unknown", "unattributed") else bare


def names(text: str) -> tuple[str, ...]:
    listed = (name(part) for part in re.split(r"(?i)[,;&\n]|\sand\s", text))
    return tuple(dict.fromkeys(one for one in listed if one))


def is_nothing(text: str) -> bool:
    """True of what people put in an empty section or field."""
    return len(text) < 40 and words(text) in _NOTHING


def _phrases(table: str) -> dict[str, Any]:
    roles = VOCABULARY["phrases"][table]
    return {words(phrase): role for role, listed in roles.items() for phrase in listed.split(",")}


_NOTHING = {"", *_phrases("values")}
HANDSHAKE_SECTIONS: dict[str, str] = _phrases("handshake_sections")
DECISION_LABELS: dict[str, str] = _phrases("decision_labels")
ROSTER_COLUMNS: dict[str, str] = _phrases("roster_columns")
HANDOFF_SECTIONS: dict[str, str] = _phrases("handoff_sections")
HANDOFF_FIELDS: dict[str, str] = _phrases("handoff_fields")
STATUSES: dict[str, Status] = _phrases("statuses")
STATE_WORDS: dict[str, State] = _phrases("state_words")
STATE_MARKS: dict[str, State] = VOCABULARY["marks"]


@dataclass(frozen=True)
class Meaning:
    role: str
    weight: int


# A file's revisions share most of their lines, so the functions that judge a line remember their answers.
@lru_cache(8192)
def fold(text: str) -> str:
    """The opening words of a text, with no case, accents or punctuation."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text[:200]).casefold())
    spaced = _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFC", plain))
    return " ".join(re.findall(r"[^\W_]+", spaced))


def _pattern(cues: str) -> re.Pattern[str]:
    spaced, unspaced = [], []
    for cue in sorted(filter(None, map(str.strip, re.split("[,\n]", cues))), key=len, reverse=True):
        words = [word if word == ".." else fold(word) + r"\w*" * word.endswith("*") for word in cue.split()]
        if _UNSPACED.search(cue):
            unspaced.append(" ?".join(words))
        else:
            spaced.append(" ".join(words).replace(" .. ", r"(?: \w+){0,4} "))
    return re.compile("|".join([rf"\b(?:{'|'.join(spaced)})\b", *unspaced]))


_CUES = {kind: _pattern(cues) for kind, cues in VOCABULARY["cues"].items()}
_FIELDS = {name: _pattern(cues) for name, cues in VOCABULARY["fields"].items()}
_ROLES = {
    Meaning(role, _WEIGHTS[tier]): _pattern(cues)
    for role, tiers in VOCABULARY["roles"].items()
    for tier, cues in tiers.items()
}


def cue(kind: str, text: str) -> re.Match[str] | None:
    """The first cue of a kind in the folded text."""
    return _CUES[kind].search(fold(text))


def opens_with(kind: str, text: str) -> bool:
    found = cue(kind, text)
    return found is not None and found.start() == 0


def is_only(kind: str, text: str) -> bool:
    return _CUES[kind].fullmatch(fold(text)) is not None


def split_remark(title: str) -> tuple[str, str]:
    """`Next steps (Monday)` as what names the section and what is said beside that."""
    found = _REMARK.search(title, 1)
    return (title[: found.start()], title[found.start() :]) if found else (title, "")


def field_of(label: str) -> str | None:
    words = fold(split_remark(label)[0])
    return next((name for name, cues in _FIELDS.items() if cues.fullmatch(words)), None)


@lru_cache(8192)
def meaning_of(title: str) -> Meaning | None:
    """The role that the cues in a free-form heading suggest, and how strongly."""
    head, remark = split_remark(title)
    found = _best(head)
    if not found or found.weight == FAINT:
        aside = _best(remark)
        if aside and aside.role == "next" and (aside.weight == SURE or not found):
            found = Meaning("next", aside.weight if aside.weight == SURE else FAINT)
        elif aside and found and aside.role == "done" and aside.weight > FAINT:
            found = aside
    if not found or found.role == "none":
        return None
    if found.role == "next" and (old := cue("outdated", head)) and len(fold(head)[: old.start()].split()) < 2:
        return None
    # One plain word in a long heading is as likely to be its subject as its purpose.
    return Meaning(found.role, FAINT) if found.weight == LIKELY and len(fold(head).split()) > 7 else found


def _best(text: str) -> Meaning | None:
    words = fold(text)
    found = {
        (-meaning.weight, match.start(), -match.end(), meaning.role): meaning
        for meaning, cues in _ROLES.items()
        if (match := cues.search(words))
    }
    return found[min(found)] if found else None
