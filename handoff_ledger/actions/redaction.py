"""Erasing text from the ledger and from its copies."""

from pathlib import Path

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Id, Json
from ledger.errors import Refused
from ledger.format.events import OPERATOR
from ledger.store import erasure
from ledger.store.database import Store


class RedactionActions(WorkspaceCore):
    def redact(self, event: Id, *, why: str, text: str | None = None, dry_run: bool = False) -> Json:
        """Erase an event's body and attachments, and those of every event that holds `text`, or else what it says.

        Gives the `redaction`'s id, the `events` and `files` that held the text, what `failed`, and the copies that
        are `out_of_reach`. For the operator.
        """
        from handoff_ledger.redaction import out_of_reach, pending, redact, scrubbing
        from handoff_ledger.transaction import check_content

        if self._actor != OPERATOR:
            raise Refused("Only the operator can erase an event's text.", "ask the operator to run: handoff redact")
        self._refuse_in_batch("Text cannot be erased inside a batch.")
        if text is not None and (not text.strip() or text.encode(errors="replace").decode() != text):
            raise Refused("The text to look for is empty, or is not UTF-8.", "leave out --text, or give the secret")
        check_content("redaction", {"why": why.strip()}, None)

        def survey(store: Store, event_id: str) -> tuple[redact.Plan, list[Path], Json]:
            plan = redact.Plan(self.layout, self.home, store, store.event(event_id), text)
            if plan.matcher.in_text(why):
                raise Refused("The reason holds the text that is to be erased.", "give a --why that does not quote it")
            files = plan.files()
            found = {"events": plan.listing(), "files": [scrubbing.shown(self.layout, file) for file in files]}
            return plan, files, {"dry_run": dry_run, "redaction": None, **found, "out_of_reach": [], "failed": []}

        if dry_run:
            with self._reading(preview=False) as view:
                plan, files, result = survey(view.state.store, self._resolve(view.state, event))
                return result | {"out_of_reach": out_of_reach.find(plan, view.state.store, files)}
        with self._turn:  # or another thread could write from the state that is about to be dropped
            # The files wait for the commit, so that an outside edit which holds the text is never rescued.
            with self._writing(files=False) as transaction:
                store = transaction.writer.store
                plan, _, result = survey(store, self._resolve(transaction.state, event))
                if plan.targets:
                    refs = {"targets": plan.targets}
                    result["redaction"] = transaction.record(OPERATOR, "redaction", {"why": why}, refs).id
                    erasure.erase(store, plan.targets)
                else:
                    result["redaction"] = erasure.redacted(store)[plan.named.id]
                pending.begin(self.layout, [plan.named.id, *plan.targets], plan.matcher, [plan.named])
            self._last_write = None  # its state still has the erased bodies in memory
        result["failed"] = redact.finish(self)
        with self._reading(preview=False) as view:
            return result | {"out_of_reach": out_of_reach.find(plan, view.state.store)}

    def redactions(self) -> int:
        """How many redactions there are. A program that keeps results should drop them when this changes."""
        with self._reading(preview=False) as view:
            return int(view.state.store.value("SELECT count(*) FROM events WHERE type = 'redaction'"))
