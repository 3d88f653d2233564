"""Runs `repair`: recovers the events, records that, rebuilds the caches and files, and finishes any redaction."""

from contextlib import closing

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.secrets import mask
from handoff_ledger.redaction import pending, redact
from handoff_ledger.results import Json
from handoff_ledger.transaction import Transaction, sweep_scratch
from ledger.disk import locked, translate_errors
from ledger.errors import Refused
from ledger.format.events import MACHINE, OPERATOR
from ledger.repair.recovery import Recovery, fork_tips, recover
from ledger.repair.sources import RepairSource
from ledger.store.database import Store
from ledger.verify.database import Progress
from ledger.writing.writer import Writer

_REMEDIES = {
    "fork": "To accept both sides, the operator runs: handoff repair",
    "body_missing": "If no backup has it, the operator can close the matter: handoff redact ID --why TEXT",
}
_REMEDIES["attachment_missing"] = _REMEDIES["body_missing"]


def repair(work: WorkspaceCore, sources: list[RepairSource], progress: Progress | None) -> Json:
    layout, home = work.layout, work.home
    work.close()
    with translate_errors(layout.database):
        has_spare = home.place(layout.database) or (layout.ledger_id and home.spare(layout.ledger_id).chains())
        if not has_spare and not sources:
            layout.require_database(home)
        layout.database.parent.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock, work.patience), sweep_scratch(layout, home, always=True):
            recovery = recover(
                layout.database,
                home,
                layout.backups,
                sources=sources,
                expected_ledger=layout.ledger_id,
                progress=progress,
            )
            with closing(Store.for_writing(layout.database)) as store:
                layout.write_config(store.ledger_id())
                writer = Writer(store, home, work.clock)
                writer.begin()
                transaction = Transaction(writer, layout, rebuild=True)
                recorded = _record(transaction, work.agent or MACHINE, recovery)
                publisher = transaction.watch_files()
                transaction.commit(render_all=True)
    was_redacting = pending.any_left(layout)
    failed = redact.finish(work)
    finished = ["Finished a redaction that was interrupted."] if was_redacting and not failed else []
    return {
        "whole": not recovery.lost and not failed,
        "found": [problem.message for problem in recovery.found],
        "restored": recovery.restored,
        "done": [*recovery.done, "Rebuilt the caches.", *finished],
        "lost": [*recovery.lost, *failed],
        "next": list(dict.fromkeys(_REMEDIES[p.kind] for p in recovery.after.problems if p.kind in _REMEDIES)),
        "recorded": recorded,
        "set_aside": recovery.set_aside and str(recovery.set_aside),
        "events": transaction.stored.position,
        "written": publisher.written,
        "rescued": publisher.rescued,
    }


def _record(transaction: Transaction, actor: str, recovery: Recovery) -> str | None:
    """Record a repair that changed the stored events, or that settles a fork. Returns the event's id."""
    forks = [problem for problem in recovery.after.problems if problem.kind == "fork"]

    def storable(messages: list[str]) -> list[str]:
        return [_storable(message, transaction) for message in messages]

    def record(signer: str, tips: list[str]) -> str:
        lost = [line for line in recovery.lost if not (tips and line == forks[0].message)]
        found = [problem.message for problem in recovery.found]
        body = {"found": storable(found), "restored": recovery.restored, "lost": storable(lost)}
        event_id = transaction.record(signer, "repair", body, {"tips": tips}).id
        recovery.lost = lost
        return event_id

    if forks and actor == OPERATOR:
        tips = fork_tips(transaction.writer.store)
        try:
            event_id = record(OPERATOR, tips)
        except Refused as refusal:
            recovery.lost.append(refusal.message)
        else:
            recovery.after.problems.remove(forks[0])
            recovery.done.append(f"Settled the fork: kept the sides that end at {', '.join(tip[:8] for tip in tips)}.")
            return event_id
    if not recovery.restored and not recovery.set_aside:
        return None
    try:
        return record(actor, [])
    except Refused:  # a machine that has lost the operator's key must still be able to repair
        return record(MACHINE, [])


def _storable(message: str, transaction: Transaction) -> str:
    """Remove this machine's paths and any secret from a message, since the event is synced to other machines."""
    layout, home = transaction.layout, transaction.writer.home
    names = {str(layout.database.parent): layout.database.parent.name, str(home.folder): "HANDOFF_HOME"}
    for folder in sorted(names, key=len, reverse=True):
        message = message.replace(folder, names[folder])
    return mask(message.encode(errors="replace").decode())[0]
