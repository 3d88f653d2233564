"""Each of the writer's short cuts gives what the long way gives."""

import random
from contextlib import closing

import pytest

from ledger.errors import Unavailable
from ledger.spare import mirror, spare_end
from ledger.spare.files import BATCH, FolderRemote
from ledger.spare.spare_match import left_to_check
from ledger.store import database
from ledger.writing.writer import Writer

PIECES = ['"', "\\", "\n", "\t", "\0", "\x7f", "%b", "—", "\u2028", "🌊", "attachments", '"}\n{"seq":', "tide"]


def awkward(source):
    return "".join(source.choices(PIECES, k=source.randrange(8)))


def files_of(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_spare_copy_written_from_memory_is_the_one_pushed_from_the_database(copy, tmp_path, monkeypatch):
    source, push = random.Random(0), FolderRemote.push
    monkeypatch.delattr(FolderRemote, "push")
    with closing(database.Store.for_writing(copy.database)) as kept:
        writer = Writer(kept, copy.home)
        for size in (3, 4, BATCH - 1, BATCH, BATCH + 1, 2 * BATCH + 5):
            writer.begin()
            while writer.append("claude", "claim", {"text": awkward(source)}, {"a": awkward(source)}).seq < size - 1:
                pass
            writer.commit()
        push(FolderRemote(tmp_path / "pushed"), kept, *kept.checkpoints(writer.chain))
        assert files_of(copy.spare_folder()) == files_of(tmp_path / "pushed")
        assert left_to_check(kept, copy.home.spare(copy.ledger), writer.chain, 0, BATCH) is not None


def test_a_transaction_too_large_to_hold_reaches_the_spare_copy(story, monkeypatch):
    monkeypatch.setattr(spare_end, "_MOST_BYTES_HELD", 1000)
    with story.writing() as writer:
        for _ in range(4):
            writer.append("claude", "claim", {}, {})
    found = story.inspect()
    assert (found.problems, found.remarks, found.unanchored) == ([], [], 0)


def test_matching_the_spare_copy_in_bulk_finds_what_parsing_it_does(story, monkeypatch):
    source, chain = random.Random(0), story.say(attachments=[b"kept"]).chain
    files = sorted(files_of(story.spare_folder(chain)).items())
    with story.reading() as read:
        given = read, story.home.spare(story.ledger), chain, read.chain_size(chain)
        for name, true in files * 15:
            place, file = source.randrange(len(true)), story.spare_folder(chain) / name
            file.write_bytes(source.choice([true, true[:place], true[:place] + b"0" + true[place + 1 :], true * 2]))
            in_bulk = mirror.lacking(*given)
            with monkeypatch.context() as patched:
                patched.setattr("ledger.spare.spare_match.left_to_check", lambda *_: None)
                assert in_bulk == mirror.lacking(*given)
            file.write_bytes(true)


def test_a_short_id_allows_for_events_that_wait_to_be_inserted(story, monkeypatch):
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


def test_a_waiting_event_does_not_outlive_its_transaction(story):
    truth = story.lasting()
    with closing(database.Store.for_writing(story.database)) as kept:
        writer, connection = Writer(kept, story.home), kept.db
        writer.begin()
        writer.append("claude", "claim", {}, {})
        connection.execute("ROLLBACK")  # as SQLite does on a full disk
        with pytest.raises(Unavailable):
            writer.commit()
        writer.rollback()
        writer.begin()
        writer.commit()
    assert story.lasting() == truth
