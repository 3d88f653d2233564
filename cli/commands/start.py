from pathlib import Path

import click

from cli.commands.imports import describe_files
from cli.framework import PATH, TEXT, command, identity, report, setting, warn_of_unsafe_folder
from cli.passphrases import ask_passphrase
from handoff_ledger import Workspace


@command('handoff init --about "Takes next-day orders for a small bakery"', "init")
@click.option("--home", "personal", is_flag=True, help="Make your personal ledger, whose file is ~/HANDSHAKE.md.")
@click.option(
    "--new",
    is_flag=True,
    help="Start afresh where an earlier ledger's events or operator keys are lost, and import its documents.",
)
@click.option("--about", type=TEXT, help="What the project is, for a new agent.")
@click.option(
    "--operator-key", type=PATH, metavar="FILE", help="An OpenSSH Ed25519 private key to use as the operator's."
)
def init_command(personal: bool, new: bool, about: str | None, operator_key: str | None) -> None:
    """Start a ledger here. If there is already a HANDSHAKE.md, import it."""
    folder = Path.home() if personal else Path(setting("start_in") or ".")
    key = None if operator_key is None else Path(setting("start_in") or ".") / Path(operator_key).expanduser()
    with Workspace.init(
        folder,
        about=about,
        new=new,
        personal=personal,
        operator_key=key,
        ask_passphrase=ask_passphrase,
        **identity(required=False),
    ) as work:
        ledger = work.status()["ledger"]
    lines = [f"Started ledger {ledger[:8]} in {work.root}, and wrote HANDSHAKE.md."]
    lines += (
        ["Took in what was there, and kept the original bytes:", *describe_files(work.taken_in)]
        if work.taken_in
        else []
    )
    lines += [
        "The events are in .handoff/ledger.db, which is not in git. To share them: handoff remote add NAME URL",
        f"The keys and a spare copy are in {work.home.folder}",
        'Next: handoff claim "FACT" --as NAME',
    ]
    report({"id": ledger, "root": str(work.root), "files": work.taken_in}, "\n".join(lines))
    warn_of_unsafe_folder(work)


@command("handoff demo", "demo")
@click.argument("folder", type=PATH, metavar="[DIR]", required=False)
def demo_command(folder: str | None) -> None:
    """Run a demo in a scratch folder: three agents work, a file is overwritten, and the ledger restores it."""
    from handoff_ledger.demo import play

    story = play(None if folder is None else Path(setting("start_in") or ".") / folder)
    report(story.as_json(), story.text)
