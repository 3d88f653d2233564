"""One run of importing transcripts. It reads without the write lock, and takes that only to sign what is ready."""

import os
import re
import sqlite3
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.capture import record
from handoff_ledger.capture.facts import masked_name
from handoff_ledger.capture.places import in_project, is_within
from handoff_ledger.checkouts import WorkspacePaths, folders_upward, repository_under
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.secrets import mask_path, masked
from handoff_ledger.names import session_id
from handoff_ledger.results import Json, Progress
from handoff_ledger.transcripts import find, formats, prompts
from handoff_ledger.transcripts.turns import Command, Edit, Transcript, Turn
from ledger.errors import HandoffError, Refused
from ledger.format.events import Event
from projections.rules import captures
from projections.text import plural

_SIGN_AT_BYTES = 4 << 20
_SIGN_AT_DRAFTS = 200
_LONGEST_GOAL = 2000
_UNREADABLE = (OSError, ValueError, sqlite3.Error, RecursionError, HandoffError)
_JSON = rb'\W{0,9}[\[{]\s*"'
_CONVERSATION = (
    rb'"(?:parentUuid|projectHash|session_meta|user\.message)"|sessionId":[^{}]{0,500}"messages"'
    rb'|"(?:role|speaker|sender|from)":\s*"(?:user|human|assistant)"'
)
_UNKNOWN = (
    "It is damaged, or is no transcript of Claude Code, Codex, Gemini CLI, Copilot CLI, OpenCode or Cursor. "
    "Next: name the host's own file, or run: handoff import --sessions"
)


class _Source(NamedTuple):
    transcript: Transcript
    report: Json  # of its file
    session: Json  # in that report


class TranscriptImport:
    """Add files and the hosts' sessions, then call `run`.

    With `only_new` a transcript is read only from where the ledger's record of it ends, and described from there.
    """

    def __init__(self, work: WorkspaceCore, *, dry_run: bool, only_new: bool = False) -> None:
        self._work, self._dry_run, self._only_new = work, dry_run, only_new
        self._roots = [str(tree.root) for tree in work.layout.worktrees()]
        self._reports: dict[str, Json] = {}
        self._sources: dict[tuple[str, str], _Source] = {}
        self._ready: list[tuple[record.Draft, Json]] = []

    def add_file(self, path: Path) -> bool:
        """Add the transcripts in a file. Returns False if it is for the readers of hand-kept files."""
        try:
            transcripts = formats.open_transcripts(path)
            fault = "" if transcripts else _fault_of(path)
        except _UNREADABLE as error:
            if isinstance(error, OSError):
                return False  # those readers say so
            transcripts, fault = [], f"It cannot be read: {_cause(error)}. Next: import the host's own file."
        if fault:
            _refuse(self._report(path), fault)
        self._add(transcripts)
        return bool(transcripts or fault)

    def add_sessions(self) -> None:
        found = find.of_project(self._roots)
        others = {(one.host, one.session) for one in found if not one.subagent and self._is_anothers(one.folder)}
        self._add([one for one in found if (one.host, one.session) not in others])

    def run(self, progress: Progress | None = None) -> list[Json]:
        """Import what was added, and return a report on each file."""
        sources = list(self._sources.values())
        for done, (source, known) in enumerate(zip(sources, self._on_record(sources), strict=True), 1):
            for draft in self._drafts(source, *known):
                self._ready.append((draft, source.report))
                if len(self._ready) >= _SIGN_AT_DRAFTS or sum(one.size for one, _ in self._ready) >= _SIGN_AT_BYTES:
                    self._sign()
            if progress:
                progress(done, len(sources))
        self._sign()
        for report in self._reports.values():
            for session in report["sessions"]:
                session["files"] = [masked_name(path) for path in session["files"]]
                session["goal"] = session["goal"] and masked(session["goal"])[:_LONGEST_GOAL]
        return list(self._reports.values())

    def _is_anothers(self, folder: str) -> bool:
        """Whether a folder inside this project is another project's, so that the hooks would not record it here."""
        layout, real = self._work.layout, os.path.realpath(folder)
        if layout.is_personal and repository_under(str(layout.root), real):
            return True
        above = map(WorkspacePaths.at, folders_upward(real))
        nearest = next((paths for paths in above if paths.root in self._roots or paths.exists()), None)
        return bool(nearest and Path(nearest.database) != layout.database)

    def _add(self, transcripts: list[Transcript]) -> None:
        """A sub-agent's transcript is reported with its session's, if that is among `transcripts`."""
        described: dict[tuple[str, str], tuple[Json, Json]] = {}
        for transcript in sorted(transcripts, key=lambda one: bool(one.subagent)):
            place = os.path.realpath(transcript.path), record.transcript_id(transcript)
            key = transcript.host, transcript.session
            if place in self._sources:
                continue
            if not transcript.subagent or key not in described:
                report = self._report(transcript.path)
                report["sessions"].append(_blank_session(transcript))
                described[key] = report, report["sessions"][-1]
            self._sources[place] = _Source(transcript, *described[key])

    def _report(self, path: Path) -> Json:
        root, real = self._work.root, Path(os.path.realpath(path.parent), path.name)
        shown = mask_path((real.relative_to(root) if real.is_relative_to(root) else real).as_posix())
        blank: Json = {"entries": {}, "already_imported": 0, "handoffs": [], "awaiting_operator": 0, "warnings": []}
        return self._reports.setdefault(
            shown, {"path": shown, "kind": "transcript", "id": None, **blank, "sessions": []}
        )

    def _drafts(self, source: _Source, reached: Event | None, is_redacted: bool) -> Iterator[record.Draft]:
        """Yield a transcript's new captures, and describe it on the way. A fault in it becomes a warning."""
        transcript, report, session = source
        is_ours = is_within(transcript.folder, self._roots)
        roots = self._roots if is_ours else [*self._roots, transcript.folder]

        def new(turns: Iterable[Turn]) -> Iterator[Turn]:
            for turn in turns:
                if not is_ours and turn.folder and not is_within(turn.folder, roots):
                    roots.append(turn.folder)
                _describe(session, turn, roots, is_own=not transcript.subagent, has_goal=not is_redacted)
                if not record.is_new(turn, reached):
                    report["already_imported"] += 1
                elif self._dry_run:
                    _count_turns(report, 1)
                else:
                    yield turn

        try:
            turns = new(transcript.turns(reached.refs["last_start"] if reached and self._only_new else 0))
            yield from record.drafts(transcript, turns, reached, agent=transcript.host, roots=roots, is_past=True)
        except _UNREADABLE as error:
            _refuse(report, f"It could not be read to its end: {_cause(error)}.")
        if transcript.skipped:
            report["warnings"].append(f"Skipped {plural(transcript.skipped, 'unknown or damaged record')}.")

    def _on_record(self, sources: list[_Source]) -> list[tuple[Event | None, bool]]:
        """For each, the capture that reaches furthest into it, and whether any of its session's was redacted."""
        if not sources or (self._dry_run and not self._work.layout.database.exists()):
            return [(None, False)] * len(sources)
        with self._work._reading() as view:
            state, known = view.state, []
            for source in sources:
                reached = record.furthest(state, source.transcript)
                earlier = state.oldest(captures.of_session(reached.refs["session"])) if reached else []
                known.append((reached, any(state.event(capture).body is None for capture in earlier)))
            return known

    def _sign(self) -> None:
        ready, self._ready = self._ready, []
        if not ready:
            return
        record.withhold_lines((draft for draft, _ in ready), str(self._work.root))
        with self._work._writing() as transaction:
            for draft, report in ready:
                try:
                    recorded = record.sign(transaction, draft)
                except Refused as refusal:
                    _refuse(
                        report, f"{plural(len(draft.body['turns']), 'turn')} could not be recorded: {refusal.message}"
                    )
                    continue
                if recorded:
                    report["id"] = recorded.id
                    _count_turns(report, len(draft.body["turns"]))
                else:
                    report["already_imported"] += len(draft.body["turns"])


def _fault_of(path: Path) -> str:
    """Say why a file that looks like a transcript is refused. Imported as plain text, all of it would be synced."""
    if not os.path.isfile(path):
        return ""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    if not (re.match(_JSON, narrow := head.replace(b"\0", b"")) and re.search(_CONVERSATION, narrow)):
        return ""
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "It is in UTF-16, which no host writes. Next: import the host's own file, or save this one as UTF-8."
    return _UNKNOWN


def _blank_session(transcript: Transcript) -> Json:
    counts = dict.fromkeys(("prompts", "commands", "failed"), 0)
    return {"id": session_id(transcript.session), "host": transcript.host, "goal": None, **counts, "files": {}}


def _describe(session: Json, turn: Turn, roots: list[str], *, is_own: bool, has_goal: bool) -> None:
    for step in turn.steps:
        if isinstance(step, Edit):
            session["files"][in_project(step.path, turn.folder, roots) or step.path] = None
        elif is_own and isinstance(step, Command):
            session["commands"] += 1
            session["failed"] += step.has_failed
    if is_own and turn.prompt:
        session["prompts"] += 1
        if has_goal:
            # The goal so far stands for all the earlier prompts, of which there may be too many to keep.
            session["goal"] = prompts.goal(filter(None, [session["goal"], turn.prompt])) or None


def _count_turns(report: Json, count: int) -> None:
    report["entries"]["turn"] = report["entries"].get("turn", 0) + count


def _cause(error: Exception) -> str:
    cause = error.message if isinstance(error, HandoffError) else getattr(error, "strerror", None) or str(error)
    return masked(cause).removesuffix(".")


def _refuse(report: Json, warning: str) -> None:
    report["kind"] = "refused"
    report["warnings"].append(warning)
