"""Streams a transcript that has one JSON object on each line."""

from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.transcripts.builder import TurnBuilder
from handoff_ledger.transcripts.turns import Transcript, Turn
from handoff_ledger.transcripts.values import Record

LONGEST_LINE = 16 << 20
_CHUNK = 1 << 16


def read_lines(path: Path, start: int = 0) -> Iterator[tuple[int, int, Record | None]]:
    """Yield each line's start, end and record, which is None if the line is too long or is not a JSON object.

    Blank lines are left out, and so is a last line that the host has not finished writing.
    """
    with path.open("rb", buffering=_CHUNK) as file:
        end = file.seek(start)
        while line := file.readline(LONGEST_LINE):
            start, end, record = end, end + len(line), None
            if len(line) < LONGEST_LINE:
                record = parsed(line)
            else:
                while not line.endswith(b"\n") and (line := file.readline(_CHUNK)):
                    end += len(line)
            if record is not None or (line.endswith(b"\n") and end - start > 2):
                yield start, end, record


def parsed(data: bytes) -> Record | None:
    try:
        record = orjson.loads(data)
    except orjson.JSONDecodeError:
        import json

        # orjson refuses a byte order mark, bytes that are not UTF-8, and the half of an emoji that a host cut in two.
        try:
            record = json.loads(data.removeprefix(BOM_UTF8).decode(errors="replace"))
            record = orjson.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return None
    return record if isinstance(record, dict) else None


class LinesTranscript(Transcript):
    branch = ""
    """The branch on which the session began, for a host that does not repeat it in each turn."""

    @abstractmethod
    def read(self, record: Record, turn: TurnBuilder) -> bool:
        """Tell `turn` what the record says. Return False if its type is unknown."""

    def turns(self, start: int = 0) -> Iterator[Turn]:
        turn = TurnBuilder(self.folder, self.branch)
        self.position, self.skipped = start, 0
        for begins, ends, record in read_lines(self.path, start):
            self.position = ends
            if record is None:
                self.skipped += 1
                continue
            turn.at(begins, ends, record.get("timestamp"))
            self.skipped += not self.read(record, turn)
            if turn.over:
                yield from turn.take()
        turn.close()
        yield from turn.take()

    def digest(self, start: int, end: int) -> str:
        digest = sha256()
        with self.path.open("rb") as file:
            file.seek(start)
            while start < end and (chunk := file.read(min(_CHUNK, end - start))):
                digest.update(chunk)
                start += len(chunk)
        return digest.hexdigest()
