"""Raw SQL against the database, then the commands `verify` and `repair`."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Workspace

SECOND = "(SELECT id FROM events WHERE body LIKE '%Second%')"
TAMPERINGS = {
    "body": (f"UPDATE events SET body = replace(body, 'Second', 'Forged') WHERE id = {SECOND}", "body_altered"),
    "actor column": (f"UPDATE events SET actor = 'codex' WHERE id = {SECOND}", "index"),
    "signed actor": (f"UPDATE events SET note = replace(note, 'claude', 'codex') WHERE id = {SECOND}", "altered"),
    "time column": (f"UPDATE events SET time = '2020-01-01T00:00:00.000Z' WHERE id = {SECOND}", "index"),
    "signed time": (f"UPDATE events SET note = replace(note, '2026-', '2025-') WHERE id = {SECOND}", "altered"),
    "middle deleted": (f"DELETE FROM events WHERE id = {SECOND}", "missing"),
    "two swapped": ("UPDATE events SET seq = 5 - seq, clock = 7 - clock WHERE seq IN (2, 3)", "reordered"),
    "newest cut off": ("DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)", "truncated"),
    "cache": ("UPDATE lists SET name = replace(name, 'claude', 'codex')", "cache"),
}


@pytest.fixture
def database(root, claude, codex):
    for text in ("First", "Second", "Third"):
        claude.claim(text)
    codex.claim("Fourth")
    claude.close()
    codex.close()
    return root / ".handoff/ledger.db"


def rows(database):
    with closing(sqlite3.connect(database)) as db:
        return db.execute("SELECT * FROM events ORDER BY clock, id").fetchall()


def assert_found_and_repaired(handoff, root, kind, true_rows, true_page):
    verdict = json.loads(handoff("verify", "--json", exits=3).stdout)
    assert kind in [problem["kind"] for problem in verdict["problems"]]
    assert verdict["headline"] == f"The ledger is broken. {verdict['problems'][0]['message']}"
    assert "handoff repair" in verdict["remedy"]
    handoff("repair")
    repaired = rows(root / ".handoff/ledger.db")
    assert repaired[: len(true_rows)] == true_rows
    assert [row[4] for row in repaired[len(true_rows) :]] == ([] if kind == "cache" else ["repair"])
    assert (root / "HANDSHAKE.md").read_bytes() == true_page
    with Workspace.open(root, agent="claude") as work:
        assert work.verify().intact
        work.claim("After the repair")
        assert work.verify().intact


@pytest.mark.parametrize(("sql", "kind"), TAMPERINGS.values(), ids=TAMPERINGS)
def test_tampering_is_named_and_undone(handoff_here, root, database, sql, kind):
    truth = rows(database), (root / "HANDSHAKE.md").read_bytes()
    with closing(sqlite3.connect(database)) as db:
        db.executescript(f"DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete; {sql}")
    assert_found_and_repaired(handoff_here, root, kind, *truth)


def test_an_older_database_stops_writes_until_it_is_repaired(handoff_here, root, database, claude):
    older = database.read_bytes()
    claude.claim("Fifth")
    claude.close()
    truth = rows(database), (root / "HANDSHAKE.md").read_bytes()
    database.write_bytes(older)
    refusal = handoff_here("claim", "On sand", "--as", "claude", exits=1).stderr
    assert "rolled back" in refusal and "handoff repair" in refusal
    assert claude.status()["problems"]
    assert_found_and_repaired(handoff_here, root, "rolled_back", *truth)


def test_a_file_that_is_no_database_is_named_and_replaced(handoff, root, database):
    truth = rows(database), (root / "HANDSHAKE.md").read_bytes()
    database.write_text("Not a database.\n" * 100)
    assert_found_and_repaired(handoff, root, "database_damaged", *truth)


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_folder_verifies_and_takes_writes(handoff_here, root, database, carry):
    there = root.with_name("elsewhere")
    carry(root, there)
    handoff_here("verify", cwd=there)
    handoff_here("claim", "From there", "--as", "claude", cwd=there)
    for folder in filter(lambda folder: folder.exists(), (root, there)):
        with Workspace.open(folder, agent="codex") as work:
            assert work.verify().intact
            work.claim("And again")
            assert work.verify().intact
            assert ("From there" in work.show().text) == (folder == there)


def test_with_no_anchor_verify_exits_5(handoff, database, tmp_path):
    assert "no anchor" in handoff("verify", exits=5, env={"HANDOFF_HOME": str(tmp_path / "other")}).stdout


def test_an_overwrite_exits_4_and_render_undoes_it(handoff, root, database):
    page = root / "HANDSHAKE.md"
    true = page.read_text()
    page.write_text(true.replace("Second", "Forged"))
    told = handoff("verify", exits=4).stdout
    assert told.startswith("HANDSHAKE.md was changed outside the ledger. The ledger itself is intact")
    assert "claude's claim" in told and "Second" in told and "Forged" in told and "handoff render" in told
    assert "handoff show" in handoff("render").stdout
    assert page.read_text() == true
    handoff("verify")
