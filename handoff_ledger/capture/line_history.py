"""What git knows of a file's lines. Outside a repository, and in an untracked file, every line is uncommitted."""

import codecs
import os
from collections import Counter, defaultdict
from functools import cached_property
from math import inf
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.capture.facts import line_sum
from handoff_ledger.checkouts import checkout_top
from ledger.git import Git, GitFailed, GitRefused


class Origin(NamedTuple):
    """The commit that brought a line, its two times in seconds, and the file's names in it and just before it."""

    commit: str | None = None
    authored: float = inf
    committed: float = inf
    names: tuple[str, ...] = ()


class LineHistory:
    def __init__(self, root: Path, path: str) -> None:
        self._root, self._path, self._top = root, path, checkout_top(root)

    def origin(self, line: int) -> Origin:
        return self._origins.get(line, Origin())

    def deletions(self, checksum: int) -> list[int]:
        """Return the times of the commits that took such a line out of the file, and did not just move it."""
        return self._deletions.get(checksum, [])

    @cached_property
    def _origins(self) -> dict[int, Origin]:
        options = ("--incremental", "-w", "-M", "-C", "--no-textconv", "--no-ignore-revs-file")
        origins: dict[int, Origin] = {}
        known: dict[bytes, dict[bytes, bytes]] = defaultdict(dict)
        header: list[bytes] = []
        # A group is a header, then facts that git has not given yet, and last the file's name.
        for row in self._ask("blame", *options, "--", self._path):
            if not header:
                header = row.split()
                continue
            name, _, value = row.partition(b" ")
            (facts := known[header[0]])[name] = value
            if name == b"filename":
                names = (self._name(value), self._name(facts.pop(b"previous", b"").partition(b" ")[2]))
                origin = Origin(names=names)
                if header[0].strip(b"0"):
                    authored, committed = int(facts[b"author-time"]), int(facts[b"committer-time"])
                    origin = Origin(header[0].decode(), authored, committed, names)
                origins |= dict.fromkeys(range(int(header[2]), int(header[2]) + int(header[3])), origin)
                header = []
        return origins

    @cached_property
    def _deletions(self) -> dict[int, list[int]]:
        options = ("--follow", "-p", "-U0", "--format=%x00%at", "--no-color", "--no-ext-diff", "--no-textconv")
        changes: dict[int, Counter[int]] = defaultdict(Counter)
        time = 0
        for row in self._ask("log", *options, "--no-show-signature", "--", self._path):
            if row.startswith(b"\0"):
                time = int(row[1:] or 0)
            elif row.startswith((b"+", b"-")):
                changes[line_sum(row[1:].decode(errors="replace"))][time] += 1 if row.startswith(b"+") else -1
        return {checksum: [time for time, net in times.items() if net < 0] for checksum, times in changes.items()}

    def _name(self, printed: bytes) -> str:
        """Turn a name that git printed, which starts at the checkout's top, into a path in the project."""
        name = os.fsdecode(codecs.escape_decode(printed[1:-1])[0] if printed.startswith(b'"') else printed)
        return name.removeprefix(f"{self._root.relative_to(self._top or self._root).as_posix()}/")

    def _ask(self, *arguments: str) -> list[bytes]:
        try:
            return Git(self._root).run(*arguments).stdout.split(b"\n") if self._top else []
        except GitRefused:
            raise
        except GitFailed:  # the file has never been committed
            return []
