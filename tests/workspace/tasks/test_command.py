import json
import sys

import pytest

from tests.workspace.tasks import files


@pytest.fixture
def task(handoff, handoff_here, operator):
    """What runs a program of its own does so from a real process."""
    operator.add_task("Add the table")

    def run(*arguments, **options):
        return (handoff if "--run" in arguments else handoff_here)("task", *arguments, "--as", "claude", **options)

    return run


@pytest.mark.parametrize(
    ("command", "outcome"), [("echo broken && exit 7", "exit 7"), ("sleep 600", "stopped after 1 s")]
)
def test_a_command_that_fails_or_hangs_is_a_recorded_failed_attempt(task, operator, root, command, outcome):
    done = task("done", "task-1", "--run", command, "--timeout", 1, exits=1)
    assert "1 of 3 attempts failed" in done.stderr and outcome in done.stderr
    assert operator.show(done.stdout.strip())["type"] == "task-fail"
    assert outcome in files.under(root, "progress.md", "Verification History")


def test_a_command_that_prints_100_mb_leaves_its_head_and_tail(task, root):
    script = "print('first'); [print('many words ' * 10_000) for _ in range(1000)]; print('last')"
    task("done", "task-1", "--run", f'"{sys.executable}" -c "{script}"')
    evidence = files.listed(root)["task-1"]["evidence"]
    assert "\nfirst\n" in evidence and evidence.endswith("last") and "cut from 110,00" in evidence
    assert len(evidence) < 5000


def test_a_task_goes_by_its_number_or_by_an_event_id(task):
    added = json.loads(task("add", "Send it", "--id", "Task-7", "--json").stdout)
    assert added["task"]["id"] == "task-7"
    later = json.loads(task("add", "Link it", "--after", added["id"][:8], "--json").stdout)["task"]
    assert (later["id"], later["dependencies"]) == ("task-8", ["task-7"])
    then = json.loads(task("list", "--at", added["id"], "--json").stdout)["tasks"]
    assert [(one["id"], one["ready"]) for one in then] == [("task-1", True), ("task-7", True)]


def test_bad_input_gets_its_cause_and_records_nothing(task, operator):
    claim = operator.claim("Not a task")
    for arguments, cause in [
        (["add", " "], "is empty"),
        (["add", "x", "--id", "task-1"], "already a task-1"),
        (["add", "x", "--id", "seven"], "not a task's id"),
        (["add", "x", "--after", "task-9"], "no task"),
        (["start", claim.id], "is not a task"),
        (["done", "--evidence", "x"], "holds no task"),
        (["done", "task-1"], "only with evidence"),
        (["fail", "task-1"], "says what went wrong"),
        (["depend", "task-1", "--on", "task-1"], "cycle"),
    ]:
        assert cause in task(*arguments, exits=1).stderr
    assert operator.log(limit=1)[0]["id"] == claim.id


def test_numbering_goes_on_after_the_greatest_number(claude):
    claude.add_task("Last", id="task-999999999")
    assert claude.add_task("Next").task["id"] == "task-1"
