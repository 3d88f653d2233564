"""Finds whether another branch's work has reached this checkout, and which commits brought it."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.branches.commits import Commits, CommitSet, oldest
from handoff_ledger.branches.line_search import LineSearch
from handoff_ledger.branches.origins import Origin
from handoff_ledger.branches.refs import Refs


class Arrival(NamedTuple):
    commits: CommitSet  # empty if the work has not arrived
    is_partial: bool = False  # some of its lines are here, but too few


class Arrivals:
    def __init__(self, refs: Refs, commits: Commits, cache: Path, likely: Callable[[], Iterable[Origin]]) -> None:
        self._refs, self._commits, self._cache, self._likely = refs, commits, cache, likely

    def of(self, origin: Origin) -> Arrival:
        """Look for the event's commit, then for a later commit of its branch, then for its lines."""
        refs, branch = self._refs, origin.branch
        own = refs.own_commits(branch) if branch else set()
        # Without commits of its own, a branch's commit is in every history, and proves nothing.
        is_committed = origin.commit in own if origin.committed is None else origin.committed
        if is_committed and (found := self._itself_or_squash(origin.commit)):
            return Arrival(found)
        if branch and (found := self._later_commit(origin, own)):
            return Arrival(found)
        # While a branch has not moved, the same changes can only have been committed by another.
        is_unmoved = not is_committed and not origin.has_pins and set(refs.tips(branch)) == {origin.commit}
        if is_unmoved or not origin.work.parts("files"):
            return Arrival(0)
        return self._by_lines(origin, is_committed=is_committed)

    def _itself_or_squash(self, commit: str) -> CommitSet:
        return self._commits.among_ours([commit]) or self._commits.squash_of(commit)

    def _later_commit(self, origin: Origin, own: set[str]) -> CommitSet:
        """A commit here that merged what the branch became after the event."""
        commits, branch, commit = self._commits, origin.branch, origin.commit
        been_at = [move.commit for move in self._refs.moves(branch)]
        for later in been_at[been_at.index(commit) + 1 :] if commit in been_at else ():
            if later in own and later != commit and (found := self._itself_or_squash(later)):
                return found
        for tip in (*commits.merged_tips(branch), *self._fast_forwards.get(branch, ())):
            # A merge of the very commit does not bring the changes that were uncommitted then.
            if commits.history(tip) & commits.only(commit) and (tip != commit or not origin.work.parts("files")):
                return commits.among_ours([tip])
        return 0

    def _by_lines(self, origin: Origin, *, is_committed: bool) -> Arrival:
        files = self._search.find(origin)
        lines = [line for file in files for line in file]
        found, whole = list(filter(None, lines)), list(filter(all, files))
        # A review may change a few lines before a squash. The branch is then deleted, unlike after a cherry-pick.
        is_reviewed = len(found) > len(lines) / 2 and bool(origin.branch) and not self._refs.exists(origin.branch)
        # Uncommitted files may include scraps that were never meant to be committed.
        is_whole = len(whole) >= (len(files) if is_committed else len(files) / 2)
        if not (is_whole or is_reviewed):
            return Arrival(0, is_partial=bool(found))
        brought = [line for file in whole for line in file] if is_whole else found
        return Arrival(sum(set(map(oldest, brought))))

    @cached_property
    def _search(self) -> LineSearch:
        return LineSearch(self._refs, self._commits, self._cache, self._likely)

    @cached_property
    def _fast_forwards(self) -> dict[str, list[str]]:
        """By the name of the branch that was merged, the commits that this one was fast-forwarded to."""
        found: dict[str, list[str]] = {}
        for move in self._refs.since_cut(self._refs.branch)[1]:
            if named := re.match(r"merge (?:origin/)?(\S+): Fast-forward", move.why):
                found.setdefault(named[1], []).append(move.commit)
        return found
