"""What is kept or checked outside the ledger: checkpoints, and proofs of single events."""

from contextlib import closing
from typing import TYPE_CHECKING

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Id, Json, Progress
from ledger.disk import translate_errors
from ledger.errors import Broken, Refused
from ledger.format.events import Event
from ledger.store.database import Store
from ledger.store.erasure import ever_redacted
from projections.rules import entries, keys, project
from projections.rules.entry_records import STATEMENTS
from projections.state.state import State

if TYPE_CHECKING:
    from handoff_ledger.maintenance.verdict import Verdict


class ProofActions(WorkspaceCore):
    def checkpoint(self, *, progress: Progress | None = None) -> Json:
        """Gives `text` to keep elsewhere, which covers all the `events` of this `ledger`. A broken one gives none."""
        from ledger.store.graph import covering_checkpoints
        from ledger.verify.database import inspect, read_anchors

        self._require_committed()
        database, ledger = self.layout.database, self.layout.ledger_id
        self.layout.require_database(self.home)
        anchors = read_anchors(database, self.home, ledger)
        with translate_errors(database), closing(Store.for_reading(database)) as store:
            found = inspect(
                database, self.home, quick=True, expected_ledger=ledger, progress=progress, store=store, anchors=anchors
            )
            if found.problems:
                raise Broken(f"A broken ledger gets no checkpoint. {found.problems[0].message}", "handoff verify")
            text = b"".join(checkpoint.note for checkpoint in covering_checkpoints(store)).decode()
        return {"text": text, "ledger": found.ledger, "events": found.events}

    def verify_against(self, text: str, *, quick: bool = False, progress: Progress | None = None) -> "Verdict":
        """As `verify`, and the ledger must also hold all that each checkpoint in `text` covers."""
        from handoff_ledger.maintenance.verify import verify
        from ledger.verify.anchors import find_checkpoints

        self._require_committed()
        return verify(self.layout, self.home, quick=quick, progress=progress, pasted=find_checkpoints(text))

    def prove(self, event: Id) -> Json:
        """Gives the `proof` of one event for `check_proof`, its `id`, the `key` that it rests on, and `warnings`."""
        from ledger.store.graph import prove

        self._require_committed()
        with self._reading() as view:
            found = view.state.event(self._resolve(view.state, event))
            _require_statement(view.state, found)
            proof, proven = prove(view.state.store, found)
            warnings = _left_unsaid(view.state, found, str(proven.machine))
        return {"id": found.id, "proof": proof.decode(), "key": str(proven.machine), "warnings": warnings}

    def _require_committed(self) -> None:
        if self._transaction:
            raise Refused("A batch has no checkpoint until it ends.", "do it after the batch")


def _require_statement(state: State, event: Event) -> None:
    name = event.id[:8]
    if void := keys.VOIDED.get(state, event.id):
        raise Refused(
            f"Event {name} was voided by revocation {void[:8]}: its key was no longer trusted.",
            f"handoff show {void[:8]}",
        )
    if event.body is None:
        if event.id not in ever_redacted(state.store):
            raise Broken(f"The body of event {name} was removed.", "handoff verify")
        raise Refused(
            f"Event {name} was erased by a redaction, so there is no statement to prove.", f"handoff show {name}"
        )


def _left_unsaid(state: State, event: Event, machine: str) -> list[str]:
    """Warn of what counts against an event but does not show in its proof."""

    facts = []
    if ignored := project.IGNORED.get(state, event.id):
        facts.append(f"it had no effect: {ignored['why'].rstrip('.')}")
    if state.has(f"waiting/{machine}", event.id):
        facts.append("its machine has not been admitted")
    entry = STATEMENTS.get(state, event.id)
    if entry and (entry["status"] != entries.LIVE or entry.get("disputes")):
        facts.append(f"it is now {entries.state_word(entry)}")
    return [f"The proof does not show that {fact}." for fact in facts]
