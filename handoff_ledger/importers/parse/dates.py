"""Dates as people write them, to ISO 8601 text with only the precision stated. An ambiguous one stays unknown."""

import datetime
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from handoff_ledger.importers.parse.vocabulary import VOCABULARY

_MONTHS = {name: number for number, names in enumerate(VOCABULARY["dates"]["months"], 1) for name in names.split()}
_MONTH = "(?P<name>" + "|".join(sorted(_MONTHS, key=len, reverse=True)) + r")(?![a-z])\.?"
_DAY = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th|er|o)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = [
    re.compile(rf"(?<![0-9a-z]){spelling}(?!\d)", re.A)
    for spelling in (
        rf"{_YEAR}(?P<mark>[-/._])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"{_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일]",
        rf"{_YEAR}\. (?P<month>\d\d?)\. (?P<day>\d\d?)",
        # Where dots are the custom, the day always comes first.
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<second>\d\d?)(?P=mark){_YEAR}",
        rf"{_YEAR}[- /]{_MONTH}[- /]{_DAY}",
        rf"{_DAY}\.?(?: of| de)?[- /]?{_MONTH},?(?: del?)?[- /]?{_YEAR}",
        rf"{_MONTH}[- ]{_DAY},?[- ]?{_YEAR}",
        rf"{_MONTH} {_DAY} ?[-–] ?\d\d?,? {_YEAR}",
        rf"{_DAY}-{_MONTH}-(?P<year>\d\d)",
        r"(?P<first>\d\d?)/(?P<second>\d\d?)/(?P<year>\d\d)",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_YEAR}(?P<month>[01]\d)(?P<day>[0-3]\d)(?![a-f])",
        rf"{_MONTH},? {_YEAR}",
        rf"{_YEAR}-(?P<month>\d\d)(?!-)",
    )
]
_TIME = re.compile(
    r"(?:T|_|,? (?:at |[-–—] )?)(?P<hour>\d\d?)(?::|(?<=[_T]\d\d)-?)(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:\.\d+)?)?"
    r"(?!\d)(?: ?(?P<half>[ap])\.?m\b\.?)?"
    # `09:00-11:00` is a span of time; a minus starts an offset only in the fuller spellings.
    r"(?: ?(?:UTC|GMT)?(?P<offset>(?:\+|(?<! \d\d:\d\d)(?<! \d:\d\d)-)(?:0\d|1[0-4]):?[0-5]\d)"
    r"| ?(?P<utc>Z|UTC|GMT)\b(?![-+]\d))?",
    re.I | re.A,
)
_TWO_DIGITS = re.compile(r"\d\d")
_LONGEST = 400


@dataclass(frozen=True)
class WrittenDate:
    written: str
    iso: str | None
    problem: str | None = None
    """Why `iso` is None, as the end of a sentence about `written`."""


@lru_cache(8192)
def find_date(text: str) -> WrittenDate | None:
    """The first thing in a field or title that is shaped like a date."""
    text = " ".join(unicodedata.normalize("NFKC", text[:_LONGEST]).split())
    if not _TWO_DIGITS.search(text):
        return None
    # Letter by letter, so that a place in one is the same place in the other.
    lower = "".join(character.lower()[0] for character in text)
    matches = [match for spelling in _SPELLINGS if (match := spelling.search(lower))]
    if not matches:
        return None
    match = min(matches, key=lambda match: match.start())
    written = text[match.start() : match.end()]
    days = _readings(match.groupdict())
    if not days:
        return WrittenDate(written, None, "is not a day in the calendar")
    if len(days) > 1:
        return WrittenDate(written, None, f"is ambiguous ({' or '.join(days)})")
    time = _TIME.match(text, match.end()) if len(days[0]) == len("YYYY-MM-DD") else None
    if time and (clock := _clock(time)):
        return WrittenDate(written + time[0], f"{days[0]}T{clock}")
    return WrittenDate(written, days[0])


def _readings(parts: dict[str, str]) -> list[str]:
    year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
    if "first" in parts:
        pairs = {(int(parts["first"]), int(parts["second"])), (int(parts["second"]), int(parts["first"]))}
    else:
        pairs = {(_MONTHS[parts["name"]] if "name" in parts else int(parts["month"]), int(parts.get("day", 1)))}
    length = len("YYYY-MM-DD" if "day" in parts or "first" in parts else "YYYY-MM")
    readings = []
    for month, day in sorted(pairs):
        try:
            readings.append(datetime.date(year, month, day).isoformat()[:length])
        except ValueError:
            continue
    return readings


def _clock(time: re.Match[str]) -> str | None:
    hour = int(time["hour"])
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"].lower() == "p" else 0)
    if hour > 23 or int(time["minute"]) > 59 or int(time["second"] or 0) > 59:
        return None
    seconds = f":{time['second']}" if time["second"] else ""
    zone = f"{time['offset'][:3]}:{time['offset'][-2:]}" if time["offset"] else "Z" if time["utc"] else ""
    return f"{hour:02}:{time['minute']}{seconds}{zone}"
