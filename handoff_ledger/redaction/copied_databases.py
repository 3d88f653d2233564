"""Taking erased text out of the databases that backup, repair and init left in the workspace."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from handoff_ledger.config import FOLDER
from handoff_ledger.layout import DOCUMENT_SUFFIXES, Layout
from handoff_ledger.redaction.text_match import TextMatcher
from ledger.disk import (
    move_over,
    remove_file,
    remove_scratch,
    replace_file,
    require_closed,
    scratch_beside,
    sync_folder,
)
from ledger.repair.sources import DatabaseSource
from ledger.store.database import Store
from ledger.store.rows import COLUMNS, as_id, parse_unverified
from projections import history
from projections.documents import catalog
from projections.documents.footer import normalise, read_footer

SUFFIXES = (".db", ".sqlite", ".sqlite3")
SIDE_FILES = ("-wal", "-journal", "-shm")
_SET_ASIDE = ("damaged-", "replaced-")


def may_hold(database: Path, erased: Mapping[str, str], matcher: TextMatcher) -> bool:
    """Whether a database may hold erased text, even in a damaged page. `erased` maps each target to its redaction."""
    files = [database, *(database.with_name(database.name + side) for side in SIDE_FILES[:2])]
    raw = b"".join(file.read_bytes() for file in files if file.is_file())
    if any(target.encode() in raw and by.encode() not in raw for target, by in erased.items()):
        return True
    source = DatabaseSource(database)
    rows = (*source.rows("events", "id", "body"), *source.rows("attachments", "event", "data"))
    return any(data and (as_id(event) in erased or matcher.in_bytes(data)) for event, data in rows) or matcher.in_bytes(
        raw
    )


def cleanse(database: Path, layout: Layout, store: Store, erased: Mapping[str, str], matcher: TextMatcher) -> None:
    """Remove erased text from a database. A backup is taken afresh, since without the redaction it would not verify."""
    source, scratch = DatabaseSource(database), scratch_beside(database)
    ids = [as_id(event_id) for (event_id,) in source.rows("events", "id")]
    is_backup = ids and not database.parent.name.startswith(_SET_ASIDE) and all(store.find(i or "") for i in ids)
    try:
        if is_backup:
            with closing(sqlite3.connect(scratch)) as copy:
                store.db.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            if database.parent.name == FOLDER and database.parent != layout.database.parent:
                _renew_documents(database.parent.parent, layout, store)
        else:
            _copy_other_rows(source, scratch, erased, matcher)
        sides = [database.with_name(database.name + side) for side in SIDE_FILES]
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
            footer = read_footer(normalise(file.read_bytes()))
            if footer and footer.matches_text:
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
