"""Undoing what rendering adds to an entry: its attribution, its flags and its escapes."""

import re
from itertools import accumulate, islice
from typing import Any

from handoff_ledger.importers.found import State
from handoff_ledger.importers.parse.vocabulary import STATE_MARKS
from projections.documents.footer import normalise, read_footer

_SIGNED = re.compile(
    r"(?:\[ORIGIN: ◌ — needs attribution\] )?\[(?:imported, author unknown|(?:imported, attributed to )?"
    r"(?P<author>[\w.-]{1,40}))(?:, automatic)? \| (?P<date>[\d: -]{10,16}|undated)(?: \| (?P<state>[^\[\]|]{1,60}))?\]"
    r" `(?P<origin>[0-9a-f]{8})`(?: ⚠ [^\[\]]{0,400})?\s*$"
)
_ESCAPE = re.compile(
    r"(?P<code>(?<![\\`])`[^`|\n]+`)|\\\\\\(?P<bar>\|)|\\(?P<mark>[!-/:-@\[-`{-~])|&(?P<name>lt|gt|amp);"
)
_EVIDENCE = re.compile(r" \((?=(?:captured|pinned|typed evidence): |checked by [\w.-]{1,40}; )")
_ENTITIES = {"lt": "<", "gt": ">", "amp": "&"}


def signature(line: str) -> tuple[str, dict[str, Any], str] | None:
    """The text before an attribution, the fields of a `FoundEntry` that it gives, and its last part."""
    match = _SIGNED.search(line, max(0, len(line) - 700))
    if match is None:
        return None
    date = None if match["date"] == "undated" else match["date"].replace(" ", "T") + "Z" * (":" in match["date"])
    signed = {"author": match["author"], "date": date, "origin": match["origin"]}
    return line[: match.start()].rstrip(), signed, match["state"] or ""


def without_evidence(text: str) -> tuple[str, str | None]:
    """A statement, and the evidence in brackets that ends it."""
    openings = list(islice(_EVIDENCE.finditer(text), 20)) if text.endswith(")") else []
    if not openings:
        return text, None
    # The statement may have such brackets of its own, which close before the end.
    start = next((one for one in openings if _stays_open(text[one.end() : -1])), openings[-1])
    return text[: start.start()], text[start.end() : -1].removeprefix("typed evidence: ")


def _stays_open(inside: str) -> bool:
    return min(accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", inside)), default=0) >= 0


def state_of(marked: str) -> State:
    return next((state for mark, state in STATE_MARKS.items() if mark in marked), "reported")


def unescaped(text: str) -> str:
    """A rendered text as its author wrote it."""
    return _ESCAPE.sub(lambda one: one["code"] or one["bar"] or one["mark"] or _ENTITIES[one["name"]], text)


def generator_in(data: bytes) -> str | None:
    footer = read_footer(normalise(data))
    return footer.ledger if footer else None
