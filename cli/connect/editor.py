"""Applying additions to the files of a project, and giving those files back as they were.

An addition is removed by its own inverse, which works in any clone and after any edit. That cannot tell an empty file,
folder or object that the user had from one that we made, so in those cases alone a receipt keeps what was there.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cli.connect.additions import Addition
from handoff_ledger.errors import TooLarge
from handoff_ledger.files import read_limited, replace_file, size_in_words

_MAX_BYTES = 4 << 20
_BOM = "\ufeff"


class Editor:
    """Edits a project's files. For one that it must leave alone, it raises ValueError or OSError, changing nothing."""

    def __init__(self, root: Path, local: Path, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.root = root
        self.receipts = local / "connect"

    def target(self, path: str) -> Path:
        """Follow links to the real file. One that leaves the project is refused: a stranger may have committed it."""
        target = Path(os.path.realpath(self.root / path))
        if not target.is_relative_to(self.root) or ".git" in target.relative_to(self.root).parts:
            raise ValueError("it is a link that leads out of the project's files")
        return target

    def text(self, path: str) -> str:
        return _split(_read(self.target(path)))[1]

    def add(self, path: str, additions: Sequence[Addition]) -> bool:
        target = self.target(path)
        original = _read(target)
        mark, before = _split(original)
        after = before
        for addition in additions:
            after = addition.add(after)
        if after == before:
            return False
        if original is not None and not os.access(target, os.W_OK):
            raise ValueError("it is read-only")
        if self.dry_run:
            return True
        undone = _without(after, additions)
        if original is not None and _without(before, additions) == before and (undone != before or not before):
            replace_file(self._receipt(target, undone), original, mode=0o600)
        folder = next(above for above in target.parents if above.is_dir())
        if not any(folder.iterdir()):
            replace_file(self._receipt(folder, ""), b"")
        _write(target, _encode(mark + after))
        return True

    def remove(self, path: str, additions: Sequence[Addition]) -> bool:
        target = self.target(path)
        mark, before = _split(_read(target))
        after = _without(before, additions)
        if after == before:
            return False
        receipt = self._receipt(target, after)
        if receipt.exists():
            _write(target, read_limited(receipt))
        elif after:
            _write(target, _encode(mark + after))
        else:
            target.unlink()
            self._remove_if_ours(target.parent)
        for spent in self.receipts.glob(f"{_digest(str(target))}-*"):
            spent.unlink()
        return True

    def _remove_if_ours(self, folder: Path) -> None:
        with suppress(OSError):
            while folder != self.root and not any(folder.iterdir()):
                if (receipt := self._receipt(folder, "")).exists():
                    receipt.unlink()
                    return
                folder.rmdir()
                folder = folder.parent

    def _receipt(self, target: Path, undone: str) -> Path:
        """A receipt's path. It includes a hash of what removal leaves, so a later edit by the user is never undone."""
        return self.receipts / f"{_digest(str(target))}-{_digest(undone)}"


def _without(text: str, additions: Sequence[Addition]) -> str:
    for addition in reversed(additions):
        text = addition.remove(text)
    return text


def _read(target: Path) -> bytes | None:
    try:
        if not stat.S_ISREG(target.stat().st_mode):
            raise ValueError("it is not a plain file")
        return read_limited(target, _MAX_BYTES)
    except TooLarge:
        raise ValueError(f"it is over the size limit of {size_in_words(_MAX_BYTES)}") from None
    except FileNotFoundError:
        return None


def _split(data: bytes | None) -> tuple[str, str]:
    """The byte order mark and the text. Bytes that are not UTF-8 pass through."""
    text = (data or b"").decode(errors="surrogateescape")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text")
    return (_BOM, text[1:]) if text.startswith(_BOM) else ("", text)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _digest(text: str) -> str:
    return sha256(_encode(text)).hexdigest()[:24]


def _write(target: Path, data: bytes) -> None:
    if not target.exists():
        replace_file(target, data)
        return
    if not os.access(target, os.W_OK):
        raise ValueError("it is read-only")
    mode = stat.S_IMODE(target.stat().st_mode)
    replace_file(target, data, durable=True, mode=mode)
    target.chmod(mode)
