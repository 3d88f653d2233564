"""Questions about the user's git repository. Where there is no git or no repository, every answer is empty.

So it is where git refuses the repository, and the user is then warned with no help from the caller. A caller that
would explain an empty answer in another way calls `handoff_ledger.errors.raise_refusal` first.
"""

from pathlib import Path

from handoff_ledger.branches.refs import Refs
from handoff_ledger.checkouts import checkout_top
from ledger.errors import Unavailable
from ledger.git import PROBE, Git, GitRefused


def ask(folder: Path, *arguments: str, timeout: float = 20) -> str:
    return Git(folder, timeout=timeout).ask(*arguments)


def warn_if_refused(folder: Path) -> None:
    """Find out whether git works here. We read HEAD without it, but whoever takes up the work will need it."""
    if checkout_top(folder):
        ask(folder, *PROBE)


def refuses(folder: Path) -> bool:
    """Whether git will not work in the repository at all. The user is then warned."""
    try:
        Git(folder).run(*PROBE)
    except Unavailable as error:
        return isinstance(error, GitRefused)
    return False


def position(folder: Path) -> dict[str, str]:
    """The checkout's `branch` and `commit`. Either is left out if there is none."""
    warn_if_refused(folder)
    refs = Refs.of(folder)
    return refs.position() if refs else {}
