from typing import Any

import click

from cli.framework import TEXT, command, report, report_write, workspace
from cli.hooks.journal import has_hooks
from handoff_ledger import Workspace
from handoff_ledger.actions.seams import SeamActions


@command(
    'handoff seam --goal "Fix the stale cache" --stopped "Reads use the new key" \\\n'
    '  --next "Switch warmup.py to local_day_key()" --to codex',
    "seam",
)
@click.option("--goal", required=True, type=TEXT, help="What the work is for.")
@click.option("--stopped", required=True, type=TEXT, help="The exact point reached.")
@click.option("--next", required=True, type=TEXT, help="A step that needs no other context to carry out.")
@click.option("--to", metavar="NAME|anyone", help="Who should take the next step. Without this, you keep it.")
@click.option("--worked-by", metavar="NAME", multiple=True, help="Who else did the work, such as a sub-agent.")
@click.option("--done", type=TEXT, help="What was finished.")
@click.option("--abandoned", type=TEXT, help="What did not work, and why.")
@click.option("--brief", metavar="ID", help="A brief that gives more detail.")
def seam_command(**given: Any) -> None:
    """Hand off: the goal, where you stopped, and the next step."""
    work = workspace(Workspace, writes=True)
    seam = work.seam(**given)
    is_hooked = has_hooks(work.layout.local, work.agent, work.session)
    report_write(seam, then=lambda: work.deliver_seam(seam, given["to"], has_hooks=is_hooked))


@command('handoff ack 7c20e1aa --understood "Warm-up is on the old key" --first-action "Write a failing test"', "ack")
@click.argument("target", metavar="ID")
@click.option("--understood", required=True, type=TEXT, help="The state of the work, in your own words.")
@click.option("--first-action", type=TEXT, help="What you will do first. Required unless --no.")
@click.option("--no", is_flag=True, help="You cannot take it, or the context is not enough. It stays pending.")
def ack_command(**given: Any) -> None:
    """Acknowledge a handoff, and take over its work."""
    if given["first_action"] is None and not given["no"]:
        raise click.UsageError("Missing option '--first-action'.")
    work = workspace(Workspace, writes=True)
    ack = work.ack(**given)
    report_write(ack, then=lambda: work.deliver(ack))


@command("handoff complete 7c20e1aa", "complete")
@click.argument("target", metavar="ID")
def complete_command(target: str) -> None:
    """Close your handoff once it has been acknowledged."""
    report_write(workspace(SeamActions, writes=True).complete(target))


@command('handoff rollup --slug cache-keys --next "Deploy to staging"', "rollup")
@click.option("--slug", metavar="S", help="A name for the rollup. Default: the project's name.")
@click.option("--built", type=TEXT, help="What was built, in place of the draft.")
@click.option("--abandoned", type=TEXT, help="What was abandoned and why, in place of the draft.")
@click.option("--state", type=TEXT, help="The current state, in place of the draft.")
@click.option("--next", type=TEXT, help="The next step, in place of the draft.")
@click.option("--dry-run", is_flag=True, help="Print the draft, and record nothing.")
def rollup_command(dry_run: bool, **given: Any) -> None:
    """Sum up the handoffs so far in one document.

    It is refused while another session has work that it has not handed off.
    """
    work = workspace(Workspace, writes=True)
    if dry_run:
        draft = work.draft_rollup(**given)
        report(draft.as_json(), draft.text)
    else:
        report_write(work.rollup(**given))
