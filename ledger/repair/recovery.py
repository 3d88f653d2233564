"""Repairs a ledger: builds a fresh database from the events that verify, and puts it in the damaged one's place.

The damaged database is copied aside before anything else changes, and the swap is one SQLite transaction or one
rename, so a repair that is killed can simply be run again.
"""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ledger.disk import (
    SCRATCH_SUFFIX,
    move_over,
    remove_file,
    remove_scratch,
    require_closed,
    scratch_beside,
    sync_file,
    sync_folder,
    translate_errors,
)
from ledger.errors import Broken
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import MACHINE
from ledger.home import Home, Loss
from ledger.keys.keyring import Keyring
from ledger.repair.salvage import Salvage
from ledger.repair.sources import RepairSource
from ledger.spare import mirror
from ledger.sqlite_support import is_corruption, make_commits_durable
from ledger.store import erasure, graph, schema
from ledger.store.database import Store
from ledger.verify.anchors import Anchors, own_chain, read_anchors
from ledger.verify.database import Inspection, Progress, inspect
from ledger.verify.problems import LedgerProblem, counted
from ledger.verify.whole_ledger import LedgerVerifier

# A rebuilt database would have these problems too, unless the spare copy supplies what is lacking.
_MAY_OUTLAST_REPAIR = {"fork", "body_missing", "attachment_missing", "checkpoint_missing", "other_ledger", "rewritten"}


@dataclass
class Recovery:
    found: list[LedgerProblem]
    """What was wrong before."""
    after: Inspection
    """The ledger after the repair. A problem remains only if no source had a true copy to fix it with."""
    restored: int = 0
    """Events that came from the spare copy or another source, in whole or in part."""
    set_aside: Path | None = None
    """The folder that has the damaged database, if it was replaced."""
    is_rebuilt: bool = False
    end_is_unsure: bool = False
    """This copy's chain ends where another copy of it does, so it may have had later events."""
    done: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """What could not be brought back or put right, with the problems that remain."""


def recover(
    database: Path,
    home: Home,
    aside: Path,
    *,
    sources: Sequence[RepairSource] = (),
    expected_ledger: str | None = None,
    traces: Collection[str] = (),
    progress: Progress | None = None,
) -> Recovery:
    """Put the ledger right. The caller holds the write lock, and rebuilds the projections afterwards.

    The spare copy is always drawn on, and `sources` besides. A damaged database goes to a new folder inside `aside`.
    `traces` are the starts of ids that the database is known to have held. If not even the first event can be found,
    this raises Broken and changes nothing.
    """
    anchors = read_anchors(database, home, expected_ledger)
    before = inspect(database, home, expected_ledger=expected_ledger, progress=progress, anchors=anchors)
    result = Recovery(before.problems, before)
    ledger = anchors.ledger or before.ledger
    if ledger is None:
        raise _beyond_repair(database)
    with translate_errors(database):
        if sources or any(problem.kind != "cache" for problem in before.problems):
            _Rebuild(database, home, anchors, ledger, result, sources, traces).run(aside)
        with closing(Store.for_writing(database)) as store:
            store.db.execute("BEGIN IMMEDIATE")
            schema.restore(store.db)
            erasure.erase(store, erasure.redacted(store))
            graph.rebuild(store.db, store.in_order())
            store.db.execute("COMMIT")
            _mend_spare(store, home, anchors, ledger, result)
    if sources or before.problems or before.remarks or result.done or result.lost:
        result.after = inspect(database, home, quick=True, expected_ledger=ledger)
    result.lost += [problem.message for problem in result.after.problems]
    return result


def fork_tips(store: Store) -> list[str]:
    """Return the last event of each side of every chain that has forked."""
    tips: set[str] = set()
    for (chain,) in store.db.execute("SELECT DISTINCT chain FROM events GROUP BY chain, seq HAVING count(*) > 1"):
        for event in store.select("WHERE chain = ? ORDER BY seq", chain):
            tips.discard(event.prev or "")
            tips.add(event.id)
    return sorted(tips)


@dataclass
class _Rebuild:
    database: Path
    home: Home
    anchors: Anchors
    ledger: str
    result: Recovery
    sources: Sequence[RepairSource]
    traces: Collection[str]
    kept: bytearray = field(default_factory=bytearray)
    sizes: dict[str, int] = field(default_factory=dict)
    tips: dict[str, str] = field(default_factory=dict)

    def run(self, aside: Path) -> None:
        scratch = self.database.with_name(f".repair{SCRATCH_SUFFIX}")
        remove_scratch(scratch)  # left by a repair that was killed
        scratch.mkdir(parents=True)
        try:
            with (
                closing(Salvage(scratch / "salvage.db", self.ledger)) as salvage,
                closing(Store.for_writing(scratch / "fresh.db", create=True)) as fresh,
            ):
                fresh.path = self.database  # `own_chain` identifies a copy by its database's path
                if not self._fill(fresh, salvage, aside):
                    return
            _swap(scratch / "fresh.db", self.database)
        finally:
            remove_scratch(scratch)

    def _fill(self, fresh: Store, salvage: Salvage, aside: Path) -> bool:
        """Fill the fresh database and set the old one aside. False if the fresh one would be no better."""
        result = self.result
        if self.database.is_file():
            salvage.take_database(self.database)
        salvage.take_spare(self.home.spare(self.ledger))
        for source in self.sources:
            salvage.take_source(source)
        verifier, unsound = salvage.sift()
        self.kept = bytearray(len(unsound))
        with fresh.filling():
            self._keep(fresh, salvage, verifier, unsound, salvage.ids())
            own = own_chain(fresh, self.home, self.anchors, self.ledger)
            if own:
                self._keep(fresh, salvage, verifier, unsound, salvage.ids(own))
            if not any(self.kept):
                # Nothing shows which events this copy held, so keep all that this machine has.
                everything = (event_id for chain in verifier.sizes for event_id in salvage.ids(chain))
                self._keep(fresh, salvage, verifier, unsound, everything)
                own = own_chain(fresh, self.home, self.anchors, self.ledger)
            if not any(self.kept):
                raise _beyond_repair(self.database)
            # With no other copy on this machine, the spare copy has only what this one wrote or was sent.
            is_alone = all(place.path == str(self.database) for place in self.home.places(self.ledger))
            for chain in sorted(verifier.sizes if is_alone and not salvage.rows else salvage.chains_with(self.traces)):
                self._keep(fresh, salvage, verifier, unsound, salvage.ids(chain))
            self._keep_redactions(fresh, salvage, verifier, unsound)
            checkpoints_changed = self._keep_checkpoints(fresh, salvage, verifier)
            graph.rebuild(fresh.db, fresh.in_order())

        events = self.kept.count(1)
        same = events == salvage.rows and not result.restored and not checkpoints_changed
        if same and {problem.kind for problem in result.found} <= {*_MAY_OUTLAST_REPAIR, "cache", "spare"}:
            self._record_losses(salvage, verifier, own)
            return False
        # A database that verifies is only added to.
        if any(problem.kind not in ("cache", "spare") for problem in result.found):
            result.set_aside = _set_aside(self.database, aside)
        result.is_rebuilt = True
        held = max((checkpoint.size for checkpoint in salvage.stored if checkpoint.chain == own), default=0)
        result.end_is_unsure = held < self.sizes.get(own or "", 0)
        result.done.insert(0, f"Rebuilt the database from {counted(events)} that verify.")
        if result.restored:
            spare = str(self.home.spare(self.ledger).folder)
            places = " and ".join(["the spare copy", *(one.name for one in self.sources if one.name != spare)])
            result.done.insert(1, f"Restored {counted(result.restored)} from {places}.")
        if result.set_aside:
            result.done.append(f"Set the damaged database aside in {result.set_aside}.")
        if left_out := salvage.count_left_out(verifier, self.kept):
            result.done.append(f"Left out {counted(left_out)} that did not verify, or came after one that is lost.")
        self._record_losses(salvage, verifier, own)
        # Before the swap, so that even a repair killed in the middle of it leaves every event in the spare copy.
        _mend_spare(fresh, self.home, self.anchors, self.ledger, result)
        return True

    def _keep(
        self, fresh: Store, salvage: Salvage, verifier: LedgerVerifier, unsound: bytearray, ids: Iterable[str]
    ) -> None:
        """Store those of `ids` that verify, and their ancestors."""
        ancestry = verifier.ancestry
        wanted = ancestry.with_ancestors(number for number in map(ancestry.find, ids) if number is not None)
        for number in range(len(ancestry)):
            if wanted[number] and not unsound[number] and not self.kept[number]:
                event, attachments, restored = salvage.event(ancestry.leaf(number).hex())
                fresh.insert(event, attachments)
                self.kept[number] = 1
                self.result.restored += restored
                self.sizes[event.chain] = max(self.sizes.get(event.chain, 0), event.seq + 1)
                self.tips.pop(event.prev or "", None)
                self.tips[event.id] = event.chain

    def _keep_redactions(self, fresh: Store, salvage: Salvage, verifier: LedgerVerifier, unsound: bytearray) -> None:
        """Also store the redactions that name a kept event: another copy on this machine may have erased its body."""
        seen: set[str] = set()
        while due := {by for target, by in verifier.erased.items() if fresh.find(target) and not fresh.find(by)} - seen:
            seen |= due
            # Keep the redaction's whole chain, since only a chain's end has a checkpoint.
            for chain in {salvage.event(redaction)[0].chain for redaction in due}:
                self._keep(fresh, salvage, verifier, unsound, salvage.ids(chain))

    def _keep_checkpoints(self, fresh: Store, salvage: Salvage, verifier: LedgerVerifier) -> bool:
        """Give each tip its checkpoint, signing one if none survives. Returns whether they differ from the old ones."""
        found = (*salvage.offered, *salvage.earlier, *salvage.anchors, *salvage.stored)
        true = {verifier.end_of(checkpoint): checkpoint for checkpoint in found if verifier.is_signed(checkpoint)}
        machine, kept = Keyring(self.home.keys_folder(self.ledger)).find(MACHINE), set()
        for tip, chain in self.tips.items():
            number = verifier.ancestry.find(tip) or 0
            checkpoint = true.get(number)
            if checkpoint is None and machine and str(machine.verifier) == str(verifier.machines.get(chain)):
                edge = verifier.edge_after(number)
                checkpoint = sign_checkpoint(machine, self.ledger, chain, edge.size, edge.root())
                self.result.done.append(f"Signed a checkpoint for chain {chain[:8]}, of {counted(edge.size)}.")
            if checkpoint:
                fresh.keep_checkpoint(checkpoint, tip)
                kept.add(checkpoint)
        return kept != set(salvage.stored)

    def _record_losses(self, salvage: Salvage, verifier: LedgerVerifier, own: str | None) -> None:
        """Report each chain that is shorter than a signed checkpoint proves it was. If ours is one, close it."""
        known = {own: 1} if own and own not in self.sizes else {}
        for checkpoint in (*salvage.stored, *(anchor for anchor in salvage.anchors if anchor.chain == own)):
            chain, end = checkpoint.chain, verifier.end_of(checkpoint)
            opener_is_lost = checkpoint.ledger == self.ledger and verifier.machines.get(chain) is None
            accounted_for = end is not None and (self.kept[end] or chain in verifier.forked)
            if (verifier.is_signed(checkpoint) or opener_is_lost) and not accounted_for:
                known[chain] = max(checkpoint.size, known.get(chain, 0))
        for chain, size in known.items():
            kept, earlier = self.sizes.get(chain, 0), self.anchors.losses.get(chain)
            if earlier and earlier.kept == kept:
                continue
            outcome = f"only its first {kept:,} could be verified" if kept < size else "they are not the ones found"
            self.result.lost.append(f"Chain {chain[:8]} had at least {counted(size)}, and {outcome}.")
            if chain == own:
                self.home.record_loss(self.ledger, chain, Loss(kept, size, str(self.result.set_aside or self.database)))
                self.result.done.append(
                    "Closed this copy's chain, so that no seq is used twice. Writes open a new one."
                )


def _mend_spare(store: Store, home: Home, anchors: Anchors, ledger: str, result: Recovery) -> None:
    own = own_chain(store, home, anchors, ledger)
    try:
        if mirror.mend(store, home.spare(ledger), None if own in home.losses(ledger) else own):
            result.done.append("Brought the spare copy and its anchor up to date from the database.")
    except OSError as error:
        message = f"The spare copy in {home.folder} could not be written ({error.strerror})."
        result.lost += [] if message in result.lost else [message]


def _files_of(database: Path) -> list[Path]:
    return [database.with_name(database.name + suffix) for suffix in ("", "-wal", "-journal", "-shm")]


def _set_aside(database: Path, aside: Path) -> Path | None:
    files = [file for file in _files_of(database)[:3] if file.is_file() and (file == database or file.stat().st_size)]
    if not files:
        return None
    folder = aside / f"damaged-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(3).hex()}"
    scratch = scratch_beside(folder)
    scratch.mkdir(parents=True)
    try:
        for file in files:
            shutil.copyfile(file, scratch / file.name)
            with open(scratch / file.name, "rb+") as copy:
                sync_file(copy.fileno())
        sync_folder(scratch)
        move_over(scratch, folder)
    finally:
        remove_scratch(scratch)
    sync_folder(aside)
    return folder


def _swap(fresh: Path, database: Path) -> None:
    if database.is_file() and _overwrite(fresh, database):
        return
    require_closed(_files_of(database))
    # A WAL left beside the fresh file would be played into it.
    for file in _files_of(database)[1:]:
        remove_file(file)
    move_over(fresh, database)
    sync_folder(database.parent)


def _overwrite(fresh: Path, database: Path) -> bool:
    """Replace every page in one transaction, which open readers survive. False if the file is too far gone."""
    with closing(sqlite3.connect(fresh)) as source, closing(sqlite3.connect(database, timeout=30)) as target:
        try:
            make_commits_durable(target)
            target.execute("BEGIN IMMEDIATE")  # the backup would wait for ever for another program's lock
            target.rollback()
            source.backup(target)
        except sqlite3.Error as error:
            # A damaged header can also say that the file is read-only, or has pages of another size.
            if not is_corruption(error) and not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                raise
            return False
        except UnicodeDecodeError:
            return False
    return True


def _beyond_repair(database: Path) -> Broken:
    return Broken(
        f"Neither {database} nor a spare copy on this machine has the ledger's first event. Nothing was changed.",
        "put back a backup of the database or of HANDOFF_HOME. Whether to start afresh is for the operator to decide",
    )
