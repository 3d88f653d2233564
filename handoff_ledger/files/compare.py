"""Compares the generated files on disk with what the ledger says that they should hold."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal

from handoff_ledger.files.render_state import REMEMBERED, RenderState
from handoff_ledger.layout import DOCUMENT_SUFFIXES, Layout
from ledger.disk import MAX_DOCUMENT_BYTES, read_limited, read_or_skip, size_in_words
from ledger.errors import TooLarge, Unavailable
from ledger.format.events import Event
from projections import history
from projections.documents import catalog
from projections.documents.catalog import Document
from projections.documents.footer import FIRST_RENDERER, RENDERER, UNREADABLE, Footer, normalise, read_footer
from projections.rules import handshake_layout
from projections.rules.handshake_layout import HANDSHAKE
from projections.rules.project import ledger_id
from projections.state.state import BEYOND_FIRST, DOCUMENTS, State

Condition = Literal["current", "behind", "missing", "older", "edited", "foreign", "stray", "tracked", "oversize"]
"""A `foreign` file has a valid footer that this copy cannot check. A `stray` has our footer, but is no document.

Where documents are ignored, a file that git tracks and that is not current is `tracked`, and is never changed.
An `oversize` file is neither read nor changed.
"""
Render = Callable[[str], Document]
ERASED_SINCE = "text was erased after it was rendered"
AWAITS_SYNC = "git checked it out so, ahead of the events that a sync will bring"
CONFLICT = "git could not merge two renderings of it"
GIT_CANNOT_SAY = "only git can say whether it checked the file out so, and git refuses to work here"
OVERSIZE = f"is over the size limit of {size_in_words(MAX_DOCUMENT_BYTES)} for a generated file"
_HELD = 500


class FileReport:
    """One file's condition. `document` is what it should hold, and `basis` what it held before anyone changed it."""

    def __init__(self, path: str, document: Document | None, found: bytes | None, condition: Condition) -> None:
        self.path = path
        self.name = document.name if document else None
        self._document = document
        self._render: Render | None = None
        self.basis = document
        self.started_from: Document | None = None
        """The rendering that its footer names, which an editor may have had open while the ledger moved on."""
        self.found = found
        self.condition = condition
        self.excuse: str | None = None
        """Why a file that is not current is no sign of an overwrite."""
        self.is_tracked = False
        """For an edited file: whether git tracks it although documents are ignored, so that only git can restore it."""
        self.may_quote_erased = False
        self.is_unedited = False
        """For a file that may quote erased text: whether it matches its footer, and so need not be rescued."""

    @property
    def document(self) -> Document | None:
        return self._render(self.name) if self._render and self.name else self._document

    def drop_document(self, render: Render) -> None:
        """Free the document's memory. It is rendered again whenever it is wanted."""
        self._document, self.basis, self._render = None, None, render

    @property
    def is_alarming(self) -> bool:
        return self.condition not in ("current", "behind", "tracked") and not self.excuse


def read_file(layout: Layout, path: str, expected: bytes = b"") -> bytes | None:
    """Raises TooLarge for a file that is far longer than `expected`, so the ledger's own rendering always fits."""
    try:
        return read_limited(layout.root / path, MAX_DOCUMENT_BYTES + 2 * len(expected))  # git may add a CR to each LF
    except (FileNotFoundError, NotADirectoryError):
        return None


def page_path(layout: Layout, name: str) -> str | None:
    """Return the path of an overflow page, which takes no rendering to find, or None for any other document."""
    if not name.startswith("page/"):
        return None
    _, shelf, number = name.split("/")
    return layout.relative("sections", handshake_layout.page_file(shelf, int(number)))


def _found_or_expected(report: FileReport) -> bytes:
    return report.found if report.found is not None else document.data if (document := report.document) else b""


def _matches_footer(found: bytes) -> bool:
    footer = read_footer(normalise(found))
    return footer is not None and footer.matches_text


class Survey:
    def __init__(self, layout: Layout, state: State, render_state: RenderState, render: Render | None = None) -> None:
        self.layout = layout
        self.state = state.in_effect
        self.render_state = render_state
        self._render = render or partial(catalog.render, state)

    def examine(self, names: Iterable[str]) -> list[FileReport]:
        return self._excused([self._examine(name, trusting=True) for name in names])

    def all_but(self, current: Iterable[str], names: list[str]) -> list[FileReport]:
        """Examine those documents, and any file that bears this ledger's footer and is neither theirs nor `current`.

        So that memory stays small, only the last few of the files that are current get a report.
        """
        paths = set(current)
        reports: list[FileReport] = []
        for number, name in enumerate(names):
            report = self._examine(name, trusting=False)
            paths.add(report.path)
            if report.condition != "current" or number >= len(names) - REMEMBERED:
                reports.append(self._lightened(report, len(reports)))
        return self._excused([*reports, *self._strays(paths)])

    def since_rendered(self, names: set[str]) -> list[FileReport]:
        """A report on those documents, on any that a merge has since changed, and on the files that it left over."""
        names = names | {former.name for former in self._before_merge.values()}
        if self._before_merge and self._as_rendered:  # a revocation changes what came before its own place
            names |= history.documents_changed_after(self.state, self._as_rendered.base)
        if HANDSHAKE in names:
            names |= self._pages_linked_or_unlinked()
        present = [name for name in sorted(names) if catalog.exists(self.state, name)]
        if len(present) > _HELD:  # those that changed together show the same events, which are then read once
            present.sort(key=lambda name: DOCUMENTS.of(self.state, name)["time"])
        examined = (self._examine(name, trusting=True) for name in present)
        reports = [self._lightened(report, number) for number, report in enumerate(examined)]
        for path in sorted(self._before_merge.keys() - {report.path for report in reports}):
            with suppress(TooLarge):
                if (found := read_file(self.layout, path, self._before_merge[path].data)) is not None:
                    is_ours = self.render_state.wrote(path, found) or self._once_wrote(path, normalise(found))
                    reports.append(FileReport(path, None, found, "behind" if is_ours else "stray"))
        return self._excused(reports)

    def finds_untracked_documents(self) -> bool:
        """Whether the document folders hold any file of this ledger's that is ours to change."""
        return any(self._strays(set(self._tracked)))

    def mark_tracked_edits(self, reports: list[FileReport]) -> list[FileReport]:
        """Raise the alarm for a tracked document that was edited in this worktree. That takes git, so no write asks."""
        tracked = (report for report in reports if report.condition == "tracked" and report.found is not None)
        if doubtful := {report.path: report for report in tracked if not _matches_footer(report.found or b"")}:
            from handoff_ledger.files.tracked import edited_documents

            with suppress(Unavailable):
                for path in edited_documents(self.layout, doubtful):
                    doubtful[path].condition, doubtful[path].is_tracked = "edited", True
        return reports

    @cached_property
    def _tracked(self) -> frozenset[str]:
        try:
            return self.render_state.tracked()
        except Unavailable:  # a write reports this, and changes no file
            return self.render_state.was_tracked

    @cached_property
    def _handshake(self) -> bytes:
        return self._render(HANDSHAKE).data

    @cached_property
    def _former_handshake(self) -> bytes:
        rendered = self._as_rendered
        return catalog.render(rendered, HANDSHAKE).data if rendered and catalog.exists(rendered, HANDSHAKE) else b""

    def _has_file(self, name: str) -> bool:
        return not name.startswith("page/") or catalog.has_file(self.state, self._handshake, name)

    def _had_file(self, name: str) -> bool:
        rendered = self._as_rendered
        if rendered is None or not catalog.exists(rendered, name):
            return False
        return not name.startswith("page/") or catalog.has_file(rendered, self._former_handshake, name)

    def _pages_linked_or_unlinked(self) -> set[str]:
        """The pages of each shelf that has gained or lost its link. No rule can touch them, as rules see no text."""
        pages: set[str] = set()
        for shelf in self.state.oldest("shelves"):
            if catalog.exists(self.state, first := f"page/{shelf}/1"):
                is_wanted, count = self._has_file(first), handshake_layout.page_count(self.state, shelf)
                ends = (self.layout.relative("sections", handshake_layout.page_file(shelf, n)) for n in {1, count})
                # The files are asked first, since that spares nearly every write a second rendering.
                differs = any(os.path.exists(self.layout.root / path) != is_wanted for path in ends)
                if differs and self._had_file(first) != is_wanted:
                    pages |= {f"page/{shelf}/{number}" for number in range(1, count + 1)}
        return pages

    def _lightened(self, report: FileReport, held: int) -> FileReport:
        """Once many reports are held, drop the document of a file that only needs writing, to bound memory."""
        if held >= _HELD and (report.found is None or report.condition in ("behind", "tracked")):
            report.drop_document(self._render)
        return report

    @cached_property
    def _before_merge(self) -> dict[str, Document]:
        """The documents as last rendered here, by path, if a sync has since brought an event that sorts before theirs.

        The arrival may have renamed those documents, or removed them.
        """
        rendered = self._as_rendered
        if rendered is None or rendered is self.state:
            return {}
        documents = [catalog.render(rendered, name) for name in rendered.touched_in_memory()]
        return {self._path(document): document for document in documents}

    def _once_wrote(self, path: str, found: bytes) -> bool:
        """Whether the ledger once rendered these bytes at this path, here or in the state that their footer names."""
        if path in self._before_merge and self._before_merge[path].data == found:
            return True
        footer = read_footer(found)
        then = self._state_in(footer) if footer and footer.matches_text else None
        if then is None or then.last_id is None:
            return False
        # A footer leaves out the concurrent events that did not change its file, though they may have caused it.
        merged = State(then.store, then.caches, history.position_of(self.state, then.last_id), newest=False)
        renderer = self._renderer_of(footer)
        documents = (catalog.render(state, name, renderer) for state in (then, merged) for name in state.touched_last())
        return any(document.data == found and self._path(document) == path for document in documents)

    def _renderer_of(self, footer: Footer | None) -> int:
        """The renderer in whose words to compare a file. One that has lost its footer is taken for our last writing."""
        named = footer.renderer if footer else self.render_state.renderer
        return FIRST_RENDERER if named == FIRST_RENDERER else RENDERER

    def _path(self, document: Document) -> str:
        return self.layout.relative(document.folder, document.filename)

    @cached_property
    def _as_rendered(self) -> State | None:
        heads = self.render_state.known_heads(self.state)
        if heads:
            return history.at_events(self.state, heads)
        return None if self.render_state.never_rendered else self.state

    def _examine(self, name: str, *, trusting: bool) -> FileReport:
        """Report on one document. `trusting` believes the render state, which anyone who can edit a file can forge."""
        page = page_path(self.layout, name)
        if page and not self._has_file(name) and not os.path.lexists(self.layout.root / page):
            return FileReport(page, None, None, "current")
        document = self._render(name)
        path = self._path(document)
        try:
            found = read_file(self.layout, path, document.data)
        except TooLarge:
            return FileReport(path, document, None, "tracked" if path in self._tracked else "oversize")
        if not self._has_file(name):
            return self._unlinked(name, FileReport(path, None, found, "current"))
        report = FileReport(path, document, found, "current")
        if found is not None and normalise(found) == document.data:
            return report
        if path in self._tracked:
            report.condition = "tracked"
        elif found is None and self.layout.ignores_documents:
            report.condition = "behind"
        elif found is None:
            was_there = self._had_file(name) and self.render_state.same_folders
            renamed = any(former.name == name and old != path for old, former in self._before_merge.items())
            report.condition = "missing" if was_there and not renamed else "behind"
        else:
            vouched = self.render_state.wrote(path, found)
            report.condition = "behind" if vouched and trusting else self._compare(report, name, normalise(found))
            if vouched and report.condition == "older":
                report.condition = "behind"
        return report

    def _unlinked(self, name: str, report: FileReport) -> FileReport:
        """Report on a page that should have no file. Any rendering of it is removed, and an edit is rescued first."""
        if report.found is not None:
            condition = self._compare(report, name, normalise(report.found))
            report.condition = "behind" if condition == "older" else condition
        return report

    def _allow_for_erasure(self, report: FileReport, redaction: Event) -> None:
        """Mark a file rendered before a redaction. It may quote erased text, so it cannot be checked by rendering."""
        rendered = self._as_rendered
        is_due = rendered is None or not rendered.holds(redaction)
        if report.found is None:
            if is_due and report.condition == "missing":
                report.condition = "behind"  # the redaction may have renamed it
            return
        found = normalise(report.found)
        footer = read_footer(found)
        then = self._state_in(footer) if footer and report.condition != "current" else None
        if footer is None or then is None or then.holds(redaction):
            return
        if report.started_from and report.started_from.data.rpartition(b"sha256=")[2] in found:
            return  # with the same hash, the erasure changed nothing in it
        report.may_quote_erased = True
        report.is_unedited = footer.matches_text
        if footer.matches_text and report.condition in ("edited", "stray"):
            report.condition, report.excuse = ("foreign", ERASED_SINCE) if is_due else ("older", None)
            report.basis = None

    def _compare(self, report: FileReport, name: str, found: bytes) -> Condition:
        footer, rendered = read_footer(found), self._as_rendered
        then = self._state_in(footer) if footer else None
        renderer = self._renderer_of(footer)
        was_rendered = rendered is not None and catalog.exists(rendered, name)
        if rendered and was_rendered:
            report.basis = catalog.render(rendered, name, renderer)
            if report.basis.data == found:
                return "behind"
        if then and catalog.exists(then, name):
            report.started_from = catalog.render(then, name, renderer)
        if footer is None or not footer.matches_text:
            return "edited"
        if then is None:
            return "foreign"
        is_exact = report.started_from is not None and report.started_from.data == found
        # Release 0.1.0 passes over the types of event that came after it, and its handshake counts them.
        lacks_events = renderer == FIRST_RENDERER and not is_exact
        lacks_events &= bool(BEYOND_FIRST.get(then)) or (UNREADABLE.encode() in found and not then.count("unreadable"))
        if lacks_events or not FIRST_RENDERER <= footer.renderer <= RENDERER:
            if self.render_state.renderer == (FIRST_RENDERER if lacks_events else footer.renderer):
                report.excuse = "another release rendered it"
            return "foreign"
        if not is_exact:
            if not self._once_wrote(report.path, found):
                return "edited"
            if report.path in self._before_merge and self._before_merge[report.path].name != name:
                return "behind"
        if rendered is None or not was_rendered:
            return "behind"
        last_written = map(self._event_named, catalog.last_change(rendered, name, renderer)["events"].values())
        if all(then.holds(self.state.event(event_id or "")) for event_id in last_written):
            return "behind"
        report.basis = catalog.render(self.state, name, renderer)
        return "older"

    def _state_in(self, footer: Footer) -> State | None:
        """The state that a footer names, if this ledger has its events."""
        events = [self._event_named(prefix) for prefix in footer.events]
        if not self._is_ours(footer) or None in events:
            return None
        return history.at_events(self.state, filter(None, events))

    def _event_named(self, prefix: str) -> str | None:
        return next(iter(self.state.store.matching(prefix, 1)), None)

    def _strays(self, expected: set[str]) -> Iterator[FileReport]:
        for file in self.layout.document_files():
            path = file.relative_to(self.layout.root).as_posix()
            if path in expected or path == "HANDSHAKE.md" or file.suffix not in DOCUMENT_SUFFIXES:
                continue
            found = read_or_skip(file, MAX_DOCUMENT_BYTES)
            if (footer := read_footer(normalise(found))) and self._is_ours(footer):
                unwanted: Condition = "behind" if self._once_wrote(path, normalise(found)) else "stray"
                yield FileReport(path, None, found, unwanted if self._state_in(footer) else "foreign")

    def _is_ours(self, footer: Footer) -> bool:
        return ledger_id(self.state).startswith(footer.ledger)

    def _excused(self, reports: list[FileReport]) -> list[FileReport]:
        for report in reports:
            if report.name is None and report.path in self._tracked:
                report.condition = "tracked"
        for redaction in self.state.newest("redactions"):
            for report in reports:
                if not report.may_quote_erased and report.condition != "tracked":
                    self._allow_for_erasure(report, self.state.event(redaction))
        if doubtful := [
            report for report in reports if report.is_alarming and report.condition not in ("edited", "oversize")
        ]:
            by_git = self._left_by_git(doubtful)
            for report in doubtful:
                if report.path in by_git and report.is_unedited:
                    report.condition, report.excuse = "foreign", ERASED_SINCE
                elif report.path in by_git and report.condition != "stray":
                    report.excuse = AWAITS_SYNC if self._awaits_sync(report) else "git checked it out so"
            self._allow_for_refusal(doubtful)
        for report in reports:
            if report.condition == "edited" and self._is_conflict(report):
                report.excuse = CONFLICT
        return reports

    def _allow_for_refusal(self, reports: list[FileReport]) -> None:
        """Blame nobody for what may be a checkout while git cannot be asked. Such files hold nothing to rescue."""
        unexplained = [one for one in reports if one.is_alarming and one.condition in ("older", "missing")]
        if unexplained and not self.layout.ignores_documents:
            from handoff_ledger.git import refuses

            for report in unexplained if refuses(self.layout.root) else ():
                report.excuse = GIT_CANNOT_SAY

    def _left_by_git(self, reports: list[FileReport]) -> Collection[str]:
        if self.layout.ignores_documents:
            return set(filter(self.render_state.was_left_by_git, (report.path for report in reports)))
        from handoff_ledger.files.git_writes import left_by_git

        files = {report.path: _found_or_expected(report) for report in reports}
        return left_by_git(self.layout.root, self.render_state, files)

    def _is_conflict(self, report: FileReport) -> bool:
        from handoff_ledger.files.git_writes import is_conflict

        path, name = report.path, report.name or ""

        def is_rendering(side: bytes) -> bool:
            return self._compare(FileReport(path, None, side, "edited"), name, side) != "edited"

        def rendering_named(line: bytes) -> bytes:
            then = self._state_in(footer) if (footer := read_footer(line)) else None
            is_known = then and catalog.exists(then, name)
            return catalog.render(then, name, self._renderer_of(footer)).data if then and is_known else b""

        found = report.found or b""
        return is_conflict(self.layout.root, self.render_state, path, found, is_rendering, rendering_named)

    def _awaits_sync(self, report: FileReport) -> bool:
        footer = read_footer(normalise(report.found or b""))
        is_ours = footer is not None and self._is_ours(footer)
        return report.condition == "foreign" and is_ours and self.layout.config.has_remotes
