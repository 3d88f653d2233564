"""Gathers events from a damaged database and its copies into a scratch database, and verifies them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlite_utils import Database

from ledger.errors import Malformed, Refused
from ledger.format.checkpoints import Checkpoint, checkpoint_in
from ledger.format.events import SALT_BYTES, Attachment, Event, commit, parse_event, read_event
from ledger.keys.revocations import REVOCATION
from ledger.repair.sources import UNREADABLE, FolderSource, RepairSource, readable_rows
from ledger.spare.files import SpareCopy
from ledger.store.database import Store
from ledger.store.erasure import targets_of
from ledger.store.rows import as_id
from ledger.store.voiding import voided_among
from ledger.verify.whole_ledger import LedgerVerifier

_WITH_BODIES = "notes LEFT JOIN contents ON commitment = body"


class Salvage:
    """The gathered notes, contents and checkpoints.

    The column `held` marks what the damaged database had. The table `named` lists every id that it mentions.
    """

    def __init__(self, scratch: Path, ledger: str) -> None:
        self.ledger = ledger
        self.db = sqlite3.connect(scratch, isolation_level=None)
        _create_tables(self.db)
        self.rows = 0
        self.stored: list[Checkpoint] = []
        self.anchors: list[Checkpoint] = []
        self.earlier: list[Checkpoint] = []
        self.offered: list[Checkpoint] = []
        """The checkpoints of other copies. A history that one covers is a fork, not a rewrite, of the anchor."""
        self.erased: dict[str, str] = {}

    def close(self) -> None:
        self.db.close()

    def take_database(self, database: Path) -> None:
        try:
            store = Store.for_salvage(database)
        except UNREADABLE:
            return
        with closing(store):
            for event_id, note, body, salt in readable_rows(store, "events", "id", "note", "body", "salt"):
                self.rows += 1
                event = self._take_note(note or b"", held=True)
                self._take_content(salt, body, held=True)
                self._name(event_id, *([event.id, *event.parents] if event else []))
            for salt, data in readable_rows(store, "attachments", "salt", "data"):
                self._take_content(salt, data, held=True)
            for tip, note in readable_rows(store, "checkpoints", "tip", "note"):
                self._name(tip)
                self.stored += _readable([note])
            with suppress(*UNREADABLE):
                self._name(*(head for (head,) in store.db.execute("SELECT CAST(id AS BLOB) FROM heads")))

    def take_spare(self, spare: SpareCopy) -> None:
        for chain in spare.chains():
            self.anchors += _readable([spare.checkpoint(chain)])
            self.earlier += _readable(spare.earlier_checkpoints(chain))
            for note, _, _ in spare.fetch(chain):
                self._take_note(note, held=False)
            for salt, data in spare.contents(chain):
                self._take_content(salt, data, held=False)
        self._take(FolderSource(spare.forks), wanted=False)

    def take_source(self, source: RepairSource) -> None:
        """Gather from a source that the user named. All that verifies is kept, even if the database never had it."""
        if not self._take(source, wanted=True):
            message = f"{source.name} has no event of ledger {self.ledger[:8]}. Nothing was changed."
            raise Refused(message, "give a backup of this ledger, or leave out --from")

    def _take(self, source: RepairSource, *, wanted: bool) -> bool:
        """Gather from a source. Returns whether it has any event of this ledger."""
        has_any = False
        for note in source.notes():
            if (event := self._take_note(note, held=False)) and (event.header["ledger"] or event.id) == self.ledger:
                has_any = True
                if wanted:
                    self._name(event.id)
        for salt, data in source.contents():
            self._take_content(salt, data, held=False)
        self.offered += _readable(source.checkpoints())
        return has_any

    def chains_with(self, prefixes: Iterable[str]) -> set[str]:
        """The chains of the gathered events whose ids start so."""
        sql = "SELECT chain FROM notes WHERE id >= ?1 AND id < ?1 || 'g'"
        return {chain for prefix in prefixes for (chain,) in self.db.execute(sql, (prefix,))}

    def sift(self) -> tuple[LedgerVerifier, bytearray]:
        """Verify all that was gathered. Returns the verifier, and a flag for each event that must be left out."""
        verifier = LedgerVerifier(self.ledger, [*self.stored, *self.anchors, *self.earlier, *self.offered])
        with closing(verifier):
            for note, body, salt in self.db.execute(f"SELECT note, data, salt FROM {_WITH_BODIES} ORDER BY clock, id"):
                verifier.add(note, body, salt, self._attachment)
            verifier.finish()
        unsound = verifier.ancestry.with_descendants([*verifier.rejected, *self._rewritten(verifier)])
        self.erased = self._still_erased(verifier, unsound) if verifier.erased else {}
        return verifier, unsound

    def _still_erased(self, verifier: LedgerVerifier, unsound: bytearray) -> dict[str, str]:
        """Return the redacted events, leaving out those that only void redactions name."""

        def sound(word: str = "") -> Iterator[Event]:
            sql = "SELECT id, note FROM notes WHERE instr(CAST(note AS TEXT), ?) ORDER BY clock, id"
            for event_id, note in self.db.execute(sql, (word,)):
                if (number := verifier.ancestry.find(event_id)) is not None and not unsound[number]:
                    yield read_event(note, None, None)

        if not (revocations := [event.id for event in sound(REVOCATION) if event.type == REVOCATION]):
            return verifier.erased
        redactions = list(sound("redaction"))
        standing = targets_of(redactions, voided_among(sound(), revocations))
        spared = targets_of(redactions, ()).keys() - standing.keys()
        return {target: by for target, by in verifier.erased.items() if target not in spared}

    def ids(self, chain: str | None = None) -> Iterator[str]:
        """Yield the ids of a chain's events, or with no chain the ids that the damaged database mentions."""
        rows = self.db.execute("SELECT id FROM notes WHERE chain = ?", (chain,)) if chain else None
        return (event_id for (event_id,) in rows or self.db.execute("SELECT id FROM named"))

    def count_left_out(self, verifier: LedgerVerifier, kept: bytearray) -> int:
        """Count the damaged database's well-formed notes that are not among `kept`."""
        held = self.db.execute("SELECT id FROM notes WHERE held")
        return sum(number is None or not kept[number] for number in (verifier.ancestry.find(i) for (i,) in held))

    def event(self, event_id: str) -> tuple[Event, list[Attachment], bool]:
        """Return an event, its surviving attachments, and whether any part of it came from another copy."""
        sql = f"SELECT note, data, salt, notes.held, contents.held IS 0 FROM {_WITH_BODIES} WHERE id = ?"
        note, body, salt, held, body_restored = self.db.execute(sql, (event_id,)).fetchone()
        if event_id in self.erased:
            event = read_event(note, None, None)
            return event, [Attachment(commitment, None, None) for commitment in event.attachments], not held
        event = read_event(note, body, salt)
        sql = "SELECT 1 FROM contents WHERE commitment = ? AND NOT held"
        attached = (self.db.execute(sql, (commitment,)).fetchone() for commitment in event.attachments)
        restored = not held or bool(body_restored) or any(attached)
        return event, [self._attachment(event, commitment) for commitment in event.attachments], restored

    def _attachment(self, _: Event, commitment: str) -> Attachment:
        row = self.db.execute("SELECT salt, data FROM contents WHERE commitment = ?", (commitment,)).fetchone()
        return Attachment(commitment, *(row or (None, None)))

    def _rewritten(self, verifier: LedgerVerifier) -> Iterator[int]:
        """Yield the events that conflict with an anchor whose whole history was gathered.

        They are a rewrite, unless a checkpoint or an operator's repair shows that the chain really forked.
        """
        ends = (verifier.end_of(checkpoint) for checkpoint in self.offered if verifier.is_signed(checkpoint))
        vouched = [*(end for end in ends if end is not None), *verifier.settled]
        for anchor in self.anchors:
            end = verifier.end_of(anchor) if verifier.is_signed(anchor) else None
            sides = {c.root for c in self.stored if c.chain == anchor.chain and verifier.is_signed(c)}
            if anchor.chain in verifier.forked and end is not None and len(sides) < 2:
                anchored = verifier.ancestry.with_ancestors([end, *vouched])
                for number in map(verifier.ancestry.find, self.ids(anchor.chain)):
                    if number is not None and verifier.ancestry.seqs[number] < anchor.size and not anchored[number]:
                        yield number

    def _take_note(self, note: bytes, *, held: bool) -> Event | None:
        try:
            event, _ = parse_event(note)
        except Malformed:
            return None
        row = (event.id, event.clock, event.chain, note, held, event.header["body"])
        self.db.execute("INSERT OR IGNORE INTO notes VALUES (?, ?, ?, ?, ?, ?)", row)
        return event

    def _take_content(self, salt: bytes | None, data: bytes | None, *, held: bool) -> None:
        if salt is not None and data is not None and len(salt) == SALT_BYTES:
            row = (commit(salt, data), salt, data, held)
            self.db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?)", row)

    def _name(self, *ids: object) -> None:
        self.db.executemany("INSERT OR IGNORE INTO named VALUES (?)", [(i,) for i in map(as_id, ids) if i])


def _readable(notes: Iterable[bytes | None]) -> Iterator[Checkpoint]:
    return filter(None, map(checkpoint_in, notes))


def _create_tables(connection: sqlite3.Connection) -> None:
    """Create the scratch tables.

    Notes are filed by their hash and contents by their commitment, so a changed one never replaces a true one.
    """
    connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000")
    db = Database(connection, execute_plugins=False)
    notes = db.create_table(
        "notes", {"id": str, "clock": int, "chain": str, "note": bytes, "held": int, "body": str}, pk="id"
    )
    notes.create_index(["clock", "id"])
    notes.create_index(["chain"])
    db.create_table("contents", {"commitment": str, "salt": bytes, "data": bytes, "held": int}, pk="commitment")
    db.create_table("named", {"id": str}, pk="id")
    connection.execute("BEGIN")
