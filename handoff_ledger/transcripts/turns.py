"""What every reader gives: a transcript, and its turns.

A *position* is a number that grows through a transcript. In a file of lines it is a byte offset. In a JSON document or
a database it is made from a message's time (see `messages.py`), so never compare one with a file's size.

Times are as `ledger.format.events.format_time` writes them, or "" where the host keeps none.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

Failure = Literal["", "limit", "error", "interrupt"]

MOST_STEPS = 400
"""A longer turn is given in pieces, so that memory does not grow with it. Only the first piece has the prompt."""
OUTPUT_KEPT = 4000
"""How many characters of a command's output are kept, from its end. The cut falls at the start of a line or word."""


class Command(NamedTuple):
    line: str
    exit: int | None = None  # None if the host does not say, as for a command that was refused or is still running
    output: str = ""
    began: str = ""
    ended: str = ""

    @property
    def has_failed(self) -> bool:
        return self.exit not in (0, None)


class Edit(NamedTuple):
    """A change to a file that took effect."""

    path: str  # as the host gave it: absolute, or relative to the turn's folder
    added: tuple[str, ...] = ()  # the lines that it wrote, without those that it left as they were
    time: str = ""
    by_shell: bool = False  # git showed it, and no edit tool made it


class Commit(NamedTuple):
    hash: str  # whole, or as short as git printed it
    subject: str = ""
    time: str = ""


Step = Command | Edit | Commit


class Turn(NamedTuple):
    """A prompt, and all that the agent did until the next one."""

    start: int  # the position from which reading gives this turn again
    end: int  # the position after the last record that added to it
    prompt: str = ""  # as the user typed it. Empty if no person began the turn
    steps: tuple[Step, ...] = ()
    message: str = ""  # the agent's last text, never an error's or an answer to our reminder
    began: str = ""
    ended: str = ""
    folder: str = ""
    branch: str = ""
    compacted: bool = False
    failure: Failure = ""  # what the turn ended in
    is_finished: bool = False  # the agent had the last word: no call or result awaits the model
    delegated: int | None = None  # how many commands and edits came before the last sub-agent that it started


class Transcript(ABC):
    """One conversation of one agent. Making it reads only as much as names it."""

    host: str
    """As `handoff connect` names it."""

    def __init__(self, path: Path, session: str, *, identity: str, folder: str = "", subagent: str = "") -> None:
        self.path = path
        self.session = session
        """The host's id of the session. A sub-agent's transcript has its root session's."""
        self.identity = identity
        """Any text that tells this transcript from the session's others, and lasts when it grows or is copied."""
        self.folder = folder
        """Where the session began, if the transcript says."""
        self.subagent = subagent
        """The sub-agent's type or id, or "" for the session's own transcript."""
        self.position = 0
        """How far `turns` has read. It is never inside a torn last line."""
        self.skipped = 0
        """How many records `turns` has passed over because they are not JSON, or of a type that it does not know."""

    @abstractmethod
    def turns(self, start: int = 0) -> Iterator[Turn]:
        """Yield the turns from `start`, which is 0 or an earlier turn's `start`. The cost is that of what is read."""

    @abstractmethod
    def digest(self, start: int, end: int) -> str:
        """Return the SHA-256 of what lies between two positions. It does not change when the host adds more."""
