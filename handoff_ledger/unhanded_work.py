"""A session's work since its last handoff, and the few lines in which an automatic handoff tells it."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from handoff_ledger.evidence.secrets import masked
from ledger.format.events import format_time
from projections.rules import captures, entries, session_records, sessions
from projections.rules.entry_records import SEAMS
from projections.rules.session_records import SESSIONS, Session
from projections.rules.tasks import held_by
from projections.state.state import State
from projections.text import clip, plural
from projections.views.captures import Observed, ObservedTurn, Texts
from projections.views.wording import CAPTURED_AS, OWN_WORDS

FILES_LISTED = 20
_CAPTURES_READ = 50
_COMMITS_LISTED = 3
_MESSAGE_WORDS = 150
_LINE_WORDS = 25
_NEXT_STEP = r"""(?imx)
    (?: (?:^[\s#*_-]*|(?<=[.!]\ )) (?:next(?:\ steps?|\ up)?|to\ ?do|still\ to\ do|remaining(?:\ work)?) [*_]* (?::|$)
      | \b (?:the\ next\ step\ is(?:\ to)?|next,?\ I(?:['’]ll|\ will|\ need\ to)|I\ still\ need\ to) \b )
    [\s*_-]* (?:\d[.)]\s+)? (?P<step>\S.{3,}?) (?:[.!](?:\s|$)|$)
"""


class Owed(NamedTuple):
    session: str | None
    files: list[str]  # newest first
    observed: Observed
    turns: list[ObservedTurn]  # the captured ones that ended after the last handoff
    commits: list[tuple[ObservedTurn, str]]


def owed(
    state: State, texts: Texts, actor: str, session: str | None, edits: Mapping[str, datetime], since: datetime | None
) -> Owed | None:
    """Return a session's work since its last handoff, by `edits`, its own entries and its captures. None if none."""
    own = own_sessions(state, actor, session, since)
    handed = max((_last_seam_time(state, record) for record in own), default="")
    observed = Observed(state, f"{actor}/{session}", texts, last=_CAPTURES_READ)
    turns = [turn for turn in observed.turns if turn.time > handed and not turn.capture.refs.get("past")]
    changed = {path: format_time(when) for path, when in edits.items()}
    elsewhere = {path.partition(" (in the checkout ")[0] for path in edits} - edits.keys()
    # Where the host keeps no times, the first capture after a handoff may hold the very edits that were handed off.
    unsure = min((turn.capture.time for turn in turns), default="") if handed else ""
    for turn, file in ((one, file) for one in turns for file in one.files):
        if (path := file.optional("path")) not in elsewhere:
            time = file.optional("time") or (turn.time if turn.capture.time > unsure else "")
            changed[path] = max(changed.get(path, ""), time)
    files = sorted((path for path in changed if changed[path] > handed), key=changed.__getitem__, reverse=True)
    # A commit that follows a handoff within one turn is as a rule of the work that was handed off.
    commits = [(turn, one) for turn in turns if turn.facts.optional("began") >= handed for one in turn.commits]
    active = [record for record in own if record["active"]]
    if not (files or active or commits):
        return None
    return Owed((active or own)[0]["id"] if own else session, files, observed, turns, commits)


def own_sessions(state: State, actor: str, session: str | None, since: datetime | None) -> list[Session]:
    """Return the sessions in which a host's session may have written.

    Some hosts do not pass the session's id to their shell, whose commands then write under a generated id.
    """
    named = SESSIONS.get(state, f"{actor}/{session}") if session else None
    own = [named] if named else []
    if (last := sessions.LAST_SESSIONS.get(state, actor)) and (latest := SESSIONS.of(state, last["key"])) != named:
        is_recent = since and session_records.last_wrote(state, latest["key"]) >= format_time(since)
        unnamed = is_recent and sessions.is_generated(latest["id"])
        if unnamed or (session is None and not latest["ended"]):
            own.insert(0, latest)
    return own


def _last_seam_time(state: State, session: Session) -> str:
    seams = [SEAMS.of(state, key) for key in (session.get("seam"), session.get("automatic_seam")) if key]
    return max((state.event(seam["id"]).time for seam in seams if seam["status"] == entries.LIVE), default="")


class Account:
    """Says where a session stopped, with credentials masked. `message` is the last one that the hooks kept."""

    def __init__(self, state: State, work: Owed, message: str | None) -> None:
        self._state, self._work = state, work
        self.goal = self._check = self._failing = ""
        last = work.observed.own_turns[-1] if work.observed.own_turns else None
        if last and not (message and last.facts.fields.get("finished")):  # no hook saw the end of that turn
            message = last.text.optional("message") or message
        self._message = masked(message or "").strip()
        if state.has(captures.OBSERVED, work.observed.key):
            self._read_captures()

    def _read_captures(self) -> None:
        from handoff_ledger.transcripts.prompts import goal
        from projections.views.verdicts import Done

        own = self._work.observed.own_turns
        recent = [turn for turn in self._work.turns if not turn.subagent]
        self.goal = clip(goal(turn.text.optional("prompt") for turn in [*recent, *own[::-1]]), _LINE_WORDS)
        done = Done(self._state, self._work.observed)
        flags = done.standing_flags()
        told = [f"Flag: it {flag.tell()}." for flag in flags]
        failed = done.still_failing()
        if (ran := next(reversed(failed or done.checks), None)) and ran not in [flag.ran for flag in flags]:
            told.insert(0, f"Last {ran.kind} run: {ran.tell().removeprefix(f'the last {ran.kind} run ')}.")
        self._check, self._failing = " ".join(told), failed[-1].name() if failed else ""

    def stopped(self, cause: str, uncommitted: str = "") -> str:
        """A paragraph for each fact."""
        files = listed(self._work.files, FILES_LISTED)
        told = [
            cause,
            files and f"Edited: {files}.",
            self._commits(),
            uncommitted and f"Uncommitted in git: {'all of these' if uncommitted == files else uncommitted}.",
            self._check,
            self._message and f"Its last message: {clip(self._message, _MESSAGE_WORDS)}",
        ]
        return masked("\n\n".join(filter(None, told)))

    def _commits(self) -> str:
        commits, told = self._work.commits, []
        for turn, commit in commits[-_COMMITS_LISTED:]:
            subjects = (one.optional("subject") for one in turn.text.parts("commits") if one.optional("hash") == commit)
            told.append(f"{commit[:8]} {clip(next(subjects, ''), 12)}".strip())
        more = f", after {plural(len(commits) - len(told), 'other')}" * (len(commits) > len(told))
        return f"Committed: {'; '.join(told)}{more}." if told else ""

    def draft(self, cause: str, uncommitted: str, key: str, step: str | None) -> dict[str, str]:
        """Draft a handoff's body. It cites entries and does not quote them, since redaction could not find a copy."""
        files = listed(self._work.files, 3)
        if named := re.search(_NEXT_STEP, self._message[-5000:]):
            first = f"The session named this next step: {clip(named['step'], _LINE_WORDS)}."
            rest = f"{self._failing} was failing. " * bool(self._failing)
            after = f"Then go on from handoff {step[:8]} (handoff show {step[:8]})." if step else ""
            next_step = f"{first} {rest}{after}".strip()
        else:
            review = f"Check the edits to {files}" if files else "Read what the session recorded (handoff log)"
            review += f" and find why {self._failing} failed" * bool(self._failing)
            after = f"go on from handoff {step[:8]} (handoff show {step[:8]})" if step else ""
            after = after or ("go on towards the goal" if self.goal else "ask the operator what remains")
            next_step = f"{review}, then {after}."
        stopped = self.stopped(f"{cause} The agent did not write this handoff.", uncommitted)
        if session_records.count(self._state, key, "actions") or held_by(self._state, key):
            stopped += f"\n\n{OWN_WORDS} handoff session show {key}"
        if (observed := self._work.observed).captures and observed.key != key:
            stopped += f"\n\n{CAPTURED_AS} {observed.key}"  # by which `redact` finds this handoff
        goal = self.goal or (f"Work on {files}" if files else "Work recorded since the last handoff")
        return {"goal": masked(goal), "stopped": stopped, "next": masked(next_step)}


def listed(paths: list[str], most: int) -> str:
    more = f" and {plural(len(paths) - most, 'more file')}" if len(paths) > most else ""
    return ", ".join(clip(masked(path), 20) for path in paths[:most]) + more
