import sys
from typing import Any

import click

from cli.framework import at_option, command, report, setting, workspace
from cli.output import remark, say, say_json
from handoff_ledger.actions.reading import ReadingActions
from handoff_ledger.display import plural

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
    """List what needs attention, each with the command that deals with it."""
    findings = workspace(ReadingActions).audit(at=at, private=True)
    lines = [f"{plural(len(findings), 'thing')} to attend to." if findings else "Nothing needs attention."]
    for kind in dict.fromkeys(finding["kind"] for finding in findings):
        found = [finding for finding in findings if finding["kind"] == kind]
        shown = found if everything else found[:_FINDINGS_EACH]
        lines += ["", f"{kind} ({len(found)})", *(f"  {one['message']}\n    → {one['remedy']}" for one in shown)]
        lines += [f"  and {len(found) - len(shown)} more: handoff audit --all"] if len(found) > len(shown) else []
    report(findings, "\n".join(lines), "yellow" if findings else "green")
