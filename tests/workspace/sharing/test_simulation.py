import os
import random
from datetime import timedelta

import pytest

from tests.system.histories.driver import History, generated_files

ROUNDS = int(os.environ.get("SYNC_ROUNDS", "12"))
SEEDS = range(int(os.environ.get("SYNC_SEEDS", "1")))
SKEWS = [timedelta(days=-3), timedelta(hours=9), timedelta(minutes=-20), timedelta(days=40)]


@pytest.mark.parametrize("seed", SEEDS)
def test_five_copies_that_sync_in_any_order_end_with_the_same_bytes(
    operator, clock, join, folder_url, git_url, postgres_url, seed
):
    chance, urls = random.Random(seed), {"drive": folder_url, "hub": git_url, "fleet": postgres_url}
    for name, url in urls.items():
        operator.add_remote(name, url)
    assert operator.sync().complete
    copies = [operator]
    for number, skew in enumerate(SKEWS):
        names = chance.sample(sorted(urls), 1 + number % 2)
        work = join(f"copy-{number}", urls[names[0]], clock=lambda skew=skew: clock() + skew)
        for name in names[1:]:
            work.add_remote(name, urls[name])
        work.enrol("codex")
        assert work.sync().complete
        copies.append(work)
    operator.sync()
    for machine in operator.keys()["waiting"][1:]:
        operator.admit(machine["id"])

    # Every history has the same five agents, so each name writes on several machines.
    histories = [History(work, clock, seed * 10 + number) for number, work in enumerate(copies)]
    operator.sync()
    for _ in range(ROUNDS):
        history = chance.choice(histories)
        work = history.operator
        history.learn()
        for _ in range(chance.randint(2, 7)):
            history.step()
        history.close()
        reachable = [remote["name"] for remote in work.remotes() if chance.random() < 0.7]
        if reachable:
            synced = work.sync(*reachable)
            assert (synced.faults, synced.remarks) == ([], [])
    operator.admit(operator.keys()["waiting"][0]["id"])
    for work in (*copies[1:], operator, *copies[1:]):
        assert work.sync().complete

    events = {event["id"] for event in operator.log()}
    assert {event_id for history in histories for _, event_id, _ in history.made} <= events
    # Only what the histories typed into a file is rescued.
    assert [event for event in operator.log(type="backup") if "Mind gate" not in str(event["body"].get("typed"))] == []
    for work in copies:
        assert {event["id"] for event in work.log()} == events
        assert generated_files(work.root) == generated_files(operator.root)
        verdict = work.verify()
        assert verdict.exit_code == 0, verdict.text
