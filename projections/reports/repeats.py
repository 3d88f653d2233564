"""Names the live claim that a new one nearly repeats, with what its author can still do about it."""

from collections.abc import Iterable
from typing import NamedTuple

from projections.rules import entries
from projections.rules.entry_records import CLAIMS, Claim
from projections.state.state import State
from projections.text import clip, day
from projections.views import wording
from projections.views.grounds import state_with_ground
from projections.views.likeness import Likeness, compare, share, stems

_DIFFERENCES = {
    "negation": "This seems to say the opposite of",
    "number": "This differs by a number from",
    "wording": "This nearly repeats",
    "same": "This repeats",
}


class Repeat(NamedTuple):
    earlier: Claim
    likeness: Likeness


def closest(state: State, new: Claim, candidates: Iterable[str]) -> Repeat | None:
    """Pick the live claim that is most like the new one, other than any that it is based on."""
    text, found = state.body(new["id"]).text(), []
    for key in candidates:
        claim = CLAIMS.get(state, key)
        if claim and claim["status"] == entries.LIVE and not claim.get("retired"):
            said = state.body(key).optional("text")
            if key not in (new["id"], *new.get("based_on", ())) and (likeness := compare(text, said)):
                overlap = share(stems(text), stems(said)) + share(stems(said), stems(text))
                found.append((overlap, Repeat(claim, likeness)))
    return max(found, key=lambda one: one[0])[1] if found else None


def tell(state: State, new: Claim, repeat: Repeat) -> str:
    """Word the warning. Each remedy leaves one of the two claims, or puts the earlier before the operator."""
    earlier = repeat.earlier
    old, own = state.store.short_id(earlier["id"]), state.store.short_id(new["id"])
    is_own = (earlier["author"] or earlier["importer"]) == new["author"]
    is_conflict = repeat.likeness in ("negation", "number")
    keep = f"handoff retract {own}"
    if is_own and (repeat.likeness == "same" or state.event(earlier["id"]).refs.get("fills")):
        remedies = [f"To replace it with this: handoff section merge {own} {old}", f"To keep only that: {keep}"]
    elif is_own:
        replace = f'handoff retract {old} --why "Replaced by {own}"'
        remedies = [f"To replace it with this: {replace}", f"To keep only that: {keep}"]
    else:
        remedies = [] if repeat.likeness == "same" else [f'If it is wrong: handoff contradict {old} "what you found"']
        if is_conflict or earlier.get("disputes"):
            remedies.append(f"If it is right: {keep}")
        else:
            remedies.append(f'To confirm it: handoff confirm {old} --evidence "what you checked" and then: {keep}')
    label = f"{old} [{wording.who(earlier)} | {day(earlier['date'])} | {state_with_ground(state, earlier)}]"
    said = clip(state.body(earlier["id"]).text(), 30)
    return "\n  ".join([f"{_DIFFERENCES[repeat.likeness]} {label} {said}", *remedies])
