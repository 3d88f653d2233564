"""Recording an event together with its evidence."""

from collections.abc import Callable, Sequence
from typing import Any

from handoff_ledger.core import View, WorkspaceCore
from handoff_ledger.results import Id, Recorded, one_or_more
from ledger.errors import Refused
from projections.rules.entry_records import CLAIMS

DEFAULT_TIMEOUT = 120
Files = str | Sequence[str]


def require_runnable(command: str, timeout: int) -> None:
    if "\0" in command or timeout < 1:
        raise Refused("The command holds a NUL, or its timeout is under a second.", '--run "COMMAND" --timeout 120')


class EvidenceActions(WorkspaceCore):
    def _gather(
        self, evidence: str | None, file: Files, run: str | None, timeout: int
    ) -> tuple[dict[str, Any], str | None]:
        """The body's evidence fields, and the kind of proof that they make. The command runs with no lock held."""
        fields: dict[str, Any] = {"evidence": evidence}
        proof = None if evidence is None else "typed"
        if run is not None:
            from handoff_ledger.evidence.commands import run_command

            fields["run"] = run_command(run, self.folder, timeout)
            proof = "run" if fields["run"].get("exit") == 0 else "failed"
        if file:
            fields["pins"] = self._pins(file)
            proof = proof if run else "file"
        return fields, proof

    def _pins(self, file: Files) -> list[dict[str, Any]]:
        from handoff_ledger.evidence.pins import pin

        return [pin(spec, self.folder, self.root) for spec in one_or_more(file)]

    def _pin_check(self, view: View) -> Callable[[str], bool | None]:
        """Return a test of whether an entry's pinned lines have changed. It gives None in the past, or with no pin."""
        from handoff_ledger.evidence.pins import PinChecker

        checker = PinChecker(view.state, self.root)

        def changed(entry_id: str) -> bool | None:
            entry = None if view.is_past else CLAIMS.get(view.state, entry_id)
            return checker.changed(entry) if entry else None

        return changed

    def _record_with_evidence(
        self,
        event_type: str,
        body: dict[str, Any],
        refs: dict[str, Any],
        ids: dict[str, Id | Sequence[Id] | None],
        *,
        evidence: str | None,
        file: Files,
        run: str | None,
        timeout: int,
        pins_entry: bool = True,
        kept_pins: Sequence[dict[str, Any]] = (),
    ) -> Recorded:
        if run is not None:
            self._rehearse(
                event_type, {**body, "evidence": evidence, "pins": self._pins(file)}, refs, ids, run, timeout
            )
        fields, proof = self._gather(evidence, file, run, timeout)
        if kept_pins:
            fields["pins"] += [pin for pin in kept_pins if pin not in fields["pins"]]
        refs = {**refs, "proof": proof, "pinned": True if file and pins_entry else None}
        recorded = self._record(event_type, {**body, **fields}, refs, ids=ids)
        if proof == "failed" and pins_entry:
            status = fields["run"].get("exit")
            outcome = f"was stopped after {timeout} s" if status is None else f"failed with exit {status}"
            recorded.warnings.append(
                f"The command {outcome}, so it verifies nothing. Its output: handoff show {recorded.short_id}"
            )
        return recorded

    def _rehearse(
        self,
        event_type: str,
        body: dict[str, Any],
        refs: dict[str, Any],
        ids: dict[str, Id | Sequence[Id] | None],
        run: str,
        timeout: int,
    ) -> None:
        """Make every foreseeable refusal before a command runs, since it may be slow or have effects."""
        from handoff_ledger.transaction import check

        require_runnable(run, timeout)
        with self._reading() as view:
            refs = {**refs, **self._resolve_all(view.state, ids), "proof": "run"}
            body = {**body, "run": {"command": run, "bytes": 0}}
            clock = view.state.event(view.state.last_id or "").clock + 1
            check(view.state, self._actor, event_type, body, refs, self.session, view.now, clock)
