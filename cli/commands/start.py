import os
import sys
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import Any

import click

from cli.framework import PATH, TEXT, command, identity, report, setting, warn_of_unsafe_folder, workspace
from cli.output import progress_bar
from cli.passphrases import ask_passphrase
from handoff_ledger.actions.imports import ImportActions
from handoff_ledger.checkouts import checkout_top
from handoff_ledger.display import clip, minute, plural, quote_argument

_MOST_LISTED = 10
_NOUNS = {
    "reply": ("reply", "replies"),
    "task-dependency": ("task dependency", "task dependencies"),
    "task-done": ("finished task",),
    "task-fail": ("failed attempt",),
}


@command('handoff init --about "Takes next-day orders for a small bakery"', "init")
@click.option("--home", "personal", is_flag=True, help="Make your personal ledger, whose file is ~/HANDSHAKE.md.")
@click.option(
    "--new",
    is_flag=True,
    help="Start afresh where an earlier ledger's events or operator keys are lost, and carry over what it held.",
)
@click.option("--about", type=TEXT, help="What the project is, for a new agent.")
@click.option(
    "--operator-key", type=PATH, metavar="FILE", help="An OpenSSH Ed25519 private key to use as the operator's."
)
def init_command(personal: bool, new: bool, about: str | None, operator_key: str | None) -> None:
    """Start a ledger here. If there is already a HANDSHAKE.md, import it."""
    from handoff_ledger import Workspace  # `import` needs only one of its base classes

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
    lines += filter(None, [work.earlier])
    if work.taken_in:
        lines += ["Took in what was there, and kept the original bytes:", *_describe_files(work.taken_in)]
    layout = work.layout
    if new and not personal and not layout.is_private and checkout_top(work.root):
        lines.append("Commit .handoff/config.toml, which now names this ledger.")
    if new and layout.config.has_remotes:
        lines.append('A remote that holds the old ledger cannot take this one: see "A lost key" in the security guide.')
    else:
        lines.append(
            "The events are in .handoff/ledger.db, which is not in git. To share them: handoff remote add NAME URL"
        )
    lines.append(f"The keys and a spare copy are in {work.home.folder}")
    if not personal and not layout.ignores_documents:
        lines.append("To connect your agent hosts, and keep the generated files out of git: handoff setup")
    lines.append('Next: handoff claim "FACT" --as NAME')
    report({"id": ledger, "root": str(work.root), "files": work.taken_in}, "\n".join(lines))
    warn_of_unsafe_folder(work)


@command("handoff demo", "demo")
@click.argument("folder", type=PATH, metavar="[DIR]", required=False)
def demo_command(folder: str | None) -> None:
    """Run a demo in a scratch folder: one agent is cut off, another carries on, and an overwrite is undone."""
    from handoff_ledger.demo import play

    story = play(None if folder is None else Path(setting("start_in") or ".") / folder)
    report(story.as_json(), story.text)


@command(
    "handoff import --git-history\nhandoff import --sessions\nhandoff import old/HANDSHAKE.md .claude/handoffs",
    "import",
)
@click.argument("paths", type=PATH, metavar="[PATH]...", nargs=-1)
@click.option("--git-history", is_flag=True, help="Also import every revision in git, and report what was dropped.")
@click.option("--sessions", is_flag=True, help="Import this project's past sessions from every agent host's folder.")
@click.option("--dry-run", is_flag=True, help="Show what it would import, and record nothing.")
def import_command(paths: tuple[str, ...], git_history: bool, sessions: bool, dry_run: bool) -> None:
    """Import hand-kept handoff files, or agent hosts' transcripts. The files are not changed.

    It looks for handoff files in each folder that you name, or with no PATH in the whole project. You sign each
    entry, and it is shown as imported, attributed to whoever the file names. A transcript is known by its content.
    The machine signs its facts, and its text stays on this machine unless the operator shares it.
    """
    work = workspace(ImportActions, writes=not dry_run)
    with progress_bar("Reading", slow_steps=True) as progress:
        result = work.import_files(
            _expand_wildcards(paths), git_history=git_history, sessions=sessions, dry_run=dry_run, progress=progress
        )
    files = result["files"]
    taken = [file for file in files if file["kind"] != "refused"]
    nouns = ("turn",) if taken and all("sessions" in file for file in taken) else ("entry", "entries")
    count = plural(sum(sum(file["entries"].values()) for file in files), *nouns)
    verdict = f"{'Would import' if dry_run else 'Imported'} {count} from {plural(len(taken), 'file')}."
    verdict += f" {plural(len(files) - len(taken), 'path')} could not be read." if len(taken) < len(files) else ""
    verdict = verdict if files or not sessions else "No agent host on this machine has a session of this project."
    lines = [verdict, *_describe_files([file for file in files if "sessions" not in file])]
    lines += _describe_transcripts([file for file in files if "sessions" in file], is_all_listed=not sessions)
    lines += [f"warning: {warning}" for warning in result["warnings"]]
    lines += [line for file in files if "history" in file for line in _describe_history(file, dry_run)]
    report(result, "\n".join(lines))
    click.get_current_context().exit(0 if taken or (sessions and not files) else 1)


def _expand_wildcards(paths: tuple[str, ...]) -> list[str]:
    """Do on Windows what the shell does elsewhere. A pattern that matches nothing stays as it is."""
    if sys.platform != "win32":
        return list(paths)

    def matches(path: str) -> list[str]:
        exists = os.path.lexists(os.path.join(setting("start_in") or ".", path))
        return [] if exists else sorted(glob(path, root_dir=setting("start_in"), recursive=True))

    return [found for path in paths for found in matches(path) or [path]]


def _describe_files(files: list[dict[str, Any]]) -> list[str]:
    lines = []
    for file in files:
        counts = [plural(count, *_NOUNS.get(kind, (kind,))) for kind, count in file["entries"].items()]
        is_telling = file["already_imported"] and "history" not in file  # revisions repeat each other
        counts += [f"{file['already_imported']} already imported"] if is_telling else []
        lines.append(f"  {file['path']}: {', '.join(counts) or ('nothing new' if file['handoffs'] else 'no entries')}")
        lines += [f"    warning: {warning}" for warning in file["warnings"]]
        if count := file.get("were_waiting"):
            lines.append(f"    That takes in {plural(count, 'write')} made here while waiting for admission.")
        if file["awaiting_operator"]:
            waiting = plural(file["awaiting_operator"], "entry", "entries")
            lines.append(f"    {waiting} not in effect until the operator runs: handoff confirm {file['id'][:8]}")
    return lines


def _describe_transcripts(files: list[dict[str, Any]], *, is_all_listed: bool) -> list[str]:
    """Describe transcripts. There may be hundreds, so a search lists only some of the new ones, and every fault."""
    lines, listed = [], files if is_all_listed else [file for file in files if file["entries"]][-_MOST_LISTED:]
    for file in files:
        if file not in listed and file["kind"] != "refused":
            continue
        lines += _describe_files([file])
        for session in file["sessions"][-_MOST_LISTED:]:
            commands = f"{plural(session['commands'], 'command')} ({session['failed']} failed)"
            counts = f"{plural(session['prompts'], 'prompt')}, {commands}, {plural(len(session['files']), 'file')}"
            goal = f'  "{clip(session["goal"], 12)}"' if session["goal"] else ""
            lines.append(f"    {session['host']}/{session['id']}: {counts}{goal}")
    if rest := sum(file not in listed and file["kind"] != "refused" for file in files):
        is_old = not any(file["entries"] for file in files)
        lines.append(f"  {plural(rest, 'transcript')} {'had nothing new' if is_old else 'not listed here: add --json'}")
    return lines


def _describe_history(file: dict[str, Any], dry_run: bool) -> Iterator[str]:
    history = file["history"]
    if history["revisions"] == 1 and not history["lines_gone"]:
        return
    notes = [*(f"once {name}" for name in history["earlier_names"]), *["deleted"] * history["deleted"]]
    yield ""
    yield (
        f"{file['path']}{' (' + ', '.join(notes) + ')' if notes else ''}: {plural(history['revisions'], 'revision')}, "
        f"{plural(history['rewrites'], 'rewrite')}. Of {plural(history['lines_written'], 'line')} written, "
        f"{history['lines_gone']} {'is' if history['lines_gone'] == 1 else 'are'} now gone."
    )
    for commit in history["dropped_most"]:
        dropped = f"dropped {plural(commit['lines'], 'line')}  {commit['author'] or ''}".rstrip()
        yield f"  {commit['commit'][:8]}  {minute(commit['date'])}  {dropped}"
    if not dry_run:
        yield f"  To read it as it stood: handoff show {quote_argument(file['path'], 'PATH')} --at DATE_OR_COMMIT"
