"""One run of `import`: reads the files and their revisions, then records them, oldest first."""

import os
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from handoff_ledger.importers.found import FoundClaim, FoundDecision, FoundFile, FoundGap, FoundHandoff
from handoff_ledger.importers.imported_files import stored_path, versions_by_path
from handoff_ledger.importers.record import liveness
from handoff_ledger.layout import Layout
from handoff_ledger.results import Json

if TYPE_CHECKING:
    from handoff_ledger.importers.find.git_history import Lineage
    from handoff_ledger.transaction import Transaction

Progress = Callable[[int, int], None]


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
        root, folders = self.layout.root, self.layout.folders
        places = [root / folders[role] for role in ("sections", "handoffs", "tasks")]
        paths = [path for path in [root / "HANDSHAKE.md"] if os.path.isfile(path)]
        paths += [place for place in places if place != root and any(place.glob("*.md"))]
        if paths:
            self.read(paths, None, must_find=False)

    def read(
        self,
        paths: Sequence[Path],
        ledger: str | None,
        *,
        git_history: bool = False,
        progress: Progress | None = None,
        must_find: bool = True,
    ) -> None:
        from handoff_ledger.importers.find.git_history import GitHistory, real
        from handoff_ledger.importers.find.search import Search, nothing_in
        from handoff_ledger.importers.readers.generated.documents import arrange

        search, steps = Search(paths, ledger=ledger), count(1)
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
            history = GitHistory(paths, [version.path for version in self._present], ledger)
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
                self._present.append(self._keep(folder, nothing_in(folder), is_present=True))

    def record(self, transaction: "Transaction | None", actor: str) -> Json:
        """Record all that was read, and give the report. With no transaction it only counts."""
        from handoff_ledger.importers.record.events import record_file
        from handoff_ledger.importers.record.recorder import FileRecorder

        versions = [version for version in (*self._past, *self._present) if not version.superseded]
        state = transaction and transaction.state
        live = liveness.choose(state, self._candidates(versions)) if state else None
        earlier = liveness.live_seams(state) if state else []
        newest = {path: known[-1] for path, known in versions_by_path(state).items()} if state else {}
        labels: dict[str, str] = {}
        reports: dict[object, Json] = {}
        seam, has_changed = None, False
        for place, version in enumerate(versions):
            path = stored_path(self.layout, version.path)
            if version.offset is None:
                self._record_deletion(transaction, actor, path, version, newest)
                continue
            file = self._load(version)
            is_live = live is not None and live.place == place
            is_known = newest.get(path, {}).get("sha256") == version.digest
            facts = version.facts or ({"commit": newest[path]["commit"]} if is_known and newest[path]["commit"] else {})
            before = state.position if state else 0
            recorder = FileRecorder(
                self.layout,
                file,
                transaction,
                actor,
                labels,
                revision=facts,
                is_history=_history(version, file, is_live),
            )
            record_file(recorder)
            report = recorder.report()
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
        if transaction and live and seam:
            self._hand_over(transaction, actor, live, seam, earlier, versions[live.place].path, has_changed)
        return self._summary(reports)

    def _keep(self, path: Path, file: FoundFile | None, *, is_present: bool) -> _Version:
        from handoff_ledger.importers.readers.generated.marks import generator_in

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
        """A file that is as its last commit left it is recorded once, with that commit."""
        from handoff_ledger.importers.find.git_history import lines_of, real

        last = {version.path: version for version in self._past}
        for version in self._present:
            if (tip := last.get(real(version.path))) and tip.lineage:
                version.lineage, file = tip.lineage, self._load(version)
                if tip.digest == version.digest:
                    version.facts, tip.superseded = tip.facts, True
                elif file.kind == "refused":
                    version.superseded = not os.path.lexists(version.path)
                else:
                    tip.lineage.losses.last = lines_of(file.original)
        for version in self._present:  # a folder, or an earlier name, that is no longer there
            if not os.path.lexists(version.path) and any(name.is_relative_to(real(version.path)) for name in last):
                version.superseded = True

    def _candidates(self, versions: list[_Version]) -> list[liveness.Candidate]:
        with_handoffs = ((place, one) for place, one in enumerate(versions) if one.last_handoff_date is not None)
        return [
            liveness.Candidate(
                self._load(one).handoffs[-1],
                place,
                frozenset(
                    stored_path(self.layout, name) for name in (one.lineage.names if one.lineage else [one.path])
                ),
                one.last_handoff_date or one.facts.get("commit_date") or "",
                one.is_present,
            )
            for place, one in {one.lineage or one.path: (place, one) for place, one in with_handoffs}.values()
        ]

    def _hand_over(
        self,
        transaction: "Transaction",
        actor: str,
        live: liveness.Candidate,
        seam: str,
        earlier: list[str],
        path: Path,
        has_changed: bool,
    ) -> None:
        state = transaction.state
        # Importing an unchanged file again must not revive its handoff in place of one with an equal or unknown date.
        if earlier and not has_changed and state.has("seams/history", seam):
            return
        if refs := liveness.succession(state, earlier, seam, live.handoff):
            transaction.record(actor, "import", {"path": stored_path(self.layout, path)}, refs)

    @staticmethod
    def _record_deletion(
        transaction: "Transaction | None", actor: str, path: str, version: _Version, newest: dict[str, Json]
    ) -> None:
        if transaction:
            body = {"path": path, "deleted": True, **version.facts}
            if not transaction.record(actor, "import", body, {}, once=f"deleted\n{path}\n{body['commit']}").repeated:
                newest.pop(path, None)

    def _gather(self, reports: dict[object, Json], version: _Version, report: Json) -> None:
        """Merge a revision's report into its file's. Of earlier warnings, only those about masked secrets are kept."""
        report["path"] = self._shown(version.lineage.names[-1] if version.lineage else version.path)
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
                report["history"] = lineage.losses.report()
                report["history"]["earlier_names"] = [self._shown(name) for name in lineage.names[:-1]]
                report["history"]["deleted"] = not os.path.lexists(lineage.names[-1])
                report["warnings"] += lineage.warnings
        unreported = [
            f"{one.names[-1].name}: {w}" for one in self._lineages if one not in reports for w in one.warnings
        ]
        return {"files": list(reports.values()), "warnings": self.warnings + unreported}

    def _shown(self, path: Path) -> str:
        path = Path(os.path.realpath(path.parent), path.name) if path.name != ".." else Path(os.path.realpath(path))
        shown = path.relative_to(self.layout.root) if path.is_relative_to(self.layout.root) else path
        return os.fsencode(shown.as_posix()).decode(errors="replace")


def _history(version: _Version, file: FoundFile, is_live: bool) -> Callable[[Any], bool]:
    """A test of whether an entry is history. Entries in another ledger's current documents keep their standing."""

    def parts(handoffs: Sequence[FoundHandoff]) -> set[int]:
        return {id(part) for handoff in handoffs for part in (handoff, *handoff.decisions, *handoff.acks)}

    if not version.is_present:
        live = parts(file.handoffs[-1:] if is_live else ())
        return lambda found: id(found) not in live
    past = parts(() if version.last_handoff_date is None else file.handoffs[:-1] if is_live else file.handoffs)
    return lambda found: id(found) in past
