"""Runs `verify`: checks the events, then the cache tables, then the generated files and captured text."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from handoff_ledger import copies, identity
from handoff_ledger.capture.checking import changed_texts
from handoff_ledger.capture.texts import PrivateTexts
from handoff_ledger.files.compare import GIT_CANNOT_SAY, OVERSIZE, FileReport, Survey
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.layout import Layout
from handoff_ledger.maintenance.stretches import Files, Stretches
from handoff_ledger.maintenance.verdict import Problem, Verdict
from handoff_ledger.results import Json
from ledger.disk import locked, translate_errors
from ledger.errors import Broken, Unavailable
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import MACHINE
from ledger.git_refusals import raise_refusal
from ledger.home import Home
from ledger.sqlite_support import is_corruption
from ledger.store.database import Store
from ledger.verify.database import Progress, inspect, read_anchors
from projections import catalog, history, replay
from projections.checking import Disagreement
from projections.documents import catalog as documents
from projections.documents.footer import normalise, read_footer, without_trailing_space
from projections.rules import entries
from projections.state import tables
from projections.state.state import State
from projections.text import minute, plural
from projections.views import wording

_UNUSED_CACHES = "The projection tables are missing or out of date, and unused. The next write rebuilds them."
_FALSE_CACHE = "The cache table {} does not agree with the events, which themselves are sound."
_UNREADABLE_CACHE = "A cache table was changed, and cannot be read. The events themselves are sound."
_CHANGES = {
    "edited": "was changed outside the ledger.",
    "missing": "is missing.",
    "older": "was overwritten with an older copy of itself, which lacks {lacking}.",
    "foreign": "is from elsewhere: its footer names a ledger, events or a renderer unknown here, so it is unchecked.",
    "stray": "bears the ledger's footer, but the ledger wrote no such file.",
}


class _Advance:
    """Reports one count, which never goes back, for the inspection and the replay."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self._inspected = self._replayed = self._total = 0

    def inspected(self, done: int, total: int) -> None:
        self._inspected, self._total = max(self._inspected, done), total
        self.replayed(self._replayed)

    def replayed(self, done: int) -> None:
        self._replayed = max(self._replayed, done)
        if self._progress and self._total:
            self._progress(min(self._total, (self._inspected + self._replayed) // 2), self._total)


def verify(
    layout: Layout, home: Home, *, quick: bool, progress: Progress | None, pasted: Sequence[Checkpoint] = ()
) -> Verdict:
    with suppress(Broken):  # a database that was here and is gone is for the inspection to report
        layout.require_database(home)
    held, dispute = identity.examine(layout, home)
    anchors = read_anchors(layout.database, home, dispute.rival if dispute else held)
    with translate_errors(layout.database), ExitStack() as cleanup:
        store = None
        with suppress(Broken, Unavailable, UnicodeDecodeError), translate_errors(layout.database):
            store = cleanup.enter_context(closing(Store.for_reading(layout.database)))
        stretches = None
        with suppress(Exception):  # nothing is verified yet, so anything may be wrong; the later checks say what
            if store and history.stored(store):
                stretches = cleanup.enter_context(closing(Stretches(layout, store)))
        advance = _Advance(progress)
        found = inspect(
            layout.database,
            home,
            quick=quick,
            known=catalog.KNOWN,
            progress=advance.inspected,
            store=store,
            anchors=anchors,
            pasted=pasted,
        )
        verdict = Verdict(
            "broken",
            found.events,
            sorted(found.signers.keys() - {MACHINE}),
            [Problem(problem.kind, problem.message, problem.event) for problem in found.problems],
            list(found.remarks),
            [],
            found.unanchored,
            found.first_bad,
            found.trusted,
            found.trusted_through,
            quick,
            found.only_pasted_disagree,
        )
        if dispute:
            verdict.problems.sort(key=lambda problem: problem.kind != "other_ledger")
            verdict.problems[0].message, verdict.choice = dispute.message, dispute.remedy
        if store and not verdict.problems:
            verdict.remarks += copies.remarks(layout, home, store)
            _check_projections(layout, home, store, stretches, advance.replayed, verdict)
            advance.replayed(found.events)
            if not any(problem.kind == "cache" for problem in verdict.problems):
                verdict.status = "changed" if verdict.problems else "intact" if found.has_anchor else "unanchored"
    status, remarks = verdict.status, verdict.remarks
    if pasted and status != "broken":
        remarks.append(f"Held against {plural(len(pasted), 'pasted checkpoint')}: nothing covered was changed or cut.")
    if found.unanchored and found.has_anchor and status != "broken":
        remarks.append(f"No anchor covers the newest {plural(found.unanchored, 'event')} yet. The next write adds one.")
    if status == "unanchored" and home.is_hidden():
        verdict.hidden_home = str(home.folder)
    if quick:
        remarks.append("Quick: the events' own signatures were not checked. This rests on the signed checkpoints.")
    return verdict


def _check_projections(
    layout: Layout,
    home: Home,
    store: Store,
    stretches: Stretches | None,
    progress: Callable[[int], None],
    verdict: Verdict,
) -> None:
    """Check the caches and the files of a ledger whose events are sound, and add what is found to `verdict`."""
    state = files = None
    with ExitStack() as cleanup:
        try:
            if state := history.stored(store):
                stretches = stretches or cleanup.enter_context(closing(Stretches(layout, store)))
                files = stretches.finish(progress)
            else:
                verdict.remarks.append(_UNUSED_CACHES)
        except Disagreement as wrong:
            verdict.problems = [Problem("cache", _FALSE_CACHE.format(table)) for table in wrong.args]
        except sqlite3.OperationalError as error:
            if not is_corruption(error) and all(tables.is_as_defined(store.db, name) for name in tables.TABLES):
                raise
            verdict.problems = [Problem("cache", _UNREADABLE_CACHE)]
        if state is None or files is None:
            state = replay.rebuild(store, cleanup.enter_context(closing(sqlite3.connect(""))), progress)
            files = Files([], documents.names(state))
        if not verdict.problems:
            verdict.problems, verdict.unchecked = _check_files(layout, state, files, verdict.remarks)
            texts = PrivateTexts(home, store)
            for capture in changed_texts(state, texts):
                message = f"The private text of capture {capture.id[:8]} was changed after it was signed."
                verdict.problems.append(Problem("captured_text", message, capture.id, str(texts.file_of(capture))))
        verdict.remarks += _remarks_on_events(state)


def _check_files(layout: Layout, state: State, files: Files, remarks: list[str]) -> tuple[list[Problem], list[str]]:
    reports = _survey(layout, state, files)
    with ExitStack() as cleanup:
        if any(report.is_alarming for report in reports):
            # A write may have overtaken our snapshot, so look again while none can happen.
            with suppress(OSError):
                layout.lock.stat()  # nobody writes without it, and a read does not make it
                cleanup.enter_context(locked(layout.lock))
            store = cleanup.enter_context(closing(Store.for_reading(layout.database)))
            if store.newest_id() != state.last_id:
                earlier, state = state, history.current(store)
                files = _allowing_for_writes(files, earlier, state)
            reports = _survey(layout, state, files)
        problems = [_explain(state, report) for report in reports if report.is_alarming]
        if not problems and any(report.excuse == GIT_CANNOT_SAY for report in reports):
            raise_refusal(layout.root)  # the files can be called neither sound nor overwritten
        excused = [report for report in reports if report.excuse not in (None, GIT_CANNOT_SAY)]
        for report in [report for report in excused if report.condition == "older"][:5]:
            remarks.append(f"{report.path} is as git checked it out, and lacks {_lacking(_removed(state, report))}.")
    if tracked := [report.path for report in reports if report.condition == "tracked"]:
        more = f" and {plural(len(tracked) - 1, 'other document')}" if tracked[1:] else ""
        remarks.append(f"git tracks {tracked[0]}{more} here. Tracked files are not updated or checked.")
    if behind := sum(report.condition not in ("current", "tracked") and not report.is_alarming for report in reports):
        remarks.append(f"{plural(behind, 'generated file')} not up to date. To catch up: handoff render")
    return problems, [report.path for report in reports if report.condition == "foreign" and report.excuse]


def _survey(layout: Layout, state: State, files: Files) -> list[FileReport]:
    doubtful = set(files.doubtful)
    in_order = [name for name in documents.names(state) if name in doubtful] if doubtful else []
    survey = Survey(layout, state, RenderState(layout))
    return survey.mark_tracked_edits(survey.all_but(files.current, in_order))


def _allowing_for_writes(files: Files, earlier: State, now: State) -> Files:
    """Add the documents that later writes changed to the doubtful ones, or all if a sync reordered the past."""
    if State(now.store, now.caches, earlier.position, newest=False).last_id != earlier.last_id:
        return Files([], documents.names(now))
    return Files(files.current, [*files.doubtful, *history.documents_changed_after(now, earlier.position)])


def _explain(state: State, report: FileReport) -> Problem:
    if report.is_tracked:  # it may be any older rendering, so only git can say which lines changed
        return Problem("tracked", f"{report.path} {_CHANGES['edited']}", None, report.path)
    if report.condition == "oversize":
        return Problem("oversize", f"{report.path} {OVERSIZE}.", None, report.path)
    removed = _removed(state, report)
    message = f"{report.path} {_CHANGES[report.condition].format(lacking=_lacking(removed))}"
    if report.condition == "older":
        return Problem(report.condition, message, None, report.path, [entry for entry in removed if entry["event"]])
    versions = (report.basis, report.document, report.started_from)
    expected = {text for version in versions if version for text, _ in version.lines}
    added = [
        line
        for line in _found_lines(report)
        if line.strip() and line not in expected and not read_footer(line.encode())
    ]
    if not removed and not added and report.condition == "edited":
        message = f"{report.path} was changed outside the ledger, in its footer, its spacing or the order of its lines."
    return Problem(report.condition, message, None, report.path, removed, added)


def _found_lines(report: FileReport) -> list[str]:
    lines = normalise(report.found or b"").decode(errors="replace").split("\n")
    return [part for line in lines for part in without_trailing_space(line)]


def _removed(state: State, report: FileReport) -> list[Json]:
    """The lines that the file should have and lacks, gathered by the event that each comes from."""
    version = report.basis or report.document
    present = Counter(_found_lines(report))
    lost: dict[str | None, list[str]] = {}
    for text, source in version.lines if version else ():
        present[text] -= 1
        if text and present[text] < 0:
            # The title and the roster are the document's frame, though events gave them their words.
            is_entry = source is not None and state.event(source).type not in ("init", "agent")
            lost.setdefault(source if is_entry else None, []).append(text)
    return [_whose(state, source, lost[source]) for source in sorted(lost, key=lambda source: source is None)]


def _whose(state: State, event_id: str | None, lines: list[str]) -> Json:
    if event_id is None:
        return {"event": None, "lines": lines}
    event = state.event(event_id)
    return {
        "event": event_id,
        "type": event.type,
        "author": wording.who_said(event),
        "imported": "imported" in event.refs,
        "when": minute(entries.date_of(event)),
        "text": wording.gist(state.body(event_id)),
        "lines": lines,
    }


def _lacking(removed: list[Json]) -> str:
    return plural(sum(entry["event"] is not None for entry in removed), "entry", "entries")


def _remarks_on_events(state: State) -> list[str]:
    remarks = {
        "unreadable": "of a newer kind, verified and kept: upgrade to read.",
        "waiting": "from a machine not yet admitted: handoff key list",
        "ignored": "with no effect, for breaking a rule: handoff audit",
    }
    return [f"{plural(count, 'event')} {remark}" for name, remark in remarks.items() if (count := state.count(name))]
