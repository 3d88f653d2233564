from typing import Any

import click

from cli.framework import at_option, command, read_stdin, report, workspace
from cli.output import remark
from handoff_ledger.actions.resume import ResumeActions
from handoff_ledger.clones import resume_or_join


@command("handoff resume --budget 1000\nhandoff resume -", "resume")
@click.argument("pasted", metavar="[-]", required=False)
@click.option("--budget", type=int, default=2000, metavar="TOKENS", help="The most to print. Default: 2,000.")
@at_option
def resume_command(pasted: str | None, **given: Any) -> None:
    """Start here: the next step, the orders, and what awaits you.

    With -, it reads a beacon from stdin, and puts that session first.
    What it shows you is recorded, so that you are told if any of it proves wrong.
    """
    resumption = resume_or_join(workspace(ResumeActions), beacon=read_stdin() if pasted == "-" else pasted, **given)
    report(resumption.as_json(), resumption.text)
    remark(*resumption.warnings)
