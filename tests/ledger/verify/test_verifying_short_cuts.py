"""Verification's short cuts find exactly what the long way finds."""

import random
import sqlite3
from contextlib import closing

import pytest

from ledger.errors import Malformed
from ledger.format import canonical
from ledger.format.checkpoints import parse_checkpoint
from ledger.format.events import FORMAT_LINE, commit, parse_event
from ledger.format.merkle import leaf_hash
from ledger.store.ancestry import Lineage
from ledger.store.rows import INDEX_COLUMNS, Disordered
from ledger.verify import database, integrity
from ledger.verify.tree_digest import TreeDigest
from ledger.verify.usual import parse_quickly
from ledger.verify.verifier import Verifier

KNOWN = {("init", 1), ("enrol", 1), ("claim", 1)}
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \n\t\x00\x7f\xff-.09aAeZ_=+/'),
    *(b"", b"00", b".0", b"null", b"true", b"9" * 16, b"\\u0061", b"\\n", "é".encode(), b"},{", b'"a":1,', b'"z":{},'),
]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


def variants(chance, tip, ledger):
    """Headers and bodies that could follow `tip`, most of them one small step from being valid."""
    earlier, other = tip.prev, "ab" * 32
    choices = {
        "actor": ["codex", "gemini", "machine", "operator"],
        "attachments": [[], [other]],
        "chain": ["ab" * 16],
        "clock": [tip.clock, tip.clock + 2],
        "colour": ["red"],
        "ledger": [None, other],
        "once": [other, other.upper(), None],
        "prev": [earlier, other, None],
        "refs": [{"a": "b"}, {"a": [1, None], "seen": []}, {"a": 'é\n"'}, {"a": {}, "seen": []}, nested(30), []],
        "seen": [[earlier], [tip.id]],
        "seq": [tip.seq, tip.seq + 2],
        "session": ["s:1", "", "-", "s" * 81],
        "time": ["2024-02-29T00:00:00.000Z", "2026-02-29T00:00:00.000Z", "2026-01-01T00:00:60.000Z"],
        "type": ["init", "chain", "enrol", "redaction", "revocation", "repair", "Claim"],
        "v": [0, 2, True],
    }

    def splintered(data):
        place = chance.randrange(len(data))
        return data[:place] + chance.choice(SPLINTERS) + data[place + chance.randrange(2) :]

    while True:
        body = chance.choice([b"{}", b'{"text":"a b"}', b'{"a":1,"b":["c"]}'])
        body = splintered(body) if chance.random() < 0.15 else body
        header = {**tip.header, "actor": "claude", "clock": tip.clock + 1, "seq": tip.seq + 1, "prev": tip.id}
        header |= {"body": commit(bytes(16), body), "ledger": ledger}
        for name in chance.sample(sorted(choices), chance.randrange(3)):
            header[name] = chance.choice(choices[name])
        text = FORMAT_LINE + canonical.encode(header) + b"\n"
        if chance.random() < 0.5:
            text = text.replace(canonical.encode(nested(30)), canonical.encode(nested(31)))
        yield (splintered(text) if chance.random() < 0.4 else text), body, splintered


def outcome(events, checkpoints, last, *, short):
    verifier, took = Verifier(events[0].id, checkpoints, known=KNOWN), False
    for note, body, salt in [*((event.note, event.body, event.salt) for event in events), last, last]:
        if short and verifier.add_if_usual(note, body, salt):
            took = note == last[0]
        else:
            verifier.add(note, body, salt, lambda commitment: (commitment, None, None))
    verifier.finish()
    names = ("signers", "unknown", "heads", "sizes", "forked", "damaged", "rejected", "erased", "_roots", "_newest")
    state = [getattr(verifier, name) for name in names]
    return took, (verifier.findings.problems(), verifier.tips(), vars(verifier.lineage)["_ids"], state)


def parsed(parse, note):
    try:
        event, parts = parse(note)
    except Malformed as error:
        return error.message
    return event.id, event.header, parts


def test_the_usual_lane_takes_only_what_the_long_way_takes_and_to_the_same_effect(copy):
    copy.say(actor="codex")
    copy.say()
    events, chance, taken = copy.events(), random.Random(1), 0
    keys = {name: copy.key(name) for name in ("claude", "codex")}
    with copy.reading() as store:
        checkpoints = [parse_checkpoint(note.encode()) for (note,) in store.db.execute("SELECT note FROM checkpoints")]
    made = variants(chance, events[-1], copy.ledger)
    for _ in range(1000):
        text, body, splintered = next(made)
        note = keys["codex" if chance.random() < 0.05 else "claude"].sign(text)
        if chance.random() < 0.15:
            note = text + splintered(note[len(text) :])
        last = (note, body, chance.choice([bytes(16)] * 20 + [None, bytes(15)]))
        took, found = outcome(events, checkpoints, last, short=True)
        assert found == outcome(events, checkpoints, last, short=False)[1], last
        assert parsed(parse_quickly, note) == parsed(parse_event, note)
        taken += took
    assert 100 < taken < 500


def test_the_usual_lane_takes_one_spelling_of_a_signature(copy):
    last = copy.say()
    for digit in b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=":
        note = last.note[:-3] + bytes([digit]) + b"=\n"
        took, _ = outcome(copy.events()[:-1], [], (note, last.body, last.salt), short=True)
        try:
            assert parse_event(note) and took
        except Malformed:
            assert not took


def the_long_way(copy, monkeypatch):
    def never(self, store):
        raise Disordered

    with monkeypatch.context() as patch:
        patch.setattr(database.OrderlyRows, "__init__", never)
        patch.setattr(TreeDigest, "is_stored_in", lambda *_: False)
        return copy.inspect(known=KNOWN)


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


def test_a_sound_ledger_takes_every_short_cut(braid, monkeypatch):
    expected, slow, check = the_long_way(braid, monkeypatch), [], database._check_row
    monkeypatch.setattr(database, "_check_row", lambda *given: slow.append(given) or check(*given))
    monkeypatch.delattr(database.EventRows, "__init__")
    monkeypatch.delattr(database.graph, "tree_is_true")
    assert braid.inspect(known=KNOWN) == expected and expected.intact
    assert len(slow) == 7  # init, chain, three enrolments, an attachment and the meeting


def test_one_pass_finds_what_two_do_in_changed_rows(braid, monkeypatch):
    put_back, chance = braid.backup(), random.Random(3)
    values = ["NULL", "CAST({0} AS BLOB)", "{0} || 'x'", "CAST(x'ff' AS TEXT)", "{0} + 1", "{0} - 1.5"]
    values.append("(SELECT {0} FROM {1} LIMIT 1 OFFSET 1)")
    columns = [("events", name) for name in (*INDEX_COLUMNS, "note", "body", "salt")]
    columns += [("tree", name) for name in ("chain", "level", "position", "hash")]
    for table, column in columns:
        for value in values:
            put_back()
            where = f"rowid = {chance.randrange(1, 53)}" if table == "events" else "level = 4"
            braid.sql(f"UPDATE OR IGNORE {table} SET {column} = {value.format(column, table)} WHERE {where}")
            assert braid.inspect(known=KNOWN) == the_long_way(braid, monkeypatch), (column, value, where)


def test_damage_is_named_alike_when_sqlite_checks_in_a_thread(story, monkeypatch):
    sound, chance, damaged = story.database.read_bytes(), random.Random(4), 0
    for place in chance.sample([place for place, byte in enumerate(sound) if byte and place >= 100], 80):
        story.delete_database()
        story.database.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        expected = story.inspect()
        with monkeypatch.context() as patch:
            patch.setattr(integrity, "_WORTH_A_THREAD", 0)
            assert story.inspect() == expected
        damaged += "database_damaged" in [problem.kind for problem in expected.problems]
    assert damaged > 10


def test_a_false_index_of_a_cache_table_is_found_by_the_thread(story, monkeypatch):
    monkeypatch.setattr(integrity, "_WORTH_A_THREAD", 0)
    with closing(sqlite3.connect(story.database)) as db:
        db.executescript(
            "CREATE TABLE cache (a, b); INSERT INTO cache VALUES (1, 2); CREATE INDEX cache_a ON cache (a);"
            "PRAGMA writable_schema = ON;"
            "UPDATE sqlite_master SET sql = replace(sql, '(a)', '(b)') WHERE name = 'cache_a'"
        )
    assert story.kinds() == ["database_damaged"]


@pytest.mark.parametrize("seed", range(5))
def test_a_lineage_in_runs_answers_as_a_plain_graph_does(seed):
    chance, lineage, places, prevs, ancestors = random.Random(seed), Lineage(), [], [], []
    # Ids that start alike share a bucket.
    leaves = [bytes([number % 3, 0, 0, 0]) + leaf_hash(b"%d" % number)[4:] for number in range(150)]
    for number, leaf in enumerate(leaves):
        prev = chance.choice([number - 1] * 6 + [chance.randrange(number), None]) if number else None
        seen = [chance.randrange(number)] if number and chance.random() < 0.1 else []
        seq, clock = (0, 1) if prev is None else (value + chance.choice([1] * 9 + [2**40]) for value in places[prev])
        assert lineage.find(leaf.hex()) is None and lineage.add(leaf, seq, clock, prev, seen) == number
        parents = seen if prev is None else [prev, *seen]
        assert lineage.parents(number) == parents
        places.append((seq, clock))
        prevs.append([number] if prev is None else [*prevs[prev], number])
        ancestors.append({number}.union(*(ancestors[parent] for parent in parents)))
    for number, leaf in enumerate(leaves):
        assert (lineage.find(leaf.hex()), lineage.leaf(number)) == (number, leaf)
        assert (lineage.seq(number), lineage.clock(number)) == places[number]
        assert list(lineage.line(number)) == prevs[number]
        pair = {number, chance.randrange(150)}
        assert list(lineage.with_ancestors(pair)) == [any(n in ancestors[one] for one in pair) for n in range(150)]
        assert list(lineage.with_descendants(pair)) == [bool(pair & its) for its in ancestors]
