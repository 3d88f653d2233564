"""Whether a batch of the spare copy is, byte for byte, what a push writes. That is far quicker than parsing it."""

from contextlib import suppress

from ledger.spare.files import FolderRemote
from ledger.spare.spare_lines import body_lines, note_lines
from ledger.store.database import Store

_ROWS = (
    "SELECT seq, CAST(id AS BLOB), CAST(note AS BLOB), CAST(body AS BLOB), CAST(salt AS BLOB) FROM events "
    "WHERE chain = ? AND seq >= ? AND seq < ? ORDER BY seq"
)
_ROWS_AT_ONCE = 50


def left_to_check(store: Store, spare: FolderRemote, chain: str, start: int, end: int) -> list[int] | None:
    """None unless the batch is these events with all their bodies. Else the seq of each that may have attachments."""
    attached: list[int] = []
    # TypeError is an erased body, and ValueError a zero byte, which no true event has.
    with (
        suppress(OSError, TypeError, ValueError),
        open(spare.batch_file(chain, start, ".notes"), "rb", buffering=0) as note_file,
        open(spare.batch_file(chain, start, ".bodies"), "rb", buffering=0) as body_file,
    ):
        cursor = store.db.execute(_ROWS, (chain, start, end))
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            seqs, ids, notes, bodies, salts = zip(*rows, strict=True)
            lines = b"".join(note_lines(seqs, notes))
            if note_file.read(len(lines)) != lines:
                return None
            if b"attachments" in lines:
                attached += (seq for seq, note in zip(seqs, notes, strict=True) if b"attachments" in note)
            lines = b"".join(body_lines(seqs, ids, salts, bodies))
            if body_file.read(len(lines)) != lines:
                return None
        return None if body_file.read(1) else attached  # a later line would take an earlier one's place
    return None
