"""Lists every type of event that this release knows, and finds its model and its rule.

A subject has the same module name under `models` and `rules`. They are imported when first needed.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from ledger.format.events import Event
from projections.state.state import State

if TYPE_CHECKING:
    from projections.models.fields import Model

SUBJECTS = {
    "project": ("init", "chain", "enrol", "admit", "setting", "agent", "backup", "redaction", "repair"),
    "imports": ("import",),
    "claims": ("claim", "confirmation", "retraction", "contradiction", "resolution"),
    "decisions": ("decision", "gap", "order"),
    "sections": ("move", "merge", "prune"),
    "sessions": ("note", "session-start", "session-end"),
    "seams": ("seam", "ack", "completion"),
    "rollups": ("rollup",),
    "typed_in": ("adoption", "dismissal"),
    "reads": ("read",),
    "captures": ("capture",),
    "threads": ("message", "reply", "finding", "brief"),
    "keys": ("operator-key", "credential", "revocation"),
    "streaming": ("session-update", "session-merge", "promotion", "promotion-done"),
    "tasks": ("task", "task-start", "task-done", "task-fail", "task-skip", "task-reopen", "task-dependency"),
    "overrides": ("task-undo", "replacement"),
}
TYPES = {event_type: subject for subject, types in SUBJECTS.items() for event_type in types}
VERSION = 1
KNOWN = {(event_type, VERSION) for event_type in TYPES}

Step = Callable[[State, Event], None]


class Rule:
    """What one type of event does to the state.

    `check` raises Refused and changes nothing. `apply` never refuses. Once released, neither may change its meaning.
    """

    def __init__(self, apply: Step | None = None, check: Step | None = None) -> None:
        self.apply = apply or _nothing
        self.check = check or _nothing


def knows(event: Event) -> bool:
    return (event.type, event.header["v"]) in KNOWN and not event.has_unknown_keys


@cache
def model(event_type: str) -> "Model":
    found: Model = import_module(f"projections.models.{TYPES[event_type]}").MODELS[event_type]
    return found


@cache
def rule(event_type: str) -> Rule:
    found: Rule = import_module(f"projections.rules.{TYPES[event_type]}").RULES[event_type]
    return found


def _nothing(state: State, event: Event) -> None:
    pass
