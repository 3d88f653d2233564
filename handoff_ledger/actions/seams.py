"""Handing work over: the seam, whether an agent wrote it or it was drafted for one, its ACK and its completion."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from handoff_ledger.branches.checkout import Checkout
from handoff_ledger.branches.work import OURS, describe
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.pins import PinChecker
from handoff_ledger.git import ask, position, warn_if_refused
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Recorded, one_or_more
from handoff_ledger.roster import unknown_name
from handoff_ledger.unhanded_work import FILES_LISTED, Account, Owed, listed, owed, own_sessions
from ledger.disk import MAX_LOCAL_BYTES, read_or_skip
from ledger.errors import Refused
from ledger.format.events import NAME_PATTERN
from projections.rules import entries, rollups, seams
from projections.rules.entry_records import CLAIMS, SEAMS, Seam
from projections.rules.session_records import Session
from projections.state.state import State

_PINS_CHECKED = 200
_CONCRETE = r"""(?x)
      `[^`]+` | "[^"]{4,}" | \w\.[A-Za-z]\w{0,7}\b | \w/\w | \w\(\) | \s--?[a-z]
    | [a-z]_[a-z] | [a-z](Error|Exception)\b
    | \b(make|npm|npx|yarn|pnpm|pytest|python3?|cargo|git|docker|mvn|gradle|handoff|go\s(test|build|run))\b
    | \b(Makefile|Dockerfile|README)\b
"""
_MOST_SUBAGENTS = 20
_GIT_SECONDS = 2


class SeamActions(WorkspaceCore):
    def seam(
        self,
        *,
        goal: str,
        stopped: str,
        next: str,
        to: str | None = None,
        worked_by: Sequence[str] = (),
        done: str | None = None,
        abandoned: str | None = None,
        brief: Id | None = None,
    ) -> Recorded:
        """Record a handoff: the goal, the exact point reached, and a next step that someone can carry out unaided.

        `to` offers it to an agent, or to "anyone". `done` and `abandoned` are what a rollup is drafted from.
        """
        body = {"goal": goal or "", "stopped": stopped or "", "next": next or "", "done": done, "abandoned": abandoned}
        refs: dict[str, Any] = {
            "to": None if to is None else fold_name(to, also="anyone"),
            "worked_by": [fold_name(name) for name in one_or_more(worked_by)],
        }
        warn_if_refused(self.root)
        body.update(describe(self.root))
        with self._writing() as transaction:
            state = transaction.state
            refs["worked_by"] += _subagents(self.layout.local, self._actor, self.session)
            found = PinChecker(state, self.root, Checkout.of(state, self.root, self.layout.local)).survey(_PINS_CHECKED)
            for key, changed in (("changed", True), ("unchanged", False)):
                refs[key] = [
                    c for c, now in found.items() if now == changed != CLAIMS.of(state, c).get("changed", False)
                ]
            recorded = self._record("seam", body, refs, ids={"brief": brief})
            if unknown := unknown_name(state, refs["to"], self.agent):
                remedy = f"hand off again, and withdraw this: handoff retract {recorded.short_id}"
                recorded.warnings.append(f"{unknown} If you meant one of them, {remedy}")
            if not re.search(_CONCRETE, next[:10_000]):
                recorded.warnings.append(
                    "The next step names no file, command or error, so it may be hard to start cold."
                )
            if reason := rollups.due(state):
                recorded.warnings.append(f"A rollup is due ({reason}): handoff rollup")
            return recorded

    def owes_seam(self, *, edits: Mapping[str, datetime] | None = None, since: datetime | None = None) -> bool:
        """Whether this session has work that no seam has handed off. The arguments are as for `automatic_seam`."""
        with self._reading() as view:
            return self._owed(view.state, edits or {}, since) is not None

    def _owed(self, state: State, edits: Mapping[str, datetime], since: datetime | None) -> Owed | None:
        return owed(state, self._texts(state), self._actor, self.session, edits, since)

    def automatic_seam(
        self,
        cause: str,
        *,
        edits: Mapping[str, datetime] | None = None,
        last_message: str | None = None,
        worked_by: Sequence[str] = (),
        since: datetime | None = None,
        once: str | None = None,
    ) -> Recorded | None:
        """Draft a handoff from what is known, with credentials masked. None if there is no work since the last seam.

        `cause` is a sentence, such as "The session ended." `edits` says when each file was last changed. With `since`,
        the conversation's start, its writes that named no session count too. Calls with one `once` record once.
        """
        actor, edits = self._actor, edits or {}
        with self._reading() as view:
            if (work := self._owed(view.state, edits, since)) is None:
                return None
        place = describe(self.root)
        uncommitted = _uncommitted(self.root, work.files) if place else ""
        with self._writing() as transaction:
            state = transaction.state
            if (work := self._owed(state, edits, since)) is None:
                return None  # another process got there first
            session = transaction.session_for(actor, work.session)
            step = _standing_step(state, actor, f"{actor}/{session}", Checkout.of(state, self.root, self.layout.local))
            account = Account(state, work, last_message)
            body = account.draft(cause, uncommitted, f"{actor}/{session}", step["id"] if step else None) | place
            names = [*map(fold_name, worked_by), *_subagents(self.layout.local, actor, self.session)]
            refs = {"automatic": True, "worked_by": list(dict.fromkeys(names))}
            return transaction.warn_through(transaction.record(actor, "seam", body, refs, session=session, once=once))

    def _end_own_sessions(self, reason: str, cause: str, since: datetime | None) -> None:
        """End a session that its host has closed, which also frees its tasks. If it goes on, it opens again."""

        def still_open(state: State) -> list[Session]:
            own = own_sessions(state, self._actor, self.session, since)
            return [session for session in own if not session["ended"]]

        with self._reading() as view:
            if not still_open(view.state):
                return
        with self._writing() as transaction:
            for session in still_open(transaction.state):
                body = {"summary": f"{cause} A hook recorded this."}
                refs = {"session": session["key"], "reason": reason}
                transaction.record(self._actor, "session-end", body, refs, session=session["id"])

    def ack(self, target: Id, *, understood: str, first_action: str | None = None, no: bool = False) -> Recorded:
        """Take a handoff, saying what was understood and what comes first. With `no`, it stays pending."""
        body = {"understood": understood, "first_action": first_action if no else first_action or ""}
        body |= position(self.root)
        return self._record("ack", body, {"confirmed": not no}, ids={"target": target})

    def complete(self, target: Id) -> Recorded:
        """Close one's own handoff once it has been acknowledged. The operator may, for a sender that is gone."""
        with self._writing() as transaction:
            seam = SEAMS.find(transaction.state, self._resolve(transaction.state, target))
            short = seam["id"][:8]
            if not seam.get("ack") and not seam.get("complete"):
                raise Refused(
                    f"Handoff {short} has not been acknowledged.",
                    f"wait for its receiver, or withdraw it: handoff retract {short}",
                )
            entries.require_live(seam)
            return self._record("completion", refs={"target": seam["id"], "ack": seam.get("ack") or seam["id"]})


def _subagents(local: Path, actor: str, session: str | None) -> list[str]:
    """Return the sub-agents that a host's hooks have seen in a session."""
    if session:
        with suppress(OSError):
            file = local / "worked-by" / f"{actor}.{session.replace(':', '_')}"
            lines = read_or_skip(file, MAX_LOCAL_BYTES).decode("ascii", "replace").split()
            names = (name for name in lines if "." in name and re.fullmatch(NAME_PATTERN, name))
            return list(dict.fromkeys(names))[:_MOST_SUBAGENTS]
    return []


def _standing_step(state: State, actor: str, session: str, checkout: Checkout | None) -> Seam | None:
    """Return the handoff that a session was to go on from: its own, or else its agent's on this branch."""
    from projections.reports.resume_branches import own_seam

    if checkout is None:
        return seams.standing_step(state, actor, session)
    here = checkout.recorded_here()
    # An agent's list of work is one for all branches, so this branch's step may have left it.
    known = filter(None, (SEAMS.get(state, key) for key in [*state.newest(f"work/{actor}"), *here]))
    steps = (
        seam
        for seam in known
        if seam["status"] == entries.LIVE and not seam.get("automatic")
        if checkout.standing(seam["id"]) == "here" or seam.get("ack") in here
    )
    return own_seam(state, session, checkout) or next(steps, None)


def _uncommitted(root: Path, edited: list[str]) -> str:
    """List the uncommitted files that are not our own, with those in `edited` first."""
    found = ask(root, "status", "--porcelain", "--no-renames", "-z", timeout=_GIT_SECONDS).split("\0")
    changed = dict.fromkeys(line[3:] for line in found if line and not OURS.search(line[3:]))
    return listed([*dict.fromkeys([*filter(changed.__contains__, edited), *changed])], FILES_LISTED)
