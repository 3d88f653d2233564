"""Taking verified arrivals into the workspace: one transaction for the events and the caches, then the files."""

from pathlib import Path

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Json
from ledger.disk import locked, translate_errors
from ledger.errors import Refused, Unavailable
from ledger.store import erasure
from ledger.store.database import Store
from ledger.sync.arrivals import Arrivals
from ledger.sync.storing import Stored, save_to_spare, store_arrivals
from ledger.writing.writer import Writer
from projections import history, merging, replay
from projections.views.bodies import Body


def merge(work: WorkspaceCore, arrivals: Arrivals) -> tuple[Stored, list[Json]]:
    """Returns what was stored, and this copy's events that it left with no effect."""
    layout = work.layout
    with work._turn, translate_errors(layout.database), locked(layout.lock, work.patience):
        store = work._store()
        writer = Writer(store, work.home, work.clock)
        work._last_write = None
        try:
            writer.begin()  # so that nothing is built on a database that is behind its anchor
            if history.stored(store) is None:
                replay.rebuild(store, store.db)
            stored = store_arrivals(store, arrivals)
            _erase(work, store, stored.to_erase)
            lost = merging.catch_up(store, stored.earliest) if stored.earliest else {}
            store.db.execute("COMMIT")
        finally:
            writer.rollback()
        save_to_spare(store, work.home.spare(writer.ledger), stored.chains)
        place = work.home.place(layout.database)
        own = {writer.chain, place.chain if place else None}
        events = [(store.event(event_id), why) for event_id, why in lost.items()]
    return stored, [
        {"id": event.id, "type": event.type, "actor": event.actor, "why": why}
        for event, why in events
        if event.chain in own and event.type not in ("read", "enrol", "chain")
    ]


def bring_files_up_to_date(work: WorkspaceCore) -> list[str]:
    """Also finishes what a sync that was killed left undone. Returns what the user should be told."""
    from handoff_ledger.redaction import pending

    if pending.any_left(work.layout):
        from handoff_ledger.redaction import redact

        return [f"Erased text may remain. {failure} Next: handoff repair" for failure in redact.finish(work)]
    try:
        with work._writing() as transaction:
            pass
    except (Refused, Unavailable) as error:  # such as a rescue that this machine cannot sign; sending must go on
        return [f"The files are behind. {error.message} When that is put right: handoff render"]
    return transaction.warnings


def _erase(work: WorkspaceCore, store: Store, targets: set[str]) -> None:
    """Erase from the database now, and leave a note of the text, by which its other copies here are found."""
    if not targets:
        return
    from handoff_ledger.redaction import pending
    from handoff_ledger.redaction.text_match import Traces, prose_of

    events = [event for event in map(store.find, sorted(targets)) if event and event.body is not None]
    traces = Traces([text for event in events for text in prose_of(event.body)])
    rescued = {Path(kept).name for event in events if (kept := Body.of(event).optional("kept_at"))}
    erasure.erase(store, targets)
    pending.begin(work.layout, sorted(targets), traces, rescued)
