"""Briefs. A brief cites claims as its facts, so that it shows when one has since been contradicted."""

from ledger.errors import Refused
from ledger.format.events import OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries
from projections.rules.entry_records import CLAIMS, Brief, Claim
from projections.state.state import State


def require_verified(claim: Claim) -> None:
    """Refuse a claim that is not verified. Replay does not call this: another machine may see the claim otherwise."""
    short, word = claim["id"][:8], entries.state_word(claim)
    on_a_files_word = (
        claim.get("importer", OPERATOR) != OPERATOR and claim["level"] != "confirmed" and not claim.get("check")
    )
    if word in ("verified", "confirmed") and not on_a_files_word and not claim.get("shaky"):
        return
    if word in ("verified", "confirmed"):
        word = "resting on a claim in doubt" if claim.get("shaky") else "verified only on an imported file's word"
    remedy = f'handoff confirm {short} --run "COMMAND", or give it as a --recommend'
    raise Refused(f"Verified Facts takes only verified or confirmed claims, and {short} is {word}.", remedy)


def _check_brief(state: State, event: Event) -> None:
    for fact in event.refs.get("facts", ()):
        CLAIMS.find(state, fact)


def _apply_brief(state: State, event: Event) -> None:
    brief: Brief = {**entries.new_entry(event, "brief"), "to": event.refs.get("to")}
    entries.create(state, brief)
    state.touch(f"brief/{event.id}")
    if "to" in event.refs and "imported" not in event.refs:
        state.add(f"briefs/{event.refs['to']}", event.id)
    for fact in event.refs.get("facts", ()):
        entries.show_in(state, fact, f"brief/{event.id}")


RULES = {"brief": Rule(_apply_brief, _check_brief)}
