"""C2SP checkpoints (c2sp.org/tlog-checkpoint): a machine's signed statement of its chain's size and Merkle root."""

import re
from typing import NamedTuple

from ledger.errors import Malformed
from ledger.format.notes import Note, Signer, VerifierKey, from_base64, parse_signatures, to_base64

MAX_CHECKPOINT_BYTES = 256 << 10
"""Room for the 16 post-quantum signatures that C2SP asks a verifier to accept."""

_TEXT = re.compile(rb"handoff-ledger/([0-9a-f]{64})/([0-9a-f]{32})\n([1-9][0-9]{0,15})\n([A-Za-z0-9+/]{43}=)\n")


class Checkpoint(NamedTuple):
    ledger: str
    chain: str
    size: int
    root: bytes
    note: bytes

    def signed_by(self, machine: VerifierKey) -> bool:
        """Whether the key has signed, and no line in its name and id is false. Other keys' lines are ignored."""
        return bool(own := self._signatures_of(machine)) and all(map(machine.signed, own))

    def without_cosignatures(self, machine: VerifierKey) -> "Checkpoint":
        """The checkpoint as its machine wrote it. Check `signed_by` first."""
        return self._replace(note=self._signatures_of(machine)[0].encode())

    def _signatures_of(self, key: VerifierKey) -> list[Note]:
        return [one for one in parse_signatures(self.note) if (one.signer, one.key_id) == (key.name, key.key_id)]


def sign_checkpoint(machine: Signer, ledger: str, chain: str, size: int, root: bytes) -> Checkpoint:
    text = f"handoff-ledger/{ledger}/{chain}\n{size}\n{to_base64(root)}\n"
    return Checkpoint(ledger, chain, size, root, machine.sign(text.encode()))


def parse_checkpoint(note: bytes) -> Checkpoint:
    """Read a checkpoint's fields. This checks its form, not its signature."""
    if len(note) > MAX_CHECKPOINT_BYTES:
        raise Malformed(f"The checkpoint is over {MAX_CHECKPOINT_BYTES >> 10} KiB.")
    match = _TEXT.fullmatch(parse_signatures(note)[0].text)
    if not match:
        raise Malformed("It is not a Handoff Ledger checkpoint.")
    ledger, chain, size, root = (field.decode() for field in match.groups())
    return Checkpoint(ledger, chain, int(size), from_base64(root), note)


def checkpoint_in(note: bytes | None) -> Checkpoint | None:
    """As `parse_checkpoint`, but a note that is missing or damaged gives None."""
    try:
        return parse_checkpoint(note or b"")
    except Malformed:
        return None
