"""C2SP signed notes (c2sp.org/signed-note), signed with Ed25519.

    the text, ending in a newline
    (an empty line)
    — NAME base64(4-byte key id ‖ signature)

A checkpoint may have more signature lines, such as a witness's. An event may not, and no base64 may be other than
canonical, because an event's id is the hash of its whole note: a second spelling would be a second id.
"""

import re
from binascii import a2b_base64, b2a_base64
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from ledger.errors import Malformed

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

MAX_SIGNATURES = 100
"""As in Go's sumdb/note. C2SP asks for at least 16."""

_ED25519 = b"\x01"
_DASH = "— ".encode()
_SECRET_PREFIX = "PRIVATE+KEY+"
_CONTROLS = bytes(set(range(32)) - {10})
_KEY_NAME = re.compile(r"[^\s+\x00-\x1f]+")


def to_base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def from_base64(text: str) -> bytes:
    try:
        data = a2b_base64(text, strict_mode=True)
    except ValueError as error:
        raise Malformed("It is not base64.") from error
    if to_base64(data) != text:
        raise Malformed("The base64 is not in canonical form.")
    return data


class Note(NamedTuple):
    text: bytes
    signer: str
    key_id: bytes
    signature: bytes

    def encode(self) -> bytes:
        return self.text + f"\n— {self.signer} {to_base64(self.key_id + self.signature)}\n".encode()


def parse_note(note: bytes) -> Note:
    """Split a note that has one Ed25519 signature into its parts. This checks its form, not its signature."""
    parts, *others = parse_signatures(note)
    if others:
        raise Malformed("The note has more than one signature line.")
    if len(parts.signature) != 64:
        raise Malformed("The note's signature line is not an Ed25519 signature.")
    return parts


def parse_signatures(note: bytes) -> list[Note]:
    """Split a note into one `Note` for each signature line, whatever its algorithm."""
    text, blank, lines = note.rpartition(b"\n\n")
    if not blank or not lines.endswith(b"\n") or note.translate(None, _CONTROLS) != note:
        raise Malformed("It is not a signed note.")
    if lines.count(b"\n") > MAX_SIGNATURES:
        raise Malformed(f"The note has more than {MAX_SIGNATURES} signature lines.")
    try:
        note.decode()
    except UnicodeDecodeError as error:
        raise Malformed("The note is not UTF-8.") from error
    found = []
    for line in lines.splitlines():
        if not line.startswith(_DASH):
            raise Malformed("It is not a signed note.")
        signer, _, encoded = line[len(_DASH) :].decode().partition(" ")
        signed = from_base64(encoded)
        if len(signed) <= 4 or not _KEY_NAME.fullmatch(signer):
            raise Malformed("A signature line needs a name, a key id and a signature.")
        found.append(Note(text + b"\n", signer, signed[:4], signed[4:]))
    return found


class VerifierKey:
    """A named public key, written `name+hex(key id)+base64(0x01 ‖ public key)`."""

    def __init__(self, name: str, public: bytes) -> None:
        self.name = name
        self.public = public
        self.key_id = sha256(name.encode() + b"\n" + _ED25519 + public).digest()[:4]
        self._text = f"{name}+{self.key_id.hex()}+{to_base64(_ED25519 + public)}"
        self._loaded: Ed25519PublicKey | None = None

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        key = cls(*_split_key(text))
        if str(key) != text:
            raise Malformed("The key's id does not match the key.")
        return key

    def __str__(self) -> str:
        return self._text

    def signed(self, note: Note) -> bool:
        if note.signer != self.name or note.key_id != self.key_id:
            return False
        if self._loaded is None:
            # Imported here, so that a command that only reads does not load cryptography.
            from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

            self._loaded = Ed25519PublicKey.from_public_bytes(self.public)
        try:
            self._loaded.verify(note.signature, note.text)
        except _invalid_signature():
            return False
        return True


class Signer:
    """A named private key. With no seed, a new one."""

    def __init__(self, name: str, seed: bytes | None = None) -> None:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        self.private = Ed25519PrivateKey.generate() if seed is None else Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(name, self.private.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, secret: str) -> "Signer":
        if not secret.startswith(_SECRET_PREFIX):
            raise Malformed("It is not a private key.")
        signer = cls(*_split_key(secret.removeprefix(_SECRET_PREFIX)))
        if signer.secret() != secret:
            raise Malformed("The key's id does not match the key.")
        return signer

    def secret(self) -> str:
        """The key as Go's sumdb/note writes a signer key."""
        seed = to_base64(_ED25519 + self.private.private_bytes_raw())
        return f"{_SECRET_PREFIX}{self.verifier.name}+{self.verifier.key_id.hex()}+{seed}"

    def sign(self, text: bytes) -> bytes:
        return Note(text, self.verifier.name, self.verifier.key_id, self.private.sign(text)).encode()


def _invalid_signature() -> type[Exception]:
    from cryptography.exceptions import InvalidSignature

    return InvalidSignature


def _split_key(text: str) -> tuple[str, bytes]:
    parts = text.split("+", 2)  # the base64 may hold more plus signs
    if len(parts) != 3 or not _KEY_NAME.fullmatch(parts[0]) or not parts[0].isprintable():
        raise Malformed("A key is written NAME+ID+BASE64.")
    key = from_base64(parts[2])
    if len(key) != 33 or key[:1] != _ED25519:
        raise Malformed("It is not an Ed25519 key.")
    return parts[0], key[1:]
