"""Listing, adopting and dismissing the words that someone typed into a generated file."""

from typing import TYPE_CHECKING

from handoff_ledger.actions.evidence import EvidenceActions, Offer
from handoff_ledger.results import Id, Json, Recorded
from handoff_ledger.when import When
from ledger.errors import Refused

if TYPE_CHECKING:
    from projections.views.typed_in import TypedIn


class TypedInActions(EvidenceActions):
    def typed_in(self, *, at: When | Id | None = None) -> list[Json]:
        """Words typed into generated files that nobody has adopted or dismissed, newest first.

        Each has the `path`, `text`, `message` and `remedy`, and its rescue's `id` and `time`, or None if it has none.
        """
        with self._reading(at) as view:
            return [
                {"id": edit.id, "path": edit.path, "time": edit.rescue.time if edit.rescue else None}
                | {"text": "\n".join(edit.lines), "message": edit.message(), "remedy": edit.command(self.agent)}
                for edit in self._typed_in(view)
            ]

    def _is_rescue(self, target: Id) -> bool:
        with self._reading() as view:
            return view.state.event(self._resolve(view.state, target)).type == "backup"

    def _adopt(self, target: Id, offer: Offer, *, partly: bool) -> Recorded:
        """Record typed-in words as the actor's claim, word for word, so that an agent cannot put others there."""
        edit = self._waiting_edit(target)
        short = str(edit.id)[:8]
        if partly or not edit.is_whole:
            raise Refused(
                "Typed-in words are adopted whole" + ("." if edit.is_whole else ", and these are too many."),
                f'handoff claim "what holds", then ask the operator to run: handoff retract {short}',
            )
        evidence, proof = self._gather(offer)
        with self._writing() as transaction:
            edit = self._waiting_edit(target)  # another agent may have been first
            refs = {"section": "manifold", "proof": proof, "pinned": True if offer.files else None}
            claim = self._record("claim", {"text": "\n".join(edit.lines), **evidence}, refs)
            self._record("adoption", refs={"target": edit.id, "claim": claim.id}, in_session=False)
            claim.warnings.append(f"The words of {short} are now {self._actor}'s claim {claim.short_id}.")
            return transaction.warn_through(claim)

    def _dismiss(self, target: Id, why: str | None) -> Recorded:
        return self._record("dismissal", {"why": why}, {"target": self._waiting_edit(target).id}, in_session=False)

    def _waiting_edit(self, target: Id) -> "TypedIn":
        from handoff_ledger.files.typed_in import gather
        from projections.views.typed_in import answer

        with self._reading() as view:
            key = self._resolve(view.state, target)
            waiting, every = gather(self.layout, view.state, on_disk=False)
            if all(edit.id != key for edit in waiting) and (event := answer(view.state, key)):
                done = "dismissed" if event.type == "dismissal" else "adopted"
                told = event.refs.get("claim", event.id)
                raise Refused(f"{event.actor} has already {done} those words.", f"handoff show {told[:8]}")
            for edit in (*waiting, *every):
                if edit.id == key:
                    return edit
        raise Refused(f"{key[:8]} holds no typed-in words.", "handoff audit")
