"""Opens the back end that a remote's URL names. Each is imported only when it is used."""

from pathlib import Path

from ledger.errors import Refused
from ledger.remotes.interface import Remote
from ledger.remotes.urls import locate


def open_remote(url: str, ledger: str | None, root: Path, cache: Path) -> Remote:
    """Open the remote at `url`, without reaching it yet.

    `ledger` is the caller's; with None the remote can only be read. Pushing to or erasing from a remote that holds
    another ledger is refused, while reading is not: compare `ledger()` first. A relative path starts at the workspace's
    `root`. `cache` is a private folder, which several remotes may share and which may be deleted between uses.
    """
    kind, address = locate(url)
    if kind == "postgres":
        try:
            from ledger.remotes.postgres import PostgresRemote
        except ImportError as error:
            message = "A PostgreSQL remote needs psycopg, which is not installed."
            raise Refused(message, "install handoff-ledger again with its extra: handoff-ledger[postgres]") from error
        return PostgresRemote(address, ledger)
    if kind == "git":
        from ledger.remotes.git import GitRemote

        return GitRemote(address, ledger, root, cache)
    from ledger.remotes.folder import FolderRemote

    return FolderRemote(address, ledger, root)
