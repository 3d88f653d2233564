"""The revisions that git holds of the files being imported, and of handoff files that are no longer there."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePath

from handoff_ledger.checkouts import checkout_top
from handoff_ledger.decoding import decode
from handoff_ledger.evidence.secrets import mask
from handoff_ledger.importers.find.likely_files import (
    is_among_handoffs,
    is_passed_over,
    is_surely_named,
    read_file,
    refused,
)
from handoff_ledger.importers.found import FoundFile
from handoff_ledger.importers.parse.text import MAX_BYTES, generator_in, real
from handoff_ledger.layout import FOLDER
from handoff_ledger.results import Json
from ledger.errors import Refused, Unavailable
from ledger.format.events import format_time
from ledger.git import READ_ONLY, Git, ObjectReader
from ledger.git_refusals import refusal_warnings

_OPTIONS = (*READ_ONLY, "-c", "log.follow=false", "-c", "log.showRoot=true")
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--no-abbrev", "--encoding=UTF-8", "--raw", "-z")
_FORMAT = "--format=%H %at %P%x00%aN"
_LAST_SECOND = 253402300799
_COMMITS_NAMED = 5

Lines = set[int]
"""Hashes, so that a long history takes little memory."""


@dataclass(frozen=True)
class Change:
    """What one commit did to one file. `name` is from the repository's top, and `blob` is None for a deletion."""

    name: str
    commit: str
    author: str
    date: str | None
    blob: str | None
    before: tuple[str, ...]
    """The file's blob in each parent that had another."""
    is_merge: bool
    renamed_from: str | None = None


class Repository:
    """Asks git for the past of some files, in a few runs however many the revisions."""

    def __init__(self, top: Path) -> None:
        self.top = top
        # A partial clone would otherwise go to the network for each revision.
        self.git = Git(top, _OPTIONS, {**os.environ, "GIT_NO_LAZY_FETCH": "1"}, timeout=None)

    def names_ever_in(self, folder: str) -> set[str]:
        added = self._log(["--full-history", "--no-renames", "--diff-filter=A"], ["HEAD", "--", folder])
        return {change.name for change in added}

    def changes(self, names: Iterable[str]) -> list[Change]:
        """Oldest first and parents before children, under these names and those that the files had before.

        git's own --follow takes one file at a time, and loses its way at a merge.
        """
        wanted = {name for name in names if "\n" not in name}
        followed, examined = set(wanted), set[str]()
        renames: dict[tuple[str, str], Change] = {}
        while followed:
            options = ["--full-history", "--no-renames", "--diff-merges=separate", "--author-date-order", "--reverse"]
            logged = self._log(options, ["HEAD", "--", *sorted(followed)])
            changes = _one_for_each_merge(change for change in logged if change.name in followed)
            born = {(one.commit, one.name) for one in changes if not one.before and not one.is_merge}
            if commits := {commit for commit, _ in born} - examined:
                with suppress(Unavailable):  # a partial clone lacks the contents that would be compared
                    found = self._log(["--no-walk", "--find-renames", "--diff-filter=R"], sorted(commits))
                    renames.update({(one.commit, one.name): one for one in found})
                examined |= commits
            changes = _without_namesakes([renames.get((one.commit, one.name), one) for one in changes], wanted)
            earlier = {one.renamed_from for one in changes if one.renamed_from and "\n" not in one.renamed_from}
            if earlier <= followed:
                return changes
            followed |= earlier
        return []

    def _log(self, options: list[str], lines: list[str]) -> Iterator[Change]:
        feed = os.fsencode("".join(f"{line}\n" for line in lines))
        return _parse(iter(self.git.run(*_LOG, _FORMAT, *options, "--stdin", feed=feed).stdout.split(b"\0")))


def _top_above(folder: Path) -> Path | None:
    """The top of the repository that holds a folder, which need not exist any more."""
    existing = next(above for above in (folder, *folder.parents) if os.path.isdir(above))
    top = Git(existing).ask("rev-parse", "--show-toplevel").removesuffix("\n")
    return Path(top).resolve() if top else None


def _parse(fields: Iterator[bytes]) -> Iterator[Change]:
    commit, seconds, author, parents = "", "", "", list[str]()
    for field in fields:
        text = field.decode(errors="replace").lstrip("\n")
        if text.startswith(":"):
            old_mode, mode, old, new, status = text[1:].split(" ")
            source = os.fsdecode(next(fields, b"")) if status.startswith("R") else None
            name = os.fsdecode(next(fields, b""))
            # Modes that start otherwise are links and submodules, or say that there is no file.
            blob, before = new if mode.startswith("100") else None, (old,) if old_mode.startswith("100") else ()
            if (blob or before) and (source or before != (blob,)):
                yield Change(name, commit, author, _date(seconds), blob, before, len(parents) > 1, source)
        elif text:
            commit, seconds, *parents = text.split(" ")
            author = next(fields, b"").decode(errors="replace")


def _date(seconds: str) -> str | None:
    if not re.fullmatch("[0-9]{1,12}", seconds) or int(seconds) > _LAST_SECOND:
        return None
    return format_time(datetime.fromtimestamp(int(seconds), UTC))


def _one_for_each_merge(changes: Iterable[Change]) -> list[Change]:
    """Join the changes that git lists for each parent of a merge. Drop a merge that only repeats the last revision."""
    joined: dict[tuple[str, str], Change] = {}
    for change in changes:
        earlier = joined.get((change.commit, change.name))
        joined[change.commit, change.name] = replace(change, before=(earlier.before if earlier else ()) + change.before)
    latest: dict[str, str | None] = {}
    kept = []
    for change in joined.values():
        if not change.is_merge or latest.get(change.name) != change.blob:
            kept.append(change)
            latest[change.name] = change.blob
    return kept


def _without_namesakes(changes: list[Change], wanted: set[str]) -> list[Change]:
    """Drop the changes to any other file that took over a name after a wanted file was renamed from it."""
    names, kept = set(wanted), []
    for change in reversed(changes):
        if change.name in names:
            kept.append(change)
            names.update(filter(None, [change.renamed_from]))
    moved = {(change.commit, change.renamed_from) for change in kept}
    return [change for change in reversed(kept) if change.blob or (change.commit, change.name) not in moved]


def lines_of(data: bytes | None) -> Lines:
    return {hash(line) for line in map(str.strip, decode(data or b"").text.splitlines()) if line}


class Lineage:
    """One file through all its names, the last being its present one, and the lines that it wrote and dropped."""

    def __init__(self, path: Path) -> None:
        self.names = [path]
        self.warnings: list[str] = []
        self.revisions = 0
        self.rewrites = 0
        self.last: Lines = set()
        self._written: Lines = set()
        self._dropped: Lines = set()
        self._commits: list[Json] = []

    def note(self, commit: Json, before: Sequence[Lines], after: Lines | None, *, is_merge: bool) -> None:
        """Count what one commit wrote and dropped. `after` is None for a deletion."""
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
    """The past of `paths`, in which the files `present` were found. `ledger` and `but` are as for `Search`."""

    def __init__(self, paths: Sequence[Path], present: Sequence[Path], ledger: str | None, but: Set[str]) -> None:
        self._but = but
        self.warnings: list[str] = []
        self.lineages: list[Lineage] = []
        self._ledger = ledger or ""
        self._changes: list[tuple[Repository, list[Change]]] = []
        by_top: dict[Path, list[Path]] = defaultdict(list)
        folders = {path: path if os.path.isdir(path) else path.parent for path in map(real, paths)}
        tops = {folder: _top_above(folder) for folder in set(folders.values())}
        self.warnings += (refusals := refusal_warnings())
        for path, folder in folders.items():
            if top := tops[folder]:
                by_top[top].append(path)
            elif not (refusals and checkout_top(folder)):
                self.warnings.append(f"{path.name} is not in a git repository, so it has no history to import.")
        for top, asked in by_top.items():
            try:
                self._list(Repository(top), asked, [real(path) for path in present])
            except Unavailable:
                self.warnings.append(f"git could not read the history of {top}. Next: run git log and git fsck there.")

    def __len__(self) -> int:
        return sum(len(changes) for _, changes in self._changes)

    def read(self, step: Callable[[], None]) -> Iterator[Revision]:
        """Yield the revisions, oldest first, reading each only when it is reached."""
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
            paths |= {path for path in ever if _was_a_handoff(path, path.relative_to(folder).parent, self._but)}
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
                by_name[change.name] = Lineage(path)
                self.lineages.append(by_name[change.name])
            lineage = by_name[change.name]
            file = _read(path, data) if change.blob else None
            if file and file.kind == "refused":
                lineage.warnings.append(f"Commit {change.commit[:8]} is left out: {file.warnings[0]}")
                continue
            author = mask(change.author)[0].strip()[:200] or None
            commit = {"commit": change.commit, "author": author, "date": change.date}
            lineage.note(commit, before, lines_of(data) if file else None, is_merge=change.is_merge)
            facts = {"commit": change.commit, "commit_author": author, "commit_date": change.date}
            yield Revision(lineage, path, facts, file, top / source if source else None)

    def _is_ours(self, data: bytes | None) -> bool:
        generator = generator_in(data or b"")
        return bool(generator and self._ledger.startswith(generator))


def _was_a_handoff(path: Path, folder: PurePath, but: Set[str]) -> bool:
    is_likely = (is_surely_named(path) or is_among_handoffs(path)) and but.isdisjoint(folder.parts)
    return is_likely and not is_passed_over(folder) and FOLDER not in folder.parent.parts


def _read(path: Path, data: bytes | None) -> FoundFile:
    if data is None:
        return refused(path, Refused("This clone lacks its contents.", "import from a full clone"))
    return read_file(path, data)
