from typing import Any

from cli.commands.sync import describe_remote
from cli.connect.connection import Connection
from cli.connect.precommit import PreCommit
from cli.framework import at_option, command, report, workspace
from cli.hooks.health import plugin_runs
from handoff_ledger import Workspace
from handoff_ledger.display import clip, minute, plural
from handoff_ledger.maintenance.unsafe_folders import describe_if_unsafe

_OPEN = (
    ("contradictions", "open contradiction", ""),
    ("unacknowledged", "handoff with no ACK", "handoffs with no ACK"),
    ("gaps", "gap", ""),
)


@command("handoff status", "status")
@at_option
def status_command(at: str | None) -> None:
    """Say where things stand, in a few lines."""
    work = workspace(Workspace)
    status = work.status(at=at)
    if at is None:
        status["connected"], problems = Connection(work).status()
        status["captures"] = work.layout.config.captures
        status["plugins"] = plugin_runs(work.layout.local)
        status["problems"] += problems
        if hook := PreCommit.in_git(work.root, work.layout.local):
            status["problems"] += filter(None, [hook.problem()])
        status["unsafe_folder"] = describe_if_unsafe(work.layout.database.parent)
        status["remotes"] = work.remotes()
        status["problems"] += [
            {"message": f"At the last sync: {remote['faults'][0]}", "remedy": "handoff sync"}
            for remote in status["remotes"]
            if remote["faults"]
        ]
    report(status, _text(status), "yellow" if status["problems"] else None)


def _text(status: dict[str, Any]) -> str:
    still_open = ", ".join(plural(status[key], one, many) for key, one, many in _OPEN if status[key])
    lines = [f"{problem['message']} Next: {problem['remedy']}" for problem in status["problems"]]
    name = clip(status["name"], 8)
    unsent = max((remote["waiting"] for remote in status.get("remotes", ())), default=0)
    verdicts = [f"{still_open}. See: handoff audit"] if still_open else []
    verdicts += [f"{plural(unsent, 'event')} not sent. Next: handoff sync"] if unsent else []
    quiet = "nothing else is waiting." if lines else "nothing is waiting."
    lines += [f"{name}: {verdict}" for verdict in verdicts or [quiet]]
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
    return "\n".join([*lines, *(f"  {label:<9} {text}" for label, text in (*facts.items(), *remotes))])
