"""One sync. The write lock is held only to store what has been verified, never while a remote is waited for."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.sharing import merging, remotes
from handoff_ledger.sharing.outcome import Exchanged, RemoteFault, Synced
from ledger.disk import locked, translate_errors
from ledger.errors import Refused, Unavailable
from ledger.format.events import format_time
from ledger.remotes.interface import Remote, chain_of
from ledger.store.database import Store
from ledger.sync import pushing
from ledger.sync.arrivals import Arrivals
from ledger.sync.comparing import Comparison, SyncFault
from ledger.sync.holdings import Holdings
from ledger.sync.pulling import Progress, pull
from projections.merging import ancestry


def sync(
    work: WorkspaceCore, chosen: list[remotes.Named], *, resend: bool, send_only: bool, progress: Progress | None
) -> Synced:
    layout, result = work.layout, Synced()
    with translate_errors(layout.database), ExitStack() as cleanup:
        layout.local.mkdir(exist_ok=True)
        # Syncs take turns, so that one cannot take what another has just remembered for a rollback.
        cleanup.enter_context(locked(layout.local / "sync.lock", work.patience))
        with work._writing(files=False) as transaction:  # a database that is behind its anchor must not spread
            ledger, own = transaction.writer.ledger, transaction.writer.chain
        exchanges = [_Exchange(work, ledger, named, result, progress, cleanup) for named in chosen]
        for exchange in exchanges:
            exchange.receive(only_if_unsure_of=own if send_only else None)
        # What was missing may have come from a later remote, or from a push that was under way.
        for exchange in exchanges:
            if any(fault.kind == "withheld" for fault in exchange.faults):
                exchange.receive()
        result.remarks += merging.bring_files_up_to_date(work)
        for exchange in exchanges:
            exchange.send(resend=resend)
    return result


def named_fault(name: str, fault: SyncFault) -> RemoteFault:
    return RemoteFault(fault.kind, f"Remote {name} {fault.message}", fault.chain)


class _Exchange:
    def __init__(
        self,
        work: WorkspaceCore,
        ledger: str,
        named: remotes.Named,
        result: Synced,
        progress: Progress | None,
        cleanup: ExitStack,
    ) -> None:
        self._work = work
        self._ledger = ledger
        self._named = named
        self._result = result
        self._progress = progress
        self._cleanup = cleanup
        self._memory = remotes.Memory(work.layout, ledger, named.url)
        self._exchanged = Exchanged(named.name)
        self._remote: Remote | None = None
        self._listing: dict[str, bytes] | None = None
        self._forks: list[SyncFault] = []
        self.faults: list[SyncFault] = []
        result.remotes.append(self._exchanged)

    def receive(self, only_if_unsure_of: str | None = None) -> None:
        """Given a chain, take nothing unless the remote has other events of it: sending needs to know of a fork."""
        layout, url = self._work.layout, self._named.url
        with closing(Arrivals()) as arrivals:
            with self._reaching(), self._held() as held:
                remote = self._remote or self._cleanup.enter_context(remotes.opened(layout, url, self._ledger))
                self._remote, self._listing = remote, None
                if fault := Comparison.foreign(remote, self._ledger):
                    self.faults = [fault]
                    return
                listing = remote.checkpoints()
                remembered = {} if remotes.follows_branches(layout, url) else self._memory.sizes
                seen = Comparison(listing, self._ledger, held, remembered)
                self.faults = seen.faults
                if only_if_unsure_of in (None, *map(chain_of, seen.unknown)):
                    self.faults += pull(remote, self._ledger, held, seen.unknown, arrivals, self._progress)
                else:
                    self._exchanged.has_more = bool(seen.unknown)
                self._listing = listing
            if self._listing is not None and arrivals.tips:
                stored, lost = merging.merge(self._work, arrivals)
                self._exchanged.received += stored.count
                self._result.lost += lost
                self._forks += [
                    SyncFault("fork", f"has a fork of chain {chain[:8]}: two histories, both validly signed.", chain)
                    for chain in stored.unsettled
                ]

    def send(self, *, resend: bool) -> None:
        memory = self._memory
        if self._remote and self._listing is not None:
            with self._reaching(), self._held() as held:
                seen = Comparison(self._listing, self._ledger, held, {})
                due = pushing.plan(held, seen, everything=resend)
                pushing.push(self._remote, held, due, self._progress)
                self._exchanged.sent, self._exchanged.is_sent = sum(one.events for one in due), True
                sent = {one.strand: one.side.checkpoint.size for one in due}
                not_taken = {strand: size for strand, size in memory.sizes.items() if strand in seen.unknown}
                memory.sizes, memory.synced = not_taken | seen.sizes() | sent, format_time(self._work.clock())
        self._exchanged.faults[:0] = [named_fault(self._named.name, fault) for fault in (*self.faults, *self._forks)]
        memory.faults = [fault.message for fault in self._exchanged.faults]
        memory.save()

    @contextmanager
    def _held(self) -> Iterator[Holdings]:
        with closing(Store.for_reading(self._work.layout.database)) as store:
            yield Holdings(store, ancestry(store))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """One remote's failure does not stop the others."""
        try:
            yield
        except (Unavailable, Refused) as error:
            message = f"Remote {self._named.name} could not be used. {error.message}"
            self._exchanged.faults.append(RemoteFault("unreachable", message, None, error.remedy or "handoff sync"))
