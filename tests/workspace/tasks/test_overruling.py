"""What is done to a session from outside is told to that session, its agent and the operator."""

import pytest

from handoff_ledger.errors import Refused
from tests.system.histories.copies import copy_of, pull


@pytest.fixture
def holder(operator, agent):
    operator.add_task("Add the table")
    operator.add_task("Send the digest")
    work = agent("claude", "s1")
    work.start_task("task-1")
    work.update_session(threads=["Ask about the index"])
    return work


def overruled(operator):
    return [finding["message"] for finding in operator.audit() if finding["kind"] == "overruled"]


def assert_told(holder, operator, words):
    assert words in holder.resume().text
    assert words in " ".join(holder.note("Still here").warnings)
    assert holder.note("And again").warnings == [] and words not in holder.resume().text
    assert words in overruled(operator)[-1] and words in operator.status()["problems"][0]["message"]
    assert words in operator.resume().text
    assert overruled(operator) == operator.status()["problems"] == []


DEEDS = {
    "ended": lambda other: other.end_session("claude/s1"),
    "took task-1": lambda other: (other.end_session("claude/s1", reason="died"), other.start_task("task-1")),
    "skipped task-1": lambda other: (other.end_session("claude/s1"), other.skip_task("task-1", why="No")),
    "added a dependency to task-1": lambda other: other.add_task_dependency("task-1", on="task-2"),
    "merged": lambda other: other.merge_session("claude/s1", what="All"),
    "closed an open thread": lambda other: (
        other.start_session(parent="claude/s1"),
        other.update_session(close="index"),
    ),
}


@pytest.mark.parametrize("name", ["codex", "claude"])
@pytest.mark.parametrize("words", DEEDS)
def test_a_live_session_and_the_operator_are_each_told_once(holder, operator, agent, name, words):
    other = agent(name, "s2")
    DEEDS[words](other)
    other.resume()
    assert_told(holder, operator, words)


def test_a_task_that_the_operator_releases_is_told_to_its_holder_alone(holder, operator):
    operator.reopen_task("task-1")
    with pytest.raises(Refused, match=r"holds no task\. operator released task-1"):
        holder.finish_task(evidence="Seen")
    assert "operator released task-1" in holder.finish_task("task-1", run="echo passed").warnings[0]
    assert overruled(operator) == []


def test_an_agent_that_names_no_session_is_told_and_a_hook_does_not_use_up_the_news(operator, claude, codex):
    session = claude.note("Began").session
    codex.end_session(session)
    with pytest.raises(Refused, match=r"no open session\. codex ended your session"):
        claude.end_session()
    with operator.acting_as("claude", session) as hook:
        assert hook.automatic_seam("Compacted.", edits={"a.py": operator.clock()})
    assert "codex ended your session" in claude.note("Still here").warnings[0]
    assert "codex ended your session" in claude.resume().text


def test_a_session_that_really_died_troubles_the_operator_only_if_it_returns(holder, operator, codex, clock):
    clock.advance(hours=13)
    codex.start_task("task-1")
    assert overruled(operator) == []
    with pytest.raises(Refused, match=r"held by codex\. codex took task-1 from your session"):
        holder.finish_task("task-1", evidence="Seen")
    assert_told(holder, operator, "codex took task-1")


@pytest.mark.parametrize("successor", ["claude", "codex"])
def test_carrying_on_in_the_usual_way_is_reported_to_nobody(holder, operator, agent, successor):
    if successor == "codex":
        holder.end_session(reason="context_limit")
    work = agent(successor, "s2")
    recorded = [work.start_session(parent="claude/s1"), work.update_session(close="index")]
    recorded.append(work.finish_task("task-1", evidence="Seen"))
    assert overruled(operator) == [] and not any(one.warnings for one in recorded)
    assert "overruled" not in work.resume()["parts"]


@pytest.mark.parametrize("is_earlier", [True, False])
def test_an_end_on_another_machine_is_told_wherever_it_sorts(holder, operator, is_earlier):
    with copy_of(operator, "there") as copy, copy.acting_as("codex") as codex:
        with (holder if is_earlier else codex).batch() as late:
            for number in range(8):
                late.note(f"Step {number}")
        codex.end_session("claude/s1")
        holder.resume()
        pull(operator, codex)
    assert_told(holder, operator, "codex ended")


def test_both_sides_of_a_race_for_a_task_are_told(holder, operator):
    with copy_of(operator, "there") as copy, copy.acting_as("codex") as codex:
        holder.start_task("task-2")
        codex.note("Looking")
        codex.finish_task("task-2", evidence="Seen")
        pull(operator, codex)
        pull(codex, operator)
        assert "had no effect: task-2 is held by claude" in codex.note("Next").warnings[0]
    assert_told(holder, operator, "codex finished task-2")
