"""Adopting and dismissing words that someone typed into a generated file.

Nobody knows who typed them, and it may have been the operator. So an agent can keep them, but not dismiss them.
"""

from ledger.format.events import Event
from projections.catalog import Rule
from projections.rules import entries
from projections.rules.entry_records import CLAIMS
from projections.state.state import State


def answers(rescue: str) -> str:
    """Name the list of a rescue's adoptions and dismissals, or of the dismissals of a finished task's flag."""
    return f"typed-in/{rescue}"


def _check_adoption(state: State, event: Event) -> None:
    entries.require_author(CLAIMS.find(state, event.refs["claim"]), event, "adopt words with")


def _check_dismissal(state: State, event: Event) -> None:
    remedy = f"ask the operator to run: handoff retract {event.refs['target'][:8]}"
    entries.require_operator(event, "dismiss typed-in words, which may be the operator's own", remedy)


def _apply(state: State, event: Event) -> None:
    state.add(answers(event.refs["target"]), event.id)


RULES = {"adoption": Rule(_apply, _check_adoption), "dismissal": Rule(_apply, _check_dismissal)}
