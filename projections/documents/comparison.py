"""Compares two versions of a document, for `handoff diff` and for the viewer."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

Change = tuple[int, int, int, int]
"""The lines `old[first:second]` became `new[third:fourth]`."""

_CONTEXT = 2


def changes(old: Sequence[str], new: Sequence[str]) -> list[Change]:
    return [(step[1], step[2], step[3], step[4]) for hunk in _hunks(old, new) for step in hunk if step[0] != "equal"]


def unified(old: Sequence[str], new: Sequence[str], path: str) -> str:
    lines = [f"--- a/{path}", f"+++ b/{path}"]
    for hunk in _hunks(old, new):
        lines.append(f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@")
        for kind, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if kind == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += [f"+{line}" for line in new[new_start:new_end] if kind != "equal"]
    return "\n".join(lines)


def between_versions(versions: Sequence[Sequence[str]], reach: int) -> Iterator[dict[int, list[Change]]]:
    """For each version, yield its changes since the `reach` before it and since the first. The last has them all."""
    for number, new in enumerate(versions):
        nearest = 0 if number == len(versions) - 1 else number - reach
        yield {other: changes(versions[other], new) for other in range(number) if other == 0 or other >= nearest}


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[Sequence[tuple[str, int, int, int, int]]]:
    yield from SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
