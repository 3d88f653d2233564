"""Opens the back end that a remote's URL names. Each is imported only when it is used."""

from pathlib import Path

from ledger.errors import Refused
from ledger.remotes.interface import Remote
from ledger.remotes.urls import locate


def open_remote(url: str, ledger: str | None, root: Path, cache: Path, server: str | None = None) -> Remote:
    """Open the remote at `url`, without reaching it yet.

    `ledger` is the caller's; with None the remote can only be read. Pushing to or erasing from a remote that holds
    another ledger is refused, while reading is not: compare `ledger()` first. A relative path starts at the workspace's
    `root`. `cache` is a private folder, which several remotes may share and which may be deleted between uses.
    `server` picks one of a git remote's `servers`. The default is the first that it pushes to.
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
        from ledger.remotes.git_cache import GitCache
        from ledger.remotes.git_servers import servers

        return GitRemote(address, ledger, GitCache(cache, root, server or servers(address, root).push[0]))
    from ledger.remotes.folder import FolderRemote

    return FolderRemote(address, ledger, root)
