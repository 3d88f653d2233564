"""Whether two sentences say nearly the same thing.

The ranking finds what is on a subject. This compares one pair, and heeds words that the ranking passes over, such as
"not" and "before". Its lists of words are English.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Likeness = Literal["same", "number", "negation", "wording"]

MOST_CHARACTERS = 2000
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_FILLER = frozenset(
    re.findall(
        r"\w+",
        "a an the is are was were be been being am do does did has have had it its this that these those there of to "
        "in on at by for with as and or so we i our you s now currently also just still very about around roughly "
        "which when if from into can will each every any all",
    )
)
_NEGATIONS = frozenset(["not", "no", "never", "without", "none", "nothing", "nobody", "neither"])
_NUMBERS = {
    word: str(value)
    for value, word in enumerate(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    )
}
_OPPOSITES = {
    "fail": "pass",
    "disabl": "enabl",
    "fals": "tru",
    "broken": "work",
    "optional": "requir",
    "after": "befor",
    "exclud": "includ",
    "reject": "accept",
    "unsaf": "saf",
    "unus": "us",
    "unsupport": "support",
}
_CONTAINED = 0.55
_REWORDED = 0.65


class _Sentence(NamedTuple):
    words: tuple[str, ...]  # stems, in order, less numbers and negations
    numbers: tuple[str, ...]
    is_negated: bool


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    """Return the words that carry a text's meaning, less their endings. A path gives its parts."""
    sentence = _read(text)
    parts = (_stem(part) for word in sentence.words if not word.isalnum() for part in re.split("[./_]", word)[:-1])
    whole = (word for word in sentence.words if word.isalnum())
    return frozenset([*whole, *filter(None, parts), *sentence.numbers, *["not"] * sentence.is_negated])


def share(words: frozenset[str], among: frozenset[str]) -> float:
    return len(words & among) / len(words) if words else 0.0


def compare(first: str, second: str) -> Likeness | None:
    """Say how one sentence differs from another that it nearly repeats. None if they say different things."""
    one, other = _read(first), _read(second)
    shared = set(one.words) & set(other.words)
    own = [[word for word in sentence.words if word not in shared] for sentence in (one, other)]
    if len(shared) < 2:
        return None
    if all(own):
        # A word that differs early in both is most often the subject: "The orders table…", "The users table…".
        has_other_subject = all(set(s.words[: max(2, len(s.words) // 3)]) - shared for s in (one, other))
        has_other_name = all(any(not word.isalnum() for word in words) for words in own)
        if has_other_subject or has_other_name or 2 * len(shared) / (len(one.words) + len(other.words)) < _REWORDED:
            return None
    elif len(shared) / max(len(one.words), len(other.words)) < _CONTAINED:
        return None
    if one.is_negated != other.is_negated:
        return "negation"
    if one.numbers and other.numbers and one.numbers != other.numbers:
        return "number"
    return "wording" if any(own) or one.words != other.words or one.numbers != other.numbers else "same"


@lru_cache(maxsize=4096)
def _read(text: str) -> _Sentence:
    plain = re.sub(r"(?:ca|wo)?n['\u2019]t\b|\bcannot\b|\bno longer\b", " not", text[:MOST_CHARACTERS].casefold())
    words, numbers, negations = [], [], 0
    for word in _words(plain):
        if word in _NEGATIONS:
            negations += 1
        elif word[0].isdigit() or word in _NUMBERS:
            numbers.append(_NUMBERS.get(word, word.replace(",", "")))
        elif word not in _FILLER:
            stem = _stem(word) if word.isalpha() else word
            negations += stem in _OPPOSITES
            words.append(_OPPOSITES.get(stem, stem))
    return _Sentence(tuple(dict.fromkeys(words)), tuple(numbers), negations % 2 == 1)


def _words(text: str) -> list[str]:
    """Split a text into words. In a script without spaces, each character is one."""
    unspaced = _UNSPACED[0] if text.isascii() else _UNSPACED  # the whole ranges are slow to compile
    return re.findall(rf"[{unspaced}]|\d+(?:[.,:-]\d+)*|[^\W{unspaced}]+(?:[./][^\W{unspaced}]+)*", text)


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    stem = re.sub(r"(?<=..)(?:ie[sd]|y|ing|ed|es|e|(?<![su])s)$", "", word)
    return re.sub(r"([bgmnpt])\1$", r"\1", stem)
