"""Finding and removing erased text in the files that the ledger manages: backups, notes and scratch files."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from handoff_ledger import git
from handoff_ledger.config import FOLDER
from handoff_ledger.layout import Layout
from handoff_ledger.redaction import copied_databases, pending
from handoff_ledger.redaction.text_match import TextMatcher
from ledger.disk import SCRATCH_SUFFIX, remove_file, remove_scratch, replace_file
from ledger.home import Home
from ledger.repair.sources import DatabaseSource
from ledger.store.database import Store
from projections.views.bodies import Body

Step = tuple[Path, Callable[[], object]]
"""A file that holds the text, and what takes the text out of it."""


def worktrees(layout: Layout) -> list[Layout]:
    """This workspace's layout, then its layout in each other checkout that has generated files."""
    inside = git.ask(layout.main, "rev-parse", "--show-prefix").removesuffix("\n")
    listing = git.ask(layout.main, "worktree", "list", "--porcelain").split("\n")
    roots = [(Path(line[9:]) / inside).resolve() for line in listing if line.startswith("worktree ")]
    others = [Layout.at(root) for root in dict.fromkeys([layout.main, *roots]) if root != layout.root]
    return [layout, *(other for other in others if other.main == layout.main and other.document_files())]


def holds(file: Path, matcher: TextMatcher) -> bool:
    return bool(matcher.texts) and (matcher.in_text(file.name) or matcher.in_bytes(file.read_bytes()))


def recorded_copies(layout: Layout, store: Store, after: int = 0) -> Iterator[Path]:
    """The paths to which `backup` has copied the ledger, in events whose clock is past `after`."""
    for event in store.select("WHERE type = 'backup' AND clock > ?", after):
        path = Body.of(event).optional("path")
        if event.refs.get("reason") == "copy" and path and "\0" not in path:
            yield (layout.root / path).resolve()


def database_steps(layout: Layout, store: Store, erased: Mapping[str, str], matcher: TextMatcher) -> Iterator[Step]:
    found = {file for file in _files(layout.backups) if file.suffix in copied_databases.SUFFIXES}
    for copy in recorded_copies(layout, store):
        # A path in an event must not aim a write at anything but a copy of this ledger.
        database = copy / FOLDER / "ledger.db" if copy.is_dir() else copy
        if copy.is_relative_to(layout.root) and _is_copy_of(database, store):
            found.add(database)
    for database in sorted(found):
        if copied_databases.may_hold(database, erased, matcher):
            yield database, partial(copied_databases.cleanse, database, layout, store, erased, matcher)


def file_steps(layout: Layout, home: Home, ledger: str, matcher: TextMatcher, rescued: set[str]) -> Iterator[Step]:
    folders = {tree.root / folder for tree in worktrees(layout) for folder in tree.folders.values()}
    scratches = [file for folder in {*folders, layout.database.parent} for file in folder.glob(f".*{SCRATCH_SUFFIX}")]
    for tree in (layout.backups, layout.local, home.spare(ledger).folder):
        scratches += tree.rglob(f".*{SCRATCH_SUFFIX}")
    for scratch in scratches:
        if any(holds(file, matcher) for file in ([scratch] if scratch.is_file() else _files(scratch))):
            yield scratch, partial(remove_scratch, scratch)
    for file in (*_files(layout.backups), *_files(layout.local)):
        is_database = file.name.endswith((*copied_databases.SUFFIXES, *copied_databases.SIDE_FILES))
        if is_database or file.parent == pending.folder(layout) or not file.exists():
            continue
        # Routine copies all go: one may have a piece of the text that is too short to be recognised.
        if file.parent == layout.backups / "recent" and file.name[:9].isdigit():
            yield file, partial(remove_file, file)
        elif holds(file, matcher):
            yield file, partial(_drop_lines, file, matcher)
        elif file.parent == layout.backups / "rescued" and file.name in rescued:
            yield file, partial(remove_file, file)


def _is_copy_of(database: Path, store: Store) -> bool:
    if not database.is_file() or database.samefile(store.path):
        return False
    return store.first_event().note in DatabaseSource(database).notes()


def _files(folder: Path) -> list[Path]:
    files = (Path(above) / name for above, _, names in os.walk(folder) for name in names)
    return sorted(file for file in files if file.is_file() and not file.is_symlink())


def _drop_lines(file: Path, matcher: TextMatcher) -> None:
    """Remove the lines that hold the text, keeping the rest of someone's edit. If that fails, remove the file."""
    data = file.read_bytes()
    codec = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1"
    lines = data.decode(codec, errors="replace").split("\n")
    kept = "\n".join(line for line in lines if not matcher.in_bytes(line.encode(codec))).encode(codec)
    target = file.with_name(f"{os.urandom(4).hex()}-renamed{file.suffix}") if matcher.in_text(file.name) else file
    is_kept = bool(kept.strip()) and not matcher.in_bytes(kept)
    if is_kept:
        replace_file(target, kept, durable=True, mode=file.stat().st_mode & 0o777)
    if not is_kept or target != file:
        remove_file(file)
