"""Noticing a name that no agent has, which is usually a misspelling."""

from ledger.format.notes import VerifierKey
from projections.rules.project import AGENTS, NOT_AGENTS
from projections.state.state import State

_USUAL_NAMES = ("claude", "codex", "gemini", "cursor", "copilot", "opencode")
_LISTED = 8


def unknown_name(state: State, name: str | None, actor: str | None) -> str | None:
    """Say so if nobody has this name. An agent has it once it has written, or has been given a key by `connect`.

    A usual name passes while the actor is the only agent, as at a project's first handoff.
    """
    if name is None or name in (*NOT_AGENTS, actor) or AGENTS.get(state, name):
        return None
    enrolments = state.store.select("WHERE type = 'enrol' ORDER BY clock DESC")
    enrolled = (VerifierKey.parse(event.refs["key"]).name for event in enrolments if event.header["v"] == 1)
    known = list(dict.fromkeys([*state.newest("agents", _LISTED), *enrolled]))
    if name in known or (name in _USUAL_NAMES and set(known) <= {actor}):
        return None
    return f"Nobody here is called {name} yet. Known names: {', '.join([*known[:_LISTED], 'operator'])}."
