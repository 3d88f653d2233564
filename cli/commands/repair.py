import click

from cli.commands.trust import file_lines
from cli.framework import PATH, command, report, workspace
from cli.output import progress_bar
from handoff_ledger.actions.trust import TrustActions
from handoff_ledger.display import plural


@command("handoff repair", "repair")
@click.option(
    "--from", "backup", type=PATH, metavar="BACKUP|REMOTE", help="Also take events from this backup or remote."
)
def repair_command(backup: str | None) -> None:
    """Restore the true events from the spare copy, and rebuild the caches and files.

    A damaged database is set aside in the backups folder. The exit status is 1 if something could not be restored.
    Run by the operator, it also settles a fork.
    """
    with progress_bar("Checking") as progress:
        result = workspace(TrustActions).repair(backup, progress=progress)
    size = plural(result["events"], "event")
    if not result["whole"]:
        verdict = f"Repaired in part: the ledger has {size}, and not all could be put right."
    else:
        verdict = (
            f"Repaired: the ledger is whole again ({size})."
            if result["found"] or result["restored"]
            else f"The events were sound ({size})."
        )
    details = [f"  {label:<6} {line}" for label in ("found", "done", "lost") for line in result[label]]
    details += [f"  done   {line}" for line in file_lines(result)]
    details += [f"  done   Recorded this repair as {result['recorded'][:8]}."] if result["recorded"] else []
    details += ["", *result["next"]] if result["next"] else []
    report(result, "\n".join([verdict, "", *details]), "green" if result["whole"] else "red")
    click.get_current_context().exit(0 if result["whole"] else 1)
