import random
import sqlite3
from contextlib import closing

import pytest

from projections.state import lists, tables

NAMES = ("news", "shelf")
EVENTS = 120


def assert_same(stored, plain, chance):
    """`plain` maps each list's keys, in order, to the positions that added them."""
    for name, keys in plain.items():
        for limit in (0, 1, 3, None):
            after = chance.choice([0, chance.randrange(EVENTS)])
            later = [key for key in reversed(keys) if keys[key] > after]
            assert stored.newest(name, limit, after=after) == later[:limit]
            assert stored.count(name, after=after, most=limit) == len(later[:limit])
            assert stored.oldest(name, limit) == list(keys)[:limit]
        key = f"event {chance.randrange(EVENTS)}"
        assert stored.has(name, key) == (key in keys)


@pytest.mark.parametrize("seed", range(4))
def test_lists_answer_as_plain_ones_do_now_and_at_every_past_position(seed, monkeypatch):
    if seed % 2:  # as in a long ledger, where names share a hash and lists are not short
        monkeypatch.setattr(lists, "short_hash", lambda text: 0)
        monkeypatch.setattr(lists, "_SHORT", 2)
    chance, plain, pasts = random.Random(seed), {name: {} for name in NAMES}, {}
    with closing(sqlite3.connect(":memory:")) as db:
        tables.create(db)
        stored = lists.Lists(db, 0, newest=True)
        for position in range(1, EVENTS + 1):
            db.execute("INSERT INTO replay VALUES (?, ?, 0, '', 0, '')", (position, f"event {position}"))
            stored.begin_event(position, f"event {position}")
            for name, keys in plain.items():
                key = f"event {chance.choice([position, chance.randint(1, position)])}"
                keys.pop(key, None)
                if chance.random() < 0.6:
                    stored.move_to_end(name, key)
                    keys[key] = position
                else:
                    stored.remove(name, key)
            if chance.random() < 0.2 or position == EVENTS:
                lists.write(db, stored.take_changes())
            assert_same(stored, plain, chance)
            pasts[position] = {name: dict(keys) for name, keys in plain.items()}
        for position, past in pasts.items():
            then = lists.Lists(db, position, newest=False)
            assert_same(then, past, chance)
            first, last = sorted(chance.sample(range(1, EVENTS), 2))
            for name, keys in past.items():
                assert then.between(name, first, last) == [key for key in keys if first <= keys[key] <= last]
