"""Names a changed file by its path in the project."""

import posixpath
import re
from collections.abc import Sequence


def in_project(path: str, folder: str, roots: Sequence[str]) -> str | None:
    """Return `path` from the nearest of `roots` that holds it, or None. A relative one starts at `folder`.

    This goes by the text alone, since a transcript may come from another system.
    """
    whole = _plain(path if re.match(r"[/\\]|[A-Za-z]:", path) or not folder else f"{folder}/{path}")
    for root in sorted((_plain(root).rstrip("/") + "/" for root in roots if root), key=len, reverse=True):
        if whole.startswith(root):
            return whole.removeprefix(root)
    return None if re.match(r"/|[a-z]:|\.\.(/|$)", whole) else whole


def _plain(path: str) -> str:
    plain = posixpath.normpath(path.replace("\\", "/"))
    return plain[0].lower() + plain[1:] if plain[1:2] == ":" else plain
