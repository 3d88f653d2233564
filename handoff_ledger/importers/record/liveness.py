"""Chooses the one imported handoff that is live: the newest. The rest are history, which `resume` does not show."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from handoff_ledger.importers.found import FoundHandoff
from handoff_ledger.results import Json
from projections.rules import entries, imports
from projections.rules.entry_records import DECISIONS, SEAMS, Entry
from projections.state.state import State


@dataclass(frozen=True)
class Candidate:
    """A file's last handoff. `date` is the one that it states, else its commit's, else empty."""

    handoff: FoundHandoff
    place: int
    paths: frozenset[str]
    date: str
    is_present: bool


def choose(state: State, candidates: Iterable[Candidate]) -> Candidate | None:
    """The newest, unless the ledger has a newer from another file. Within a file, the later version wins."""
    best = max(candidates, key=lambda one: (one.is_present, one.date, one.place), default=None)
    if best is None:
        return None
    for seam in live_seams(state):
        source = state.body(state.event(seam).refs["imported"]["source"])
        date = SEAMS.of(state, seam)["date"] or source.optional("commit_date")
        precision = min(len(date), len(best.date))
        is_newer = date[:precision] > best.date[:precision] or (not best.is_present and date >= best.date)
        if is_newer and source.optional("path") not in best.paths:
            return None
    return best


def live_seams(state: State) -> list[str]:
    return [key for key in state.oldest("seams") if imports.can_retire(state, SEAMS.of(state, key))]


def succession(state: State, earlier: list[str], seam: str, handoff: FoundHandoff) -> Json:
    """The refs that make `seam` live, with its decisions, in place of the `earlier` ones and theirs."""
    retired = [key for key in earlier if key != seam]
    revived = [seam] if handoff.status != "abandoned" and imports.can_revive(SEAMS.of(state, seam)) else []
    sources = {state.event(key).refs["imported"]["source"] for key in retired}
    standing = {decision.text for decision in handoff.decisions}
    same_words: dict[str, list[Entry]] = defaultdict(list)
    for event in state.store.select("WHERE type = 'decision' ORDER BY clock, id"):
        entry = DECISIONS.get(state, event.id)
        if not entry or "importer" not in entry or entry["status"] != entries.LIVE:
            continue
        if (text := state.body(event.id).optional("text")) in standing:
            same_words[text].append(entry)
            continue
        # One that was revived has an older source than the handoff that it stood in.
        stood_in_them = event.refs["imported"]["source"] in sources or (sources and entry.get("retired") is False)
        if stood_in_them and entry.get("shelf") and imports.can_retire(state, entry):
            retired.append(event.id)
    for alike in same_words.values():
        if not any(entry.get("shelf") for entry in alike) and imports.can_revive(alike[-1]):
            revived.append(alike[-1]["id"])
    return {"retires": retired, "revives": revived} if retired or revived else {}
