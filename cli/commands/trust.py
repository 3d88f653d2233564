import sys
from pathlib import Path
from typing import Any

import click

from cli.framework import PATH, command, report, report_write, setting, workspace
from cli.output import progress_bar, remark, say_json
from handoff_ledger.actions.trust import TrustActions
from handoff_ledger.decoding import decode
from handoff_ledger.display import plural
from handoff_ledger.errors import Refused, Unavailable

_FILES_NAMED = 5
_MOST_BYTES = 16 << 20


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
        report(result, _footer_text(result, staged), "yellow" if result["problems"] else "green")
        click.get_current_context().exit(4 if result["problems"] else 0)
    with progress_bar("Verifying") as progress:
        if against is None:
            verdict = workspace(TrustActions).verify(quick=quick, offline=offline, progress=progress)
        else:
            text = decode(_read_file(against)).text
            verdict = workspace(TrustActions).verify_against(text, quick=quick, progress=progress)
    report(verdict.as_json(), verdict.text, {"intact": "green", "broken": "red"}.get(verdict.status, "yellow"))
    click.get_current_context().exit(verdict.exit_code)


@command("handoff render", "render")
def render_command() -> None:
    """Write the generated files again, after rescuing any edit."""
    result = workspace(TrustActions).render()
    report(result, "\n".join(_file_lines(result)) or "Every generated file was already current.")


@command("handoff backup ../before-the-refactor", "backup")
@click.argument("path", type=PATH, required=False)
def backup_command(path: str | None) -> None:
    """Copy the ledger and its documents to a folder, and record that. If PATH ends in .db, copy only the database."""
    report_write(workspace(TrustActions).backup(path))


def _footer_text(result: dict[str, Any], staged: bool) -> str:
    if not result["checked"] and not staged:
        return "Nothing to check: git ignores this project's generated files, and there are none here."
    if not result["problems"]:
        return f"No hand edit in {plural(result['checked'], 'generated file')}. Only the footers were checked."
    lines = [f"  {problem['path']}: {problem['message']}" for problem in result["problems"]]
    remedy = "To restore the text and keep the edit on record, where the ledger is: handoff render, then git add"
    return "\n".join([f"{plural(len(lines), 'generated file')} changed outside the ledger.", "", *lines, "", remedy])


def _file_lines(result: dict[str, Any]) -> list[str]:
    lines = [
        sentence.format(", ".join(paths) if len(paths) <= _FILES_NAMED else plural(len(paths), "file"))
        for sentence, key in (("Wrote {}.", "written"), ("Did not update {}, which git tracks here.", "tracked"))
        if (paths := result.get(key))
    ]
    rescued = [f"What {path} held is on record: handoff show {event}" for path, event in result["rescued"].items()]
    return [*lines, *rescued, *result.get("typed_in", ())]


@command("handoff repair", "repair")
@click.option(
    "--from", "backup", type=PATH, metavar="BACKUP|REMOTE", help="Also take events from this backup or remote."
)
@click.option("--keep", metavar="LEDGER", help="Where two ledgers have been in this folder, the id of the one to keep.")
def repair_command(backup: str | None, keep: str | None) -> None:
    """Restore the true events from the spare copy, and rebuild the caches and files.

    A damaged database is set aside in the backups folder. The exit status is 1 if something could not be restored.
    Run by the operator, it also settles a fork.
    """
    with progress_bar("Checking") as progress:
        result = workspace(TrustActions).repair(backup, keep=keep, progress=progress)
    size = plural(result["events"], "event")
    if not result["whole"]:
        verdict = f"Repaired in part: the ledger has {size}, and not all could be put right."
    elif result["found"] or result["restored"]:
        verdict = f"Repaired: the ledger is whole again ({size})."
    else:
        verdict = f"The events were sound ({size})."
    details = [f"  {label:<6} {line}" for label in ("found", "done", "lost") for line in result[label]]
    details += [f"  done   {line}" for line in _file_lines(result)]
    details += [f"  done   Recorded this repair as {result['recorded'][:8]}."] if result["recorded"] else []
    details += ["", *result["next"]] if result["next"] else []
    report(result, "\n".join([verdict, "", *details]), "green" if result["whole"] else "red")
    click.get_current_context().exit(0 if result["whole"] else 1)


@command("handoff checkpoint > ~/tidewatch.checkpoint", "checkpoint")
def checkpoint_command() -> None:
    """Print a checkpoint to keep elsewhere. `verify --against` then shows whether events were changed or removed."""
    with progress_bar("Verifying") as progress:
        result = workspace(TrustActions).checkpoint(progress=progress)
    _print_exactly(result, result["text"])
    covered = plural(result["events"], "event")
    remark(f"This covers {covered}. Keep it out of the agents' reach. Later: handoff verify --against FILE")


@command("handoff prove 589b3e93 > claim.tlog-proof", "prove")
@click.argument("event", metavar="ID")
def prove_command(event: str) -> None:
    """Print a proof of one event, for someone who has no ledger. It holds no other event's text."""
    result = workspace(TrustActions).prove(event)
    _print_exactly(result, result["proof"])
    remark(*result["warnings"], f"To check it: handoff check-proof FILE --key {result['key']}")


@command("handoff check-proof claim.tlog-proof", "check-proof")
@click.argument("file", type=PATH)
@click.option("--key", metavar="VKEY", help="A verifier key that you trust. It must vouch for the proof.")
def check_proof_command(file: str, key: str | None) -> None:
    """Check a proof, and print its statement. It needs no ledger."""
    from handoff_ledger import check_proof

    statement = check_proof(_read_file(file), key)
    report(statement.as_json(), statement.text, "green" if statement.trusted else "yellow")


def _read_file(name: str) -> bytes:
    """A file's bytes, or stdin's for `-`."""
    try:
        if name == "-":
            data = sys.stdin.buffer.read(_MOST_BYTES + 1) if sys.stdin else b""
        else:
            with Path(setting("start_in") or ".", name).open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise Unavailable(f"{name} cannot be read ({error.strerror}).", "give a file's path, or - for stdin") from error
    if len(data) > _MOST_BYTES:
        raise Refused(f"{name} is over 16 MiB.", "give a file that holds only the checkpoint or the proof")
    return data


def _print_exactly(result: object, signed: str) -> None:
    """Print signed text as bytes, since the locale's encoding or line endings would change it."""
    if setting("json"):
        say_json(result)
    else:
        sys.stdout.buffer.write(signed.encode())
