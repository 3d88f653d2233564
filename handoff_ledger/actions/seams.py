"""Handing work over: the seam, its ACK, and its completion."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from handoff_ledger.actions import automatic_seams
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.pins import PinChecker
from handoff_ledger.git import position
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Recorded, one_or_more
from ledger.errors import Refused
from projections.rules import entries, rollups, seams
from projections.rules.entry_records import CLAIMS, SEAMS
from projections.rules.project import AGENTS

_PINS_CHECKED = 200
_CONCRETE = r"""(?x)
      `[^`]+` | "[^"]{4,}" | \w\.[A-Za-z]\w{0,7}\b | \w/\w | \w\(\) | \s--?[a-z]
    | [a-z]_[a-z] | [a-z](Error|Exception)\b
    | \b(make|npm|npx|yarn|pnpm|pytest|python3?|cargo|git|docker|mvn|gradle|handoff|go\s(test|build|run))\b
    | \b(Makefile|Dockerfile|README)\b
"""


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
        """Record a handoff: the goal, the exact point reached, and a next step that someone can carry out cold.

        `to` offers it to an agent, or to "anyone". `done` and `abandoned` are what a rollup is drafted from.
        """
        body = {"goal": goal or "", "stopped": stopped or "", "next": next or "", "done": done, "abandoned": abandoned}
        refs: dict[str, Any] = {
            "to": None if to is None else fold_name(to, also="anyone"),
            "worked_by": [fold_name(name) for name in one_or_more(worked_by)],
        }
        body.update(position(self.root))
        with self._writing() as transaction:
            state = transaction.state
            refs["worked_by"] += automatic_seams.subagents(self.layout.local, self._actor, self.session)
            found = PinChecker(state, self.root).survey(_PINS_CHECKED)
            for key, changed in (("changed", True), ("unchanged", False)):
                refs[key] = [
                    c for c, now in found.items() if now == changed != CLAIMS.of(state, c).get("changed", False)
                ]
            is_stranger = refs["to"] not in (None, "anyone", "operator", self.agent) and not AGENTS.get(
                state, refs["to"]
            )
            recorded = self._record("seam", body, refs, ids={"brief": brief})
            if is_stranger and (known := state.newest("agents", 8))[1:]:
                recorded.warnings.append(f"{refs['to']} has not written here yet. The roster has: {', '.join(known)}.")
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
            return automatic_seams.owed(view.state, self._actor, self.session, edits or {}, since) is not None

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
        if not self.owes_seam(edits=edits, since=since):
            return None
        git = automatic_seams.git_state(self.root)
        with self._writing() as transaction:
            state = transaction.state
            if (work := automatic_seams.owed(state, actor, self.session, edits, since)) is None:
                return None  # another process got there first
            session = transaction.session_for(actor, work.session)
            step = seams.standing_step(state, actor, f"{actor}/{session}")
            body = automatic_seams.draft(cause, work.files, git, last_message, step["id"] if step else None)
            names = [*map(fold_name, worked_by), *automatic_seams.subagents(self.layout.local, actor, self.session)]
            refs = {"automatic": True, "worked_by": list(dict.fromkeys(names))}
            return transaction.warn_through(transaction.record(actor, "seam", body, refs, session=session, once=once))

    def ack(self, target: Id, *, understood: str, first_action: str | None = None, no: bool = False) -> Recorded:
        """Take a handoff, saying what was understood and what comes first. With `no`, it stays pending."""
        body = {"understood": understood, "first_action": first_action if no else first_action or ""}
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
