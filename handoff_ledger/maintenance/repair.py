"""Runs `repair`: recovers the events, records that, rebuilds the caches and files, and finishes any redaction."""

import os
import shutil
from contextlib import closing

from handoff_ledger import copies, identity
from handoff_ledger.checkouts import ledger_in_footer
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.secrets import mask
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.git_note import GitNote
from handoff_ledger.importers.parse.text import generator_in
from handoff_ledger.layout import Layout
from handoff_ledger.maintenance.init import set_aside
from handoff_ledger.maintenance.traces import Traces
from handoff_ledger.redaction import pending, redact
from handoff_ledger.results import Json
from handoff_ledger.transaction import Transaction, sweep_scratch
from ledger.disk import locked, read_or_skip, translate_errors
from ledger.errors import NotFound, Refused
from ledger.format.events import MACHINE, OPERATOR
from ledger.repair.recovery import Recovery, fork_tips, recover
from ledger.repair.sources import RepairSource
from ledger.store.database import Store
from ledger.verify.database import Progress
from ledger.verify.problems import LedgerProblem
from ledger.writing.writer import Writer

_REMEDIES = {
    "fork": "To accept both sides, the operator runs: handoff repair",
    "body_missing": "If no backup has it, the operator can close the matter: handoff redact ID --why TEXT",
}
_REMEDIES["attachment_missing"] = _REMEDIES["body_missing"]
_TRY_REMOTE = "A remote may have what is missing: handoff sync"
_TRY_BACKUP = "If a backup or another copy has what is missing: handoff repair --from FOLDER"


def repair(
    work: WorkspaceCore,
    sources: list[RepairSource],
    progress: Progress | None,
    *,
    keep: str | None = None,
    before_sync: bool = False,
) -> Json:
    """Repair the ledger whose id starts with `keep`, or the folder's. With `before_sync`, report nothing as lost."""
    layout, home = work.layout, work.home
    layout.require_own_project(work.folder)
    work.close()
    with translate_errors(layout.database):
        _choose_ledger(work, keep, has_sources=bool(sources))  # a refusal makes no folder and no lock
        layout.database.parent.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock, work.patience), sweep_scratch(layout, home, always=True):
            recovery, traces = _recover(work, sources, progress, keep)
            with closing(Store.for_writing(layout.database)) as store:
                ledger = work._opened_as = store.ledger_id()
                # A sound database is merely behind a teammate's committed documents, which a sync puts right.
                counts_footers = recovery.is_rebuilt or not layout.config.has_remotes
                untraced = [] if before_sync else traces.lost(store, files=counts_footers)
                recovery.lost += untraced
                layout.restore_settings(ledger)
                other = layout.names_other_than(ledger)
                if keep or not layout.ledger_id or (other and not store.follows(other)):
                    recovery.done += [f"Changed config.toml, which named ledger {other[:8]}."] if other else []
                    layout.write_config(ledger)
                writer = Writer(store, home, work.clock)
                # Later events of the chain could still turn up, by a sync or from a backup, and would fork it.
                may_turn_up = bool(untraced) or layout.config.has_remotes
                writer.begin(new_chain=recovery.end_is_unsure and may_turn_up)
                transaction = Transaction(writer, layout, rebuild=True)
                recorded = _record(transaction, work.agent or MACHINE, recovery)
                if keep:
                    writer.open_chain()  # which records the ledger at this path, if it is new here
                    identity.note_choice(layout, ledger)
                publisher = transaction.watch_files()
                transaction.commit(render_all=True)
                layout.leave_note(ledger, writer.unsaved)
                remarks = copies.remarks(layout, home, store, is_splitting=not writer.is_settled)
    was_redacting = pending.any_left(layout)
    failed = redact.finish(work)
    finished = ["Finished a redaction that was interrupted."] if was_redacting and not failed else []
    remedies = [_REMEDIES[problem.kind] for problem in recovery.after.problems if problem.kind in _REMEDIES]
    if untraced:
        remedies.append(_TRY_REMOTE if layout.config.has_remotes else _TRY_BACKUP)
    return {
        "whole": not recovery.lost and not failed,
        "found": [problem.message for problem in recovery.found],
        "restored": recovery.restored,
        "done": [*recovery.done, "Rebuilt the caches.", *finished],
        "lost": [*recovery.lost, *failed],
        "next": [*dict.fromkeys(remedies), *remarks],
        "recorded": recorded,
        "set_aside": recovery.set_aside and str(recovery.set_aside),
        "events": transaction.stored.position,
        "written": publisher.written,
        "rescued": publisher.rescued,
    }


def _recover(
    work: WorkspaceCore, sources: list[RepairSource], progress: Progress | None, keep: str | None
) -> tuple[Recovery, Traces]:
    layout, main = work.layout, Layout(work.layout.main)
    ledger, unwanted = _choose_ledger(work, keep, has_sources=bool(sources))
    put_away = _put_away(layout, unwanted, ledger) if keep and ledger else []
    is_fresh = not layout.database.exists() and not RenderState(main).heads
    is_clone = is_fresh and (note := GitNote(layout.root)).file and not note.ledger
    traces = Traces(layout, ledger)
    recovery = recover(
        layout.database,
        work.home,
        layout.backups,
        sources=sources,
        expected_ledger=ledger,
        traces=traces.events,
        progress=progress,
    )
    recovery.done[:0] = put_away
    if unwanted:
        recovery.found = [LedgerProblem("other_ledger", f"This folder held ledger {unwanted[:8]}.")]
    if is_clone and not layout.config.has_remotes:
        recovery.done.append("If the folder that wrote these events still exists, this is now a separate copy.")
    for tree in (layout, main) if is_fresh else ():
        RenderState(tree).save([])  # whatever files git left are behind, not put back
    return recovery, traces


def _put_away(layout: Layout, unwanted: str | None, kept: str) -> list[str]:
    """Move another ledger's database and documents to the backups. A rescue would sign its text into this one."""
    aside = set_aside(layout) if unwanted else layout.backups / f"replaced-{os.urandom(4).hex()}"
    for number, tree in enumerate(layout.worktrees()):
        for file in tree.document_files():
            if not kept.startswith(generator_in(read_or_skip(file)) or ""):
                target = aside / f"documents-{number}" / file.relative_to(tree.root)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
                RenderState(tree).save([])
    return [f"Moved what was the other ledger's to {aside}."] if aside.exists() else []


def _choose_ledger(work: WorkspaceCore, keep: str | None, *, has_sources: bool) -> tuple[str | None, str | None]:
    """The ledger to repair, and the one that must first be put away, if the operator chose against it."""
    layout, home = work.layout, work.home
    held, dispute = identity.examine(layout, home)
    if keep is not None:
        if work.agent not in (None, OPERATOR):
            raise Refused("Only the operator says which ledger to keep.", "ask the operator to run it in a terminal")
        chosen = identity.resolve(keep, layout, home, held, dispute.rival if dispute else None)
        if chosen != held and not home.spare(chosen).chains():
            raise NotFound(f"This machine has no spare copy of ledger {chosen[:8]}.", "handoff join, or handoff verify")
        return chosen, held if chosen != held and layout.database.exists() else None
    if dispute and not (dispute.is_named and home.place(layout.database, dispute.held)):
        raise dispute.error()
    if not held and (last := home.last_at(layout.database)):
        # Nothing advises `repair` here, so whoever runs it means the ledger that had this path. But a repository
        # that lacks our note is another project, unless version 0.1.0, which left none, was the last to write.
        is_another = (last.stamp and GitNote(layout.root).file) or ledger_in_footer(str(layout.root))
        held = None if is_another else last.ledger
    if not has_sources and not (held and home.spare(held).chains()):
        layout.require_database(home)
    return held, None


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
