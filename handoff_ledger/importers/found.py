"""What the readers find in a file: plain values, with no knowledge of the ledger.

Nothing here is invented. An author, date or status that the file does not state is None. Names are in lower case.
A date is ISO 8601 text with only the precision stated: `2026-03`, `2026-03-04`, `2026-03-04T09:05`, with a zone
only if one was given. `line` counts from 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

State = Literal["confirmed", "verified", "reported", "partly", "contradicted"]
# "own" is an agent's APPEND section; `FoundClaim.owner` says whose.
ClaimSection = Literal["manifold", "primer", "genesis", "manifest", "roster", "own"]
Status = Literal["active", "resumed", "closed", "abandoned", "rolled_up"]
# "unknown" is text that no reader took, and "refused" a file that could not be read at all.
FileKind = Literal["handshake", "handoff", "rollup", "index", "thread", "brief", "tasks", "unknown", "refused"]
Row = tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class FoundText:
    """Text that fits no role, under its own title if it had one."""

    title: str | None
    text: str


@dataclass(frozen=True, kw_only=True)
class FoundEntry:
    """What every entry has."""

    line: int = 1
    author: str | None = None
    date: str | None = None
    origin: str | None = None
    """Its short id in the ledger that generated the file, by which it is known in every document that shows it."""
    is_held: bool = False
    """Whether it awaited the operator's confirmation in that ledger, and so must go on doing so."""


@dataclass(frozen=True, kw_only=True)
class FoundClaim(FoundEntry):
    text: str
    section: ClaimSection
    state: State = "reported"
    owner: str | None = None
    heading: str | None = None
    """The file's own heading above the claim, where that is none of the protocol's."""
    evidence: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundAgent(FoundEntry):
    """A row of the roster. `author` and `date` are of whoever wrote the row."""

    name: str
    role: str | None = None
    engine: str | None = None
    last_active: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundStatement(FoundEntry):
    """A standing order, or the resolution of a contradiction."""

    text: str


@dataclass(frozen=True, kw_only=True)
class FoundAlternative:
    option: str
    why: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundDecision(FoundEntry):
    text: str
    state: State = "reported"
    because: str | None = None
    rejected: tuple[FoundAlternative, ...] = ()
    witnesses: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FoundContradiction(FoundEntry):
    """`author` disputes what `claim_author` said. The log's wording is kept whether or not the claim was found."""

    claim_text: str
    evidence: str | None
    support: str | None = None
    """What is offered in proof of `evidence`."""
    claim_author: str | None = None
    claim_section: ClaimSection | None = None
    claim_origin: str | None = None
    claim_index: int | None = None
    """The disputed claim's place in `FoundFile.claims`; None if it survives only in the log."""
    resolution: FoundStatement | None = None


@dataclass(frozen=True, kw_only=True)
class FoundGap(FoundEntry):
    text: str
    recover_from: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundProject(FoundEntry):
    name: str | None = None
    about: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundAck(FoundEntry):
    confirmed: bool
    understood: str | None = None
    first_action: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundSession(FoundEntry):
    """A session, or a row of the lineage. Each table's row maps its columns, in lower case, to its cells."""

    name: str
    parent: str | None = None
    goal: str | None = None
    branch: str | None = None
    commits: str | None = None
    context: str | None = None
    threads: tuple[str, ...] = ()
    completions: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    phoenix: tuple[tuple[str, str], ...] = ()
    titles: tuple[Row, ...] = ()
    merges: tuple[Row, ...] = ()
    promotions: tuple[Row, ...] = ()
    actions: tuple[FoundClaim, ...] = ()
    tasks: tuple[str, ...] = ()
    """The labels of the tasks that it finished."""
    ended: str | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundPost(FoundEntry):
    kind: str
    """`message`, `reply` or `finding`."""
    text: str
    title: str | None = None
    to: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundBrief(FoundEntry):
    text: str
    title: str | None = None
    to: str | None = None
    facts: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    recommendations: tuple[str, ...] = ()
    exhibits: tuple[str, ...] = ()
    next_decision: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundTask(FoundEntry):
    """`date` is when it was finished, if it was."""

    label: str
    text: str = ""
    status: str = "pending"
    feature: str | None = None
    description: str | None = None
    files: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    verify: str | None = None
    started: str | None = None
    evidence: str | None = None
    attempts: int = 0
    findings: tuple[str, ...] = ()
    fix: str | None = None


@dataclass(frozen=True, kw_only=True)
class FoundHandoff(FoundEntry):
    """One session's handoff. Its parts are Markdown as written, bullets and all."""

    goal: str | None = None
    state: str | None = None
    next: str | None = None
    done: str | None = None
    abandoned: str | None = None
    blockers: str | None = None
    files: str | None = None
    branch: str | None = None
    decisions: tuple[FoundDecision, ...] = ()
    other: tuple[FoundText, ...] = ()
    label: str | None = None
    """The id8 by which rollups and the index know it."""
    slug: str | None = None
    invoked_by: str | None = None
    worked_by: tuple[str, ...] = ()
    to: str | None = None
    """Whom it is offered to, which may be "anyone"."""
    automatic: bool = False
    is_history: bool = False
    """True if it was history already in the ledger that generated the file."""
    acks: tuple[FoundAck, ...] = ()
    session: str | None = None
    """The name of its session in `FoundFile.sessions`."""
    status: Status | None = None
    """As the file states it, or else the index. Whether it is rolled up is for `rolled_up_into` to say."""
    rolled_up_into: str | None = None
    """The `FoundRollup.name` of the rollup that covers it."""


@dataclass(frozen=True, kw_only=True)
class FoundRollup(FoundEntry):
    name: str
    """Its file name, less the extension."""
    label: str | None = None
    slug: str | None = None
    covers: tuple[str, ...] = ()
    """Labels of handoffs, and of earlier rollups. One whose file is missing stays in, with a warning."""
    through: str | None = None
    built: str | None = None
    abandoned: str | None = None
    state: str | None = None
    next: str | None = None
    other: tuple[FoundText, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FoundIndexRow:
    line: int
    label: str
    status: Status | None = None


@dataclass(frozen=True, kw_only=True)
class FoundFile:
    path: Path
    kind: FileKind
    original: bytes = b""
    """The file byte for byte, but for masked credentials. Empty if it was refused."""
    masked: tuple[str, ...] = ()
    """The kinds of credential that were masked."""
    warnings: tuple[str, ...] = ()
    """Whole sentences. A refused file has one: the cause, and the way out."""
    project: FoundProject | None = None
    agents: tuple[FoundAgent, ...] = ()
    claims: tuple[FoundClaim, ...] = ()
    orders: tuple[FoundStatement, ...] = ()
    decisions: tuple[FoundDecision, ...] = ()
    contradictions: tuple[FoundContradiction, ...] = ()
    gaps: tuple[FoundGap, ...] = ()
    handoffs: tuple[FoundHandoff, ...] = ()
    rollups: tuple[FoundRollup, ...] = ()
    index: tuple[FoundIndexRow, ...] = ()
    sessions: tuple[FoundSession, ...] = ()
    posts: tuple[FoundPost, ...] = ()
    briefs: tuple[FoundBrief, ...] = ()
    tasks: tuple[FoundTask, ...] = ()
    task_notes: tuple[FoundTask, ...] = ()
    """What a file other than tasks.json says of the tasks."""
    other: tuple[FoundText, ...] = ()

    def with_texts(self, change: Callable[[str], str]) -> "FoundFile":
        """A copy with `change` applied to every text in it, however deep."""

        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            if is_dataclass(value) and not isinstance(value, type):
                return replace(value, **{part.name: changed(getattr(value, part.name)) for part in fields(value)})
            return change(value) if isinstance(value, str) else value

        file: FoundFile = changed(self)
        return file
