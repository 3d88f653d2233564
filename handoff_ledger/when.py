"""Reading WHEN: an ISO date or time, or a distance from now. A time with no zone is UTC, like every time shown."""

import re
from datetime import UTC, date, datetime, time, timedelta

from ledger.errors import Refused
from ledger.format.events import format_time

When = str | datetime

_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86400),
    **dict.fromkeys(("w", "week"), 7 * 86400),
    "month": 30 * 86400,
    "year": 365 * 86400,
}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def looks_like_id(when: When) -> bool:
    """Whether `when` is an event id. `3d` could be one, but up to three digits and a d are read as days."""
    return isinstance(when, str) and bool(re.fullmatch("(?![0-9]{1,3}d$)[0-9a-f]{1,64}", when.strip().lower()))


def parse_time(when: When, now: datetime, *, start_of_day: bool = False) -> str:
    """Convert `when` to the ledger's time format. A bare day means its end, or with `start_of_day` its start."""
    try:
        moment = when if isinstance(when, datetime) else _read(when.strip().lower(), now, start_of_day)
        return format_time(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        remedy = 'give an event id, 2026-03-04, 2026-03-04T16:40, 2h, "3 days ago" or yesterday'
        raise Refused(f'"{str(when)[:60]}" is not a date, a time or an event id.', remedy) from None


def _read(text: str, now: datetime, start_of_day: bool) -> datetime:
    if text == "now":
        return now
    if distance := re.fullmatch(r"([0-9]{1,9}|an?(?= )) ?([a-z]+?)s?(?: ago)?", text):
        if distance[2] not in _SECONDS or distance[0].endswith("ms"):
            raise ValueError(text)
        return now - timedelta(seconds=_SECONDS[distance[2]] * (int(distance[1]) if distance[1].isdigit() else 1))
    if text in _DAYS_BACK:
        day = now.astimezone(UTC).date() - timedelta(days=_DAYS_BACK[text])
    elif len(text) <= 10:
        day = date.fromisoformat(text)
    else:
        return datetime.fromisoformat(text.removesuffix(" utc").upper())
    return datetime.combine(day, time.min if start_of_day else time.max)
