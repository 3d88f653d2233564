"""The flags of said against done for `show`, and those that still need attention for `resume` and `audit`.

Only the newest sessions and entries are looked at, so the cost does not grow with the ledger.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from ledger.format.events import Event
from projections.rules import captures, entries, seams
from projections.rules.entry_records import ENTRIES
from projections.rules.tasks import TASKS
from projections.text import minute
from projections.views.verdicts import Judge, Ran, Verdict, runs_of
from projections.views.wording import quote

_RESUMED_SESSIONS = 5
_RESUMED_FOR = timedelta(days=7)
_MOST_RESUMED = 3
_AUDITED = 100
_MOST_AUDITED = 30
_LATER_RUNS = 20


class Flag(NamedTuple):
    verdict: Verdict
    event: str  # the entry that says so, or the capture of the message
    who: str
    subject: str  # what `handoff show` takes

    def tell(self, words: int = 12) -> str:
        return f"{self.who} {self.verdict.tell(words)}"

    def is_in(self, text: str) -> bool:
        """Whether a text already says this of this agent. A finished task's flag is told nowhere else."""
        session = self.verdict.session
        is_told = any(self.verdict.tell(words) in text for words in (8, 12))
        return self.subject == session and session.partition("/")[0] in text and is_told


class Flags(Judge):
    def about(self, event: Event) -> list[Verdict]:
        """Return every verdict that `show` gives with an event, including those that bear it out or are moot."""
        if task := TASKS.get(self.state, event.id):
            outcome = task["outcome"]
            return self.of_event(self.state.event(outcome)) if outcome else []
        key = f"{event.actor}/{event.session}"
        if event.refs.get("automatic") and self.state.has(captures.OBSERVED, key):
            return self.done(key).last_said(until=event.time)
        return self.of_event(event)

    def on_entry(self, event_id: str) -> list[Verdict]:
        """Return an entry's flags, unless it is withdrawn, done with or checked since."""
        event = self.state.event(event_id)
        flagged = [verdict for verdict in self.of_event(event) if verdict.is_flagged]
        return [one for one in flagged if self._stands(event) and not self._has_passed_since(one)]

    def recent(self, now: str) -> list[Flag]:
        """Return the few that `resume` lists. It shows those of claims and handoffs beside them."""
        flags = self._found(_RESUMED_SESSIONS, ("task-done",))
        since = datetime.fromisoformat(now) - _RESUMED_FOR
        return [flag for flag in flags if flag.verdict.time >= since.isoformat()][:_MOST_RESUMED]

    def audited(self) -> list[Flag]:
        return self._found(_AUDITED, ("claim", "seam", "task-done"))[:_MOST_AUDITED]

    def _found(self, most: int, types: tuple[str, ...]) -> list[Flag]:
        flags = [
            Flag(verdict, event.id, self._name(event), event.id[:8])
            for event in self._newest(types, most)
            for verdict in self.on_entry(event.id)
        ]
        for key in self._newest_sessions(most):
            done = self.done(key)
            flags += [
                Flag(verdict, done.observed.captures[-1].id, f"{key.partition('/')[0]}, {minute(verdict.time)},", key)
                for verdict in done.last_said()
                if verdict.is_flagged and not self._has_passed_since(verdict)
            ]
        return sorted(flags, key=lambda flag: flag.verdict.time, reverse=True)

    def _name(self, event: Event) -> str:
        if event.type == "task-done":
            return f"{event.actor}, finishing {TASKS.of(self.state, event.refs['target'])['label']},"
        return f"{event.actor}'s {'handoff' if event.type == 'seam' else 'claim'} {quote(self.state, event.id, 10)}"

    def _stands(self, event: Event) -> bool:
        if event.type == "task-done":
            task = TASKS.get(self.state, event.refs["target"])
            return task is not None and task["outcome"] == event.id
        entry = ENTRIES.get(self.state, event.id)
        if entry is None or entry["status"] != entries.LIVE or entry["level"] == "confirmed":
            return False
        check = entry.get("check")
        is_proved = check and self.state.event(check).refs.get("proof") == "run"
        return not (is_proved or seams.is_complete(entry) or entry.get("rolled_up_into"))

    def _has_passed_since(self, verdict: Verdict) -> bool:
        """Whether the check has passed since, in that session or in a recent one on the same branch."""
        done = self.done(verdict.session)
        branch = next((turn.facts.optional("branch") for turn in done.observed.turns[::-1]), "")
        others = (
            ran for ran, on in self._recent_runs if ran.time > verdict.time and (on == branch or not (on and branch))
        )
        return done.has_passed_since(verdict) or any(map(verdict.is_settled_by, others))

    @cached_property
    def _recent_runs(self) -> list[tuple[Ran, str]]:
        """The checks of the newest sessions and entries, each with its branch."""
        captured = (ran for key in self._newest_sessions(_RESUMED_SESSIONS) for ran in self.done(key).checks)
        return [(ran, ran.turn.facts.optional("branch")) for ran in captured if ran.turn] + [
            (ran, self.state.body(event.id).optional("branch"))
            for event in self._newest(("claim", "confirmation", "task-done"), _LATER_RUNS)
            for ran in runs_of(self.state, event)
        ]

    def _newest_sessions(self, most: int) -> list[str]:
        listed = (key for name in (captures.WATCHED, captures.OBSERVED) for key in self.state.newest(name, most))
        return list(dict.fromkeys(listed))

    def _newest(self, types: tuple[str, ...], most: int) -> Iterator[Event]:
        clock = self.state.event(self.state.last_id).clock if self.state.last_id else 0
        where = "WHERE type = ? AND clock <= ? ORDER BY clock DESC LIMIT ?"
        for kind in types:
            yield from filter(self.state.holds, list(self.state.store.select(where, kind, clock, most)))
