"""What an everyday call reads and writes does not grow with the ledger. SQLite's steps stand for the rows read."""

import os
import sqlite3
from collections import Counter
from datetime import UTC, datetime

import pytest

from handoff_ledger import Workspace
from projections import history
from projections.ranking import candidates
from projections.reports import resume, resume_relevant
from tests.system.histories.copies import copy_of, pull

AGENTS = ("claude", "codex", "gemini")
# A session is four events, two of them claims. The sizes differ by whole pages, so that the last page is as full.
SESSIONS = (150, 450)
# Reading one more row takes at least 3 steps, so even one row for each added session would be well over this.
SLACK = 200

CALLS = {
    "claim": lambda work, old: work.claim("The feed is late"),
    "retract": lambda work, old: work.retract(work.claim("The feed is early")),
    "resume": lambda work, old: work.resume(),
    "show": lambda work, old: work.show(),
    "show --at": lambda work, old: work.show(at=old),
    "show a page": lambda work, old: work.show(".handoff/sections/append-codex-1.md"),
    "log": lambda work, old: work.log(limit=20),
    "prove": lambda work, old: work.prove(old),
    "the stop hook": lambda work, old: work.owes_seam(),
}


def build(root, home, sessions):
    """Returns a late claim. The clock stands still, so that no entry goes stale."""
    root.mkdir()
    with Workspace.init(root, agent="claude", home=home, clock=now) as work, work.batch():
        seam = None
        for number in range(sessions):
            work.agent, work.session = AGENTS[number % len(AGENTS)], f"s{number:04}"
            if seam:
                work.ack(seam, understood="The cache", first_action="Warm it")
            claims = [work.claim(f"The cache is per process, run {number:04}") for _ in range(2)]
            seam = work.seam(goal="Warm the cache", stopped="Half way", next="Finish it", to="anyone")
            if number % 15 == 14:
                work.rollup()
    # After a write of very many files, the marker has forgotten the index, and the next write checks that once.
    with Workspace.open(root, agent="claude", session="last", home=home, clock=now) as work:
        work.claim("The feed is hourly")
    return claims[-1].id


def now():
    return datetime(2026, 3, 2, 9, tzinfo=UTC)


@pytest.fixture(scope="module")
def ledgers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat").resolve()
    home = folder / "home"
    return [(folder / str(size), home, build(folder / str(size), home, size)) for size in SESSIONS]


@pytest.fixture
def costs(ledgers, monkeypatch):
    """A call's steps and replaced files, on each ledger."""
    tally, connect, replace = Counter(), sqlite3.connect, os.replace

    def counting_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: tally.update(steps=1), 1)
        return connection

    # The ranking reads a fixed number of a word's entries. Lower it, so that even the shorter ledger has more.
    monkeypatch.setattr(resume_relevant, "_DEPTH", 100)
    monkeypatch.setattr(candidates, "_ROWS_COUNTED", 100)
    monkeypatch.setattr(sqlite3, "connect", counting_connect)
    monkeypatch.setattr(os, "replace", lambda *paths: (tally.update(files=1), replace(*paths)))

    def measure(call):
        for root, home, old in ledgers:
            tally.clear()
            with Workspace.open(root, agent="claude", session="last", home=home, clock=now) as work:
                call(work, old)
            yield tally.copy()

    return measure


@pytest.mark.parametrize("name", CALLS)
def test_a_call_reads_and_writes_no_more_on_a_ledger_three_times_as_long(costs, name):
    small, large = costs(CALLS[name])
    assert small["steps"] > 0
    assert large["steps"] <= small["steps"] + SLACK
    assert large["files"] == small["files"]
    assert small["files"] or name not in ("claim", "retract")


def test_the_measure_sees_a_call_that_does_grow(costs):
    small, large = costs(lambda work, old: work.log(type="seam"))
    assert large["steps"] > small["steps"] + SLACK


def test_a_long_absence_is_counted_only_so_far_and_says_so(claude, codex, monkeypatch):
    codex.resume()
    with claude.batch():
        for number in range(100):
            claude.claim(f"Run {number} failed")
    assert "+ more" not in codex.resume(record=False).text
    monkeypatch.setattr(resume, "_MOST_CHANGES_COUNTED", 80)
    told = codex.resume(record=False)
    changes = told["parts"]["changes"]
    assert len(changes["items"]) + changes["left_out"] <= 80
    assert f"(+{changes['left_out']}+ more: handoff diff" in told.text


def test_finding_what_a_copy_had_seen_grows_in_step_with_chains_that_interleave(operator):
    there = copy_of(operator, "there")
    with there:
        claims = {}
        for work in (operator, there):
            with work.batch():
                claims[work] = [work.claim(f"Run {number} failed") for number in range(240)]
        pull(operator, there)

    def steps(claim):
        tally = Counter()
        with operator._reading() as view:
            view.state.caches.set_progress_handler(lambda: tally.update(steps=1), 1)
            history.split(view.state, [claim.id])
        return tally["steps"]

    assert steps(claims[operator][-1]) < 4 * steps(claims[operator][80])
