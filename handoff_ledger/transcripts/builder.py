"""Gathers what a reader finds in a host's records into turns.

Nothing is carried from one turn to the next, which is why reading may begin at any turn's start.
"""

import re
from collections.abc import Iterable
from itertools import chain

from handoff_ledger.transcripts.changes import commits_in
from handoff_ledger.transcripts.prompts import is_reminder, typed
from handoff_ledger.transcripts.turns import MOST_STEPS, OUTPUT_KEPT, Command, Commit, Edit, Failure, Step, Turn
from handoff_ledger.transcripts.values import time_of

TEXT_KEPT = 50_000
"""How many characters of a prompt, message or command line are kept."""
_LINES_KEPT = 5000
_MOST_WRITTEN = 2_000_000
_WORD = re.compile(r"\S*\s*")
_LIMIT = (
    r"(?i)(?:\b|_)429(?:\b|_)|(?:rate|usage).?limit|(?<!context )limit reached|hit your .{0,20}limit|quota|billing"
    r"|credit.?balance|resource.?exhausted|too.?many.?requests"
)


def failure_of(error: object) -> Failure:
    """Class a host's error, as text or as an object of any shape."""
    return "limit" if re.search(_LIMIT, str(error)[:2000]) else "error"


class TurnBuilder:
    """For each record, call `at`, then the methods that say what happened. `take` gives the turns that are over."""

    def __init__(self, folder: str = "", branch: str = "") -> None:
        self.over: list[Turn] = []
        self._default_place = folder, branch
        self._clear()
        self.at(0, 0)

    def _clear(self) -> None:
        self._start: int | None = None
        self._end = self._written = 0
        self._began: object = None
        self._ended: object = None
        self._folder, self._branch = self._default_place
        self._prompt = self._message = ""
        self._failure: Failure = ""
        self._is_compacted = self._is_finished = self._is_reminded = False
        self._delegated: int | None = None
        # A call keeps its place among the steps, in whatever order the results come.
        self._slots: list[list[Step]] = []
        self._commands: dict[str, tuple[list[Step], Command]] = {}
        self._edits: dict[str, tuple[list[Step], Iterable[Edit]]] = {}
        self._awaited: set[str] = set()
        self.notes: dict[str, str] = {}
        """For a reader's own use until the turn ends, such as to join a background task to its call."""

    def at(self, start: int, end: int, time: object = None) -> None:
        """Move to the record between two positions. `time` is anything that `time_of` takes."""
        # A long turn is cut a little early where no call awaits its result, so that none is parted from it.
        share = 1 if self._awaited else 0.875
        if len(self._slots) >= MOST_STEPS * share or self._written >= _MOST_WRITTEN * share:
            self.close()
        self._record_start, self._record_end, self._time = start, end, time

    def now(self, time: object) -> None:
        """Set the time of what follows, within a record that holds several events."""
        self._time = time or self._time

    def place(self, folder: str, branch: str = "") -> None:
        """Set where the turn runs. Call it after `user` or `close`, for a record at or after the turn's start."""
        if self._start is not None:
            self._folder, self._branch = folder or self._folder, branch or self._branch

    def user(self, words: str, *, is_typed: bool = True) -> None:
        """Take a message in the user's role. If a person typed any of it, that begins a turn."""
        if prompt := is_typed and typed(words):
            if self._prompt or self._slots or self._message or self._failure:
                self.close()
            self._prompt = _head(prompt)
            self.working()
        elif self._start is not None and is_reminder(words):
            self._is_reminded = True

    def say(self, words: str) -> None:
        """Take the agent's text."""
        if words := words.strip():
            self.working()
            self._is_finished = not self._awaited
            if not self._is_reminded:
                self._message = _head(words)

    def working(self) -> None:
        """Note that the turn goes on, as with a call or result that is no command and no edit."""
        self._add()
        self._is_finished, self._failure = False, ""

    def delegate(self) -> None:
        """Note that the agent starts a sub-agent, whose own transcript may never be found."""
        self.working()
        self._delegated = sum(not isinstance(step, Commit) for slot in self._slots for step in slot)

    def command(self, call: str, line: str) -> None:
        """Take a shell command. One whose `call` id is known already replaces the earlier one."""
        self.working()
        if line:
            slot = self._commands[call][0] if call in self._commands else self._slot()
            slot[:] = [command := Command(_head(line), began=time_of(self._time))]
            if call:
                self._commands[call] = slot, command
                self._awaited.add(call)

    def is_command(self, call: str) -> bool:
        return call in self._commands

    def result(self, call: str, status: object, output: str) -> None:
        """Take a command's exit status and output. A later result of the call replaces what it gives again."""
        self.working()
        self._awaited.discard(call)
        if call in self._commands:
            slot, command = self._commands[call]
            ended = time_of(self._time)
            known = status if type(status) is int and abs(status) < 1 << 32 else None
            command = Command(command.line, known, _tail(output) or command.output, command.began, ended)
            slot[:] = [command, *(commits_in(command.line, output, ended) or slot[1:])]
            self._commands[call] = slot, command

    def propose(self, call: str, edits: Iterable[Edit]) -> None:
        """Take the edits that a call asks for. They count only once `settle` says that they took effect."""
        self.working()
        self._edits[call] = self._slot(), edits
        self._awaited.add(call)

    def is_edit(self, call: str) -> bool:
        return call in self._edits

    def settle(self, call: str, took_effect: bool, edits: Iterable[Edit] = ()) -> None:
        """Take the result of a proposed call. `edits`, if the result gives them, replace those proposed."""
        self.working()
        self._awaited.discard(call)
        if call in self._edits:
            slot, proposed = self._edits.pop(call)
            if took_effect:
                time = time_of(self._time)
                slot += (Edit(edit.path, edit.added[:_LINES_KEPT], time) for edit in edits or proposed if edit.path)
                self._written += sum(len("".join(edit.added)) for edit in slot if isinstance(edit, Edit))

    def edit(self, *edits: Edit) -> None:
        """Take edits that are known to have taken effect."""
        self.propose("", edits)
        self.settle("", True)

    def compacted(self) -> None:
        self._add()
        self._is_compacted = True

    def fail(self, failure: Failure) -> None:
        """Note what stopped the turn. It is forgotten if the turn goes on."""
        self._add()
        self._awaited.clear()
        self._is_finished, self._failure = False, failure

    def finish(self) -> None:
        """Note that the host says that the turn is complete."""
        if self._start is not None:
            self._add()
            self._is_finished = not self._failure

    def close(self) -> None:
        """End the turn, if anything happened in it. Call it at the end of the transcript."""
        has_failed = self._failure in ("limit", "error")
        has_content = self._prompt or any(self._slots) or self._message or self._is_compacted or has_failed
        if self._start is not None and has_content:
            self.over.append(
                Turn(
                    self._start,
                    self._end,
                    self._prompt,
                    tuple(chain.from_iterable(self._slots)),
                    self._message,
                    time_of(self._began),
                    time_of(self._ended),
                    self._folder,
                    self._branch,
                    self._is_compacted,
                    self._failure,
                    self._is_finished,
                    self._delegated,
                )
            )
        self._clear()

    def take(self) -> list[Turn]:
        over, self.over = self.over, []
        return over

    def _add(self) -> None:
        if self._start is None:
            self._start = self._record_start
        self._end = self._record_end
        if self._time:
            self._began, self._ended = self._began or self._time, self._time

    def _slot(self) -> list[Step]:
        self._slots.append([])
        return self._slots[-1]


# Text is never cut inside a word, since the rest of a secret might no longer be recognised and masked.
def _head(words: str) -> str:
    return words if len(words) <= TEXT_KEPT else _from_next_word(words[TEXT_KEPT::-1])[::-1]


def _tail(output: str) -> str:
    if len(output) <= OUTPUT_KEPT:
        return output
    kept = output[-OUTPUT_KEPT - 1 :]
    kept = kept.partition("\n")[2] or _from_next_word(kept)
    # A private key is known by its first line, so the rest of one that was cut is dropped.
    before, ending, after = kept.partition("-----END ")
    is_cut_key = ending and "-----BEGIN " not in before and "PRIVATE KEY" in after[:40]
    return after.partition("-----")[2] if is_cut_key else kept


def _from_next_word(words: str) -> str:
    return _WORD.sub("", words, count=1)
