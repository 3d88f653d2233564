"""Names a changed file by its path in the project, and says which files' contents are not for publishing."""

import os
import posixpath
import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

from handoff_ledger.checkouts import checkout_top

_HOLDS_SECRETS = (
    r"(?i)(?:^|/)(?:\.env[^/]*|\.dev\.vars|\.(?:npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials)|id_[a-z0-9]+"
    r"|\.?(?:secrets?|credentials?)(?:\.[^/]*)?\.(?:json|ya?ml|toml|ini|txt|properties)|credentials"
    r"|[^/]*\.(?:env|pem|key|tfvars))$"
)


def in_project(path: str, folder: str, roots: Sequence[str]) -> str | None:
    """Return `path` from the nearest of `roots` that holds it, or None. A relative one starts at `folder`.

    This goes by the text alone, since a transcript may come from another system.
    """
    return _in_project(path, folder, tuple(roots))


@lru_cache(256)  # a session edits the same few files again and again
def _in_project(path: str, folder: str, roots: tuple[str, ...]) -> str | None:
    whole = _plain(path if re.match(r"[/\\]|[A-Za-z]:", path) or not folder else f"{folder}/{path}")
    for root in sorted((_plain(root).rstrip("/") + "/" for root in roots if root), key=len, reverse=True):
        start = whole[: len(root)]
        if start == root or (root[1:2] == ":" and start.lower() == root.lower()):
            # Claude Code makes its worktrees here, and has often removed them by the time of an import.
            return re.sub(r"^\.claude/worktrees/[^/]+/", "", whole[len(root) :]).strip() or None
    return None if re.match(r"/|[a-z]:|~/|\.\.?(/|$)|\s*$", whole) else whole


def is_within(folder: str, roots: Sequence[str]) -> bool:
    return bool(folder) and in_project("file", folder, roots) is not None


def unpublished(paths: Collection[str], root: str) -> set[str]:
    """Return the paths that git ignores, or whose names say that they hold secrets. If git cannot say, all of them."""
    hidden = {path for path in paths if "\0" in path or re.search(_HOLDS_SECRETS, path)}
    if len(hidden) == len(paths) or not checkout_top(root):
        return hidden
    from ledger.errors import Unavailable
    from ledger.git import Git, GitFailed

    # git gives up on all of them if one lies beyond a link.
    above = {folder for path in set(paths) - hidden for folder in Path(path).parents[:-1]}
    links = tuple(f"{folder.as_posix()}/" for folder in above if os.path.islink(Path(root, folder)))
    hidden |= {path for path in paths if path.startswith(links)}
    feed = b"".join(b"./%s\0" % path.encode() for path in paths if path not in hidden)
    try:
        listed = Git(Path(root), ()).run("check-ignore", "--no-index", "--stdin", "-z", feed=feed).stdout
    except Unavailable as error:
        return hidden if isinstance(error, GitFailed) and error.status == 1 else set(paths)  # 1: none is ignored
    return hidden | {path.removeprefix("./") for path in listed.decode(errors="replace").split("\0")}


def _plain(path: str) -> str:
    plain = posixpath.normpath(path.replace("\\", "/"))
    return plain[0].lower() + plain[1:] if plain[1:2] == ":" else plain
