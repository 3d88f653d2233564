"""Decisions, gaps and standing orders."""

from collections.abc import Sequence

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Id, Recorded, one_or_more


class DecisionActions(WorkspaceCore):
    def decide(
        self,
        text: str,
        *,
        because: str,
        rejected: Sequence[tuple[str, str]] = (),
        witnesses: Sequence[str] = (),
        replaces: Id | None = None,
    ) -> Recorded:
        """Record a decision with its reason. Each of `rejected` is an alternative and why it lost."""
        body = {
            "text": text,
            "because": because,
            "rejected": [{"alternative": alternative, "why": why} for alternative, why in rejected],
            "witnesses": one_or_more(witnesses),
        }
        return self._record("decision", body, ids={"replaces": replaces})

    def gap(self, text: str, *, source: str) -> Recorded:
        """Say what is missing and where it could be recovered from. It stands until a claim fills it."""
        return self._record("gap", {"text": text, "source": source})

    def order(self, text: str, *, replaces: Id | None = None) -> Recorded:
        """As the operator, give a standing order. `retract` withdraws it."""
        return self._record("order", {"text": text}, ids={"replaces": replaces})
