"""The recent history of the repository, kept locally, so that git is asked only about commits that are new.

A set of commits is an integer with one bit for each, which makes questions of ancestry cheap for many branches.
"""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from handoff_ledger.branches import caches
from handoff_ledger.branches.refs import Refs, is_commit
from handoff_ledger.branches.work import PATCH, changed_lines

WINDOW = 1000
"""How many of HEAD's newest commits are read."""
_MOST_KEPT = 3 * WINDOW
_HEADS_KEPT = 8
_SEARCHES_KEPT = 400
_MERGE = re.compile(r"Merge (?:branch '(.+?)'|remote-tracking branch '[^/]+/(.+?)'|pull request #\d+ from [^/]+/(\S+))")


class Commit(NamedTuple):
    parents: list[str]
    author: str
    seconds: str  # when it was first written, which a rebase or an amendment keeps
    subject: str
    squashes: list[str]  # the commits that `git merge --squash` listed in its message


class Sought(NamedTuple):
    """Lines, by file, to look for in the commits that came after `base`."""

    base: str
    files: dict[str, list[int]]


class Commits:
    def __init__(self, refs: Refs, file: Path) -> None:
        self._refs, self._file = refs, file
        self._absent: list[str] = []
        """Commits that were asked for, and that this clone lacks."""
        self._twin_sets: dict[bool, list[int]] = {}
        shallow = os.path.join(refs.common, "shallow")
        self._shallow = os.stat(shallow).st_mtime_ns if os.path.exists(shallow) else 0
        saved = caches.load(file)
        self._start(saved if saved.get("shallow") == self._shallow and len(saved["commits"]) < _MOST_KEPT else {})
        if self._heads and refs.commit not in self._heads:
            self._read_head()
        if not self.here or (self._is_cut_off() and self.here.bit_count() < WINDOW // 2):
            self._start({})
            self._read_head()

    @property
    def here(self) -> int:
        """HEAD and its ancestors."""
        return self.history(self._refs.commit)

    def history(self, commit: str) -> int:
        """A commit and its ancestors. Empty if the commit is not known."""
        return self._histories.get(commit, 0)

    def bit(self, commit: str) -> int:
        """The set of just this commit. A commit comes after its ancestors, so it is the highest bit of its history."""
        return (1 << self.history(commit).bit_length()) >> 1

    def listed(self, commits: int, most: int = _MOST_KEPT) -> list[tuple[str, Commit]]:
        """The commits of a set, newest first."""
        found: list[tuple[str, Commit]] = []
        while commits and len(found) < most:
            key = self._order[commits.bit_length() - 1]
            found.append((key, Commit(*self._commits[key])))
            commits ^= self.bit(key)
        return found

    def rewritten(self, lost: int, gained: int, *, or_amended: bool) -> tuple[int, int]:
        """Those of `lost` that are in `gained` under other ids, and those of `gained` that are only such copies.

        A rebase keeps a commit's author, date and subject. An amendment may change the subject too.
        """
        found = copies = 0
        for twins in self._twins(with_subject=True) if lost else ():
            if twins & lost and twins & gained:
                found, copies = found | twins & lost, copies | twins & gained
        for twins in self._twins(with_subject=False) if lost and or_amended else ():
            found |= twins & lost if twins & gained else 0
        for key in self._squashes if lost else ():
            found |= self.bit(key) if self.bit(key) & lost and self.squash_of(key) else 0
        return found, copies

    def _twins(self, *, with_subject: bool) -> list[int]:
        """The sets of commits that share an author and a date."""
        if with_subject not in self._twin_sets:
            sets: dict[tuple[str, str, str], int] = {}
            for number, (_, author, seconds, subject, _) in enumerate(self._commits.values()):
                key = author, seconds, subject if with_subject else ""
                sets[key] = sets.get(key, 0) | 1 << number
            self._twin_sets[with_subject] = [twins for twins in sets.values() if twins & twins - 1]
        return self._twin_sets[with_subject]

    def may_predate(self, commit: str) -> bool:
        """Whether a commit may be an ancestor of HEAD that is older than all those that were read."""
        return not self.history(commit) and (not self.here or bool(self._shallow) or self._is_cut_off())

    def squash_of(self, commit: str) -> int:
        return sum(map(self.bit, self._squashes.get(commit, ()))) & self.here

    def merges_of(self, branch: str) -> list[str]:
        """The commits that merge commits here say were the tips of a branch."""
        return [self._commits[key][0][1] for key in self._merges.get(branch, ()) if self.bit(key) & self.here]

    def is_unasked(self, commit: str) -> bool:
        return is_commit(commit) and commit not in self._commits and commit not in self._absent

    def fetch(self, commits: Iterable[str]) -> None:
        """Read commits that HEAD does not lead to, if this clone has them."""
        wanted = list(filter(self.is_unasked, commits))
        if wanted and self._read(wanted):
            self._absent = [*self._absent, *(key for key in wanted if key not in self._commits)][-WINDOW:]
            self._save()

    def has_searched(self, key: str) -> bool:
        return key in self._searches

    def search(self, key: str, sought: dict[str, Sought]) -> dict[str, list[int]]:
        """For each file of `sought[key]` and each of its lines, the commits here that made that change.

        The one git process that this may take also serves the rest of `sought`, and every earlier search.
        """
        for name, one in sought.items():
            self._searches.setdefault(name, {"base": one.base, "files": one.files, "heads": [], "found": {}})
        if self._unsearched(self._searches[key]) and not self._has_failed:
            self._search_all()
        found = self._searches[key]["found"]
        return {
            path: [sum(map(self.bit, set(found.get(f"{line} {path}", ())))) & self.here for line in lines]
            for path, lines in sought[key].files.items()
        }

    @cached_property
    def _searches(self) -> dict[str, dict[str, Any]]:
        saved = caches.load(self._file.with_name("merges"))
        return saved["searches"] if saved.get("id") == self._id else {}

    def _unsearched(self, search: dict[str, Any]) -> int:
        done = self.history(search["base"])
        for head in search["heads"]:
            done |= self._histories.get(head, 0)
        return self.here & ~done

    def _search_all(self) -> None:
        due, commits = [], 0
        for search in self._searches.values():
            if unsearched := self._unsearched(search):
                due.append(search)
                commits |= unsearched
        paths = {path for search in due for path in search["files"]}
        keys = [key for key, _ in self.listed(commits) if not paths.isdisjoint(self._touched.get(key, paths))]
        command = ("log", "--no-walk", "--no-merges", "--format=%x00%H", *PATCH, "--stdin")
        said = self._refs.ask(*command, feed=_lines([*keys, "--", *paths])) if keys else ""
        if said is None:
            self._has_failed = True
            return
        changes: dict[str, list[tuple[str, set[int]]]] = {}
        for commit, _, patch in (part.partition("\n") for part in f"\n{said}".split("\n\0")[1:]):
            for path, lines in changed_lines(patch).items():
                changes.setdefault(path, []).append((commit, set(lines)))
        for search in due:
            for path, lines in search["files"].items():
                for commit, changed in changes.get(path, ()):
                    for line in () if self.bit(commit) & self.history(search["base"]) else changed.intersection(lines):
                        search["found"].setdefault(f"{line} {path}", []).append(commit)
            search["heads"] = self._with_head(search["heads"])
        kept = dict(list(self._searches.items())[-_SEARCHES_KEPT:])
        caches.save(self._file.with_name("merges"), {"id": self._id, "searches": kept})

    def _start(self, saved: dict[str, Any]) -> None:
        self._commits: dict[str, Any] = {}
        self._order: list[str] = []
        self._histories: dict[str, int] = {}
        self._squashes: dict[str, list[str]] = {}
        self._merges: dict[str, list[str]] = {}
        self._cut_off = 0
        """The commits with a parent that was not read."""
        self._heads: list[str] = saved.get("heads", [])
        self._absent = saved.get("absent", [])
        self._id: str = saved.get("id") or os.urandom(8).hex()
        """Ties the searches to this reading of history, since another may reach further back."""
        self._touched: dict[str, set[str]] = {}
        self._has_failed = False
        self._add(saved.get("commits", {}))

    def _add(self, commits: dict[str, Any]) -> None:
        histories = self._histories
        for key, (parents, _, _, subject, squashes) in commits.items():
            if key in histories:
                continue
            history = bit = 1 << len(histories)
            for parent in parents:
                if parent in histories:
                    history |= histories[parent]
                else:
                    self._cut_off |= bit
            histories[key] = history
            if len(parents) > 1 and (named := _MERGE.match(subject)):
                self._merges.setdefault(named[1] or named[2] or named[3], []).append(key)
            for squashed in squashes:
                self._squashes.setdefault(squashed, []).append(key)
        self._commits |= commits
        self._order, self._twin_sets = list(histories), {}

    def _is_cut_off(self) -> bool:
        return bool(self._cut_off & self.here)

    def _read_head(self) -> None:
        if not self.here and self._refs.commit and self._read([self._refs.commit]):
            self._heads = self._with_head(self._heads)
            self._save()

    def _with_head(self, heads: list[str]) -> list[str]:
        elsewhere = ~self.here
        return [*[head for head in heads if self.history(head) & elsewhere], self._refs.commit][-_HEADS_KEPT:]

    def _read(self, tips: Sequence[str]) -> bool:
        # Knowing which files a few new commits touch usually spares a search of them.
        names = ("--name-only", "--no-renames", "--no-relative") if self._heads else ()
        form = ("--encoding=UTF-8", "--format=%x00%H %P%n%aN%n%at%n%s%n%b%x00", "--date-order", "--reverse", *names)
        feed = _lines([*tips, *(f"^{head}" for head in self._heads)])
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
        caches.save(self._file, {"shallow": self._shallow, "id": self._id, **kept})


def _lines(items: Iterable[str]) -> str:
    return "".join(f"{item}\n" for item in items)
