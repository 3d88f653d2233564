from typing import Any

import click

from cli.framework import TEXT, command, report, workspace
from cli.output import remark
from handoff_ledger import Workspace
from handoff_ledger.display import plural

_LISTED = 20


@command('handoff redact 3f9a1c2e --why "A password was pasted" --text -', "redact")
@click.argument("event", metavar="ID")
@click.option("--why", type=TEXT, required=True, help="The reason, which stays on record.")
@click.option("--text", type=TEXT, metavar="SECRET", help="The text to find in other events. Default: all of ID's.")
@click.option("--dry-run", is_flag=True, help="List what would be erased, and change nothing.")
def redact_command(event: str, why: str, text: str | None, dry_run: bool) -> None:
    """Erase an event's text for good, and that of every event that repeats it, as the operator.

    The ledger still verifies. The exit status is 1 if a copy that should have been erased could not be.
    """
    work = workspace(Workspace, writes=True)
    result = work.redact(event, why=why, text=text, dry_run=dry_run)
    report(result, _text(result), "red" if result["failed"] else "green")
    if not dry_run and work.remotes():
        remark("To erase it from the remotes, and from other copies as they sync: handoff sync")
    click.get_current_context().exit(1 if result["failed"] else 0)


def _text(result: dict[str, Any]) -> str:
    events = plural(len(result["events"]), "event")
    if result["dry_run"]:
        verdict = f"This would erase the text of {events}. Nothing was changed."
    elif result["failed"]:
        verdict = f"Erased the text of {events}, but copies remain. Put right what failed, then run: handoff repair"
    else:
        verdict = f"Erased the text of {events}. The redaction is {result['redaction'][:8]}."
    groups = {
        "event": [f"{e['id'][:8]} ({e['type']} by {e['actor']}): {e['because']}" for e in result["events"]],
        "file": result["files"],
        "failed": result["failed"],
    }
    lines = [verdict, ""]
    for label, items in groups.items():
        shown = items if label == "event" else items[:_LISTED]
        lines += [f"  {label:<6} {item}" for item in shown]
        lines += [f"  {label:<6} and {len(items) - len(shown)} more (--json)"] if len(shown) < len(items) else []
    lines += ["", "Out of reach, so change the secret if it was one:", *(f"  {p}" for p in result["out_of_reach"])]
    return "\n".join(lines)
