"""`resume`, and recording what it showed."""

from typing import TYPE_CHECKING

from handoff_ledger.core import View, WorkspaceCore
from handoff_ledger.results import Id, Resumption
from handoff_ledger.when import When
from ledger.errors import Broken, HandoffError, Refused
from projections.rules import project, reads, rollups, sessions
from projections.text import clip, count_tokens, minute

if TYPE_CHECKING:
    from projections.reports.resume import Reading

DEFAULT_BUDGET = 2000
LEAST_BUDGET = 100
_READ_PATIENCE = 5.0


class ResumeActions(WorkspaceCore):
    def resume(
        self,
        *,
        beacon: str | None = None,
        budget: int = DEFAULT_BUDGET,
        at: When | Id | None = None,
        record: bool = True,
    ) -> Resumption:
        """What this agent needs to carry on, most pressing first, within `budget` tokens.

        `beacon` is any text that holds one. That session's goal, context, last actions and open threads come first.

        What it showed is recorded, so that the agent can be told if any of it proves wrong. That is skipped with `at`,
        with no agent, and where the ledger cannot be written.
        """
        if budget < LEAST_BUDGET:
            raise Refused(f"A budget of {budget} tokens is too small to say anything.", f"--budget {LEAST_BUDGET}")
        with self._reading(at) as view:
            reading = self._reading_for(view)
            if beacon is not None:
                from projections.reports.beacons import resolve

                reading.resumed = resolve(view.state, beacon)
            resumption = _compose(reading, budget)
            reader = self.agent if record and not view.is_past else None
            shown = [key for key in resumption["shown"] if reader and not reads.was_told(view.state, key, reader)]
            corrected = [key for key in resumption["shown"] if reader and view.state.has(f"corrections/{reader}", key)]
            newest = view.state.last_id
        if reader:
            self._record_read(reader, {"shown": shown, "corrected": corrected, "through": newest}, resumption)
        return resumption

    def _reading_for(self, view: View) -> "Reading":
        from handoff_ledger.evidence.pins import PinChecker
        from projections.reports.resume import Reading

        session = self.session and f"{self.agent}/{self.session}"
        if self.agent and not session and (place := self.home.place(self.layout.database)):
            own = sessions.joinable(view.state, self.agent, place.chain, view.now)
            session = own["key"] if own else None
        checker = PinChecker(view.state, self.root)
        return Reading(
            view.state, self.agent, session or None, view.now, (lambda _: None) if view.is_past else checker.changed
        )

    def _record_read(self, reader: str, refs: dict[str, object], resumption: Resumption) -> None:
        patience, self.patience = self.patience, min(self.patience, _READ_PATIENCE)
        try:
            with self._writing(files=False) as transaction:
                transaction.record(reader, "read", {}, refs)
        except Broken as error:
            resumption.warnings.append(f"{error.message} What is shown may be incomplete. Next: {error.remedy}")
        except HandoffError:
            pass  # a reader that cannot write still gets to read
        finally:
            self.patience = patience


def _compose(reading: "Reading", budget: int) -> Resumption:
    from projections.reports import resume
    from projections.reports.budget import fit

    state, parts = reading.state, resume.parts(reading)
    title = f"{clip(project.about(state, 'name')[0], 6)}, as of {minute(reading.now)} UTC."
    title += f" You are {reading.reader}." if reading.reader else ""
    due = rollups.due(state)
    closing = [f"A rollup is due ({due}): handoff rollup"] if due else []
    ask = 'Reading is an audit. Check {}, then: handoff confirm ID --evidence "…" or handoff contradict ID "…"'
    roomy = budget >= 600
    frame = [title, *closing, ask.format("0" * 30)] if roomy else []
    command = "handoff resume -" if reading.resumed else "handoff resume"
    blocks = fit(parts, budget - count_tokens("\n\n".join(frame) + "\n\n"), command)
    shown = [item.id for part in parts for item in part.items if item.id and "kind" in (state.get(item.id) or {})]
    to_check = resume.to_check(reading, shown) if roomy else []
    if to_check:
        closing.insert(0, ask.format(", ".join(key[:8] for key in to_check)))
    blocks = blocks or ['Nothing is recorded yet. Start with: handoff claim "FACT"']
    text = "\n\n".join([*blocks, "\n".join([*closing, title])] if roomy else blocks)
    data = {
        "agent": reading.reader,
        "session": reading.resumed,
        "text": text,
        "tokens": count_tokens(text),
        "budget": budget,
        "shown": shown,
        "check": to_check,
        "parts": {
            part.name: {
                "items": [item._asdict() for item in part.items],
                "left_out": part.left_out,
                "fetch": part.fetch,
            }
            for part in parts
            if part.total
        },
    }
    return Resumption(text, data)
