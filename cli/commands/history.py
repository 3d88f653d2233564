from typing import Any

import click

from cli.framework import PATH, at_option, command, report, setting, workspace
from cli.output import remark, say, say_json
from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.display import minute, plural, speaker

_LOG_LINES = 50


@command("handoff log --by codex --type claim --since yesterday", "log")
@click.option("--by", metavar="NAME", help="Only what NAME said.")
@click.option("--type", metavar="T", help="Only this type, such as claim, seam or ack.")
@click.option("--since", metavar="WHEN", help="From this time or event on.")
@click.option("--until", metavar="WHEN", help="Up to this time or event.")
@click.option(
    "-n", "limit", type=click.IntRange(0), metavar="N", help="Only the newest N. Default: 50, or all with --json."
)
@at_option
def log_command(limit: int | None, **given: Any) -> None:
    """List events, newest first. Times are UTC."""
    work, is_cut = workspace(HistoryActions), limit is None and not setting("json")
    events = work.log(limit=_LOG_LINES + 1 if is_cut else limit, **given)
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
    return f"{event['short_id']}  {when:<16}  {who:<8}  {event['type']:<13}  {event['summary']}".rstrip()


@command("handoff blame", "blame")
@click.argument("document", default="handshake")
@at_option
def blame_command(**given: Any) -> None:
    """Print a document with each line's event, author and time."""
    lines = workspace(HistoryActions).blame(**given)
    width = max(len(line["author"] or "") for line in lines)

    def marked(line: dict[str, Any]) -> str:
        origin = f"{line['event'][:8]} {line['author']:<{width}} {minute(line['date'])}" if line["event"] else ""
        return f"{origin:<{width + 26}} | {line['text']}".rstrip()

    report(lines, "\n".join(map(marked, lines)))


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
