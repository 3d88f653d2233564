"""Adding whole lines to the end of a text, in a way that can be undone from the text alone."""

import re


def newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def append(text: str, block: str) -> str:
    """Add `block` after a blank line. It ends in a newline only if the text did, so that `cut` can restore the text."""
    newline = newline_of(text)
    block = block.replace("\n", newline)
    if not text:
        return block + newline
    return text + newline + block + newline if text.endswith("\n") else text + 2 * newline + block


def cut(text: str, start: int, end: int) -> str:
    before, after = text[:start], text[end:]
    if not after:
        return re.sub(r"(\r?\n){1,2}\Z", "", before)
    return re.sub(r"(?<=\n)\r?\n\Z", "", before) + re.sub(r"\A\r?\n", "", after)


def between(text: str, first: str, last: str) -> tuple[int, int] | None:
    """Find the span from the line `first` to the line `last`. Raises ValueError unless each occurs once, in order."""
    starts, ends = (list(re.finditer(rf"^{re.escape(line)}(?=[ \t\r]*$)", text, re.M)) for line in (first, last))
    if not starts and not ends:
        return None
    if len(starts) != 1 or len(ends) != 1 or ends[0].start() < starts[0].start():
        raise ValueError(f"it should have one line {first} and then one line {last}")
    return starts[0].start(), ends[0].end()


def put(text: str, marks: tuple[str, str], block: str) -> str:
    """Put `block` in place of the marked lines, or else at the end."""
    if span := between(text, *marks):
        return text[: span[0]] + block.replace("\n", newline_of(text)) + text[span[1] :]
    return append(text, block)


def remove(text: str, marks: tuple[str, str]) -> str:
    return cut(text, *span) if (span := between(text, *marks)) else text
