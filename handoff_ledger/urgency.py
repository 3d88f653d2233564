"""The order in which `status` and its digest show what needs attention, where there is no room for all of it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

Finding = Mapping[str, Any]


def rank(finding: Finding, reader: str) -> int:
    """The reader's own findings come first, then anyone's, then other people's, and last the notices."""
    return {reader: 0, "anyone": 1, None: 3}.get(finding["who"], 2)


def by_urgency(findings: Sequence[Finding], reader: str) -> list[Finding]:
    """Sort by rank. Within a rank, take one of each topic in turn, so that hundreds of one cannot hide another."""
    ranks = (by_topic(one for one in findings if rank(one, reader) == place) for place in range(4))
    return [one for topics in ranks for one in chain.from_iterable(zip_longest(*topics.values())) if one]


def by_topic(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    grouped: dict[str, list[Finding]] = {}
    for one in findings:
        grouped.setdefault(one["topic"], []).append(one)
    return grouped
