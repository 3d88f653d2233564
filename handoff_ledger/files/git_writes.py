"""Tells the generated files that git wrote from those that someone put back.

git keeps no record of the files that it writes, and `git add` makes any file look checked out. So we go by how git
writes. It always makes a new file, stamped with the present time. It writes only bytes that it already holds. And it
returns to a version that the branch has replaced only when it is told to undo something.
"""

import ctypes
import hashlib
import os
import re
import struct
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.checkouts import checkout_top, common_folder, git_folder
from handoff_ledger.files.render_state import RenderState
from ledger.errors import Unavailable
from ledger.git import Git
from projections.documents.footer import normalise

_PATHS_AT_ONCE = 200
_UNDER_WAY = ("MERGE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "SQUASH_MSG")
_MARKER = re.compile(rb"(?:<{7,}|\|{7,}|>{7,})(?: .*)?|={7,}")
_SECOND = 10**9


class _Change(NamedTuple):
    """What one commit did to one file. A blob is None where there was no file."""

    commit: str
    time: int
    is_merge_or_revert: bool
    old: str | None
    new: str | None


def left_by_git(root: Path, render_state: RenderState, files: Mapping[str, bytes]) -> set[str]:
    """The paths whose files git wrote or removed. `files` has each one's bytes, or if it is gone, its document's."""
    left: set[str] = set()
    if top := checkout_top(root):
        paths = list(files)
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            some = {path: files[path] for path in paths[start : start + _PATHS_AT_ONCE]}
            left |= set(filter(_Evidence(root, top, render_state, some).points_to_git, some))
    return left


def is_conflict(
    root: Path,
    render_state: RenderState,
    path: str,
    found: bytes,
    is_rendering: Callable[[bytes], bool],
    rendering_named: Callable[[bytes], bytes],
) -> bool:
    """Whether a file holds only conflict markers and lines of the renderings that git could not merge.

    `rendering_named` gives the rendering that a line names, if the line is a footer.
    """
    top = checkout_top(root)
    if not top or _is_not_new(root, render_state, path):
        return False
    git, lines = Git(root), normalise(found).split(b"\n")
    has_markers = any(map(_MARKER.fullmatch, lines))
    # The index remembers the sides after `git add` and the commit, until the next checkout.
    stages = git.ask("ls-files", "-z", "--unmerged", "--resolve-undo", "--", path).split("\0")
    blobs = {fields[1] for stage in stages if (fields := stage.split()) and fields[2] != "0"}
    sides = [normalise(os.fsencode(git.ask("cat-file", "blob", blob))) for blob in blobs]
    is_committed = normalise(os.fsencode(git.ask("cat-file", "blob", f"HEAD:./{path}"))) == normalise(found)
    if is_committed and has_markers and not sides:
        sides = list(filter(None, map(rendering_named, lines)))
    if not (has_markers or _is_under_way(top) or (is_committed and git.ask("rev-parse", "-q", "--verify", "HEAD^2"))):
        return False
    known = {line for side in sides for line in side.split(b"\n")}
    return all(line in known or _MARKER.fullmatch(line) for line in lines) and all(map(is_rendering, sides))


class _Evidence:
    """What git and the disk say about some files. Each question is put to git at most once, and only if needed."""

    def __init__(self, root: Path, top: str, render_state: RenderState, files: Mapping[str, bytes]) -> None:
        self._root, self._top, self._render_state, self._files = root, top, render_state, files
        self._git = Git(root)
        self._objects = Path(common_folder(top), "objects")
        self._undoing: dict[str, bool] = {}

    def points_to_git(self, path: str) -> bool:
        try:
            written = (self._root / path).stat().st_mtime_ns
        except OSError:
            return self._removed(path)
        blob = self._blobs.get(path)
        if blob is None or _is_not_new(self._root, self._render_state, path) or not self._held_before(blob, written):
            return False
        stages = [stage for stage, held in self._index[path] if held == blob]
        if not stages:
            return self._left_unstaged(path, blob, written)
        if stages != ["0"]:
            return True  # one side of a conflict
        if path in self._touched:
            return False
        if self._last_stored(blob) < written or not self._was_replaced(path, blob):
            return True
        last = self._branch[path][0]
        was_committed_before = last.time + _SECOND <= written
        return _is_under_way(self._top) or (last.new == blob and (was_committed_before or self._undoes(last)))

    def _left_unstaged(self, path: str, blob: str, written: int) -> bool:
        """Whether `git reset` left the file behind or `git stash pop` brought it. A stash is on no branch."""
        reset = _modified(Path(git_folder(self._top), "ORIG_HEAD"))
        if written <= reset and self._git.ask("rev-parse", "-q", "--verify", f"ORIG_HEAD:./{path}").strip() == blob:
            return True
        return all(change.new != blob for change in self._all_branches[path])

    def _removed(self, path: str) -> bool:
        if self._index[path]:
            return path not in self._touched  # as in a sparse checkout
        if not self._branch[path]:
            return path in self._blobs or bool(self._ever[path])
        last = self._branch[path][0]
        if last.new:
            return _is_under_way(self._top)
        return self._undoes(last)

    def _undoes(self, change: _Change) -> bool:
        """Whether a commit merges or reverts. With its message rewritten, a revert still restores a whole tree."""
        if change.commit not in self._undoing:
            trees = self._git.ask("rev-list", "--first-parent", "-1000", "--format=%T", change.commit).split()[2::3]
            paths = self._git.ask("diff-tree", "-r", "--name-only", "--no-commit-id", change.commit).splitlines()
            self._undoing[change.commit] = len(paths) > 1 and bool(set(trees[:1]) & set(trees[1:]))
        return change.is_merge_or_revert or self._undoing[change.commit]

    def _was_replaced(self, path: str, blob: str) -> bool:
        return any(change.old == blob for change in self._branch[path])

    def _held_before(self, blob: str, written: int) -> bool:
        """False if git first stored the blob after the file was written. A packed blob no longer tells."""
        loose = self._loose(blob)
        born = _born(loose)
        return born is None or min(born, _modified(loose)) < written

    def _last_stored(self, blob: str) -> int:
        """`git add` renews the time of a blob that git already has, or of its pack."""
        return max(_modified(self._loose(blob)), self._last_packed)

    def _loose(self, blob: str) -> Path:
        return self._objects / blob[:2] / blob[2:]

    @cached_property
    def _last_packed(self) -> int:
        return max(map(_modified, self._objects.glob("pack/*.pack")), default=0)

    @cached_property
    def _blobs(self) -> dict[str, str]:
        """The blob with each file's bytes, if git has one. git may or may not have changed the line endings."""
        algorithm = self._git.ask("rev-parse", "--show-object-format").strip()
        asked = [
            (path, hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest())
            for path, found in self._files.items()
            for data in (found, found.replace(b"\r\n", b"\n"))
            if algorithm in ("sha1", "sha256")
        ]
        held: set[str] = set()
        with suppress(Unavailable):
            feed = "".join(f"{blob}\n" for _, blob in asked).encode()
            held = set(self._git.run("cat-file", "--batch-check=%(objectname)", feed=feed).stdout.decode().splitlines())
        return {path: blob for path, blob in asked if blob in held}

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, str]]]:
        """Each path's stages, with their blobs."""
        stages = defaultdict(list)
        for entry in self._git.ask("ls-files", "-z", "--stage", "--", *self._files).split("\0")[:-1]:
            _, blob, stage, path = entry.split(maxsplit=3)
            stages[path].append((stage, blob))
        return stages

    @cached_property
    def _touched(self) -> set[str]:
        """The files that differ from the index's record of them, which also shows the same bytes written again."""
        return set(self._git.ask("diff-files", "--name-only", "--relative", "-z", "--", *self._files).split("\0"))

    @cached_property
    def _branch(self) -> dict[str, list[_Change]]:
        return self._changes("--first-parent", "-m", "HEAD", "--", *self._files)

    @cached_property
    def _all_branches(self) -> dict[str, list[_Change]]:
        return self._changes("--full-history", "--branches", "--remotes", "HEAD", "--", *self._files)

    @cached_property
    def _ever(self) -> dict[str, list[_Change]]:
        return self._changes("--full-history", "--all", "--reflog", "--", *self._files)

    def _changes(self, *selection: str) -> dict[str, list[_Change]]:
        """Each path's changes in those commits, newest first."""
        settings = ("-c", "log.follow=false", "-c", "log.showSignature=false")
        form = ("--format=%x00%x01%H %ct %P%n%B", "--raw", "--root", "--no-abbrev", "--no-renames", "--relative", "-z")
        changes = defaultdict(list)
        for entry in self._git.ask(*settings, "log", *form, *selection).split("\0\x01")[1:]:
            message, *fields = entry.split("\0")
            commit, seconds, *parents = message.partition("\n")[0].split()
            is_merge_or_revert = len(parents) > 1 or "This reverts commit " in message or 'Revert "' in message
            for change, path in zip(fields[0::2], fields[1::2], strict=False):
                old, new = (blob if blob.strip("0") else None for blob in change.split()[2:4])
                changes[path].append(_Change(commit, int(seconds) * _SECOND, is_merge_or_revert, old, new))
        return changes


def _is_under_way(top: str) -> bool:
    return any(Path(git_folder(top), name).exists() for name in _UNDER_WAY)


def _is_not_new(root: Path, render_state: RenderState, path: str) -> bool:
    """Whether the file is the very one that we last wrote there, written over, or is older than that one."""
    with suppress(OSError):
        if ours := render_state.file_written(path):
            (inode, written), now = ours, (root / path).stat()
            # Linux soon gives a new file the inode of a removed one.
            born = _born(root / path) if now.st_ino == inode else None
            return now.st_mtime_ns < written or (born is not None and born <= written)
    return False


def _modified(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def _born(file: Path) -> int | None:
    """When a file was created, if it exists and the system records that."""
    if sys.platform == "linux":  # only statx(2) gives it, and Python does not wrap that
        here, birth_time, answer = -100, 0x800, ctypes.create_string_buffer(256)
        statx = getattr(ctypes.CDLL(None), "statx", None)
        if statx is None or statx(here, os.fsencode(file), 0, birth_time, answer):
            return None
        given, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
        return int(seconds * _SECOND + nanoseconds) if given & birth_time else None
    try:
        status = file.stat()
    except OSError:
        return None
    # Before Python 3.12, Windows gives it as st_ctime. The float is rounded, so take off a microsecond.
    return int(getattr(status, "st_birthtime", status.st_ctime) * _SECOND) - 1000
