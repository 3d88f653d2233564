"""One run of `import`: reads the files and their revisions, then records them, oldest first.

Only the newest handoff is live. The rest are history, which `resume` does not show.
"""

import os
import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING

from handoff_ledger.checkouts import checkout_top
from handoff_ledger.importers.found import FoundClaim, FoundDecision, FoundFile, FoundGap
from handoff_ledger.importers.imported_files import stored_path, versions_by_path
from handoff_ledger.importers.parse.text import generator_in, real
from handoff_ledger.importers.record import FileRecorder, record_file
from handoff_ledger.layout import Layout
from handoff_ledger.results import Json, Progress
from handoff_ledger.transaction import Transaction
from ledger.errors import Refused
from projections.rules import entries, imports
from projections.rules.entry_records import DECISIONS, SEAMS, Entry
from projections.state.state import State

if TYPE_CHECKING:
    from handoff_ledger.importers.earlier_ledger import EarlierLedger
    from handoff_ledger.importers.find.git_history import Lineage

_NOTHING_FOUND = Refused(
    "The folder holds no handshake and no handoffs.", "name the files, even transcripts or those that git ignores"
)

# `setup` imports without being asked for a file, so it leaves out the folders that hold made-up handoffs.
_SAMPLE_FOLDERS = frozenset(
    ("test", "tests", "__tests__", "testdata", "fixtures", "__fixtures__", "examples", "samples", "templates")
)


@dataclass
class _Version:
    """A file as it is now, or as a commit left it. Its `FoundFile` is pickled in the spool at `offset`."""

    path: Path
    offset: int | None
    """None for a deletion."""
    digest: str | None
    is_present: bool
    facts: Json = field(default_factory=dict)
    lineage: "Lineage | None" = None
    last_handoff_date: str | None = None
    """None if it has no handoff that could be the live one, and empty if that states no date."""
    superseded: bool = False

    @property
    def date(self) -> str:
        return self.last_handoff_date or self.facts.get("commit_date") or ""


class Intake:
    """Files that have been read, outside any lock, and are ready to be recorded. Close it afterwards."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.project_name: str | None = None
        self.warnings: list[str] = []
        self._past: list[_Version] = []
        self._present: list[_Version] = []
        self._standing: set[str] = set()
        self._origins: set[str] = set()
        self._lineages: list[Lineage] = []
        self._spool: IO[bytes] = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115

    def close(self) -> None:
        self._spool.close()

    def read_workspace(self) -> None:
        """What `init` takes in: a HANDSHAKE.md, and the documents that an earlier ledger left."""
        if paths := self._document_places():
            self.read(paths, None, must_find=False)

    def read_project(self, ledger: str | None, progress: Progress | None) -> None:
        """What `setup` takes in: every likely file, with its git history. A new ledger also takes what `init` would."""
        root = self.layout.root
        paths = [root, *([] if ledger else self._document_places())]
        in_git = checkout_top(root) is not None
        self.read(paths, ledger, git_history=in_git, progress=progress, must_find=False, but=_SAMPLE_FOLDERS)

    def keep_only_new(self, state: State) -> bool:
        """Drop each file of which the ledger has every version. Returns whether any is left."""
        known = {(path, one["sha256"]) for path, versions in versions_by_path(state).items() for one in versions}
        new = {
            one.lineage or one.path
            for one in (*self._past, *self._present)
            if one.offset is not None
            and (stored_path(self.layout, one.path), one.digest) not in known
            and self._load(one).kind != "refused"
        }
        for versions in (self._past, self._present):
            versions[:] = [one for one in versions if (one.lineage or one.path) in new]
        return bool(new)

    def _document_places(self) -> list[Path]:
        root, folders = self.layout.root, self.layout.folders
        places = [root / folders[role] for role in ("sections", "handoffs", "tasks")]
        paths = [path for path in [root / "HANDSHAKE.md"] if os.path.isfile(path)]
        return paths + [place for place in places if place != root and any(place.glob("*.md"))]

    def read(
        self,
        paths: Sequence[Path],
        ledger: str | None,
        *,
        git_history: bool = False,
        progress: Progress | None = None,
        must_find: bool = True,
        but: frozenset[str] = frozenset(),
    ) -> None:
        # The readers are slow to load, and most runs of `init` have nothing to read.
        from handoff_ledger.importers.find.git_history import GitHistory
        from handoff_ledger.importers.find.likely_files import Search, refused
        from handoff_ledger.importers.readers.generated import arrange

        search, steps = Search(paths, ledger, but), count(1)
        total = len(search)

        def step() -> None:
            if progress:
                progress(next(steps), total)

        for file in arrange(search.read(step)):
            self._present.append(self._keep(file.path, file, is_present=True))
            self._standing |= {entry.text for kind in (file.claims, file.decisions, file.gaps) for entry in kind}
            kinds = (file.claims, file.decisions, file.gaps, file.handoffs)
            self._origins |= {entry.origin for kind in kinds for entry in kind if entry.origin}
            self.project_name = self.project_name or (file.project.name if file.project else None)
        if git_history:
            history = GitHistory(paths, [version.path for version in self._present], ledger, but)
            total, steps = len(history), count(1)
            for revision in history.read(step):
                version = self._keep(revision.path, revision.file, is_present=False)
                version.facts, version.lineage = revision.facts, revision.lineage
                if revision.renamed_from:
                    version.facts["renamed_from"] = stored_path(self.layout, revision.renamed_from)
                self._past.append(version)
            self.warnings, self._lineages = history.warnings, history.lineages
            self._join_past_and_present()
        recovered = [name for lineage in self._lineages for name in lineage.names]
        for folder in search.empty_folders if must_find else ():
            if not any(name.is_relative_to(real(folder)) for name in recovered):
                self._present.append(self._keep(folder, refused(folder, _NOTHING_FOUND), is_present=True))

    def record(self, transaction: Transaction | None, actor: str, replaced: "EarlierLedger | None" = None) -> Json:
        """Record all that was read, and give the report. With no transaction it only counts.

        A `replaced` ledger is recorded first. Of the documents that it covers, only the bytes are kept.
        """
        versions = [version for version in (*self._past, *self._present) if not version.superseded]
        state = transaction and transaction.state
        earlier = _live_seams(state) if state else []
        live = self._choose_live(state, versions, earlier) if state else None
        newest = {path: known[-1] for path, known in versions_by_path(state).items()} if state else {}
        labels: dict[str, str] = {}
        reports: dict[object, Json] = {}
        if replaced and transaction:
            reports[replaced] = replaced.record(transaction, actor, labels)
        seam, has_changed = None, False
        for version in versions:
            path = stored_path(self.layout, version.path)
            if version.offset is None:
                body = {"path": path, "deleted": True, **version.facts}
                once = f"deleted\n{path}\n{body['commit']}"
                if transaction and not transaction.record(actor, "import", body, {}, once=once).repeated:
                    newest.pop(path, None)
                continue
            file = self._load(version)
            if replaced and replaced.covers(file.original):
                kept = FoundFile(path=file.path, kind=file.kind, original=file.original, masked=file.masked)
                FileRecorder(path, kept, transaction, actor, labels, {}, False, []).add_original()
                continue
            is_live = version is live
            is_known = newest.get(path, {}).get("sha256") == version.digest
            facts = version.facts or ({"commit": newest[path]["commit"]} if is_known and newest[path]["commit"] else {})
            before = state.position if state else 0
            is_old = not version.is_present
            recorder = FileRecorder(path, file, transaction, actor, labels, facts, is_old, list(file.warnings))
            # Handoffs in another ledger's current documents keep their standing.
            is_generated = version.is_present and version.last_handoff_date is None
            record_file(recorder, past_handoffs=0 if is_generated else len(file.handoffs) - is_live)
            report: Json = {"path": self._shown(version.lineage.names[-1] if version.lineage else version.path)}
            report |= recorder.report()
            if transaction and report["id"]:
                is_new = transaction.state.position > before and report["id"] in transaction.state.newest("imports", 1)
                if version.is_present and not is_new and not is_known:  # it has gone back to bytes that it had before
                    body = {"path": path, "sha256": version.digest, "bytes": len(file.original), "masked": file.masked}
                    again = transaction.record(actor, "import", {**body, **facts}, {}, attachments=[file.original])
                    report["id"] = again.id
                if is_new or version.is_present:
                    newest[path] = {"sha256": version.digest, "commit": facts.get("commit")}
                if is_live and report["handoffs"]:
                    seam, has_changed = report["handoffs"][-1]["id"], is_new or not is_known
            self._gather(reports, version, report)
        # Importing an unchanged file again must not revive its handoff in place of one with an equal or unknown date.
        is_repeat = state and seam and earlier and not has_changed and state.has("seams/history", seam)
        if transaction and live and seam and not is_repeat:
            self._hand_over(transaction, actor, live, seam, earlier)
        return self._summary(reports)

    def _keep(self, path: Path, file: FoundFile | None, *, is_present: bool) -> _Version:
        if file is None:
            return _Version(path, None, None, is_present)
        version = _Version(path, self._spool.seek(0, os.SEEK_END), sha256(file.original).hexdigest(), is_present)
        if file.handoffs and not generator_in(file.original):
            version.last_handoff_date = file.handoffs[-1].date or ""
        pickle.dump(file, self._spool)
        return version

    def _load(self, version: _Version) -> FoundFile:
        self._spool.seek(version.offset or 0)
        file: FoundFile = pickle.load(self._spool)  # our own bytes, from a file that has no name
        if version.is_present:
            return file
        # An old revision gives its handoffs and the statements since dropped. Its orders and disputes are left out.
        return FoundFile(
            **{name: getattr(file, name) for name in ("path", "kind", "original", "masked", "warnings")},
            handoffs=tuple(handoff for handoff in file.handoffs if handoff.origin not in self._origins),
            claims=tuple(replace(claim, state="reported") for claim in file.claims if self._is_dropped(claim)),
            decisions=tuple(filter(self._is_dropped, file.decisions)),
            gaps=tuple(filter(self._is_dropped, file.gaps)),
        )

    def _is_dropped(self, entry: FoundClaim | FoundDecision | FoundGap) -> bool:
        return entry.text not in self._standing and entry.origin not in self._origins

    def _join_past_and_present(self) -> None:
        """Join each file to its history. One that is as its last commit left it is recorded once, with that commit."""
        from handoff_ledger.importers.find.git_history import lines_of

        last = {version.path: version for version in self._past}
        for version in self._present:
            if (tip := last.get(real(version.path))) and tip.lineage:
                version.lineage, file = tip.lineage, self._load(version)
                if tip.digest == version.digest:
                    version.facts, tip.superseded = tip.facts, True
                elif file.kind == "refused":
                    version.superseded = not os.path.lexists(version.path)
                else:
                    tip.lineage.last = lines_of(file.original)
        for version in self._present:  # a folder, or an earlier name, that is no longer there
            if not os.path.lexists(version.path) and any(name.is_relative_to(real(version.path)) for name in last):
                version.superseded = True

    def _choose_live(self, state: State, versions: list[_Version], earlier: list[str]) -> _Version | None:
        """Pick the version with the newest handoff, unless the ledger has a newer one from another file."""
        latest = {one.lineage or one.path: one for one in versions if one.last_handoff_date is not None}
        candidates = (one for one in reversed(versions) if latest.get(one.lineage or one.path) is one)
        best = max(candidates, key=lambda one: (one.is_present, one.date), default=None)
        if best is None:
            return None
        paths = {stored_path(self.layout, name) for name in (best.lineage.names if best.lineage else [best.path])}
        for seam in earlier:
            source = state.body(state.event(seam).refs["imported"]["source"])
            date = SEAMS.of(state, seam)["date"] or source.optional("commit_date")
            precision = min(len(date), len(best.date))
            is_newer = date[:precision] > best.date[:precision] or (not best.is_present and date >= best.date)
            if is_newer and source.optional("path") not in paths:
                return None
        return best

    def _hand_over(self, transaction: Transaction, actor: str, live: _Version, seam: str, earlier: list[str]) -> None:
        """Make `seam` live, with its decisions, in place of the `earlier` ones and theirs."""
        state, handoff = transaction.state, self._load(live).handoffs[-1]
        retired = [key for key in earlier if key != seam]
        revived = [seam] if handoff.status != "abandoned" and imports.can_revive(SEAMS.of(state, seam)) else []
        sources = {state.event(key).refs["imported"]["source"] for key in retired}
        standing = {decision.text for decision in handoff.decisions}
        same_words: dict[str, list[Entry]] = defaultdict(list)
        for event in state.store.select("WHERE type = 'decision' ORDER BY clock, id"):
            entry = DECISIONS.get(state, event.id)
            if not entry or "importer" not in entry or entry["status"] != entries.LIVE:
                continue
            if (text := state.body(event.id).optional("text")) in standing:
                same_words[text].append(entry)
                continue
            # One that was revived has an older source than the handoff that it stood in.
            stood_in_them = event.refs["imported"]["source"] in sources or (sources and entry.get("retired") is False)
            if stood_in_them and entry.get("shelf") and imports.can_retire(state, entry):
                retired.append(event.id)
        for alike in same_words.values():
            if not any(entry.get("shelf") for entry in alike) and imports.can_revive(alike[-1]):
                revived.append(alike[-1]["id"])
        if retired or revived:
            refs = {"retires": retired, "revives": revived}
            transaction.record(actor, "import", {"path": stored_path(self.layout, live.path)}, refs)

    def _gather(self, reports: dict[object, Json], version: _Version, report: Json) -> None:
        """Merge a revision's report into its file's. Of earlier warnings, only those about masked secrets are kept."""
        report["warnings"] = [warning.replace(f"{self.layout.root}{os.sep}", "") for warning in report["warnings"]]
        if earlier := reports.get(version.lineage or version.path):
            report["entries"] = dict(Counter(earlier["entries"]) + Counter(report["entries"]))
            report["already_imported"] += earlier["already_imported"]
            handoffs = {one["id"] or repr(one): one for one in earlier["handoffs"]}
            for one in report["handoffs"]:
                handoffs.pop(one["id"] or repr(one), None)
                handoffs[one["id"] or repr(one)] = one
            report["handoffs"] = list(handoffs.values())
            lasting = [warning for warning in earlier["warnings"] if "was masked" in warning]
            report["warnings"] = list(dict.fromkeys([*lasting, *report["warnings"]]))
            report["kind"] = earlier["kind"] if report["kind"] == "refused" else report["kind"]
        reports[version.lineage or version.path] = report

    def _summary(self, reports: dict[object, Json]) -> Json:
        for lineage in self._lineages:
            if report := reports.get(lineage):
                report["history"] = lineage.report()
                report["history"]["earlier_names"] = [self._shown(name) for name in lineage.names[:-1]]
                report["history"]["deleted"] = not os.path.lexists(lineage.names[-1])
                report["warnings"] += lineage.warnings
        unreported = [
            f"{one.names[-1].name}: {w}" for one in self._lineages if one not in reports for w in one.warnings
        ]
        return {"files": list(reports.values()), "warnings": self.warnings + unreported}

    def _shown(self, path: Path) -> str:
        path = real(path.parent) / path.name if path.name != ".." else real(path)
        shown = path.relative_to(self.layout.root) if path.is_relative_to(self.layout.root) else path
        return os.fsencode(shown.as_posix()).decode(errors="replace")


def _live_seams(state: State) -> list[str]:
    return [key for key in state.oldest("seams") if imports.can_retire(state, SEAMS.of(state, key))]
