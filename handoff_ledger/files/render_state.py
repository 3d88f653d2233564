"""Records how far a worktree's files have been rendered, to tell a file that is behind from an old copy put back."""

import os
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.checkouts import checkout_top
from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from ledger.schemas import NUMBER, TEXT, TEXTS, Schema, mapping, record
from projections.documents.footer import RENDERER
from projections.state.state import State

REMEMBERED = 64
_SAVED = Schema(record(heads=TEXTS, renderer=NUMBER, folders=mapping(TEXT, TEXT), written=mapping(TEXT, TEXT)))


class RenderState:
    def __init__(self, layout: Layout) -> None:
        worktree = "main" if layout.root == layout.main else _worktree_name(layout.root)
        self._file = layout.local / f"rendered-{worktree}.json"
        self._folders = layout.folders
        saved = _SAVED.read(self._file) or {}
        self.heads: list[str] = saved.get("heads", [])
        self.renderer: int = saved.get("renderer", RENDERER)
        self.same_folders: bool = saved.get("folders", layout.folders) == layout.folders
        self._written: dict[str, str] = saved.get("written", {})
        self.never_rendered = layout.root != layout.main or (bool(saved) and not self.heads)
        """Whether having no heads is expected. If the main checkout loses this record, its files must be current."""

    def known_heads(self, state: State) -> list[str]:
        """The newest events at the last rendering. Empty if there was none, or if the ledger no longer has them."""
        return self.heads if all(map(state.store.find, self.heads)) else []

    def wrote(self, path: str, data: bytes) -> bool:
        """Whether we last wrote these bytes at `path`. Only the most recently written files are remembered."""
        return self._written.get(path) == sha256(data).hexdigest()

    def note(self, path: str, data: bytes) -> None:
        self._written.pop(path, None)
        self._written[path] = sha256(data).hexdigest()

    def forget(self, path: str) -> None:
        self._written.pop(path, None)

    def save(self, heads: list[str]) -> None:
        written = dict(list(self._written.items())[-REMEMBERED:])
        saved = {"heads": heads, "renderer": RENDERER, "folders": self._folders, "written": written}
        replace_file(self._file, orjson.dumps(saved))


def _worktree_name(root: Path) -> str:
    """Name a worktree by its path and its .git file's time, which differs from an earlier worktree's at that path."""
    written = Path(top, ".git").stat().st_mtime_ns if (top := checkout_top(root)) else 0
    return sha256(os.fsencode(f"{root}\n{written}")).hexdigest()[:16]
