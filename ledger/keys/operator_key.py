"""This machine's key for the operator. `operator.key` holds it plain or encrypted, or names a file of the user's.

Encrypted keys and the user's own are OpenSSH key files. cryptography's `serialization` is slow to import, so each
function that needs it imports it.
"""

import os
from collections.abc import Callable
from pathlib import Path

from ledger.disk import MAX_KEY_BYTES, move_over, read_limited, replace_file, sync_folder
from ledger.errors import Malformed, Refused
from ledger.format.events import OPERATOR
from ledger.format.notes import Signer, VerifierKey
from ledger.keys.keyring import make_keys_folder

OPENSSH = b"-----BEGIN OPENSSH PRIVATE KEY-----"
_MAKE_ONE = "make one with: ssh-keygen -t ed25519"
_POINTER = b"FILE+"


class Unlocker:
    """Asks for a key file's passphrase at most once, and only if the file has one."""

    def __init__(self) -> None:
        self.ask: Callable[[Path], str] | None = None
        self._opened: dict[bytes, Signer] = {}

    def open(self, path: Path, data: bytes) -> Signer:
        if data not in self._opened:
            self._opened[data] = self._load(path, data) if data.startswith(OPENSSH) else _own_format(path, data)
        return self._opened[data]

    def encrypt(self, signer: Signer, passphrase: str) -> bytes:
        from cryptography.hazmat.primitives import serialization as forms

        encryption = forms.BestAvailableEncryption(_encoded(passphrase))
        data = signer.private.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, encryption).strip()
        self._opened[data] = signer
        return data

    def _load(self, path: Path, data: bytes) -> Signer:
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import load_ssh_private_key

        try:
            try:
                key = load_ssh_private_key(data, None)
            except (TypeError, ValueError) as error:
                if "password" not in str(error):  # its class differs between releases of cryptography
                    raise Refused(f"The key file {path} is damaged.", "put it back from a backup") from None
                key = load_ssh_private_key(data, self._passphrase(path))
        except (TypeError, ValueError):
            raise Refused(f"That is not the passphrase of {path}.", "try again") from None
        except UnsupportedAlgorithm as error:
            raise Refused(f"The key in {path} cannot be used: {error}", _MAKE_ONE) from None
        if not isinstance(key, Ed25519PrivateKey):
            raise Refused(f"{path} is not an Ed25519 key.", _MAKE_ONE)
        return Signer(OPERATOR, key.private_bytes_raw())

    def _passphrase(self, path: Path) -> bytes:
        if self.ask is None:
            raise Refused(f"The operator's key, {path}, needs its passphrase.", "run the command in a terminal")
        return _encoded(self.ask(path))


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
        """Load the key if it is valid. The staged key is tried too, in case a rotation was killed after its commit."""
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
            "run it where one is held, or: handoff key use FILE  (if every key is lost, tell the operator)",
        )

    def set_aside(self) -> None:
        kept = self.path.with_name(f"operator.{os.urandom(4).hex()}.old")
        replace_file(kept, read_limited(self.path), durable=True, mode=0o600)

    def stage(self, content: bytes) -> None:
        """Save a key before the event that lists it commits, so that a crash cannot lose it."""
        make_keys_folder(self.path.parent)
        replace_file(self._staged, content + b"\n", durable=True, mode=0o600)

    def promote(self) -> None:
        move_over(self._staged, self.path)
        sync_folder(self.path.parent)


def pointer_to(file: Path) -> bytes:
    """Return contents for `operator.key` that name the user's key file, so that their key is never copied."""
    return _POINTER + os.fsencode(file)


def _target(data: bytes) -> Path | None:
    return Path(os.fsdecode(data.removeprefix(_POINTER))) if data.startswith(_POINTER) else None


def read_key_file(path: Path) -> bytes:
    try:
        return read_limited(path, MAX_KEY_BYTES, "put the real key file there, or name another").strip()
    except OSError as error:
        raise Refused(f"The key file {path} cannot be read ({error.strerror}).", "put the file there") from error


def is_private(data: bytes) -> bool:
    return data.startswith((OPENSSH, b"PRIVATE+KEY+"))


def public_key(path: Path, data: bytes) -> VerifierKey:
    """Parse an operator's public key, written as OpenSSH or a signed note writes one."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    try:
        if data.startswith(f"{OPERATOR}+".encode()):
            return VerifierKey.parse(data.decode())
        key = load_ssh_public_key(data) if data.startswith(b"ssh-ed25519 ") else None
    except (ValueError, Malformed, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise Refused(f"{path} is not an OpenSSH Ed25519 key.", _MAKE_ONE)
    return VerifierKey(OPERATOR, key.public_bytes_raw())


def _own_format(path: Path, data: bytes) -> Signer:
    try:
        signer = Signer.parse(data.decode("ascii", errors="replace"))
    except Malformed:
        signer = None
    if signer is None or signer.verifier.name != OPERATOR:
        raise Refused(
            f"{path} is damaged, or is not a private key that the operator can use.",
            "put it back from a backup, or name an OpenSSH Ed25519 private key",
        )
    return signer


def _encoded(passphrase: str) -> bytes:
    return passphrase.encode(errors="surrogateescape")
