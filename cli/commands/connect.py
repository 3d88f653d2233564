import shutil
from contextlib import suppress
from typing import Any

import click

from cli.connect.connection import NOT_ON_PATH, Connection
from cli.connect.hosts import HOSTS, in_use
from cli.connect.precommit import PreCommit
from cli.framework import command, report, workspace
from cli.output import remark
from handoff_ledger import Workspace
from handoff_ledger.errors import Refused

_HOOK = "git's pre-commit hook"


@command("handoff connect\nhandoff connect claude codex --pre-commit\nhandoff connect --remove", "connect")
@click.argument("hosts", nargs=-1, type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--remove", is_flag=True, help="Disconnect what you name, or everything if you name nothing.")
@click.option("--pre-commit", is_flag=True, help="Have git refuse to commit a generated file that was edited by hand.")
def connect_command(hosts: tuple[str, ...], remove: bool, pre_commit: bool) -> None:
    """Give agent hosts the MCP server, hooks and instructions. By default, every host in use here.

    The exit status is 1 if a file had to be left alone.
    """
    work = workspace(Workspace)
    names, hook = list(dict.fromkeys(hosts)), PreCommit(work.root) if pre_commit else None
    if not names and not hook:
        names = list(HOSTS) if remove else in_use(work.root)
        if not names:
            raise Refused("No agent host was found here.", f"name yours: handoff connect {'|'.join(HOSTS)}")
        with suppress(Refused):  # outside git there is no hook to remove
            hook = PreCommit(work.root) if remove else None
    connection = Connection(work)
    if hook:
        with connection.noting_faults(_HOOK):
            if hook.remove() if remove else hook.add():
                connection.changed[_HOOK] = "check of the generated files"
    if names:
        (connection.remove if remove else connection.add)(names)
    result = {
        "hosts": names,
        "changed": connection.changed,
        "left_alone": connection.left_alone,
        "by_hand": {} if remove else {name: HOSTS[name].by_hand for name in names},
        "on_path": bool(shutil.which("handoff")),
    }
    report(result, _text(result, remove), "yellow" if connection.left_alone else "green")
    if not remove and not result["on_path"]:
        remark(f"{NOT_ON_PATH['message']}\nNext: {NOT_ON_PATH['remedy']}")
    click.get_current_context().exit(1 if connection.left_alone else 0)


def _text(result: dict[str, Any], remove: bool) -> str:
    whom = ", ".join(HOSTS[name].title for name in result["hosts"]) or "git"
    if result["left_alone"]:
        verdict = f"Not fully {'dis' if remove else ''}connected. Correct what was left alone, and run this again."
    elif remove:
        verdict = "Disconnected. The ledger and its keys stay." if result["changed"] else "Nothing was connected."
    else:
        verdict = f"Connected {whom}." if result["changed"] else f"Already connected: {whom}."
    lines = [verdict]
    lines += [f"  {'removed' if remove else 'added'}  {path}: {what}" for path, what in result["changed"].items()]
    lines += [f"  left alone  {path}: {why}" for path, why in result["left_alone"].items()]
    if result["by_hand"]:
        lines += ["", "For you to do, once:"]
        lines += [f"  {HOSTS[name].title}: {step}" for name, step in result["by_hand"].items()]
    return "\n".join(lines)
