"""What git shows of a checkout, and a snapshot of it that tells a session's changes from those it found there."""

import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import orjson

from handoff_ledger.branches.refs import Refs
from handoff_ledger.branches.work import OURS, PATCH, diffs_in
from handoff_ledger.capture.facts import line_sum
from handoff_ledger.transcripts.changes import added_in_diff, lines_of
from ledger.disk import read_or_skip, replace_file
from ledger.errors import Unavailable

MOST_FILES = 200
_LARGEST_FILE = 1 << 20


class Seen(NamedTuple):
    """A file that differs from HEAD, as it was at a snapshot."""

    modified: float  # 0 if it had been deleted
    checksum: int | None  # None if it was not read
    lines: list[int]


class Snapshot(NamedTuple):
    top: str  # the checkout
    time: float
    moves: int  # the length of HEAD's reflog
    files: dict[str, Seen]

    @classmethod
    def load(cls, file: Path) -> "Snapshot | None":
        with suppress(OSError, ValueError, TypeError, AttributeError):
            top, taken, moves, files = orjson.loads(read_or_skip(file))
            return cls(top, taken, moves, {path: Seen(*seen) for path, seen in files.items()})
        return None

    def save(self, file: Path) -> None:
        saved = self._replace(top=self.top.encode(errors="replace").decode())
        replace_file(file, orjson.dumps(saved, default=list), mode=0o600)


class WorkingTree:
    """One `git status` of a checkout. Paths are from its top."""

    def __init__(self, refs: Refs) -> None:
        self.refs = refs
        listed = refs.ask("status", "--porcelain", "--no-renames", "-uall", "--ignore-submodules", "-z")
        if listed is None:
            raise Unavailable("git did not say which files have changed.", "git status")
        self.changed = {line[3:]: line[:2] for line in listed.split("\0") if line and not OURS.search(line[3:])}
        """Each path that differs from HEAD, with git's two letters for how."""

    def times(self, path: str) -> tuple[float, float]:
        """When a file's content and its place last changed. Both are 0 if it is gone."""
        try:
            found = os.lstat(os.path.join(self.refs.top, path))
        except OSError:
            return 0, 0
        return found.st_mtime, found.st_ctime

    def read(self, path: str) -> bytes | None:
        """A file's bytes. None if it is large, gone or not a plain file."""
        file = Path(self.refs.top, path)
        with suppress(OSError):
            if stat.S_ISREG((found := file.lstat()).st_mode) and found.st_size <= _LARGEST_FILE:
                return file.read_bytes()
        return None

    def is_as_seen(self, path: str, seen: Seen) -> bool:
        if self.times(path)[0] == seen.modified:
            return True
        return (data := self.read(path)) is not None and crc32(data) == seen.checksum

    def added(self, paths: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The lines that each of `paths` has and HEAD does not. A new file that is not text is left out."""
        found = {}
        new = [path for path in paths if self.changed[path] == "??" or not self.refs.commit]
        for path in new:
            if b"\0" not in (data := self.read(path) or b""):  # else a build's product, as a rule
                found[path] = tuple(lines_of(data.decode(errors="replace")))
        if tracked := [path for path in paths if path not in new]:
            patch = self.refs.ask("diff-index", *PATCH, self.refs.commit, "--", *tracked)
            found |= dict.fromkeys(tracked, ()) | _added_in(patch)
        return found

    def added_by(self, commits: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """The lines that some commits added to each file."""
        if not commits:
            return {}
        found = _added_in(self.refs.ask("diff-tree", "--stdin", "--root", "--no-commit-id", *PATCH, feed=commits))
        return {path: lines for path, lines in found.items() if not OURS.search(path)}

    def snapshot(self, earlier: Snapshot | None, until: float) -> Snapshot:
        """Take a snapshot. A file changed after `until` stays as in `earlier`: the transcript may yet explain it."""
        taken = {}
        unread = MOST_FILES
        for path in islice(self.changed, 50 * MOST_FILES):
            modified, before = self.times(path)[0], earlier.files.get(path) if earlier else None
            if before and (modified == before.modified or modified > until):
                taken[path] = before
            elif modified <= until:
                data = self.read(path) if (unread := unread - 1) >= 0 else None
                lines = {line_sum(line) for line in lines_of((data or b"").decode(errors="replace"))}
                taken[path] = Seen(modified, None if data is None else crc32(data), sorted(lines))
        moves = sum(move.seconds <= until for move in self.refs.moves(""))
        return Snapshot(self.refs.top, time.time(), moves, taken)


def _added_in(patch: str | None) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for path, diff in diffs_in(patch or ""):
        found[path] = found.get(path, ()) + added_in_diff(diff)
    return found
