from typing import Any

import click

from cli.framework import TEXT, command, report, report_write, workspace
from handoff_ledger import Workspace


@command('handoff rollup --slug cache-keys --next "Deploy to staging"', "rollup")
@click.option("--slug", metavar="S", help="A name for the rollup. Default: the project's name.")
@click.option("--built", type=TEXT, help="What was built, in place of the draft.")
@click.option("--abandoned", type=TEXT, help="What was abandoned and why, in place of the draft.")
@click.option("--state", type=TEXT, help="The current state, in place of the last handoff's.")
@click.option("--next", type=TEXT, help="The next step, in place of the last handoff's.")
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
