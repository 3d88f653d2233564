"""Keeps git's refusals of a whole repository, such as "dubious ownership", until the user is told of them.

`Git` notes each one here, so a caller that carries on without an answer hides nothing. Every write takes them as
warnings, and so does the end of every command, start hook and tool call. This module is apart from `ledger.git` so
that those need not import subprocess.
"""

import os
import re
import threading
from pathlib import Path

from ledger.errors import Unavailable

REFUSES = "git refuses to work"
# For the refusals with which git gives no advice.
_REMEDIES = {
    "bad .*config": "correct that setting in git's configuration",
    "Permission denied": "make that file readable",
    "index file|index uses": "delete the file that `git rev-parse --git-path index` names, then: git reset",
    "not a git repository": "if the repository moved, run `git worktree repair` in it; if this worktree was pruned, "
    "make another with `git worktree add` and copy your files over",
    "corrupt|bad object": "git fsck",
}


class _Unreported(threading.local):
    def __init__(self) -> None:
        self.by_checkout: dict[Path, Unavailable] = {}

    def take(self, folder: Path | None) -> list[Unavailable]:
        tops = [top for top in self.by_checkout if folder is None or top == _checkout(folder)]
        return [self.by_checkout.pop(top) for top in tops]


_unreported = _Unreported()


def note_refusal(folder: Path, stderr: str) -> Unavailable | None:
    """Keep and return what git said in `folder`, unless there is no repository there."""
    if not (top := _checkout(folder)) or "not a git repository (or any" in stderr:
        return None
    refusal = _unreported.by_checkout[top] = _explained(stderr, top)
    return refusal


def refusal_warnings(folder: Path | None = None) -> list[str]:
    """Take the refusals that this thread has met, in `folder`'s checkout or in any."""
    return [f"{refusal.message} Next: {refusal.remedy}" for refusal in _unreported.take(folder)]


def raise_refusal(folder: Path) -> None:
    """Raise git's refusal, if one is why an answer was empty. Call it before blaming anything else."""
    for refusal in _unreported.take(folder):
        raise refusal


def _checkout(folder: Path) -> Path | None:
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def _explained(stderr: str, top: Path) -> Unavailable:
    """git's own words for the cause, and the command that it advises if it advises one."""
    lines = ["".join(filter(str.isprintable, line)).strip() for line in stderr.splitlines()]
    causes = [line.partition(": ")[2] for line in lines if line.startswith(("fatal: ", "error: "))] or lines[:1]
    cause = "; ".join(dict.fromkeys(causes))[:400].rstrip(".")
    advised = (line for line in lines if line.startswith("git config "))
    known = (remedy for words, remedy in _REMEDIES.items() if re.search(words, cause))
    return Unavailable(f"{REFUSES} in {top}: {cause}.", next(advised, None) or next(known, "git status"))
