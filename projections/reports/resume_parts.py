"""The parts of `resume` as one reader sees them, and how they are fitted into a number of tokens.

What is left out is counted, with the command that fetches it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from projections.rules import handshake_layout, seams
from projections.rules.entry_records import CONTRADICTIONS, ENTRIES, ROLLUPS, SEAMS, Entry, Seam
from projections.state.state import State
from projections.text import clip, count_tokens, day
from projections.views import branches, grounds, wording

if TYPE_CHECKING:
    from projections.reports.said import Flags

LOOKED_AT = 60
"""How many of a list's newest entries are considered, which keeps the cost the same on any ledger."""

EXCERPT = "/excerpt"
"""Ends the key of an item that quotes only a piece of an entry, which another part may show too."""

_ROUNDS = ((1, 0, 0), (8, 0, 0), (8, 5, 1), (8, 12, 3), (1000, 1000, 8), (1000, 1000, 1000))
"""How many items an urgent part, a favoured one and any other may have by the end of each round."""

_UNSURE = ", which may or may not be merged"
_STANDINGS = {
    "merged": ", merged here",
    "inherited": ", which this started from",
    "apart": "",
    "unknown": _UNSURE,
    "old": _UNSURE,
}


class Item(NamedTuple):
    text: str
    id: str | None = None
    """The entry that the text shows. Each is shown once, in the first part that has room for it."""


@dataclass
class Part:
    """A titled list in a report. `fit` fills in its items."""

    name: str
    title: str
    keys: Sequence[str]
    show: Callable[[str, int], Item]  # makes the item for a key, with each text cut to about that many words
    fetch: str  # the command that gives what is left out
    total: int = 0  # how many there are, if that is more than `keys`
    urgent: bool = False
    or_more: str = ""  # "+" if the count of `total` stopped early
    favoured: bool = False  # it gets room before the others that are not urgent
    items: list[Item] = field(default_factory=list)
    settled: int = 0  # how many keys have been shown, here or in an earlier part

    def __post_init__(self) -> None:
        self.total = self.total or len(self.keys)

    @property
    def left_out(self) -> int:
        return self.total - self.settled

    def lines(self) -> list[str]:
        pointer = [f"(+{self.left_out}{self.or_more} more: {self.fetch})"] if self.left_out else []
        if not self.items:
            return [f"{self.title}: {self.left_out}{self.or_more} ({self.fetch})"] if pointer else []
        return [f"{self.title}:", *(item.text for item in self.items), *pointer]


def fit(parts: Sequence[Part], budget: int, command: str = "handoff resume") -> list[str]:
    """Return a block of text for each part. Room is given out in rounds, so that one long list cannot take it all."""
    parts, tally = [part for part in parts if part.total], ""
    dropped: list[Part] = []
    # In a very small budget even the headings do not fit, so the last parts share one line of counts.
    while len(parts) > 1 and sum(map(_frame, parts)) + count_tokens(tally) > budget * 0.6:
        dropped.insert(0, parts.pop())
        tally = (
            f"Left out: {', '.join(f'{p.total}{p.or_more} {p.name}' for p in dropped)} ({command} --budget 2000)\n\n"
        )
    room = budget - sum(map(_frame, parts)) - count_tokens(tally)
    words = 120 if budget >= 4000 else 50 if budget >= 1000 else 20
    shown: set[str | None] = set()
    for urgent, favoured, other in _ROUNDS:
        for part in parts:
            quota = urgent if part.urgent else favoured if part.favoured else other
            while part.settled < len(part.keys) and len(part.items) < quota:
                key = part.keys[part.settled]
                if key not in shown:
                    item = next((i for w in (words, words // 3) if _cost(i := part.show(key, w)) <= room), None)
                    if item is None:
                        break
                    room -= _cost(item)
                    part.items.append(item)
                    shown.add(key if key.endswith(EXCERPT) else item.id)
                part.settled += 1
    return [block for block in (*("\n".join(part.lines()) for part in parts), tally.strip()) if block]


def _frame(part: Part) -> int:
    return count_tokens(f"\n{part.title}:\n(+{part.total}{part.or_more} more: {part.fetch})\n")


def _cost(item: Item) -> int:
    return count_tokens(item.text + "\n")


class Reading(NamedTuple):
    state: State
    reader: str | None
    session: str | None  # the key of the reader's own session
    now: str
    pins_changed: Callable[[str], branches.PinCheck]  # asks the working tree about an entry's pins
    resumed: str | None  # the key of the session that a pasted beacon named
    checkout: branches.Checkout | None  # None outside git, and in the past
    is_named: bool  # the reader named its session. Else it is the agent's last, which may have been on any branch
    judge: "Flags | None" = None  # None where no session is captured

    def line(self, entry_id: str, words: int) -> Item:
        """Show an entry on one line. Its id, author and state come first, so that its text cannot imitate them."""
        state, entry = self.state, ENTRIES.of(self.state, entry_id)
        body, kind = state.body(entry_id), entry["kind"]
        text = clip(wording.gist(body), words * 3 if kind == "order" else words)
        if kind == "decision":
            text = f"decided: {text}, because {clip(body.text('because'), words)}"
        elif kind == "gap":
            text += f" (recover from {clip(body.text('source'), 8)})"
        elif CONTRADICTIONS.includes(entry):
            disputed = wording.gist(state.body(entry["target"])) if "target" in entry else body.text("claim")
            text = f'{entry.get("target", "")[:8]} "{clip(disputed, words)}" vs "{text}"'.strip()
        elif SEAMS.includes(entry):
            step = clip(body.text("next"), words // 2) or "none stated"
            text = f"{clip(body.text('goal'), words // 3)}. Next, for {seams.next_owner(entry) or 'anyone'}: {step}"
        elif kind == "brief":
            text += f" (handoff show {entry_id[:8]})"
        elif ROLLUPS.includes(entry):
            through = wording.through(state, entry["through"])
            built = body.optional("state") or body.optional("built")
            text = f"{text}{through}{': ' + clip(built, words) if built else ''} (handoff show {entry_id[:8]})"
        return Item(f"- {self.label(entry)} {text}", entry_id)

    def is_own(self, session: str | None) -> bool:
        return session is not None and session == self.session

    def is_here(self, seam: Seam) -> bool:
        """Whether a handoff was written or taken on this branch, or belongs to none."""
        if self.checkout is None or self.checkout.is_here(seam["id"]):
            return True
        ack = seam.get("ack")
        return bool(ack and branches.is_placed(self.state, ack) and self.checkout.is_here(ack))

    def without_other_branches(self, part: Part, listing: str | None = None) -> Part:
        """Take other branches' handoffs out of a part. `listing` is the list of handoffs that it shows the end of."""
        seams = (SEAMS.get(self.state, key) for key in part.keys)
        apart = {seam["id"] for seam in seams if seam and not self.is_here(seam)}
        part.keys = [key for key in part.keys if key not in apart]
        part.total -= len(apart)
        if apart and listing and self.checkout:  # the rest of the list cannot be counted as this branch's
            older = [key for key in self.checkout.recorded_here() if self.state.has(listing, key)]
            part.keys = list(dict.fromkeys([*part.keys, *older]))
            part.total = len(part.keys)
        return part

    def whereabouts(self, event_id: str) -> str:
        """Name the branch of another branch's work, and say how it stands to this one. Empty for this branch's."""
        standing = self.checkout.standing(event_id) if self.checkout else "apart"
        if standing == "here" or not branches.is_placed(self.state, event_id):
            return ""
        is_reused = self.checkout and self.state.body(event_id).optional("branch") == self.checkout.branch != ""
        return "an earlier " * bool(is_reused) + branches.place(self.state, event_id) + _STANDINGS[standing]

    def run_commit(self, entry_id: str) -> str:
        """The commit at which an entry's newest `--run` evidence was taken, if it has any."""
        sources = filter(None, [ENTRIES.of(self.state, entry_id).get("check"), entry_id])
        return next(filter(None, (self.state.body(key).part("run").optional("commit") for key in sources)), "")

    def flags(self, entry: Entry) -> list[str]:
        overstated = [verdict.tell(8) for verdict in self.judge.on_entry(entry["id"])] if self.judge else []
        return wording.flags(self.state, entry, self.now, file_changed=self.pins_changed(entry["id"])) + overstated

    def label(self, entry: Entry, *, with_branch: bool = True) -> str:
        word = "rollup" if entry["kind"] == "rollup" else grounds.state_with_ground(self.state, entry)
        notes = [self.whereabouts(entry["id"])] if with_branch and self.checkout and SEAMS.includes(entry) else []
        if self.checkout and (commit := self.run_commit(entry["id"])):
            moved = branches.tell_distance(self.checkout.distance(commit), commit, "its run")
            notes.append(moved or "run at this commit")
        marks = "; ".join(["brief" if entry["kind"] == "brief" else word, *self.flags(entry), *filter(None, notes)])
        return f"{self.state.store.short_id(entry['id'])} [{wording.who(entry)} | {day(entry['date'])} | {marks}]"

    def shelf(self, name: str, title: str, *, urgent: bool = False) -> Part:
        keys = self.state.newest(f"shelf/{name}", LOOKED_AT)
        total = handshake_layout.count(self.state, name)
        return Part(name, title, keys, self.line, fetch=f"handoff show {name}", total=total, urgent=urgent)
