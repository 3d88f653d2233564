"""A copy of a ledger on disk that a test can write to honestly, or misuse in every way that it likes."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

from ledger.disk import locked
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import MACHINE, sign_event
from ledger.format.merkle import Edge
from ledger.keys.keyring import Keyring
from ledger.repair.recovery import recover
from ledger.store import graph, schema
from ledger.store.database import Store
from ledger.verify.database import inspect
from ledger.writing.writer import Writer


class Copy:
    def __init__(self, folder, home, ledger=None):
        self.folder, self.home, self.ledger = folder, home, ledger
        self.database = folder / ".handoff" / "ledger.db"
        self.aside = folder / ".handoff" / "backups"

    @classmethod
    def found(cls, folder, home):
        copy = cls(folder, home)
        copy.database.parent.mkdir(parents=True)
        with closing(Store.for_writing(copy.database, create=True)) as store:
            writer = Writer(store, home)
            copy.ledger = writer.found({"name": "test"}).id
            writer.commit()
        return copy

    def copied(self, name, home=None):
        return Copy(shutil.copytree(self.folder, self.folder.with_name(name)), home or self.home, self.ledger)

    def moved(self, name):
        return Copy(self.folder.rename(self.folder.with_name(name)), self.home, self.ledger)

    @contextmanager
    def writing(self, **options):
        with locked(self.database.with_name("lock")), closing(Store.for_writing(self.database)) as store:
            writer = Writer(store, self.home, **options)
            writer.begin()
            yield writer
            writer.commit()

    def say(self, text="something", actor="claude", **options):
        with self.writing() as writer:
            return writer.append(actor, "claim", {"text": text}, {}, **options)

    def reading(self):
        return closing(Store.for_reading(self.database))

    def events(self):
        with self.reading() as store:
            return list(store.in_order())

    def lasting(self):
        """Every row that is not a cache."""
        with self.reading() as store:
            tables = ("events", "attachments", "checkpoints")
            return [store.db.execute(f"SELECT * FROM {table} ORDER BY 1, 2").fetchall() for table in tables]

    def inspect(self, **options):
        return inspect(self.database, self.home, **options)

    def kinds(self, **options):
        return [problem.kind for problem in self.inspect(**options).problems]

    def recover(self, **options):
        return recover(self.database, self.home, self.aside, **options)

    @contextmanager
    def unguarded(self):
        """Raw access with the triggers off. They are put back, as a careful forger would."""
        with closing(sqlite3.connect(self.database, isolation_level=None)) as db:
            for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
                db.execute(f"DROP TRIGGER {name}")
            store = Store(self.database, db)
            yield store
            if store.has_tables("events", "attachments"):
                schema.guard(db)

    def sql(self, statement, *parameters):
        with self.unguarded() as store:
            store.db.execute(statement, parameters)

    def key(self, name):
        return Keyring(self.home.keys_folder(self.ledger)).obtain(name)

    def spare_folder(self, chain=""):
        return self.home.spare(self.ledger).folder / chain

    def backup(self):
        """Returns a function that puts today's database back."""
        saved = self.database.read_bytes()

        def put_back():
            self.delete_database()
            self.database.write_bytes(saved)

        return put_back

    def delete_database(self):
        for file in self.database.parent.glob("ledger.db*"):
            file.unlink()

    def forge(self, signer, after, *, body=b"{}", checkpoint=True, **fields):
        """Store an event that follows `after`, with any header, past all of the writer's checks."""
        header = {"actor": signer.verifier.name, "chain": after.chain, "clock": after.clock + 1, "ledger": self.ledger}
        header |= {"prev": after.id, "refs": {}, "seen": [], "seq": after.seq + 1, "session": None}
        header |= {"time": after.time, "type": "claim", "v": 1, **fields}
        event = sign_event(signer, header, body, bytes(16))
        with self.unguarded() as store:
            store.insert(event)
            graph.rebuild(store.db, store.in_order())
            if checkpoint:
                edge = Edge()
                for earlier in store.select("WHERE chain = ? AND seq < ? ORDER BY seq", event.chain, event.seq):
                    edge.add(bytes.fromhex(earlier.id))
                edge.add(bytes.fromhex(event.id))
                signed = sign_checkpoint(self.key(MACHINE), self.ledger, event.chain, edge.size, edge.root())
                store.keep_checkpoint(signed, event.id, replacing=after.id)
        return event

    def take_from(self, other):
        """The set union that a sync makes."""
        with other.reading() as theirs, self.unguarded() as ours:
            new = [event for event in theirs.in_order() if not ours.find(event.id)]
            for event in new:
                ours.insert(event, [theirs.attachment(commitment) for commitment in event.attachments])
                ours.db.execute("DELETE FROM checkpoints WHERE tip = ?", (event.prev,))
            for row in theirs.db.execute("SELECT chain, tip, size, note FROM checkpoints"):
                if row[1] in {event.id for event in new}:
                    ours.db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", row)
            graph.rebuild(ours.db, ours.in_order())
