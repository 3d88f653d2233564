import os
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from cli.connect.connection import HOSTS, NOT_ON_PATH, Connection
from cli.connect.precommit import PreCommit
from cli.framework import command, identity, report, setting, warn_of_unsafe_folder
from cli.output import progress_bar
from handoff_ledger import Workspace
from handoff_ledger.display import plural, quote_argument
from handoff_ledger.errors import Refused
from handoff_ledger.setup.index import Index
from handoff_ledger.setup.steps import Setup, open_project, taking_turns
from handoff_ledger.setup.undo import Receipt, stop_sharing_text, undo

_CONTAINER_FILES = ("/.dockerenv", "/run/.containerenv")
_CONTAINER_VARIABLES = ("REMOTE_CONTAINERS", "CODESPACES", "DEVCONTAINER", "KUBERNETES_SERVICE_HOST", "container")
_NAMED = 4
_CAPTURE = {
    "private": [
        "Sessions {are} captured. Prompts, messages, commands and output stay on this machine.",
        "The ledger gets times, counts, file names, git hashes, test results and a few lines for an automatic handoff.",
        "To share the text too, or to stop: handoff setup --capture shared|off",
    ],
    "shared": [
        "Sessions {are} captured. Prompts, messages, commands and output go into the ledger, with secrets masked.",
        "Whoever can read the ledger can read them. To keep new ones on this machine: handoff setup --capture private",
    ],
    "off": ["No sessions {are} captured. To capture them: handoff setup --capture private"],
}


@command("handoff setup\nhandoff setup claude codex --share\nhandoff setup --private --dry-run", "setup")
@click.argument("hosts", nargs=-1, type=click.Choice(list(HOSTS), case_sensitive=False))
@click.option("--private", is_flag=True, help="Leave nothing for git to see, in a repository that is not yours.")
@click.option("--share", is_flag=True, help="Sync through the repository's origin. Its readers can read the ledger.")
@click.option(
    "--capture",
    type=click.Choice(list(_CAPTURE), case_sensitive=False),
    help="Keep sessions' text on this machine (the default), put it in the ledger (operator), or capture nothing.",
)
@click.option("--dry-run", is_flag=True, help="Say what it would do, and change nothing.")
@click.option("--undo", "undoing", is_flag=True, help="Take back what setup did in this clone. No event is lost.")
def setup_command(
    hosts: tuple[str, ...], private: bool, share: bool, capture: str | None, dry_run: bool, undoing: bool
) -> None:
    """Set up a project: start or join its ledger, connect the hosts in use, and import its handoff files and sessions.

    Git then ignores the generated files. It asks nothing, makes no commit, and is safe to repeat.
    The exit status is 1 if a file had to be left alone, or the first sync failed.
    """
    if undoing and (hosts or private or share or capture or dry_run):
        raise click.UsageError("--undo takes no host and no other option.")
    if private and share:
        raise Refused("A private ledger is not shared: --share would push it to origin.", "give only one of the two")
    work = open_project(Path(setting("start_in") or "."), **identity(required=False))
    with nullcontext() if dry_run else taking_turns(work), work:
        if undoing:
            result = _undo(work)
            text = _undo_text(result)
        else:
            result = _set_up(Setup(work, private=private, share=share, dry_run=dry_run, capture=capture), hosts)
            text = _text(result)
    report(result, text, "green" if result["complete"] else "yellow")
    if not dry_run and not undoing:
        warn_of_unsafe_folder(work)
    click.get_current_context().exit(0 if result["complete"] else 1)


def _set_up(setup: Setup, hosts: tuple[str, ...]) -> dict[str, Any]:
    work, dry_run = setup.work, setup.dry_run
    before = Connection(work, private=setup.private)
    names = list(dict.fromkeys(hosts)) or ([] if setup.is_older_branch else before.in_use())
    if setup.goes_private and setup.how != "started" and Connection(work).connected():
        message = "This project's hosts are connected in files that git sees."
        raise Refused(message, "handoff connect --remove, and then: handoff setup --private")

    def connect(*, dry_run: bool) -> Connection:
        connection = Connection(work, dry_run=dry_run, private=setup.private)
        if setup.index.exists and not setup.private and not setup.is_older_branch:
            connection.ignore_documents()
        connection.add(names)
        return connection

    with progress_bar("Reading", slow_steps=True) as progress:
        files = setup.get_ledger(progress)
    capture_changed = setup.choose_capture()
    with progress_bar("Reading sessions", slow_steps=True) as progress:
        transcripts = setup.import_sessions(progress)
    untracked = setup.untrack_documents()
    connection = connect(dry_run=True)
    setup.will_change(connection.targets, [name for name in connection.hosts if name not in connection.connected()])
    rescued = {}
    if not dry_run:
        rescued = work.render()["rescued"]
        connection = connect(dry_run=False)
    shared = bool(setup.readers) and setup.share()
    synced = None
    if setup.readers and not dry_run:
        with progress_bar("Syncing") as progress:
            synced = work.sync(progress=progress)
    steps = (setup.how != "found", setup.goes_private, setup.changed, files, untracked, connection.changed, rescued)
    is_captured = capture_changed or any(file["entries"] for file in transcripts)
    return {
        "complete": not connection.left_alone and (synced is None or synced.complete),
        "changed": any(steps) or is_captured or setup.is_new_here or bool(synced and (synced.sent or synced.received)),
        "dry_run": dry_run,
        "id": None if dry_run and setup.how == "started" else work.layout.ledger_id,
        "root": str(work.root),
        "ledger": setup.how,
        "lost": setup.lost,
        "earlier": setup.earlier,
        "new_here": setup.is_new_here,
        "private": setup.private,
        "in_git": setup.index.exists,
        "older_branch": setup.is_older_branch,
        "files": files,
        "capture": setup.capture,
        "capture_changed": capture_changed,
        "transcripts": transcripts,
        "untracked": untracked,
        "rescued": rescued,
        "hosts": names,
        "connected": connection.hosts,
        "edited": connection.changed,
        "left_alone": connection.left_alone,
        "kept_private": connection.kept_private,
        "hidden": connection.hidden,
        "by_hand": {name: HOSTS[name].by_hand for name in connection.hosts},
        "admission": setup.admission(),
        "has_remotes": work.layout.config.has_remotes,
        "tracks_handshake": setup.private and bool(setup.index.tracked(["HANDSHAKE.md"])),
        "on_path": bool(shutil.which("handoff")),
        "readers": setup.readers,
        "sharing_begun": shared,
        "sync": synced and {**synced.as_json(), "text": synced.text},
        "commit": [_git_command(work.root, arguments) for arguments in setup.commit(untracked)],
        "also_staged": list(setup.also_staged),
        "keys": str(work.home.folder),
        "in_container": any(map(os.path.exists, _CONTAINER_FILES)) or any(map(os.environ.get, _CONTAINER_VARIABLES)),
        "undo": "handoff setup --undo" if any(steps) and setup.receipt != Receipt() else None,
    }


def _git_command(root: Path, arguments: list[str]) -> str:
    """Write a git command for the user's current folder. It uses double quotes, which every shell knows."""
    here = Path.cwd().resolve()
    folder = Path(os.path.relpath(root, here)) if here.is_relative_to(root) else root
    words = ["git", *([] if here == root else ["-C", quote_argument(folder.as_posix(), "PROJECT")])]
    for before, word in zip(["", *arguments], arguments, strict=False):
        words.append(f'"{word}"' if before == "-m" else quote_argument(word, "PATH"))
    return " ".join(words)


def _text(result: dict[str, Any]) -> str:
    dry_run = result["dry_run"]
    if not result["complete"]:
        verdict = "Not fully set up. Correct what is listed below, and run this again."
    elif not result["changed"]:
        verdict = f"Already set up: nothing {'would change' if dry_run else 'was changed'}."
    else:
        verdict = f"{'Would set' if dry_run else 'Set'} up {result['root']}{', privately' * result['private']}."
    verdict += " This was a dry run." if dry_run else ""
    lines = [verdict, *(f"  {line}" for line in _done(result))]
    if todo := _to_do(result):
        lines += ["Then, for you to do:" if dry_run else "For you to do:", *(f"  {line}" for line in todo)]
    if result["undo"] and not dry_run:
        lines.append(f"To undo: {result['undo']}")
    return "\n".join(lines)


def _done(result: dict[str, Any]) -> list[str]:
    def did(past: str, plain: str) -> str:
        return f"Would {plain}" if result["dry_run"] else past

    ledger = f"ledger {result['id'][:8]}" if result["id"] else "a ledger"
    lines = {
        "started": [f"{did('Started', 'start')} {ledger}."],
        "joined": [f"{did('Joined', 'try to join')} {ledger}."],
        "restored": [f"{did('Restored', 'restore')} {ledger} from this machine's spare copy."],
        "found": [f"{did('Registered', 'register')} this copy of {ledger} in {result['keys']}"] * result["new_here"],
    }[result["ledger"]]
    lines += [*result["lost"], *filter(None, [result["earlier"]])]
    if result["dry_run"] and result["ledger"] in ("joined", "restored"):
        lines.append("Would import any handoff file that it lacks.")
    if taken := [file for file in result["files"] if file["kind"] != "refused"]:
        versions = sum(file.get("history", {}).get("revisions", 0) for file in taken)
        past = f", with {plural(versions, 'version')} from git" if versions else ""
        lines.append(f"{did('Imported', 'import')} {_some([file['path'] for file in taken])}{past}.")
    for file in result["files"]:
        if file["kind"] == "refused" or any("mask" in warning for warning in file["warnings"]):
            lines += [f"{file['path']}: {warning}" for warning in file["warnings"]]
    taken_in = (file for file in result["transcripts"] if file["entries"])
    if sessions := {(session["host"], session["id"]) for file in taken_in for session in file["sessions"]}:
        titles = ", ".join(sorted({HOSTS[host].title for host, _ in sessions}))
        lines.append(f"{did('Imported', 'import')} {plural(len(sessions), 'past session')} of {titles}.")
    lines += [f"{file['path']}: {file['warnings'][0]}" for file in result["transcripts"] if file["kind"] == "refused"]
    # A machine that has just joined changes no setting, but its user has not been told yet.
    if result["capture_changed"] or result["ledger"] != "found" or result["new_here"] or result["capture"] != "private":
        lines += [line.format(are="will be" if result["dry_run"] else "are") for line in _CAPTURE[result["capture"]]]
    if result["connected"]:
        titles = ", ".join(HOSTS[name].title for name in result["connected"])
        lines.append(f"{did('Connected', 'connect')} {titles}.")
    if result["untracked"]:
        lines.append(f"{did('Took', 'take')} {_some(result['untracked'])} out of git's index.")
    edits = {path: event for path, event in result["rescued"].items() if path not in [file["path"] for file in taken]}
    lines += [f"What {path} held is on record: handoff show {event}" for path, event in edits.items()]
    if result["in_git"] and (".gitignore" in result["edited"] or (result["private"] and result["changed"])):
        what = "all of it" if result["private"] else "HANDSHAKE.md and the other generated files"
        lines.append(f"Git {'would ignore' if result['dry_run'] else 'ignores'} {what}.")
    if result["tracks_handshake"]:
        lines.append("HANDSHAKE.md is tracked, so it stays as it is. To read your ledger's: handoff show")
    if result["readers"]:
        begun = f"{did('Turned', 'turn')} on sharing through origin. " if result["sharing_begun"] else ""
        lines.append(begun + result["readers"])
    if result["sync"]:
        lines += result["sync"]["text"].splitlines()
    lines += [f"Left {path} alone: {why}." for path, why in result["left_alone"].items()]
    return lines


def _to_do(result: dict[str, Any]) -> list[str]:
    lines = []
    if result["commit"]:
        staged = f". It will also hold what you had staged ({_some(result['also_staged'])})"
        lines += [f"Make one commit{staged if result['also_staged'] else ''}:", *(f"  {c}" for c in result["commit"])]
    if result["untracked"] and result["ledger"] != "started":
        lines.append("Have teammates upgrade before they pull it: handoff 0.1.0 would report these files as missing.")
    if result["older_branch"]:
        lines.append("This branch is older than the setup. To connect the hosts here, merge the commit that has it.")
    elif not result["hosts"]:
        lines.append(f"No agent host was found. Once you have one: handoff setup {'|'.join(HOSTS)}")
    lines += [f"{HOSTS[name].title}: {step}" for name, step in result["by_hand"].items()]
    lines += result["hidden"]
    lines += [f"Left {path} alone: {advice}" for path, advice in result["kept_private"].items()]
    for file in result["files"]:
        if file["awaiting_operator"]:
            waiting = f"{plural(file['awaiting_operator'], 'entry', 'entries')} of {file['path']}"
            lines.append(f"To put {waiting} in effect, the operator runs: handoff confirm {file['id'][:8]}")
    if result["admission"]:
        lines += f"What you record waits until this machine is admitted. Next: {result['admission']}".splitlines()
    if result["private"] and result["in_git"] and result["connected"]:
        lines.append("In each new worktree, run: handoff setup")
    if result["hosts"] and not result["on_path"]:
        lines.append(f"{NOT_ON_PATH['message']} Next: {NOT_ON_PATH['remedy']}")
    if result["in_container"] and (result["ledger"] != "found" or result["new_here"]):
        lines.append(
            f"This is a container. To keep the keys when it is rebuilt, mount a volume at {result['keys']}, "
            "or copy that folder to a volume and point HANDOFF_HOME at it."
        )
    return lines


def _some(paths: list[str]) -> str:
    if len(paths) <= _NAMED:
        return ", ".join(paths)
    return f"{', '.join(sorted(paths, key=len)[: _NAMED - 1])} and {len(paths) - _NAMED + 1} more files"


def _undo(work: Workspace) -> dict[str, Any]:
    receipt, connection, aside = Receipt.read(work.layout), Connection(work), None
    hosts = list(dict.fromkeys([*receipt.hosts, *(connection.connected() if receipt.started else ())]))
    was_sharing_text = stop_sharing_text(work)
    # Once the ledger is gone, `connect --remove` cannot run. So what `connect` added later goes too.
    connection.remove(list(HOSTS) if receipt.started else hosts)
    if receipt.started:
        connection.protect_documents(remove=True)
        if not connection.private and (check := PreCommit.in_git(work.root, work.layout.local)):
            with connection.noting_faults(check.place()):
                check.remove()
    if ".gitignore" in receipt.changed:
        connection.ignore_documents(remove=True)
    if receipt != Receipt() and not connection.left_alone:
        aside = undo(work, receipt)
    return {
        "complete": not connection.left_alone,
        "changed": receipt != Receipt() or was_sharing_text,
        "was_sharing_text": was_sharing_text,
        "hosts": hosts,
        "left_alone": connection.left_alone,
        "seen_by_git": bool(receipt.changed) and Index(work.root).exists,
        "set_aside": aside and str(aside),
        "was_shared": any(name.startswith("remotes.") for name in receipt.settings),
    }


def _undo_text(result: dict[str, Any]) -> str:
    if not result["changed"]:
        return "Nothing to undo: setup has changed nothing in this clone."
    if not result["complete"]:
        faults = (f"  Left {path} alone: {why}." for path, why in result["left_alone"].items())
        return "\n".join(["Not fully undone. Correct what was left alone, and run this again.", *faults])
    lines = ["Undid the setup." + " If you had committed it, commit what `git status` shows." * result["seen_by_git"]]
    if result["hosts"]:
        lines.append(f"  Disconnected {', '.join(HOSTS[name].title for name in result['hosts'])}.")
    lines.append(f"  The ledger is kept in {result['set_aside']}" if result["set_aside"] else "  The ledger stays.")
    if result["was_sharing_text"]:
        lines.append("  Sessions' text is no longer put in the ledger. What is there stays.")
    if result["was_shared"]:
        lines.append("  What was pushed is still on origin, under refs/handoff/ and in the documents' branch.")
    return "\n".join(lines)
