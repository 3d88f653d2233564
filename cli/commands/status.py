import os
from pathlib import Path
from typing import Any

import click

from cli import attention
from cli.commands.sync import describe_remote
from cli.framework import at_option, command, identity, report, workspace
from cli.hooks.health import plugin_runs
from handoff_ledger import HandoffError, Refused, Workspace, machine
from handoff_ledger.display import clip, minute, one_line, plural
from handoff_ledger.maintenance.unsafe_folders import describe_if_unsafe

_FOUND_AGAIN = "a project that was moved is listed again after its next write"
_SHOWN = 5
_SHOWN_OF_EACH_PROJECT = 2


@command("handoff status\nhandoff status --since yesterday\nhandoff status --all", "status")
@click.option("--since", metavar="WHEN", help="What was done, decided and disputed since then, by agent and branch.")
@click.option("--all", "everywhere", is_flag=True, help="What waits in every project on this machine.")
@click.option("--forget-missing", is_flag=True, help="As --all, but first stop listing the projects that are gone.")
@at_option
def status_command(since: str | None, everywhere: bool, at: str | None, forget_missing: bool) -> None:
    """Say what waits for you, and where things stand, on one screen."""
    if everywhere or forget_missing:
        if at is not None or since is not None:
            raise Refused("--all tells only of the present.", "leave out --at and --since, or --all")
        _report_every_project(forget=forget_missing)
        return
    work = workspace(Workspace)
    if since is not None:
        digest = work.digest(since, at=at, findings=attention.whole_list(work, at))
        report(digest.as_json(), digest.text, "yellow" if digest["open"] else None)
        return
    status, setup = work.status(at=at), None
    if at is None:
        setup = attention.Setup(work)
        status["connected"], status["remotes"] = setup.connected, setup.remotes
        status["captures"] = work.layout.config.captures
        status["plugins"] = plugin_runs(work.layout.local)
        status["problems"] += setup.problems
        status["unsafe_folder"] = describe_if_unsafe(work.layout.database.parent)
    status["attention"] = attention.whole_list(work, at, setup)
    lines = attention.in_brief(clip(status["name"], 8), status["attention"], work.agent, _SHOWN)
    report(status, "\n".join([*lines, *[""] * bool(lines[1:]), _facts(status)]), "yellow" if lines[1:] else None)


def _report_every_project(*, forget: bool) -> None:
    forgotten = [str(folder) for folder in machine.forget_missing()] if forget else []
    reader = identity(required=False)["agent"]
    projects = [_project(folder, reader) for folder in machine.project_folders()]
    projects.sort(key=lambda one: (not attention.waiting_for(one["attention"], reader), not one["attention"]))
    yours = [count for one in projects if (count := len(attention.waiting_for(one["attention"], reader)))]
    unread, others = sum(bool(one["error"]) for one in projects), sum(bool(one["attention"]) for one in projects)
    verdict = f"{attention.waits(sum(yours), reader)} in {len(yours)} of {plural(len(projects), 'project')}"
    if not yours:
        verdict = f"{attention.waits(0, reader)} in {plural(len(projects) - unread, 'project')}"
        verdict += f", but something waits for others in {others}" if others else ""
    verdict += f"; {unread} could not be read." if unread else "."
    lines = [verdict.capitalize() if projects else "This machine has no projects yet. To start one: handoff setup"]
    for one in projects:
        if one["gone"]:
            continue
        if error := one["error"]:
            lines.append(one_line(f"{one['root']}: {error['message']} Next: {error['remedy']}"))
        else:
            name = f"{clip(one['name'], 8)} ({one_line(one['root'])})"
            lines += attention.in_brief(name, one["attention"], reader, _SHOWN_OF_EACH_PROJECT, folder=one["root"])
    if gone := [one_line(one["root"]) for one in projects if one["gone"]]:
        more = f" and {len(gone) - _SHOWN} more" if gone[_SHOWN:] else ""
        lines.append(f"Moved or deleted: {', '.join(gone[:_SHOWN])}{more}. {_FOUND_AGAIN.capitalize()}.")
        lines.append("To stop listing them: handoff status --all --forget-missing")
    lines += [f"No longer listed: {one_line(folder)}. Its spare copy is kept." for folder in forgotten]
    told = {"agent": reader, "projects": projects, "forgotten": forgotten}
    report(told, "\n".join(lines), "yellow" if others or unread else None)


def _project(folder: Path, reader: str | None) -> dict[str, Any]:
    told: dict[str, Any] = {"root": str(folder), "name": None, "attention": [], "error": None, "gone": False}
    if not os.path.isdir(folder):
        return told | {"gone": True, "error": {"message": "It was moved or deleted.", "remedy": _FOUND_AGAIN}}
    try:
        with machine.looking_at(folder, reader) as work:
            return told | {"name": work.status()["name"], "attention": attention.whole_list(work)}
    except HandoffError as error:
        message, remedy = error.message, error.remedy or "handoff verify"
    except Exception as error:  # damaged rows can fail in any way, and must not hide the other projects
        message, remedy = f"It cannot be read ({type(error).__name__}).", "handoff verify"
    return told | {"error": {"message": message, "remedy": attention.in_folder(remedy, str(folder))}}


def _facts(status: dict[str, Any]) -> str:
    rollup = f"; a rollup is due, as {status['rollup_due']}" if status["rollup_due"] else ""
    facts = {
        "ledger": f"{status['ledger'][:8]}, {plural(status['events'], 'event')}, newest {minute(status['newest'])}",
        "agents": ", ".join(status["agents"][:20]) + (", …" if status["agents"][20:] else "") or "none yet",
        "standing": f"{plural(status['claims'], 'claim')}, {plural(status['orders'], 'order')}",
        "handoffs": f"{status['uncovered']} not rolled up{rollup}",
        "you": status["agent"] or "not known: add --as NAME to write",
    }
    if where := status.get("unsafe_folder"):
        facts["database"] = f"{where}, where SQLite can corrupt it: move the project to a local folder"
    if status.get("connected") == {} and not status["plugins"]:
        facts["hosts"] = "none connected: handoff connect"
    for host, connection in (status.get("plugins", {}) | status.get("connected", {})).items():
        how = "connected" if host in status["connected"] else "through the plugin"
        ran = ", ".join(f"{event} {minute(time)}" for event, time in connection["hooks"].items())
        facts[host] = f"{how}; hooks last ran: {ran}" if ran else "connected; no hook has run yet"
        if connection.get("lacks_newer_hooks"):
            facts[host] += f"; to add the newer hooks: handoff connect {host}"
    if (status.get("connected") or status.get("plugins")) and not status["captures"]:
        facts["capture"] = "off; to record sessions from their transcripts: handoff setup --capture private"
    remotes = [("remote", f"{remote['name']}: {describe_remote(remote)}") for remote in status.get("remotes", ())]
    return "\n".join(f"  {label:<9} {text}" for label, text in (*facts.items(), *remotes))
