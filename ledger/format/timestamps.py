"""The text of a moment, for a writer that reads its clock many times in a millisecond."""

from datetime import UTC, datetime, timedelta

from ledger.format.events import format_time


class Timestamps:
    def __init__(self) -> None:
        self._start = self._end = datetime.fromtimestamp(0, UTC)
        self._text = ""

    def of(self, moment: datetime) -> str:
        """What `format_time` gives."""
        if moment.tzinfo is not UTC:
            return format_time(moment)
        if not self._start <= moment < self._end:
            self._start, self._text = moment, format_time(moment)
            self._end = moment + timedelta(0, 0, 1000 - moment.microsecond % 1000)
        return self._text
