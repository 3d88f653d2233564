"""Finds the commits here that made the same changes as another branch, which is how a rebase or a squash shows."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from handoff_ledger.branches import caches
from handoff_ledger.branches.commits import Commits, CommitSet
from handoff_ledger.branches.origins import Origin
from handoff_ledger.branches.refs import Refs, is_commit

_SEARCHES_KEPT = 400

_Search = dict[str, Any]
"""An event's `base` and `files`, the `heads` whose histories have been searched, and the commits `found` by line."""


class LineSearch:
    """Searches each commit once, and keeps the results. One git process also serves the `likely` events."""

    def __init__(self, refs: Refs, commits: Commits, file: Path, likely: Callable[[], Iterable[Origin]]) -> None:
        self._refs, self._commits, self._file, self._likely = refs, commits, file, likely
        saved = caches.load(file)
        self._searches: dict[str, _Search] = saved["searches"] if saved.get("id") == commits.reading_id else {}
        self._unsearched_after: dict[tuple[str, ...], CommitSet] = {}
        self._has_failed = False

    def find(self, origin: Origin) -> list[list[CommitSet]]:
        """For each of an event's files and each of its lines, the commits here that made that change."""
        if origin.id not in self._searches:
            if not (search := _new_search(origin)):
                return []
            others = {other.id: one for other in self._likely() if (one := _new_search(other))}
            self._searches = others | self._searches | {origin.id: search}
        search, commits = self._searches[origin.id], self._commits
        if self._unsearched(search) and not self._has_failed:
            self._search_all()
        return [
            [commits.among_ours(search["found"].get(f"{line} {path}", ())) for line in lines]
            for path, lines in search["files"].items()
        ]

    def _unsearched(self, search: _Search) -> CommitSet:
        commits, heads = self._commits, tuple(search["heads"])
        if heads not in self._unsearched_after:  # most searches have the same heads
            self._unsearched_after[heads] = commits.here & ~commits.histories(heads)
        return self._unsearched_after[heads] & ~commits.history(search["base"])

    def _search_all(self) -> None:
        commits, due, unsearched = self._commits, [], 0
        for search in self._searches.values():
            if some := self._unsearched(search):
                due.append(search)
                unsearched |= some
        paths = {path for search in due for path in search["files"]}
        changes = self._changes([key for key in commits.ids(unsearched) if commits.may_touch(key, paths)], paths)
        if changes is None:
            self._has_failed = True
            return
        heads_now = {heads: commits.with_head(heads) for heads in self._unsearched_after}
        for search in due:
            for path, lines in search["files"].items():
                for commit, changed in changes.get(path, ()):
                    if not commits.only(commit) & commits.history(search["base"]):
                        for line in changed.intersection(lines):
                            search["found"].setdefault(f"{line} {path}", []).append(commit)
            search["heads"] = heads_now[tuple(search["heads"])]
        kept = dict(list(self._searches.items())[-_SEARCHES_KEPT:])
        caches.save(self._file, {"id": commits.reading_id, "searches": kept})

    def _changes(self, commits: list[str], paths: set[str]) -> dict[str, list[tuple[str, set[int]]]] | None:
        """For each path, those of the commits that changed it, with their lines' checksums. None if git fails."""
        if not commits:
            return {}
        from handoff_ledger.branches.work import PATCH, changed_lines

        command = ("log", "--no-walk", "--no-merges", "--format=%x00%H", *PATCH, "--stdin")
        if (said := self._refs.ask(*command, feed=[*commits, "--", *paths])) is None:
            return None
        changes: dict[str, list[tuple[str, set[int]]]] = {}
        for commit, _, patch in (part.partition("\n") for part in f"\n{said}".split("\n\0")[1:]):
            for path, lines in changed_lines(patch).items():
                changes.setdefault(path, []).append((commit, set(lines)))
        return changes


def _new_search(origin: Origin) -> _Search | None:
    """A search for an event's lines. None if it has none that git can be asked about."""
    files, base = {}, origin.work.optional("base")
    for file in origin.work.parts("files"):
        path, lines = file.optional("path"), file.fields.get("lines")
        # Git refuses a whole request over one path that leaves the repository.
        is_plain = path.isprintable() and not {"", ".", ".."} & set(re.split(r"[/\\]", path)) and path[1:2] != ":"
        if is_plain and isinstance(lines, list) and lines and all(type(line) is int for line in lines):
            files[path] = lines
    return {"base": base, "files": files, "heads": [], "found": {}} if files and is_commit(base) else None
