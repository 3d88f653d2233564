import sqlite3
from contextlib import closing

import pytest

from ledger.store.database import Store
from projections import history as moments
from projections import replay
from projections.documents import catalog
from projections.state import tables
from projections.state.state import State
from tests.system.histories.copies import copy_of, pull
from tests.system.histories.driver import History, generated_files, seeds


def documents(state):
    return {name: catalog.render(state, name).data for name in catalog.names(state)}


def from_nothing(store, is_wanted):
    """The slow and obvious way to a past: replay just its events."""
    with closing(sqlite3.connect(":memory:")) as caches:
        tables.create(caches)
        state = State(store, caches, 0, newest=True)
        for event in filter(is_wanted, store.in_order()):
            replay.advance(state, event)
        return documents(state)


@pytest.mark.parametrize("seed", seeds(1))
def test_equal_sets_of_events_give_equal_bytes_and_every_past_is_its_own_events(operator, clock, tmp_path, seed):
    here = History(operator, clock, seed)
    for _ in range(15):
        here.step()
    here.close()
    there = History(copy_of(operator, "there"), clock, seed + 100)
    held = {}
    for _ in range(3):
        for history in (here, there):
            history.learn()
            for _ in range(12):
                history.step()
            history.close()
            held[history.operator.log(limit=1)[0]["id"]] = history.operator.show().text
        pull(operator, there.operator)
        pull(there.operator, operator)
        pull(operator, there.operator)
        assert generated_files(here.root) == generated_files(there.root)
        for history in (here, there):
            history.operator.start_session()
    there.close()
    assert operator.verify().status == "intact"
    for event_id, text in held.items():
        assert operator.show(at=event_id).text == text

    with closing(Store.for_reading(operator.layout.database)) as store:
        now, events, ancestry = moments.current(store), list(store.in_order()), {}
        for event in events:
            ancestry[event.id] = {event.id}.union(*(ancestry[parent] for parent in event.parents))
        for event in events[::6]:
            seen = ancestry[event.id]
            assert documents(moments.at_events(now, [event.id])) == from_nothing(store, lambda e, s=seen: e.id in s)
            chains = {events[0].chain} | {other.chain for other in events if other.time <= event.time}
            expected = from_nothing(
                store, lambda e, t=event.time, c=chains: e.time <= t or (e.seq == 0 and e.chain in c)
            )
            assert documents(moments.at_time(now, event.time)) == expected


def test_a_completion_stands_though_its_ack_lost_to_one_from_another_copy(operator, claude):
    seam = claude.seam(goal="g", stopped="s", next="run make", to="anyone")
    with copy_of(operator, "there") as there, there.acting_as("codex") as codex:
        with operator.acting_as("gemini") as gemini:
            gemini.ack(seam, understood="first", first_action="make")
        for name in ("x", "y", "z"):
            there.set("name", name)
        codex.ack(seam, understood="second", first_action="make")
        there.complete(seam)
        pull(operator, there)
    page = operator.show(f"seam/{seam.id}").text
    assert "status: CLOSED" in page and "received_by:: codex" in page
