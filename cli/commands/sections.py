from typing import Any

import click

from cli.framework import TEXT, at_option, group, report, report_write, workspace
from handoff_ledger.actions.claims import ClaimActions

_why = click.option("--why", type=TEXT, help="The reason.")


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
