"""Reads a transcript whose messages the host changes in place: a single JSON document, or rows of a database.

A position is a message's time in microseconds, plus a count of its facts. A count of messages would not do: the last
message grows, and after an undo new messages take the places of deleted ones. A *fact* is a piece of a message that
the host will not change again, so the digest covers the facts alone.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.transcripts.builder import TurnBuilder
from handoff_ledger.transcripts.lines import parsed
from handoff_ledger.transcripts.turns import Transcript, Turn
from handoff_ledger.transcripts.values import Record
from ledger.errors import TooLarge

LARGEST_DOCUMENT = 64 << 20
_LAST_MILLISECOND = 1 << 43


def read_document(path: Path) -> Record:
    """Return the JSON object that is the whole of a file, or an empty one if it is not, as while it is written."""
    found = path.stat()
    if found.st_size > LARGEST_DOCUMENT:
        raise TooLarge(
            f"{path} is a single JSON document of over {LARGEST_DOCUMENT >> 20} MiB, which is the limit.",
            "open the session in a current release of its host, then run: handoff import --sessions",
        )
    return _parsed_file(path, found.st_size, found.st_mtime_ns)


@lru_cache(maxsize=1)
def _parsed_file(path: Path, *_version: int) -> Record:
    return parsed(path.read_bytes()) or {}


class MessagesTranscript(Transcript):
    @abstractmethod
    def messages(self, since: int) -> Iterable[tuple[object, Record]]:
        """Yield each message with its time in milliseconds. Those before `since` may be left out."""

    @abstractmethod
    def facts(self, message: Record) -> list[object]:
        """Return a message's facts. As the message grows, the list may only get longer."""

    @abstractmethod
    def read(self, record: Record, turn: TurnBuilder) -> bool:
        """Tell `turn` what the message says. Return False if its type is unknown."""

    def turns(self, start: int = 0) -> Iterator[Turn]:
        turn = TurnBuilder(self.folder)
        self.position, self.skipped = start, 0
        for begins, facts, message in self._placed(start):
            if begins >= start:
                self.position = begins + len(facts)
                turn.at(begins, self.position)
                self.skipped += not self.read(message, turn)
                yield from turn.take()
        turn.close()
        yield from turn.take()

    def digest(self, start: int, end: int) -> str:
        digest = sha256()
        for begins, facts, _ in self._placed(start):
            if begins >= end:
                break
            for fact in facts[max(0, start - begins) : end - begins]:
                digest.update(orjson.dumps(fact))
        return digest.hexdigest()

    def _placed(self, start: int) -> Iterator[tuple[int, list[object], Record]]:
        end = 0
        for time, message in self.messages(start // 1000):
            begins = max(end, time * 1000) if isinstance(time, int) and time < _LAST_MILLISECOND else end
            facts = self.facts(message)
            end = begins + len(facts)
            yield begins, facts, message
