"""A name that a sync gives to two tasks."""

from contextlib import ExitStack

import pytest

from handoff_ledger.errors import Refused
from tests.system.histories.copies import copy_of, pull
from tests.workspace.tasks import files


@pytest.fixture
def machine(operator):
    """`machine("b", "codex", 4)` is another copy, whose next event sorts after that many others."""
    operator.add_task("Sketch")
    with ExitStack() as cleanup:

        def make(name, agent, delay):
            work = cleanup.enter_context(cleanup.enter_context(copy_of(operator, name)).acting_as(agent))
            with work.batch():
                for number in range(delay):
                    work.note(f"Step {number}")
            return work

        yield make


def merge(first, *others):
    for other in others:
        pull(first, other)
    for other in others:
        pull(other, first)


def done(work):
    return [task["name"] for task in work.tasks()["tasks"] if task["status"] == "done"]


@pytest.mark.parametrize("agents", [("claude", "codex", "gemini"), ("claude", "claude", "claude")])
def test_on_three_machines_each_maker_keeps_the_names_that_it_was_given(machine, agents):
    copies = [machine(name, agent, delay) for name, agent, delay in zip("abc", agents, (0, 5, 10), strict=True)]
    for work in copies:
        assert [work.add_task(f"{work.root.name}{n}").task["id"] for n in (2, 3)] == ["task-2", "task-3"]
        work.start_task("task-2")
    merge(*copies)
    for work in copies:
        for number in (2, 3):
            assert f"task-{number} can mean" in work.finish_task(f"task-{number}", evidence="Seen").warnings[0]
        assert done(work) == [f"{work.root.name}2", f"{work.root.name}3"]


@pytest.fixture
def clash(machine):
    claude, codex = machine("a", "claude", 0), machine("b", "codex", 5)
    schema, logo = claude.add_task("Schema"), codex.add_task("Logo")
    merge(claude, codex)
    return claude, codex, schema, logo


def test_a_maker_is_told_and_keeps_its_name_on_another_machine(clash):
    claude, codex, _, logo = clash
    assert f"your task {logo.short_id} is now task-3" in codex.resume().text
    assert "is now task-3" not in codex.resume().text
    with claude.acting_as("codex") as visitor:
        assert visitor.show("task-2")["id"] == logo.id and "can mean" in visitor.show("task-2").text
        assert visitor.add_task("Print", depends_on="task-2").task["dependencies"] == ["task-3"]
        visitor.skip_task("task-2", why="Later")
        visitor.reopen_task("task-2")
        assert visitor.finish_task("task-2", evidence="Seen").task["name"] == "Logo"


def test_a_third_agent_is_warned_and_cannot_finish_a_task_by_a_guess(clash):
    claude, _, schema, logo = clash
    with claude.acting_as("gemini") as gemini:
        with pytest.raises(Refused, match=f"task-2 can mean {schema.short_id} .* or {logo.short_id}"):
            gemini.finish_task("task-2", run="echo x > ran")
        assert not (gemini.root / "ran").exists()
        assert logo.short_id in gemini.start_task("task-2").warnings[0]
        assert gemini.finish_task("task-2", evidence="Seen").task["name"] == "Schema"


def test_printed_commands_name_both_tasks_by_id(clash):
    claude, codex, schema, logo = clash
    codex.skip_task("task-1", why="Later")
    assert f"handoff task start {schema.short_id}" in codex.resume().text
    assert f"made as task-2; call it {logo.short_id}] Logo" in codex.tasks().text
    assert f"handoff task done {schema.short_id}" in claude.start_task("task-2").message


def test_the_files_keep_the_numbers_that_a_release_renders(clash):
    claude, _, _, logo = clash
    claude.start_task("task-2")
    rendered = files.text(claude.root, "next-session.md")
    assert "handoff task done task-2" in rendered and logo.short_id not in rendered.rpartition("<!--")[0]


def test_a_program_that_finishes_each_task_by_the_name_that_start_returned_still_works(clash):
    _, codex, _, _ = clash
    with codex.batch():
        for _ in range(3):
            started = codex.start_task().task
            assert codex.finish_task(started["id"], evidence="Seen").task["event"] == started["event"]


def test_a_holder_keeps_the_name_that_a_task_had_between_two_syncs(machine):
    claude, codex, gemini = machine("a", "claude", 0), machine("b", "codex", 5), machine("c", "gemini", 10)
    for work in (claude, codex, gemini):
        work.add_task(work.root.name)
    pull(gemini, claude)
    assert gemini.start_task("task-3").task["name"] == "c"
    pull(gemini, codex)
    assert gemini.finish_task("task-3", evidence="Seen").task["name"] == "c"


def test_an_imported_task_that_gets_a_free_number_is_no_clash(machine, samples):
    claude, codex = machine("a", "claude", 0), machine("b", "codex", 5)
    (codex.root / "tasks.json").write_bytes((samples / "05-auto-execution/tasks.json").read_bytes())
    codex.import_files(["tasks.json"])
    assert "call it" not in codex.tasks().text and codex.start_task("task-1").warnings == []
    imported = codex.show("task-2")["id"]
    claude.add_task("Schema")
    pull(codex, claude)
    assert codex.show("task-2")["id"] == imported


def test_a_days_plain_name_ends_neither_of_two_sessions_that_had_it(machine):
    claude, codex = machine("a", "claude", 0), machine("b", "codex", 0)
    for work in (claude, codex):
        work.clock.advance(hours=15 * (work is claude))
        work.note("Began")
    name = codex.beacon()["handoff"]
    merge(claude, codex)
    with pytest.raises(Refused, match=r"could be any of: .*claude/"):
        codex.end_session(name)


@pytest.mark.parametrize("fate", ["waiting", "void"])
def test_the_name_of_a_task_that_is_not_in_effect_does_not_finish_another(operator, claude, codex, tmp_path, fate):
    codex.note("Began")
    with copy_of(operator, "there", home=tmp_path / "home" if fate == "waiting" else None) as copy:
        with copy.acting_as("codex") as there:
            logo = there.add_task("Logo")
        if fate == "void":
            operator.revoke_key("codex")
        claude.add_task("Schema")
        pull(operator, copy)
    with pytest.raises(Refused, match=f"{logo.short_id} by codex, which is not in effect"):
        codex.finish_task("task-1", evidence="Seen")
    assert claude.finish_task("task-1", evidence="Seen").task["name"] == "Schema"
