from typing import Any

import click

from cli.framework import TEXT, at_option, evidence_options, group, report, report_write, workspace
from cli.output import remark
from handoff_ledger.actions.tasks import TaskActions, TaskRecorded

_optional_task = click.argument("task", metavar="[TASK]", required=False)


@group('handoff task add "Add the schedule table" --verify "pytest tests/test_schedule.py"', "task")
def task_command() -> None:
    """Work through a list of tasks, each done only with evidence."""


@task_command.command("add", epilog='handoff task add "Send the digest" --after task-2 --verify "pytest -k digest"')
@click.argument("name", type=TEXT)
@click.option("--id", metavar="task-N", help="Default: the next free number.")
@click.option("--feature", type=TEXT, help="What the run is for. A new one after a finished run starts a new run.")
@click.option("--description", type=TEXT, help="What is to be done.")
@click.option("--file", "files", metavar="PATH", multiple=True, help="A file that it will change.")
@click.option("--depends-on", "--after", "depends_on", metavar="TASK", multiple=True, help="A task that it waits for.")
@click.option("--verify", metavar="CMD", help="The command that shows it is done. It is stored, and never run.")
def add(**given: Any) -> None:
    """Add a task."""
    _report(workspace(TaskActions, writes=True).add_task(**given))


@task_command.command("start", epilog="handoff task start task-3")
@_optional_task
def start(task: str | None) -> None:
    """Start a task. By default, the next one that is ready."""
    _report(workspace(TaskActions, writes=True).start_task(task))


@task_command.command("done", epilog='handoff task done task-3 --run "pytest -k digest"')
@_optional_task
@evidence_options
@click.option("--note", type=TEXT, help="What you did in this attempt.")
def done(**given: Any) -> None:
    """Finish a task. By default, the one that you hold.

    It needs --run or --evidence. A command that fails or hangs is recorded as a failed attempt, and the exit status
    is 1.
    """
    recorded = workspace(TaskActions, writes=True).finish_task(**given)
    _report(recorded)
    if recorded.failed:
        click.get_current_context().exit(1)


@task_command.command("fail", epilog='handoff task fail task-3 --why "Comparing in UTC broke two other tests"')
@_optional_task
@click.option("--why", type=TEXT, help="What you tried, and what went wrong.")
@click.option("--fix", type=TEXT, help="What you recommend trying next.")
@evidence_options
def fail(**given: Any) -> None:
    """Record a failed attempt. The third makes the task stuck.

    On a task that is stuck already, this adds to the stuck report.
    """
    _report(workspace(TaskActions, writes=True).fail_task(**given))


@task_command.command("skip", epilog='handoff task skip task-4 --why "Not in this release"')
@click.argument("task")
@click.option("--why", required=True, type=TEXT, help="The reason.")
def skip(**given: Any) -> None:
    """Give up a task. Those that depend on it no longer wait."""
    _report(workspace(TaskActions, writes=True).skip_task(**given))


@task_command.command("reopen", epilog="handoff task reopen task-3")
@click.argument("task")
@click.option("--why", type=TEXT, help="What has changed.")
def reopen(**given: Any) -> None:
    """Make a stuck or skipped task pending, or hand back yours. The operator may reopen a done one."""
    _report(workspace(TaskActions, writes=True).reopen_task(**given))


@task_command.command("depend", epilog="handoff task depend task-5 --on task-3")
@click.argument("task")
@click.option("--on", required=True, metavar="TASK", multiple=True, help="A task that it waits for.")
def depend(**given: Any) -> None:
    """Make a task wait for another. A cycle is refused."""
    _report(workspace(TaskActions, writes=True).add_task_dependency(**given))


@task_command.command("list", epilog="handoff task list --at yesterday")
@click.option("--all", "include_earlier", is_flag=True, help="Those of earlier runs too.")
@at_option
def list_tasks(**given: Any) -> None:
    """List the tasks of the current run."""
    shown = workspace(TaskActions).tasks(**given)
    report(shown.as_json(), shown.text)


def _report(recorded: TaskRecorded) -> None:
    report_write(recorded)
    if recorded.message:
        remark(recorded.message)
