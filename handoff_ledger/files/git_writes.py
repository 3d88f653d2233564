"""Tells the generated files that git wrote from those that someone put back."""

from collections.abc import Sequence
from pathlib import Path

from handoff_ledger.git import ask

_PATHS_AT_ONCE = 200


def left_by_git(root: Path, paths: Sequence[str]) -> set[str]:
    """Those of `paths` that are as a checkout left them: written by git and untouched since, or removed by it."""
    left: set[str] = set()
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = paths[start : start + _PATHS_AT_ONCE]
        tracked = _paths(root, "ls-files", "-z", "--", *some)
        # diff-files goes by the index's record of each file, so it also sees the same bytes written by someone else.
        clean = tracked - _paths(root, "diff-files", "--name-only", "--relative", "-z", "--", *some)
        left |= {path for path in clean if not _committed_since_written(root, path)}
        if absent := [path for path in some if path not in tracked and not (root / path).exists()]:
            listing = ("--format=", "--name-only", "--no-renames", "--relative", "-z", "--", *absent)
            deleted_on_this_branch = _paths(root, "log", "--diff-filter=D", *listing)
            left |= _paths(root, "log", "--all", "--reflog", *listing) - deleted_on_this_branch
    return left


def _committed_since_written(root: Path, path: str) -> bool:
    """Whether `git commit` took these bytes from the file, so that it was not git that put them there."""
    commit, _, seconds = ask(root, "log", "-1", "--format=%H %ct", "--", path).strip().partition(" ")
    # A rebase or a revert also writes the file before its commit, but the reflog does not call that "commit".
    if not seconds.isdigit() or f"{commit} commit" not in ask(root, "reflog", "--format=%H %gs"):
        return False
    loose = root / ask(root, "rev-parse", "--git-path", f"objects/{commit[:2]}/{commit[2:]}").strip()
    try:
        # A commit's own time is in whole seconds. Until it is packed, its file gives a finer one.
        return (root / path).stat().st_mtime < (loose.stat().st_mtime if loose.is_file() else int(seconds))
    except OSError:
        return False


def _paths(root: Path, *arguments: str) -> set[str]:
    return {path.strip("\n") for path in ask(root, *arguments).split("\0")} - {""}
