"""Sharing the ledger with other copies, through remotes."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from handoff_ledger.core import StrPath, WorkspaceCore
from handoff_ledger.layout import Layout
from handoff_ledger.results import Json, Progress, Recorded
from handoff_ledger.sharing import remotes
from ledger.disk import locked, translate_errors
from ledger.errors import HandoffError, NotFound, Refused
from ledger.home import Home
from ledger.remotes.urls import locate

if TYPE_CHECKING:
    from handoff_ledger.sharing.outcome import Synced

_DELIVERY_PATIENCE = 10.0


class SyncActions(WorkspaceCore):
    joined: "Synced"
    """After `join`: what its sync did."""

    def add_remote(self, name: str, url: str) -> None:
        """Name a folder, a git repository or a PostgreSQL database in config.toml. Nothing travels until a sync."""
        remotes.check(name, url)
        self.layout.require_own_project(self.folder)
        ledger = self._ledger_id()
        with translate_errors(self.layout.config_file), locked(self.layout.lock, self.patience):
            if dict(remotes.configured(self.layout)).get(name, url) != url:
                raise Refused(f"There is already a remote named {name}.", f"handoff remote remove {name}")
            if not self.layout.config_file.exists():
                self.layout.write_config(ledger)
            self.layout.change_setting("remotes", name, url)

    def remove_remote(self, name: str) -> None:
        """Stop using a remote, and forget what it had. The remote itself is left as it is."""
        with translate_errors(self.layout.config_file), locked(self.layout.lock, self.patience):
            (named,) = remotes.configured(self.layout, name)
            self.layout.change_setting("remotes", name, None)
            remotes.LastSync(self.layout, self.layout.ledger_id or "", named.url).forget()

    def remotes(self) -> list[Json]:
        """Each remote's `name` and `url`, the events `waiting` for it, when it last `synced`, and its `faults` then.

        It reaches none of them.
        """

        def shown(url: str) -> str:
            try:
                locate(url)
            except Refused as refusal:  # it may hold a password
                return f"not shown. {refusal.message}"
            return url

        with self._reading() as view:
            store, listed = view.state.store, []
            for name, url in remotes.configured(self.layout):
                memory = remotes.LastSync(self.layout, store.ledger_id(), url)
                last = {"synced": memory.synced, "faults": memory.faults}
                listed.append({"name": name, "url": shown(url), "waiting": memory.waiting(store), **last})
            return listed

    def sync_in_hooks(self, enabled: bool) -> None:
        """Set whether a host's start and end hooks begin a sync, in a process of its own."""
        self._ledger_id()
        with translate_errors(self.layout.config_file), locked(self.layout.lock, self.patience):
            self.layout.change_setting("sync", "hooks", enabled)

    def share(self, *, dry_run: bool = False) -> str:
        """Have the hooks sync through the repository's origin. Returns a sentence that says who can read the ledger.

        Nothing travels until a sync. `dry_run` changes nothing, and needs no ledger.
        """
        readers = remotes.origin_readers(self.layout)
        if not dry_run:
            with translate_errors(self.layout.config_file), locked(self.layout.lock, self.patience):
                remotes.share_through_origin(self.layout)
        return readers

    def sync(
        self,
        *names: str,
        resend: bool = False,
        send_only: bool = False,
        use_fallback: bool = True,
        progress: Progress | None = None,
    ) -> "Synced":
        """Take what is new from every remote, or from those named, then send each what it lacks.

        A remote that is out of reach or false raises nothing: see the result's `faults`. `resend` sends every event.
        `send_only` takes nothing, unless a remote has a fork of this copy's own chain. With `use_fallback` off,
        the fallback folder is only read, as it should be when nobody is there to commit it.
        """
        from handoff_ledger.sharing.exchange import sync

        self._refuse_in_batch("The ledger cannot be synced inside a batch.")
        self.layout.require_database(self.home)
        if not (chosen := remotes.configured(self.layout, *names)) and not remotes.fallback_to_read(self.layout):
            raise NotFound("This ledger has no remote.", remotes.ADD_ONE)
        return sync(self, chosen, resend=resend, send_only=send_only, use_fallback=use_fallback, progress=progress)

    def deliver_seam(self, seam: Recorded, to: str | None, *, has_hooks: bool = True) -> Recorded:
        """Deliver a handoff that is for someone else, or one that no end hook can be counted on to send.

        Where origin refuses events they travel in a commit, so the agent must hear of it while it can still make one.
        """
        layout = self.layout
        may_fall_back = layout.config.fallback and layout.config.has_remotes and not layout.is_private
        is_unsure = may_fall_back and not remotes.LastSync(layout, self._ledger_id(), remotes.ORIGIN).accepts
        if to or is_unsure or (layout.config.syncs_in_hooks and not has_hooks):
            return self.deliver(seam)
        return seam

    def _sync_unasked(self, *, use_fallback: bool = True) -> "Synced":
        """Sync for a hook or a delivery. A clone that joined by itself leaves out remotes that nobody has allowed."""
        from handoff_ledger.sharing.joining import not_yet_allowed
        from handoff_ledger.sharing.outcome import Synced

        if not (barred := not_yet_allowed(self.layout)):
            return self.sync(use_fallback=use_fallback)
        allowed = [name for name, _ in remotes.configured(self.layout) if name not in barred]
        synced = self.sync(*allowed, use_fallback=use_fallback) if allowed else Synced()
        synced.remarks.append(f"Not sent to {', '.join(barred)}, outside this repository. If trusted: handoff sync")
        return synced

    def deliver(self, recorded: Recorded) -> Recorded:
        """Sync now, for an event that someone elsewhere is waiting for. With no remote it does nothing.

        It never raises: the event's `warnings` say if it has not been sent, or has lost a race.
        """
        patience, self.patience = self.patience, min(self.patience, _DELIVERY_PATIENCE)
        try:
            if remotes.configured(self.layout):
                synced = self._sync_unasked()
                for remote in synced.remotes:
                    if remote.faults:
                        outcome = "Sent, but the sync is incomplete." if remote.is_sent else "Recorded, but not sent."
                        fault = remote.faults[0]
                        recorded.warnings.append(f"{outcome} {fault.message} Next: handoff sync")
                recorded.warnings += [*synced.losses, *synced.remarks]
        except HandoffError as error:
            recorded.warnings.append(f"Recorded, but not sent. {error.message} Next: handoff sync")
        except Exception as error:
            recorded.warnings.append(f"Recorded, but not sent: {error!r}. Next: handoff sync")
        finally:
            self.patience = patience
        return recorded

    @classmethod
    def join(
        cls,
        path: StrPath = ".",
        url: str | None = None,
        *,
        agent: str | None = None,
        session: str | None = None,
        home: StrPath | None = None,
        clock: Callable[[], datetime] | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Get a ledger's events from `url`, or from the remotes in config.toml, and open it. It needs no key."""
        with translate_errors(Path(path)):
            folder, keys = Path(path).resolve(), Home(None if home is None else Path(home))
            try:
                layout = Layout.find(folder, keys)
            except NotFound:
                layout = Layout.at(folder)
            # With a URL, a folder that merely lies under another ledger, such as the personal one, gets its own.
            if url is not None and layout.root != folder and url not in dict(remotes.configured(layout)).values():
                layout = Layout.at(folder)
            work = cls(layout, keys, folder, agent, session, clock)
        try:
            work._join(url, progress)
        except BaseException:
            work.close()
            raise
        return work

    def _join(self, url: str | None, progress: Progress | None) -> None:
        from handoff_ledger.attributes import install_attributes
        from handoff_ledger.sharing.exchange import first_pull, require_same_ledger
        from handoff_ledger.sharing.joining import report_losses, restore_unsent
        from handoff_ledger.sharing.replaced import make_way

        choices = remotes.configured(self.layout)
        if url is not None:
            free = remotes.free_name(dict(choices))
            choices = [named for named in choices if named.url == url][:1] or [remotes.NamedRemote(free, url)]
            remotes.check(*choices[0])
        if not choices and not remotes.fallback_to_read(self.layout):
            raise NotFound(f"No remote is named in {self.layout.config_file}.", "handoff join URL")
        self.layout.require_own_project(self.folder)
        replaced = make_way(self, choices) if self.layout.database.exists() else []
        traces = None if self.layout.database.exists() else restore_unsent(self, progress)
        source, count = "", 0
        if not self.layout.database.exists():
            source, count = first_pull(self, choices, progress)
        elif url is not None:
            require_same_ledger(self.layout, choices[0], self._ledger_id())
            self.add_remote(*choices[0])
        install_attributes(self.layout)
        self.joined = self.sync(use_fallback=False, progress=progress)
        self.joined.remarks += [*replaced, *(report_losses(self, traces) if traces else ())]
        first = self.joined.remotes[0]
        next((remote for remote in self.joined.remotes if remote.name == source), first).received += count
