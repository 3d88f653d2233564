from typing import Any

import click

from cli.framework import TEXT, command, evidence_options, report_write, workspace
from handoff_ledger.actions.claims import ClaimActions


@command('handoff claim "The cache is per process" --file src/cache.py:10-14', "claim")
@click.argument("text", type=TEXT)
@click.option("--section", metavar="S", help="manifold, primer, genesis, manifest or roster. Default: your own.")
@evidence_options
@click.option("--based-on", metavar="ID", multiple=True, help="An entry that this claim depends on.")
@click.option("--replaces", metavar="ID", help="Your earlier claim that this one replaces.")
@click.option("--fills", metavar="GAP", help="The gap that this fills.")
def claim_command(**given: Any) -> None:
    """State a fact, with its evidence if you have any.

    It starts as reported. It is verified if --run succeeds or --file pins it.
    """
    report_write(workspace(ClaimActions, writes=True).claim(**given))


@command('handoff confirm 3fa91c02 --run "pytest tests/test_cache.py"', "confirm")
@click.argument("target", metavar="ID")
@evidence_options
@click.option("--partly", is_flag=True, help="Only some of it holds.")
def confirm_command(**given: Any) -> None:
    """Verify a claim against evidence.

    Typed evidence verifies only another agent's claim: your own needs --run or --file. The operator needs none, and
    by confirming an import puts its orders and resolutions into effect.

    Given a rescue's id, it adopts the words that were typed into a generated file, as a claim of your own. Given a
    task that was finished without its own check, the operator accepts it.
    """
    report_write(workspace(ClaimActions, writes=True).confirm(**given))


@command("handoff retract 3fa91c02", "retract")
@click.argument("target", metavar="ID")
@click.option("--why", type=TEXT, help="The reason.")
def retract_command(**given: Any) -> None:
    """Withdraw an entry of your own. Its text stays in history.

    Given a rescue's id, the operator dismisses the words that were typed into a generated file.
    """
    report_write(workspace(ClaimActions, writes=True).retract(**given))


@command('handoff contradict 3fa91c02 "Two workers returned the same stale row"', "contradict")
@click.argument("target", metavar="ID")
@click.argument("text", type=TEXT)
@evidence_options
def contradict_command(**given: Any) -> None:
    """Dispute anyone's entry.

    Both versions stay visible until the operator resolves it.
    """
    report_write(workspace(ClaimActions, writes=True).contradict(**given))


@command('handoff resolve 9b1e77d0 --uphold contradiction --note "It moved to Redis in May"', "resolve")
@click.argument("target", metavar="ID")
@click.option(
    "--uphold", required=True, type=click.Choice(["claim", "contradiction", "neither"]), help="Which side is right."
)
@click.option("--note", type=TEXT, help="The reason.")
def resolve_command(**given: Any) -> None:
    """Settle a contradiction, as the operator. ID is the contradiction's.

    An upheld claim becomes confirmed. Otherwise it is overturned, and leaves its section.
    """
    report_write(workspace(ClaimActions, writes=True).resolve(**given))
