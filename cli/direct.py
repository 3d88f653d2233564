"""The plainest forms of the commands that agents run all day, without click, whose import would outlast their work.

Any other form goes to click, which alone explains wrong usage. Both print through `cli.printing`.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cli import printing
from cli.hosts import choose_actor, choose_session
from cli.output import remark, say
from cli.passphrases import ask_passphrase

if TYPE_CHECKING:
    from handoff_ledger.core import WorkspaceCore

    Actions = TypeVar("Actions", bound=WorkspaceCore)


def plain_form(arguments: list[str]) -> Callable[[], None] | None:
    """What runs this command line, if it is plain."""
    match arguments:
        case [*words, "--as", actor] | ["--as", actor, *words]:
            named: str | None = actor
        case _:
            words, named = arguments, None
    match words:
        case ["show"]:
            return partial(_show, named, "handshake")
        case ["show", what] if not what.startswith("-"):
            return partial(_show, named, what)
        case ["log"]:
            return partial(_log, named, None)
        case ["log", "-n", count] if count.isascii() and count.isdigit() and len(count) < 10:
            return partial(_log, named, int(count))
        case ["resume"]:
            return partial(_resume, named)
        # At a terminal, the operator may have to be asked for a passphrase before the write.
        case ["claim", text] if not text.startswith("-") and not (sys.stdin and sys.stdin.isatty()):
            return partial(_claim, named, text)
    return None


def _open(actions: "type[Actions]", named: str | None, *, writes: bool = False) -> "Actions":
    actor = choose_actor(named, required=writes)
    work = actions.open(agent=actor, session=choose_session(None, actor))
    work.home.unlocker.ask = ask_passphrase
    return work


def _show(named: str | None, what: str) -> None:
    from handoff_ledger.actions.reading import ReadingActions

    with _open(ReadingActions, named) as work:
        printing.print_shown(work.show(what), as_json=False)


def _log(named: str | None, limit: int | None) -> None:
    from handoff_ledger.actions.history import HistoryActions

    with _open(HistoryActions, named) as work:
        printing.print_log(work.log, limit)


def _resume(named: str | None) -> None:
    from handoff_ledger.actions.resume import ResumeActions

    with _open(ResumeActions, named) as work:
        resumption = work.resume()
        _report(resumption.text, resumption.warnings)


def _claim(named: str | None, text: str) -> None:
    from handoff_ledger.actions.claims import ClaimActions

    with _open(ClaimActions, named, writes=True) as work:
        recorded = work.claim(text)
        _report(recorded.short_id, [*recorded.warnings, *filter(None, [work.folder_warning()])])


def _report(text: str, warnings: list[str]) -> None:
    say(text)
    for warning in warnings:
        remark(warning)
