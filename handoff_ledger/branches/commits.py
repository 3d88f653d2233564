"""The recent history of the repository, kept locally, so that git is asked only about commits that are new."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from handoff_ledger.branches import caches
from handoff_ledger.branches.refs import Refs, is_commit

WINDOW = 1000
"""How many of HEAD's newest commits are read."""
_MOST_KEPT = 3 * WINDOW
_HEADS_KEPT = 8
_MERGE = r"Merge (?:branch '(.+?)'|remote-tracking branch '[^/]+/(.+?)'|pull request #\d+ from [^/]+/(\S+))"

CommitSet = int
"""One bit for each commit, which makes questions of ancestry cheap. A commit's bit is higher than its ancestors'."""


class Commit(NamedTuple):
    parents: list[str]
    author: str
    seconds: str  # when it was first written, which a rebase or an amendment keeps
    subject: str
    squashes: list[str]  # the commits that `git merge --squash` listed in its message


def oldest(commits: CommitSet) -> CommitSet:
    return commits & -commits


class Commits:
    def __init__(self, refs: Refs, file: Path) -> None:
        self._refs, self._file = refs, file
        shallow = os.path.join(refs.common, "shallow")
        self._shallow = os.stat(shallow).st_mtime_ns if os.path.exists(shallow) else 0
        saved = caches.load(file)
        self._start(saved if saved.get("shallow") == self._shallow and len(saved["commits"]) < _MOST_KEPT else {})
        if self._heads:
            self._read_head()
        if not self.here or (self._cut_off & self.here and self.here.bit_count() < WINDOW // 2):
            self._start({})
            self._read_head()

    def __getitem__(self, commit: str) -> Commit:
        return Commit(*self._commits[commit])

    def history(self, commit: str) -> CommitSet:
        """A commit and its ancestors. Empty if the commit is not known."""
        return self._histories.get(commit, 0)

    def histories(self, commits: Iterable[str]) -> CommitSet:
        found = 0
        for commit in commits:
            found |= self.history(commit)
        return found

    def only(self, commit: str) -> CommitSet:
        """The set of just this commit. Empty if it is not known."""
        return (1 << self.history(commit).bit_length()) >> 1

    def among_ours(self, commits: Iterable[str]) -> CommitSet:
        """Those of some commits that HEAD leads to."""
        return sum(map(self.only, set(commits))) & self.here

    def ids(self, commits: CommitSet, most: int = _MOST_KEPT) -> list[str]:
        """The commits of a set, newest first."""
        found: list[str] = []
        while commits and len(found) < most:
            found.append(self._order[commits.bit_length() - 1])
            commits ^= self.only(found[-1])
        return found

    def rewritten(self, lost: CommitSet, gained: CommitSet, *, or_amended: bool) -> tuple[CommitSet, CommitSet]:
        """Those of `lost` that are in `gained` under other ids, and those of `gained` that are only such copies.

        A rebase keeps a commit's author, date and subject. An amendment may change the subject too.
        """
        if not lost:
            return 0, 0
        rebased = [twins for twins in self._twins(with_subject=True) if twins & lost and twins & gained]
        amended = [twins for twins in self._twins(with_subject=False) if twins & gained] if or_amended else []
        squashed = [self.only(key) for key in self._squashes if self.only(key) & lost and self.squash_of(key)]
        return (sum(rebased) | sum(amended) | sum(squashed)) & lost, sum(rebased) & gained

    def may_predate(self, commit: str) -> bool:
        """Whether a commit may be an ancestor of HEAD that is older than all those that were read."""
        return not self.history(commit) and bool(not self.here or self._shallow or self._cut_off & self.here)

    def may_touch(self, commit: str, paths: set[str]) -> bool:
        """False if a commit is known to change none of these files."""
        return commit not in self._touched or not paths.isdisjoint(self._touched[commit])

    def squash_of(self, commit: str) -> CommitSet:
        """The commits here whose messages say that they squashed this one."""
        return self.among_ours(self._squashes.get(commit, ()))

    def merged_tips(self, branch: str) -> list[str]:
        """The commits that merge commits here say were the tips of a branch."""
        return [self[key].parents[1] for key in self._merges.get(branch, ()) if self.only(key) & self.here]

    def is_unasked(self, commit: str) -> bool:
        return commit not in self._commits and commit not in self._absent and is_commit(commit)

    def fetch(self, commits: Iterable[str]) -> None:
        """Read commits that HEAD does not lead to, if this clone has them."""
        wanted = list(filter(self.is_unasked, commits))
        if wanted and self._read(wanted):
            self._absent[:] = [*self._absent, *(key for key in wanted if key not in self._commits)][-WINDOW:]
            self._save()

    def with_head(self, heads: Iterable[str]) -> list[str]:
        """Add HEAD to a list of tips, in place of those that it leads to."""
        return [*[head for head in heads if self.history(head) & ~self.here], self._refs.commit][-_HEADS_KEPT:]

    def _start(self, saved: dict[str, Any]) -> None:
        self.reading_id: str = saved.get("id") or os.urandom(8).hex()
        """Names this reading of history, since another may reach further back."""
        self._heads: list[str] = saved.get("heads", [])
        self._absent: list[str] = saved.get("absent", [])
        """Commits that were asked for, and that this clone lacks."""
        self._commits: dict[str, Any] = {}
        self._histories: dict[str, CommitSet] = {}
        self._squashes: dict[str, list[str]] = {}
        self._merges: dict[str, list[str]] = {}
        self._touched: dict[str, set[str]] = {}
        self._cut_off: CommitSet = 0
        """The commits with a parent that was not read."""
        self._add(saved.get("commits", {}))

    def _add(self, commits: dict[str, Any]) -> None:
        histories = self._histories
        for key, (parents, _, _, subject, squashes) in commits.items():
            if key in histories:
                continue
            history = own = 1 << len(histories)
            for parent in parents:
                if parent in histories:
                    history |= histories[parent]
                else:
                    self._cut_off |= own
            histories[key] = history
            if len(parents) > 1 and (named := re.match(_MERGE, subject)):
                self._merges.setdefault(named[1] or named[2] or named[3], []).append(key)
            for squashed in squashes:
                self._squashes.setdefault(squashed, []).append(key)
        self._commits |= commits
        self._order = list(histories)
        self._twin_sets: dict[bool, list[CommitSet]] = {}
        self.here: CommitSet = self.history(self._refs.commit)
        """HEAD and its ancestors."""

    def _twins(self, *, with_subject: bool) -> list[CommitSet]:
        """The sets of two or more commits that share an author and a date. No commit is in two of them."""
        if with_subject not in self._twin_sets:
            sets: dict[tuple[str, str, str], CommitSet] = {}
            for number, (_, author, seconds, subject, _) in enumerate(self._commits.values()):
                key = author, seconds, subject if with_subject else ""
                sets[key] = sets.get(key, 0) | 1 << number
            self._twin_sets[with_subject] = [twins for twins in sets.values() if twins.bit_count() > 1]
        return self._twin_sets[with_subject]

    def _read_head(self) -> None:
        if not self.here and self._refs.commit and self._read([self._refs.commit]):
            self._heads = self.with_head(self._heads)
            self._save()

    def _read(self, tips: Sequence[str]) -> bool:
        # Knowing which files a few new commits touch usually spares a search of them.
        names = ("--name-only", "--no-renames", "--no-relative") if self._heads else ()
        form = ("--encoding=UTF-8", "--format=%x00%H %P%n%aN%n%at%n%s%n%b%x00", "--date-order", "--reverse", *names)
        feed = [*tips, *(f"^{head}" for head in self._heads)]
        said = self._refs.ask("log", *form, f"-{WINDOW}", "--ignore-missing", "--stdin", feed=feed)
        found, parts = {}, (said or "").split("\0")
        for commit, paths in zip(parts[1::2], parts[2::2], strict=False):
            ids, author, seconds, subject, body = commit.split("\n", 4)
            key, *parents = ids.split()
            squashes = re.findall(r"(?m)^commit ([0-9a-f]{40,64})$", body) if "commit " in body else []
            found[key] = [parents, author[:60], seconds, subject[:200], list(dict.fromkeys(squashes))]
            if names:
                self._touched[key] = set(paths.split("\n"))
        self._add(found)
        return said is not None

    def _save(self) -> None:
        kept = {"commits": self._commits, "heads": self._heads, "absent": self._absent}
        caches.save(self._file, {"shallow": self._shallow, "id": self.reading_id, **kept})
