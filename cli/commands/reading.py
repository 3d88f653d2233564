import sys
from typing import Any

import click

from cli.framework import at_option, command, report, setting, workspace
from cli.output import remark, say, say_json
from handoff_ledger.actions.reading import ReadingActions

_FINDINGS_EACH = 10


@command('handoff show 3fa91c02\nhandoff show --at "2 days ago"', "show")
@click.argument("what", metavar="[DOCUMENT|ID|SESSION]", default="handshake")
@at_option
def show_command(**given: Any) -> None:
    """Print the handshake, another document, or the story of an entry or a session.

    A document is handshake, index, rollup, chronicle, a generated file's name, or a name from `section list`.
    A session is its key from `session list`, its host's id, or the start of either.
    An imported file's path gives that file, byte for byte in a pipe; --at may then be a commit's hash.
    """
    shown = workspace(ReadingActions).show(**given)
    content = getattr(shown, "content", None)
    if setting("json"):
        say_json(shown.as_json())
    elif content is not None and not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
    else:
        say(shown.text)
    if content is not None and shown["masked"]:
        remark(f"It differs from the original in that {' and '.join(shown['masked'])} was masked.")


@command("handoff audit", "audit")
@click.option("--all", "everything", is_flag=True, help="Every finding, not only the first 10 of each kind.")
@at_option
def audit_command(everything: bool, at: str | None) -> None:
    """List what needs attention, each with who must act and the command."""
    from cli.attention import in_full, whole_list
    from handoff_ledger import Workspace

    findings = whole_list(workspace(Workspace), at)
    report(findings, in_full(findings, None if everything else _FINDINGS_EACH), "yellow" if findings else "green")
