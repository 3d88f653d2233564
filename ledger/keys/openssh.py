"""OpenSSH key files, which is how an operator's key is brought in and how it is kept under a passphrase.

cryptography's `serialization` is slow to import, so each function that needs it imports it.
"""

from collections.abc import Callable
from pathlib import Path

from ledger.errors import Malformed, Refused
from ledger.format.events import OPERATOR
from ledger.format.notes import Signer, VerifierKey

OPENSSH = b"-----BEGIN OPENSSH PRIVATE KEY-----"
_LARGEST = 1 << 16
_MAKE_ONE = "make one with: ssh-keygen -t ed25519"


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


def read_key_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST).strip()
    except OSError as error:
        raise Refused(f"The key file {path} cannot be read ({error.strerror}).", "put the file there") from error


def is_private(data: bytes) -> bool:
    return data.startswith((OPENSSH, b"PRIVATE+KEY+"))


def public_key(path: Path, data: bytes) -> VerifierKey:
    """An OpenSSH public key, or a verifier key, as a key of the operator's."""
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
