"""All that the commands print. Results go to stdout and remarks to stderr, and neither carries a control code."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click
import orjson

from handoff_ledger.display import visible

_PROGRESS_FROM = 5000


def say(text: str, colour: str | None = None) -> None:
    """`colour` is for the first line, the verdict, and only on a terminal."""
    first, newline, rest = visible(text).removesuffix("\n").partition("\n")
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        first = click.style(first, fg=colour, bold=True)
    sys.stdout.write(f"{first}{newline}{rest}\n")


def remark(text: str) -> None:
    sys.stdout.flush()
    print(visible(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    try:
        text = orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:  # a path that is not UTF-8
        text = json.dumps(value, default=str, separators=(",", ":"))
    # JSON lets these stand unescaped, and a terminal would obey them.
    sys.stdout.write(re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A function to call with (done, total). A bar appears on a terminal, and only for a long job."""
    with ExitStack() as cleanup:
        bars: list[Any] = []

        def report(done: int, total: int) -> None:
            if total >= _PROGRESS_FROM and sys.stderr.isatty():
                if not bars:
                    bars.append(cleanup.enter_context(click.progressbar(length=total, label=label, file=sys.stderr)))
                bars[0].update(done - bars[0].pos)

        yield report
