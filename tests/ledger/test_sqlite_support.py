import os
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest

from handoff_ledger import Workspace
from handoff_ledger.errors import Broken, Unavailable
from ledger import disk
from ledger.sqlite_support import require_usable_sqlite
from ledger.store.database import Store


def refuse_in_new_connections(monkeypatch, word):
    """Make SQLite itself refuse every statement that uses a name, as a library that lacks it would."""
    connect = sqlite3.connect

    def limited(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_authorizer(lambda _, *names: sqlite3.SQLITE_DENY if word in names[:2] else sqlite3.SQLITE_OK)
        return db

    monkeypatch.setattr(sqlite3, "connect", limited)


@pytest.fixture
def unchecked_library():
    require_usable_sqlite.cache_clear()


@pytest.mark.parametrize("action", ["verify", "repair"])
@pytest.mark.parametrize("word", ["integrity_check", "checkpoints", "heads", "records"])
def test_a_statement_that_sqlite_refuses_is_not_damage(claude, operator, monkeypatch, action, word):
    claude.claim("The cache is per process")
    claude.close()
    refuse_in_new_connections(monkeypatch, word)
    with pytest.raises(Unavailable, match="could not run a statement") as failure:
        getattr(operator, action)()
    assert "damaged" not in failure.value.message and "repair" not in failure.value.remedy
    assert not list(operator.layout.backups.glob("damaged-*"))


def test_a_changed_cache_table_fails_a_read_plainly_and_verify_then_names_it(claude, handoff_here):
    claude.claim("The cache is per process")
    with closing(sqlite3.connect(claude.layout.database)) as db:
        db.execute("ALTER TABLE records RENAME COLUMN value TO other")
    said = handoff_here("show", exits=1).stderr
    assert "no such column: value" in said and "`handoff verify`" in said and "handoff repair" not in said
    assert "cache table was changed" in handoff_here("verify", exits=3).stdout
    handoff_here("repair")
    assert "per process" in handoff_here("show").stdout


@pytest.mark.parametrize("offset", [0, 44, 100], ids=["magic", "format number", "first page"])
def test_corrupt_bytes_are_damage(claude, offset):
    claude.claim("The cache is per process")
    claude.close()
    with open(claude.layout.database, "rb+") as file:
        file.seek(offset)
        file.write(b"\x77" * 4)
    with pytest.raises(Broken, match="handoff repair"):
        claude.show()
    assert claude.verify().status == "broken"


def test_an_old_sqlite_is_refused_before_anything_is_made(root, monkeypatch, unchecked_library):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(Unavailable, match=r"needs 3\.27 or later"):
        Workspace.init(root)
    assert not list(root.iterdir())


def test_a_sqlite_without_fts5_is_refused(root, monkeypatch, unchecked_library):
    refuse_in_new_connections(monkeypatch, "fts5_source_id")
    with pytest.raises(Unavailable, match="without FTS5"):
        Workspace.init(root)


def test_a_commit_is_flushed_past_the_drives_cache(operator):
    with closing(Store.for_writing(operator.layout.database)) as store:
        assert (store.value("PRAGMA fullfsync"), store.value("PRAGMA synchronous")) == (1, 2)


@pytest.mark.parametrize("supported", [True, False])
def test_on_macos_a_file_gets_a_full_sync_where_its_file_system_has_one(monkeypatch, supported):
    calls = []

    def control(descriptor, command):
        if not supported:
            raise OSError("not supported")
        calls.append(command)

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=control, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
    disk.sync_file(0)
    assert calls == ["full" if supported else "plain"]
