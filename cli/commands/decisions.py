from typing import Any

import click

from cli.framework import TEXT, command, report_write, workspace
from handoff_ledger.actions.claims import ClaimActions


@command('handoff decide "Store cents" --because "floats round" --rejected Decimal "the till cannot read it"', "decide")
@click.argument("text", type=TEXT)
@click.option("--because", required=True, type=TEXT, help="The reason.")
@click.option(
    "--rejected",
    nargs=2,
    multiple=True,
    type=TEXT,
    metavar="ALTERNATIVE WHY",
    help="An alternative, and why you rejected it.",
)
@click.option("--witness", "witnesses", multiple=True, metavar="NAME", help="Who witnessed the decision.")
@click.option("--replaces", metavar="ID", help="The decision that this replaces: yours, or as operator anyone's.")
def decide_command(**given: Any) -> None:
    """Record a decision and its reason."""
    report_write(workspace(ClaimActions, writes=True).decide(**given))


@command('handoff gap "Why Sunday orders are capped at 40" --from gemini', "gap")
@click.argument("text", type=TEXT)
@click.option("--from", "source", required=True, type=TEXT, metavar="SOURCE", help="Where it could be recovered from.")
def gap_command(**given: Any) -> None:
    """Record a gap: information that is missing. It stays open until a claim --fills it."""
    report_write(workspace(ClaimActions, writes=True).gap(**given))


@command('handoff order "Never deploy between 03:00 and 06:00"', "order")
@click.argument("text", type=TEXT)
@click.option("--replaces", metavar="ID", help="The order that this one replaces.")
def order_command(**given: Any) -> None:
    """Give a standing order, as the operator. `retract` withdraws it."""
    report_write(workspace(ClaimActions, writes=True).order(**given))
