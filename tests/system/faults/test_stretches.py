"""The caches and files are checked a stretch at a time, in other processes, or in this one."""

import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Workspace
from handoff_ledger.maintenance import stretches, verify
from ledger import workers
from ledger.store.database import Store
from projections import checking, replay
from projections.state import records, tables
from projections.state.state import FLUSH_EVERY, rewind
from tests.bench.speed import ledgers

EVENTS = 2 * FLUSH_EVERY + 100


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stretches").resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HANDOFF_HOME", str(folder / "home"))
        ledgers.build(folder / "project", EVENTS)
    return folder


@pytest.fixture
def work(original, tmp_path, monkeypatch):
    """A copy of a ledger of three stretches, long enough for other processes."""
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(stretches, "WORTH_PROCESSES", 1)
    monkeypatch.setattr(stretches, "_SHORTEST", 1)
    shutil.copytree(original, tmp_path / "copy")
    with Workspace.open(tmp_path / "copy/project", agent="claude", home=tmp_path / "copy/home") as work:
        yield work


@pytest.fixture
def here(monkeypatch):
    """The replays that ran in this process."""
    calls = []
    for module, name in ((checking, "check_stretch"), (replay, "rebuild")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, n=name, real=real: calls.append(n) or real(*given))
    return calls


def test_other_processes_find_the_files_that_were_changed(work, here):
    told = []
    assert work.verify(progress=lambda *counts: told.append(counts)).status == "intact"
    assert told == sorted(told) and told[-1][0] == told[-1][1]

    handoffs = sorted((work.root / ".handoff/handoffs").glob("Session *"))
    handoffs[0].write_text("overwritten")
    handoffs[len(handoffs) // 2].unlink()
    shutil.copy(handoffs[-1], handoffs[-1].with_name("stray.md"))
    verdict = work.verify()
    assert sorted(problem.kind for problem in verdict.problems) == ["edited", "missing", "stray"]
    assert not here


def test_where_no_process_can_start_this_one_checks_the_stretches(work, here, monkeypatch):
    monkeypatch.setattr(workers.sys, "executable", "/no/such/python")
    (work.root / "HANDSHAKE.md").write_text("overwritten")
    assert work.verify().status == "changed"
    assert here == ["check_stretch"] * 3


def test_a_write_during_the_check_raises_no_alarm_and_hides_no_overwrite(work, monkeypatch):
    edited = min((work.root / ".handoff/handoffs").glob("Session *"))
    edited.write_text("overwritten")

    def write_then_start(layout, store):
        work.claim("The cache is per process")
        return stretches.Stretches(layout, store)

    monkeypatch.setattr(verify, "Stretches", write_then_start)
    assert [(problem.kind, work.root / problem.path) for problem in work.verify().problems] == [("edited", edited)]


def test_an_index_that_is_defined_otherwise_is_a_fault_of_the_caches(work):
    with closing(sqlite3.connect(work.layout.database)) as db:
        db.executescript("DROP INDEX lists_live; CREATE INDEX lists_live ON lists(name_hash) WHERE until = 1")
    assert [problem.kind for problem in work.verify().problems] == ["cache"]


def test_progress_covers_a_rebuild_too(work):
    with closing(sqlite3.connect(work.layout.database)) as db:
        db.execute("DROP TABLE lists")
    told = []
    work.verify(progress=lambda done, total: told.append(done / total))
    assert told == sorted(told) and told[-1] == 1
    assert len([share for share in told if 0.5 < share < 1]) >= 2


ANY = "number = (SELECT number FROM {} WHERE {} ORDER BY number LIMIT 1 OFFSET :some)"
OPEN, ENDED = (ANY.format("lists", f"name = 'news' AND until {which}") for which in ("IS NULL", "IS NOT NULL"))
CHANGES = [
    f"UPDATE lists SET until = {EVENTS} WHERE {OPEN}",
    f"UPDATE lists SET until = 1e9 WHERE {OPEN}",
    f"UPDATE lists SET until = 'never' WHERE {OPEN}",
    f"UPDATE lists SET until = 0 WHERE {OPEN}",
    f"UPDATE lists SET until = NULL WHERE {ENDED}",
    f"UPDATE lists SET until = until + {FLUSH_EVERY} WHERE {ENDED}",
    f"UPDATE lists SET key = CAST(x'ff' AS TEXT) WHERE {OPEN}",
    f"UPDATE lists SET member_hash = 0 WHERE {OPEN}",
    "INSERT INTO lists VALUES (-1, 'unread', 'x', 0, 0, NULL)",
    "INSERT INTO lists VALUES (1 << 60, 'unread', 'x', 0, 0, NULL)",
    "INSERT INTO records VALUES (5, 'unread', 0, x'', 0)",
    "INSERT INTO records VALUES (1 << 60, 'unread', 0, x'', 0)",
    "INSERT INTO replay SELECT -1, id, clock, latest, late, documents FROM replay LIMIT 1",
    "UPDATE records SET value = x'' WHERE " + ANY.format("records", "key = 'document/handshake'"),
    "UPDATE records SET key_hash = key_hash + 1 WHERE " + ANY.format("records", "key = 'tally'"),
]


def wrong_tables(work):
    problems = work.verify().problems
    assert {problem.kind for problem in problems} <= {"cache"}
    return [table for problem in problems for table in tables.TABLES if f"table {table} " in problem.message]


@pytest.mark.parametrize("change", CHANGES)
def test_a_row_that_no_rule_reads_again_is_checked_too(work, change, monkeypatch):
    monkeypatch.setattr(stretches, "WORTH_PROCESSES", 2 * EVENTS)
    with closing(Store.for_writing(work.layout.database)) as store:
        assert store.db.execute(change, {"some": random.Random(change).randrange(4)}).rowcount == 1
    assert wrong_tables(work) == [re.search("replay|records|lists", change)[0]]


def test_a_record_that_was_forged_with_a_true_checksum_is_named_though_later_stretches_rest_on_it(work):
    with closing(Store.for_writing(work.layout.database)) as store:
        sql = "SELECT * FROM records WHERE key = 'tally' AND number < ? ORDER BY number DESC"
        row = records._unpack(store.db.execute(sql, (tables.first_number(FLUSH_EVERY + 1),)).fetchone())
        records.write(store.db, [row._replace(versions=[(position, {}) for position, _ in row.versions])])
    assert wrong_tables(work) == ["records"]


def test_the_rows_are_true_however_the_writes_fell_and_after_a_rewind(work, monkeypatch):
    monkeypatch.setattr(stretches, "WORTH_PROCESSES", 2 * EVENTS)
    for number in range(3):
        work.claim(f"Run {number} failed")
    assert work.verify().status == "intact"
    for position in (work.status()["events"] - 1, FLUSH_EVERY + 1, FLUSH_EVERY, FLUSH_EVERY - 1, 100):
        with closing(Store.for_writing(work.layout.database)) as store:
            store.db.execute("BEGIN")
            replay.catch_up(rewind(store, position), {})
            store.db.execute("COMMIT")
        verdict = work.verify()
        assert (verdict.status, verdict.remarks) == ("intact", []), position


def test_a_mixed_ledger_takes_little_room_for_its_caches(work):
    with closing(Store.for_writing(work.layout.database)) as store:
        sizes = []
        for _ in range(2):
            store.db.execute("VACUUM")
            sizes.append(store.value("PRAGMA page_count") * store.value("PRAGMA page_size"))
            tables.create(store.db)
    assert 0 < (sizes[0] - sizes[1]) / EVENTS < 1150
