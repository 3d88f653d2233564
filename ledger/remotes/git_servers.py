"""Finds the URLs that git itself would fetch from and push to, for a git remote's name, path or URL."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ledger.git import Git
from ledger.remotes.git_cache import in_workspace
from ledger.remotes.urls import is_path


class Servers(NamedTuple):
    fetch: str
    push: list[str]


def servers(address: str, root: Path) -> Servers:
    """Apply `url`, `pushurl`, `insteadOf` and `pushInsteadOf` as git does, and make relative paths whole."""
    git = in_workspace(root.absolute())
    settings: dict[str, list[str]] = defaultdict(list)
    for entry in git.ask("config", "-z", "--get-regexp", r"^(remote|url)\.").split("\0"):
        key, _, value = entry.partition("\n")
        settings[key] += filter(None, [value])

    def rewritten(url: str, rule: str) -> str | None:
        rules = [
            (key, start) for key in settings if key.startswith("url.") and key.endswith(rule) for start in settings[key]
        ]
        matching = [(key, start) for key, start in rules if url.startswith(start)]
        key, start = max(matching, key=lambda match: len(match[1]), default=("", ""))
        return key[len("url.") : -len(rule)] + url[len(start) :] if key else None

    named = settings.get(f"remote.{address}.url")
    urls = named or [address]
    fetch = [rewritten(url, ".insteadof") or url for url in urls]
    push = (
        [rewritten(url, ".insteadof") or url for url in settings.get(f"remote.{address}.pushurl", ())]
        or [url for given in urls if (url := rewritten(given, ".pushinsteadof"))]
        or fetch
    )
    first, *others = (_whole(url, git, root.absolute(), from_top=bool(named)) for url in (fetch[0], *push))
    return Servers(first, others)


def _whole(url: str, git: Git, root: Path, *, from_top: bool) -> str:
    """Make a path absolute. In a linked worktree it may have been written for the main checkout or bare repository."""
    if not is_path(url) or os.path.isabs(url := os.path.expanduser(url)):
        return url
    starts = [root]
    if places := git.ask("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir").splitlines():
        top, common = map(Path, places)
        inside = os.curdir if from_top else os.path.relpath(root, top)
        starts = [top / inside, common.parent / inside if common.name == ".git" else common]
    paths = [os.path.realpath(start / url) for start in starts]
    return next((path for path in paths if os.path.exists(path) or os.path.exists(f"{path}.git")), paths[0])
