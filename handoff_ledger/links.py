"""Decides whether a link may lead our writes out of the workspace: the user's own may, and a repository's may not."""

import os
from pathlib import Path

from handoff_ledger.checkouts import FOLDER, checkout_top
from ledger.errors import Refused
from ledger.git import Git, GitFailed, GitRefused


def require_users_own(link: Path) -> None:
    leads = f"{link} is a link to {os.path.realpath(link)}"
    if _is_tracked(link):
        message = f"{leads}, and git tracks it. A committed link may not lead the ledger's files out of the project."
        raise Refused(message, f"delete the link, or if you made it yourself, run there: git rm --cached {link.name}")
    if link.name == FOLDER and not _is_for_a_ledger(link):
        # A link can also come in an archive, where git cannot tell us whose it is.
        raise Refused(f"{leads}, which is not a ledger's folder.", "delete the link, or point it at an empty folder")


def _is_tracked(link: Path) -> bool:
    folder = link.parent.resolve()
    if not checkout_top(folder):
        return False
    # On macOS and Windows a committed .HANDOFF is our folder too.
    git = Git(folder, ("--no-optional-locks",))
    try:
        listed = git.run("ls-files", "--stage", "--", f":(icase,literal){link.name}").stdout
    except GitRefused:
        raise
    except GitFailed:  # git finds no repository here
        return False
    # Files that git tracks under that name, from before the user moved the folder, are not the link.
    return any(line.startswith(b"120000") and b"/" not in line for line in listed.splitlines())


def _is_for_a_ledger(folder: Path) -> bool:
    signs = ("ledger.db", "local/remembered.toml", "local/config.toml")
    return folder.is_dir() and (any((folder / sign).exists() for sign in signs) or not any(folder.iterdir()))
