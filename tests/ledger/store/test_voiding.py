"""Voiding reads a whole ledger, so it must hold little for each event."""

import random
import tracemalloc

import pytest

from ledger.format.canonical import encode
from ledger.format.events import FORMAT_LINE, Event
from ledger.format.notes import Signer
from ledger.store import voiding

NAMES = ("operator", "machine", "claude", "codex")


def history(chance, size, chains):
    """Chains that see each other now and then, on which keys are enrolled, replaced and revoked. In replay order."""
    operator = Signer("operator")
    keys = [{**{name: Signer(name) for name in NAMES}, "operator": operator} for _ in range(chains)]
    events, tips = [], {}

    def add(chain, actor, kind, refs, seen=()):
        prev = tips.get(chain)
        header = {"actor": actor, "chain": f"{chain:032}", "clock": len(events) + 1, "prev": prev and prev.id}
        header |= {"ledger": events[0].id if events else None, "refs": refs, "seen": [one.id for one in seen]}
        header |= {"seq": prev.seq + 1 if prev else 0, "time": "", "type": kind, "v": 1}
        tips[chain] = Event(keys[chain][actor].sign(FORMAT_LINE + encode(header) + b"\n"), header, None, None)
        events.append(tips[chain])

    def key(chain, name):
        return str(keys[chain][name].verifier)

    add(0, "operator", "init", {"machine": key(0, "machine"), "operators": [key(0, "operator")]})
    for chain in range(1, chains):
        add(chain, "machine", "chain", {"machine": key(chain, "machine")}, events[:1])
    while len(events) < size:
        chain, agent, roll = chance.randrange(chains), chance.choice(NAMES[2:]), chance.randrange(size // 4)
        if roll < 3:
            keys[chain][agent] = Signer(agent)
            add(chain, "machine", "enrol", {"key": key(chain, agent)})
        elif roll < 4:
            add(chain, "operator", "revocation", {"key": key(chance.randrange(chains), chance.choice(NAMES[1:]))})
        else:
            add(chain, agent, "claim", {}, [tips[chance.randrange(chains)]] if roll < 8 else [])
    return events


def by_the_rule(events):
    """An event is void if a key that it rests on was revoked by an event that had not seen it."""
    past, keys, revoked, void = {}, {}, {}, set()
    for event in events:
        past[event.id] = {event.id}.union(*(past[parent] for parent in event.parents))
        if event.type == "revocation":
            revoked.setdefault(event.refs["key"], []).append(event.id)
    for event in events:
        if key := event.refs.get("machine") or (event.type == "enrol" and event.refs["key"]):
            keys[event.chain, key.partition("+")[0]] = key
        if (event.chain, event.actor) in keys:
            rests_on = keys[event.chain, event.actor], keys[event.chain, "machine"]
            if any(event.id not in past[by] for key in rests_on for by in revoked.get(key, ())):
                void.add(event.id)
    return void


def revocations(events):
    return [event.id for event in events if event.type == "revocation"]


def test_the_void_events_are_those_that_the_rule_names():
    found = 0
    for seed in range(20):
        events = history(random.Random(seed), 150, 1 + seed % 3)
        void = voiding.voided_among(events, revocations(events))
        assert void.keys() == by_the_rule(events)
        found += len(void)
    assert found > 100


@pytest.mark.parametrize("chains", [1, 3])
def test_little_is_held_for_each_event(chains):
    def peak(size):
        events = history(random.Random(0), size, chains)
        tracemalloc.start()
        try:
            voiding.voided_among(events, [])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # the first call also imports
    assert (peak(4000) - peak(1000)) / 3000 < 100
