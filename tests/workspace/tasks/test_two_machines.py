import pytest

from tests.system.histories.copies import copy_of, pull
from tests.workspace.tasks import files


@pytest.fixture
def there(operator):
    operator.add_task("Add the table")
    operator.add_task("Send the digest")
    with copy_of(operator, "there") as copy, copy.acting_as("codex") as codex:
        yield codex


def delay(work):
    """Put what this copy does next late in replay order."""
    for number in range(12):
        work.note(f"Step {number}")


def merge(operator, there):
    pull(operator, there)
    pull(there, operator)
    assert files.text(operator.root, "tasks.json") == files.text(there.root, "tasks.json")
    files.assert_agree(operator.root)
    return files.listed(operator.root)


def test_of_two_tasks_with_one_number_the_later_gets_the_next_free_one(operator, there, claude):
    claude.add_task("Here")
    delay(there)
    there.finish_task(there.add_task("There"), evidence="Seen")
    told = [(label, task["name"], task["status"]) for label, task in merge(operator, there).items()]
    assert told[2:] == [("task-3", "Here", "pending"), ("task-4", "There", "done")]


@pytest.mark.parametrize("finisher_is_later", [True, False])
@pytest.mark.parametrize("rival", ["start", "stuck", "skip", "dependency"])
def test_a_late_event_never_undoes_a_finished_task(operator, there, claude, rival, finisher_is_later):
    delay(there if finisher_is_later else claude)
    there.finish_task("task-1", evidence="Seen")
    {
        "start": lambda: claude.start_task("task-1"),
        "stuck": lambda: [claude.fail_task("task-1", why="No") for _ in range(3)],
        "skip": lambda: (claude.skip_task("task-1", why="No"), claude.reopen_task("task-1")),
        "dependency": lambda: claude.add_task_dependency("task-1", on="task-2"),
    }[rival]()
    task = merge(operator, there)["task-1"]
    assert (task["status"], task["agent"]) == ("done", "codex")


def test_of_two_starts_one_holds_and_the_other_agent_is_told(operator, there, claude):
    claude.start_task("task-1")
    delay(there)
    there.start_task("task-1")
    assert merge(operator, there)["task-1"]["agent"] == "claude"
    assert "had no effect: task-1 is held by claude" in there.resume().text


def test_two_halves_of_a_cycle_do_not_make_one(operator, there, claude):
    claude.add_task_dependency("task-1", on="task-2")
    delay(there)
    there.add_task_dependency("task-2", on="task-1")
    assert [task["dependencies"] for task in merge(operator, there).values()] == [["task-2"], []]
