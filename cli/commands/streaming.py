from typing import Any

import click

from cli.framework import TEXT, at_option, command, group, report, report_write, workspace
from handoff_ledger.actions.sessions import SessionActions
from handoff_ledger.display import clip

_ADD = 'handoff promote add freeze_clock.py --type script --target "all services" --why "Each fakes time its own way"'


@command("handoff beacon", "beacon")
@click.argument("which", metavar="[SESSION]", required=False)
@at_option
def beacon_command(which: str | None, at: str | None) -> None:
    """Print a beacon: a few lines to end each message with, which identify your session.

    A successor pastes it into `handoff resume -`, and gets this session's goal, last actions and open threads.
    """
    beacon = workspace(SessionActions).beacon(which, at=at)
    report(beacon.as_json(), beacon.text)


@group(_ADD, "promote")
def promote_command() -> None:
    """Track work from a session that should be reused elsewhere, such as a script or a pattern."""


@promote_command.command("add", epilog=_ADD)
@click.argument("item", type=TEXT)
@click.option("--type", type=click.Choice(["pattern", "script", "config", "spec"]), required=True, help="What it is.")
@click.option("--target", type=TEXT, required=True, help="Where it should go.")
@click.option("--why", type=TEXT, help="Why it belongs there.")
def add(**given: Any) -> None:
    """Add a pending promotion to your session's handoff."""
    report_write(workspace(SessionActions, writes=True).promote(**given))


@promote_command.command("complete", epilog="handoff promote complete 3fa91c02")
@click.argument("target", metavar="ID")
def complete(target: str) -> None:
    """Record that a promotion has been carried out."""
    report_write(workspace(SessionActions, writes=True).complete_promotion(target))


@promote_command.command("list", epilog="handoff promote list --all")
@click.option("--all", "include_complete", is_flag=True, help="Complete ones too.")
@at_option
def list_promotions(**given: Any) -> None:
    """List the pending promotions of all sessions."""
    found = workspace(SessionActions).promotions(**given)
    lines = (
        f"{p['id'][:8]}  {p['status']}  {p['type']}  {clip(p['item'], 20)} → {clip(p['target'], 10)}" for p in found
    )
    report(found, "\n".join(lines) or "No promotion is pending.")
