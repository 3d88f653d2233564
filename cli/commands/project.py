from typing import Any

import click

from cli.framework import TEXT, at_option, command, group, report, report_write, workspace
from handoff_ledger.actions.claims import ClaimActions
from handoff_ledger.actions.project import ProjectActions
from handoff_ledger.display import one_line

_why = click.option("--why", type=TEXT, help="The reason.")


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


@group("handoff section prune 3fa91c02 9b1e77d0", "section")
def section_command() -> None:
    """Tidy the handshake: your own entries, or as the operator anyone's. History keeps it all."""


@section_command.command("list", epilog="handoff section list")
@at_option
def list_sections(at: str | None) -> None:
    """List the parts of the handshake. `handoff show NAME` prints one in full."""
    found = workspace(ClaimActions).sections(at=at)
    lines = [f"{part['entries']:>5}  {part['name']:<20} {part['section']}" for part in found]
    report(found, "\n".join(lines) or "The handshake has no entries yet.")


@section_command.command(epilog="handoff section move 3fa91c02 manifold")
@click.argument("target", metavar="ID")
@click.argument("section")
@_why
def move(**given: Any) -> None:
    """Move a claim to manifold, primer, genesis, manifest, roster, or its author's own."""
    report_write(workspace(ClaimActions, writes=True).move(**given))


@section_command.command(epilog="handoff section merge 3fa91c02 9b1e77d0")
@click.argument("keep")
@click.argument("duplicates", metavar="DUPLICATE...", nargs=-1, required=True)
@_why
def merge(**given: Any) -> None:
    """Keep one entry, and remove its duplicates from the handshake."""
    report_write(workspace(ClaimActions, writes=True).merge(**given))


@section_command.command(epilog='handoff section prune 3fa91c02 --why "That service is gone"')
@click.argument("targets", metavar="ID...", nargs=-1, required=True)
@_why
def prune(**given: Any) -> None:
    """Take entries out of the handshake."""
    report_write(workspace(ClaimActions, writes=True).prune(**given))
