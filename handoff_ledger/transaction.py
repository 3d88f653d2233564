"""One transaction: check each event, sign it, project it, and at the end commit and write the files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from handoff_ledger.evidence.secrets import find_in_any
from handoff_ledger.layout import Layout
from handoff_ledger.recorded_writes import failed_afterwards, note_committed
from handoff_ledger.results import Recorded
from ledger.disk import SCRATCH_SUFFIX, remove_scratch, sweep
from ledger.errors import Broken, HandoffError, Refused, Unavailable
from ledger.format.events import MACHINE, MAX_BODY_BYTES, OPERATOR, Event
from ledger.git_refusals import REFUSES, refusal_warnings
from ledger.home import Home
from ledger.writing.writer import Writer
from projections import catalog, history, replay
from projections.rules import keys, sessions
from projections.state.state import FLUSH_EVERY, State
from projections.views import overruling

if TYPE_CHECKING:
    from handoff_ledger.admission import OwnWrites
    from handoff_ledger.files.publisher import Publisher

_NOT_GIVEN: tuple[object, ...] = (None, [], ())


class Transaction:
    """The caller holds the write lock, and has called `writer.begin` or started a new ledger with `writer`."""

    def __init__(self, writer: Writer, layout: Layout, *, rebuild: bool = False, state: State | None = None) -> None:
        self.writer = writer
        self.layout = layout
        store = writer.store
        self.stored = state or (None if rebuild else history.stored(store)) or replay.rebuild(store, store.db)
        self.warnings: list[str] = []
        self.typed_in: list[str] = []
        """A warning for each rescued file that words had been typed into."""
        self.publisher: Publisher | None = None
        self._result: Recorded | None = None
        self._last_signed: Recorded | None = None
        self._is_spoilt = False
        self._is_admitted = keys.is_admitted(self.stored, writer.chain)
        self._preview: State | None = None
        self._has_waiting_writes = False
        self._has_said_something = False
        """Whether there is an event that its author chose to write, and so will see a warning about."""
        writer.on_event = self._project
        writer.standing = keys.Standing(self.stored)

    @property
    def state(self) -> State:
        """The state as this machine sees it: the `stored` one, or while it awaits admission a preview."""
        if self._is_admitted or not self.stored.oldest("machines/waiting", 1):
            return self.stored
        if self._preview is None:
            self.flush()
            seen = self._own_writes().preview()
            if seen is self.stored:
                return seen
            self._preview = seen
        return self._preview

    def newest(self) -> Recorded:
        """Return the newest event, for a caller whose event the writer appended by itself, such as an enrolment."""
        store = self.writer.store
        event = store.event(self.stored.last_id or "")
        return Recorded(event.id, store.short_id(event.id), event.type, event.session, repeated=False)

    def warn_through(self, recorded: Recorded) -> Recorded:
        """Make `recorded` the result that gets the commit's warnings. In a batch, the last call counts."""
        self._result = recorded
        return recorded

    def watch_files(self) -> "Publisher":
        """Have the commit update the generated files. An overwrite is rescued now, so that it is recorded first."""
        from handoff_ledger.files.publisher import Publisher  # `resume` records its read without it

        if self.publisher is None:
            self.publisher = Publisher(self.layout, self.stored, self._record_rescue)
            self.publisher.rescue_watched()
        return self.publisher

    def session_for(self, actor: str, named: str | None) -> str:
        if named:
            return named
        session = sessions.joinable(self.state, actor, self.writer.chain, self.writer.now())
        return str(session["id"]) if session else os.urandom(4).hex()

    def record(
        self,
        actor: str,
        event_type: str,
        body: dict[str, Any],
        refs: dict[str, Any],
        *,
        session: str | None = None,
        attachments: Sequence[bytes] = (),
        once: str | None = None,
    ) -> Recorded:
        """Check an event, then append it. A refusal leaves the transaction as it was. `once` is any text."""
        self._require_whole()
        store = self.writer.store
        once = once and sha256(f"{self.writer.ledger}\n{once}".encode(errors="replace")).hexdigest()
        if earlier := once and store.recorded_once(once):
            return Recorded(earlier.id, store.short_id(earlier.id), earlier.type, earlier.session, repeated=True)
        body, refs = self._check(actor, event_type, body, refs, session)
        is_heard = session and not refs.keys() & {"automatic", "imported"}
        news = overruling.news(self.state, actor, session, self.writer.chain) if is_heard else []
        try:
            event = self.writer.append(
                actor, event_type, body, refs, session=session, attachments=attachments, once=once
            )
        except BaseException as error:
            # A refusal, or a key that cannot be had, comes before anything is changed.
            self._is_spoilt = isinstance(error, Broken) or not isinstance(error, HandoffError)
            raise
        self.warnings += news
        self._has_said_something |= actor not in (OPERATOR, MACHINE) and not refs.get("automatic")
        recorded = Recorded(event.id, store.short_id(event.id), event_type, session, repeated=False)
        if actor != MACHINE:
            self._last_signed = recorded
        return recorded

    def flush(self) -> None:
        """Bring the cache tables up to the state, for a read inside the transaction."""
        self._require_whole()
        self._is_spoilt = True  # and stays so if the next line fails
        self.stored.flush()
        self._is_spoilt = False

    def commit(self, *, render_all: bool = False) -> None:
        self.flush()
        if self.publisher:
            self.publisher.prepare(everything=render_all)
        if self._has_waiting_writes:
            self._note_waiting_writes()
        try:
            with self._warning_if_committed("saving the spare copy"):
                self.writer.commit()
        finally:
            if (recorded := self._result or self._last_signed) and self._is_committed():
                note_committed(recorded)
        if self.publisher:
            with self._warning_if_committed("updating the files"):
                self._write_files(self.publisher, render_all=render_all)
        with self._warning_if_committed("compacting the database"):
            self.writer.store.shrink()  # rebuilt caches can be much smaller than an earlier release's
        if self._result:
            self._result.warnings += [*self.warnings, *refusal_warnings(self.layout.root)]

    @contextmanager
    def _warning_if_committed(self, step: str) -> Iterator[None]:
        """Once a write stands, a failure is a warning on its result. Without a result to carry one, it is raised."""
        try:
            yield
        except Exception as error:
            if self._result is None or not self._is_committed():
                raise
            self.warnings.append(failed_afterwards(self._result, error, step))

    def _is_committed(self) -> bool:
        """Ask the database, since an interrupt can come between the commit and any note that we make of it."""
        store = self.writer.store
        return not store.db.in_transaction and bool(store.find(self.stored.last_id or ""))

    def _write_files(self, publisher: "Publisher", *, render_all: bool) -> None:
        from handoff_ledger.files.catching_up import catch_up_others
        from handoff_ledger.ignoring import keep_ignored

        for path, event in publisher.rescued.items():
            if path in publisher.from_elsewhere:
                self.warnings.append(f"{path} showed events that are not here. Its text is kept: handoff show {event}")
            else:
                self.warnings.append(f"{path} had been changed outside the ledger. To see how: handoff show {event}")
            if path in publisher.typed:
                from projections.bodies import Body
                from projections.views.typed_in import TypedIn

                rescue = self.stored.event(self.writer.store.resolve(event))
                caller = self.stored.event(self._result.id).actor if self._result else None
                edit = TypedIn.of(rescue, Body(publisher.typed[path]))
                self.typed_in.append(f"Words of {edit.message()} → {edit.command(caller)}")
        self.warnings += self.typed_in
        try:
            publisher.write()
        except (OSError, Unavailable) as error:
            if render_all:
                raise
            self.warnings.append(
                f"Recorded, but the files are behind ({_cause(error)}). When that is put right: handoff render"
            )
        catch_up_others(publisher, wholly=render_all)
        with suppress(OSError, Refused):  # the event is recorded, and the next write tries again
            self.layout.remember_settings()
            keep_ignored(self.layout)

    def _require_whole(self) -> None:
        """Refuse to go on after an event was half recorded. A batch's caller may have caught that error."""
        if self._is_spoilt:
            raise Unavailable("An earlier write in this batch failed, so none of it is recorded.", "run it again")
        self.writer.store.require_transaction()

    def _check(
        self, actor: str, event_type: str, body: dict[str, Any], refs: dict[str, Any], session: str | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Check an event against the state that it will meet. Only one that waits can rest on another that does."""
        writer = self.writer
        if self.state is not self.stored:
            writer.open_chain()  # which settles whether this machine waits
        given = (actor, event_type, body, refs, session, writer.now(), writer.next_clock)
        if actor != OPERATOR or self.state is self.stored:
            return check(self.state, *given)
        try:
            return check(self.stored, *given)
        except Refused:
            check(self.state, *given)
            raise Refused("That rests on a write that awaits admission.", self._admission_remedy()) from None

    def _own_writes(self) -> "OwnWrites":
        from handoff_ledger.admission import OwnWrites

        return OwnWrites(self.layout, self.stored, self.writer.chain)

    def _admission_remedy(self) -> str:
        from handoff_ledger.admission import remedy

        return remedy(self.layout, self.writer.home, self.state)

    def _note_waiting_writes(self) -> None:
        is_heard = self._has_said_something and self._result is not None and bool(self.state.waiting)
        if self._own_writes().save(self.writer.chain, tell=is_heard):
            self.warnings.append(
                "This machine is not yet admitted. Carry on: its writes are kept, and show here as waiting, but "
                f"nowhere else. To admit them, {self._admission_remedy()}"
            )

    def _project(self, event: Event) -> None:
        replay.advance(self.stored, self.stored.keep(event))
        if self.stored.position % FLUSH_EVERY == 0:
            self.stored.flush()
        if self._is_admitted:
            return
        self._is_admitted = keys.is_admitted(self.stored, event.chain)
        self._has_waiting_writes = not self._is_admitted
        if self._preview and self._has_waiting_writes and event.actor != OPERATOR:
            replay.advance(self._preview, event)
            replay.preview(self._preview, event, self._preview.position)
        else:
            self._preview = None

    def _record_rescue(self, body: dict[str, Any], refs: dict[str, Any], attachments: Sequence[bytes]) -> str:
        # The machine signs: it found the bytes, and nobody knows who wrote them.
        rescue = self.record(MACHINE, "backup", body, refs, attachments=attachments)
        self.flush()
        return rescue.short_id


def _cause(error: OSError | Unavailable) -> str | None:
    if isinstance(error, Unavailable):
        # A refusal has a warning of its own.
        return REFUSES if error.message.startswith(REFUSES) else error.message.removesuffix(".")
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def check(
    state: State,
    actor: str,
    event_type: str,
    body: dict[str, Any],
    refs: dict[str, Any],
    session: str | None,
    time: str,
    clock: int,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Refuse an event that may not be written. Returns its body and refs, less the fields that were not given."""
    body, refs = _given(body), _given(refs) if refs else {}
    check_content(event_type, body, refs)
    header = {
        "actor": actor,
        "chain": "",
        "clock": clock,
        "ledger": "",
        "refs": refs,
        "seq": 0,
        "session": session,
        "time": time,
        "type": event_type,
    }
    catalog.rule(event_type).check(state, Event(b"", header, None, None))
    return body, refs


def check_content(event_type: str, body: dict[str, Any], refs: dict[str, Any] | None) -> None:
    """Make the checks that need no state: size, encoding, the event's model, and secrets."""
    texts = _texts(body)
    if sum(map(len, texts)) > MAX_BODY_BYTES:
        raise Refused("An event holds at most 1 MiB of text.", "keep the text in a file, and name the file")
    for text in texts:
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise Refused("The text is not UTF-8.", "convert it, for example with iconv")
    catalog.model(event_type).validate(refs, body)
    if kind := find_in_any(texts):
        message = f"The text holds what looks like {kind}, and a ledger is for keeps."
        raise Refused(message, "say where it is kept instead")


def _given(value: Any) -> Any:
    """Leave out None and empty lists. Blank text becomes empty, which the models refuse."""
    if isinstance(value, str):
        return "" if value.isspace() else value
    if isinstance(value, dict):
        return {name: _given(item) for name, item in value.items() if item not in _NOT_GIVEN}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is int else _given(item) for item in value]  # a capture has thousands of checksums
    return value


def _texts(value: dict[str, Any] | list[Any]) -> list[str]:
    texts = []
    for item in value.values() if isinstance(value, dict) else value:
        if type(item) is int:
            continue
        if isinstance(item, str):
            texts.append(item)
        elif isinstance(item, (dict, list)):
            texts += _texts(item)
    return texts


@contextmanager
def sweep_scratch(layout: Layout, home: Home, *, always: bool = False) -> Iterator[None]:
    """Wrap a write, under the lock. A flag file exists while it runs, so the next write knows if it must clean up."""
    flag = layout.local / f"writing-{sha256(os.fsencode(layout.root)).hexdigest()[:16]}"
    if always or os.path.exists(flag):
        _sweep_everywhere(layout, home)
    with suppress(OSError):
        layout.local.mkdir(exist_ok=True)
        flag.touch()
    try:
        yield
    finally:
        with suppress(OSError):
            flag.unlink()


def _sweep_everywhere(layout: Layout, home: Home) -> None:
    remove_scratch(layout.database.with_name(f".repair{SCRATCH_SUFFIX}"))
    folders = [layout.database.parent]
    for worktree in layout.worktrees() if layout.ignores_documents else [layout]:
        folders += [worktree.root / folder for folder in layout.folders.values()]
    for tree in (layout.local, layout.backups, home.folder / "places", home.folder / "ledgers"):
        folders += [tree / folder for folder, _, _ in os.walk(tree)]
    for folder in folders:
        sweep(folder)
