"""Handoff Ledger: signed, hash-chained handoffs between AI coding agents.

    from handoff_ledger import Workspace

    with Workspace.open(".", agent="claude") as work:
        work.claim("The cache is per process")

The names in `__all__` are the public API. Each is imported on first use, since a short command's cost is its imports.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handoff_ledger.actions.tasks import TaskRecorded
    from handoff_ledger.errors import Broken, HandoffError, Malformed, NotFound, Refused, Unavailable
    from handoff_ledger.maintenance.proofs import Statement, check_proof
    from handoff_ledger.maintenance.verdict import Problem, Verdict
    from handoff_ledger.results import Recorded, Resumption, Shown
    from handoff_ledger.sharing.outcome import Synced
    from handoff_ledger.workspace import Workspace

__all__ = [
    "Broken",
    "HandoffError",
    "Malformed",
    "NotFound",
    "Problem",
    "Recorded",
    "Refused",
    "Resumption",
    "Shown",
    "Statement",
    "Synced",
    "TaskRecorded",
    "Unavailable",
    "Verdict",
    "Workspace",
    "check_proof",
]
_MODULES = {
    **dict.fromkeys(__all__, "errors"),
    **dict.fromkeys(["Recorded", "Resumption", "Shown"], "results"),
    **dict.fromkeys(["Problem", "Verdict"], "maintenance.verdict"),
    **dict.fromkeys(["Statement", "check_proof"], "maintenance.proofs"),
    "Synced": "sharing.outcome",
    "TaskRecorded": "actions.tasks",
    "Workspace": "workspace",
}
_INSTALLED_IN = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _require_unshadowed() -> None:
    from importlib.machinery import PathFinder

    for name in ("ledger", "projections"):
        loaded = sys.modules.get(name)
        origin = getattr(loaded, "__file__", None) if loaded else getattr(PathFinder.find_spec(name), "origin", None)
        if origin and os.path.realpath(origin) != os.path.realpath(os.path.join(_INSTALLED_IN, name, "__init__.py")):
            raise ImportError(
                f"{origin} shadows the package `{name}`, which is part of handoff-ledger. "
                "Rename it, or run Python with -P so that its folder is not searched."
            )


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'handoff_ledger' has no attribute {name!r}")
        from importlib import import_module

        _require_unshadowed()
        value = globals()[name] = getattr(import_module(f"handoff_ledger.{_MODULES[name]}"), name)
        return value
