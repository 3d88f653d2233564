"""A first pull. The database is built beside its place and moved in whole, so a join that fails leaves none."""

from contextlib import closing

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.layout import Layout
from handoff_ledger.maintenance.init import require_keys_outside
from handoff_ledger.sharing import remotes
from handoff_ledger.sharing.exchange import named_fault
from ledger.disk import SCRATCH_SUFFIX, locked, move_over, remove_file, remove_scratch, sync_folder, translate_errors
from ledger.errors import HandoffError, NotFound, Refused, Unavailable
from ledger.store import erasure, graph
from ledger.store.database import Store
from ledger.store.rows import as_id
from ledger.sync.arrivals import Arrivals, Stored, save_to_spare, store_arrivals
from ledger.sync.comparing import Comparison, Holdings, SyncFault
from ledger.sync.pulling import Progress, pull
from projections import replay
from projections.merging import ancestry


def first_pull(work: WorkspaceCore, choices: list[remotes.NamedRemote], progress: Progress | None) -> tuple[str, int]:
    """Make the database from the first remote that can give one. Returns its name, and how many events came."""
    layout = work.layout
    require_keys_outside(layout, work.home)
    failures: list[HandoffError] = []
    with translate_errors(layout.database):
        layout.local.mkdir(parents=True, exist_ok=True)
        with locked(layout.local / "sync.lock", work.patience):
            for named in choices:
                try:
                    return named.name, 0 if layout.database.exists() else _build(work, named, progress)
                except (Refused, Unavailable) as error:
                    failures.append(error)
    raise failures[0]


def require_same_ledger(layout: Layout, named: remotes.NamedRemote, ledger: str) -> None:
    """Refuse to join if the folder already has another ledger, most often one that `init` started by mistake."""
    with translate_errors(layout.database), remotes.opened(layout, named.url, None) as remote:
        if foreign := Comparison.foreign(remote, ledger):
            message = f"{layout.main} already has a ledger. The remote {foreign.message} Nothing was changed."
            raise Refused(message, "join in another folder: handoff -C FOLDER join URL")


def _build(work: WorkspaceCore, named: remotes.NamedRemote, progress: Progress | None) -> int:
    layout = work.layout
    scratch = layout.local / f".join{SCRATCH_SUFFIX}"
    remove_scratch(scratch)  # left by a join that was killed
    scratch.mkdir()
    try:
        with closing(Store.for_writing(scratch / "ledger.db", create=True)) as store:
            with store.filling():
                ledger, stored = _fill(work, store, named, progress)
            save_to_spare(store, work.home.spare(ledger), stored.chains)
        with locked(layout.lock, work.patience):
            if layout.database.exists():
                raise Refused(f"{layout.main} gained a ledger during the join.", "handoff status")
            layout.write_config(ledger)
            if named not in remotes.configured(layout):
                layout.change_setting("remotes", *named)
            for tree in (layout, Layout(layout.main)):
                RenderState(tree).save([])  # whatever files git left are behind, not put back
            for stale in layout.database.parent.glob(f"{layout.database.name}-*"):
                remove_file(stale)  # an old WAL would be played into the new file
            move_over(scratch / "ledger.db", layout.database)
            sync_folder(layout.database.parent)
    finally:
        remove_scratch(scratch)
    return stored.count


def _fill(
    work: WorkspaceCore, store: Store, named: remotes.NamedRemote, progress: Progress | None
) -> tuple[str, Stored]:
    with closing(Arrivals()) as arrivals:
        with remotes.opened(work.layout, named.url, None) as remote:
            claimed = as_id(remote.ledger())
            if claimed is None:
                remedy = "check its URL; or, on the machine that has the ledger: handoff sync"
                raise NotFound(f"Remote {named.name} holds no ledger.", remedy)
            ledger, held = work.layout.ledger_id or claimed, Holdings(store, ancestry(store))
            if foreign := Comparison.foreign(remote, ledger):
                faults = [foreign]
            else:
                seen = Comparison(remote.checkpoints(), ledger, held, {})
                faults = seen.faults + pull(remote, ledger, held, seen.unknown, arrivals, progress)
        if not arrivals.strands_with(ledger):
            fault = named_fault(named.name, (*faults, SyncFault("withheld", "lacks the ledger's first event."))[0])
            raise Refused(f"{fault.message} Nothing was stored.", fault.remedy)
        graph.rebuild(store.db, ())
        stored = store_arrivals(store, arrivals)
    erasure.erase(store, stored.to_erase)
    replay.rebuild(store, store.db)
    return ledger, stored
