"""Reads and edits the index of one checkout. Paths start at its folder, and outside git every answer is empty."""

import os
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from handoff_ledger.checkouts import checkout_top
from ledger.disk import MAX_DOCUMENT_BYTES
from ledger.git import Git, GitFailed, ObjectReader


class Index:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.exists = checkout_top(root) is not None
        self._git = Git(root, timeout=None)

    def tracked(self, paths: Sequence[str]) -> list[str]:
        return self._list("ls-files", "-z", "--", *paths)

    def untracked(self, paths: Sequence[str]) -> list[str]:
        """The files at or under `paths` that git neither tracks nor ignores."""
        return self._list("ls-files", "-z", "--others", "--exclude-standard", "--", *paths)

    def unstaged(self, paths: Sequence[str]) -> list[str]:
        """The files at or under `paths` that `git add` would stage."""
        # Unlike `git diff`, `ls-files` never refreshes the index, which a dry run must not do.
        return self._list("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", *paths)

    def staged(self) -> list[str]:
        """Every file that the next commit would change, in the whole repository."""
        names = self._list("diff", "--cached", "--name-only", "--no-relative", "--no-renames", "-z")
        top = Path(checkout_top(self.root) or self.root)
        return [Path(os.path.relpath(top / name, self.root)).as_posix() for name in names]

    def kept_visible(self, paths: Sequence[str]) -> list[str]:
        """Those of `paths` that a `!` rule in a .gitignore names. Such a rule wins over info/exclude."""
        rules = self._rules(paths, "--no-index")
        return [path for file, rule, path in rules if rule.startswith("!") and file.endswith(".gitignore")]

    def ignored(self, paths: Sequence[str]) -> list[str]:
        return [path for _, rule, path in self._rules(paths) if not rule.startswith("!")]

    def in_head(self, paths: Collection[str]) -> dict[str, str]:
        """Each file's object id in the last commit, or "" if it is not there."""
        listed = self._git.ask("ls-tree", "-r", "-z", "HEAD") if self.exists and paths else ""
        found = {
            path: facts.split()[2] for facts, _, path in (one.partition("\t") for one in listed.split("\0")) if path
        }
        return {path: found.get(path, "") for path in paths}

    def contents(self, paths: Collection[str]) -> dict[str, bytes]:
        """The staged bytes of each file. For one that is in conflict, our side's. An oversize one is left out."""
        with closing(ObjectReader(self._git)) as reader:
            read = partial(reader.read, limit=MAX_DOCUMENT_BYTES)
            staged = ((path, read(f":./{path}") or read(f":2:./{path}") or b"") for path in paths)
            return {path: data for path, data in staged if len(data) <= MAX_DOCUMENT_BYTES}

    def untrack(self, paths: Collection[str]) -> None:
        """Do what `git rm --cached` does, also for a file that is staged, in conflict or outside a sparse checkout."""
        if paths:
            self._git.run("update-index", "--force-remove", "-z", "--stdin", feed=_feed(paths))

    def track_again(self, paths: Collection[str]) -> None:
        """Stage each file as the last commit has it, and write those that are missing."""
        if paths and self.exists:
            self._git.run("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", feed=_feed(paths))
            missing = [path for path in self.tracked([]) if path in paths and not os.path.lexists(self.root / path)]
            self._git.run("checkout-index", "-z", "--stdin", feed=_feed(missing))

    def _rules(self, paths: Sequence[str], *options: str) -> list[tuple[str, str, str]]:
        """For each path that an ignore rule names: the rule's file, the rule and the path."""
        if self.exists:
            with suppress(GitFailed):  # it exits 1 if no rule names any of them
                said = Git(self.root, ()).run("check-ignore", "-v", "--stdin", "-z", *options, feed=_feed(paths)).stdout
                fields = os.fsdecode(said).split("\0")
                return list(zip(fields[0::4], fields[2::4], fields[3::4], strict=False))
        return []

    def _list(self, *arguments: str) -> list[str]:
        listed = os.fsdecode(self._git.run(*arguments).stdout) if self.exists else ""
        return sorted(set(listed.split("\0")) - {""})


def _feed(paths: Collection[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
