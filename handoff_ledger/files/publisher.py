"""Updates the generated files. Changed ones are rescued inside the transaction, and all are replaced after it."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handoff_ledger.checkouts import FOLDER
from handoff_ledger.evidence.secrets import mask_bytes, mask_path
from handoff_ledger.files.compare import (
    AWAITS_SYNC,
    CONFLICT,
    ERASED_SINCE,
    OVERSIZE,
    FileReport,
    Render,
    Survey,
    read_file,
)
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.layout import Layout
from ledger.disk import MAX_DOCUMENT_BYTES, move_over, names_in, read_limited, remove_file, replace_file, write_scratch
from ledger.errors import TooLarge, Unavailable
from ledger.format.events import MAX_ATTACHMENT_BYTES
from projections import history
from projections.documents import catalog
from projections.documents.catalog import Document
from projections.documents.footer import RENDERER
from projections.state.state import State

if TYPE_CHECKING:
    from handoff_ledger.redaction.text_match import TextMatcher

RecordRescue = Callable[[dict[str, Any], dict[str, Any], Sequence[bytes]], str]
"""Records a backup event from its body, refs and attachments, and returns its short id."""

# Every write checks these for edits. Checking every file would take longer as the ledger grows.
_WATCHED = {"handshake": ("root", "HANDSHAKE.md"), "index": ("handoffs", "INDEX.md")}
OWED_AT_ONCE = 2000
"""How many owed documents one command renders for its own worktree. It holds the write lock meanwhile."""
_SHARED_BYTES = 32 << 20
_ROUTINE_COPIES = 100
_WITHHELD = b"(withheld: the file may quote text that was erased)\n"
_REPRODUCIBLE = ("another release rendered it", ERASED_SINCE, AWAITS_SYNC)


class Renderings:
    """Renders each document once for all worktrees. It keeps only their bytes, and only so many, to bound memory."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._kept: dict[str, Document] = {}
        self._room = _SHARED_BYTES

    def __call__(self, name: str) -> Document:
        if name in self._kept:
            return self._kept[name]
        document = catalog.render(self._state, name)._replace(lines=[])
        self._room -= len(document.data)
        if self._room > 0:
            self._kept[name] = document
        return document


class Publisher:
    """Updates one worktree. Without `record_rescue`, a file that would need rescuing is left as it is."""

    def __init__(
        self, layout: Layout, state: State, record_rescue: RecordRescue | None, render: Render | None = None
    ) -> None:
        self.layout = layout
        self.state = state.in_effect
        self.record_rescue = record_rescue
        self.render = render or Renderings(state)
        self.render_state = RenderState(layout)
        self.rescued: dict[str, str] = {}
        """Each rescued file's path, and the event that holds its bytes."""
        self.typed: dict[str, dict[str, Any]] = {}
        """The rescue's body, for each file that words had been typed into."""
        self.from_elsewhere: set[str] = set()
        """The rescued files that match their footers, and so may be another copy's honest work."""
        self.written: list[str] = []
        self._due: set[str] = set()
        self._reports: list[FileReport] = []
        self._to_keep: dict[Path, bytes] = {}
        self._left_alone: dict[str, str | None] = {}
        self._git_refusal: Unavailable | None = None
        self._met_conflict = False

    def rescue_watched(self) -> None:
        if (tracked := self._tracked()) is None:
            return
        for name, place in _WATCHED.items():
            path = self.layout.relative(*place)
            if catalog.exists(self.state, name) and path not in tracked:
                try:
                    found = read_file(self.layout, path)
                except TooLarge:
                    found = None
                if found is not None and self.render_state.wrote(path, found):
                    self.render_state.note(path, found)
                else:
                    self._due.add(name)
        if self.record_rescue is None:
            return
        reports = Survey(self.layout, self.state, self.render_state).examine(sorted(self._due))
        for report in reports:
            # Without a render state, as in a backup, this write would otherwise make the file look like an old copy.
            if report.condition == "current" and report.found:
                self.render_state.note(report.path, report.found)
        self._met_conflict = any(report.excuse == CONFLICT for report in reports)
        self._rescue(reports)

    def prepare(self, *, everything: bool = False, at_once: int | None = OWED_AT_ONCE) -> None:
        """Render what has changed since this worktree was last written, and rescue what is in the way.

        Where documents are ignored, a worktree that may lack any of them is owed them all, and gets `at_once` of them.
        """
        if (tracked := self._tracked()) is None:
            return
        render_state, is_ignored = self.render_state, self.layout.ignores_documents
        survey = Survey(self.layout, self.state, render_state, self.render)
        heads = render_state.known_heads(self.state)
        released = render_state.was_tracked - tracked
        redactions = map(self.state.event, self.state.newest("redactions", 1))
        # A redaction may rename files, and only a full survey finds those with the old names.
        everything |= bool(heads) and not all(history.at_events(self.state, heads).holds(one) for one in redactions)
        everything |= render_state.renderer != RENDERER or not render_state.same_folders
        everything |= self._met_conflict  # the merge may have left markers in any other file too
        # Only a missing file can wait. One that is there would later look like an old copy put back.
        starts_afresh = not heads or (is_ignored and render_state.was_committed)
        everything |= starts_afresh and (not is_ignored or survey.finds_untracked_documents())
        everything |= any(os.path.exists(self.layout.root / path) for path in released)
        if everything:
            self._reports, render_state.owed = survey.all_but((), catalog.names(self.state)), []
        else:
            owed = render_state.owed
            if is_ignored and (starts_afresh or released or render_state.files_came_or_went()):
                owed = catalog.names(self.state)
            due = {*self._due, *render_state.left_alone, *(owed[-at_once:] if at_once else owed)}
            if heads:
                due |= history.documents_changed_after(self.state, history.split(self.state, heads)[0])
            self._reports, render_state.owed = survey.since_rendered(due), [name for name in owed if name not in due]
        self._rescue(self._reports)

    def write(self) -> None:
        if self._git_refusal:
            raise self._git_refusal
        for kept, data in self._to_keep.items():
            replace_file(kept, data, durable=True)
        self._keep_out_of_git()
        for report in self._reports:
            if report.condition == "tracked" or report.path in self._left_alone:
                continue
            if report.condition != "current" and (document := report.document):
                self._replace(report, document.data)
            elif report.name and report.found:
                self.render_state.note(report.path, report.found)
            elif report.is_alarming or report.condition == "behind" or report.is_unedited:
                remove_file(self.layout.root / report.path)
                self.render_state.forget(report.path)
        self.render_state.left_alone = [name for name in self._left_alone.values() if name]
        self.render_state.save(self.state.heads())
        if self.record_rescue:
            self._remove_old_copies()
            if self._left_alone:
                message = f"{next(iter(self._left_alone))} {OVERSIZE}, and is left as it is until you move it away."
                raise Unavailable(message, "move it away, then: handoff render")

    @property
    def passed_over(self) -> list[str]:
        """The files that are not current, and were left so because git tracks them."""
        return [report.path for report in self._reports if report.condition == "tracked"]

    def _tracked(self) -> frozenset[str] | None:
        """None if git cannot say. Any file may then be tracked, so the events are recorded and no file is touched."""
        try:
            return None if self._git_refusal else self.render_state.tracked()
        except Unavailable as refusal:
            self._git_refusal = refusal
            return None

    def _keep_out_of_git(self) -> None:
        """See that git ignores each new file. In a folder that may also hold the user's, that takes a rule for each."""
        ours = [report for report in self._reports if report.name and report.condition != "tracked"]
        paths = (report.path for report in ours if report.path != "HANDSHAKE.md")
        by_name = [path for path in paths if not path.rpartition("/")[0].startswith(f"{FOLDER}/")]
        if (by_name or any(report.found is None for report in ours)) and self.layout.ignores_documents:
            from handoff_ledger.ignoring import keep_ignored

            keep_ignored(self.layout, by_name)

    def _remove_old_copies(self) -> None:
        folder = self.layout.backups / "recent"
        # A name starts with the ledger's length, in nine digits. Any other file there is not ours to remove.
        copies = list(filter(re.compile("[0-9]{9}-").match, names_in(folder)))
        for name in copies[:-_ROUTINE_COPIES]:
            remove_file(folder / name)

    def _rescue(self, reports: list[FileReport]) -> None:
        for report in reports:
            if report.condition == "oversize":
                self._left_alone[report.path] = report.name
            reproducible = report.condition == "older" or report.excuse in _REPRODUCIBLE
            replaced = report.is_alarming or (report.name and report.condition == "foreign" and not reproducible)
            if report.found is None or not replaced:
                continue
            if self.record_rescue is None:
                self._left_alone[report.path] = report.name
            elif self._is_withheld(report):
                self._rescue_withheld(report, report.found)
            else:
                self._rescue_whole(report, report.found)

    def _rescue_whole(self, report: FileReport, found: bytes) -> None:
        """Keep the file on this machine, and record it with any credential masked."""
        digest = sha256(found).hexdigest()
        kept = rescue_path(self.layout, report.path, digest)
        if kept in self._to_keep:
            return
        from handoff_ledger.files.typed_in import fields_for

        attached, masked = mask_bytes(found) if len(found) <= MAX_ATTACHMENT_BYTES else (None, [])
        body = {
            "path": mask_path(report.path),
            # Hash the masked bytes: a hash of the original would let a weak password be guessed.
            "sha256": digest if attached is None else sha256(attached).hexdigest(),
            "bytes": len(found),
            "kept_at": self._keep(kept, found),
            "masked": masked,
            **fields_for(self.state, report),
        }
        if body.get("typed"):
            self.typed[report.path] = body
        self._record(report, body, [attached] if attached is not None and len(attached) <= MAX_ATTACHMENT_BYTES else [])

    def _is_withheld(self, report: FileReport) -> bool:
        if report.may_quote_erased or not self.state.newest("redactions", 1):
            return report.may_quote_erased
        return self._being_erased.in_text(report.path) or self._being_erased.in_bytes(report.found or b"")

    @cached_property
    def _being_erased(self) -> "TextMatcher":
        from handoff_ledger.redaction.pending import PendingRedactions

        return PendingRedactions(self.layout, self.state.store).matcher

    def _rescue_withheld(self, report: FileReport, found: bytes) -> None:
        """Record the overwrite without the file's bytes, hash or name. An edit is kept, on this machine alone."""
        if report.path in self.rescued:
            return
        path = report.path if report.name else f"{Path(report.path).parent.as_posix()}/(name withheld)"
        body = {"path": mask_path(path), "sha256": sha256(_WITHHELD).hexdigest(), "bytes": len(found)}
        if not report.is_unedited:
            kept = rescue_path(self.layout, f"withheld{Path(report.path).suffix}", os.urandom(4).hex())
            body["kept_at"] = self._keep(kept, found)
        self._record(report, body, [_WITHHELD])

    def _keep(self, kept: Path, found: bytes) -> str:
        """Have `write` save the bytes at `kept`. Returns that path as an event names it."""
        self._to_keep[kept] = found
        return mask_path(kept.relative_to(self.layout.main).as_posix())

    def _record(self, report: FileReport, body: dict[str, Any], attachments: list[bytes]) -> None:
        refs = {"reason": "foreign" if report.condition == "stray" else report.condition}
        assert self.record_rescue
        if report.condition == "foreign":
            self.from_elsewhere.add(report.path)
        self.rescued[report.path] = self.record_rescue(body, refs, attachments)

    def _replace(self, report: FileReport, data: bytes) -> None:
        target = self.layout.root / report.path
        scratch = write_scratch(target, data)
        try:
            # Read again at the last moment: whoever overwrites these files does not take our lock.
            with suppress(FileNotFoundError):
                found = read_limited(target, max(MAX_DOCUMENT_BYTES, len(report.found or b"")))
                if found != report.found and self.record_rescue is None:
                    self._left_alone[report.path] = report.name
                    return
                if found != report.found:
                    replace_file(rescue_path(self.layout, report.path, sha256(found).hexdigest()), found, durable=True)
                elif self.record_rescue and report.path not in self.rescued and not report.may_quote_erased:
                    copy = self.layout.backups / "recent" / f"{self.state.position:09}-{target.name}"
                    replace_file(copy, found)
                scratch.chmod(target.stat().st_mode & 0o777)
            move_over(scratch, target)
        except TooLarge:
            self._left_alone[report.path] = report.name
            return
        finally:
            remove_file(scratch)
        self.render_state.note(report.path, data)
        self.written.append(report.path)


def rescue_path(layout: Layout, path: str, digest: str) -> Path:
    """Where the bytes of a replaced file are kept."""
    return layout.backups / "rescued" / f"{digest[:8]}-{Path(path).name[-120:]}"
