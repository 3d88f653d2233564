"""How far a worktree's files have been rendered. It tells a file that is behind from one that was put back."""

import os
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from projections.documents.footer import RENDERER
from projections.state.state import State

REMEMBERED = 64


class RenderState:
    def __init__(self, layout: Layout) -> None:
        worktree = "main" if layout.root == layout.main else _worktree_name(layout.root)
        self._file = layout.local / f"rendered-{worktree}.json"
        self._folders = layout.folders
        self.never_rendered = layout.root != layout.main
        """Whether having no heads means just that. In the main checkout, a lost marker must excuse nothing."""
        try:
            saved = orjson.loads(self._file.read_bytes())
            self.heads: list[str] = [str(head) for head in saved["heads"]]
            self.renderer = int(saved["renderer"])
            self.same_folders = saved["folders"] == layout.folders
            self._written: dict[str, str] = dict(saved["written"])
            self.never_rendered |= not self.heads
        except (OSError, ValueError, KeyError, TypeError):
            self.heads, self.renderer, self.same_folders, self._written = [], RENDERER, True, {}

    def known_heads(self, state: State) -> list[str]:
        """Empty if nothing has been rendered here, or if the ledger no longer has those events."""
        return self.heads if all(map(state.store.find, self.heads)) else []

    def wrote(self, path: str, data: bytes) -> bool:
        """A short cut for the files that change most. For any other, the ledger is asked to render it again."""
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
    """Git writes a worktree's .git file once, so its time tells a new worktree from an earlier one at that path."""
    link = next((above / ".git" for above in (root, *root.parents) if (above / ".git").exists()), None)
    return sha256(os.fsencode(f"{root}\n{link.stat().st_mtime_ns if link else 0}")).hexdigest()[:16]
