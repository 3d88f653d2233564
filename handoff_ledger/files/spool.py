"""Somewhere to put very many files' bytes until they are wanted, so that memory stays small."""

import os
import weakref
from functools import cached_property
from pathlib import Path
from typing import IO


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, data: bytes) -> range:
        start = self._file.seek(0, os.SEEK_END)
        return range(start, start + self._file.write(data))

    def read(self, place: range) -> bytes:
        self._file.seek(place.start)
        return self._file.read(len(place))

    @cached_property
    def _file(self) -> IO[bytes]:
        """It has no name, so that nothing is left of it even after a kill."""
        import tempfile

        file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file
