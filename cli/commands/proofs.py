import sys
from pathlib import Path

import click

from cli.framework import PATH, command, report, setting, workspace
from cli.output import progress_bar, remark, say_json
from handoff_ledger.actions.trust import TrustActions
from handoff_ledger.display import plural
from handoff_ledger.errors import Refused, Unavailable

_MOST_BYTES = 16 << 20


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
    for line in [*result["warnings"], f"To check it: handoff check-proof FILE --key {result['key']}"]:
        remark(line)


@command("handoff check-proof claim.tlog-proof", "check-proof")
@click.argument("file", type=PATH)
@click.option("--key", metavar="VKEY", help="A verifier key that you trust. It must vouch for the proof.")
def check_proof_command(file: str, key: str | None) -> None:
    """Check a proof, and print its statement. It needs no ledger."""
    from handoff_ledger import check_proof

    statement = check_proof(read_file(file), key)
    report(statement.as_json(), statement.text, "green" if statement.trusted else "yellow")


def read_file(name: str) -> bytes:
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
    """Signed text must not pass through the locale's encoding or line endings."""
    if setting("json"):
        say_json(result)
    else:
        sys.stdout.buffer.write(signed.encode())
