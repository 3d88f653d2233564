"""A folder as a remote: on a shared drive, or committed to git, where any two branches merge with no conflict."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ledger.disk import SCRATCH_SUFFIX, move_over, replace_file, sync_folder
from ledger.errors import Unavailable
from ledger.remotes import batches
from ledger.remotes.interface import (
    MAX_FILE_BYTES,
    Erasure,
    Incoming,
    Offer,
    OnSkip,
    Push,
    Unreadable,
    chain_of,
    is_strand,
    require_fitting,
    require_ledger,
    too_large,
)

# These bytes never change, or branches made by two releases would conflict.
_GIT_FILES = {
    ".gitattributes": b"* -text -filter -ident -working-tree-encoding merge=text linguist-generated\n",
    ".gitignore": f"!*\n*{SCRATCH_SUFFIX}\n".encode(),
}


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = os.path.join(path, "")

    def names(self, folder: str) -> list[str]:
        with self._opening(folder), os.scandir(self.place + folder) as entries:
            return batches.at_most_max_names((entry.name for entry in entries), self.place + folder)
        return []

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        with self._opening(path):
            found = os.stat(name := self.place + path)
            if not stat.S_ISREG(found.st_mode):  # opening a pipe would wait for ever
                return b""
            if found.st_size > limit:
                raise too_large(name, limit)
            with open(name, "rb") as file:
                # Another copy may have replaced the file since.
                return file.read(min(os.fstat(file.fileno()).st_size, limit))
        return b""

    def set_aside(self, file: Path) -> None:
        with suppress(FileNotFoundError):
            move_over(file, file.with_name(f"set-aside-{os.urandom(4).hex()}-{file.name[:100]}"))

    @contextmanager
    def _opening(self, path: str) -> Iterator[None]:
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                yield
        except OSError as error:
            raise Unreadable(self.place + path, f"cannot be read: {error.strerror}", is_closed=True) from error

    def write(self, path: str, data: bytes) -> None:
        file = self.path / path
        # Junk may have the name of this file, or of a folder on the way to it.
        for folder in file.parents[: path.count("/")]:
            if os.path.lexists(folder) and not folder.is_dir():
                self.set_aside(folder)
        if file.is_dir():
            self.set_aside(file)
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
            if marked := batches.read_marker(_Folder(self._path)):
                return marked
            try:
                (self._path / batches.MARKER).lstat()
            except FileNotFoundError:
                return None
            # Another copy may have made the marker since we looked.
            return batches.read_marker(_Folder(self._path)) or batches.ledger_without_marker(
                map(self._strand, self._strands()), self._place
            )

    def checkpoints(self) -> dict[str, bytes]:
        with self._reached():
            return batches.first_offers(self._strands(), self._strand)

    def offers(self, strand: str) -> Iterator[Offer]:
        return batches.offers(self._strand(strand))

    def set_aside(self, strand: str, offers: Sequence[Offer]) -> None:
        require_ledger(self._ours, self.ledger(), self._place)
        folder = self._strand(strand)
        with self._reached():
            for offer in offers:
                folder.set_aside(folder.path / offer.key)

    def fetch(
        self, strand: str, start: int = 0, end: int | None = None, skipped: OnSkip = lambda _: None
    ) -> Iterator[Incoming]:
        if is_strand(strand):
            with self._reached():
                yield from batches.read_events(self._strand(strand), start, end, skipped)

    def push(self, pushes: Iterable[Push]) -> None:
        ledger = require_ledger(self._ours, self.ledger(), self._place)
        with self._reached():
            if not batches.read_marker(top := _Folder(self._path)):
                top.write(batches.MARKER, f"{ledger}\n".encode())
            for name, data in _GIT_FILES.items():
                if not batches.read_or_empty(self._chains, name):
                    top.write(f"chains/{name}", data)
            failures: list[Exception] = []
            for push in pushes:
                require_fitting(push, ledger)
                try:
                    for path, data in batches.files_to_add(self._strand(push.strand), push):
                        top.write(f"chains/{push.strand}/{path}", data)
                except (PermissionError, Unreadable) as failure:  # one closed folder must not hold up the others
                    failures.append(failure)
            if failures:
                raise failures[0]

    def erase(self, erasures: Iterable[Erasure]) -> None:
        require_ledger(self._ours, self.ledger(), self._place)
        by_chain = defaultdict(list)
        for erasure in erasures:
            by_chain[erasure.chain].append(erasure)
        unread: dict[str, Unreadable] = {}
        with self._reached():
            for strand in self._strands():
                if wanted := by_chain.get(chain_of(strand)):
                    try:
                        self._erase_from(self._strand(strand), wanted, unread)
                    except Unreadable as failure:
                        unread[strand] = failure
        if first := next(iter(unread.values()), None):
            raise Unavailable(
                f"It may still hold redacted text. {first.message}", f"{first.remedy}, then: handoff sync"
            )

    def close(self) -> None:
        """Nothing is held open."""

    def _erase_from(self, folder: _Folder, erasures: list[Erasure], unread: dict[str, Unreadable]) -> None:
        # There is no lock on a shared drive, so another copy's erasure may overwrite ours: read it back.
        while changed := list(batches.files_after_erasing(folder, erasures, unread.__setitem__)):
            for path, data in changed:
                folder.write(path, data)
                # A push that was killed may have left the same body in a scratch file.
                for scratch in (folder.path / path).parent.glob(f".*{SCRATCH_SUFFIX}"):
                    held = batches.read_or_empty(_Folder(scratch.parent), scratch.name)
                    if any(erasure.event.encode() in held for erasure in erasures):
                        scratch.unlink(missing_ok=True)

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
            where = f" ({os.path.dirname(error.filename)})" if error.filename else ""
            raise Unavailable(
                f"{self._place} cannot be used: {error.strerror or error}{where}.", "put that right, then try again"
            ) from error
