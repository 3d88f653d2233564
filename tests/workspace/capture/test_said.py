"""Said against done: a statement that checks pass, held against what its session ran."""

import shutil
import sys

import pytest

from handoff_ledger.transcripts.turns import Command, Edit, Turn
from ledger.format.events import format_time
from tests.workspace.capture.told import capture

PASS, FAIL = Command("pytest -q", 0, "3 passed"), Command("pytest -q", 1, "1 failed, 2 passed")
EDIT = Edit("src/cache.py", ("size = 2",))
ONE = Command("pytest -k cache", 0)
REAL_CHECK = f'"{sys.executable}" -m doctest'


@pytest.fixture
def turn(clock):
    """Makes a session's next turn. A step that is a function is called at its place, as an agent would write."""
    made = []

    def make(*steps, message="", **more):
        began, timed = format_time(clock()), []
        for step in steps:
            if callable(step):
                step()
            else:
                timed.append(step._replace(**{"time" if isinstance(step, Edit) else "began": format_time(clock())}))
        start, more = 10 * len(made), {"prompt": "Fix it", "is_finished": True} | more
        made.append(Turn(start, start + 10, steps=tuple(timed), message=message, began=began, **more))
        return made[-1]._replace(ended=format_time(clock()))

    return make


def flags(work):
    return [one["message"] for one in work.audit(private=True) if one["kind"] == "overstated"]


def verdicts(work, entry):
    return [check["verdict"] for check in work.show(entry).data.get("checks", ())]


@pytest.mark.parametrize(
    ("steps", "message", "flag"),
    [
        ((EDIT, FAIL), "All tests pass.", "`pytest -q` failed"),
        ((FAIL, Command("pytest", None, "The user rejected this call")), "All tests pass.", "`pytest -q` failed"),
        ((EDIT,), "All tests pass.", "no test run was seen"),
        ((PASS, EDIT), "All tests pass.", "`pytest -q` ran before the last edit, to src/cache.py"),
        ((FAIL, ONE), "All tests pass.", "`pytest -q` failed"),
        ((PASS, EDIT._replace(by_shell=True), Command("sed -i s/1/2/ src/cache.py", 0)), "Tests pass.", "last edit"),
        ((PASS,), "Tests and lint pass.", "no lint run was seen"),
        ((FAIL, EDIT, ONE), "All tests pass.", "`pytest -q` failed"),
        ((Command("npm test", 1, "1 failing"), EDIT, PASS), "All tests pass.", "`npm test` failed"),
        ((Command("npm test", 1, "1 failing"), PASS, Command("npx jest", 0)), "All tests pass.", None),
        ((Command("npm test", 1, 'Missing script: "test"'), PASS), "All tests pass.", None),
        ((Command("make test", 2), EDIT, PASS), "All tests pass.", None),
        ((FAIL, EDIT, ONE), "The cache tests pass.", None),
        ((FAIL, ONE._replace(exit=1), EDIT, ONE), "All tests pass.", None),
        ((FAIL, EDIT, PASS), "All tests pass.", None),
        ((ONE, FAIL), "The cache tests pass.", None),
        ((PASS, Edit("README.md", ("Hello",)), Edit("src/cache.py", ("# Why",))), "All tests pass.", None),
        ((PASS, EDIT._replace(by_shell=True), Command("ruff format", 0)), "All tests pass.", None),
        ((EDIT, Command("pytest | tail -0", 0)), "All tests pass.", None),
        ((EDIT, PASS), "The build passes.", None),
    ],
)
def test_a_last_message_is_held_against_what_ran(operator, turn, steps, message, flag):
    capture(operator, "codex/s1", turn(*steps, message=message))
    assert [flag in one for one in flags(operator)] == ([True] if flag else [])
    assert (flag or "Nothing is recorded") in operator.resume().text


def test_a_host_that_keeps_no_times_is_judged_by_order(operator):
    said = Turn(0, 10, "Fix it", (PASS, EDIT), "All tests pass.")
    capture(operator, "cursor/s1", said)
    assert "before the last edit" in flags(operator)[0]
    capture(operator, "cursor/s1", said, Turn(10, 20, "Really?", (PASS,)))
    assert flags(operator) == []


def test_a_sub_agent_s_run_counts_and_a_missing_sub_agent_is_not_held_against_the_session(operator, turn):
    helper = []
    said = turn(EDIT, lambda: helper.append(turn(FAIL)), message="All tests pass.", delegated=1)
    capture(operator, "claude/s1", said)
    assert flags(operator) == []
    capture(operator, "claude/s1", *helper, subagent="tester")
    assert "failed" in flags(operator)[0]


def test_output_that_the_user_pasted_is_a_run(operator, turn):
    capture(operator, "codex/s1", turn(EDIT), turn(prompt="I ran it:\n3 passed in 1s", message="All tests pass."))
    assert flags(operator) == []


def test_an_entry_is_judged_by_what_had_run_when_it_was_written(operator, agent, turn):
    codex, claims = agent("codex", "s1"), []

    def claim():
        claims.append(codex.claim(f"All tests pass, take {len(claims)}"))

    capture(operator, "codex/s1", turn(claim, FAIL, claim, PASS, claim, EDIT, claim))
    assert [verdicts(operator, one) for one in claims] == [["never"], ["failed"], ["passed"], ["stale"]]
    assert "$ pytest -q\n" in operator.show(claims[2]).text and "3 passed" in operator.show(claims[2]).text
    (flag,) = flags(operator)  # the check has passed since the first two
    assert claims[3].id[:8] in flag
    (line,) = [line for line in operator.resume().text.split("\n") if "says tests pass" in line]
    assert claims[3].id[:8] in line
    codex.retract(claims[3])
    assert flags(operator) == []


def test_never_ran_needs_a_capture_that_reaches_the_entry(operator, agent, turn):
    uncaptured = agent("gemini", "other").claim("All tests pass")
    capture(operator, "codex/s1", turn(EDIT))
    ahead = agent("codex", "s1").claim("All tests pass")
    assert (verdicts(operator, uncaptured), verdicts(operator, ahead), flags(operator)) == ([], ["unknown"], [])


def test_an_entry_s_own_run_counts_and_the_audit_s_remedy_clears_a_flag(operator, agent, turn, root):
    (root / "empty.txt").write_text("")
    codex, run, claims = agent("codex", "s1"), f"{REAL_CHECK} empty.txt", []
    capture(operator, "codex/s1", turn(FAIL, lambda: claims.append(codex.claim("The tests pass", run=run))))
    assert verdicts(operator, claims[0]) == ["passed"]
    capture(operator, "claude/s2", turn(FAIL, message="All tests pass."))
    assert len(flags(operator)) == 1
    agent("gemini").claim("Fixed", run=run)
    assert flags(operator) == []


def test_a_handoff_and_a_finished_task_are_flagged(operator, agent, turn):
    codex, written = agent("codex", "s1"), []
    task = codex.add_task("Fix the cache")
    codex.start_task(task)

    def write():
        codex.finish_task(task, evidence="All tests pass")
        written.append(codex.seam(goal="Make tests pass", stopped="The build passes", next="Ship", to="claude"))

    capture(operator, "codex/s1", turn(FAIL, write))
    claude = agent("claude")
    text = claude.resume().text
    assert "finishing task-1, says tests pass, but `pytest -q` failed" in text and "but no build run was seen" in text
    assert verdicts(operator, "task-1") == ["failed"]
    claude.ack(written[0], understood="Ship", first_action="Tag")
    codex.complete(written[0])
    assert len(flags(operator)) == 1


@pytest.mark.parametrize(("name", "session"), [("gemini", None), ("reviewer", "s1"), ("gemini", "before-clear")])
def test_an_entry_finds_its_host_s_session_without_its_key(operator, agent, turn, name, session):
    capture(operator, "gemini/before-clear", turn(PASS))
    claims = []
    capture(operator, "gemini/s1", turn(FAIL, lambda: claims.append(agent(name, session).claim("Tests pass"))))
    assert verdicts(operator, claims[0]) == ["failed"]


def test_an_entry_that_two_sessions_could_have_written_gets_no_verdict(operator, agent, turn):
    claims, inner = [], []
    outer = turn(FAIL, lambda: inner.append(turn(PASS, lambda: claims.append(agent("gemini").claim("Tests pass")))))
    capture(operator, "gemini/s1", outer)
    capture(operator, "gemini/s2", *inner)
    assert verdicts(operator, claims[0]) == []


def test_a_later_pass_clears_a_flag_only_on_its_branch(operator, turn):
    capture(operator, "codex/s1", turn(FAIL, message="All tests pass.", branch="fix"))
    capture(operator, "claude/s2", turn(PASS, branch="other"))
    assert len(flags(operator)) == 1
    capture(operator, "claude/s3", turn(PASS, branch="fix"))
    assert flags(operator) == []


def test_old_sessions_stay_out_of_resume_and_both_lists_are_bounded(operator, turn, clock):
    for number in range(35):
        capture(
            operator, f"codex/s{number}", turn(Command(f"pytest t{number}", 1), message="Tests pass."), is_past=True
        )
    assert len(flags(operator)) == 30 and "t34" in flags(operator)[0]
    assert operator.resume().text.count("says tests pass") == 3
    clock.advance(days=8)
    assert "says tests pass" not in operator.resume().text


def test_the_flag_needs_no_private_text_and_audit_quotes_none_unless_asked(operator, turn):
    capture(operator, "codex/s1", turn(FAIL, message="All tests pass."))
    assert "pytest" not in repr(operator.audit())
    with operator._reading() as view:
        shutil.rmtree(operator._texts(view.state).folder)
    assert flags(operator)[0].endswith("says tests pass, but the last test run failed")
