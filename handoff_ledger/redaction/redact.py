"""A redaction's two halves: choosing what to erase, and afterwards clearing every copy that is within reach."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from handoff_ledger.branches import caches
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.layout import Layout
from handoff_ledger.redaction import pending, scrubbing
from handoff_ledger.redaction.text_match import TextMatcher, prose_of
from handoff_ledger.results import Json
from ledger.disk import locked, remove_file, translate_errors
from ledger.errors import HandoffError, Refused
from ledger.format.events import Event
from ledger.home import Home
from ledger.store import erasure
from ledger.store.database import Store
from ledger.store.rows import parse_unverified
from projections.bodies import Body

_ALWAYS_OUT_OF_REACH = (
    "git history, if a generated file was committed",
    "other machines, remotes and backups that were made by other means",
    "your shell's history, and the transcripts of agents that read it",
)


class Plan:
    """What a redaction would erase: the named event, and every other that holds the text. It changes nothing."""

    def __init__(self, layout: Layout, home: Home, store: Store, event: Event, text: str | None) -> None:
        self.layout, self.home, self.store, self.named = layout, home, store, event
        self.matcher = TextMatcher(prose_of(event.body) if text is None else [text])
        self.events: dict[str, tuple[Event, str]] = {}
        attached = [store.attachment(commitment).data for commitment in event.attachments]
        is_whole = event.body is not None and None not in attached
        if text is not None and is_whole and not self._where(event.body, attached):
            raise Refused(f"Event {event.id[:8]} does not hold that text.", f"handoff show {event.id[:8]}")
        if event.body is not None or event.id not in erasure.redacted(store):
            self.events[event.id] = event, "it was named"
        for other, contents in self._candidates():
            if other.id not in self.events and (where := self._where(other.body, contents)):
                self.events[other.id] = other, where

    @property
    def targets(self) -> list[str]:
        return sorted(self.events)

    def listing(self) -> list[Json]:
        return [
            {"id": event.id, "type": event.type, "actor": event.actor, "because": because}
            for event, because in self.events.values()
        ]

    def files(self) -> list[str]:
        """The files that hold the text now."""
        layout, store, matcher = self.layout, self.store, self.matcher
        found = [file for tree in scrubbing.worktrees(layout) for file in tree.document_files()]
        found += [file for file, _ in scrubbing.file_steps(layout, self.home, store.ledger_id(), matcher, set())]
        found = [file for file in found if file.is_dir() or scrubbing.holds(file, matcher)]
        erased = dict.fromkeys(self.events, "no redaction yet")
        found += [file for file, _ in scrubbing.database_steps(layout, store, erased, matcher)]
        return [_shown(layout, file) for file in found]

    def imported_files(self) -> list[Path]:
        imports = (event for event, _ in self.events.values() if event.type == "import")
        paths = {Body.of(event).optional("path").replace("\0", "") for event in imports}
        return [self.layout.root / path for path in sorted(paths)]

    def out_of_reach(self) -> list[str]:
        layout, store = self.layout, self.store
        since = min((event.clock for event, _ in self.events.values()), default=self.named.clock)
        copies = {
            copy for copy in scrubbing.recorded_copies(layout, store, since) if not copy.is_relative_to(layout.root)
        }
        others = {Path(place.path) for place in self.home.places(store.ledger_id())} - {layout.database}
        headers = (event for event in store.in_order() if self.matcher.in_text(f"{event.actor} {event.session}"))
        return [
            *(f"the backup at {copy}" for copy in sorted(copies)),
            *(f"the copy of this ledger at {other}" for other in sorted(others) if other.exists()),
            *[f"the signed name or session of event {event.id[:8]} and others like it" for event in headers][:1],
            *_ALWAYS_OUT_OF_REACH,
        ]

    def _candidates(self) -> Iterator[tuple[Event, list[bytes | None]]]:
        for event in self.store.in_order():
            yield event, [self.store.attachment(commitment).data for commitment in event.attachments]
        # The spare copy also has what other copies on this machine wrote.
        spare = self.home.spare(self.store.ledger_id())
        for chain in spare.chains():
            for note, body, _ in spare.fetch(chain, self.store.chain_size(chain)):
                if theirs := parse_unverified(note):
                    theirs.body = body
                    yield theirs, [spare.attachment(chain, commitment).data for commitment in theirs.attachments]

    def _where(self, body: bytes | None, attachments: list[bytes | None]) -> str | None:
        if body and self.matcher.in_body(body):
            return "its body holds the text"
        return "its attachment holds the text" if any(map(self.matcher.in_bytes, filter(None, attachments))) else None


def finish(work: WorkspaceCore) -> list[str]:
    """Clear every copy of what redactions name. It is safe to run at any time. Returns what could not be done."""
    layout, home = work.layout, work.home
    failed: list[str] = []

    @contextmanager
    def attempt(place: Path) -> Iterator[None]:
        try:
            with translate_errors(place):
                yield
        except HandoffError as error:
            failed.append(error.message)

    work.close()
    for tree in scrubbing.worktrees(layout) if pending.any_left(layout) else ():
        there = WorkspaceCore(tree, home, tree.root, clock=work.clock)
        with attempt(tree.root), there, there._writing(render_all=True):
            pass
    with (
        translate_errors(layout.database),
        locked(layout.lock, work.patience),
        closing(Store.for_writing(layout.database)) as store,
    ):
        left, erased, ledger = pending.PendingRedactions(layout, store), erasure.redacted(store), store.ledger_id()
        with attempt(layout.local):
            for cache in [*layout.local.glob(f"{layout.search_index.name}*"), *layout.local.glob(f"{caches.FOLDER}/*")]:
                remove_file(cache)
        if erased:
            with attempt(home.folder):
                home.spare(ledger).erase(erased)
            with attempt(layout.database):
                erasure.compact(store)
            searches = [scrubbing.database_steps(layout, store, erased, left.matcher)]
            if left.targets:
                searches.append(scrubbing.file_steps(layout, home, ledger, left.matcher, left.files))
            for steps in searches:
                with attempt(layout.backups):
                    for file, step in steps:
                        with attempt(file):
                            step()
        if not failed:
            for note in left.notes:
                note.unlink(missing_ok=True)
    return list(dict.fromkeys(failed))


def left_alone(layout: Layout, matcher: TextMatcher, imported: list[Path]) -> list[str]:
    """Files that still hold the text, and are not the ledger's to change."""
    files = [*imported, *(file for tree in scrubbing.worktrees(layout) for file in tree.document_files())]
    holding = (file for file in dict.fromkeys(files) if file.is_file() and scrubbing.holds(file, matcher))
    return [f"{_shown(layout, file)}, which you must edit or delete yourself" for file in holding]


def _shown(layout: Layout, file: Path) -> str:
    return str(file.relative_to(layout.root) if file.is_relative_to(layout.root) else file)
