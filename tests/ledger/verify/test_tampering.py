"""Each tampering is named for its cause, and repair brings back the true events."""

import random

import pytest

from ledger.format.merkle import leaf_hash
from ledger.home import Home
from tests.ledger.copies import Copy

SWAP = "UPDATE events SET ({0}) = (SELECT {0} FROM was WHERE was.seq = 13 - events.seq) WHERE seq IN (6, 7)"

# The statements, the kinds of problem that they cause, and the seq of the first bad event.
STATEMENTS = {
    "body": ('UPDATE events SET body = \'{"text":"lie"}\' WHERE seq = 4', ["body_altered"], 4),
    "every body": ("UPDATE events SET body = '[]'", ["body_altered"], 0),
    "body that is not UTF-8": ("UPDATE events SET body = CAST(x'fffe' AS TEXT) WHERE seq = 4", ["body_altered"], 4),
    "body removed": ("UPDATE events SET body = NULL, salt = NULL WHERE seq = 4", ["body_missing"], 4),
    "body as a blob": ("UPDATE events SET body = CAST(body AS BLOB) WHERE seq = 4", ["index"], 4),
    "salt": ("UPDATE events SET salt = 7 WHERE seq = 4", ["body_altered"], 4),
    "actor column": ("UPDATE events SET actor = 'claude' WHERE seq = 4", ["index"], 4),
    "actor not UTF-8": ("UPDATE events SET actor = CAST(x'ff' AS TEXT) WHERE seq = 4", ["index"], 4),
    "time column": ("UPDATE events SET time = '2001-01-01T00:00:00.000Z' WHERE seq = 4", ["index"], 4),
    "type column": ("UPDATE events SET type = 'order' WHERE seq = 4", ["index"], 4),
    "session column": ("UPDATE events SET session = NULL WHERE seq = 4", ["index"], 4),
    "once column": ("UPDATE events SET once = NULL WHERE seq = 4", ["index"], 4),
    "chain column": ("UPDATE events SET chain = 'x' WHERE seq = 4", ["index"], 4),
    "id column": ("UPDATE events SET id = 'x' WHERE seq = 4", ["index"], 4),
    "first id column": ("UPDATE events SET id = x'00' WHERE seq = 0", ["index"], 0),
    "seq as text": ("UPDATE events SET seq = 'four' WHERE seq = 4", ["reordered"], 4),
    "clock column": ("UPDATE events SET clock = 100 WHERE seq = 4", ["reordered"], 4),
    "clock as a blob": ("UPDATE events SET clock = x'00' WHERE seq = 0", ["reordered"], 0),
    "actor in the note": ("UPDATE events SET note = replace(note, 'codex', 'claude') WHERE seq = 4", ["altered"], 4),
    "time in the note": ("UPDATE events SET note = replace(note, 'e\":\"2', 'e\":\"1') WHERE seq = 4", ["altered"], 4),
    "clock in the note": ("UPDATE events SET note = replace(note, 'k\":5', 'k\":1') WHERE seq = 4", ["altered"], 4),
    "first note": ("UPDATE events SET note = replace(note, 'e\":\"2', 'e\":\"1') WHERE seq = 0", ["altered"], 0),
    "enrolment's note": ("UPDATE events SET note = 'gone' WHERE seq = 3", ["altered"], 3),
    "newest note": ("UPDATE events SET note = CAST(x'ff00' AS TEXT) WHERE seq = 8", ["altered"], 8),
    "delete from the middle": ("DELETE FROM events WHERE seq = 5", ["missing"], 5),
    "delete an enrolment": ("DELETE FROM events WHERE seq = 3", ["missing"], 3),
    "delete the first": ("DELETE FROM events WHERE seq = 0", ["missing"], 0),
    "delete all": ("DELETE FROM events", ["database_damaged"], None),
    "swap places": (SWAP.format("seq, clock"), ["reordered"], 6),
    "swap seqs": (SWAP.format("seq"), ["reordered"], 6),
    "swap contents": (SWAP.format("note, body, salt"), ["reordered"], 6),
    "swap bodies": (SWAP.format("body, salt"), ["body_altered"], 6),
    "cut off the newest": ("DELETE FROM events WHERE seq > 4", ["truncated"], None),
    "cut with the checkpoint": (
        "DELETE FROM events WHERE seq > 6; DELETE FROM checkpoints",
        ["rolled_back", "checkpoint_missing"],
        None,
    ),
    "a row twice": (
        "INSERT INTO events SELECT 'x', chain, seq, clock, type, actor, time, session, once, note, body, salt "
        "FROM was WHERE seq = 4",
        ["index"],
        4,
    ),
    "attachment": ("UPDATE attachments SET data = x'00'", ["attachment_altered"], 5),
    "attachment removed": ("DELETE FROM attachments", ["attachment_missing"], 5),
    "attachment's event": ("UPDATE attachments SET event = 'x'", ["attachment_stray"], None),
    "stray attachment": ("INSERT INTO attachments VALUES ('a', 'b', x'00', x'00')", ["attachment_stray"], None),
    "checkpoint removed": ("DELETE FROM checkpoints", ["checkpoint_missing"], None),
    "checkpoint's size": ("UPDATE checkpoints SET size = 3", ["checkpoint"], None),
    "checkpoint's tip": ("UPDATE checkpoints SET tip = 'x'", ["checkpoint"], None),
    "checkpoint's note": ("UPDATE checkpoints SET note = 'x'", ["checkpoint"], None),
    "checkpoint forged": (
        "UPDATE checkpoints SET note = replace(note, char(10, 57, 10), char(10, 56, 10))",
        ["checkpoint"],
        None,
    ),
    "table dropped": ("DROP TABLE checkpoints", ["database_damaged"], None),
    "events dropped": ("DROP TABLE events", ["database_damaged"], None),
    "column renamed": ("ALTER TABLE checkpoints RENAME note TO words", ["database_damaged"], None),
}


def assert_recovered(copy, truth):
    recovery = copy.recover()
    assert (recovery.after.problems, recovery.after.remarks, recovery.lost) == ([], [], [])
    assert copy.lasting() == truth
    tip = copy.events()[-1]
    assert copy.say("and on we go").prev == tip.id
    assert copy.inspect().intact
    return recovery


@pytest.mark.parametrize("name", STATEMENTS)
def test_raw_sql_is_named_and_undone(story, name):
    statements, kinds, seq = STATEMENTS[name]
    truth, events = story.lasting(), story.events()
    with story.unguarded() as store:
        store.db.executescript(f"CREATE TEMP TABLE was AS SELECT * FROM events; {statements}")
    inspection = story.inspect()
    assert [problem.kind for problem in inspection.problems] == kinds
    assert story.inspect(quick=True) == inspection
    if seq is not None:
        assert (inspection.first_bad, inspection.trusted) == (events[seq].id, seq)
        assert inspection.trusted_through == events[seq].prev
        assert events[seq].id[:8] in inspection.problems[0].message
    damaged = story.database.read_bytes()
    assert (assert_recovered(story, truth).set_aside / "ledger.db").read_bytes() == damaged


@pytest.mark.parametrize("column", ["actor", "time"])
def test_the_message_names_the_column_that_was_changed(story, column):
    story.sql(f"UPDATE events SET {column} = 'x' WHERE seq = 4")
    assert story.inspect().problems[0].message.startswith(f"The {column} of event")


@pytest.mark.parametrize(("seq", "kinds"), [(4, ["signature", "missing"]), (8, ["signature"])])
def test_a_changed_note_with_its_id_put_right_fails_its_signature(story, seq, kinds):
    truth, event = story.lasting(), story.events()[seq]
    note = event.note.replace(b'"refs":{}', b'"refs":{"a":1}')
    story.sql("UPDATE events SET note = ?, id = ? WHERE seq = ?", note.decode(), leaf_hash(note).hex(), seq)
    assert story.kinds() == story.kinds(quick=True) == kinds
    assert_recovered(story, truth)


def test_an_older_copy_put_back_is_a_rollback(story):
    put_back = story.backup()
    story.say("later", attachments=[b"more"])
    story.say("later still", "gemini")
    truth = story.lasting()
    put_back()
    inspection = story.inspect()
    assert [problem.kind for problem in inspection.problems] == ["rolled_back"]
    assert "had 12 events, and has 9" in inspection.problems[0].message
    assert inspection.trusted == 9
    assert assert_recovered(story, truth).restored == 3


def test_a_rollback_is_found_after_a_move(story):
    put_back = story.backup()
    story.say()
    truth = story.lasting()
    put_back()
    moved = story.moved("elsewhere")
    assert moved.kinds() == ["rolled_back"]
    assert_recovered(moved, truth)


def test_a_copy_put_back_to_before_its_own_chain_is_a_rollback(story):
    second = story.copied("second")
    put_back = second.backup()
    second.say()
    truth = second.lasting()
    put_back()
    assert second.kinds() == ["rolled_back"]
    assert_recovered(second, truth)


def test_a_rollback_is_found_by_the_spare_copy_when_the_anchor_is_gone(story):
    put_back = story.backup()
    chain = story.say().chain
    truth = story.lasting()
    put_back()
    (story.spare_folder(chain) / "checkpoint").unlink()
    assert story.kinds() == ["rolled_back"]
    assert_recovered(story, truth)


@pytest.mark.parametrize("forged", [1, 2, 3])
def test_history_rewritten_with_the_real_keys_departs_from_its_anchor(story, forged):
    truth, tip = story.lasting(), story.events()[6]
    story.sql("DELETE FROM events WHERE seq > 6")
    story.sql("DELETE FROM checkpoints")
    for _ in range(forged):
        tip = story.forge(story.key("codex"), tip)
    assert story.kinds() == ["rolled_back" if forged == 1 else "rewritten"]
    plain = story.copied("plain").inspect()
    assert ([problem.kind for problem in plain.problems], plain.trusted) == (["rewritten"], 7)
    assert_recovered(story, truth)


def test_a_ledger_that_is_not_the_expected_one_is_named_on_any_machine(story, other_home):
    elsewhere = story.copied("elsewhere", other_home)
    assert elsewhere.kinds(expected_ledger=story.ledger) == []
    assert elsewhere.kinds(expected_ledger="0" * 64) == ["other_ledger"]


def test_events_grafted_from_another_ledger_are_foreign(story, tmp_path):
    truth, other = story.lasting(), Copy.found(tmp_path / "other", Home(tmp_path / "other-home"))
    other.say()
    story.take_from(other)
    assert story.kinds() == ["foreign"]
    assert_recovered(story, truth)


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda data: None, "database_missing"),
        (lambda data: b"", "database_damaged"),
        (lambda data: b"# Handshake\n" * 500, "database_damaged"),
        (lambda data: data[: len(data) // 2], "database_damaged"),
        (lambda data: data[:4096] + b"\xff" * 4096 + data[8192:], "database_damaged"),
        (lambda data: data.replace(b"CREATE TABLE", b"CREATE \xffABLE"), "database_damaged"),
    ],
    ids=["deleted", "empty", "text", "cut short", "a page overwritten", "schema"],
)
def test_a_ruined_file_is_named_and_rebuilt(story, spoil, kind):
    truth, ruined = story.lasting(), spoil(story.database.read_bytes())
    story.delete_database()
    if ruined is not None:
        story.database.write_bytes(ruined)
    assert story.kinds() == [kind]
    assert (assert_recovered(story, truth).set_aside is None) == (ruined is None)


def test_no_changed_byte_of_the_file_raises_or_passes_with_other_events(story):
    truth, sound, chance = story.lasting(), story.database.read_bytes(), random.Random(2)
    # Past the header, in which a higher schema version is refused rather than reported.
    used = [place for place, byte in enumerate(sound) if byte and place >= 100]
    caught = 0
    for place in chance.sample(used, 120):
        story.delete_database()
        story.database.write_bytes(
            sound[:place] + bytes([sound[place] ^ 1 << chance.randrange(8)]) + sound[place + 1 :]
        )
        if not story.inspect().intact:
            caught += 1
            assert story.recover().after.intact
        assert story.lasting() == truth
    assert caught > 40


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE heads SET clock = 50",
        "INSERT INTO heads VALUES (CAST(x'ff' AS TEXT), 1)",
        "UPDATE tree SET hash = zeroblob(32)",
        "INSERT INTO tree VALUES ('x', 4, 0, x'00')",
        "ALTER TABLE tree RENAME hash TO node",
    ],
)
def test_a_wrong_cache_row_is_a_problem_that_is_repaired_in_place(story, statement):
    with story.writing() as writer:
        for _ in range(10):
            writer.append("claude", "claim", {}, {})
    truth = story.lasting()
    story.sql(statement)
    inspection = story.inspect()
    assert ([problem.kind for problem in inspection.problems], inspection.trusted) == (["cache"], 19)
    assert assert_recovered(story, truth).set_aside is None
