"""Remembers what was connected, so that `status` can tell a loss from a `connect --remove`.

A record is a small file, and it travels as the settings that it stands for do. For settings that git sees it is in
`.handoff/connected`, to be committed with them: an older branch then lacks both, and a teammate's removal deletes both.
For other settings it is in `.handoff/local`.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from handoff_ledger import git
from handoff_ledger.errors import Unavailable
from handoff_ledger.files import replace_file
from handoff_ledger.setup.index import Index

_SHARED = ".handoff/connected"
_TEXT = b"Written by `handoff connect`, so that `handoff status` can tell if these settings get lost.\n"


class Records:
    def __init__(self, root: Path, local: Path, *, for_every_worktree: bool = False) -> None:
        self._root = root
        self._local = local / "connected"
        self._suffix = "" if for_every_worktree else f"-{sha256(os.fsencode(_place(root, local))).hexdigest()[:12]}"

    def has(self, name: str) -> bool:
        return any(file.is_file() for file in self._files(name))

    def keep(self, name: str, settings: list[str], *, dry_run: bool = False) -> list[str]:
        """Record `name`, whose settings are in these files. Returns the path of a new record that git will see."""
        index, is_shared = Index(self._root), False
        with suppress(Unavailable):  # git is not installed
            is_shared = bool(settings) and index.exists and len(index.ignored(settings)) < len(settings)
        shared, local = self._files(name)
        file = shared if is_shared and shared.resolve() == shared else local
        if file.exists():
            return []
        if not dry_run:
            replace_file(file, _TEXT)
        return [f"{_SHARED}/{name}"] if file == shared else []

    def forget(self, name: str) -> None:
        for file in self._files(name):
            if file.is_file() and not file.parent.is_symlink():
                file.unlink()
                with suppress(OSError):
                    file.parent.rmdir()

    def is_for_another_branch(self, name: str, settings: list[str]) -> bool:
        """Whether the settings were committed without their record, on a branch that is not merged here."""
        if git.ask(self._root, "ls-files", "--", f"{_SHARED}/{name}"):
            return False
        search = ("log", "-1", "--format=%h", "-Ghandoff")
        here, elsewhere = (git.ask(self._root, *search, where, "--", *settings) for where in ("HEAD", "--all"))
        return bool(elsewhere and not here)

    def _files(self, name: str) -> tuple[Path, Path]:
        return self._root / _SHARED / name, self._local / f"{name}{self._suffix}"


def _place(root: Path, local: Path) -> str:
    """Names a worktree. The main one keeps its name when the project is moved."""
    return "" if local.is_relative_to(root / ".handoff") else str(root)
