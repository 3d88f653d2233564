"""Recording an event together with its evidence, and checking whether pinned lines have changed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from handoff_ledger.core import View, WorkspaceCore
from handoff_ledger.results import Id, Json, Recorded, one_or_more
from ledger.errors import Refused
from projections.rules.entry_records import CLAIMS

if TYPE_CHECKING:
    from handoff_ledger.branches.checkout import Checkout
    from projections.views.branches import PinCheck

DEFAULT_TIMEOUT = 120
Files = str | Sequence[str]
Ids = dict[str, Id | Sequence[Id] | None]


class Offer(NamedTuple):
    """The evidence that a caller offers, before any file is read or any command is run."""

    typed: str | None
    files: Files
    command: str | None
    timeout: int

    def require_runnable(self) -> None:
        if self.command is not None and ("\0" in self.command or self.timeout < 1):
            remedy = '--run "COMMAND" --timeout 120'
            raise Refused("The command holds a NUL, or its timeout is under a second.", remedy)


class EvidenceActions(WorkspaceCore):
    def _gather(self, offer: Offer) -> tuple[Json, str | None]:
        """Run the command and pin the files. Returns the body's evidence fields, and the kind of proof they make."""
        fields: Json = {"evidence": offer.typed}
        proof = None if offer.typed is None else "typed"
        if offer.command is not None:
            from handoff_ledger.evidence.commands import run_command

            fields["run"] = run_command(offer.command, self.folder, offer.timeout)
            proof = "run" if fields["run"].get("exit") == 0 else "failed"
        if offer.files:
            from handoff_ledger.branches.work import describe

            root, fields["pins"] = self._pins(offer.files)
            if "commit" in (place := describe(root, [pin["path"] for pin in fields["pins"]])):
                fields |= place
            proof = proof if offer.command else "file"
        return fields, proof

    def _pins(self, files: Files) -> tuple[Path, list[Json]]:
        """The root of the worktree that holds the files, and their pins."""
        from handoff_ledger.evidence.pins import pin, pinned_root

        specs = one_or_more(files)
        root = pinned_root(specs, self.folder, self.layout)
        return root, [pin(spec, self.folder, root) for spec in specs]

    def _checkout(self, view: View) -> "Checkout | None":
        from handoff_ledger.branches.checkout import Checkout

        return None if view.is_past else Checkout.of(view.state, self.root, self.layout.local)

    def _pin_check(self, view: View, checkout: "Checkout | None" = None) -> "Callable[[str], PinCheck]":
        """Return a test of whether an entry's pinned lines have changed. It gives None in the past, or with no pin."""
        from handoff_ledger.evidence.pins import PinChecker

        checker = PinChecker(view.state, self.root, checkout or self._checkout(view))

        def changed(entry_id: str) -> "PinCheck":
            claim = None if view.is_past else CLAIMS.get(view.state, entry_id)
            return checker.changed(claim) if claim else None

        return changed

    def _record_with_evidence(
        self,
        event_type: str,
        body: Json,
        refs: Json,
        ids: Ids,
        offer: Offer,
        kept_pins: Sequence[Json] = (),
        *,
        then: Callable[[Recorded], None] = lambda recorded: None,
    ) -> Recorded:
        """Gather the evidence with no lock held, so that a slow command holds up nobody, and then record.

        `then` is called with the result, before another thread can use this workspace.
        """
        from handoff_ledger.transaction import check

        if offer.command is not None:
            # Make every foreseeable refusal before the command runs, since it may be slow or have effects.
            planned: Json = {"evidence": offer.typed, "pins": self._pins(offer.files)[1]}
            planned["run"] = {"command": offer.command, "bytes": 0}
            offer.require_runnable()
            with self._reading() as view:
                state = view.state
                resolved = {**refs, **self._resolve_all(state, ids), "proof": "run"}
                clock = state.event(state.last_id or "").clock + 1
                check(state, self._actor, event_type, body | planned, resolved, self.session, view.now, clock)
        fields, proof = self._gather(offer)
        if kept_pins:
            fields["pins"] += [pin for pin in kept_pins if pin not in fields["pins"]]
        verifies = event_type != "contradiction"
        refs = {**refs, "proof": proof, "pinned": True if offer.files and verifies else None}
        with self._turn:
            recorded = self._record(event_type, body | fields, refs, ids=ids)
            if proof == "failed" and verifies:
                status = fields["run"].get("exit")
                outcome = f"was stopped after {offer.timeout} s" if status is None else f"failed with exit {status}"
                recorded.warnings.append(
                    f"The command {outcome}, so it verifies nothing. Its output: handoff show {recorded.short_id}"
                )
            then(recorded)
        return recorded
