import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from ledger.errors import Broken, Refused
from ledger.format import merkle
from ledger.format.events import MAX_ATTACHMENT_BYTES, MAX_BODY_BYTES
from ledger.store import graph
from ledger.store.database import SCHEMA_VERSION, Store


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM events",
        "UPDATE events SET actor = 'x'",
        "UPDATE events SET body = '{}'",
        "UPDATE events SET body = NULL, salt = NULL, time = 'x'",
        "INSERT OR REPLACE INTO events SELECT * FROM events",
        "REPLACE INTO events (rowid, id, chain, seq, clock, type, actor, time, note) VALUES (1,1,1,1,1,1,1,1,1)",
        "UPDATE OR REPLACE events SET rowid = 1, body = NULL, salt = NULL WHERE seq = 4",
        "DELETE FROM attachments",
        "UPDATE attachments SET data = x'00'",
        "INSERT OR REPLACE INTO attachments SELECT * FROM attachments",
    ],
)
def test_the_triggers_refuse_an_accident(story, statement):
    with closing(sqlite3.connect(story.database)) as db, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        db.execute(statement)


def test_the_triggers_let_a_body_be_erased(story):
    with closing(sqlite3.connect(story.database)) as db:
        assert db.execute("UPDATE events SET body = NULL, salt = NULL WHERE seq = 4").rowcount == 1


def test_keys_are_private_and_outside_the_workspace(story):
    keys = list(story.home.keys_folder(story.ledger).iterdir())
    assert sorted(key.stem for key in keys) == ["claude", "codex", "machine", "operator"]
    assert {stat.S_IMODE(key.stat().st_mode) for key in keys} == {0o600}
    assert not any(b"PRIVATE+KEY" in file.read_bytes() for file in story.database.parent.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("actor", "event_type", "body", "attachments"),
    [
        ("../escape", "claim", {}, []),
        ("claude", "enrol", {}, []),
        ("claude", "claim", {"text": "x" * MAX_BODY_BYTES}, []),
        ("claude", "claim", {}, [bytes(MAX_ATTACHMENT_BYTES + 1)]),
    ],
    ids=["name", "key event", "body", "attachment"],
)
def test_a_refused_write_leaves_nothing(story, actor, event_type, body, attachments):
    truth = story.lasting()
    with pytest.raises(Refused), story.writing() as writer:
        writer.append(actor, event_type, body, {}, attachments=attachments)
    assert story.lasting() == truth


def test_no_write_builds_on_a_rolled_back_ledger(story):
    put_back = story.backup()
    story.say()
    put_back()
    with pytest.raises(Broken, match="rolled back"):
        story.say()


def test_a_fork_is_no_way_round_the_anchor(story):
    put_back = story.backup()
    story.say()
    put_back()
    story.forge(story.key("codex"), story.events()[6])
    with pytest.raises(Broken, match="rolled back"):
        story.say()


def test_no_write_builds_on_a_cut_ledger(story):
    story.sql("DELETE FROM events WHERE seq = 8")
    with pytest.raises(Broken, match="checkpoint"):
        story.say()


def test_no_write_builds_on_a_history_that_differs_from_its_anchor(story):
    story.sql("DELETE FROM events WHERE seq = 8")
    story.sql("DELETE FROM checkpoints")
    story.forge(story.key("codex"), story.events()[-1])
    with pytest.raises(Broken, match="differs from the anchor"):
        story.say()


@pytest.mark.parametrize(
    "statement", ["UPDATE heads SET clock = 50", "INSERT INTO heads VALUES (hex(zeroblob(32)), 3)"]
)
def test_a_wrong_heads_cache_is_never_signed_into_an_event(story, statement):
    story.sql(statement)
    story.say()
    assert story.kinds() == []


def test_a_copy_opens_a_chain_of_its_own_and_keeps_it(story):
    tip, second = story.events()[-1], story.copied("second")
    written = second.say()
    opener = second.events()[9]
    assert (opener.type, opener.seq, opener.parents, opener.chain) == ("chain", 0, [tip.id], written.chain)
    assert second.say().chain == written.chain != tip.chain
    assert story.say().prev == tip.id


def test_a_move_keeps_the_chain_and_only_one_of_two_copies_takes_it(story):
    tip, second = story.events()[-1], story.copied("second")
    assert story.moved("elsewhere").say().prev == tip.id
    assert second.say().chain != tip.chain


def test_a_machine_that_lost_its_home_folder_opens_a_new_chain(story):
    chain = story.events()[0].chain
    shutil.rmtree(story.home.folder)
    assert story.say().chain != chain
    assert story.kinds() == []
    with pytest.raises(Refused, match="operator's key"):
        story.say(actor="operator")


def test_two_chains_merge_by_seen(story):
    second = story.copied("second")
    ours, theirs = story.say(), second.say()
    story.take_from(second)
    merged = story.say()
    assert (merged.prev, merged.header["seen"], merged.clock) == (ours.id, [theirs.id], theirs.clock + 1)
    assert story.say().header["seen"] == []
    assert story.kinds() == []


@pytest.mark.parametrize("kind", ["notes", "bodies"])
def test_a_torn_line_in_the_spare_copy_is_written_again(story, kind):
    file = next(story.spare_folder().glob(f"*/*.{kind}"))
    file.write_bytes(file.read_bytes()[:-20])
    story.say()
    truth = story.lasting()
    story.delete_database()
    story.recover()
    assert story.lasting() == truth


def test_a_chain_longer_than_a_batch_is_proved_from_the_cache_and_restored(copy):
    for _ in range(2):
        with copy.writing() as writer:
            written = [writer.append("claude", "claim", {}, {}) for _ in range(520)][7]
    with copy.reading() as store:
        (checkpoint,) = store.checkpoints(written.chain)
        proof = merkle.prove_inclusion(written.seq, checkpoint.size, graph.subtrees(store, written.chain))
    assert merkle.check_inclusion(bytes.fromhex(written.id), written.seq, 1042, proof, checkpoint.root)
    copy.delete_database()
    assert copy.recover().restored == 1042


def test_a_write_finds_an_agents_key_without_reading_its_whole_chain(story):
    with story.writing() as writer:
        statements = []
        writer.store.db.set_trace_callback(statements.append)
        writer.enrol("claude")
        (lookup,) = [statement for statement in statements if "'enrol'" in statement]
        assert "idx_events_enrol" in writer.store.db.execute(f"EXPLAIN QUERY PLAN {lookup}").fetchone()[-1]


def test_migrations_can_run_again_when_their_record_is_lost(story):
    truth = story.lasting()
    with story.unguarded() as store:
        (record,) = store.db.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE '%migrations'")
        store.db.executescript(f"DROP TABLE {record[0]}; DROP INDEX idx_events_clock; PRAGMA user_version = 0")
    with closing(Store.for_writing(story.database)) as store:
        assert store.value("PRAGMA user_version") == SCHEMA_VERSION
        assert store.has_tables("idx_events_clock")
    assert story.lasting() == truth


def test_a_database_from_a_newer_release_is_neither_written_nor_repaired(story):
    story.sql(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    for action in (story.say, story.inspect, story.recover):
        with pytest.raises(Refused, match="newer release"):
            action()


WITHOUT_PRIVILEGE = """
import ctypes, os, sys
from pathlib import Path
from ledger.home import Home
from tests.ledger.copies import Copy

if os.geteuid() == 0:  # root ignores permission bits until it gives up its capabilities
    assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
copy = Copy(Path(sys.argv[1]), Home())
print(eval(sys.argv[2]))
"""


@contextmanager
def read_only(folder):
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


@pytest.fixture
def unprivileged(pytestconfig):
    if os.name != "posix" or (os.geteuid() == 0 and sys.platform != "linux"):
        pytest.skip("permission bits cannot be made to bite here")

    def run(copy, expression):
        command = [sys.executable, "-c", WITHOUT_PRIVILEGE, copy.folder, expression]
        done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


def test_a_write_succeeds_while_home_is_read_only_and_the_next_one_catches_up(story, unprivileged):
    with read_only(story.home.folder):
        assert unprivileged(story, "copy.say().seq, copy.say().seq") == "(9, 10)"
    inspection = story.inspect()
    assert (inspection.problems, inspection.unanchored) == ([], 2)
    story.say()
    assert story.inspect().unanchored == 0
    story.delete_database()
    assert story.recover().restored == 12


def test_a_copy_keeps_one_chain_while_home_is_read_only(story, unprivileged):
    second = story.copied("second")
    with read_only(story.home.folder):
        chains = {unprivileged(second, "copy.say().chain") for _ in range(2)}
    assert chains == {second.say().chain}
    assert second.inspect().unanchored == 0


def test_an_auditors_read_only_copy_verifies(story, unprivileged):
    second = story.copied("second")
    with read_only(second.folder):
        assert unprivileged(second, "copy.kinds(), copy.inspect().events") == "([], 9)"
