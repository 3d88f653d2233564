import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ledger.errors import Broken


def spare_file(copy, pattern):
    return next(copy.spare_folder().glob(f"*/{pattern}"))


def replace_in(file, old, new):
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


def test_repair_of_a_sound_ledger_changes_nothing(story):
    truth, recovery = story.lasting(), story.recover()
    assert (recovery.found, recovery.done, recovery.lost, recovery.set_aside) == ([], [], [], None)
    assert story.lasting() == truth


def test_another_copys_later_work_is_not_brought_in(story):
    second = story.copied("second")
    second.say()
    story.say("later")
    for copy in (story, second):
        events = [event.id for event in copy.events()]
        copy.delete_database()
        assert copy.recover().restored == len(events)
        assert [event.id for event in copy.events()] == events
        assert copy.inspect().intact


@pytest.mark.parametrize("table", ["heads", "checkpoints"])
def test_a_plain_copy_gets_back_what_it_held_and_no_more(story, table):
    second = story.copied("second")
    truth = second.lasting()
    story.say("later")
    second.sql("DELETE FROM events WHERE seq IN (4, 8)")
    second.sql(f"DELETE FROM {table}")
    assert second.recover().restored == 2
    assert second.lasting() == truth


def test_a_moved_folder_without_its_database_is_restored_by_the_ledgers_id(story):
    truth = story.lasting()
    story.delete_database()
    moved = story.moved("elsewhere")
    assert moved.recover(expected_ledger=story.ledger).after.intact
    assert moved.lasting() == truth


def test_damage_in_both_places_is_mended_from_each_other(story):
    truth = story.lasting()
    story.sql("DELETE FROM events WHERE seq = 6")
    replace_in(spare_file(story, "*.bodies"), b"second", b"forged")
    replace_in(spare_file(story, "*.notes"), b'"s1', b'"s2')
    recovery = story.recover()
    assert (recovery.restored, recovery.after.problems, recovery.after.remarks) == (1, [], [])
    assert story.lasting() == truth


SPARE_DAMAGE = {
    "body": lambda copy: replace_in(spare_file(copy, "*.bodies"), b"second", b"forged"),
    "note": lambda copy: replace_in(spare_file(copy, "*.notes"), b"codex", b"xedoc"),
    "notes deleted": lambda copy: spare_file(copy, "*.notes").unlink(),
    "attachment": lambda copy: spare_file(copy, "attachments/*").write_bytes(b"x"),
    "anchor": lambda copy: spare_file(copy, "checkpoint").write_bytes(b"x"),
    "anchor forged": lambda copy: replace_in(spare_file(copy, "checkpoint"), b"\n9\n", b"\n99\n"),
    "seq": lambda copy: replace_in(spare_file(copy, "*.notes"), b'{"seq":8', b'{"seq":80'),
    "all": lambda copy: shutil.rmtree(copy.spare_folder()),
}


@pytest.mark.parametrize("name", SPARE_DAMAGE)
def test_a_damaged_spare_copy_is_noticed_and_put_right(story, name):
    truth = story.lasting()
    SPARE_DAMAGE[name](story)
    inspection = story.inspect()
    assert inspection.remarks or not inspection.has_anchor or story.kinds() == ["spare"]
    assert inspection.trusted == 9
    recovery = story.recover()
    assert (recovery.set_aside, recovery.after.problems, recovery.after.remarks) == (None, [], [])
    story.delete_database()
    story.recover()
    assert story.lasting() == truth


def test_mending_the_spare_copy_from_a_copy_keeps_the_originals_later_work(story):
    second = story.copied("second")
    story.say("later")
    truth = story.lasting()
    replace_in(spare_file(story, "*.bodies"), b"second", b"forged")
    assert second.recover().after.remarks == []
    story.delete_database()
    story.recover()
    assert story.lasting() == truth


def test_what_can_be_read_of_a_corrupt_file_is_saved_without_a_spare_copy(copy):
    with copy.writing() as writer:
        for number in range(60):
            writer.append("claude", "claim", {"text": f"number {number}."}, {})
    data = copy.database.read_bytes()
    page = data.rindex(b"number 30.") // 4096 * 4096
    copy.delete_database()
    copy.database.write_bytes(data[:page] + bytes(4096) + data[page + 4096 :])
    notes = spare_file(copy, "*.notes")
    notes.write_bytes(b"".join(notes.read_bytes().splitlines(keepends=True)[22:42]))
    recovery = copy.recover()
    assert (recovery.after.events, recovery.lost) == (62, [])


@pytest.mark.parametrize("statement", ["DELETE FROM events WHERE seq = 6", "DELETE FROM events WHERE seq >= 6"])
@pytest.mark.parametrize("lost", ["*.notes", ""], ids=["with the anchor left", "with no anchor"])
def test_events_that_are_nowhere_close_the_chain_and_stay_on_record(story, statement, lost):
    chain = story.events()[0].chain
    story.sql(statement)
    spare_file(story, lost).unlink() if lost else shutil.rmtree(story.spare_folder())
    recovery = story.recover()
    assert recovery.lost == [f"Chain {chain[:8]} had at least 9 events, and only its first 6 could be verified."]
    assert (recovery.after.problems, recovery.after.events) == ([], 6)
    assert story.say().chain != chain
    inspection = story.inspect()
    assert (inspection.problems, inspection.unanchored) == ([], 0)
    assert [str(recovery.set_aside) in remark for remark in inspection.remarks] == [True]
    assert story.recover().set_aside is None


def test_a_body_that_is_nowhere_stays_reported_and_writes_go_on(story):
    shutil.rmtree(story.spare_folder())
    story.sql("UPDATE events SET body = '{}' WHERE seq = 4")
    recovery = story.recover()
    assert "was removed" in recovery.lost[0]
    story.say()
    assert story.kinds() == ["body_missing"]
    assert story.recover().set_aside is None
    assert len(story.events()) == 10


def test_a_rewrite_whose_true_events_are_gone_stays_reported_and_writes_go_on(story):
    tip = story.events()[7]
    story.sql("DELETE FROM events WHERE seq = 8")
    story.sql("DELETE FROM checkpoints")
    story.forge(story.key("codex"), tip)
    spare_file(story, "*.notes").unlink()
    anchor = spare_file(story, "checkpoint").read_bytes()
    story.recover()
    assert story.say().chain != tip.chain
    assert story.kinds() == ["rewritten"]
    assert (story.spare_folder(tip.chain) / "checkpoint").read_bytes() == anchor


def test_another_machines_cut_chain_stays_reported_and_writes_go_on(story, other_home):
    elsewhere = story.copied("elsewhere", other_home)
    elsewhere.sql("DELETE FROM events WHERE seq = 8")
    assert "had at least 9 events" in elsewhere.recover().lost[0]
    elsewhere.say()
    assert elsewhere.kinds() == ["checkpoint_missing"]


def test_with_no_first_event_anywhere_nothing_is_changed(story):
    shutil.rmtree(story.spare_folder())
    story.delete_database()
    story.database.write_bytes(b"ruined" * 100)
    with pytest.raises(Broken, match="Nothing was changed"):
        story.recover()
    assert story.database.read_bytes() == b"ruined" * 100
    assert not story.aside.exists()


def test_the_wal_is_set_aside_too_and_an_open_reader_keeps_its_snapshot(story):
    truth = story.lasting()
    with story.reading() as reader:
        story.sql("DELETE FROM events WHERE seq = 6")
        recovery = story.recover()
        assert len(list(reader.in_order())) == 9
    assert story.lasting() == truth
    with closing(sqlite3.connect(recovery.set_aside / "ledger.db")) as db:
        assert db.execute("SELECT count(*) FROM events").fetchone() == (8,)


KILLED_REPAIR = """
import os, signal, sys
from pathlib import Path
from ledger.home import Home
from ledger.repair.recovery import recover

database, steps = Path(sys.argv[1]), int(sys.argv[2])

def die_at_a_step(event, arguments):
    global steps
    if event in ("sqlite3.connect", "os.rename", "os.remove", "shutil.copyfile", "shutil.rmtree"):
        steps -= 1
        if steps == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(die_at_a_step)
recover(database, Home(), database.with_name("backups"))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("ruined", [False, True], ids=["swapped in a transaction", "swapped by renaming"])
def test_a_repair_that_is_killed_at_any_step_can_be_run_again(story, ruined):
    truth = story.lasting()
    for step in range(2, 100):
        story.sql("DELETE FROM events WHERE seq = 6")
        if ruined:
            story.database.write_bytes(b"ruined" * 1000)
        status = subprocess.run([sys.executable, "-c", KILLED_REPAIR, story.database, str(step)]).returncode
        assert story.recover().after.intact
        assert story.lasting() == truth
        if status != -signal.SIGKILL:
            break
    assert (status, step > 8) == (0, True)
