"""All that the commands print. Results go to stdout and remarks to stderr, and neither carries a control code."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import click
import orjson

from handoff_ledger.display import minute, speaker, visible, with_ground
from handoff_ledger.errors import REFUSES, refusal_warnings

_PROGRESS_FROM = 5000
_QUIET_SECONDS = 0.5
_git_refusals_told: list[str] = []


def say(text: str, colour: str | None = None) -> None:
    """`colour` is for the first line, the verdict, and only on a terminal."""
    if REFUSES in text:
        _git_refusals_told.append(text)
    first, newline, rest = visible(text).removesuffix("\n").partition("\n")
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        first = click.style(first, fg=colour, bold=True)
    sys.stdout.write(f"{first}{newline}{rest}\n")


def remark(*texts: str) -> None:
    sys.stdout.flush()
    _git_refusals_told.extend(text for text in texts if REFUSES in text)
    for text in texts:
        print(visible(text), file=sys.stderr, flush=True)


def remark_on_git() -> None:
    """Report any refusal by git that this command has not yet reported."""
    told = "\n".join(_git_refusals_told)
    remark(*(warning for warning in refusal_warnings() if warning.partition(" Next: ")[0] not in told))


def say_json(value: object) -> None:
    try:
        text = orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:  # a path that is not UTF-8
        text = json.dumps(value, default=str, separators=(",", ":"))
    # JSON lets these stand unescaped, and a terminal would obey them.
    sys.stdout.write(re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda m: f"\\u{ord(m[0]):04x}", text) + "\n")


@contextmanager
def progress_bar(label: str, *, slow_steps: bool = False) -> Iterator[Callable[[int, int], None]]:
    """A function to call with (done, total). A bar appears on a terminal, and only for a long job.

    A job of `slow_steps` is judged by the clock and not by its total, and each count from 1 gets a new bar.
    """
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as cleanup:

        def report(done: int, total: int) -> None:
            if slow_steps and done == 1:
                cleanup.close()
                bars.clear()
            is_long = time.monotonic() - started > _QUIET_SECONDS if slow_steps else total >= _PROGRESS_FROM
            if is_long and sys.stderr.isatty():
                if not bars:
                    bar = click.progressbar(length=total, label=label, show_pos=slow_steps, file=sys.stderr)
                    bars.append(cleanup.enter_context(bar))
                bars[0].update(done - bars[0].pos)

        yield report


def hit_lines(hits: list[dict[str, Any]]) -> str:
    """A search's hits. The state comes before the text, so that a withdrawn claim is never read as true."""
    lines: list[str] = []
    first_partial = next((hit for hit in hits if hit.get("partial")), None)
    for hit in hits:
        if hit is first_partial:
            lines.append("Partial matches:" if lines else "Nothing holds all of those words. Partial matches:")
        if key := hit.get("observed"):
            lines.append(
                f"{hit['short_id']} capture [observed | {minute(hit['date'])}] {hit['snippet']} → handoff show {key}"
            )
            continue
        marks = "; ".join([with_ground(hit.get("shown_state") or hit["state"], hit.get("ground", "")), *hit["flags"]])
        origin = f"{speaker(hit['author'], hit['imported'])} | {minute(hit['date'])} | {marks}"
        why = f" ({hit['why']})" if hit.get("partial") and not hit["marks"] else ""
        lines.append(f"{hit['short_id']} {hit['type']} [{origin}] {hit['snippet']}{why}")
    return "\n".join(lines) or "Nothing holds all of those words."
