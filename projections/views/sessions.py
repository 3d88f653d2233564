"""One session, as its documents, its beacon and `resume` show it. Plain text: the caller escapes it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypedDict

from ledger.format.events import Event
from projections.rules import entries, seams, session_lineage, session_pages, session_records, streaming
from projections.rules.entry_records import SEAMS, Seam
from projections.rules.session_lineage import LineageRow
from projections.rules.session_records import SESSIONS, Session, StreamList
from projections.state.state import State
from projections.views import handoffs, titles

RANKED_EVENTS = 40
"""Titles look at this many of a session's newest events, so that a long session's writes cost no more."""


class Told(NamedTuple):
    """A text, and the event that holds it."""

    text: str
    source: str | None = None


class Listed(NamedTuple):
    """A thread or a completion."""

    id: str
    text: str
    source: str


class Relative(TypedDict):
    """A row of a session's lineage table."""

    session: str
    parent: str | None
    branch: str
    started: str
    commits: str
    summary: str


class Stream:
    def __init__(self, state: State, key: str) -> None:
        self.state = state
        self.key = key
        self.record = SESSIONS.of(state, key)

    @property
    def name(self) -> str:
        return f"HANDOFF-{session_pages.name(self.record)}"

    @property
    def seam(self) -> Seam | None:
        """The session's newest handoff, unless that was withdrawn."""
        seam = SEAMS.of(self.state, self.record["seam"]) if "seam" in self.record else None
        return seam if seam and seam["status"] == entries.LIVE else None

    @property
    def status(self) -> str:
        return seams.status(self.seam) if self.seam else "streaming"

    @property
    def is_handed_on(self) -> bool:
        """Whether the session's last act was a handoff whose work is done, so that nothing of it is left open."""
        seam = self.seam
        is_last = seam and self.last_wrote <= self.state.event(seam.get("complete") or seam.get("ack", seam["id"])).time
        return bool(seam and is_last and not self.record["active"] and handoffs.stage(self.state, seam) == "done")

    @property
    def shown_state(self) -> str:
        """Say whether the session is over, and where its handoff stands. `status` tells only of the handoff."""
        ended, seam = self.record["ended"], self.seam
        own = f"ended: {ended['reason']}" if ended else "active" if self.record["active"] else "open"
        told = f"handoff {handoffs.plain_state(self.state, seam)}" if seam else ""
        return told if not ended and self.is_handed_on else ", ".join(filter(None, [own, told]))

    @property
    def goal(self) -> Told:
        return goal_of(self.state, self.record)

    @property
    def last_wrote(self) -> str:
        return session_records.last_wrote(self.state, self.key)

    @property
    def branch(self) -> Told:
        return first_told(self.state, "branch", session_records.git_events(self.state, self.record)[::-1])

    def facts(self, *names: str) -> dict[str, object]:
        """Pick fields of the session's record for JSON. `last` is when it last wrote."""
        return {name: self.last_wrote if name == "last" else self.record.get(name) for name in names}

    def told(self, name: Literal["context", "phase"]) -> Told:
        """Return the context or the phase, as it was last set."""
        source = self.record.get(name)
        return Told(self.state.body(source).text(name), source) if source else Told("")

    @property
    def phoenix(self) -> dict[str, str]:
        return {name: self.record[name] for name in streaming.PHOENIX if name in self.record}

    @cached_property
    def wells(self) -> list[titles.Well]:
        state, recent = self.state, session_records.newest_events(self.state, self.key, RANKED_EVENTS)
        return titles.rank([titles.mentions(state.event(each).type, state.body(each)) for each in reversed(recent)])

    @property
    def hand_title(self) -> str:
        return first_told(self.state, "title", [self.record.get("title")]).text

    @property
    def title(self) -> tuple[str, str]:
        if self.hand_title:
            return titles.sides(self.hand_title)
        return titles.suggest(self.wells, self.goal.text, self.record["actor"])

    def count(self, name: StreamList | Literal["actions"]) -> int:
        return session_records.count(self.state, self.key, name)

    def newest(self, name: StreamList, limit: int | None) -> list[str]:
        """Return the end of one of the session's lists, oldest first."""
        return self.state.newest(f"stream/{name}/{self.key}", limit)[::-1] if self.count(name) else []

    def threads(self, limit: int | None = None) -> list[Listed]:
        return [self._listed("threads", item) for item in self.newest("threads", limit)]

    def completions(self, limit: int | None = None) -> list[Listed]:
        return [self._listed(*item.split("/")) for item in self.newest("done", limit)]

    def files(self, limit: int | None = None) -> dict[str, Told]:
        """Return each key file, with its newest note."""
        found: dict[str, Told] = {}
        for item in self.newest("files", limit):
            source, _, number = item.partition(".")
            for file in self.state.body(source).parts("files")[int(number) - 1 : int(number)]:
                if file.optional("note") or file.text("path") not in found:
                    found[file.text("path")] = Told(file.optional("note"), source)
        return found

    def followed(self) -> "list[Stream]":
        """Return this session and those whose open threads it has taken on."""
        return [Stream(self.state, key) for key in session_lineage.followed(self.state, self.key)]

    def _listed(self, field: str, item: str) -> Listed:
        source, _, number = item.partition(".")
        body = self.state.body(source)
        texts = body.texts(field)[int(number) - 1 : int(number)]
        return Listed(f"{source[:8]}.{number}", texts[0] if texts else body.text(field), source)


def first_told(state: State, field: str, sources: Sequence[str | None]) -> Told:
    """Return a field's text in the first of these events that has it."""
    for source in sources:
        if source and (text := state.body(source).optional(field)):
            return Told(text, source)
    return Told("")


def goal_of(state: State, session: Session | LineageRow) -> Told:
    """Return a session's newest goal, or else the goal of its seam."""
    return first_told(state, "goal", [*reversed(session.get("goals") or []), session.get("seam")])


def time_of(event: Event) -> str:
    return entries.date_of(event) or ""


def promotion(state: State, promotion_id: str) -> dict[str, str]:
    body, record = state.body(promotion_id), streaming.PROMOTIONS.of(state, promotion_id)
    return {
        "id": promotion_id,
        "item": body.text(),
        "type": state.event(promotion_id).refs["kind"],
        "target": body.text("target"),
        "why": body.optional("why"),
        "status": "complete" if record["done"] else "pending",
        "session": record["session"],
    }


def merge(state: State, merge_id: str) -> dict[str, str]:
    event = state.event(merge_id)
    target = f"{event.actor}/{event.session}"
    return {"id": merge_id, "from": event.refs["source"], "to": target, "what": state.body(merge_id).text()}


def lineage(stream: Stream) -> list[Relative]:
    """Return the session and its near relatives, in the order that they started."""
    state = stream.state
    told: list[Relative] = []
    rows = [*session_lineage.relatives(state, stream.key), session_lineage.current_row(state, stream.record)]
    for row in sorted(rows, key=lambda row: row["since"]):
        git = [state.body(event_id) for event_id in row["git"]]
        commits = [commit[:7] for body in git if (commit := body.optional("commit"))]
        branches = [branch for body in git if (branch := body.optional("branch"))]
        told.append(
            {
                "session": row["key"],
                "parent": row["follows"],
                "branch": branches[-1] if branches else "",
                "started": row["since"],
                "commits": "..".join(dict.fromkeys(commits)),
                "summary": first_told(state, "summary", [row["summary"]]).text or goal_of(state, row).text,
            }
        )
    return told
