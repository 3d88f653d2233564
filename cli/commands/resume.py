import json
import sys
from typing import Any

import click

from cli.framework import at_option, command, read_stdin, report, setting, workspace
from cli.hooks.told import note_resume
from cli.hooks.unhanded import other_sessions
from cli.hosts import detected_hosts
from cli.output import remark
from handoff_ledger.actions.resume import ResumeActions
from handoff_ledger.clones import resume_or_join

_SHELL_BYTES = 30_000  # Claude Code cuts a command's output here, and Codex and Gemini CLI a little later


@command('handoff resume --budget 1000\nhandoff resume --about "export orders as CSV"\nhandoff resume -', "resume")
@click.argument("pasted", metavar="[-]", required=False)
@click.option("--budget", type=int, default=2000, metavar="TOKENS", help="The most to print. Default: 2,000.")
@click.option("--about", metavar="TEXT", help="Show what bears on this task, in place of the next step's.")
@at_option
def resume_command(pasted: str | None, **given: Any) -> None:
    """Start here: the next step, the orders, what awaits you, and what bears on your work.

    With -, it reads a beacon from stdin, and puts that session first.
    What it shows you is recorded, so that you are told if any of it proves wrong.
    """
    work, beacon = workspace(ResumeActions), read_stdin() if pasted == "-" else pasted
    resumption = resume_or_join(work, beacon=beacon, record=False, others=other_sessions(work), **given)
    report(resumption.as_json(), resumption.text)
    sys.stdout.flush()  # if this fails, nothing was read
    printed = json.dumps(resumption.as_json(), ensure_ascii=False) if setting("json") else resumption.text
    if resumption.read and detected_hosts() and len(printed.encode(errors="replace")) > _SHELL_BYTES:
        remark("Your host may cut output this long, so it is not recorded as read. Next: handoff resume")
    elif sys.__stdout__ is not None:
        resumption.warnings += work.record_read(resumption.read)
        note_resume(work.layout.local, work.agent, work.session, resumption)
    remark(*resumption.warnings)
