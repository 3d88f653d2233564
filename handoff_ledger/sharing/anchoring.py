"""Remotes as anchors for `verify`, and as sources for `repair`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from handoff_ledger.layout import Layout
from handoff_ledger.maintenance.verdict import Problem, Verdict
from handoff_ledger.sharing import remotes
from handoff_ledger.sharing.outcome import passed_over
from ledger.disk import translate_errors
from ledger.errors import NotFound, Refused, Unavailable
from ledger.format.checkpoints import checkpoint_in
from ledger.home import Home
from ledger.own_chain import locate
from ledger.repair.sources import DatabaseSource, RepairSource
from ledger.store.database import Store
from ledger.sync.comparing import Comparison, Holdings
from ledger.sync.listing import Listing
from projections.merging import ancestry
from projections.text import plural

_FAULTS_TOLD = 3
_CHECKPOINTS_OFFERED = 20
"""For each strand, in a repair. The largest may be false, or may end events that are damaged."""


def hold_against_remotes(layout: Layout, home: Home, verdict: Verdict) -> None:
    """Compare a sound database with each remote. One that is false or out of reach adds only a remark."""
    with translate_errors(layout.database):
        for named in remotes.configured(layout):
            for route in remotes.routes(layout, named):
                try:
                    _hold_against(layout, home, route, verdict)
                except (Unavailable, Refused) as error:
                    verdict.remarks.append(f"Remote {named.name} was not used as an anchor. {error.message}")
    verdict.remarks = list(dict.fromkeys(verdict.remarks))


def _hold_against(layout: Layout, home: Home, named: remotes.Route, verdict: Verdict) -> None:
    with closing(Store.for_reading(layout.database)) as store:
        ledger = store.ledger_id()
    # Read in the reverse of a concurrent sync's order: it writes the database, then the remote, then LastSync.
    remembered = remotes.remembered(layout, named, ledger)
    with remotes.opened(layout, named, ledger) as remote:
        if foreign := Comparison.foreign(remote, ledger):
            verdict.remarks.append(f"Remote {named.name} {foreign.message}")
            return
        with closing(Store.for_reading(layout.database)) as store:
            listing = Listing(remote, ledger, Holdings(store, ancestry(store)))
    with closing(Store.for_reading(layout.database)) as store:
        held = Holdings(store, ancestry(store))
        seen = Comparison(listing.notes, held, listing.not_rolled_back(remembered))
        own = locate(store, home, ledger).chain
        revoked = set(filter(held.is_revoked, {checkpoint.chain for checkpoint in seen.unknown.values()} - {own}))
    verdict.remarks += passed_over(named.name, listing)
    verdict.remarks += [f"Remote {named.name} {fault.message}" for fault in seen.faults[:_FAULTS_TOLD]]
    problems, ahead = [], 0
    for checkpoint in seen.unknown.values():
        chain = checkpoint.chain
        # Of a chain that has forked, it is the shortest side that the remote may merely be ahead of.
        size = min((side.checkpoint.size for side in held.sides.get(chain, ())), default=0)
        if checkpoint.size <= size and chain in revoked:
            verdict.remarks.append(
                f"Remote {named.name} has another history of chain {chain[:8]}, whose machine is revoked."
            )
        elif checkpoint.size <= size:
            message = f"History was rewritten, or has forked: chain {chain[:8]} is not what remote {named.name} has."
            problems.append(Problem("rewritten", message))
        elif chain == own and size:
            message = (
                f"The ledger was rolled back: remote {named.name} has "
                f"{plural(checkpoint.size, 'event')} of this copy's chain, and there are {size:,} here."
            )
            problems.append(Problem("rolled_back", message))
        else:
            ahead += checkpoint.size - size
    if problems:
        verdict.problems = problems + (verdict.problems if verdict.status == "broken" else [])
        verdict.status, verdict.disagreeing_remote = "broken", named.name
    elif covered := sum(seen.sizes().values()):
        verdict.remarks.append(f"Held against remote {named.name}, which has {covered:,} of these events.")
        verdict.unanchored = min(verdict.unanchored, max(0, verdict.events - covered))
        if verdict.status == "unanchored" and not ahead:
            verdict.status = "intact"
    if ahead:
        verdict.remarks.append(f"Remote {named.name} has {plural(ahead, 'event')} not yet here: handoff sync")


@contextmanager
def downloaded(layout: Layout, named: remotes.NamedRemote) -> Iterator[RepairSource]:
    """Download all that a remote has, unchecked, so that a repair need not hold its lock while it waits for that."""
    with translate_errors(layout.database), TemporaryDirectory() as folder:
        source = DatabaseSource(Path(folder, "remote.db"))
        source.name = f"remote {named.name}"
        with (
            remotes.opened(layout, remotes.Route(*named), None) as remote,
            closing(sqlite3.connect(source.database)) as db,
        ):
            if remote.ledger() is None:
                raise NotFound(f"Remote {named.name} holds no ledger.", "handoff remote list")
            if layout.ledger_id and (foreign := Comparison.foreign(remote, layout.ledger_id)):
                raise Refused(f"Remote {named.name} {foreign.message}", "handoff remote list")
            db.executescript(
                "CREATE TABLE events (note, body, salt); CREATE TABLE attachments (commitment, salt, data); "
                "CREATE TABLE checkpoints (note)"
            )
            for strand in remote.checkpoints():
                notes = ((offer.note,) for offer in remote.offers(strand) if checkpoint_in(offer.note))
                db.executemany("INSERT INTO checkpoints VALUES (?)", islice(notes, _CHECKPOINTS_OFFERED))
                for event in remote.fetch(strand):
                    db.execute("INSERT INTO events VALUES (?, ?, ?)", (event.note, event.body, event.salt))
                    db.executemany("INSERT INTO attachments VALUES (?, ?, ?)", event.attachments)
            db.commit()
        yield source
