from itertools import groupby
from typing import Any

import click

from cli.framework import PATH, at_option, command, report, setting, workspace
from cli.output import remark, say, say_json
from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.display import clip, labelled, minute, one_line, plural, speaker, with_ground

_LOG_LINES = 50
_ENTRIES = 3


@command("handoff log --by codex --type claim --since yesterday", "log")
@click.option("--by", metavar="NAME", help="Only what NAME said.")
@click.option("--type", metavar="T", help="Only this type, such as claim, seam or read.")
@click.option("--since", metavar="WHEN", help="From this time or event on.")
@click.option("--until", metavar="WHEN", help="Up to this time or event.")
@click.option(
    "-n", "limit", type=click.IntRange(0), metavar="N", help="Only the newest N. Default: 50, or all with --json."
)
@at_option
def log_command(limit: int | None, **given: Any) -> None:
    """List events, newest first. Times are UTC.

    Reads are left out, and so are all but each session's newest capture, unless you add --type or --json.
    """
    work, is_cut = workspace(HistoryActions), limit is None and not setting("json")
    events = work.log(limit=_LOG_LINES + 1 if is_cut else limit, brief=not setting("json"), **given)
    shown = events[:_LOG_LINES] if is_cut else events
    if setting("json"):
        say_json(events)
    else:
        say("\n".join(map(_log_line, shown)) or "No event matches.")
    remark(*([] if events else work.name_warnings(given["by"])))
    if len(events) > len(shown):
        remark(f"For older ones, add: --until {events[-1]['short_id']}")


def _log_line(event: dict[str, Any]) -> str:
    when, who = minute(event["date"]), speaker(event["author"], event["imported"])
    state = with_ground(event["shown_state"], event["ground"])
    marks = f"[{state}] " * (state not in ("", "reported", "gap"))
    return f"{event['short_id']}  {when:<16}  {who:<8}  {event['type']:<13}  {marks}{event['summary']}".rstrip()


@command("handoff blame src/cache.py:40\nhandoff blame", "blame")
@click.argument("document", metavar="[DOCUMENT|PATH[:LINE]]", default="handshake")
@at_option
def blame_command(**given: Any) -> None:
    """Print a document with each line's event, author and time, or say which session wrote a source file's lines.

    For one line of a source file it adds what that session was asked, what it had been told, and what it decided.
    """
    lines = workspace(HistoryActions).blame(**given)
    if not lines or "why" in lines[0]:
        report(lines, "\n".join(_one_line(lines[0]) if lines and "told" in lines[0] else _runs(lines)))
        return
    width = max(len(line["author"] or "") for line in lines)

    def marked(line: dict[str, Any]) -> str:
        origin = f"{line['event'][:8]} {line['author']:<{width}} {minute(line['date'])}" if line["event"] else ""
        return f"{origin:<{width + 26}} | {line['text']}".rstrip()

    report(lines, "\n".join(map(marked, lines)))


def _one_line(line: dict[str, Any]) -> list[str]:
    place, text = one_line(f"{line['path']}:{line['line']}"), ("line", clip(line["text"], 20))
    if line["key"] is None:
        commit = f"last changed it in {line['commit'][:8]}" if line["commit"] else ""
        return [f"{place}: unknown, since {line['why']}.", *labelled([text, ("git", commit)])]

    def entry(one: dict[str, Any]) -> str:
        state = with_ground(one["shown_state"] or one["state"], one["ground"])
        marks = "; ".join(filter(None, [state, one.get("earlier") and "shown to an earlier session"]))
        because = f" Because: {clip(one['because'], 20)}" if one.get("because") else ""
        return f"{one['type']} {one['short_id']} {marks and f'[{marks}] '}{clip(one['summary'], 20)}{because}"

    def entries(label: str, found: list[dict[str, Any]]) -> list[tuple[str, str]]:
        more = [(label, f"and {len(found) - _ENTRIES} more: add --json")] if found[_ENTRIES:] else []
        return [(label, entry(one)) for one in found[:_ENTRIES]] + more or [(label, "nothing on record")]

    goal = "" if clip(line["goal"] or "", 12).rstrip("…") in (line["asked"] or "") else clip(line["goal"], 30)
    facts = [text, ("asked", line["asked"] or "(no prompt is on this machine)"), ("goal", goal)]
    facts += entries("told", sorted(line["told"], key=lambda one: not one["names_file"]))
    facts += [*entries("decided", line["decided"]), ("commit", (line["commit"] or "")[:8] or "none yet")]
    return [
        f"{place} was written by {line['actor']}, {minute(line['time'])}, as observed in its transcript.",
        *labelled([*facts, ("session", f"handoff show {line['key']}")]),
    ]


def _runs(lines: list[dict[str, Any]]) -> list[str]:
    """List each session and prompt once, with the numbers of its lines."""
    runs: dict[tuple[str, str], list[str]] = {}
    written = (line for line in lines if line["text"].strip())
    for (key, asked), run in groupby(written, lambda line: (line["key"] or "unknown", line["asked"] or "")):
        numbers = [line["line"] for line in run]
        runs.setdefault((key, asked), []).append(f"{numbers[0]}-{numbers[-1]}" if numbers[1:] else str(numbers[0]))
    known = sum(line["key"] is not None for line in lines)
    told = [f"Captured sessions wrote {known} of {plural(len(lines), 'line')}."]
    for (key, asked), spans in runs.items():
        told += [key + (f', asked "{clip(asked, 16)}"' if asked else ""), f"  {', '.join(spans)}"]
    return told


@command('handoff diff "2 hours ago"\nhandoff diff 3fa91c02 9b1e77d0', "diff")
@click.argument("before", metavar="WHEN")
@click.argument("after", metavar="[WHEN]", required=False)
@at_option
def diff_command(**given: Any) -> None:
    """Show how the documents changed between two moments, or since one."""
    changes = workspace(HistoryActions).diff(**given)
    report(changes, "\n".join(change["diff"] for change in changes) or "No document changed.")


@command("handoff replay --at yesterday --out ../then", "replay")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="A new or empty folder.")
@at_option
def replay_command(out: str, at: str | None) -> None:
    """Write every document as it stood into a folder."""
    paths = workspace(HistoryActions).replay(out, at=at)
    report({"out": out, "files": [str(path) for path in paths]}, f"Wrote {plural(len(paths), 'document')} to {out}")
