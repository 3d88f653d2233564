import sys
from typing import Any

import click

from cli.framework import at_option, command, report, setting, workspace
from cli.output import hit_lines, remark
from handoff_ledger.actions.search import SearchActions
from handoff_ledger.decoding import decode

_MOST_STDIN = 1 << 16
"""Far more than the longest query, so that `search` refuses anything that this cuts short."""


@command("handoff search stale cache --by codex --type claim", "search")
@click.argument("words", nargs=-1, required=True)
@click.option("--by", metavar="NAME", help="Only what NAME said.")
@click.option("--type", metavar="T", help="Only this type, such as claim, seam or note.")
@click.option("--since", metavar="WHEN", help="From this time or event on.")
@click.option("--until", metavar="WHEN", help="Up to this time or event.")
@click.option("-n", "limit", type=click.IntRange(0), default=20, metavar="N", help="Only the best N hits. Default: 20.")
@click.option("--any", "is_any", is_flag=True, help="With --json, give partial matches too.")
@at_option
def search_command(words: tuple[str, ...], is_any: bool, **given: Any) -> None:
    """Search the text of every event, by words or with a question. Each hit shows its state.

    Hits with every word come first, then the best partial matches. `--json` gives those only with `--any`.
    It finds stems, parts of identifiers and paths, and Chinese or Japanese text.
    A few captured sessions follow the entries, marked as observed. `--type capture` gives more of them.
    A query has at most 2,000 characters.
    """
    query = " ".join(_piped() if word == "-" else word for word in words)
    work = workspace(SearchActions)
    hits = work.search(query, **given, match="all" if setting("json") and not is_any else "any")
    report(hits, hit_lines(hits))
    remark(*([] if hits else work.name_warnings(given["by"])))


def _piped() -> str:
    data = sys.stdin.buffer.read(_MOST_STDIN) if sys.stdin else b""
    text, _ = decode(data)
    return text if len(data) == _MOST_STDIN else text.strip()


# Any typed text is a query, even one that starts with a dash, unless it looks like a misspelt option.
search_command.ignore_unknown_options = True
