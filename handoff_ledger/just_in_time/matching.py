"""Says which of the ranking's candidates match strongly enough to be told unasked. It reads only the index."""

import os
import re

from projections.ranking import words
from projections.ranking.candidates import Candidate, peek

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

KINDS = ("order", "decision", "claim", "gap", "finding", "note", "task-fail", "abandoned")

_PROPOSED = (*KINDS, "confirmation")  # which can pin a file for the entry that it confirms
_CANDIDATES = 30
_CHARACTERS_AT_EACH_END = 2000
_WORDS_AT_EACH_END = 12
_LEAST_FOR_A_FILE = 0.75
_RARE_WORD, _RARE_WORDS = 0.7, 1.0
_SHARE_OF_A_PROMPT = 0.15
_STEM = 5
_LESSONS = ("order", "decision", "task-fail", "abandoned")
_FEW_SUBJECTS = 7


def for_prompt(local: str, prompt: str, known: "Container[str]") -> list[Candidate]:
    """Find the strong matches for a prompt. Only a long one's two ends are read, since its middle was pasted."""
    from handoff_ledger.transcripts.prompts import typed
    from projections.ranking.everyday import is_everyday

    text = typed(prompt)
    if len(text) > 2 * _CHARACTERS_AT_EACH_END:
        text = f"{text[:_CHARACTERS_AT_EACH_END]}\n{text[-_CHARACTERS_AT_EACH_END:]}"
    split = (words.keywords(sentence) for sentence in re.split(r"[.?!]\s|[\n\u3002]", text))
    sentences = [[word for word in sentence if not is_everyday(word)] for sentence in split]
    subjects = list(dict.fromkeys(word for sentence in sentences for word in sentence))
    asked = " ".join([*subjects[:_WORDS_AT_EACH_END], *subjects[-_WORDS_AT_EACH_END:]])
    found = _peek(local, " ".join([asked, *words.paths_in(text)[:_WORDS_AT_EACH_END]]), []) if subjects else []
    return [one for one in found if one.id not in known and (_is_on_a_file(one) or _is_on(one, sentences, text))]


def for_files(local: str, paths: list[str], known: "Container[str]") -> list[Candidate]:
    return [one for one in _peek(local, "", paths) if one.id not in known and _is_on_a_file(one)]


def _peek(local: str, text: str, paths: list[str]) -> list[Candidate]:
    return peek(os.path.join(local, "search.db"), text, paths, _PROPOSED, _CANDIDATES, least=_RARE_WORD)


def _is_on_a_file(one: Candidate) -> bool:
    return any(how != "near" for how, _ in one.files) and one.strength >= _LEAST_FOR_A_FILE


def _is_on(one: Candidate, sentences: list[list[str]], text: str) -> bool:
    """Whether it has two subjects of one sentence, a rare name, or the one rare word that the prompt is about.

    A lesson costs most to miss, so it needs only one rare word of a prompt that has few subjects.
    """
    if one.strength < _RARE_WORD:
        return False
    shared = {word.lower() for word in one.words}
    subjects = {word.lower() for sentence in sentences for word in sentence}
    if one.type in _LESSONS and len(subjects) <= _FEW_SUBJECTS and shared & subjects:
        return True
    for sentence in sentences:
        own = [word for word in sentence if word.lower() in shared]
        stems = {part.lower()[:_STEM] for word in own for part in words.parts(word) or [word]}
        is_central = one.coverage >= _SHARE_OF_A_PROMPT or len(stems) > 2
        if len(stems) > 1 and one.strength >= _RARE_WORDS and 4 * len(own) >= len(sentence) and is_central:
            return True
        if any(_is_name(word, text) for word in own) and (is_central or any(map(words.parts, own))):
            return True
    return one.coverage > 0.6 and len(words.keywords(text)) <= 3 * len(shared)


def _is_name(word: str, text: str) -> bool:
    """An identifier, an acronym, or a word with a capital in mid-sentence."""
    if "_" in word or word[1:] != word[1:].lower():
        return True
    return word[0].isupper() and text[: max(0, text.find(f" {word}"))][-1:].isalpha()
