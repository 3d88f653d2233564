"""One transaction: check each event, sign it, project it, and at the end commit and write the files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any

from handoff_ledger.evidence.secrets import find_credential
from handoff_ledger.files.catching_up import catch_up_others
from handoff_ledger.files.publisher import Publisher
from handoff_ledger.layout import Layout
from handoff_ledger.results import Recorded
from ledger.disk import SCRATCH_SUFFIX, remove_scratch, sweep
from ledger.errors import Broken, HandoffError, Refused, Unavailable
from ledger.format.events import MACHINE, MAX_BODY_BYTES, OPERATOR, Event
from ledger.home import Home
from ledger.writing.writer import Writer
from projections import catalog, history, replay
from projections.rules import keys, project, sessions
from projections.state.state import FLUSH_EVERY, State

_NOT_GIVEN: tuple[object, ...] = (None, [], ())


class Transaction:
    """The caller holds the write lock, and has called `writer.begin` or started a new ledger with `writer`."""

    def __init__(self, writer: Writer, layout: Layout, *, rebuild: bool = False, state: State | None = None) -> None:
        self.writer = writer
        self.layout = layout
        store = writer.store
        self.state = state or (None if rebuild else history.stored(store)) or replay.rebuild(store, store.db)
        self.warnings: list[str] = []
        self.publisher: Publisher | None = None
        self._result: Recorded | None = None
        self._is_spoilt = False
        self._is_admitted = False
        writer.on_event = self._project
        writer.standing = keys.Standing(self.state)

    def newest(self) -> Recorded:
        """Return the newest event, for a caller whose event the writer appended by itself, such as an enrolment."""
        store = self.writer.store
        event = store.event(self.state.last_id or "")
        return Recorded(event.id, store.short_id(event.id), event.type, event.session, repeated=False)

    def warn_through(self, recorded: Recorded) -> Recorded:
        """Make `recorded` the result that gets the commit's warnings. In a batch, the last call counts."""
        self._result = recorded
        return recorded

    def watch_files(self) -> Publisher:
        """Have the commit update the generated files. An overwrite is rescued now, so that it is recorded first."""
        if self.publisher is None:
            self.publisher = Publisher(self.layout, self.state, self._record_rescue)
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
        body, refs = check(
            self.state, actor, event_type, body, refs, session, self.writer.now(), self.writer.next_clock
        )
        try:
            event = self.writer.append(
                actor, event_type, body, refs, session=session, attachments=attachments, once=once
            )
        except BaseException as error:
            # A refusal, or a key that cannot be had, comes before anything is changed.
            self._is_spoilt = isinstance(error, Broken) or not isinstance(error, HandoffError)
            raise
        recorded = Recorded(event.id, store.short_id(event.id), event_type, session, repeated=False)
        if actor != OPERATOR and not self._is_admitted:
            self._warn_unless_admitted(recorded)
        return recorded

    def flush(self) -> None:
        """Bring the cache tables up to the state, for a read inside the transaction."""
        self._require_whole()
        self._is_spoilt = True  # and stays so if the next line fails
        self.state.flush()
        self._is_spoilt = False

    def commit(self, *, render_all: bool = False) -> None:
        self.flush()
        if self.publisher:
            self.publisher.prepare(everything=render_all)
        self.writer.commit()
        if self.publisher:
            for path, event in self.publisher.rescued.items():
                self.warnings.append(f"{path} had been changed outside the ledger. To see how: handoff show {event}")
            try:
                self.publisher.write()
            except (OSError, Unavailable) as error:
                if render_all:
                    raise
                self.warnings.append(
                    f"Recorded, but the files are behind ({_cause(error)}). When that is put right: handoff render"
                )
            catch_up_others(self.publisher, wholly=render_all)
        self.writer.store.shrink()  # rebuilt caches can be much smaller than an earlier release's
        if self._result:
            self._result.warnings += self.warnings

    def _require_whole(self) -> None:
        """Refuse to go on after an event was half recorded. A batch's caller may have caught that error."""
        if self._is_spoilt:
            raise Unavailable("An earlier write in this batch failed, so none of it is recorded.", "run it again")
        self.writer.store.require_transaction()

    def _warn_unless_admitted(self, recorded: Recorded) -> None:
        chain = self.writer.chain
        machine = project.CHAINS.of(self.state, chain)["machine"]
        self._is_admitted = (
            keys.is_vouched_for(self.state, chain) or project.MACHINES.of(self.state, machine)["admitted"]
        )
        if not self._is_admitted:
            remedy = f"the operator syncs and runs: handoff key admit {machine.split('+')[1]}"
            recorded.warnings.append(f"This machine is not yet admitted, so this has no effect until {remedy}")

    def _project(self, event: Event) -> None:
        replay.advance(self.state, event)
        if self.state.position % FLUSH_EVERY == 0:
            self.state.flush()

    def _record_rescue(self, body: dict[str, Any], refs: dict[str, Any], attachments: Sequence[bytes]) -> str:
        # The machine signs: it found the bytes, and nobody knows who wrote them.
        rescue = self.record(MACHINE, "backup", body, refs, attachments=attachments)
        self.flush()
        return rescue.short_id


def _cause(error: OSError | Unavailable) -> str | None:
    if isinstance(error, Unavailable):
        return error.message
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
    for text in texts:
        if kind := find_credential(text):
            raise Refused(
                f"The text holds what looks like {kind}, and a ledger is for keeps.", "say where it is kept instead"
            )


def _given(value: Any) -> Any:
    """Leave out None and empty lists. Blank text becomes empty, which the models refuse."""
    if isinstance(value, str):
        return "" if value.isspace() else value
    if isinstance(value, dict):
        return {name: _given(item) for name, item in value.items() if item not in _NOT_GIVEN}
    return [_given(item) for item in value] if isinstance(value, (list, tuple)) else value


def _texts(value: dict[str, Any] | list[Any]) -> list[str]:
    texts = []
    for item in value.values() if isinstance(value, dict) else value:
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
