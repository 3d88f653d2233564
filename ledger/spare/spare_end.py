"""Adding a transaction's events to the spare copy from memory, where that copy ends as the chain did before them."""

from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Event
from ledger.small_io import append_after, ends_with, holds, overwrite_small
from ledger.spare.files import BATCH, FolderRemote, append_lines, body_line, note_line
from ledger.spare.spare_lines import body_lines, note_lines

_MOST_BYTES_HELD = 4 << 20


class SpareEnd:
    """A chain's end in the spare copy, whose anchor was `checkpoint` when this was made."""

    def __init__(self, spare: FolderRemote, checkpoint: Checkpoint, tip: Event) -> None:
        self._spare = spare
        self._chain = tip.chain
        self._anchor_file = spare.checkpoint_file(tip.chain)
        self._checkpoint = checkpoint
        self._last_body, self._last_note = body_line(tip), note_line(tip)
        self._turn_to(tip.seq)
        self._held: list[tuple[int, bytes, bytes, bytes, bytes]] = []
        self._bytes_held = 0

    def is_unchanged(self) -> bool:
        size = self._checkpoint.size
        if size % BATCH == 0 and self._spare.holds_beyond(self._chain, size):
            return False
        return holds(self._anchor_file, self._checkpoint.note) and ends_with(self._notes, self._last_note)

    def hold(self, event: Event) -> bool:
        """Keep the chain's next event for `push`. False if it, and so the transaction, must go by the database."""
        body = event.body or b""
        self._held.append((event.seq, event.id.encode(), event.note, body, event.salt or b""))
        self._bytes_held += len(event.note) + len(body)
        # A redaction may erase, from the database, a body that is held here.
        return self._bytes_held < _MOST_BYTES_HELD and "attachments" not in event.header and event.type != "redaction"

    def push(self, checkpoint: Checkpoint) -> bool:
        """Write what `FolderRemote.push` would, in its order. False, and of no more use, if a file ends otherwise."""
        seqs, ids, signed, contents, salts = zip(*self._held, strict=True)
        bodies, notes = body_lines(seqs, ids, salts, contents), note_lines(seqs, signed)
        self._held, self._bytes_held = [], 0
        room = -self._checkpoint.size % BATCH
        if not append_after(self._bodies, self._last_body, b"".join(bodies[:room])):
            return False
        if not append_after(self._notes, self._last_note, b"".join(notes[:room])):
            return False
        for first in range(room, len(notes), BATCH):
            self._turn_to(self._checkpoint.size + first)
            append_lines(self._bodies, bodies[first : first + BATCH])
            append_lines(self._notes, notes[first : first + BATCH])
        overwrite_small(self._anchor_file, checkpoint.note)
        self._checkpoint, self._last_body, self._last_note = checkpoint, bodies[-1], notes[-1]
        return True

    def _turn_to(self, seq: int) -> None:
        self._bodies = self._spare.batch_file(self._chain, seq, ".bodies")
        self._notes = self._spare.batch_file(self._chain, seq, ".notes")
