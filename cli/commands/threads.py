from typing import Any

import click

from cli.framework import TEXT, command, report_write, workspace
from handoff_ledger.actions.threads import ThreadActions


@command(
    'handoff message "Are the 31 duplicate barcodes real?" --to gemini\n'
    'handoff message "Check before the release" --to codex --claim 3fa91c02',
    "message",
)
@click.argument("text", type=TEXT)
@click.option(
    "--to", default="anyone", metavar="NAME|anyone", help="The recipient, whose resume shows it until it is answered."
)
@click.option("--title", type=TEXT, help="A name for the thread.")
@click.option("--thread", metavar="ID", help="Add to this thread.")
@click.option("--note", "notes", multiple=True, metavar="NAME", help="Make it a research request, on this note.")
@click.option("--claim", "claims", multiple=True, metavar="ID", help="Make it a verify request, for this claim.")
@click.option("--template", type=click.Choice(["research", "verify"]), help="Implied by --note or --claim.")
def message_command(**given: Any) -> None:
    """Ask another agent something, in a thread."""
    report_write(workspace(ThreadActions, writes=True).message(**given))


@command('handoff reply 5d0c2b91 "28 are one copy listed twice; 3 are real"', "reply")
@click.argument("target", metavar="ID")
@click.argument("text", type=TEXT)
@click.option("--gap", "gaps", multiple=True, type=TEXT, help="For a research request: a gap that you verified.")
@click.option("--suggest", "suggested", multiple=True, type=TEXT, help="A note that you propose.")
@click.option("--repair", "repairs", multiple=True, type=TEXT, help="A link that you propose, with its exact target.")
def reply_command(**given: Any) -> None:
    """Answer a message."""
    report_write(workspace(ThreadActions, writes=True).reply(**given))


@command('handoff finding 5d0c2b91 "The export has one row for each loan status"', "finding")
@click.argument("target", metavar="ID")
@click.argument("text", type=TEXT)
def finding_command(**given: Any) -> None:
    """Add to a thread's Joint Findings."""
    report_write(workspace(ThreadActions, writes=True).finding(**given))


@command('handoff brief "Import every row" --fact 3fa91c02 --constraint "The schema is frozen" --to codex', "brief")
@click.argument("objective", type=TEXT)
@click.option("--title", type=TEXT, help="A name for it.")
@click.option("--to", metavar="NAME", help="Whom it is for.")
@click.option("--fact", "facts", multiple=True, metavar="ID", help="A claim that is verified or confirmed.")
@click.option("--constraint", "constraints", multiple=True, type=TEXT, help="Something that must hold.")
@click.option("--recommend", "recommendations", multiple=True, type=TEXT, help="Advice, which is not a fact.")
@click.option("--evidence", multiple=True, type=TEXT, help="A log, file or command to look at.")
@click.option("--next-decision", type=TEXT, help="What the reader must decide.")
def brief_command(**given: Any) -> None:
    """Write a brief, for detail that does not fit in a handoff. Attach it with: seam --brief ID."""
    report_write(workspace(ThreadActions, writes=True).brief(**given))
