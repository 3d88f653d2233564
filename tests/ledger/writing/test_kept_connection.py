"""A connection that is kept between writes refuses, and notices, all that a new one would."""

import os
from contextlib import closing

import pytest

from ledger.errors import Broken, Refused, Unavailable
from ledger.format.notes import Signer
from ledger.home import DatabasePlace, Loss
from ledger.keys.keyring import Keyring
from ledger.store import database
from ledger.store.database import Store
from ledger.writing.writer import Writer


@pytest.fixture
def store(story):
    with closing(Store.for_writing(story.database)) as store:
        yield store


@pytest.fixture
def say(story, store):
    def say(actor="claude", *, keep=True):
        writer = Writer(store, story.home)
        try:
            writer.begin()
            event = writer.append(actor, "claim", {"text": "warm"}, {})
            if keep:
                writer.commit()
            return event
        finally:
            writer.rollback()

    say()
    return say


def test_its_writes_verify_and_are_anchored(story, say):
    for actor in ("claude", "gemini", "gemini", "claude"):
        say(actor)
    found = story.inspect()
    assert (found.problems, found.remarks, found.unanchored, found.events) == ([], [], 0, 15)


def test_it_follows_another_connections_write(story, say):
    other = story.say()
    assert say().prev == other.id


def test_it_forgets_a_transaction_that_was_rolled_back(story, say):
    say("gemini", keep=False)
    say("gemini")
    assert story.kinds() == []


def test_it_enrols_a_key_that_was_replaced(story, say):
    key = Keyring(story.home.keys_folder(story.ledger)).replace(Signer("claude"))
    say()
    assert story.events()[-2].refs == {"key": str(key.verifier)}
    assert story.kinds() == []


@pytest.mark.parametrize("own_connection", [False, True])
def test_it_refuses_a_database_that_was_changed(story, store, say, own_connection):
    (store.db.execute if own_connection else story.sql)("DELETE FROM checkpoints")
    with pytest.raises(Broken, match="lost its checkpoint"):
        say()


def test_it_refuses_a_spare_copy_that_is_ahead(story, say):
    notes = story.home.spare(story.ledger).folder / say().chain / "0000000000.notes"
    notes.write_bytes(notes.read_bytes() + b'{"seq":11,"note":""}\n')
    with pytest.raises(Broken, match="rolled back"):
        say()


def test_a_hard_linked_backup_keeps_its_anchor(story, say, tmp_path):
    anchor = story.home.spare(story.ledger).folder / say().chain / "checkpoint"
    os.link(anchor, tmp_path / "backup")
    before = anchor.read_bytes()
    say()
    assert (tmp_path / "backup").read_bytes() == before != anchor.read_bytes()


@pytest.mark.parametrize("name", ["0000000000.notes", "0000000000.bodies", "checkpoint"])
@pytest.mark.parametrize("damage", [os.unlink, lambda file: os.truncate(file, file.stat().st_size - 20)])
def test_it_mends_a_spare_copy_that_was_cut(story, say, name, damage):
    damage(story.spare_folder(say().chain) / name)
    say()
    found = story.inspect()
    assert (found.problems, found.remarks, found.unanchored) == ([], [], 0)


def test_it_leaves_a_chain_that_repair_closed(story, say):
    last = say()
    story.home.record_loss(story.ledger, last.chain, Loss(last.seq + 1, last.seq + 2, ""))
    assert say().chain != last.chain


def test_it_keeps_its_chain_after_another_ledger_has_had_its_path(story, say):
    last = say()
    story.home.record(DatabasePlace(str(story.database), "a" * 64, "b" * 32))
    assert say().chain == last.chain
    assert [place.chain for place in story.home.places("a" * 64)] == ["b" * 32]


def test_it_opens_a_new_chain_for_a_new_machine_key(story, say):
    last = say()
    Keyring(story.home.keys_folder(story.ledger)).replace(Signer("machine"))
    assert say().chain != last.chain
    assert story.kinds() == []


def test_it_refuses_a_key_that_it_has_just_seen_revoked(story, store, say):
    writer = Writer(store, story.home)
    writer.begin()
    writer.append("operator", "revocation", {}, {"key": str(story.key("claude").verifier)})
    writer.commit()
    with pytest.raises(Refused, match="revoked"):
        say()


def test_a_short_id_allows_for_the_transactions_own_events(story, monkeypatch):
    monkeypatch.setattr(database, "SHORT_ID", 2)
    with story.writing() as writer:
        ids = [event.id for event in writer.store.in_order()]
        for _ in range(150):
            event = writer.append("claude", "claim", {}, {})
            unique = (event.id[:length] for length in range(2, 64, 2))
            assert writer.store.short_id(event.id) == next(
                prefix for prefix in unique if not any(other.startswith(prefix) for other in ids)
            )
            ids.append(event.id)
        assert [event.id for event in writer.store.in_order()] == ids


def test_an_event_does_not_outlive_its_transaction(story):
    truth = story.lasting()
    with closing(Store.for_writing(story.database)) as kept:
        writer, connection = Writer(kept, story.home), kept.db
        writer.begin()
        writer.append("claude", "claim", {}, {})
        connection.execute("ROLLBACK")  # as SQLite does on a full disk
        with pytest.raises(Unavailable):
            writer.append("claude", "claim", {}, {})
        with pytest.raises(Unavailable):
            writer.commit()
        writer.rollback()
        writer.begin()
        writer.commit()
    assert story.lasting() == truth
