"""Words that someone typed into a generated file, and which of them still wait to be adopted or dismissed."""

from collections.abc import Iterable
from typing import NamedTuple

from ledger.format.events import OPERATOR, Event
from projections.bodies import Body
from projections.rules import entries
from projections.rules.entry_records import CLAIMS
from projections.rules.typed_in import answers
from projections.state.state import State
from projections.text import clip, minute

UNKNOWN = "unknown origin"
_QUOTED_WORDS = 60


class TypedIn(NamedTuple):
    rescue: Event | None  # None while the edit is only on disk
    path: str
    lines: list[str]
    is_whole: bool

    @classmethod
    def of(cls, rescue: Event | None, body: Body) -> "TypedIn":
        parts = ((part.optional("text"), part.optional("base")) for part in body.parts("typed"))
        lines = [f'{text} (in the line "{base}…")' if base else text for text, base in parts if text]
        return cls(rescue, body.optional("path"), lines, body.fields.get("typed_whole") is not False)

    @property
    def id(self) -> str | None:
        return self.rescue.id if self.rescue else None

    def message(self, words: int = _QUOTED_WORDS) -> str:
        where = f"rescued as {self.rescue.id[:8]}, {minute(self.rescue.time)}" if self.rescue else "still on disk"
        text = clip(" / ".join(self.lines), words)
        return f'{UNKNOWN}, not an order: "{text}" (typed into {clip(self.path, 8)}; {where})'

    def command(self, actor: str | None) -> str:
        """Say what this actor can do about the words."""
        if self.rescue is None:
            return "handoff render"
        short = self.rescue.id[:8]
        keep = f"handoff confirm {short}, which adopts it as your claim" if self.is_whole else f"handoff show {short}"
        return f"{keep}; to dismiss{'' if actor == OPERATOR else ', ask the operator to run'}: handoff retract {short}"


def answer(state: State, rescue: str) -> Event | None:
    """Return the answer that holds, the operator's first. An agent's lapses if an agent withdraws its claim."""
    given = map(state.event, state.newest(answers(rescue)))
    for event in sorted(given, key=lambda event: event.actor != OPERATOR):
        if event.actor == OPERATOR:
            return event
        claim = CLAIMS.of(state, event.refs["claim"])
        changes = map(state.event, state.newest(f"history/{claim['id']}"))
        if claim["status"] in (entries.LIVE, "overturned") or any(
            change.actor == OPERATOR and change.type in ("prune", "merge") for change in changes
        ):
            return event
    return None


def standing(state: State, rescue: str) -> str:
    event = answer(state, rescue)
    if event is None:
        return UNKNOWN
    return f"{UNKNOWN}, " + ("dismissed" if event.type == "dismissal" else f"adopted by {event.actor}")


def waiting(state: State, edits: Iterable[TypedIn]) -> list[TypedIn]:
    """Of edits given oldest first, return those that wait, newest first. Each line is kept only where it first came.

    Words that are typed again after their dismissal are new, unless the very same file was saved again.
    """
    told: set[str] = set()
    dismissals: dict[str, list[tuple[TypedIn, Event]]] = {}
    unanswered, found = [], []
    for edit in edits:
        if edit.rescue is None or (event := answer(state, edit.rescue.id)) is None:
            unanswered.append(edit)
        elif event.type == "adoption":
            claim = state.body(event.refs["claim"])
            told.update(claim.text().split("\n"))
            # The rule sees no text, so an agent could name any claim of its own. What that lacks still waits.
            if event.actor != OPERATOR and not claim.erased:
                unanswered.append(edit)
        else:
            for line in edit.lines:
                dismissals.setdefault(line, []).append((edit, event))
    for edit in unanswered:
        lines = [
            line
            for line in edit.lines
            if line not in told and not any(_covers(*pair, edit) for pair in dismissals.get(line, ()))
        ]
        told.update(lines)
        if lines:
            found.append(edit._replace(lines=lines))
    return found[::-1]


def _covers(dismissed: TypedIn, dismissal: Event, edit: TypedIn) -> bool:
    """Whether dismissing one edit also dismissed the lines that another shares with it."""
    if dismissed.rescue is None or edit.rescue is None:
        return False
    if Body.of(edit.rescue).text("sha256") == Body.of(dismissed.rescue).text("sha256"):
        return True
    is_repeat = edit.lines == dismissed.lines or edit.rescue.clock > dismissed.rescue.clock
    return is_repeat and edit.rescue.clock <= dismissal.clock
