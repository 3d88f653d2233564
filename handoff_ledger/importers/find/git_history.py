"""The revisions that git holds of the files being imported, and of handoff files that are no longer there."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from handoff_ledger.decoding import decode
from handoff_ledger.evidence.secrets import mask
from handoff_ledger.importers.find.listing import is_passed_over
from handoff_ledger.importers.find.repository import Change, Repository, top_above
from handoff_ledger.importers.find.search import is_among_handoffs, is_surely_named, read_file, refused
from handoff_ledger.importers.found import FoundFile
from handoff_ledger.importers.parse.text import MAX_BYTES
from handoff_ledger.importers.readers.generated.marks import generator_in
from handoff_ledger.layout import FOLDER
from handoff_ledger.results import Json
from ledger.errors import Refused, Unavailable
from ledger.git import ObjectReader

_COMMITS_NAMED = 5

Lines = set[int]
"""Hashes, so that a long history takes little memory."""


def lines_of(data: bytes | None) -> Lines:
    return {hash(line) for line in map(str.strip, decode(data or b"").text.splitlines()) if line}


class Losses:
    """Counts the lines that a file's revisions wrote and dropped."""

    def __init__(self) -> None:
        self.revisions = 0
        self.rewrites = 0
        self.last: Lines = set()
        self._written: Lines = set()
        self._dropped: Lines = set()
        self._commits: list[Json] = []

    def note(self, commit: Json, before: Sequence[Lines], after: Lines | None, *, is_merge: bool) -> None:
        """`after` is None for a deletion."""
        self.last = after or set()
        dropped = set[int]().union(*before) - self.last
        if is_merge:  # what a branch had dropped is not the merge's doing
            dropped -= self._dropped
        self._dropped |= dropped
        self._written |= self.last
        if after is not None:
            self.revisions += 1
            self.rewrites += bool(dropped)
        if dropped:
            self._commits.append({**commit, "lines": len(dropped)})

    def report(self) -> Json:
        return {
            "revisions": self.revisions,
            "rewrites": self.rewrites,
            "lines_written": len(self._written),
            "lines_gone": len(self._written - self.last),
            "dropped_most": sorted(self._commits, key=lambda commit: -commit["lines"])[:_COMMITS_NAMED],
        }


@dataclass(eq=False)
class Lineage:
    """One file, through all its names. The last is its present one."""

    names: list[Path]
    losses: Losses = field(default_factory=Losses)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Revision:
    lineage: Lineage
    path: Path
    facts: Json
    """Its `commit`, `commit_author` and `commit_date`."""
    file: FoundFile | None
    """None where the commit deleted the file."""
    renamed_from: Path | None


class GitHistory:
    """`paths` is what was asked for, and `present` the files found there. What `ledger` generated is left out."""

    def __init__(self, paths: Sequence[Path], present: Sequence[Path], ledger: str | None) -> None:
        self.warnings: list[str] = []
        self.lineages: list[Lineage] = []
        self._ledger = ledger or ""
        self._changes: list[tuple[Repository, list[Change]]] = []
        by_top: dict[Path, list[Path]] = defaultdict(list)
        folders = {path: path if os.path.isdir(path) else path.parent for path in map(real, paths)}
        tops = {folder: top_above(folder) for folder in set(folders.values())}
        for path, folder in folders.items():
            if top := tops[folder]:
                by_top[top].append(path)
            else:
                self.warnings.append(f"{path.name} is not in a git repository, so it has no history to import.")
        for top, asked in by_top.items():
            try:
                self._list(Repository(top), asked, [real(path) for path in present])
            except Unavailable:
                self.warnings.append(f"git could not read the history of {top}. Next: run git log and git fsck there.")

    def __len__(self) -> int:
        return sum(len(changes) for _, changes in self._changes)

    def read(self, step: Callable[[], None]) -> Iterator[Revision]:
        """Oldest first, one at a time."""
        for repository, changes in self._changes:
            with closing(ObjectReader(repository.git)) as blobs:
                yield from self._revisions(repository.top, changes, blobs, step)

    def _list(self, repository: Repository, asked: list[Path], present: list[Path]) -> None:
        top = repository.top
        if not repository.git.ask("rev-parse", "--verify", "HEAD"):
            self.warnings.append(f"The repository {top.name} has no commits yet, so it has no history to import.")
            return
        if repository.git.ask("rev-parse", "--is-shallow-repository").strip() == "true":
            self.warnings.append(
                "This shallow clone lacks the older revisions. Next: git fetch --unshallow, and import again."
            )
        paths = {path for path in (*asked, *present) if path.is_relative_to(top) and not os.path.isdir(path)}
        for folder in (path for path in asked if not os.path.isfile(path)):
            ever = (top / name for name in repository.names_ever_in(folder.relative_to(top).as_posix()))
            paths |= {path for path in ever if _was_a_handoff(path, path.relative_to(folder).parent)}
        self._changes.append((repository, repository.changes(path.relative_to(top).as_posix() for path in paths)))

    def _revisions(
        self, top: Path, changes: list[Change], blobs: ObjectReader, step: Callable[[], None]
    ) -> Iterator[Revision]:
        by_name: dict[str, Lineage] = {}
        for change in changes:
            step()
            parents = (blobs.read(blob, MAX_BYTES) for blob in change.before)
            before = [lines_of(data) for data in parents if not self._is_ours(data)]
            data = blobs.read(change.blob, MAX_BYTES) if change.blob else None
            if self._is_ours(data) or not (change.blob or change.name in by_name):
                continue
            path, source = top / change.name, change.renamed_from
            if source in by_name and change.name not in by_name:
                by_name[change.name] = by_name.pop(source)
                by_name[change.name].names.append(path)
            elif change.name not in by_name:
                by_name[change.name] = Lineage([path])
                self.lineages.append(by_name[change.name])
            lineage = by_name[change.name]
            file = _read(path, data) if change.blob else None
            if file and file.kind == "refused":
                lineage.warnings.append(f"Commit {change.commit[:8]} is left out: {file.warnings[0]}")
                continue
            author = mask(change.author)[0].strip()[:200] or None
            commit = {"commit": change.commit, "author": author, "date": change.date}
            lineage.losses.note(commit, before, lines_of(data) if file else None, is_merge=change.is_merge)
            facts = {"commit": change.commit, "commit_author": author, "commit_date": change.date}
            yield Revision(lineage, path, facts, file, top / source if source else None)

    def _is_ours(self, data: bytes | None) -> bool:
        generator = generator_in(data or b"")
        return bool(generator and self._ledger.startswith(generator))


def real(path: Path) -> Path:
    """Unlike `resolve`, this does not fail on a loop of links."""
    return Path(os.path.realpath(path))


def _was_a_handoff(path: Path, folder: PurePath) -> bool:
    is_likely = is_surely_named(path) or is_among_handoffs(path)
    return is_likely and not is_passed_over(folder) and FOLDER not in folder.parent.parts


def _read(path: Path, data: bytes | None) -> FoundFile:
    if data is None:
        return refused(path, Refused("This clone lacks its contents.", "import from a full clone"))
    return read_file(path, data)
