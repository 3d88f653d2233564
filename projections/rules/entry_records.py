"""The state's record of each kind of entry, and the typed ways to look one up.

An entry's key is the id of the event that made it. The kinds are declared here, since rules of one subject read the
entries of another. A field that is not required is absent until some rule sets it.
"""

from typing import Literal, NotRequired, TypedDict, TypeGuard, TypeVar, get_args

from ledger.errors import Refused
from projections.state.records import RecordKind
from projections.state.state import State

Kind = Literal[
    "claim",
    "decision",
    "order",
    "gap",
    "contradiction",
    "resolution",
    "seam",
    "rollup",
    "brief",
    "message",
    "reply",
    "finding",
    "import",
    "task",
]
TaskStatus = Literal["pending", "in_progress", "done", "skipped", "stuck"]
Withdrawn = Literal["retracted", "replaced", "overturned", "merged", "pruned", "filled"]
Status = Literal["live", "resolved", "abandoned", Withdrawn, TaskStatus]
Level = Literal["reported", "partly", "verified", "confirmed"]
Upheld = Literal["claim", "contradiction", "neither"]


class Entry(TypedDict):
    id: str
    kind: Kind
    author: str | None  # None if an imported file named nobody
    date: str | None  # when it was said: for an imported entry, the file's date, if it gave one
    status: Status
    level: Level  # how well it has been checked
    importer: NotRequired[str]  # who signed it, if it was imported
    retired: NotRequired[bool]  # whether it is imported history; False once an import has revived it
    held: NotRequired[str | None]  # its import, while it awaits the operator's confirmation
    check: NotRequired[str | None]  # the confirmation that set its level
    failed: NotRequired[str | None]  # the event whose command failed, until one passes or the operator confirms
    disputes: NotRequired[list[str]]  # its open contradictions
    replaced_by: NotRequired[str]  # the entry that replaced it, or that it was merged into
    discredited_by: NotRequired[str]  # the event that last disputed or withdrew it
    misled: NotRequired[list[str]]  # the agents who were shown it before that event
    based_on: NotRequired[list[str]]
    shaky: NotRequired[list[str]]  # those of `based_on` that are discredited, or that rest on one that is
    # The rest say where documents show it. No rule's check may depend on them.
    shelf: NotRequired[str | None]
    page: NotRequired[int]  # its overflow page on that shelf
    former_shelf: NotRequired[str]  # its last shelf, once it has left the handshake
    parts: NotRequired[dict[str, int]]  # its part of the index, and of the chronicle
    documents: NotRequired[list[str]]  # any other documents that show it


class Claim(Entry):
    checked: str  # when it was made or last checked
    pins: NotRequired[str | None]  # the event whose body holds its pins
    changed: NotRequired[bool]  # whether a seam has found that the pinned lines changed
    fills: NotRequired[list[str]]  # the gaps that it filled


class Gap(Entry):
    filled_by: NotRequired[str | None]


class Contradiction(Entry):
    against: str | None  # the disputed entry's author
    target: NotRequired[str]  # the disputed entry, which an imported contradiction may lack
    section: NotRequired[str]  # the handshake's section that last showed the disputed entry
    proposed: NotRequired[str | None]  # an imported resolution that awaits the operator's confirmation
    resolution: NotRequired[str]


class Resolution(Entry):
    target: str
    uphold: Upheld | None


class Seam(Entry):
    label: str  # the short id in its file's name; an imported seam keeps its file's
    to: str | None
    session: str | None  # the key of the session that wrote it
    worked_by: list[str]
    automatic: NotRequired[bool]
    brief: NotRequired[str]
    passed: NotRequired[str | None]  # the later handoff that took it off the under-way shelf
    declined: NotRequired[list[str]]  # the ACKs that said no
    ack: NotRequired[str]  # the ACK that took it
    taker: NotRequired[str | None]
    worker: NotRequired[str]  # whose `work/` list it was last added to
    complete: NotRequired[str]  # its completion, or its own id if it was imported as complete
    rolled_up_into: NotRequired[str]


class Rollup(Entry):
    copy: int  # counts the rollups with this day and slug from 1, so that their files' names differ
    through: str | None  # the last seam that it covers
    rolled_up_into: NotRequired[str]


class Brief(Entry):
    to: str | None


class Post(Entry):
    """A message, a reply or a finding."""

    thread: str  # the thread's first message


class Message(Post):
    to: str
    session: str | None
    repliers: NotRequired[list[str]]


Shape = TypeVar("Shape", bound=Entry)


class EntryKind(RecordKind[Shape]):
    """Looks up the entries of some kinds, by their ids."""

    def __init__(self, *kinds: Kind) -> None:
        super().__init__("")
        self.kinds = kinds

    def get(self, state: State, name: str = "") -> Shape | None:
        """Return the entry with that id, or None if there is none of these kinds."""
        entry = super().get(state, name)
        return entry if entry and entry.get("kind") in self.kinds else None

    def find(self, state: State, entry_id: str) -> Shape:
        """Return the entry with that id, or refuse if there is none of these kinds."""
        entry = ENTRIES.get(state, entry_id)
        if entry and self.includes(entry):
            return entry
        wanted = " or ".join(filter(None, [", ".join(self.kinds[:-1]), self.kinds[-1]]))
        actual = f"is {_with_article(entry['kind'])}, not" if entry else "is not"
        raise Refused(f"{entry_id[:8]} {actual} {_with_article(wanted)}.", f"handoff log --type {self.kinds[0]} -n 20")

    def includes(self, entry: Entry) -> TypeGuard[Shape]:
        return entry["kind"] in self.kinds


ENTRIES = EntryKind[Entry](*get_args(Kind))
CLAIMS = EntryKind[Claim]("claim")
DECISIONS = EntryKind[Entry]("decision")
GAPS = EntryKind[Gap]("gap")
STATEMENTS = EntryKind[Entry]("claim", "decision", "order", "gap")
CONTRADICTIONS = EntryKind[Contradiction]("contradiction")
RESOLUTIONS = EntryKind[Resolution]("resolution")
SEAMS = EntryKind[Seam]("seam")
STATEMENTS_AND_SEAMS = EntryKind[Entry](*STATEMENTS.kinds, "seam")
ROLLUPS = EntryKind[Rollup]("rollup")
BRIEFS = EntryKind[Brief]("brief")
POSTS = EntryKind[Post]("message", "reply", "finding")
MESSAGES = EntryKind[Message]("message")


def _with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
