"""A redaction's two halves: choosing what to erase, and afterwards clearing every copy that is within reach."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from handoff_ledger.branches import caches
from handoff_ledger.capture.texts import PrivateTexts, index_files
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.layout import Layout
from handoff_ledger.redaction import outputs, pending, scrubbing
from handoff_ledger.redaction.text_match import TextMatcher, prose_of
from handoff_ledger.results import Json
from handoff_ledger.search_index import SearchIndex
from handoff_ledger.sharing import remotes
from ledger.disk import holds_lock, locked, remove_file, translate_errors
from ledger.errors import HandoffError, Refused
from ledger.format.events import Event
from ledger.home import Home
from ledger.remotes.git_cache import remove_cache
from ledger.store import erasure
from ledger.store.database import Store
from projections.bodies import Body
from projections.views.wording import CAPTURED_AS

_DISTINCTIVE = 40
"""A shorter prompt, such as "commit and push", recurs in sessions that have nothing to do with each other."""


class Plan:
    """What a redaction would erase: the named event, and every other that holds the text. It changes nothing."""

    def __init__(self, layout: Layout, home: Home, store: Store, event: Event, text: str | None) -> None:
        self.layout, self.home, self.store, self.named = layout, home, store, event
        self._texts, is_capture = PrivateTexts(home, store), event.type == "capture"
        prose = _captured_prose(self._texts(event)) if is_capture else prose_of(event.body)
        self.matcher = TextMatcher(prose if text is None else [text])
        self.events: dict[str, tuple[Event, str]] = {}
        attached = self._contents(event, [store.attachment(commitment).data for commitment in event.attachments])
        is_whole = event.body is not None and None not in attached
        if text is not None and is_whole and not self.matcher.where_in(event.body, attached):
            raise Refused(f"Event {event.id[:8]} does not hold that text.", f"handoff show {event.id[:8]}")
        if event.body is not None or event.id not in erasure.redacted(store):
            self.events[event.id] = event, "it was named"
        for other, contents in self._candidates():
            if other.id in self.events:
                continue
            # Without the capture's text, which may be on another machine, there is no telling what quotes it.
            takes_all = is_capture and (text is None or not is_whole)
            if takes_all and other.body and _is_made_from(other, event):
                self.events[other.id] = other, "it was made from the same turns"
            elif where := self.matcher.where_in(other.body, self._contents(other, contents)):
                self.events[other.id] = other, "it captured the text" if other.type == "capture" else where

    @property
    def targets(self) -> list[str]:
        return sorted(self.events)

    def listing(self) -> list[Json]:
        return [
            {"id": event.id, "type": event.type, "actor": event.actor, "because": because}
            for event, because in self.events.values()
        ]

    def files(self) -> list[Path]:
        """The files that hold the text now, and that the redaction will change."""
        layout, store, matcher = self.layout, self.store, self.matcher
        erased = dict.fromkeys(self.events, "no redaction yet")
        found = [file for tree in scrubbing.worktrees(layout) for file in tree.document_files()]
        found += [file for file, _ in scrubbing.file_steps(layout, self.home, store.ledger_id(), matcher, set())]
        found += [file for file, _ in outputs.replay_steps(layout, store)]
        found = [file for file in found if file.is_dir() or scrubbing.holds(file, matcher, if_oversize=False)]
        return found + [file for steps in _whole_copies(layout, self.home, store, erased, matcher) for file, _ in steps]

    def imported_files(self) -> list[Path]:
        imports = (event for event, _ in self.events.values() if event.type == "import")
        paths = {Body.of(event).optional("path").replace("\0", "") for event in imports}
        return [self.layout.root / path for path in sorted(paths)]

    def _contents(self, event: Event, attached: list[bytes | None]) -> list[bytes | None]:
        """What an event holds beside its body. None stands for a part that is not here."""
        return attached or ([self._texts.kept(event) or None] if event.type == "capture" else [])

    def _candidates(self) -> Iterator[tuple[Event, list[bytes | None]]]:
        for event in self.store.in_order():
            yield event, [self.store.attachment(commitment).data for commitment in event.attachments]
        # The spare copy also has what other copies on this machine wrote.
        yield from scrubbing.spare_contents(self.home.spare(self.store.ledger_id()), self.store.chain_size)


def _whole_copies(
    layout: Layout, home: Home, store: Store, erased: Mapping[str, str], matcher: TextMatcher
) -> list[Iterator[outputs.Step]]:
    """The searches of those copies that hold events, and not only lines of text."""
    return [
        scrubbing.database_steps(layout, store, erased, matcher),
        outputs.export_steps(layout, erased, matcher),
        scrubbing.earlier_ledger_steps(home, store.first_event(), matcher),
        _captured_text_steps(store, PrivateTexts(home, store), erased, matcher),
    ]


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
    if pending.any_left(layout):
        with attempt(layout.local):
            _drop_remote_caches(layout, work.patience)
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
            SearchIndex(layout.search_index).remove()
            for cache in layout.local.glob(f"{caches.FOLDER}/*"):
                remove_file(cache)
        if erased:
            with attempt(home.folder):
                home.spare(ledger).erase(erased)
            with attempt(layout.database):
                erasure.compact(store)
            searches = _whole_copies(layout, home, store, erased, left.matcher)
            if left.targets:
                searches.append(outputs.replay_steps(layout, store))
                searches.append(scrubbing.file_steps(layout, home, ledger, left.matcher, left.files))
            for steps in searches:
                with attempt(layout.backups):
                    for file, step in steps:
                        with attempt(file):
                            step()
        with attempt(home.folder):  # after the texts, or a search could index them again
            for file in index_files(home, ledger):
                SearchIndex(file).remove()
        if left.targets and not failed:
            with attempt(layout.local):
                outputs.forget_erased(layout, left.matcher)
        if not failed:
            for note in left.notes:
                note.unlink(missing_ok=True)
    work._finish_index()
    return list(dict.fromkeys(failed))


def _drop_remote_caches(layout: Layout, patience: float) -> None:
    """Delete the caches of git remotes, which the next sync fetches again. A sync that is our caller clears its own."""
    sync_lock = layout.local / "sync.lock"
    if remotes.caches(layout).is_dir() and not holds_lock(sync_lock):
        with locked(sync_lock, patience):
            for cache in remotes.caches(layout).glob("*.git"):
                with locked(cache.with_suffix(".lock"), patience):
                    remove_cache(cache)


def _captured_prose(text: Body) -> list[str]:
    """The prompts and messages that are worth looking for in other events."""
    said = (turn.optional(name) for turn in text.parts("turns") for name in ("prompt", "message"))
    return [words for words in said if len(words) >= _DISTINCTIVE]


def _is_made_from(other: Event, capture: Event) -> bool:
    """Whether `other` records one of the capture's turns too, or is an automatic handoff that may quote them."""
    if other.type == "capture":
        own, its = _turns(capture), _turns(other)
        return other.refs.get("transcript") == capture.refs.get("transcript") and not own.isdisjoint(its)
    if other.type != "seam" or not other.refs.get("automatic"):
        return False
    # Where a host tells a shell no session id, the handoff may be in the session that the agent's own entries opened.
    key, stopped = capture.refs.get("session"), Body.of(other).optional("stopped")
    return f"{other.actor}/{other.session}" == key or stopped.endswith(f"{CAPTURED_AS} {key}")


def _turns(capture: Event) -> set[int | None]:
    return {turn.number("start") for turn in Body.of(capture).parts("turns")}


def _captured_text_steps(
    store: Store, texts: PrivateTexts, erased: Mapping[str, str], matcher: TextMatcher
) -> Iterator[outputs.Step]:
    """Remove the texts of erased captures, and those that hold the text and belong to no capture here.

    An interrupted write leaves such a file, and so does another copy of the ledger on this machine.
    """
    files = scrubbing.files_under(texts.folder)
    owners = {texts.file_of(one): one.id for one in store.select("WHERE type = 'capture'")} if files else {}
    for file in files:
        if owners[file] in erased if file in owners else scrubbing.holds(file, matcher):
            yield file, partial(remove_file, file)
