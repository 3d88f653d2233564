import shutil
from pathlib import Path
from typing import Any

import click

from cli.connect.connection import HOSTS, NOT_ON_PATH, Connection
from cli.connect.hook_managers import Check
from cli.connect.precommit import PreCommit
from cli.framework import command, report, setting, workspace
from cli.hooks.runner import run_hook
from cli.hosts import server_name
from cli.output import remark
from handoff_ledger import Workspace
from handoff_ledger.errors import Refused


@command("handoff connect\nhandoff connect claude codex --pre-commit\nhandoff connect --remove", "connect")
@click.argument("hosts", nargs=-1, type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--remove", is_flag=True, help="Disconnect what you name, or everything if you name nothing.")
@click.option("--pre-commit", is_flag=True, help="Have git refuse to commit a generated file that was edited by hand.")
def connect_command(hosts: tuple[str, ...], remove: bool, pre_commit: bool) -> None:
    """Give agent hosts the MCP server, hooks and instructions. By default, every host in use here.

    The exit status is 1 if a file had to be left alone.
    """
    work = workspace(Workspace)
    if not remove:
        work.layout.require_own_project(work.folder, outside_git_too=True)
    connection = Connection(work)
    if pre_commit and connection.private and not remove:
        raise Refused("This project is private, so no generated file is ever committed.", "leave out --pre-commit")
    names, hook = list(dict.fromkeys(hosts)), PreCommit(work.root, work.layout.local) if pre_commit else None
    if not names and not hook:
        names = list(HOSTS) if remove else connection.in_use()
        if not names:
            raise Refused("No agent host was found here.", f"name yours: handoff connect {'|'.join(HOSTS)}")
        hook = None if connection.private else PreCommit.in_git(work.root, work.layout.local)
    if hook and (pre_commit or remove or hook.is_wanted()):
        _change_check(connection, hook, remove=remove, is_asked=pre_commit)
    if names:
        (connection.remove if remove else connection.add)(names)
    connection.protect_documents(remove=remove)
    result = {
        "hosts": names,
        "connected": connection.connected(),
        "changed": connection.changed,
        "taken_out": sorted(connection.taken_out),
        "users_own": connection.users_own,
        "for_git": hook.to_do if hook else [],
        "left_alone": connection.left_alone,
        "kept_private": connection.kept_private,
        "hidden": [] if remove else connection.hidden,
        "by_hand": {} if remove else {name: HOSTS[name].by_hand for name in names},
        "on_path": bool(shutil.which("handoff")),
    }
    report(result, _connect_text(result, remove), "yellow" if connection.left_alone else "green")
    if not remove and not result["on_path"]:
        remark(f"{NOT_ON_PATH['message']}\nNext: {NOT_ON_PATH['remedy']}")
    click.get_current_context().exit(1 if connection.left_alone else 0)


def _change_check(connection: Connection, hook: PreCommit, *, remove: bool, is_asked: bool) -> None:
    try:
        with connection.noting_faults(hook.place()):
            hook.remove() if remove else hook.add()
    except Refused as refusal:
        if is_asked:
            raise
        connection.left_alone[hook.place()] = f"{refusal.message} Next: {refusal.remedy}"
    connection.changed |= dict.fromkeys([*hook.added, *hook.removed], Check.label)
    connection.taken_out.update(hook.removed)


def _connect_text(result: dict[str, Any], remove: bool) -> str:
    whom = ", ".join(HOSTS[name].title for name in result["hosts"]) or "git"
    if result["left_alone"]:
        verdict = f"Not fully {'dis' if remove else ''}connected. Correct what was left alone, and run this again."
    elif remove and result["connected"]:
        verdict = f"Disconnected {whom}." if result["changed"] else f"Nothing to remove for {whom}."
        verdict += f" Still connected: {', '.join(HOSTS[name].title for name in result['connected'])}."
    elif remove:
        verdict = "Disconnected. The ledger and its keys stay." if result["changed"] else "Nothing was connected."
    elif result["kept_private"]:
        verdict = f"Connected {whom}, as far as can be done without git seeing it."
    else:
        verdict = f"Connected {whom}." if result["changed"] else f"Already connected: {whom}."
    lines = [verdict]
    for path, what in result["changed"].items():
        lines.append(f"  {'removed' if path in result['taken_out'] else 'added'}  {path}: {what}")
    for path, what in result["users_own"].items():
        lines.append(f"  kept  {path}: {'still' if remove else 'already'} has your own {what}")
    lines += [f"  left alone  {path}: {why}" for path, why in result["left_alone"].items()]
    lines += [f"  left alone  {path}: {advice}" for path, advice in result["kept_private"].items()]
    if result["by_hand"] or result["for_git"]:
        lines += ["", "For you to do, once:"]
        lines += [f"  {HOSTS[name].title}: {step}" for name, step in result["by_hand"].items()]
        lines += [f"  {step}" for step in (*result["hidden"], *result["for_git"])]
    return "\n".join(lines)


@command("handoff mcp --as claude", "mcp")
def mcp_command() -> None:
    """Serve one agent's everyday actions over MCP, on stdio.

    An agent host starts this, once `connect` has registered it. It cannot act as the operator, and runs no command.
    """
    actor = server_name(setting("actor"))
    if actor in (None, "operator"):
        raise Refused("The MCP server acts for one named agent, and never for the operator.", "handoff mcp --as NAME")
    from cli.mcp.server import serve

    folder = setting("start_in")
    serve(Path(folder or ".").absolute(), actor, setting("session"), follows_roots=not folder)


@command("handoff hook claude start", "hook")
@click.argument("host")
@click.argument("event")
def hook_command(host: str, event: str) -> None:
    """Run a hook. Agent hosts call this command, once `connect` has set them up.

    HOST is claude, codex, gemini, cursor, copilot or opencode. EVENT is start, pre-edit, post-edit, pre-call, stop,
    failed, pre-compact, end or subagent. It reads the host's JSON on stdin and always exits 0. If it fails, `status`
    and the next session say so.
    """
    run_hook([host, event])
