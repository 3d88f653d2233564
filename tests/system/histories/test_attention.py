"""Over random histories: the list holds exactly what is open, its readers agree, and its commands clear it."""

import json
import re
import shlex
from contextlib import closing
from datetime import datetime

import pytest
from click.testing import CliRunner

from cli.app import handoff
from cli.viewer import page
from handoff_ledger import core
from projections.reports import attention
from projections.views import grounds
from tests.system.histories.actions import claims, decisions, seams, tasks, threads
from tests.system.histories.driver import AGENTS, History, seeds
from tests.system.histories.obligations import TOPICS, Obligations

ROUNDS, STEPS = 3, 20
OPENERS = (claims.claim, decisions.gap, threads.message, seams.seam, seams.ack, tasks.start_task, tasks.fail_task)
GROUND = "pins |pinned: |ran `|captured: |checked by |an imported file says so"
BLANKS = {'"…"': "checked", '"COMMAND"': "'exit 0'", "claim|contradiction|neither": "neither"}


@pytest.fixture
def run(root, clock, monkeypatch):
    """Runs a command in this process, on the test's clock."""
    monkeypatch.setattr(core, "datetime", type("OnTestClock", (datetime,), {"now": staticmethod(lambda zone: clock())}))

    def invoke(who, *arguments):
        done = CliRunner().invoke(handoff, ["-C", str(root), "--as", who, *arguments])
        assert done.exit_code == 0, (who, arguments, done.output, done.exception)
        return done.stdout

    return invoke


def check_the_list(operator):
    model = Obligations(operator.log())
    listed = [(one["topic"], one["id"], one["who"]) for one in operator.audit() if model.covers(one)]
    assert sorted(listed) == sorted(model.open())


def offers_again(operator, seam, resumed):
    """Whether a reader is told to take a handoff that it has declined."""
    has_declined = any(ack["refs"]["target"] == seam for ack in operator.log(type="ack", by=resumed["agent"]))
    return has_declined and f"handoff ack {seam[:8]}" in resumed.text


def check_the_readers(operator, run, reader):
    listed = json.loads(run(reader, "audit", "--json"))
    assert json.loads(run(reader, "status", "--json"))["attention"] == listed
    # The viewer words a captured command differently, since it withholds private text.
    assert [one | {"message": ""} for one in page.attention(operator)["findings"]] == [
        one | {"message": ""} for one in listed
    ]
    mine, screen = [one for one in listed if one["who"] == reader], run(reader, "status").splitlines()
    assert len(screen) <= 24 and ("nothing is waiting" in screen[0]) == (not listed)
    assert re.search(f": {len(mine) or 'nothing'} (things? )?(waits? for you|is waiting)", screen[0])
    with operator.acting_as(reader) as work:
        resumed = work.resume(budget=20_000, record=False)
    assert resumed["attention"] == [one for one in mine if one["kind"] != "typed-in"]
    assert not [one for one in listed if one["topic"] == "declined" and offers_again(operator, one["id"], resumed)]
    for one in mine:
        is_counted = resumed["parts"].get("attention", {}).get("left_out") and one["topic"] not in TOPICS
        assert is_counted or (one["id"][:8] if one["topic"] == "overruled" else one["command"]) in resumed.text


def check_the_grounds(operator):
    for event in operator.log():
        assert "verified" not in (event["shown_state"] or "") or re.search(GROUND, event["ground"])
    for text in (operator.resume(budget=20_000, record=False).text, operator.show().text):
        for line in text.splitlines():
            assert not re.search(r"\[[^]|]+ \| [\d-]+ \| (Σ.. )?(partly )?verified", line) or re.search(GROUND, line)


def follow(operator, run, finding):
    command = re.search(r"handoff (?!show)[^,]*", finding["command"])[0]
    if finding["command"].startswith("once no other session is active"):
        for session in (one for one in operator.sessions() if one["active"]):
            operator.end_session(session["key"], reason="died")
    for blank, filled in BLANKS.items():
        command = command.replace(blank, filled)
    run("newcomer" if finding["who"] == "anyone" else finding["who"], *shlex.split(command)[1:])
    left = [(one["topic"], one["id"], one["command"]) for one in operator.audit()]
    assert (finding["topic"], finding["id"], finding["command"]) not in left, finding


@pytest.mark.parametrize("seed", seeds(2))
def test_the_list_holds_what_is_open_and_each_command_clears_its_item(operator, clock, run, seed):
    with closing(History(operator, clock, seed, text=lambda source: f"Run {source.randrange(999)} failed")) as history:
        for _ in range(ROUNDS):
            for action in OPENERS:
                history.play(action)
            for _ in range(STEPS):
                history.step()
            check_the_list(operator)
            check_the_readers(operator, run, history.random.choice([*AGENTS, "operator"]))
        check_the_readers(operator, run, "operator")
        check_the_grounds(operator)
    followed = {"overlong", "no-cross-checks", "overstated"}  # their commands leave the id or the check to the reader
    while finding := next((one for one in operator.audit() if one["who"] and one["topic"] not in followed), None):
        follow(operator, run, finding)
        followed.add(finding["topic"])
    check_the_list(operator)


def test_the_checks_fail_if_an_item_is_lost_misdirected_or_shown_without_its_ground(
    operator, claude, codex, run, monkeypatch
):
    texts = {"goal": "Tides", "stopped": "Half way", "next": "Run tides.py"}
    codex.contradict(claude.claim("Metric"), "Feet")
    claude.claim("It builds", run="exit 0")
    claude.claim("It passes", run="exit 1")
    claude.message("Which gauge?", to="operator")
    claude.gap("Why 40", source="gemini")
    codex.ack(claude.seam(**texts, to="codex"), understood="No access", first_action="None", no=True)
    claude.seam(**texts, to="gemini")
    claude.add_task("Calibrate")
    claude.start_task()
    for _ in range(3):
        claude.fail_task("task-1", why="No gauge")
    assert {topic for topic, _, _ in Obligations(operator.log()).open()} == TOPICS
    check_the_list(operator), check_the_grounds(operator)
    check_the_readers(operator, run, "claude"), check_the_readers(operator, run, "codex")

    whole = attention.needs_attention
    for topic in TOPICS:
        for fault in ({"topic": "lost"}, {"who": "nobody"}):

            def faulty(look, topic=topic, fault=fault):
                return [one | fault if one["topic"] == topic else one for one in whole(look)]

            with monkeypatch.context() as patch, pytest.raises(AssertionError):
                patch.setattr(attention, "needs_attention", faulty)
                check_the_list(operator)
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr("projections.reports.resume.needs_attention", lambda look: [])
        check_the_readers(operator, run, "claude")
    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(grounds, "support", lambda state, entry: "")
        check_the_grounds(operator)
    for topic in sorted(TOPICS):
        follow(operator, run, next(one for one in operator.audit() if one["topic"] == topic))
