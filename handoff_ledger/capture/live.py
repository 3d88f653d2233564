"""Captures a session while it works, or just after. Only then can git show what its shell commands changed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.branches.refs import Refs
from handoff_ledger.capture import record
from handoff_ledger.capture.places import in_project
from handoff_ledger.capture.shell_work import SLACK, Elsewhere, seconds, with_shell_work
from handoff_ledger.capture.working_tree import Snapshot, WorkingTree
from handoff_ledger.checkouts import checkout_top, in_every_worktree
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.transcripts.find import of_session
from handoff_ledger.transcripts.turns import Command, Turn
from ledger.errors import Unavailable
from projections.bodies import Body
from projections.rules import captures
from projections.state.state import State

_MOST_STEPS = 2000
_CAPTURES_SEARCHED = 10


class HostSession(NamedTuple):
    """A session as its host names it."""

    host: str
    session: str
    transcript: str  # "" if no hook was given one


def note_checkout(root: Path, snapshot: Path) -> None:
    """Save what a session finds changed in git as it begins, so that none of it is taken for its work."""
    if refs := Refs.of(root):
        WorkingTree(refs).snapshot(None, inf).save(snapshot)


def capture_session(
    work: WorkspaceCore, own: HostSession, others: Sequence[HostSession], snapshot: Path, patience: float
) -> bool:
    """Record the new turns of `work`'s session and its sub-agents. `others` are at work in the same checkout.

    It reads for about `patience` seconds at most. Returns False if that left turns for another call.
    """
    deadline, key = time.monotonic() + patience, f"{work.agent}/{work.session}"
    roots = [str(work.root), *in_every_worktree(str(work.root))]
    with work._reading() as view:
        found = [(one, record.furthest(view.state, one)) for one in of_session(*own)]
        new: list[list[Turn]] = [[] for _ in found]
        steps, is_whole = 0, True
        for place, turn in ((at, turn) for at, one in enumerate(found) for turn in record.new_turns(*one)):
            if steps and (steps > _MOST_STEPS or time.monotonic() > deadline):
                is_whole = False
                break
            new[place].append(turn)
            steps += len(turn.steps) + 1
        if not steps:
            return True
        turns = [turn for its in new for turn in its]
        tree = before = None
        with suppress(Unavailable):  # the transcript's own facts are still worth having
            tree = WorkingTree(refs) if (refs := Refs.of(work.root)) else None
        if tree:
            top = tree.refs.top
            saved = Snapshot.load(snapshot)
            before, since = saved if saved and saved.top == top else None, saved.time if saved else time.time()
            here = [turn for turn in turns if _is_in(turn, top) and any(isinstance(s, Command) for s in turn.steps)]
            if here:
                elsewhere = Elsewhere(
                    [turn for turn in _last_turns(view.state, others, deadline) if _is_in(turn, top)],
                    lambda path: _recorded(view.state, key, in_project(path, top, roots) or "", since),
                )
                fuller = dict(zip(map(id, here), with_shell_work(here, tree, before, since, elsewhere), strict=True))
                new = [[fuller.get(id(turn), turn) for turn in its] for its in new]
    ready = [
        draft
        for (transcript, reached), its in zip(found, new, strict=True)
        for draft in record.drafts(transcript, its, reached, agent=own.host, roots=roots, is_past=False)
    ]
    record.withhold_lines(ready, str(work.root))
    with work._writing(files=False) as transaction:
        for draft in ready:
            draft.refs["session"] = key  # the hooks may have been given another name for the agent or the session
            record.sign(transaction, draft)
    if tree and is_whole:
        until = max((seconds(turn.ended) + SLACK for turn in turns if turn.ended), default=inf)
        tree.snapshot(before, until).save(snapshot)
    return is_whole


def _is_in(turn: Turn, top: str) -> bool:
    """Whether a turn ran in this checkout, as is assumed unless its folder is in another."""
    own = checkout_top(Path(turn.folder).resolve()) if turn.folder and "\0" not in turn.folder else None
    return own in (None, top)


def _last_turns(state: State, sessions: Sequence[HostSession], deadline: float) -> Iterator[Turn]:
    """Yield each session's turns from the last one that was captured."""
    for transcript in [one for session in sessions for one in of_session(*session)]:
        reached = record.furthest(state, transcript)
        with suppress(OSError):
            for turn in transcript.turns(reached.refs["last_start"] if reached else 0):
                yield turn
                if time.monotonic() > deadline:
                    break


def _recorded(state: State, key: str, path: str, since: float) -> list[Body]:
    """Return the changes to a file that other sessions' captures have recorded since a time."""
    events = map(state.event, state.newest(captures.of_file(captures.path_sum(path)), _CAPTURES_SEARCHED))
    theirs = (event for event in events if event.refs["session"] != key and seconds(event.time) >= since)
    turns = (turn for event in theirs for turn in state.body(event.id).parts("turns"))
    return [file for turn in turns for file in turn.parts("files") if file.optional("path") == path]
