from typing import Any

import click

from cli.framework import command, group, identity, report, setting, warn_of_unsafe_folder, workspace
from cli.output import progress_bar
from handoff_ledger.actions.sync import SyncActions
from handoff_ledger.display import minute, plural


@group("handoff remote add team git@example.com:harbour/tidewatch.git", "remote")
def remote_command() -> None:
    """Manage remotes: the places through which copies of this ledger share their events."""


@remote_command.command(
    "add",
    epilog="handoff remote add drive /mnt/shared/ledger\n"
    "handoff remote add team git@example.com:harbour/tidewatch.git\n"
    "handoff remote add fleet postgresql://agents@db.example.com/ledger",
)
@click.argument("name")
@click.argument("url")
def add_command(name: str, url: str) -> None:
    """Add a folder, a git repository or a PostgreSQL database."""
    work = workspace(SyncActions)
    work.add_remote(name, url)
    where = "your private settings" if work.layout.is_private else ".handoff/config.toml: commit that file"
    report({"name": name, "url": url}, f"Added {name} to {where}.\nNext: handoff sync")


@remote_command.command("list", epilog="handoff remote list")
def list_command() -> None:
    """List the remotes, and what is waiting for each."""
    remotes = workspace(SyncActions).remotes()
    lines = [f"{remote['name']}  {remote['url']}  {describe_remote(remote)}" for remote in remotes]
    report(remotes, "\n".join(lines) or "There is no remote. To add one: handoff remote add NAME URL")


@remote_command.command("remove", epilog="handoff remote remove team")
@click.argument("name")
def remove_command(name: str) -> None:
    """Stop using a remote. What it holds stays there."""
    workspace(SyncActions).remove_remote(name)
    report({"name": name}, f"Removed {name}.")


@remote_command.command("hooks", epilog="handoff remote hooks on")
@click.argument("choice", type=click.Choice(["on", "off"]))
def hooks_command(choice: str) -> None:
    """Sync in the background when an agent's session starts and ends."""
    workspace(SyncActions).sync_in_hooks(choice == "on")
    report({"hooks": choice == "on"}, f"The start and end hooks will {'' if choice == 'on' else 'not '}sync.")


@command("handoff sync", "sync")
@click.argument("names", metavar="[REMOTE]...", nargs=-1)
@click.option("--resend", is_flag=True, help="Mend a remote: send every event, and set its bad checkpoints aside.")
@click.option("--send-only", is_flag=True, help="Fetch nothing, as in a container that is about to end.")
def sync_command(names: tuple[str, ...], resend: bool, send_only: bool) -> None:
    """Fetch new events from each remote, verify them, and send the events that each remote lacks."""
    with progress_bar("Syncing") as progress:
        synced = workspace(SyncActions).sync(*names, resend=resend, send_only=send_only, progress=progress)
    report(synced.as_json(), synced.text, None if synced.complete else "red")
    click.get_current_context().exit(0 if synced.complete else 1)


@command("handoff join\nhandoff join /mnt/shared/ledger", "join")
@click.argument("url", required=False)
def join_command(url: str | None) -> None:
    """Get a ledger's events from a remote. In a clone that has .handoff/config.toml, no URL is needed."""
    from handoff_ledger import Workspace

    with progress_bar("Joining") as progress:
        work = Workspace.join(setting("start_in") or ".", url, progress=progress, **identity(required=False))
    with work:
        status, synced = work.status(), work.joined
    warn_of_unsafe_folder(work)
    joined = f"Joined ledger {status['ledger'][:8]} in {work.root}: {plural(status['events'], 'event')}, all verified."
    lines = [joined, *synced.losses, *synced.remarks, "Next: handoff resume"]
    result = {"id": status["ledger"], "root": str(work.root), **synced.as_json()}
    if not synced.complete:
        report(result, f"{joined}\n{synced.text}" if synced.received else synced.text, "red")
        click.get_current_context().exit(1)
    report(result, "\n".join(lines))


def describe_remote(remote: dict[str, Any]) -> str:
    waiting = f"{plural(remote['waiting'], 'event')} waiting to be sent" if remote["waiting"] else "nothing to send"
    return f"{waiting}; last synced {minute(remote['synced'])}" if remote["synced"] else f"{waiting}; never synced"
