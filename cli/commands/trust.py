from typing import Any

import click

from cli.commands.proofs import read_file
from cli.framework import PATH, command, report, report_write, workspace
from cli.output import progress_bar
from handoff_ledger.actions.trust import TrustActions
from handoff_ledger.decoding import decode
from handoff_ledger.display import plural

_FILES_NAMED = 5


@command("handoff verify", "verify")
@click.option(
    "--against", type=PATH, metavar="FILE", help="Also compare the ledger with the checkpoints pasted in FILE."
)
@click.option("--quick", is_flag=True, help="Skip the events' own signatures, and rely on the checkpoints.")
@click.option("--offline", is_flag=True, help="Do not use the remotes as anchors.")
@click.option("--files", is_flag=True, help="Only check the generated files against their footers, as CI can.")
@click.option("--staged", is_flag=True, help="As --files, for the changes that are staged in git.")
def verify_command(against: str | None, quick: bool, offline: bool, files: bool, staged: bool) -> None:
    """Check the ledger and the files for tampering or overwrites.

    Exit status: 0 intact, 3 the ledger is broken, 4 a generated file was changed, 5 there is no anchor.
    """
    if files or staged:
        if against is not None:
            raise click.UsageError("--against checks the events, which --files and --staged leave out.")
        result = workspace(TrustActions).verify_files(staged=staged)
        report(result, _footer_text(result), "yellow" if result["problems"] else "green")
        click.get_current_context().exit(4 if result["problems"] else 0)
    with progress_bar("Verifying") as progress:
        if against is None:
            verdict = workspace(TrustActions).verify(quick=quick, offline=offline, progress=progress)
        else:
            text = decode(read_file(against)).text
            verdict = workspace(TrustActions).verify_against(text, quick=quick, progress=progress)
    report(verdict.as_json(), verdict.text, {"intact": "green", "broken": "red"}.get(verdict.status, "yellow"))
    click.get_current_context().exit(verdict.exit_code)


@command("handoff render", "render")
def render_command() -> None:
    """Write the generated files again, after rescuing any edit."""
    result = workspace(TrustActions).render()
    report(result, "\n".join(file_lines(result)) or "Every generated file was already current.")


@command("handoff backup ../before-the-refactor", "backup")
@click.argument("path", type=PATH, required=False)
def backup_command(path: str | None) -> None:
    """Copy the ledger and its documents to a folder, and record that. If PATH ends in .db, copy only the database."""
    report_write(workspace(TrustActions).backup(path))


def _footer_text(result: dict[str, Any]) -> str:
    if not result["problems"]:
        return f"No hand edit in {plural(result['checked'], 'generated file')}. Only the footers were checked."
    lines = [f"  {problem['path']}: {problem['message']}" for problem in result["problems"]]
    remedy = "To restore the text and keep the edit on record, where the ledger is: handoff render, then git add"
    return "\n".join([f"{plural(len(lines), 'generated file')} changed outside the ledger.", "", *lines, "", remedy])


def file_lines(result: dict[str, Any]) -> list[str]:
    written = result["written"]
    named = ", ".join(written) if len(written) <= _FILES_NAMED else plural(len(written), "file")
    rescued = [f"What {path} held is on record: handoff show {event}" for path, event in result["rescued"].items()]
    return ([f"Wrote {named}."] if written else []) + rescued
