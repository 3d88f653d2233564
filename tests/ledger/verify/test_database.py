"""A change to any column, and damage to the file, is reported."""

import random
import sqlite3
from contextlib import closing, suppress

import pytest

from ledger.errors import Malformed
from ledger.format.events import parse_event
from ledger.store.rows import INDEX_COLUMNS


@pytest.fixture
def braid(story):
    """Two chains that ran side by side, and then met."""
    second = story.copied("second")
    for copy in (story, second):
        with copy.writing() as writer:
            for _ in range(20):
                writer.append("claude", "claim", {"text": "words"}, {})
    story.take_from(second)
    story.say()
    return story


def test_every_change_to_a_column_is_found(braid):
    def rows():
        with braid.reading() as store:
            store.db.text_factory = lambda text: ("text", text)
            return [store.db.execute(f"SELECT * FROM {table}").fetchall() for table in ("events", "tree")]

    put_back, chance, sound = braid.backup(), random.Random(3), rows()
    values = ["NULL", "CAST({0} AS BLOB)", "{0} || 'x'", "CAST(x'ff' AS TEXT)", "{0} + 1", "{0} - 1.5"]
    values.append("(SELECT {0} FROM {1} LIMIT 1 OFFSET 1)")
    columns = [("events", name) for name in (*INDEX_COLUMNS, "note", "body", "salt")]
    columns += [("tree", name) for name in ("chain", "level", "position", "hash")]
    for table, column in columns:
        for value in values:
            put_back()
            where = f"rowid = {chance.randrange(1, 53)}" if table == "events" else "level = 4"
            braid.sql(f"UPDATE OR IGNORE {table} SET {column} = {value.format(column, table)} WHERE {where}")
            assert braid.inspect().intact == (rows() == sound), (column, value, where)


@pytest.mark.parametrize("clock", ["1", "clock - 3", "clock + 3", "1000", "'x'", "clock + 0.5"])
def test_a_row_with_a_changed_clock_is_the_only_fault_reported(braid, clock):
    braid.sql(f"UPDATE events SET clock = {clock} WHERE rowid = 20")
    assert braid.kinds() == ["reordered"]


def test_flipped_bits_are_reported_and_never_raised(story):
    sound, chance, damaged = story.database.read_bytes(), random.Random(4), 0
    for place in chance.sample([place for place, byte in enumerate(sound) if byte and place >= 100], 80):
        story.delete_database()
        story.database.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        damaged += "database_damaged" in story.kinds()
    assert damaged > 10


def test_a_false_index_of_a_cache_table_is_found(story):
    with closing(sqlite3.connect(story.database)) as db:
        db.executescript(
            "CREATE TABLE cache (a, b); INSERT INTO cache VALUES (1, 2); CREATE INDEX cache_a ON cache (a);"
            "PRAGMA writable_schema = ON;"
            "UPDATE sqlite_master SET sql = replace(sql, '(a)', '(b)') WHERE name = 'cache_a'"
        )
    assert story.kinds() == ["database_damaged"]


def test_a_signature_has_one_spelling(copy):
    last, accepted = copy.say(), b""
    for digit in b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=":
        with suppress(Malformed):
            parse_event(last.note[:-3] + bytes([digit]) + b"=\n")
            accepted += bytes([digit])
    assert accepted == b"AEIMQUYcgkosw048"  # the last digit has two spare bits, which must be zero
