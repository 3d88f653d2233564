"""Rollups: drafted from the events, with any section that the author cares to supply."""

from typing import Any

from handoff_ledger.branches.checkout import Checkout
from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Recorded, Shown
from ledger.errors import Refused
from projections.documents import catalog
from projections.reports import rollup_draft
from projections.reports.resume_branches import unanswered
from projections.rules import decisions, entries, project, rollups, seams, sessions
from projections.rules.entry_records import DECISIONS, ROLLUPS, SEAMS
from projections.rules.session_records import last_wrote
from projections.state.state import State
from projections.text import minute
from projections.text import slug as to_slug

_OPEN_SHELVES = ("orders", "contradictions", "gaps", "awaiting")
_OPEN_CITED = 50


class RollupActions(WorkspaceCore):
    def rollup(
        self,
        *,
        slug: str | None = None,
        built: str | None = None,
        abandoned: str | None = None,
        state: str | None = None,
        next: str | None = None,
    ) -> Recorded:
        """Cover every uncovered handoff, and the earlier rollups. Sections that are not given are drafted."""
        with self._writing() as transaction:
            actor, current = self._actor, transaction.state
            session = transaction.session_for(actor, self.session)
            refs = _coverage(current)
            _require_no_other_active(current, f"{actor}/{session}")
            if slug is None:
                slug = to_slug(project.about(current, "name")[0], "work")
            refs["name"] = rollups.name_of(slug)
            transaction.flush()  # the draft looks up an earlier rollup, which may be of this batch
            draft = rollup_draft.draft(current, refs, Checkout.of(current, self.root, self.layout.local))
            body = {"slug": slug, "built": built, "abandoned": abandoned, "state": state, "next": next, "draft": draft}
            return transaction.warn_through(transaction.record(actor, "rollup", body, refs, session=session))

    def draft_rollup(
        self,
        *,
        slug: str | None = None,
        built: str | None = None,
        abandoned: str | None = None,
        state: str | None = None,
        next: str | None = None,
    ) -> Shown:
        """What `rollup` would write. Nothing is recorded."""
        self._refuse_in_batch("A rollup cannot be drafted inside a batch.", "draft it before the batch, or after it")
        with self._dry_run() as transaction:
            draft = self.rollup(slug=slug, built=built, abandoned=abandoned, state=state, next=next)
            document = catalog.render(transaction.state, f"rollup/{draft.id}")
            refs = transaction.state.event(draft.id).refs
        text = "\n".join(line for line, _ in document.lines).replace(draft.id[:8], "(draft)").rstrip()
        covers = refs.get("covers", []) + refs.get("rollups", [])
        return Shown(text, {"text": text, "covers": covers, "through": refs.get("through")})


def _coverage(state: State) -> dict[str, Any]:
    covers, earlier = state.oldest(seams.UNCOVERED), state.oldest(rollups.UNCOVERED)
    if not covers and len(earlier) < 2:
        raise Refused("There is no uncovered handoff to roll up.", 'handoff seam --goal "…" --stopped "…" --next "…"')
    candidates = [*filter(None, (ROLLUPS.of(state, rollup_id)["through"] for rollup_id in earlier)), *covers]
    # An imported handoff counts as older than the ledger's own, whenever it was imported.
    own = [seam_id for seam_id in candidates if "importer" not in SEAMS.of(state, seam_id)]
    shelves = [unanswered(state) if shelf == "awaiting" else state.oldest(f"shelf/{shelf}") for shelf in _OPEN_SHELVES]
    still_open = [key for keys in shelves for key in keys[-_OPEN_CITED:]]
    decided = state.oldest(decisions.UNROLLED_DECISIONS)
    return {
        "covers": covers,
        "rollups": earlier,
        "through": next(reversed(own or candidates), None),
        "decisions": [key for key in decided if DECISIONS.of(state, key)["status"] == entries.LIVE],
        "abandoned": [seam_id for seam_id in covers if SEAMS.of(state, seam_id)["status"] != entries.LIVE],
        "open": still_open,
        "more_open": sum(map(len, shelves)) - len(still_open) or None,
    }


def _require_no_other_active(state: State, own: str) -> None:
    if others := [key for key in state.newest(sessions.ACTIVE, 6) if key != own]:
        named = ", ".join(f"{key} (last wrote {minute(last_wrote(state, key))})" for key in others[:5])
        raise Refused(
            f"Another session is active, with work that no seam has handed off: {named}.",
            f"wait for its seam, or if it has died: handoff session end {others[0]} --reason died",
        )
