"""Joins a fresh clone to its ledger without being asked.

config.toml is committed, so anyone may have written it. Only the repository's own origin and folders are reached.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from handoff_ledger.git import ask
from handoff_ledger.git_note import GitNote
from handoff_ledger.ignoring import keep_ignored
from handoff_ledger.layout import Layout
from handoff_ledger.results import Progress
from handoff_ledger.sharing import background, remotes
from ledger.disk import locked, replace_file, translate_errors
from ledger.errors import Broken, HandoffError, NotFound, Refused, Unavailable
from ledger.format.events import MACHINE
from ledger.git import GitFailed
from ledger.remotes.urls import locate
from ledger.schemas import NUMBER, OPTIONAL_TEXT, TEXTS, Schema, record

if TYPE_CHECKING:
    from handoff_ledger.actions.sync import SyncActions
    from handoff_ledger.maintenance.traces import Traces

# Counted from the start of the first attempt, so that an origin that hangs costs this wait only once.
PATIENCE = 7.0
_RETRY_SECONDS = 600
_HANGING_SECONDS = 60
_ATTEMPT = Schema(record(urls=TEXTS, began=NUMBER, failure=OPTIONAL_TEXT, remedy=OPTIONAL_TEXT))
_IF_NO_LEDGER = (
    "in a fork, handoff join URL, with the URL of the repository that has the ledger. Otherwise ask the ledger's "
    "operator to run `handoff sync`, then: handoff join"
)
_IF_UNREACHABLE = "once `git fetch` works here with no prompt: handoff join"


def own_remotes(layout: Layout) -> list[remotes.NamedRemote]:
    """The remotes that are this repository's origin, or a folder inside it."""

    def is_own(url: str) -> bool:
        try:
            kind, address = locate(url)
        except Refused:
            return False
        if kind != "git":
            return remotes.follows_branches(layout, url)
        origin = ask(layout.root, "config", "--get", "remote.origin.url").strip()
        return bool(origin) and address in ("origin", origin)

    return [named for named in remotes.configured(layout) if is_own(named.url)]


def not_yet_allowed(layout: Layout) -> list[str]:
    """The names of the remotes that only an explicit `join` or `sync` may reach.

    In a clone that joined by itself, they are those outside the repository with which nobody has yet synced.
    """
    if not (layout.local / "join.json").exists():
        return []
    own = own_remotes(layout)
    return [
        named.name
        for named in remotes.configured(layout)
        if named not in own and not remotes.LastSync(layout, layout.ledger_id or "", named.url).synced
    ]


def join_by_itself(layout: Layout, patience: float = PATIENCE) -> list[str]:
    """Get the events from the repository's own remotes, if it has any. Returns warnings, or raises if none came."""
    urls = [one.url + remotes.server_digest(one) for one in remotes.routes_to_read(layout, own_remotes(layout))]
    if not urls:
        return []
    with translate_errors(layout.local):
        attempt = _attempt(layout)
        # An attempt that is neither failed nor running was killed, or its database has since been deleted.
        if attempt.get("urls") != urls or not (attempt["failure"] or _is_running(layout) or _age(attempt) < 2):
            keep_ignored(layout)
            attempt = _begin(layout, {"urls": urls, "failure": None, "remedy": None})
        elif attempt["failure"] and _age(attempt) > _RETRY_SECONDS:
            attempt = _begin(layout, attempt)  # its failure stands meanwhile, so nobody waits
        deadline = time.monotonic() + min(patience, PATIENCE - _age(attempt))
        while not attempt["failure"] and time.monotonic() < deadline:
            if layout.database.exists() and not _is_running(layout):
                break
            time.sleep(0.03)
            attempt = _attempt(layout) or attempt
    if layout.database.exists():
        warnings = [background.NOT_DONE] if _is_running(layout) else []
        if failure := _attempt(layout).get("failure"):
            warnings.append(f"This may be behind. {failure} Next: handoff sync")
        if names := ", ".join(not_yet_allowed(layout)):
            warnings.append(f"Not reached, being outside this repository: {names}. If you trust it: handoff join")
        return warnings
    if attempt["failure"]:
        raise Unavailable(f"This clone could not join its ledger. {attempt['failure']}", attempt["remedy"])
    if _age(attempt) > _HANGING_SECONDS:
        message = f"This clone has been joining its ledger for {_age(attempt):.0f} s. Its origin may not be answering."
        raise Unavailable(message, "go on without it, and ask the operator to check that `git fetch` works here")
    raise Unavailable("This clone is still joining its ledger, in the background.", "in a moment: handoff resume")


def join_now(work: "SyncActions") -> bool:
    """The background process's work. It sends nothing, and changes nothing that git sees."""
    layout = work.layout
    # Of two that start at once, the second has nothing to do. Its short wait is for a caller that tests the lock.
    with suppress(Unavailable), locked(layout.local / "join.lock", 0.5):
        try:
            if not layout.database.exists():
                _save(layout, {**_attempt(layout), "failure": _receive(work)})
        except Exception as error:
            failure = error.message if isinstance(error, HandoffError) else f"{type(error).__name__}: {error}"
            remedies: dict[type, str] = {NotFound: _IF_NO_LEDGER, GitFailed: _IF_UNREACHABLE}
            remedy = remedies.get(type(error), "handoff join")
            _save(layout, {**_attempt(layout), "failure": f"{failure.rstrip('.')}.", "remedy": remedy})
    return layout.database.exists()


def _receive(work: "SyncActions") -> str | None:
    """Take the events of each own remote. Returns what went wrong, if anything did."""
    from handoff_ledger.sharing.exchange import first_pull, sync

    layout, own = work.layout, own_remotes(work.layout)
    traces = restore_unsent(work, None)
    if own and remotes.fallback_to_read(layout):
        with suppress(Refused, Unavailable):  # if it is whole, a slow origin holds nothing up
            first_pull(work, [], None)
    first_pull(work, own, None)
    synced = sync(work, own, resend=False, send_only=False, use_fallback=False, progress=None, receive_only=True)
    faults = [fault.message for remote in synced.remotes for fault in remote.faults]
    return " ".join([*faults, *report_losses(work, traces)]) or None


def restore_unsent(work: "SyncActions", progress: Progress | None) -> "Traces":
    """Start from the spare copy if a copy on this machine is gone, since it may not have sent all that it wrote.

    Give the result to `report_losses` after the sync.
    """
    from handoff_ledger.copies import other_copies
    from handoff_ledger.maintenance.repair import repair
    from handoff_ledger.maintenance.traces import Traces

    layout, home = work.layout, work.home
    traces = Traces(layout, ledger := layout.belongs_to(home))
    if not ledger or not home.spare(ledger).chains():
        return traces
    had_events = layout.earlier_copy(home) or GitNote(layout.root).ledger == ledger
    if had_events or not all(one.is_there for one in other_copies(layout, home, ledger)):
        with suppress(Broken):  # the spare copy is damaged, and the remote is the better start
            repair(work, [], progress, before_sync=True)
    return traces


def report_losses(work: "SyncActions", traces: "Traces") -> list[str]:
    """Say what is still missing after a join. If it was this copy's own, also put that on record for `audit`."""
    with work._reading(preview=False) as view:
        lost, own = traces.lost(view.state.store), traces.lost(view.state.store, files=False)
    if own:
        with work._writing(files=False) as transaction:
            transaction.record(MACHINE, "repair", {"restored": 0, "lost": lost}, {})
    return lost


def _begin(layout: Layout, attempt: dict[str, Any]) -> dict[str, Any]:
    attempt["began"] = int(time.time() * 1000)
    layout.local.mkdir(parents=True, exist_ok=True)
    _save(layout, attempt)
    background.begin("join", layout.root)
    return attempt


def _is_running(layout: Layout) -> bool:
    try:
        with locked(layout.local / "join.lock", 0):
            return False
    except Unavailable:
        return True


def _age(attempt: dict[str, Any]) -> float:
    return abs(time.time() - float(attempt["began"]) / 1000)


def _attempt(layout: Layout) -> dict[str, Any]:
    return _ATTEMPT.read(layout.local / "join.json") or {}


def _save(layout: Layout, attempt: dict[str, Any]) -> None:
    replace_file(layout.local / "join.json", orjson.dumps(attempt))
