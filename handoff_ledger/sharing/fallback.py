"""The committed folder in which events travel when origin refuses them. It gets only what origin lacks."""

from collections.abc import Mapping

from handoff_ledger.git import ask
from handoff_ledger.layout import Layout
from handoff_ledger.sharing import remotes
from ledger.format.checkpoints import parse_checkpoint
from ledger.remotes.batches import MARKER
from ledger.store.erasure import redacted
from ledger.sync import pushing
from ledger.sync.comparing import Comparison, Holdings
from ledger.sync.listing import Listing


class FallbackFolder:
    def __init__(self, layout: Layout, ledger: str, route: remotes.Route, held: Holdings) -> None:
        self._layout = layout
        self._ledger = ledger
        self._route = route
        self._held = held

    def carry(self, on_origin: Mapping[str, bytes], *, everything: bool, may_write: bool) -> dict[str, int]:
        """Write the events that neither origin nor the folder has.

        Returns each strand's size in the two together. That is empty if events are left that could not be written.
        """
        with remotes.opened(self._layout, self._route, self._ledger) as folder:
            both = [*Listing(folder, self._ledger, self._held).notes.items(), *on_origin.items()]
            seen = Comparison(dict(sorted(both, key=lambda item: parse_checkpoint(item[1]).size)), self._held, {})
            due = pushing.plan(self._held, seen, everything=everything)
            if may_write:
                pushing.push(folder, self._held, due)
            elif due:
                return {}
        return seen.sizes() | {one.strand: one.side.checkpoint.size for one in due}

    def advice(self, remote: str) -> str:
        where = f"{remote} refuses events from here, so they travel in {self._route.name}"
        status = self._status()
        if any(line.startswith("!!") and line.endswith(("/", MARKER)) for line in status):
            return f"{where}, which git ignores: git add -f {self._route.name}, commit, and push your branch."
        return f"{where}: commit that folder and push your branch." if status else f"{where}, which is committed."

    def erase_redacted(self) -> list[str]:
        """Erase redacted text from the folder, if there is one. Returns a remark if that leaves something to commit."""
        if not remotes.fallback_to_read(self._layout) or not redacted(self._held.store):
            return []
        with remotes.opened(self._layout, self._route, self._ledger) as folder:
            pushing.push(folder, self._held, [])
        is_changed = any("M" in line[:2] for line in self._status())
        return [f"Redacted text was erased from {self._route.name}: commit that folder."] if is_changed else []

    def _status(self) -> list[str]:
        options = ("--porcelain", "-z", "--ignored", "--untracked-files=all")
        return list(filter(None, ask(self._layout.root, "status", *options, "--", self._route.name).split("\0")))
