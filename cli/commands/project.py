from typing import Any

import click

from cli.framework import TEXT, at_option, command, report, report_write, workspace
from handoff_ledger.actions.project import ProjectActions
from handoff_ledger.display import one_line


@command('handoff agent --role "back end" --engine "Claude Code"', "agent")
@click.argument("name", required=False)
@click.option("--role", type=TEXT, help="What it does here.")
@click.option("--engine", type=TEXT, help="The host or model that it runs on.")
@click.option("--display", type=TEXT, help="A name to show beside its own.")
@at_option
def agent_command(name: str | None, at: str | None, **given: Any) -> None:
    """Set your line on the roster, or with no option list the roster. The operator may set anyone's."""
    if any(value is not None for value in given.values()):
        report_write(workspace(ProjectActions, writes=True).describe_agent(name, **given))
        return
    agents = [
        agent for agent in workspace(ProjectActions).agents(at=at) if name is None or agent["name"] == name.casefold()
    ]
    lines = [
        "  ".join(one_line(agent[field] or "—") for field in ("name", "role", "engine", "last_active"))
        for agent in agents
    ]
    report(agents, "\n".join(lines) or "No such agent has written yet. To join the roster: handoff agent --role ROLE")


@command("handoff set stale-days 14", "set")
@click.argument("name", type=click.Choice(["name", "about", "operator", "stale-days"]))
@click.argument("value", type=TEXT)
def set_command(name: str, value: str) -> None:
    """Change a setting, as the operator: the project's name, what it is about, who the operator is, or stale-days."""
    report_write(workspace(ProjectActions, writes=True).set(name, value))
