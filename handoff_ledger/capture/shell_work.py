"""Adds to a session's turns the edits and commits that its shell commands made, which only git shows.

A change is a command's if it was made while the command ran, and the command could have made it. If a person or
another session may as well have made it, it is left out. Where the times do not agree, a command must spell it out.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from math import floor, inf
from typing import NamedTuple

from handoff_ledger.capture.facts import line_sum
from handoff_ledger.capture.places import in_project
from handoff_ledger.capture.working_tree import MOST_FILES, Snapshot, WorkingTree
from handoff_ledger.transcripts.turns import Command, Commit, Edit, Step, Turn
from ledger.format.events import format_time
from projections.bodies import Body

SLACK = 0.05
"""Seconds by which a file's time and a host's may differ."""
# A command's time may include a wait for permission, or a long run, in which a person is free to edit.
_UNNAMED_SECONDS = 10
_UNFINISHED_SECONDS = 600
_MADE_A_COMMIT = re.compile(r"(?:commit(?: \(\w+\))?|cherry-pick|revert): (.*)")
# Programs that write no source file. The files that git moves about, as in a checkout, hold nobody's new work.
_HARMLESS = re.compile(
    r"""(?x) \s* (?:\w+=\S*\s+)* (?:(?:uv|poetry)\ run\s+|npx\s+|python[\d.]*\ -m\s+)* (?:\S*/)?
    (?: $ | git\b(?!.*\ (?:mv|rm|apply)\b) | sed\ -n\b | find\b(?!.*\ -(?:exec|delete))
      | (?:npm|pnpm|yarn|cargo|go|make|dotnet|mvn|gradle)\ (?:run\ )?test\b(?!.*\ (?:-u|--update))
      | (?: cat|cd|diff|echo|false|gh|grep|handoff|head|jest|less|ls|mypy|nl|printf|pwd|pytest|rg|sleep|stat|tail|true
          | unittest|vitest|wc|which|Get-\w+|Select-\w+|Start-Sleep ) (?:\s|$) )"""
)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*\""""
_REDIRECT = r">\s*(?![>&\s]|/dev/null|\$null)"


class Elsewhere(NamedTuple):
    """What is known of other sessions in the same checkout."""

    turns: list[Turn]  # their latest
    recorded: Callable[[str], list[Body]]  # their captured changes to a file, since this session's snapshot


class _Run(NamedTuple):
    """A command, with its place among the turns and its times in seconds. Without times, it may have run at any."""

    turn: int
    step: int
    line: str
    began: float
    ended: float
    succeeded: bool

    def names(self, path: str) -> bool:
        name = posixpath.basename(path)
        return name in self.line and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", self.line))

    def spells_out(self, path: str) -> bool:
        """Whether the line itself says that it writes this file, by a redirection, `tee` or an edit in place."""
        if not self.names(path):
            return False
        named = rf"""['"]?(?:\./|/\S*/)?{re.escape(path)}['"]?(?![^\s;&|)])"""
        return bool(re.search(rf"(?:>\s*|\btee (?:-a )?|\b(?:sed|perl) (?:-\w+ )*-\w*i[^\n&]* ){named}", self.line))

    def covers(self, moment: float) -> bool:
        return self.began - SLACK <= moment <= self.ended + SLACK

    def may_have_written(self, path: str, moment: float) -> bool:
        is_late = self.ended - moment <= _UNNAMED_SECONDS
        return self.covers(moment) and (is_late or self.names(path))


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def may_write(line: str) -> bool:
    bare = re.sub(_QUOTED, "''", line)
    parts = re.split(r"[;|\n()]|&&", bare)
    return bool(re.search(_REDIRECT, bare)) or not all(map(_HARMLESS.match, parts))


def with_shell_work(
    turns: Sequence[Turn], tree: WorkingTree, before: Snapshot | None, since: float, others: Elsewhere
) -> list[Turn]:
    """Return `turns` with their shell edits and commits.

    `before` is the checkout as the session last saw it, at the time `since`.
    """
    runs, rivals = [*_runs(turns, since)], [*_runs(others.turns, since)]
    if not runs:
        return [*turns]
    moves = [
        (Commit(move.commit, made[1], _time(move.seconds)), not before or place >= before.moves)
        for place, move in [*enumerate(tree.refs.moves(""))][-MOST_FILES:]
        if move.seconds >= floor(min(run.began for run in runs)) and (made := _MADE_A_COMMIT.match(move.why))
    ]
    found: dict[tuple[int, int], list[Step]] = {}
    for run, edit in _edits(turns, others, runs, rivals, tree, before, [one for one, is_new in moves if is_new]):
        found.setdefault((run.turn, run.step), []).append(edit)
    reported = tuple(step.hash for turn in (*turns, *others.turns) for step in turn.steps if isinstance(step, Commit))
    for commit, is_new in moves:
        if not commit.hash.startswith(reported) and (maker := _committer(commit, runs, rivals, is_new)):
            found.setdefault((maker.turn, maker.step), []).append(commit)
    return [turn._replace(steps=tuple(_merged(turn, number, found))) for number, turn in enumerate(turns)]


def _merged(turn: Turn, number: int, found: dict[tuple[int, int], list[Step]]) -> Iterator[Step]:
    """Put each edit before its command, since one command often edits and then tests, and each commit after."""
    for place, step in enumerate(turn.steps):
        made = found.get((number, place), [])
        yield from (one for one in made if isinstance(one, Edit))
        yield step
        yield from (one for one in made if isinstance(one, Commit))


def _runs(turns: Iterable[Turn], since: float) -> Iterator[_Run]:
    for number, turn in enumerate(turns):
        for place, step in enumerate(turn.steps):
            if isinstance(step, Command):
                began = seconds(step.began) if step.began else since
                unfinished = began + _UNFINISHED_SECONDS if step.began else inf
                ended = seconds(step.ended) if step.ended else unfinished
                yield _Run(number, place, step.line, began, ended, step.exit == 0)


def _committer(commit: Commit, runs: list[_Run], rivals: list[_Run], is_new: bool) -> _Run | None:
    """Find the command that made a commit. If two sessions commit in one second, only the subject tells which."""
    moment = seconds(commit.time)

    def able(among: list[_Run]) -> list[_Run]:
        during = [run for run in among if floor(run.began) <= moment <= run.ended]
        return [run for run in during if re.search(r"\b(?:commit|cherry-pick|revert)\b", run.line)]

    own, theirs = able(runs), able(rivals)
    quoting = [run for run in own if commit.subject in run.line]
    if any(commit.subject in run.line for run in theirs):
        return None
    timed = [] if theirs or not is_new else [run for run in own if run.ended < inf]
    return next(reversed(quoting or timed), None)


def _writer(path: str, tree: WorkingTree, runs: list[_Run], rivals: list[_Run]) -> tuple[_Run, float] | None:
    """Return the command that last changed a file, and when."""
    modified, moved = tree.times(path)
    if not modified:  # a deleted file has no time
        removing = (
            run for run in runs[::-1] if run.names(path) and re.search(r"(?i)\b(rm|mv|del|\w+-item)\b", run.line)
        )
        return next(((run, run.began) for run in removing), None)
    own = [run for run in runs if run.may_have_written(path, modified)]
    theirs = [run for run in rivals if run.covers(modified) and may_write(run.line)]
    if any(run.names(path) for run in theirs):
        return None
    if able := [run for run in own if run.names(path)] or ([] if theirs else own):
        return able[-1], modified
    moving = (run for run in runs[::-1] if run.covers(moved) and run.names(path) and re.search(r"\bmv\b", run.line))
    # The file's time proves nothing if the host's clock is another, as in a container, or the file was saved again.
    spelling = ((run, run.began) for run in runs[::-1] if run.succeeded and run.spells_out(path))
    return next(((run, moved) for run in moving), None) or next(spelling, None)


def _edits(
    turns: Sequence[Turn],
    others: Elsewhere,
    runs: list[_Run],
    rivals: list[_Run],
    tree: WorkingTree,
    before: Snapshot | None,
    commits: list[Commit],
) -> Iterator[tuple[_Run, Edit]]:
    if not (runs := [run for run in runs if may_write(run.line)]):
        return
    committed, seen = tree.added_by([commit.hash for commit in commits]), before.files if before else {}
    writers = {}
    for path in dict.fromkeys([*tree.changed, *committed]):
        is_new = path not in seen or not tree.is_as_seen(path, seen[path])
        if is_new and (writer := _writer(path, tree, runs, rivals)):
            writers[path] = writer
        if len(writers) == MOST_FILES:
            break
    uncommitted = tree.added([path for path in writers if path in tree.changed])
    by_tools = _tool_edits([*turns, *others.turns], tree.refs.top)
    for path, (run, moment) in writers.items():
        edits, theirs = by_tools.get(path, []), others.recorded(path)
        # An edit tool reports just after it writes. If no command came between, the file's time is the tool's.
        reported = map(seconds, filter(None, [*(edit.time for edit in edits), *(t.optional("time") for t in theirs)]))
        is_tools = any(-SLACK <= time - moment <= 1 for time in reported) and not run.names(path)
        if is_tools or not (path in uncommitted or path in committed):
            continue
        known = {line_sum(line) for edit in edits for line in edit.added}
        known.update(seen[path].lines if path in seen else (), *(file.fields.get("lines", ()) for file in theirs))
        added = [line for line in committed.get(path, ()) + uncommitted.get(path, ()) if line_sum(line) not in known]
        # Where the earlier text is not known, or the file was only moved, any line may be older than the command.
        is_unsure = before is None or (path in seen and seen[path].checksum is None) or moment != tree.times(path)[0]
        is_shared = any(rival.names(path) and may_write(rival.line) for rival in rivals)
        if is_unsure or is_shared:
            added = [line for line in added if line.strip() in run.line]
        yield run, Edit(f"{tree.refs.top}/{path}", tuple(added), _time(moment), by_shell=True)


def _tool_edits(turns: Iterable[Turn], top: str) -> dict[str | None, list[Edit]]:
    found: dict[str | None, list[Edit]] = {}
    for turn in turns:
        for step in turn.steps:
            if isinstance(step, Edit):
                found.setdefault(in_project(step.path, turn.folder, [top]), []).append(step)
    return found


def _time(moment: float) -> str:
    return format_time(datetime.fromtimestamp(moment, UTC))
