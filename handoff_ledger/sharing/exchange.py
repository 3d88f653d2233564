"""One sync, or a join's first pull. The write lock is held to store what was verified, never to wait for a remote."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.ignoring import keep_ignored
from handoff_ledger.layout import Layout
from handoff_ledger.redaction import pending, redact
from handoff_ledger.redaction.text_match import TextMatcher, prose_of
from handoff_ledger.results import Json
from handoff_ledger.sharing import remotes
from handoff_ledger.sharing.documents_branch import DocumentsBranch
from handoff_ledger.sharing.fallback import FallbackFolder
from handoff_ledger.sharing.outcome import Exchanged, RemoteFault, Synced, passed_over
from ledger.disk import SCRATCH_SUFFIX, locked, move_over, remove_file, remove_scratch, sync_folder, translate_errors
from ledger.errors import HandoffError, NotFound, Refused, Unavailable
from ledger.format.events import format_time
from ledger.remotes.git_cache import LostRace, cache_path, remove_cache
from ledger.remotes.interface import PushRefused, Remote, chain_of
from ledger.store import erasure, graph
from ledger.store.database import Store
from ledger.store.rows import as_id
from ledger.sync import pushing
from ledger.sync.arrivals import Arrivals, Stored, save_to_spare, store_arrivals
from ledger.sync.comparing import Comparison, Holdings, SyncFault
from ledger.sync.listing import Listing
from ledger.sync.pulling import Progress, pull
from ledger.writing.writer import Writer
from projections import history, merging, replay
from projections.text import one_line, plural

_DOCUMENT_ATTEMPTS = 3


def sync(
    work: WorkspaceCore,
    chosen: list[remotes.NamedRemote],
    *,
    resend: bool,
    send_only: bool,
    use_fallback: bool,
    progress: Progress | None,
    receive_only: bool = False,
) -> Synced:
    """Receive from each remote, then send to each. With `receive_only`, nothing is sent or changed for git."""
    layout, result = work.layout, Synced()
    with translate_errors(layout.database), ExitStack() as cleanup:
        layout.local.mkdir(exist_ok=True)
        # Syncs take turns. Otherwise one could mistake the sizes that another has just recorded for a rollback.
        cleanup.enter_context(locked(layout.local / "sync.lock", work.patience))
        with work._writing(files=False) as transaction:  # a database that is behind its anchor must not spread
            ledger, own = transaction.writer.ledger, transaction.writer.chain
        routes = [route for named in chosen for route in remotes.routes(layout, named)]
        # The folder comes last, since it holds only what the others lacked.
        every = [*routes, *remotes.fallback_to_read(layout)]
        exchanges = [_Exchange(work, ledger, route, result, progress, cleanup) for route in every]
        for exchange in exchanges:
            exchange.receive(only_if_unsure_of=own if send_only else None)
        # What was missing may have come from a later remote, or from a push that was under way.
        for exchange in exchanges:
            if any(fault.kind == "withheld" for fault in exchange.faults):
                exchange.receive()
        if layout.ignores_documents or not receive_only:
            result.remarks += _bring_files_up_to_date(work)
        work._finish_index()
        for exchange in exchanges:
            if receive_only:
                exchange.note_sizes()
            elif resend:
                exchange.mend(only_if_unsure_of=own if send_only else None)
            elif exchange.route.is_sent_to:
                exchange.send(resend=False, send_only=send_only)
        others, read_folders = exchanges[: len(routes)], exchanges[len(routes) :]
        if any(fault.kind == "other_ledger" and not fault.chain for one in read_folders for fault in one.faults):
            _pass_over(read_folders[0], others, result)
        elif folder := remotes.fallback(layout):
            _fall_back(work, ledger, folder, others, result, resend=resend, may_write=use_fallback)
        if any(exchange.listing is None for exchange in exchanges):
            for read_folder in read_folders:  # it is rightly incomplete without origin
                read_folder.faults = [one for one in read_folder.faults if one.kind not in ("dropped", "withheld")]
        for exchange in reversed(exchanges):  # a remote's main route comes last, and saves the faults of them all
            exchange.finish()
        if read_folders and not (read := result.remotes[-1]).received and not read.faults and routes:
            result.remotes.pop()
        if chosen == remotes.configured(layout) and not receive_only:
            _remove_unused_caches(layout, exchanges)
    return result


def _pass_over(folder: "_Exchange", others: list["_Exchange"], result: Synced) -> None:
    """Leave out a fallback folder that holds another ledger. That fails a sync only if events needed to go there."""
    (foreign,), name = folder.faults, folder.route.name
    message = f"The fallback folder {name} {foreign.message}"
    remedy = f"if that ledger was replaced, delete {name} and commit that"
    if not others or any(other.refusal for other in others):
        folder.exchanged.faults.append(RemoteFault(foreign.kind, message, None, f"{remedy}, then: handoff sync"))
        for refusal in filter(None, (other.refusal for other in others)):
            refusal.remedy = folder.exchanged.faults[-1].remedy
    else:
        result.remarks.append(f"{message} It is not used: {remedy}.")
    folder.faults = []


def _fall_back(
    work: WorkspaceCore,
    ledger: str,
    folder: remotes.Route,
    exchanges: list["_Exchange"],
    result: Synced,
    *,
    resend: bool,
    may_write: bool,
) -> None:
    """Write to the fallback folder what origin refused, and erase redacted text there."""
    if work.layout.is_private:
        return
    origins = [exchange for exchange in exchanges if exchange.route.url == remotes.ORIGIN]
    refusing = next((origin for origin in origins if origin.refusal), None)
    if refusing and refusing.exchanged.is_sent:  # another of origin's URLs took them
        refusing = None
    with _held(work.layout) as held:
        outlet = FallbackFolder(work.layout, ledger, folder, held)
        try:
            if refusing and refusing.listing is not None:
                if carried := outlet.carry(refusing.listing.notes, everything=resend, may_write=may_write):
                    refusing.excuse_refusal(carried)
                    result.remarks.append(outlet.advice(refusing.route.name))
                elif refusing.refusal:
                    refusing.refusal.message = f"Remote {refusing.route.name} refuses events from here."
                    refusing.refusal.remedy = f"handoff sync, then commit {folder.name}"
            elif may_write:
                result.remarks += outlet.erase_redacted()
        except (Unavailable, Refused) as error:
            result.remarks.append(f"{folder.name} could not be written. {error.message}")


def _remove_unused_caches(layout: Layout, exchanges: list["_Exchange"]) -> None:
    """Remove the caches of git URLs that are no longer in use, where no redaction would reach."""
    used = {path for exchange in exchanges for path in exchange.caches()}
    for cache in set(remotes.caches(layout).glob("*.git")) - used:
        with locked(cache.with_suffix(".lock")):
            remove_cache(cache)


@contextmanager
def _held(layout: Layout) -> Iterator[Holdings]:
    with closing(Store.for_reading(layout.database)) as store:
        yield Holdings(store, merging.ancestry(store))


def _named_fault(name: str, fault: SyncFault) -> RemoteFault:
    return RemoteFault(fault.kind, one_line(f"Remote {name} {fault.message}"), fault.chain)


class _Exchange:
    def __init__(
        self,
        work: WorkspaceCore,
        ledger: str,
        route: remotes.Route,
        result: Synced,
        progress: Progress | None,
        cleanup: ExitStack,
    ) -> None:
        self._work = work
        self._ledger = ledger
        self._result = result
        self._progress = progress
        self._cleanup = cleanup
        self._last_sync = remotes.LastSync(work.layout, ledger, route.url)
        self._remote: Remote | None = None
        self._documents: DocumentsBranch | None = None
        self._forks: list[SyncFault] = []
        self._sent = 0
        self.route = route
        self.listing: Listing | None = None
        self.faults: list[SyncFault] = []
        self.refusal: RemoteFault | None = None
        if route.is_main or not route.server:
            result.remotes.append(Exchanged(route.name, is_sent=not route.is_sent_to))
        self.exchanged = result.remotes[-1]
        """Shared by all the routes of one remote."""

    def receive(self, only_if_unsure_of: str | None = None) -> None:
        """Pull and store the remote's new events. Given a chain, do so only if the remote has unknown events of it."""
        layout, route = self._work.layout, self.route
        with closing(Arrivals()) as arrivals:
            with self._reaching(), _held(layout) as held:
                remote = self._remote or self._cleanup.enter_context(remotes.opened(layout, route, self._ledger))
                self._remote, self.listing = remote, None
                if fault := Comparison.foreign(remote, self._ledger):
                    self.faults = [fault]
                    return
                listing = Listing(remote, self._ledger, held)
                remembered = listing.not_rolled_back(remotes.remembered(layout, route, self._ledger))
                seen = Comparison(listing.notes, held, remembered)
                self.faults = seen.faults
                if only_if_unsure_of in (None, *map(chain_of, seen.unknown)):
                    self.faults += pull(listing, held, seen.unknown, arrivals, self._progress)
                else:
                    self.exchanged.has_more |= bool(seen.unknown)
                self.faults += listing.hidden_events()
                self.listing, self.exchanged.was_read = listing, not self.faults
            if self.listing is not None and arrivals.tips:
                stored, lost = _merge(self._work, arrivals)
                self.exchanged.received += stored.count
                self._result.lost += lost
                self._forks += [
                    SyncFault("fork", f"has a fork of chain {chain[:8]}: two histories, both validly signed.", chain)
                    for chain in stored.unsettled
                ]

    def mend(self, only_if_unsure_of: str | None) -> None:
        """Set aside the checkpoints that can never be used, send every event, and look at what is still wrong."""
        before, listing = self.faults, self.listing
        if listing and (self.route.is_sent_to or not self.route.server):
            with self._reaching(), _held(self._work.layout) as held:
                for strand, offers in listing.hopeless(held).items():
                    listing.remote.set_aside(strand, offers)
                    what = f"{plural(len(offers), 'bad checkpoint')} of chain {strand[:8]}"
                    self._result.remarks.append(f"Set aside {what} on remote {self.route.name}.")
        if self.route.is_sent_to:
            self.send(resend=True, send_only=only_if_unsure_of is not None)
        if listing and (listing.junk or listing.refused or listing.skipped):
            received = self.exchanged.received
            self.receive(only_if_unsure_of)
            self.faults += [fault for fault in before if fault.kind == "rolled_back" and fault not in self.faults]
            mended = (fault for fault in before if fault.chain not in {left.chain for left in self.faults})
            self._result.remarks += [f"Mended: {_named_fault(self.route.name, fault).message}" for fault in mended]
            if self.exchanged.received > received:
                self._result.remarks += _bring_files_up_to_date(self._work)

    def send(self, *, resend: bool, send_only: bool) -> None:
        """Send the events, then the documents. If another copy's documents are ahead, take its events and go on."""
        for attempts_left in reversed(range(_DOCUMENT_ATTEMPTS)):
            # One snapshot for both, so that the documents show no event that the remote lacks.
            with _held(self._work.layout) as held:
                if not self._send_events(held, resend=resend):
                    return
                try:
                    self._send_documents(held.store)
                    return
                except (Unavailable, Refused) as error:
                    is_behind = isinstance(error, LostRace)
                    if is_behind and send_only:
                        return
                    if not (is_behind and attempts_left):
                        branch = self._work.layout.config.documents_branch
                        remark = f"The events were sent, but the branch {branch} was not updated. {error.message}"
                        self._result.remarks.append(remark)
                        return
            received, resend = self.exchanged.received, False
            self.receive()
            if self.exchanged.received > received:
                self._result.remarks += _bring_files_up_to_date(self._work)

    def note_sizes(self) -> None:
        """In place of sending, remember what the remote has, so that its own events do not count as unsent."""
        if self.listing is not None and not self.faults:
            with _held(self._work.layout) as held:
                sizes = Comparison(self.listing.notes, held, {}).sizes()
            self._last_sync.sizes, self._last_sync.server = sizes, remotes.server_digest(self.route)

    def excuse_refusal(self, carried: dict[str, int]) -> None:
        """Take back the fault of a refused push, now that the fallback folder has these sizes."""
        self.exchanged.faults = [fault for fault in self.exchanged.faults if fault is not self.refusal]
        self.exchanged.is_refused = True
        self._last_sync.carried, self._last_sync.synced = carried, format_time(self._work.clock())

    def finish(self) -> None:
        found = [_named_fault(self.route.name, fault) for fault in (*self.faults, *self._forks)]
        if self.listing:
            told = " ".join(fault.message for fault in self.faults)
            self._result.remarks += passed_over(self.route.name, self.listing, told, self._last_sync.skipped)
            self._last_sync.skipped = []
        self.exchanged.faults[:0] = [fault for fault in found if fault not in self.exchanged.faults]
        if self.route.is_main:
            self._last_sync.faults = [fault.message for fault in self.exchanged.faults]
            self._last_sync.save()

    def caches(self) -> list[Path]:
        server, layout = self.route.server, self._work.layout
        events = [cache_path(remotes.caches(layout), server)] if server else []
        return events + ([self._documents.cache.path] if self._documents else [])

    def _send_events(self, held: Holdings, *, resend: bool) -> bool:
        last = self._last_sync
        if self._remote and self.listing is not None:
            with self._reaching():
                seen = Comparison(self.listing.notes, held, {})
                due = pushing.plan(held, seen, everything=resend)
                # Events that were not taken may hold a redaction of text that a mend would put back.
                has_all = not (seen.unknown or self.faults)
                pushing.push(self._remote, held, due, self._progress, mend=resend and has_all)
                self._sent += sum(one.events for one in due)
                self.exchanged.sent = max(self.exchanged.sent, self._sent)
                self.exchanged.is_sent = True
                sent = {one.strand: one.side.checkpoint.size for one in due}
                not_taken = {strand: size for strand, size in last.sizes.items() if strand in seen.unknown}
                last.sizes, last.synced = not_taken | seen.sizes() | sent, format_time(self._work.clock())
                last.server, last.accepts = remotes.server_digest(self.route), last.accepts or bool(due)
                return True
        return False

    def _send_documents(self, store: Store) -> None:
        layout, server = self._work.layout, self.route.server
        if self.route.url == remotes.ORIGIN and server and (branch := layout.config.documents_branch):
            self._documents = DocumentsBranch(layout, server, branch, history.current(store))
            self._documents.update()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Record a failure as a fault of this remote, so that it does not stop the others."""
        try:
            yield
        except (Unavailable, Refused) as error:
            message = f"Remote {self.route.name} could not be used. {error.message}"
            self.exchanged.faults.append(RemoteFault("unreachable", message, None, error.remedy or "handoff sync"))
            if isinstance(error, PushRefused):
                self.refusal, self._last_sync.accepts = self.exchanged.faults[-1], False


def _merge(work: WorkspaceCore, arrivals: Arrivals) -> tuple[Stored, list[Json]]:
    """Store verified arrivals. Returns what was stored, and this copy's events that lost a race to them."""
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
        place = work.home.place(layout.database, writer.ledger)
        own = {writer.chain, place.chain if place else None}
        events = [(store.event(event_id), why) for event_id, why in lost.items()]
    return stored, [
        {"id": event.id, "type": event.type, "actor": event.actor, "why": why}
        for event, why in events
        if event.chain in own and event.type not in ("read", "enrol", "chain")
    ]


def _bring_files_up_to_date(work: WorkspaceCore) -> list[str]:
    """Render the files, and finish any redaction that is pending. Returns remarks for the user."""
    if pending.any_left(work.layout):
        return [f"Erased text may remain. {failure} Next: handoff repair" for failure in redact.finish(work)]
    try:
        with work._writing() as transaction:
            pass
    except (Refused, Unavailable) as error:  # such as a rescue that this machine cannot sign; sending must go on
        return [f"The files are behind. {error.message} When that is put right: handoff render"]
    return transaction.warnings


def _erase(work: WorkspaceCore, store: Store, targets: set[str]) -> None:
    """Erase the targets from the database, and note their text so that its copies in files can be removed later."""
    if not targets:
        return
    events = [event for event in map(store.find, sorted(targets)) if event and event.body is not None]
    matcher = TextMatcher([text for event in events for text in prose_of(event.body)])
    erasure.erase(store, targets)
    pending.begin(work.layout, sorted(targets), matcher, events)


def first_pull(work: WorkspaceCore, choices: list[remotes.NamedRemote], progress: Progress | None) -> tuple[str, int]:
    """Make the database from the first remote that can give one. Returns its name, and how many events came."""
    layout = work.layout
    layout.require_keys_outside(work.home)
    failures: list[HandoffError] = []
    with translate_errors(layout.database):
        layout.local.mkdir(parents=True, exist_ok=True)
        with locked(layout.local / "sync.lock", work.patience):
            for named in remotes.routes_to_read(layout, choices):
                try:
                    return named.name, 0 if layout.database.exists() else _build(work, named, progress)
                except (Refused, Unavailable) as error:
                    failures.append(error)
    raise failures[0]


def require_same_ledger(layout: Layout, named: remotes.NamedRemote, ledger: str) -> None:
    """Refuse to join if the folder already has another ledger, most often one that `init` started by mistake."""
    with translate_errors(layout.database), remotes.opened(layout, remotes.Route(*named), None) as remote:
        if foreign := Comparison.foreign(remote, ledger):
            message = f"{layout.main} already has a ledger. The remote {foreign.message} Nothing was changed."
            raise Refused(message, "join in another folder: handoff -C FOLDER join URL")


def _build(work: WorkspaceCore, named: remotes.Route, progress: Progress | None) -> int:
    """Build the database beside its place and move it in whole, so that a join that fails leaves none."""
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
            if named != remotes.fallback(layout) and (named.name, named.url) not in remotes.configured(layout):
                layout.change_setting("remotes", named.name, named.url)
            for tree in (layout, Layout(layout.main)):
                RenderState(tree).save([])  # whatever files git left are behind, not put back
            keep_ignored(layout)
            for stale in layout.database.parent.glob(f"{layout.database.name}-*"):
                remove_file(stale)  # an old WAL would be played into the new file
            move_over(scratch / "ledger.db", layout.database)
            sync_folder(layout.database.parent)
    finally:
        remove_scratch(scratch)
    work._finish_index()
    return stored.count


def _fill(work: WorkspaceCore, store: Store, named: remotes.Route, progress: Progress | None) -> tuple[str, Stored]:
    with closing(Arrivals()) as arrivals:
        with remotes.opened(work.layout, named, None) as remote:
            claimed = as_id(remote.ledger())
            if claimed is None:
                remedy = "check its URL; or, on the machine that has the ledger: handoff sync"
                raise NotFound(f"Remote {named.name} holds no ledger.", remedy)
            ledger, held = work.layout.ledger_id or claimed, Holdings(store, merging.ancestry(store))
            if foreign := Comparison.foreign(remote, ledger):
                faults = [foreign]
            else:
                listing = Listing(remote, ledger, held)
                faults = pull(listing, held, Comparison(listing.notes, held, {}).unknown, arrivals, progress)
                faults += listing.hidden_events()
                if named.is_main and listing.skipped:
                    memory = remotes.LastSync(work.layout, ledger, named.url)
                    memory.skipped = [one for found in listing.skipped.values() for one in found]
                    memory.save()
        if not arrivals.strands_with(ledger):
            fault = _named_fault(named.name, (*faults, SyncFault("withheld", "lacks the ledger's first event."))[0])
            raise Refused(f"{fault.message} Nothing was stored.", fault.remedy)
        graph.rebuild(store.db, ())
        stored = store_arrivals(store, arrivals)
    erasure.erase(store, stored.to_erase)
    replay.rebuild(store, store.db)
    return ledger, stored
