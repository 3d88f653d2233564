"""Remembers how far a worktree's files have been rendered, to tell a file that is behind from an old copy put back."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.checkouts import FOLDER, checkout_top, git_folder
from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from ledger.schemas import FLAG, NUMBER, TEXT, TEXTS, Schema, mapping, record
from projections import history
from projections.documents.footer import RENDERER
from projections.state.state import State

REMEMBERED = 64
_BY_NAME = mapping(TEXT, TEXT)
_SAVED = Schema(
    record(
        required=False,
        heads=TEXTS,
        renderer=NUMBER,
        folders=_BY_NAME,
        document_folders=_BY_NAME,
        written=_BY_NAME,
        file_stamps=_BY_NAME,
        owed=TEXTS,
        left_alone=TEXTS,
        folder_stamps=_BY_NAME,
        ignored=FLAG,
        index_stamp=TEXT,
        tracked=TEXTS,
    )
)


class RenderState:
    """One worktree's record. Anyone may read it, and only the holder of the write lock saves it."""

    def __init__(self, layout: Layout) -> None:
        worktree = "main" if layout.root == layout.main else _worktree_name(layout.root)
        self._layout = layout
        self._file = layout.local / f"rendered-{worktree}.json"
        self._saved = saved = _SAVED.read(self._file) or {}
        self.heads: list[str] = saved.get("heads", [])
        self.renderer: int = saved.get("renderer", RENDERER)
        self._written: dict[str, str] = saved.get("written", {})
        self._file_stamps: dict[str, str] = saved.get("file_stamps", {})
        self.owed: list[str] = saved.get("owed", [])
        """The documents whose files may be missing, and that the last rendering left for later. The newest is last."""
        self.left_alone: list[str] = saved.get("left_alone", [])
        """The documents whose files were overwritten, and wait for a write in this worktree to rescue them."""
        self.was_tracked = frozenset[str](saved.get("tracked", ()))
        """The paths that the last rendering passed over because git tracked them."""
        self.was_committed = bool(self.heads) and not saved.get("ignored")
        """Whether documents were not ignored at the last rendering, so that git may have tracked any of them."""
        self._tracked = self.was_tracked
        self._index_stamp: str = saved.get("index_stamp", "")
        self.never_rendered = layout.root != layout.main or (bool(saved) and not self.heads)
        """Whether having no heads is expected. If the main checkout loses this record, its files must be current."""

    @property
    def same_folders(self) -> bool:
        saved, folders = self._saved, self._layout.folders
        return bool(saved.get("document_folders", saved.get("folders", folders)) == folders)

    def known_heads(self, state: State) -> list[str]:
        """The newest events at the last rendering. Empty if there was none, or if the ledger no longer has them."""
        return self.heads if all(map(state.store.find, self.heads)) else []

    def is_behind(self, state: State) -> bool:
        """Whether any file may be missing or out of date. It opens no document and no settings, and starts no git."""
        heads = self.known_heads(state)
        return bool(
            not heads
            or self.owed
            or self.left_alone
            or self.renderer != RENDERER
            or self.files_came_or_went()
            or not ("HANDSHAKE.md" in self.was_tracked or os.path.exists(self._layout.root / "HANDSHAKE.md"))
            or (self.was_tracked and self._index_stamp != self._stamp_index())
            or history.documents_changed_after(state, history.split(state, heads)[0])
        )

    def files_came_or_went(self) -> bool:
        """Whether anyone has added, removed or renamed a file in a document folder since the last rendering."""
        stamps = self._saved.get("folder_stamps")
        return stamps is None or any(_stamp(self._layout.root / folder) != stamps[folder] for folder in stamps)

    def tracked(self) -> frozenset[str]:
        """The paths to leave alone: where documents are ignored, those that git tracks. Raises if git cannot say."""
        stamp = self._stamp_index() if self._layout.ignores_documents else ""
        if not stamp:
            self._tracked = frozenset()
        elif stamp != self._index_stamp or not self.same_folders:
            from handoff_ledger.files.tracked import tracked_documents

            self._tracked = tracked_documents(self._layout)
        self._index_stamp = stamp
        return self._tracked

    def was_left_by_git(self, path: str) -> bool:
        """Whether git has stopped tracking a file, as `git rm --cached` does, and nobody has written it since."""
        index = self._index()
        with suppress(OSError):
            if index and (self.was_committed or path in self.was_tracked):
                return (self._layout.root / path).stat().st_mtime_ns <= index.stat().st_mtime_ns
        return False

    def wrote(self, path: str, data: bytes) -> bool:
        """Whether we last wrote these bytes at `path`. Only the most recently written files are remembered."""
        return self._written.get(path) == sha256(data).hexdigest()

    def file_written(self, path: str) -> tuple[int, int] | None:
        """The inode and the modification time, in nanoseconds, of the file that we last wrote at `path`."""
        fields = self._file_stamps.get(path, "").split()
        return (int(fields[0]), int(fields[2])) if len(fields) == 3 and all(map(str.isdecimal, fields)) else None

    def changed_files(self) -> list[str]:
        """The handshake, the index and the files last written, if they were touched since. It opens none of them."""
        folders = self._saved.get("document_folders") or self._saved.get("folders", {})
        watched = ("HANDSHAKE.md", f"{folders.get('handoffs', '.')}/INDEX.md")
        stamps = {path: _stamp(self._layout.root / path) for path in (*watched, *self._file_stamps)}
        return [path for path, stamp in stamps.items() if stamp and stamp != self._file_stamps.get(path)]

    def any_was_deleted(self) -> bool:
        """Whether one of the files last written is gone."""
        return not all(_stamp(self._layout.root / path) for path in self._file_stamps)

    def note(self, path: str, data: bytes) -> None:
        self._file_stamps[path] = _stamp(self._layout.root / path)
        self._written.pop(path, None)
        self._written[path] = sha256(data).hexdigest()

    def forget(self, path: str) -> None:
        self._written.pop(path, None)

    def save(self, heads: list[str]) -> None:
        layout = self._layout
        # Other files come and go all the time in the root and beside the database.
        watched = (folder for folder in layout.document_folders if folder not in (".", FOLDER))
        written = dict(list(self._written.items())[-REMEMBERED:])
        saved = {
            "heads": heads,
            "renderer": RENDERER,
            "document_folders": layout.folders,
            # Release 0.1.0 expects a file for every overflow page. Told that the folders differ, it misses none.
            "folders": {},
            "written": written,
            "file_stamps": {path: stamp for path, stamp in self._file_stamps.items() if path in written},
            "owed": self.owed,
            "left_alone": self.left_alone,
            "folder_stamps": {folder: _stamp(layout.root / folder) for folder in watched},
            "ignored": layout.ignores_documents,
            "index_stamp": self._index_stamp,
            "tracked": sorted(self._tracked),
        }
        replace_file(self._file, orjson.dumps(saved))

    def _stamp_index(self) -> str:
        return _stamp(index) if (index := self._index()) else ""

    def _index(self) -> Path | None:
        top = checkout_top(self._layout.root)
        return Path(git_folder(top), "index") if top else None


def _stamp(path: Path) -> str:
    """A text that changes when a file is replaced, or a folder's list of files changes. Empty if there is neither."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _worktree_name(root: Path) -> str:
    """Name a worktree by its path and its .git file's time, which differs from an earlier worktree's at that path."""
    written = Path(top, ".git").stat().st_mtime_ns if (top := checkout_top(root)) else 0
    return sha256(os.fsencode(f"{root}\n{written}")).hexdigest()[:16]
