"""This machine's key for the operator. `operator.key` holds it plain or encrypted, or names a file of the user's."""

import os
from collections.abc import Callable
from pathlib import Path

from ledger.disk import move_over, replace_file, sync_folder
from ledger.errors import Refused
from ledger.format.notes import Signer
from ledger.keys.openssh import OPENSSH, Unlocker, read_key_file

_POINTER = b"FILE+"


class OperatorKey:
    def __init__(self, folder: Path, unlocker: Unlocker) -> None:
        self.path = folder / "operator.key"
        self._staged = folder / "operator.next"
        self._unlocker = unlocker

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_encrypted(self) -> bool:
        return self.exists() and read_key_file(self.path).startswith(OPENSSH)

    def kept_elsewhere(self) -> Path | None:
        return _target(read_key_file(self.path)) if self.exists() else None

    def find(self, is_valid: Callable[[str], bool]) -> Signer | None:
        """A rotation that was cut off after its commit has left the valid key staged, so that one is tried too."""
        for path in filter(os.path.exists, (self.path, self._staged)):
            data = read_key_file(path)
            target = _target(data)
            signer = self._unlocker.open(target, read_key_file(target)) if target else self._unlocker.open(path, data)
            if is_valid(str(signer.verifier)):
                if path == self._staged and os.access(path.parent, os.W_OK):
                    self.promote()
                return signer
        return None

    def require(self, is_valid: Callable[[str], bool]) -> Signer:
        if signer := self.find(is_valid):
            return signer
        raise Refused(
            "This machine's key for the operator was revoked, or was never listed."
            if self.exists()
            else "This machine does not hold the operator's key for this ledger.",
            "run it where one is held, or: handoff key use FILE  (if every key is lost: handoff init --new)",
        )

    def set_aside(self) -> None:
        kept = self.path.with_name(f"operator.{os.urandom(4).hex()}.old")
        replace_file(kept, self.path.read_bytes(), durable=True, mode=0o600)

    def stage(self, content: bytes) -> None:
        """Save a key before the event that lists it commits, so that a crash cannot lose it."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(self._staged, content + b"\n", durable=True, mode=0o600)

    def promote(self) -> None:
        move_over(self._staged, self.path)
        sync_folder(self.path.parent)


def pointer_to(file: Path) -> bytes:
    """The user's own key is not copied, so that it stays where they guard it."""
    return _POINTER + os.fsencode(file)


def _target(data: bytes) -> Path | None:
    return Path(os.fsdecode(data.removeprefix(_POINTER))) if data.startswith(_POINTER) else None
