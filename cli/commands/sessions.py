from typing import Any

import click

from cli.framework import TEXT, at_option, command, group, report, report_write, setting, workspace
from cli.output import remark
from handoff_ledger import Workspace
from handoff_ledger.actions.sessions import SessionActions
from handoff_ledger.display import clip, minute, one_line, plural

REASONS = ["task_completed", "context_limit", "error", "user_interrupt", "died"]
ALTITUDE = click.Choice(["strategic", "tactical", "operational"])
_OBSERVED_LISTED = 3
_PROMOTE = (
    'handoff promote add freeze_clock.py --type script --target "all services" --why "Each fakes time its own way"'
)


@command('handoff note "Reproduced: 4,020 rows in, 2,213 out"', "note")
@click.argument("text", type=TEXT)
def note_command(text: str) -> None:
    """Log an action. It stays out of the handshake."""
    report_write(workspace(SessionActions, writes=True).note(text))


@group('handoff session start --goal "Fix the stale cache"', "session")
def session_command() -> None:
    """Start, update, end, merge or list sessions. The first write opens one by itself."""


@session_command.command("start", epilog='handoff session start --goal "Fix the stale cache"')
@click.option("--goal", type=TEXT, help="What the session is for.")
@click.option("--parent", metavar="SESSION", help="The earlier session that this one continues.")
def start(**given: Any) -> None:
    """Open a new session, which your later writes join."""
    recorded = workspace(SessionActions, writes=True).start_session(**given)
    report_write(recorded)
    remark(f"Session {recorded.session} is open.")


@session_command.command(
    "update", epilog='handoff session update --context "Reads use the new key" --thread "Switch warmup.py to it"'
)
@click.option("--goal", type=TEXT, help="What the session is for.")
@click.option("--context", type=TEXT, help="Where things stand now.")
@click.option("--thread", "threads", type=TEXT, multiple=True, help="Add an open thread: something still to do.")
@click.option("--close", metavar="THREAD", multiple=True, help="Close an open thread, by its id or some of its words.")
@click.option("--done", type=TEXT, multiple=True, help="Finished work that was not an open thread.")
@click.option("--file", "files", type=TEXT, metavar='"PATH[ - NOTE]"', multiple=True, help="A key file.")
@click.option("--title", type=TEXT, help='"Focus | Anchor", or auto for the suggested one.')
@click.option("--trigger", type=TEXT, help="Why the title changed.")
@click.option("--phase", type=TEXT, help="The phase that the work now enters. A rollup is then suggested.")
@click.option("--operator-altitude", type=ALTITUDE, help="The level at which the operator is thinking.")
@click.option("--system-altitude", type=ALTITUDE, help="The level at which the agent is working.")
@click.option("--momentum", type=click.Choice(["rising", "stable", "falling"]), help="How the work is going.")
def update(**given: Any) -> None:
    """Record where your session stands, so that a crash loses nothing."""
    report_write(workspace(SessionActions, writes=True).update_session(**given))


@session_command.command("merge", epilog='handoff session merge gemini/5c1e88b0 --what "The timezone column"')
@click.argument("source", metavar="SESSION")
@click.option("--what", type=TEXT, required=True, help="What was merged.")
def merge(**given: Any) -> None:
    """Record that your session took over another session's work and open threads."""
    report_write(workspace(SessionActions, writes=True).merge_session(**given))


@session_command.command("show", epilog="handoff session show claude/3fa91c02")
@click.argument("which", metavar="[SESSION]", required=False)
@at_option
def show(which: str | None, at: str | None) -> None:
    """Print all of a session: its threads, files, merges and actions."""
    shown = workspace(SessionActions).show_session(which, at=at)
    report(shown.as_json(), shown.text)


@session_command.command("end", epilog="handoff session end --reason context_limit")
@click.argument("which", metavar="[SESSION]", required=False)
@click.option("--reason", type=click.Choice(REASONS), help="Default: task_completed, or died if it is not yours.")
@click.option("--summary", type=TEXT, help="What came of it.")
def end(which: str | None, **given: Any) -> None:
    """End your session, or close another that has died."""
    work = workspace(Workspace, writes=True)
    recorded = work.end_session(which, **given)
    closing = work.closing(work.show(recorded)["refs"]["session"]).text
    report({**recorded.as_json(), "closing": closing}, f"{recorded.short_id}\n{closing}")
    remark(*recorded.warnings)


@session_command.command("list", epilog="handoff session list --all")
@click.option("--all", "include_ended", is_flag=True, help="Those that have ended, or whose work is done, too.")
@click.option("--observed", is_flag=True, help="The sessions captured from hosts' transcripts instead.")
@at_option
def list_sessions(observed: bool, include_ended: bool, at: str | None) -> None:
    """List the open sessions, and the last few that were captured, newest first."""
    work = workspace(SessionActions)
    if observed:
        found = work.observed_sessions(at=at)
        text = "\n".join(map(_observed_line, found))
        report(found, text or "No session has been captured: handoff import --sessions")
        return
    sessions = work.sessions(include_ended=include_ended, at=at)
    listed = [session for session in sessions if include_ended or not session["handed_on"]]
    lines = [*map(_line, listed)] or ["No session is open."]
    if not setting("json") and (found := work.observed_sessions(limit=_OBSERVED_LISTED + 1, at=at)):
        more = "; for all: handoff session list --observed" if found[_OBSERVED_LISTED:] else ""
        lines += ["", f"Observed (handoff show SESSION{more}):", *map(_observed_line, found[:_OBSERVED_LISTED])]
    report(sessions, "\n".join(lines))


def _observed_line(session: dict[str, Any]) -> str:
    span = f"{minute(session['started'])} to {minute(session['last'])}"
    return f"{session['key']}  {span}  {plural(session['files'], 'file')}  {clip(session['goal'] or '', 10)}".rstrip()


def _line(session: dict[str, Any]) -> str:
    line = f"{session['key']}  {minute(session['started'])} to {minute(session['last'])}  {session['shown_state']}"
    line += ", waiting for admission" if session["waiting"] else ""
    return line + (f"  {clip(session['goal'], 10)}" if session["goal"] else "")


@command("handoff beacon", "beacon")
@click.argument("which", metavar="[SESSION]", required=False)
@at_option
def beacon_command(which: str | None, at: str | None) -> None:
    """Print a beacon: a few lines to end each message with, which identify your session.

    A successor pastes it into `handoff resume -`, and gets this session's goal, last actions and open threads.
    """
    beacon = workspace(SessionActions).beacon(which, at=at)
    report(beacon.as_json(), beacon.text)


@group(_PROMOTE, "promote")
def promote_command() -> None:
    """Track work from a session that should be reused elsewhere, such as a script or a pattern."""


@promote_command.command("add", epilog=_PROMOTE)
@click.argument("item", type=TEXT)
@click.option("--type", type=click.Choice(["pattern", "script", "config", "spec"]), required=True, help="What it is.")
@click.option("--target", type=TEXT, required=True, help="Where it should go.")
@click.option("--why", type=TEXT, help="Why it belongs there.")
def add(**given: Any) -> None:
    """Add a pending promotion to your session's handoff."""
    report_write(workspace(SessionActions, writes=True).promote(**given))


@promote_command.command("complete", epilog="handoff promote complete 3fa91c02")
@click.argument("target", metavar="ID")
def complete(target: str) -> None:
    """Record that a promotion has been carried out."""
    report_write(workspace(SessionActions, writes=True).complete_promotion(target))


@promote_command.command("list", epilog="handoff promote list --all")
@click.option("--all", "include_complete", is_flag=True, help="Complete ones too.")
@at_option
def list_promotions(**given: Any) -> None:
    """List the pending promotions of all sessions. With -C ~, every project's too."""
    found = workspace(SessionActions).promotions(**given)
    lines = (
        f"{p['id'][:8]}  {p['status']}  {p['type']}  {clip(p['item'], 20)} → {clip(p['target'], 10)}"
        + (f"  (from {one_line(p['project'])})" if "project" in p else "")
        for p in found
    )
    report(found, "\n".join(lines) or "No promotion is pending.")
