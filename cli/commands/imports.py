import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from cli.framework import PATH, command, expand_wildcards, report, workspace
from handoff_ledger.actions.imports import ImportActions
from handoff_ledger.display import minute, plural, quote_argument

_QUIET_SECONDS = 0.5
_NOUNS = {
    "reply": ("reply", "replies"),
    "task-dependency": ("task dependency", "task dependencies"),
    "task-done": ("finished task",),
    "task-fail": ("failed attempt",),
}


@command("handoff import --git-history\nhandoff import old/HANDSHAKE.md .claude/handoffs", "import")
@click.argument("paths", type=PATH, metavar="[PATH]...", nargs=-1)
@click.option("--git-history", is_flag=True, help="Also import every revision in git, and report what was dropped.")
@click.option("--dry-run", is_flag=True, help="Show what it would import, and record nothing.")
def import_command(paths: tuple[str, ...], git_history: bool, dry_run: bool) -> None:
    """Import hand-kept handoff files. It searches each folder that you name, or with no PATH the whole project.

    You sign each entry, and it is shown as imported, attributed to whoever the file names. The files are not changed.
    """
    work = workspace(ImportActions, writes=not dry_run)
    with _progress() as progress:
        result = work.import_files(expand_wildcards(paths), git_history=git_history, dry_run=dry_run, progress=progress)
    files = result["files"]
    taken = [file for file in files if file["kind"] != "refused"]
    count = plural(sum(sum(file["entries"].values()) for file in files), "entry", "entries")
    verdict = f"{'Would import' if dry_run else 'Imported'} {count} from {plural(len(taken), 'file')}."
    verdict += f" {plural(len(files) - len(taken), 'path')} could not be read." if len(taken) < len(files) else ""
    lines = [verdict, *describe_files(files), *(f"warning: {warning}" for warning in result["warnings"])]
    lines += [line for file in files if "history" in file for line in _describe_history(file, dry_run)]
    report(result, "\n".join(lines))
    click.get_current_context().exit(0 if taken else 1)


def describe_files(files: list[dict[str, Any]]) -> list[str]:
    lines = []
    for file in files:
        counts = [plural(count, *_NOUNS.get(kind, (kind,))) for kind, count in file["entries"].items()]
        is_telling = file["already_imported"] and "history" not in file  # revisions repeat each other
        counts += [f"{file['already_imported']} already imported"] if is_telling else []
        lines.append(f"  {file['path']}: {', '.join(counts) or ('nothing new' if file['handoffs'] else 'no entries')}")
        lines += [f"    warning: {warning}" for warning in file["warnings"]]
        if file["awaiting_operator"]:
            waiting = plural(file["awaiting_operator"], "entry", "entries")
            lines.append(f"    {waiting} not in effect until the operator runs: handoff confirm {file['id'][:8]}")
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


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar for the files and another for the revisions, on a terminal, once the wait is long enough to notice."""
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as cleanup:

        def show(done: int, total: int) -> None:
            if done == 1:
                cleanup.close()
                bars.clear()
            if not bars and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
                bar = click.progressbar(length=total, label="Reading", show_pos=True, file=sys.stderr)
                bars.append(cleanup.enter_context(bar))
            for bar in bars:
                bar.update(done - bar.pos)

        yield show
