"""The base class of every action: it knows who is acting, and opens snapshots to read and transactions to write."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from handoff_ledger.layout import Layout
from handoff_ledger.names import fold_name, session_id
from handoff_ledger.results import Id, Recorded
from handoff_ledger.when import When, looks_like_id, parse_time
from ledger.disk import LOCK_PATIENCE, locked, translate_errors
from ledger.errors import Broken, HandoffError, NotFound, Refused
from ledger.format.events import Event, format_time
from ledger.home import DatabasePlace
from ledger.home import Home as Home
from ledger.sqlite_support import require_usable_sqlite
from ledger.store.database import Store
from ledger.store.kept import KeptConnection, drop_outdated
from projections import history
from projections.state.state import State

if TYPE_CHECKING:
    from handoff_ledger.capture.texts import PrivateTexts
    from handoff_ledger.transaction import Transaction
    from projections.reports.observed import Private
    from projections.reports.said import Flags
    from projections.views.typed_in import TypedIn

StrPath = str | os.PathLike[str]


class _Undone(Exception):
    """Ends a dry run's transaction without a commit."""


class View:
    """The state at one moment, and that moment's time. A view of the past must not consult the working tree."""

    def __init__(self, state: State, now: str, *, is_past: bool) -> None:
        self.state = state
        self.now = now
        self.is_past = is_past


class WorkspaceCore:
    _open_store = staticmethod(Store.for_reading)

    def __init__(
        self,
        layout: Layout,
        home: Home,
        folder: Path,
        agent: str | None = None,
        session: str | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        require_usable_sqlite()
        self.layout = layout
        self.home = home
        self.folder = folder
        """Where relative paths start, and where commands run."""
        self.agent = None if agent is None else fold_name(agent)
        self.session = None if session is None else session_id(session)
        self.clock = clock or (lambda: datetime.now(UTC))
        self.patience = LOCK_PATIENCE
        """How many seconds a write waits for its turn."""
        self._turn = threading.RLock()
        self._transaction: Transaction | None = None
        self._last_write: tuple[int, State] | None = None
        """SQLite's data version and the state after the last write, reused until another connection writes."""
        self._connection = KeptConnection(layout.database, layout.lock)
        self._finalizer = weakref.finalize(self, self._connection.close)
        self._opened_as: str | None = None
        """The ledger that was first found here. A long-lived process may see its folder swapped for another."""
        self._last_seen = 0.0
        """When that ledger was last found here."""

    @classmethod
    def open(
        cls,
        path: StrPath = ".",
        *,
        agent: str | None = None,
        session: str | None = None,
        home: StrPath | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> Self:
        """Find the ledger from `path` upward. Reading needs no `agent`. `home` stands in for HANDOFF_HOME."""
        with translate_errors(Path(path)):
            folder, keys = Path(path).resolve(), Home(None if home is None else Path(home))
            return cls(Layout.find(folder, keys), keys, folder, agent, session, clock)

    @property
    def root(self) -> Path:
        return self.layout.root

    def acting_as(self, agent: str, session: str | None = None) -> Self:
        """Open the same workspace for another actor. The caller must close that one too."""
        return type(self)(self.layout, self.home, self.folder, agent, session, self.clock)

    def keep_to_ledger(self, earlier: "WorkspaceCore | None") -> None:
        """Refuse any ledger but the one that an `earlier` workspace found, or failing that the one that is here now.

        A program that reopens its workspace calls this, or it would not notice another project taking the path.
        """
        if earlier and earlier._opened_as:
            self._opened_as, self._last_seen = earlier._opened_as, earlier._last_seen
        elif os.path.exists(database := self.layout.database):
            drop_outdated()
            with suppress(HandoffError), translate_errors(database), closing(Store.for_reading(database)) as store:
                self._require_same_ledger(store)

    def require_expected_ledger(self) -> None:
        """Raise Broken if another ledger's database was put in this one's place. Writes check that by themselves."""
        from handoff_ledger.identity import dispute

        with self._reading(preview=False) as view:
            found = dispute(self.layout, self.home, view.state.store, view.state.store.ledger_id())
        if found and not found.is_named:
            raise found.error()

    def ask_passphrase_with(self, ask: Callable[[Path], str]) -> None:
        """Call `ask` with an encrypted key's path, when that key is first needed, to get its passphrase."""
        self.home.unlocker.ask = ask

    def folder_warning(self) -> str | None:
        """Warn if the database is in a network or cloud-synced folder. Later calls for that folder return None."""
        from handoff_ledger.maintenance.unsafe_folders import warn_once

        return warn_once(self.layout)

    def close(self) -> None:
        with self._turn:
            self._refuse_in_batch("A workspace cannot be closed inside its own batch.", "close it after the batch")
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    @contextmanager
    def batch(self) -> Iterator[Self]:
        """Record everything inside as one transaction, with one rendering. An exception undoes all of it."""
        with self._writing():
            yield self

    @property
    def _actor(self) -> str:
        if self.agent is None:
            raise Refused(
                "Nothing says who is writing, and nothing is attributed by guess.",
                "add --as NAME, or set HANDOFF_AGENT",
            )
        return self.agent

    def _refuse_in_batch(self, message: str, remedy: str = "do it after the batch") -> None:
        if self._transaction:
            raise Refused(message, remedy)

    @contextmanager
    def _reading(self, at: When | Id | None = None, *, preview: bool = True) -> Iterator[View]:
        """Yield a view. With `preview`, the present on a machine that awaits admission includes its own writes."""
        with translate_errors(self.layout.database), self._snapshot(preview=preview and at is None) as state:
            yield self._view(state, at)

    @contextmanager
    def _snapshot(self, *, preview: bool) -> Iterator[State]:
        with self._turn:
            if self._transaction:
                self._transaction.flush()
                yield self._transaction.state if preview else self._transaction.stored
                return
        self.layout.require_database(self.home)
        drop_outdated()
        with closing(self._open_store(self.layout.database)) as store:
            self._require_same_ledger(store)
            state = history.current(store)
            yield self._with_own_writes(state) if preview else state

    @contextmanager
    def _rereading(self) -> Iterator[State]:
        """Yield the present state on the connection that has just written. The caller has held `_turn` since then."""
        assert self._last_write
        store = self._last_write[1].store
        with translate_errors(self.layout.database):
            store.db.execute("BEGIN")
            try:
                yield self._with_own_writes(self._as_last_written(store) or history.current(store))
            finally:
                store.rollback()

    def _as_last_written(self, store: Store) -> State | None:
        """The state after the last write, if that was made on this connection and no other has written since."""
        version, state = self._last_write or (0, None)
        return state if state and state.store is store and store.value("PRAGMA data_version") == version else None

    def _with_own_writes(self, state: State) -> State:
        if not state.oldest("machines/waiting", 1):
            return state
        from projections.rules.keys import is_admitted

        if (place := self._place(state)) and is_admitted(state, place.chain):
            return state
        from handoff_ledger.admission import OwnWrites

        return OwnWrites(self.layout, state, place.chain if place else None).preview()

    def _place(self, state: State) -> DatabasePlace | None:
        """This copy's record in HANDOFF_HOME, which names the chain that it writes."""
        return self.home.place(self.layout.database, state.store.ledger_id())

    def _require_same_ledger(self, store: Store) -> str:
        held = store.ledger_id()
        if self._opened_as and self._opened_as != held and not store.follows(self._opened_as):
            from handoff_ledger.identity import was_chosen

            if not was_chosen(self.layout, held, self._last_seen):
                raise Broken(
                    f"{self.layout.main} now holds another ledger than when this program opened it.",
                    "restart this program in the folder where the project now is. If no folder was moved or replaced, "
                    "run `handoff verify` in a shell",
                )
        self._opened_as, self._last_seen = held, time.time()
        return held

    def _texts(self, state: State) -> "PrivateTexts":
        from handoff_ledger.capture.texts import PrivateTexts

        return PrivateTexts(self.home, state.store)

    def _private(self, state: State) -> "Private":
        from handoff_ledger.transcripts.prompts import goal
        from projections.reports.observed import Private

        return Private(self._texts(state), goal)

    def _judge(self, state: State, *, last: int | None = 200, private: bool = True) -> "Flags | None":
        """What holds statements against captures. None where there are none, which spares the imports."""
        from projections.rules.captures import OBSERVED

        if not state.oldest(OBSERVED, 1):
            return None
        from projections.bodies import Body
        from projections.reports.said import Flags

        return Flags(state, self._texts(state) if private else lambda capture: Body(None), last=last)

    def _typed_in(self, view: View) -> "list[TypedIn]":
        """The words typed into generated files that nobody has adopted or dismissed, newest first."""
        from handoff_ledger.files.typed_in import gather

        return gather(self.layout, view.state, on_disk=not view.is_past)[0]

    def _finish_index(self) -> None:
        """Complete the index after a job that is slow anyway, such as a sync, so that the next `resume` is quick."""
        from handoff_ledger.search_index import SearchIndex

        with suppress(HandoffError), self._reading(preview=False) as view:
            SearchIndex(self.layout.search_index).ask(view.state.store, bool)

    def _ledger_id(self) -> str:
        with self._reading(preview=False) as view:
            return view.state.store.ledger_id()

    def _view(self, state: State, at: When | Id | None, *, may_be_empty: bool = False) -> View:
        if at is None:
            return View(state, format_time(self.clock()), is_past=False)
        point = self._event_or_time(state, at)
        if isinstance(point, Event):
            return View(history.at_events(state, [point.id]), point.time, is_past=True)
        past = history.at_time(state, point)
        if past.position == 0 and not may_be_empty:
            started = state.store.first_event().time
            raise NotFound(f"The ledger has nothing as early as {point}: it starts at {started}.", "give a later --at")
        return View(past, min(point, max(past.latest, format_time(self.clock()))), is_past=True)

    def _event_or_time(self, state: State, when: When | Id, *, start_of_day: bool = False) -> Event | str:
        """Read an argument that may name an event or a time."""
        if isinstance(when, Recorded) or looks_like_id(when):
            return state.event(self._resolve(state, when if isinstance(when, Recorded) else str(when)))
        return parse_time(when, self.clock(), start_of_day=start_of_day)

    @staticmethod
    def _resolve(state: State, event: Id) -> str:
        prefix = event.id if isinstance(event, Recorded) else event
        try:
            return state.store.resolve(prefix)
        except NotFound:
            from projections.rules.seams import LABELS

            # An imported handoff can also be named by the id that its file gave it. An event's own id comes first.
            labelled = LABELS.get(state, prefix.strip().lower()) if prefix.isascii() else None
            if labelled is None:
                raise
            return labelled

    @contextmanager
    def _writing(self, *, files: bool = True, render_all: bool = False) -> Iterator["Transaction"]:
        """Yield the open transaction, or else begin one and commit it when the block ends.

        With `files=False` the generated files are neither checked nor written.
        """
        from handoff_ledger.search_index import SearchIndex
        from handoff_ledger.transaction import Transaction, sweep_scratch
        from ledger.writing.writer import Writer

        with self._turn:
            database = self.layout.database
            if self._transaction:
                with translate_errors(database):
                    yield self._transaction
                return
            self.layout.require_own_project(self.folder)
            self.layout.require_database(self.home)
            with (
                translate_errors(database),
                locked(self.layout.lock, self.patience),
                sweep_scratch(self.layout, self.home),
            ):
                writer = Writer(self._store(), self.home, self.clock)
                try:
                    writer.begin()
                    version = writer.store.value("PRAGMA data_version")
                    state, self._last_write = self._as_last_written(writer.store), None
                    self._transaction = Transaction(writer, self.layout, state=state)
                    before = writer.store.value("SELECT max(rowid) FROM events")
                    if files:
                        self._transaction.watch_files()
                    yield self._transaction
                    if writer.has_appended and not writer.is_settled:
                        from handoff_ledger.copies import remarks

                        self._transaction.warnings += remarks(self.layout, self.home, writer.store, is_splitting=True)
                    self._transaction.commit(render_all=render_all)
                    self.layout.leave_note(writer.ledger, writer.unsaved)
                    self._last_write = version, self._transaction.stored
                    SearchIndex(self.layout.search_index).keep_up(writer.store, after=before)
                finally:
                    self._transaction = None
                    writer.rollback()

    @contextmanager
    def _dry_run(self) -> Iterator["Transaction"]:
        """Yield a transaction that is undone when the block ends. It cannot be used inside a batch."""
        with suppress(_Undone), self._writing(files=False) as transaction:
            yield transaction
            raise _Undone

    def _record(
        self,
        event_type: str,
        body: dict[str, Any] | None = None,
        refs: dict[str, Any] | None = None,
        *,
        ids: dict[str, Id | Sequence[Id] | None] | None = None,
        in_session: bool = True,
    ) -> Recorded:
        """Record one event as this workspace's actor. `ids` are further refs, given as any unique prefix."""
        actor = self._actor
        with self._writing() as transaction:
            refs = {**(refs or {}), **self._resolve_all(transaction.state, ids or {})}
            session = transaction.session_for(actor, self.session) if in_session else None
            recorded = transaction.record(actor, event_type, body or {}, refs, session=session)
            return transaction.warn_through(recorded)

    def _resolve_all(self, state: State, ids: dict[str, Id | Sequence[Id] | None]) -> dict[str, Any]:
        return {
            name: self._resolve(state, given) if isinstance(given, Id) else [self._resolve(state, one) for one in given]
            for name, given in ids.items()
            if given is not None
        }

    def _store(self) -> Store:
        """Return the write connection, if the database holds this project's ledger. The caller holds the write lock."""
        from handoff_ledger.identity import dispute

        store = self._connection.store()
        if found := dispute(self.layout, self.home, store, self._require_same_ledger(store)):
            raise found.error()
        return store
