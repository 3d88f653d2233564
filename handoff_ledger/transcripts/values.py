"""Takes values out of a host's records. No host promises a format, so a value of another type counts as absent."""

import re
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]

_OUR_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", re.ASCII)


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def fields(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def records(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def joined(content: object) -> str:
    """Return the text of a message's content, which is text or a list of blocks."""
    if isinstance(content, str):
        return content
    found = []
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and (words := block.get("text")) and isinstance(words, str):
            found.append(words)
    return "\n".join(found)


def time_of(value: object) -> str:
    """Return an ISO 8601 time, or milliseconds since 1970, as the ledger writes times. Anything else gives ""."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            if _OUR_TIME.fullmatch(value):
                return value
        elif isinstance(value, int | float):
            moment = datetime.fromtimestamp(value / 1000, UTC)
        else:
            return ""
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat(timespec="milliseconds")[:23] + "Z"
    except (ValueError, OverflowError, OSError):
        return ""
