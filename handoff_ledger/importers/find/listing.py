"""The files under a folder, less those that git ignores and those that belong to someone else's package."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from handoff_ledger import git
from handoff_ledger.config import FOLDER

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_FOREIGN = {".git", ".hg", ".svn", ".backups", ".cache", ".tox", ".venv", "node_modules", "site-packages", "venv"}
_AGENT_FOLDERS = {".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode"}
# A handoff.md in one of these tells an agent how to write a handoff.
_INSTRUCTIONS = {"agents", "command", "commands", "plugins", "prompts", "rules", "skills", "workflows", "worktrees"}
_MOST_IGNORE_BYTES = 1 << 20

Ignores = tuple[tuple[Path, "GitIgnoreSpec"], ...]


def list_files(root: Path, unreadable: Callable[[Path, OSError], None]) -> Iterator[Path]:
    """Links to folders are not followed, so there is no loop to fall into."""
    listed = git.ask(root, "ls-files", "--cached", "--others", "--exclude-standard", "-z", timeout=120)
    if not listed:  # no repository, or a folder that git ignores and that was named all the same
        return _walk(root, unreadable)
    names = sorted(set(listed.split("\0")) - {""})
    return (root / name for name in names if not is_passed_over(PurePath(name).parent))


def is_passed_over(folder: PurePath) -> bool:
    """`folder` is relative to where the search began."""
    return any(
        name in _FOREIGN
        or (above in _AGENT_FOLDERS and name in _INSTRUCTIONS)
        or (above == FOLDER and name in ("backups", "local"))
        for above, name in zip(("", *folder.parts), folder.parts, strict=False)
    )


def _walk(root: Path, unreadable: Callable[[Path, OSError], None]) -> Iterator[Path]:
    pending: list[tuple[Path, Ignores]] = [(root, ())]
    while pending:
        folder, ignores = pending.pop()
        try:
            with os.scandir(folder) as scan:
                children = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in scan)
        except OSError as error:
            unreadable(folder, error)
            continue
        ignores += _ignores_in(folder)
        kept = [(folder / name, is_dir) for name, is_dir in children if not _is_ignored(folder / name, is_dir, ignores)]
        yield from (path for path, is_dir in kept if not is_dir)
        below = [path for path, is_dir in kept if is_dir and not is_passed_over(path.relative_to(root))]
        pending += [(path, ignores) for path in reversed(below)]


def _ignores_in(folder: Path) -> Ignores:
    if not os.path.isfile(folder / ".gitignore"):
        return ()
    from pathspec import GitIgnoreSpec

    try:
        with (folder / ".gitignore").open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(_MOST_IGNORE_BYTES).splitlines()
    except OSError:
        return ()
    return ((folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))),)


def _is_pattern(line: str) -> bool:
    """git passes over a malformed line, where pathspec would refuse the whole file."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, is_dir: bool, ignores: Ignores) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_dir).include
        if verdict is not None:
            return verdict
    return False
