import random
import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime

import pytest

from ledger.verify.database import read_anchors


def assert_clean(copy):
    inspection = copy.inspect()
    assert (inspection.problems, inspection.remarks, inspection.unanchored) == ([], [], 0)
    assert inspection.has_anchor
    assert inspection.trusted == inspection.events
    return inspection


def test_a_sound_ledger_is_counted(story):
    inspection = assert_clean(story)
    assert (inspection.ledger, inspection.events, inspection.first_bad) == (story.ledger, 9, None)
    assert inspection.signers == {"operator": 1, "machine": 2, "claude": 2, "codex": 4}
    assert inspection.trusted_through == story.events()[-1].id


def test_a_new_ledger_is_clean(copy):
    assert assert_clean(copy).events == 1


def test_a_moved_folder_is_clean(story):
    assert_clean(story.moved("elsewhere"))


def test_a_copy_may_fall_behind_its_original(story):
    second = story.copied("second")
    story.say()
    assert_clean(second)
    second.say()
    story.say()
    assert_clean(second)
    assert_clean(story)


def test_on_another_machine_there_is_no_anchor_until_it_writes(story, other_home):
    elsewhere = story.copied("elsewhere", other_home)
    inspection = elsewhere.inspect()
    assert (inspection.problems, inspection.has_anchor, inspection.unanchored) == ([], False, 9)
    assert not other_home.folder.exists()
    elsewhere.say()
    assert_clean(elsewhere)


def test_vacuum_and_a_clock_set_back_raise_no_alarm(story):
    story.sql("VACUUM")
    with story.writing(clock=lambda: datetime(1999, 1, 1, tzinfo=UTC)) as writer:
        writer.append("claude", "claim", {}, {})
    assert_clean(story)


@pytest.mark.parametrize("dropped", ["TABLE heads", "TABLE tree", "TRIGGER events_no_delete"])
def test_a_missing_cache_or_trigger_is_only_a_remark(story, dropped):
    with closing(sqlite3.connect(story.database)) as db:
        db.execute(f"DROP {dropped}")
    inspection = story.inspect()
    assert (inspection.problems, len(inspection.remarks)) == ([], 1)
    assert story.recover().set_aside is None
    assert_clean(story)


def test_a_snapshot_is_judged_by_the_anchors_read_before_it(story):
    second = story.copied("second")
    for copy in (story, second):
        anchors, events = read_anchors(copy.database, copy.home), len(copy.events())
        with copy.reading() as store:
            copy.say()
            inspection = copy.inspect(store=store, anchors=anchors)
            assert (inspection.problems, inspection.remarks, inspection.events) == ([], [], events)
            assert store.db.in_transaction


def test_there_is_no_alarm_during_writes(story):
    writers = [threading.Thread(target=lambda: [story.say() for _ in range(40)]) for _ in range(2)]
    for writer in writers:
        writer.start()
    found = []
    while any(writer.is_alive() for writer in writers):
        inspection = story.inspect()
        found += inspection.problems + inspection.remarks
    assert found == []
    assert assert_clean(story).events == 89


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_writes_copies_moves_and_merges_is_clean_and_can_be_restored(copy, other_home, seed):
    chance, copies = random.Random(seed), [copy]
    for step in range(30):
        place = chance.randrange(len(copies))
        one, action = copies[place], chance.choice(["write"] * 3 + ["copy", "move", "merge"])
        if action == "copy":
            copies.append(one.copied(f"copy{step}", chance.choice([copy.home, other_home])))
            copies[-1].say()
        elif action == "move":
            one = copies[place] = one.moved(f"moved{step}")
        elif action == "merge" and (other := chance.choice(copies)) is not one:
            one.take_from(other)
        one.say(actor=chance.choice(["claude", "codex"]), attachments=[b"bytes"] * chance.randrange(2))
    for one in copies:
        assert_clean(one)
        events = [(event.note, event.body) for event in one.events()]
        shutil.rmtree(one.database.parent)
        assert one.recover().lost == []
        assert [(event.note, event.body) for event in one.events()] == events
        assert_clean(one)
