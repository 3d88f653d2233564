"""Finds the captured edit that wrote each line of a source file.

A capture holds a checksum of each line that an edit added, so a line is known again after a rebase, a squash or a
move. git then rules out the edits that cannot have written it. Where that leaves no session or several, it is unknown.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from itertools import islice
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.capture.facts import line_sum
from handoff_ledger.capture.line_history import LineHistory, Origin
from handoff_ledger.decoding import decode, is_binary
from handoff_ledger.results import Json
from ledger.disk import read_limited
from ledger.errors import Refused, TooLarge
from projections.bodies import Body
from projections.reports.observed import Private, background
from projections.rules import captures
from projections.state.state import State
from projections.text import clip
from projections.views.captures import Observed, newest_captures

MAX_BYTES = 4 << 20
_CLOCK_SKEW = 60
_SEARCHED_FOR_MOVES = 500
"""How many of the newest captures are searched for lines that git cannot follow from another file."""
_MOVED_CHARACTERS = 60
"""Fewer characters in a row may be alike in two files by chance."""
_COMMON_WORDS = re.compile(
    r"\b(return|none|null|nil|undefined|true|false|if|then|else|try|except|catch|finally|do|done|fi|esac|end|endif|pass"
    r"|break|continue|default|raise|throw|yield|self|this|err|error|exception|as|ok|result|div|\w)\b",
    re.IGNORECASE,
)
_IMPORT = re.compile(r'\s*((import|from|use|using|require|#include)\b|(\w+ )?"[\w./-]+"$)')
"""Many files begin with the same imports. Go lists them as bare strings."""

NOT_CAPTURED = "no captured session wrote it"
OLDER = "git shows that it was written before or after the edit that has the same line"
COMMON = "it is a common line, and no captured edit of its neighbours settles it"
_PROMPT_WORDS = 60


class Written(NamedTuple):
    """One captured edit."""

    session: str
    capture: str
    turn: Body
    path: str
    time: str  # or the start of its turn, if that is all that is known. Empty where the host keeps no times
    sums: tuple[int, ...]

    @property
    def seconds(self) -> float | None:
        try:
            return datetime.fromisoformat(self.time).timestamp()
        except (ValueError, OSError):
            return None


class Line(NamedTuple):
    text: str
    commit: str | None
    edit: Written | None
    why_unknown: str | None


def _read(file: Path) -> list[str]:
    try:
        text = decode(read_limited(file, MAX_BYTES)).text
    except TooLarge:
        raise Refused(f"{file.name} is over {MAX_BYTES >> 20} MiB, the most that blame reads.", "git blame") from None
    if is_binary(text):
        raise Refused(f"{file.name} is not a text file.", "git log")
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


class _Blame:
    def __init__(self, state: State, root: Path, path: str) -> None:
        self.state, self.root, self.path = state, root, path
        self.texts = _read(root / path)
        self.history = LineHistory(root, path)
        self._commits = cache(self._commits_of)
        # Captures leave blank lines out, so all that follows counts only the others.
        self.numbers = [number for number, text in enumerate(self.texts) if text.strip()]
        self.sums = [line_sum(self.texts[number]) for number in self.numbers]
        self.origins = [self.history.origin(number + 1) for number in self.numbers]
        repeats = Counter(self.sums)
        self.distinctive = {
            checksum: index
            for index, (number, checksum) in enumerate(zip(self.numbers, self.sums, strict=True))
            if repeats[checksum] == 1 and re.search(r"\w", _COMMON_WORDS.sub("", self.texts[number]))
        }
        """Where each line is that can be known by itself."""

    def lines(self) -> list[Line]:
        writers: dict[int, list[Written]] = defaultdict(list)
        why = dict.fromkeys(self.distinctive.values(), NOT_CAPTURED)
        for edit, matched in self._matches():
            possible = self._in_time(edit, matched)
            why |= dict.fromkeys(matched, OLDER)
            for index in possible:
                writers[index].append(edit)
        found: dict[int, Written] = {}
        for index, edits in writers.items():
            edits = self._narrowed(edits, self.origins[index])
            if (sessions := sorted({edit.session for edit in edits}))[1:]:
                why[index] = f"several sessions wrote the same line: {', '.join(sessions[:4])}"
            else:
                found[index] = edits[0]
        found |= self._settled_by_neighbours(found)

        lines = [Line(text, None, None, COMMON) for text in self.texts]
        for index, number in enumerate(self.numbers):
            writer = found.get(index)
            reason = None if writer else why.get(index, COMMON)
            lines[number] = Line(self.texts[number], self.origins[index].commit, writer, reason)
            if writer and writer is found.get(index - 1):
                for blank in range(self.numbers[index - 1] + 1, number):
                    origin = self.history.origin(blank + 1)
                    if origin.commit == self.origins[index].commit:
                        lines[blank] = Line(self.texts[blank], origin.commit, writer, None)
        return lines

    def _matches(self) -> Iterator[tuple[Written, list[int]]]:
        """Yield each edit with the distinctive lines that it added, here or in a file that they have moved from."""
        state, taken = self.state, set[int]()
        names = {self.path, *(name for origin in self.origins for name in origin.names)}
        listed = (each for name in sorted(names) for each in state.oldest(captures.of_file(captures.path_sum(name))))
        for edit in _edits(state, dict.fromkeys(listed)):
            matched = (self.distinctive[checksum] for checksum in edit.sums if checksum in self.distinctive)
            if here := [index for index in matched if edit.path in (self.path, *self.origins[index].names)]:
                taken.update(here)
                yield edit, here
        if len(taken) == len(self.distinctive):
            return
        for edit in _edits(state, (event.id for event in islice(newest_captures(state), _SEARCHED_FOR_MOVES))):
            if edit.path != self.path and (moved := [index for index in self._moved(edit) if index not in taken]):
                yield edit, moved

    def _moved(self, edit: Written) -> list[int]:
        """Return the lines of an edit to another file that stand here in a row, and no longer in that file."""
        runs: dict[int, list[int]] = defaultdict(list)
        for place, checksum in enumerate(edit.sums):
            if (index := self.distinctive.get(checksum)) is not None:
                runs[index - place].append(index)

        def weight(run: list[int]) -> int:
            texts = (self.texts[self.numbers[index]] for index in run)
            return sum(len(text.strip()) for text in texts if not _IMPORT.match(text))

        moved = [index for run in runs.values() if run[1:] and weight(run) >= _MOVED_CHARACTERS for index in run]
        source = self.root / edit.path
        if moved and isfile(source):
            try:
                still_there = set(map(line_sum, _read(source)))
            except (Refused, OSError):
                return []
            return [index for index in moved if self.sums[index] not in still_there]
        return moved

    def _in_time(self, edit: Written, matched: list[int]) -> list[int]:
        """Leave out the lines that git had before the edit, or that were deleted after it and written again."""
        if (made := edit.seconds) is None:
            return matched
        earliest = made - _CLOCK_SKEW
        # An amend or a squash can put an edit in a commit that was authored before it. That did not happen to an edit
        # that has lines in a later commit, so its lines in the earlier one are lines that it wrote out again.
        is_folded = all(self.origins[index].authored < earliest for index in matched)
        return [
            index
            for index in matched
            for origin in [self.origins[index]]
            if (origin.committed if is_folded else origin.authored) >= earliest
            and not any(made < deleted < origin.authored for deleted in self.history.deletions(self.sums[index]))
        ]

    def _narrowed(self, edits: list[Written], origin: Origin) -> list[Written]:
        """Prefer the edits made before the line's commit, and then a session that made that commit. Oldest first."""
        edits = [edit for edit in edits if (edit.seconds or 0) < origin.committed + 1] or edits
        if len({edit.session for edit in edits}) > 1 and (commit := origin.commit):
            edits = [edit for edit in edits if commit.startswith(self._commits(edit.session))] or edits
        return sorted(edits, key=lambda edit: edit.time)

    def _commits_of(self, session: str) -> tuple[str, ...]:
        bodies = map(self.state.body, self.state.oldest(captures.of_session(session)))
        return tuple(commit for body in bodies for turn in body.parts("turns") for commit in turn.texts("commits"))

    def _settled_by_neighbours(self, found: dict[int, Written]) -> dict[int, Written]:
        """Follow each edit outward from its known lines, for as long as the file has its lines in its order."""
        claimed: dict[int, list[Written]] = defaultdict(list)
        for known, edit in found.items():
            for step in (-1, 1):
                index, place = known + step, None
                while 0 <= index < len(self.sums) and self.sums[index] not in self.distinctive:
                    place = (edit.sums.index(self.sums[known]) if place is None else place) + step
                    is_next = 0 <= place < len(edit.sums) and edit.sums[place] == self.sums[index]
                    if not is_next or self.origins[index].commit != self.origins[known].commit:
                        break
                    claimed[index].append(edit)
                    index += step
        return {index: edits[0] for index, edits in claimed.items() if edits[0].session == edits[-1].session}


def _edits(state: State, capture_ids: Iterable[str]) -> Iterator[Written]:
    for capture in capture_ids:
        session = state.event(capture).refs["session"]
        for turn in state.body(capture).parts("turns"):
            for file in turn.parts("files"):
                # git shows a shell's edit only afterwards, perhaps after its commit.
                time = ("" if file.fields.get("by_shell") else file.optional("time")) or turn.optional("began")
                yield Written(session, capture, turn, file.optional("path"), time, tuple(file.numbers("lines")))


class Authors:
    """Describes a file's lines for `blame`: who wrote each, what was asked, and for one line all that led to it."""

    def __init__(self, state: State, private: Private, root: Path, path: str) -> None:
        self._state, self._private, self._path = state, private, path
        self._observed = cache(lambda key: Observed(state, key, private.texts))
        self._asked = cache(self._prompt_before)
        self._lines = _Blame(state, root, path).lines()

    def lines(self) -> list[Json]:
        return [self._describe(number, line) for number, line in enumerate(self._lines, 1)]

    def background(self, number: int, now: str) -> Json:
        if (edit := self._lines[number - 1].edit) is None:
            return {"goal": None, "told": [], "decided": []}
        return background(self._state, self._private, self._observed(edit.session), self._path, self._time(edit), now)

    def _describe(self, number: int, line: Line) -> Json:
        told = {"line": number, "text": line.text, "path": self._path, "commit": line.commit}
        if (edit := line.edit) is None:
            unknown = dict.fromkeys(("actor", "session", "key", "time", "event", "asked"))
            return told | unknown | {"why": line.why_unknown}
        actor, _, session = edit.session.partition("/")
        return told | {
            "actor": actor,
            "session": session,
            "key": edit.session,
            "time": self._time(edit),
            "event": edit.capture,
            "asked": self._asked(edit.session, edit.capture, edit.turn.number("start"), self._time(edit)),
            "why": None,
        }

    def _time(self, edit: Written) -> str:
        return edit.time or self._state.event(edit.capture).time

    def _prompt_before(self, key: str, capture: str, start: int | None, time: str) -> str | None:
        """Return the user's last prompt. A sub-agent's edit goes by time, since its transcript is another one."""
        transcript = self._state.event(capture).refs["transcript"]
        for turn in reversed(self._observed(key).own_turns):
            if turn.capture.refs["transcript"] == transcript:
                is_before = (turn.facts.number("start") or 0) <= (start or 0)
            else:
                is_before = turn.began <= time
            if is_before and turn.facts.fields.get("prompted"):
                return clip(turn.text.optional("prompt"), _PROMPT_WORDS) or None
        return None
