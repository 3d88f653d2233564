"""A copy whose ledger the operator has replaced: a `git pull` brought a config.toml that names another."""

from contextlib import suppress

from handoff_ledger import identity
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.layout import Layout
from handoff_ledger.sharing import remotes
from ledger.disk import locked, translate_errors
from ledger.errors import Refused, Unavailable


def make_way(work: WorkspaceCore, choices: list[remotes.NamedRemote]) -> list[str]:
    """Set the database aside, if config.toml and a remote agree on another ledger. Returns a remark if it did."""
    from handoff_ledger.maintenance.init import set_aside

    layout = work.layout
    _, dispute = identity.examine(layout, work.home)
    if dispute is None:
        return []
    if not dispute.is_named:
        raise dispute.error()
    if not any(_holds_named_ledger(layout, route) for route in remotes.routes_to_read(layout, choices)):
        raise Refused(
            f"{dispute.message} No remote has that one yet. Nothing was changed.",
            "ask the operator to sync it, and try again; or, to go on with the one that is here: "
            f"handoff repair --keep {dispute.held[:8]}",
        )
    work.close()
    with translate_errors(layout.database), locked(layout.lock, work.patience):
        work.home.forget(layout.database)
        aside = set_aside(layout)
        identity.note_choice(layout, layout.ledger_id)
    work._opened_as = None
    return [f"It replaces ledger {dispute.held[:8]}, which is kept, with any writes that it had not sent, in {aside}"]


def _holds_named_ledger(layout: Layout, route: remotes.Route) -> bool:
    with suppress(Refused, Unavailable), remotes.opened(layout, route, None) as remote:
        return remote.ledger() == layout.ledger_id
    return False
