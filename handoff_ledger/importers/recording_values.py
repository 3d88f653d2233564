"""Making what a file said fit an event: names that the ledger allows, and text within its size limit."""

import re
from typing import Any

import orjson

from handoff_ledger.results import Json
from ledger.format.events import MACHINE, MAX_BODY_BYTES, NAME_PATTERN

NOT_STATED = "not stated"
_CUT = " [… shortened; the imported file has the rest]"


def agent_name(stated: str | None) -> str | None:
    name = re.sub("[^a-z0-9._-]+", "-", (stated or "").casefold()).strip("-._")[:40]
    return name if re.fullmatch(NAME_PATTERN, name) and name not in (MACHINE, "anyone") else None


def shortened(body: Json) -> tuple[Json, bool]:
    """The body with its longest texts and lists cut until it fits, and whether any was."""
    longest = room = MAX_BODY_BYTES * 9 // 10
    while len(orjson.dumps(body)) > room:
        longest //= 2
        body = _cut(body, longest)
    return body, longest < room


def _cut(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, longest) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item, longest) for item in value[: longest // 8]]
    return value[:longest] + _CUT if isinstance(value, str) and len(value) > longest else value
