"""Finding and removing erased text in what the ledger manages: backups, copied databases, notes and scratch files."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from handoff_ledger.capture.texts import index_files
from handoff_ledger.ignoring import IN_BACKUPS
from handoff_ledger.layout import DATABASE_SUFFIXES, DOCUMENT_SUFFIXES, FOLDER, Layout
from handoff_ledger.redaction import outputs, pending
from handoff_ledger.redaction.outputs import Step
from handoff_ledger.redaction.text_match import TextMatcher
from handoff_ledger.search_index import SearchIndex
from handoff_ledger.sharing import remotes
from ledger.disk import (
    MAX_LOCAL_BYTES,
    SCRATCH_SUFFIX,
    move_over,
    read_limited,
    read_or_skip,
    remove_file,
    remove_scratch,
    replace_file,
    require_closed,
    scratch_beside,
    sync_folder,
)
from ledger.errors import TooLarge
from ledger.format.events import Event
from ledger.home import Home
from ledger.repair.sources import DatabaseSource
from ledger.spare.files import SpareCopy
from ledger.store.database import Store
from ledger.store.rows import COLUMNS, as_id, parse_unverified
from projections import history
from projections.bodies import Body
from projections.documents import catalog
from projections.documents.footer import normalise, read_footer

_PIECE_BYTES = 32 << 20
_SIDE_FILES = ("-wal", "-journal", "-shm")
_SET_ASIDE = ("damaged-", "replaced-")
_WITHOUT_WAL = b"\x01\x01"
"""Bytes 18 and 19 of an SQLite file that uses a rollback journal."""


def worktrees(layout: Layout) -> list[Layout]:
    """This workspace's layout, then its layout in each other checkout that has generated files."""
    return [layout, *(other for other in layout.worktrees()[1:] if other.document_files())]


def holds(file: Path, matcher: TextMatcher, *, if_oversize: bool = True) -> bool:
    if not matcher.texts:
        return False
    try:
        return matcher.in_text(file.name) or matcher.in_bytes(read_limited(file, MAX_LOCAL_BYTES))
    except TooLarge:
        return if_oversize


def shown(layout: Layout, file: Path) -> str:
    return str(file.relative_to(layout.root) if file.is_relative_to(layout.root) else file)


def recorded_copies(layout: Layout, store: Store, after: int = 0) -> Iterator[Path]:
    """The paths to which `backup` has copied the ledger, in events whose clock is past `after`."""
    roots = [tree.root for tree in layout.worktrees()]  # a path is relative to the worktree that made the backup
    for event in store.select("WHERE type = 'backup' AND clock > ?", after):
        path = Body.of(event).optional("path")
        if event.refs.get("reason") == "copy" and path and "\0" not in path:
            places = [(root / path).resolve() for root in roots]
            yield from dict.fromkeys(filter(os.path.exists, places)) or places[:1]


def database_in(copy: Path) -> Path:
    return copy / FOLDER / "ledger.db" if copy.is_dir() else copy


def is_within_reach(database: Path, layout: Layout, store: Store) -> bool:
    """Whether a recorded backup may be replaced. A path in an event must not aim a write at anything else.

    Outside the workspace it must also be writable, and not have become a working copy, which turns on its WAL.
    """
    with suppress(OSError):
        if database.is_file() and not database.samefile(store.path):
            with database.open("rb") as file:
                is_idle = file.read(20)[18:] == _WITHOUT_WAL and os.access(database.parent, os.W_OK)
            if is_idle or database.is_relative_to(layout.root):
                return store.first_event().note in DatabaseSource(database).notes()
    return False


def database_steps(layout: Layout, store: Store, erased: Mapping[str, str], matcher: TextMatcher) -> Iterator[Step]:
    found = {file for file in _own_backups(layout) if file.name == layout.database.name}
    found |= {one for one in map(database_in, recorded_copies(layout, store)) if is_within_reach(one, layout, store)}
    for database in sorted(found):
        if _may_hold(database, erased, matcher):
            yield database, partial(_cleanse, database, layout, store, erased, matcher)


def spare_contents(
    spare: SpareCopy, start_of: Callable[[str], int] = lambda chain: 0
) -> Iterator[tuple[Event, list[bytes | None]]]:
    """Yield a spare copy's events, each with its attachments. `start_of` gives the first seq wanted of a chain."""
    for chain in spare.chains():
        for note, body, _ in spare.fetch(chain, start_of(chain)):
            if event := parse_unverified(note):
                event.body = body
                yield event, [spare.attachment(chain, commitment).data for commitment in event.attachments]


def holders(spare: SpareCopy, matcher: TextMatcher) -> list[str]:
    """The ids of a spare copy's events that hold the text."""
    return [event.id for event, attached in spare_contents(spare) if matcher.where_in(event.body, attached)]


def earlier_ledger_steps(home: Home, first: Event, matcher: TextMatcher) -> Iterator[Step]:
    """Erase the text from the spare copies and captured text of the ledgers that `init --new` replaced."""
    for ledger in {as_id(one.optional("ledger")) for one in Body(first.refs).parts("follows")}:
        if ledger:
            spare = home.spare(ledger)
            if found := holders(spare, matcher):
                yield spare.folder, partial(spare.erase, found)
            for file in index_files(home, ledger):
                yield file, SearchIndex(file).remove
            for file in files_under(home.captured_folder(ledger)):
                if holds(file, matcher):
                    yield file, partial(remove_file, file)
            for event, _ in spare_contents(spare):
                if event.id == ledger:
                    yield from earlier_ledger_steps(home, event, matcher)
                    break


def file_steps(layout: Layout, home: Home, ledger: str, matcher: TextMatcher, rescued: set[str]) -> Iterator[Step]:
    folders = {tree.root / folder for tree in worktrees(layout) for folder in tree.folders.values()}
    scratches = [file for folder in {*folders, layout.database.parent} for file in folder.glob(f".*{SCRATCH_SUFFIX}")]
    for tree in (layout.backups, layout.local, home.spare(ledger).folder):
        scratches += tree.rglob(f".*{SCRATCH_SUFFIX}")
    for scratch in scratches:
        if any(holds(file, matcher) for file in ([scratch] if scratch.is_file() else files_under(scratch))):
            yield scratch, partial(remove_scratch, scratch)
    for file in (*_own_backups(layout), *files_under(layout.local)):
        is_database = file.name.endswith((*DATABASE_SUFFIXES, *_SIDE_FILES))
        has_own_step = file == outputs.list_file(layout) or file.is_relative_to(remotes.caches(layout))
        if is_database or has_own_step or file.parent == pending.folder(layout) or not file.exists():
            continue
        # Routine copies all go: one may have a piece of the text that is too short to be recognised.
        if file.parent == layout.backups / "recent" and file.name[:9].isdigit():
            yield file, partial(remove_file, file)
        elif holds(file, matcher):
            yield file, partial(_drop_lines, file, matcher)
        elif file.parent == layout.backups / "rescued" and file.name in rescued:
            yield file, partial(remove_file, file)


def _own_backups(layout: Layout) -> list[Path]:
    """The files that the product put in the backups folder, which may hold the user's own too."""
    return [file for name in IN_BACKUPS for folder in layout.backups.glob(name) for file in files_under(folder)]


def files_under(folder: Path) -> list[Path]:
    files = (Path(above) / name for above, _, names in os.walk(folder) for name in names)
    return sorted(file for file in files if file.is_file() and not file.is_symlink())


def _drop_lines(file: Path, matcher: TextMatcher) -> None:
    """Remove the lines that hold the text, keeping the rest of someone's edit. If that fails, remove the file."""
    data = read_limited(file, MAX_LOCAL_BYTES)
    codec = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "latin-1"
    lines = data.decode(codec, errors="replace").split("\n")
    kept = "\n".join(line for line in lines if not matcher.in_bytes(line.encode(codec))).encode(codec)
    target = file.with_name(f"{os.urandom(4).hex()}-renamed{file.suffix}") if matcher.in_text(file.name) else file
    is_kept = bool(kept.strip()) and not matcher.in_bytes(kept)
    if is_kept:
        replace_file(target, kept, durable=True, mode=file.stat().st_mode & 0o777)
    if not is_kept or target != file:
        remove_file(file)


def _may_hold(database: Path, erased: Mapping[str, str], matcher: TextMatcher) -> bool:
    """Whether a database may hold erased text, even in a damaged page. `erased` maps each target to its redaction."""
    files = [database, *(database.with_name(database.name + side) for side in _SIDE_FILES[:2])]
    named: set[str] = set()
    for raw in (piece for file in files if file.is_file() for piece in _pieces(file)):
        if matcher.in_bytes(raw):
            return True
        named.update(event for event in {*erased, *erased.values()} if event.encode() in raw)
    if any(target in named and by not in named for target, by in erased.items()):
        return True
    source = DatabaseSource(database)
    rows = (*source.rows("events", "id", "body"), *source.rows("attachments", "event", "data"))
    return any(data and (as_id(event) in erased or matcher.in_bytes(data)) for event, data in rows)


def _pieces(file: Path) -> Iterator[bytes]:
    """Read a database in pieces, since it has no size limit. They overlap by more than any text's length."""
    with file.open("rb") as opened:
        piece = b""
        while more := opened.read(_PIECE_BYTES):
            yield (piece := piece[-_PIECE_BYTES // 4 :] + more)


def _cleanse(database: Path, layout: Layout, store: Store, erased: Mapping[str, str], matcher: TextMatcher) -> None:
    """Remove erased text from a database. A backup is taken afresh, since without the redaction it would not verify."""
    source, scratch = DatabaseSource(database), scratch_beside(database)
    ids = [as_id(event_id) for (event_id,) in source.rows("events", "id")]
    is_backup = ids and not database.parent.name.startswith(_SET_ASIDE) and all(store.find(i or "") for i in ids)
    try:
        if is_backup:
            store.copy_to(scratch)
            if database.parent.name == FOLDER and database.parent != layout.database.parent:
                _renew_documents(database.parent.parent, layout, store)
        else:
            _copy_other_rows(source, scratch, erased, matcher)
        sides = [database.with_name(database.name + side) for side in _SIDE_FILES]
        require_closed([database, *sides])
        for file in sides:
            remove_file(file)
        move_over(scratch, database)
        sync_folder(database.parent)
    finally:
        remove_scratch(scratch)


def _renew_documents(folder: Path, layout: Layout, store: Store) -> None:
    for file in list(folder.rglob("*")):
        if file.suffix in DOCUMENT_SUFFIXES and file.is_file():
            footer = read_footer(normalise(read_or_skip(file, MAX_LOCAL_BYTES)))
            if footer and footer.matches_text and store.ledger_id().startswith(footer.ledger):
                remove_file(file)
    state = history.current(store)
    for name in catalog.names(state):
        document = catalog.render(state, name)
        if not (path := folder / layout.relative(document.folder, document.filename)).exists():
            replace_file(path, document.data)


def _copy_other_rows(source: DatabaseSource, target: Path, erased: Mapping[str, str], matcher: TextMatcher) -> None:
    """Copy the readable rows without the erased text, for a later repair. Damaged pages may hide it, so are dropped."""

    def as_stored(column: str, value: bytes | None) -> str | bytes | None:
        with suppress(UnicodeDecodeError):
            return value if value is None or column in ("salt", "data") else value.decode()
        return value

    gone: set[str] = set()
    with closing(sqlite3.connect(target)) as copy, copy:
        for table, columns in COLUMNS.items():
            declared = (f"{name} INTEGER" if name in ("seq", "clock", "size") else name for name in columns)
            copy.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
            for values in source.rows(table, *columns):
                row = dict(zip(columns, values, strict=True))
                if (event := parse_unverified(row.get("note") or b"")) and event.id in erased:
                    gone.update([event.id, *map(str, event.attachments)])
                is_named = {as_id(row.get(name)) for name in ("id", "event", "commitment")} & {*erased, *gone}
                for content in {"body", "data"} & row.keys():
                    if is_named or (event and event.id in gone) or matcher.in_bytes(row[content] or b""):
                        row[content] = row["salt"] = None
                marks = ", ".join("?" * len(columns))
                copy.execute(f"INSERT INTO {table} VALUES ({marks})", [as_stored(*cell) for cell in row.items()])
