"""Which of a rollup's handoffs still say where the work stands, and which of their sentences tell of finished work."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from projections.rules.entry_records import Seam
from projections.state.state import State
from projections.views import branches
from projections.views.likeness import share, stems

Span = tuple[int, int]
LOOKED_AHEAD = 40
"""How many later handoffs one is compared with, so that the cost is linear."""

_SAME_GOAL = 0.67
_FOLLOWS = 0.5
_BREAK = re.compile(r"(?:(?<=\w\w|.[)`%]|\s\w)(?<!\bvs)[.!]\s+|\.\s*$|;\s+|,?\s+but\s+|(?:^|\n)\s*(?:[-*]\s+)?)")
_UNFINISHED = re.compile(
    r"(?i)n't\b|\b(plan(s|ned|ning)?|not|no code|nothing|yet|still|todo|wip|half(way)?|partly|partial(ly)?|started"
    r"|begun|stub(s|bed)?|sketch(ed)?|draft(ed)?|in progress|under way|pending|remain(s|ing)?|left|next|will|should"
    r"|needs?|to do|to go|block(ed|s)|stuck|wait(s|ing)|await(s|ing)|fail(s|ed|ing)?|broken|crash(es|ed)?|missing|red"
    r"|untested|uncommitted|unfinished|only|looked|profiled|investigated|reproduced|explored|tried"
    r"|stopped|\d+ of \d+)\b"
)
_FINISHED = re.compile(
    r"(?i)\b(\w+[^e\W]ed|done|complete|works?|working|pass(es|ing)?|green|built|written|wrote|made|live|in place"
    r"|ready|runs|set up|split|gone|drawn|drew|shown|sent|put|kept|taken|(re)?built|rewritten|now|exists?|handles"
    r"|supports|returns|shows|reads|writes|uses)\b"
)
_CONCRETE = re.compile(r"(?i)(?!\w+ing\b).*(?:\d|\w[./_]\w|`)")
_ANY_WORK = stems("add fix write make update implement finish start run test check work done new up not")
_NO_STEP = re.compile(r"(?i)\W*(none|nothing( \w+){0,3}|n/a|(all )?done|finished|no next step)?\W*")
_MERGING = re.compile(r"(?i)\b(merg\w+|pull request|PR|review|rebase|push)\b")


class Standing(NamedTuple):
    """A handoff that no later one supersedes."""

    seam: Seam
    is_left: bool  # work on its branch has gone on to other things
    is_merged: bool


def clauses(text: str) -> list[Span]:
    ends = [0, *(end for found in _BREAK.finditer(text[:20_000]) for end in found.span()), len(text)]
    return [(start, end) for start, end in zip(ends[::2], ends[1::2], strict=True) if text[start:end].strip()]


def achieved(state: State, seam: Seam) -> tuple[str, list[Span]]:
    """Return the field of a handoff that says what it finished, and the parts of it that do."""
    body = state.body(seam["id"])
    if done := body.optional("done"):
        return "done", clauses(done)
    stopped = body.optional("stopped")
    if seam.get("automatic"):
        return "stopped", [found.span() for found in re.finditer(r"(?m)(?<=\n\n)Committed: .*[^.\n]", stopped)][:1]
    parts = ((span, stopped[span[0] : span[1]]) for span in clauses(stopped))
    settled = ((span, said) for span, said in parts if not _UNFINISHED.search(said))
    return "stopped", [span for span, said in settled if _FINISHED.search(said) or _CONCRETE.match(said)]


def is_finished(state: State, seam: Seam) -> bool:
    stopped = state.body(seam["id"]).optional("stopped")
    return not seam.get("automatic") and bool(_FINISHED.search(stopped)) and not _UNFINISHED.search(stopped)


def has_step(state: State, standing: Standing, *, is_alone: bool) -> bool:
    """Whether a handoff leaves something to do. "Nothing" is worth saying only if no other handoff stands."""
    step = state.body(standing.seam["id"]).optional("next")
    is_taken = standing.is_merged and all(_MERGING.search(step[start:end]) for start, end in clauses(step))
    return not is_taken and bool(step) and (is_alone or not _NO_STEP.fullmatch(step))


def branch_of(state: State, event_id: str) -> str:
    return branches.place(state, event_id) if branches.is_placed(state, event_id) else ""


def still_standing(
    state: State, handoffs: list[Seam], open_ids: set[str], checkout: branches.Checkout | None
) -> Iterator[Standing]:
    """Yield those of `open_ids` that no later one of the live `handoffs` supersedes. Both go oldest first."""
    places = {seam["id"]: branch_of(state, seam["id"]) for seam in handoffs}
    here = {key for key in places if checkout and checkout.is_here(key)}
    merged = {key for key in places if checkout and places[key] and _is_merged(state, key, checkout)}
    for index, seam in enumerate(handoffs):
        if (key := seam["id"]) not in open_ids:
            continue
        own = {places[key], "", branch_of(state, seam.get("ack", key))}
        later = (
            other
            for other in islice(handoffs, index + 1, None)
            if places[other["id"]] in own
            or not places[key]
            or all(k in here or k in merged for k in (key, other["id"]))
            if seam.get("automatic") or not other.get("automatic")  # a hook's account never replaces an agent's
        )
        after = list(islice(later, LOOKED_AHEAD))
        followers = (other for other in after if _carries_on(state, seam, other, is_next=other is after[0]))
        if not (after and seam.get("automatic")) and not any(followers):
            is_in_hand = seam.get("shelf") in ("awaiting", "under-way") and key not in merged
            is_left = not is_in_hand and any(other["id"] not in merged for other in after)
            yield Standing(seam, is_left, is_merged=key in merged)


def _is_merged(state: State, seam_id: str, checkout: branches.Checkout) -> bool:
    """Whether a handoff's branch was merged here. A trunk does not count, since its work goes on."""
    return checkout.standing(seam_id) == "merged" and not checkout.is_trunk(state.body(seam_id).optional("branch"))


def _carries_on(state: State, seam: Seam, later: Seam, *, is_next: bool) -> bool:
    """Whether a later handoff is about the same work: its session took this one, or it has this one's goal or step.

    The very next handoff most often is, so fewer shared words will do for that one.
    """
    if ack := seam.get("ack"):
        taken, wrote = state.event(ack), state.event(later["id"])
        if (taken.actor, taken.session) == (wrote.actor, wrote.session) and taken.clock < wrote.clock:
            return True
    goal, step, stopped = (_subjects(state, seam, field) for field in ("goal", "next", "stopped"))
    new_goal = _subjects(state, later, "goal")
    if share(new_goal, goal | step) >= _SAME_GOAL:
        return True
    work = new_goal.union(*(_subjects(state, later, field) for field in ("done", "stopped", "abandoned")))
    if share(step, work) >= _FOLLOWS and len(step & work) >= min(2, len(step)):
        return True
    has_more_in_common = bool(new_goal & (step - goal)) or len(work & (goal | step | stopped)) > 2
    return is_next and share(new_goal, goal | step) >= _FOLLOWS and has_more_in_common


def _subjects(state: State, seam: Seam, field: str) -> frozenset[str]:
    said = stems(state.body(seam["id"]).optional(field))
    return said - _ANY_WORK or said
