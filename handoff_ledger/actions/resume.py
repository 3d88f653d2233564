"""`resume`, and recording what it showed."""

from contextlib import suppress

from handoff_ledger.actions.evidence import EvidenceActions
from handoff_ledger.core import View
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.results import Id, Resumption
from handoff_ledger.when import When
from ledger.disk import locked
from ledger.errors import Broken, HandoffError, Refused
from projections.rules import overruling, reads, sessions

DEFAULT_BUDGET = 2000
LEAST_BUDGET = 100
_READ_PATIENCE = 5.0
_FILES_PATIENCE = 2.0


class ResumeActions(EvidenceActions):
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
        from projections.reports.resume import compose
        from projections.reports.resume_parts import Reading

        if budget < LEAST_BUDGET:
            raise Refused(f"A budget of {budget} tokens is too small to say anything.", f"--budget {LEAST_BUDGET}")
        with self._reading(at) as view:
            resumed = None
            if beacon is not None:
                from projections.reports.beacons import resolve

                resumed = resolve(view.state, beacon)
            checkout, session = self._checkout(view), self._own_session(view)
            pins = self._pin_check(view, checkout)
            reading = Reading(view.state, self.agent, session, view.now, pins, resumed, checkout, bool(self.session))
            composed = compose(reading, budget)
            resumption = Resumption(composed["text"], composed)
            reader = self.agent if record and not view.is_past else None
            shown = [key for key in resumption["shown"] if reader and not reads.was_told(view.state, key, reader)]
            told = [item["id"] for item in composed["parts"].get("overruled", {}).get("items", ())]
            shown += [key for key in told if reader and view.state.has(overruling.untold(reader), key)]
            corrected = [key for key in resumption["shown"] if reader and view.state.has(f"corrections/{reader}", key)]
            newest = view.state.last_id
            files_are_behind = not view.is_past and RenderState(self.layout).is_behind(view.state.in_effect)
        if reader:
            self._record_read(reader, {"shown": shown, "corrected": corrected, "through": newest}, resumption)
        if files_are_behind:
            self._catch_up_files()
        return resumption

    def _catch_up_files(self) -> None:
        """Write this worktree's documents, if git ignores them. It records nothing, and failing stops no reader."""
        with suppress(OSError, HandoffError):
            if self.layout.ignores_documents:
                from handoff_ledger.files.catching_up import catch_up
                from handoff_ledger.transaction import sweep_scratch

                with (
                    locked(self.layout.lock, min(self.patience, _FILES_PATIENCE)),
                    sweep_scratch(self.layout, self.home),
                    self._reading(preview=False) as view,
                ):
                    catch_up(self.layout, view.state)

    def _own_session(self, view: View) -> str | None:
        """Return the key of the session that this agent's next write would join."""
        if self.session:
            return f"{self.agent}/{self.session}"
        place = self._place(view.state) if self.agent else None
        own = self.agent and place and sessions.joinable(view.state, self.agent, place.chain, view.now)
        return own["key"] if own else None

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
