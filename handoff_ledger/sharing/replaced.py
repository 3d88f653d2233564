"""A copy whose ledger the operator has replaced: a `git pull` brought a config.toml that names another."""

from contextlib import suppress

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.layout import Layout
from handoff_ledger.sharing import remotes
from ledger.disk import locked, translate_errors
from ledger.errors import Refused, Unavailable

REMEDY = "if the operator replaced the ledger: handoff join. Otherwise, to name this one again: handoff repair"


def is_replaced(layout: Layout, held: str) -> bool:
    return layout.ledger_id not in (None, held)


def make_way(work: WorkspaceCore, choices: list[remotes.NamedRemote]) -> list[str]:
    """Set the database aside, if config.toml and a remote agree on another ledger. Returns a remark if it did."""
    from handoff_ledger.maintenance.init import set_aside

    layout, held = work.layout, work._ledger_id()
    if not is_replaced(layout, held):
        return []
    routes = [route for named in choices for route in remotes.routes(layout, named)]
    if not any(_holds_named_ledger(layout, route) for route in (*routes, *remotes.fallback_to_read(layout))):
        return []
    work.close()
    with translate_errors(layout.database), locked(layout.lock, work.patience):
        aside = set_aside(layout)
        work.home.forget(layout.database)
    return [f"It replaces ledger {held[:8]}, which is kept, with any writes that it had not sent, in {aside}"]


def _holds_named_ledger(layout: Layout, route: remotes.Route) -> bool:
    with suppress(Refused, Unavailable), remotes.opened(layout, route, None) as remote:
        return remote.ledger() == layout.ledger_id
    return False
