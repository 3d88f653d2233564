"""A folder as a remote: on a shared drive, or committed to git, where any two branches merge with no conflict."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger.disk import SCRATCH_SUFFIX, replace_file, sync_folder
from ledger.errors import Unavailable
from ledger.remotes import batches
from ledger.remotes.interface import Erasure, Incoming, Push, chain_of, is_strand, require_fitting, require_ledger

# These bytes never change, or branches made by two releases would conflict.
_GIT_FILES = {
    ".gitattributes": b"* -text -filter -ident -working-tree-encoding merge=text linguist-generated\n",
    ".gitignore": f"!*\n*{SCRATCH_SUFFIX}\n".encode(),
}


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(os.path.join(self.path, folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def read(self, path: str) -> bytes:
        file = self.path / path
        return file.read_bytes() if file.is_file() else b""

    def write(self, path: str, data: bytes) -> None:
        file = self.path / path
        new_folders = [folder for folder in file.parents[:3] if not folder.exists()]
        replace_file(file, data, durable=True)
        for folder in new_folders:
            sync_folder(folder.parent)


class FolderRemote:
    def __init__(self, address: str, ledger: str | None, root: Path) -> None:
        self._path = Path(os.path.abspath(root / os.path.expanduser(address)))
        self._in_workspace = self._path.is_relative_to(os.path.abspath(root))
        self._chains = _Folder(self._path / "chains")
        self._ours = ledger
        self._place = f"The folder {self._path}"

    def ledger(self) -> str | None:
        with self._reached():
            try:
                return batches.read_marker((self._path / batches.MARKER).read_bytes(), self._place)
            except FileNotFoundError:
                return None

    def checkpoints(self) -> dict[str, bytes]:
        with self._reached():
            notes = {strand: batches.newest_checkpoint(self._strand(strand)) for strand in self._strands()}
        return {strand: note for strand, note in notes.items() if note is not None}

    def fetch(self, strand: str, start: int = 0, end: int | None = None) -> Iterator[Incoming]:
        if is_strand(strand):
            with self._reached():
                yield from batches.read_events(self._strand(strand), start, end)

    def push(self, pushes: Iterable[Push]) -> None:
        held = self.ledger()
        ledger = require_ledger(self._ours, held, self._place)
        with self._reached():
            if held is None:
                _Folder(self._path).write(batches.MARKER, f"{ledger}\n".encode())
            for name, data in _GIT_FILES.items():
                if not self._chains.read(name):
                    self._chains.write(name, data)
            for push in pushes:
                require_fitting(push, ledger)
                folder = self._strand(push.strand)
                for path, data in batches.files_to_add(folder, push):
                    folder.write(path, data)

    def erase(self, erasures: Iterable[Erasure]) -> None:
        require_ledger(self._ours, self.ledger(), self._place)
        by_chain = defaultdict(list)
        for erasure in erasures:
            by_chain[erasure.chain].append(erasure)
        with self._reached():
            for strand in self._strands():
                if wanted := by_chain.get(chain_of(strand)):
                    self._erase_from(self._strand(strand), wanted)

    def close(self) -> None:
        """Nothing is held open."""

    def _erase_from(self, folder: _Folder, erasures: list[Erasure]) -> None:
        # There is no lock on a shared drive, so another copy's erasure may overwrite ours: read it back.
        while changed := list(batches.files_after_erasing(folder, erasures)):
            for path, data in changed:
                folder.write(path, data)
                # A push that was killed may have left the same body in a scratch file.
                for scratch in (folder.path / path).parent.glob(f".*{SCRATCH_SUFFIX}"):
                    with suppress(FileNotFoundError):
                        if any(erasure.event.encode() in scratch.read_bytes() for erasure in erasures):
                            scratch.unlink()

    def _strands(self) -> list[str]:
        return sorted(filter(is_strand, self._chains.names("")))

    def _strand(self, strand: str) -> _Folder:
        return _Folder(self._chains.path / strand)

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            # A drive that is not mounted must not pass for an empty remote.
            if not self._in_workspace and not self._path.parent.is_dir():
                raise Unavailable(
                    f"{self._place} is out of reach: its parent is missing.", "mount or create it, then try again"
                )
            yield
        except OSError as error:
            raise Unavailable(
                f"{self._place} cannot be used: {error.strerror or error}.", "put that right, then try again"
            ) from error
