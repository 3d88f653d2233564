"""Verifies a database from end to end, trusting no cache. Damage is reported, never raised."""

import sqlite3
from collections.abc import Callable, Container, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ledger.disk import translate_errors
from ledger.errors import Broken
from ledger.format.checkpoints import Checkpoint, checkpoint_in
from ledger.format.events import Event
from ledger.format.merkle import leaf_hash
from ledger.home import Home
from ledger.spare import mirror
from ledger.sqlite_support import is_corruption
from ledger.store import graph
from ledger.store.database import Store
from ledger.store.rows import (
    COLUMNS,
    Row,
    as_id,
    columns_of,
    has_id,
    in_replay_order,
    likeliest_ledger,
    parse_unverified,
    stored_attachment,
)
from ledger.verify.anchors import Anchors, check_anchors, check_pasted, own_chain, read_anchors
from ledger.verify.problems import Findings, LedgerProblem, counted, describe
from ledger.verify.whole_ledger import LedgerVerifier

__all__ = ["Anchors", "Inspection", "LedgerProblem", "Progress", "inspect", "read_anchors"]

Known = Container[tuple[str, int]]
"""The (type, version) pairs that the caller can read."""

Progress = Callable[[int, int], None]
"""Called now and then with the number of events checked and the total."""

_TRIGGERS = [f"{table}_no_{verb}" for table in ("events", "attachments") for verb in ("delete", "update", "insert")]


@dataclass
class Inspection:
    ledger: str | None = None
    problems: list[LedgerProblem] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """Things that the user should know, but that do not make the ledger broken."""
    events: int = 0
    heads: list[str] = field(default_factory=list)
    """The events that nothing descends from, sorted."""
    signers: dict[str, int] = field(default_factory=dict)
    """How many events each name signed, `machine` and `operator` among them."""
    unknown: int = 0
    """Events with a type, a version or a header key that this release cannot read."""
    unanchored: int = 0
    """Events that no anchor covers, whether directly or through an event that descends from them."""
    has_anchor: bool = False
    only_pasted_disagree: bool = False
    """Only pasted checkpoints show a fault. The spare copy shares it, so a repair from that would not help."""
    trusted: int = 0
    """How many events, in replay order, come before the first fault."""
    trusted_through: str | None = None
    """The id of the last trusted event."""

    @property
    def intact(self) -> bool:
        return not self.problems

    @property
    def first_bad(self) -> str | None:
        return next((problem.event for problem in self.problems if problem.event), None)


def inspect(
    database: Path,
    home: Home,
    *,
    quick: bool = False,
    known: Known | None = None,
    expected_ledger: str | None = None,
    progress: Progress | None = None,
    store: Store | None = None,
    anchors: Anchors | None = None,
    pasted: Sequence[Checkpoint] = (),
) -> Inspection:
    """Check everything but the projections. With `known` left out, no type or version counts as unknown.

    To check more in the same snapshot, call `read_anchors`, then `Store.for_reading`, and pass both. Only a database
    that the system will not let us read (Unavailable) or that a newer release wrote (Refused) raises, and
    a `pasted` checkpoint that was itself changed (Refused).
    """
    if store and not anchors:
        raise ValueError("A snapshot needs the anchors that were read before it was taken.")
    anchors = anchors or read_anchors(database, home, expected_ledger)
    result = Inspection(anchors.ledger, has_anchor=bool(anchors.checkpoints))
    try:
        with translate_errors(database), ExitStack() as cleanup:
            if store is None and not database.is_file():
                result.problems = [LedgerProblem("database_missing", f"The database {database} is missing.", None, 0)]
                return result
            store = store or cleanup.enter_context(closing(Store.for_reading(database)))
            _require_tables(store)
            _require_integrity(store)
            check = partial(_check, store, home, anchors, known, progress, pasted)
            found = check(quick=quick)
            # Without the signatures a forged event shows only by its effects, and would be named wrongly.
            return check(quick=False) if quick and found.problems else found
    except Broken as error:
        message = "".join(character if character.isprintable() else "?" for character in error.message)
    except UnicodeDecodeError:  # SQLite's own message quoted the damaged bytes
        message = f"{database} is damaged."
    result.problems = [LedgerProblem("database_damaged", message, None, 0)]
    return result


def _require_tables(store: Store) -> None:
    for table, columns in COLUMNS.items():
        present = columns_of(store, table)
        if lost := [column for column in columns if column not in present]:
            what = f"the column {lost[0]} of its table {table}" if present else f"its table {table}"
            raise Broken(f"{store.path} has lost {what}, or was overwritten.")


def _require_integrity(store: Store) -> None:
    """Run SQLite's own check of every page, table and index."""
    # The check looks each row up in each index. With SQLite's default 2 MB cache it takes half as long again.
    store.db.execute("PRAGMA cache_size = -8000")
    verdict = store.value("SELECT CAST(integrity_check AS BLOB) FROM pragma_integrity_check LIMIT 1")
    if verdict != b"ok":
        raise Broken(f"{store.path} is damaged ({verdict.decode(errors='replace').splitlines()[-1]}).")


def _check(
    store: Store,
    home: Home,
    anchors: Anchors,
    known: Known | None,
    progress: Progress | None,
    pasted: Sequence[Checkpoint],
    *,
    quick: bool,
) -> Inspection:
    ledger = likeliest_ledger(store, anchors.ledger)
    if ledger is None:
        raise Broken(f"{store.path} holds no events: they were deleted or overwritten.")
    stored, unreadable = _stored_checkpoints(store)
    verifier = LedgerVerifier(ledger, [*stored, *anchors.checkpoints.values(), *pasted], quick=quick)
    findings, ancestry = verifier.findings, verifier.ancestry
    if (wanted := anchors.ledger) and wanted != ledger:
        shown = 8 if ledger[:8] != wanted[:8] else None
        message = f"{store.path} holds ledger {ledger[:shown]}, but ledger {wanted[:shown]} belongs there."
        findings.add("other_ledger", message, None, 0)
    result = Inspection(ledger, events=store.value("SELECT count(*) FROM events"))
    with closing(verifier):
        for done, row in enumerate(in_replay_order(store), 1):
            if event := _check_row(verifier, store, row):
                result.signers[event.actor] = result.signers.get(event.actor, 0) + 1
                if event.has_unknown_keys or (known is not None and (event.type, event.header["v"]) not in known):
                    result.unknown += 1
            if progress and (done % 1000 == 0 or done == result.events):
                progress(done, result.events)
        verifier.finish()
    for chain in unreadable:
        findings.add("checkpoint", "A stored checkpoint was changed: it can no longer be read.")
        verifier.damaged.add(chain)
    verifier.check_checkpoints(stored)

    result.heads = sorted(verifier.heads)
    ends = []
    if ledger == anchors.ledger:
        ends = check_anchors(verifier, anchors, home.spare(ledger), own_chain(store, home, anchors, ledger))
    sound = not findings
    ends += check_pasted(verifier, pasted)
    result.only_pasted_disagree = sound and bool(findings)
    result.unanchored = ancestry.with_ancestors(ends).count(0)
    result.has_anchor = bool(ends) or (bool(findings) and bool(anchors.checkpoints))
    # The remaining tables are derived from the events, so they are checked only if the events are sound.
    if not findings:
        _check_checkpoint_columns(store, verifier, stored)
        _check_attachment_rows(store, findings)
    if not findings:
        result.remarks += _check_caches(store, verifier)
        result.remarks += _remarks_on_spare(store, home, anchors, verifier)
    result.remarks += [
        f"Chain {chain[:8]} lost its events from seq {loss.kept} on ({loss.known - loss.kept:,} or more), "
        f"and repair could not find them. What was left is in {loss.set_aside}."
        for chain, loss in anchors.losses.items()
        if verifier.sizes.get(chain, 0) == loss.kept < loss.known
    ]
    result.problems = findings.problems()
    result.trusted = min([len(ancestry), *(p.position for p in result.problems if p.position is not None)])
    result.trusted_through = ancestry.leaf(result.trusted - 1).hex() if result.trusted else None
    return result


def _check_row(verifier: LedgerVerifier, store: Store, row: Row) -> Event | None:
    """Verify a row's event, and check that the row's columns repeat its header. Returns the event if it was added."""
    position, event_id = len(verifier.ancestry), leaf_hash(row.note).hex()
    if row.columns[0] != event_id.encode() and not has_id(store, event_id) and not verifier.is_genuine(row.note):
        claimed = parse_unverified(row.note)
        changed = [name for name in row.differences(claimed) if name != "id"] if claimed else []
        what = f"the {' and '.join(changed)} in its note" if changed else "its note"
        message = f"Event {(row.id or event_id)[:8]} was changed after it was signed: {what} is not what was signed."
        verifier.skip("altered", message, row.id, row.chain)
        return None
    event = verifier.add(row.note, row.body, row.salt, partial(stored_attachment, store))
    if event is None:
        if (earlier := verifier.ancestry.find(event_id)) is None:
            verifier.damaged.add(row.chain or "")
        else:
            verifier.findings.add("index", f"Event {event_id[:8]} is stored in two rows.", event_id, earlier)
        return None
    changed = row.differences(event)
    if "seq" in changed or "clock" in changed:
        message = f"Event {describe(event)} was moved out of order: its row does not have the place that was signed."
        verifier.findings.add("reordered", message, event.id, position)
    elif changed:
        message = f"The {' and '.join(changed)} of event {describe(event)} was changed in its row after it was signed."
        verifier.findings.add("index", message, event.id, position)
    elif not row.well_typed and event.body_matches():
        message = f"The note, body or salt of event {describe(event)} is stored as the wrong type."
        verifier.findings.add("index", message, event.id, position)
    return event


def _stored_checkpoints(store: Store) -> tuple[list[Checkpoint], list[str]]:
    """Return the stored checkpoints that can be parsed, and the chains of those that cannot."""
    stored, unreadable = [], []
    for chain, note in store.db.execute("SELECT CAST(chain AS BLOB), CAST(note AS BLOB) FROM checkpoints"):
        if checkpoint := checkpoint_in(note):
            stored.append(checkpoint)
        else:
            unreadable.append((chain or b"").decode(errors="replace"))
    return stored, unreadable


def _check_checkpoint_columns(store: Store, verifier: LedgerVerifier, stored: list[Checkpoint]) -> None:
    sql = "SELECT 1 FROM checkpoints WHERE chain = ? AND tip = ? AND size = ? AND note = ?"
    for checkpoint in stored:
        tip = verifier.ancestry.leaf(verifier.end_of(checkpoint) or 0).hex()
        if not store.value(sql, checkpoint.chain, tip, checkpoint.size, checkpoint.note.decode()):
            message = f"The row of chain {checkpoint.chain[:8]}'s checkpoint does not say what the checkpoint says."
            verifier.findings.add("checkpoint", message)


def _check_attachment_rows(store: Store, findings: Findings) -> None:
    sql = (
        "SELECT CAST(commitment AS BLOB), CAST(event AS BLOB), "
        "typeof(commitment) || typeof(event) || typeof(data) || typeof(salt) "
        "IN ('texttextblobblob', 'texttextnullnull') FROM attachments"
    )
    for commitment, event_id, well_typed in store.db.execute(sql):
        event = store.find(as_id(event_id) or "")
        if not (well_typed and event and as_id(commitment) in event.attachments):
            findings.add("attachment_stray", "The table attachments has a row that no event vouches for.")


def _check_caches(store: Store, verifier: LedgerVerifier) -> list[str]:
    remarks: list[str] = []
    present = [name for name in graph.TABLES if store.has_tables(name)]
    if not all(graph.is_as_defined(store, name) for name in present):
        verifier.findings.add("cache", "The cache table heads or tree was changed, and cannot be read.")
        return remarks
    try:
        heads = graph.heads(store) if "heads" in present else {}
        if heads and heads != verifier.heads:
            verifier.findings.add("cache", "The cache table heads does not agree with the events.")
        if "tree" in present and not graph.tree_is_true(store):
            verifier.findings.add("cache", "The cache table tree does not agree with the events.")
        if not heads or "tree" not in present:
            remarks.append("Some of the ledger's cache tables are missing. The next write, or repair, rebuilds them.")
    except sqlite3.OperationalError as error:
        if not is_corruption(error):
            raise
        verifier.findings.add("cache", "The cache table heads or tree was changed, and cannot be read.")
    if not store.has_tables(*_TRIGGERS):
        remarks.append("Triggers that keep the tables append-only were dropped. Repair puts them back.")
    return remarks


def _remarks_on_spare(store: Store, home: Home, anchors: Anchors, verifier: LedgerVerifier) -> list[str]:
    remarks, copy = [], home.spare(verifier.ledger)
    for chain in sorted(anchors.extents.keys() & verifier.sizes.keys() - anchors.losses.keys()):
        anchor = anchors.checkpoints.get(chain)
        if anchor is None or not verifier.is_signed(anchor):
            remarks.append(f"The anchor of chain {chain[:8]} is missing or damaged. Repair writes it again.")
        elif lacking := mirror.lacking(store, copy, chain, min(anchor.size, verifier.sizes[chain])):
            remarks.append(f"The spare copy has no true copy of {counted(lacking)}. Repair writes it again.")
    return remarks
