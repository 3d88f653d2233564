"""`resume`: what a reader with no memory needs, most pressing first, within a budget."""

from collections.abc import Callable, Iterator
from importlib import import_module

from ledger.format.events import OPERATOR
from projections.history import at_events, position_of
from projections.reports import races
from projections.reports.budget import Item, Part
from projections.reports.sessions import leading_parts, recorded_part
from projections.rules import entries, handshake_layout, project, rollups, seams, session_records, sessions
from projections.rules.session_records import SESSIONS
from projections.state.state import Record, State
from projections.text import clip, day, minute
from projections.views import wording
from projections.views.sessions import Stream, goal_of

LOOKED_AT = 60
"""How many of a list's newest entries are considered, which keeps the cost the same on any ledger."""

SUBJECTS: tuple[str, ...] = ("threads", "tasks")
"""Modules here whose `awaiting(reading)` gives the parts that await a reader, for subjects beyond the handshake."""

_TO_CHECK = 3
_MOST_CHANGES_COUNTED = 10_000


class Reading:
    """One reader at one moment. `file_changed` asks the working tree about a pinned claim."""

    def __init__(
        self,
        state: State,
        reader: str | None,
        session: str | None,
        now: str,
        file_changed: Callable[[Record], bool | None],
    ) -> None:
        self.state = state
        self.reader = reader
        self.session = session
        self.now = now
        self.file_changed = file_changed
        self.resumed: str | None = None
        """The session that a pasted beacon named."""

    def line(self, entry_id: str, words: int) -> Item:
        """An entry on one line: its id, state and author come first, where its text cannot imitate them."""
        state, entry = self.state, self.state[entry_id]
        body, kind = state.body(entry_id), entry["kind"]
        text = clip(wording.gist(body), words * 3 if kind == "order" else words)
        if kind == "decision":
            text = f"decided: {text}, because {clip(body.text('because'), words)}"
        elif kind == "gap":
            text += f" (recover from {clip(body.text('source'), 8)})"
        elif kind == "contradiction":
            disputed = wording.gist(state.body(entry["target"])) if "target" in entry else body.text("claim")
            text = f'{entry.get("target", "")[:8]} "{clip(disputed, words)}" vs "{text}"'.strip()
        elif kind == "seam":
            step = clip(body.text("next"), words // 2) or "none stated"
            text = f"{clip(body.text('goal'), words // 3)}. Next, for {seams.next_owner(entry) or 'anyone'}: {step}"
        elif kind == "brief":
            text += f" (handoff show {entry_id[:8]})"
        elif kind == "rollup":
            through = f" through {minute(state[entry['through']]['date'])}" if entry["through"] else ""
            built = body.optional("state") or body.optional("built")
            text = f"{text}{through}{': ' + clip(built, words) if built else ''} (handoff show {entry_id[:8]})"
        return Item(f"- {self.label(entry)} {text}", entry_id)

    def flags(self, entry: Record) -> list[str]:
        return wording.flags(self.state, entry, self.now, file_changed=self.file_changed(entry))

    def last_looked(self) -> int:
        """The position that this reader's last recorded read had reached."""
        last = self.state.get(f"reader/{self.reader}")
        return position_of(self.state, last["event"]) if last else 0

    def label(self, entry: Record) -> str:
        word = entries.state_word(entry)
        if entry["kind"] in ("seam", "rollup") and word != "contradicted":
            word = seams.status(entry) if entry["kind"] == "seam" else "rollup"
        marks = "; ".join(["brief" if entry["kind"] == "brief" else word, *self.flags(entry)])
        return f"{self.state.store.short_id(entry['id'])} [{wording.who(entry)} | {day(entry['date'])} | {marks}]"

    def shelf(self, name: str, title: str, *, urgent: bool = False) -> Part:
        keys = self.state.newest(f"shelf/{name}", LOOKED_AT)
        total = handshake_layout.count(self.state, name)
        return Part(name, title, keys, self.line, fetch=f"handoff show {name}", total=total, urgent=urgent)


def parts(reading: Reading) -> list[Part]:
    state = reading.state
    uncovered, total = state.newest(seams.UNCOVERED, LOOKED_AT), state.count(seams.UNCOVERED)
    resumed = [Stream(state, reading.resumed)] if reading.resumed else []
    return [
        *(part for stream in resumed for part in leading_parts(reading, stream)),
        _next_step(reading),
        reading.shelf("orders", "Standing orders", urgent=True),
        *(recorded_part(reading, stream) for stream in resumed),
        *_awaiting(reading),
        *(part for subject in SUBJECTS for part in import_module(f"projections.reports.{subject}").awaiting(reading)),
        _unfinished_sessions(reading),
        reading.shelf("contradictions", "Open contradictions", urgent=True),
        *_changes(reading),
        reading.shelf("gaps", "Gaps"),
        reading.shelf("awaiting", "Handoffs with no ACK"),
        Part("rollup", "Newest rollup", rollups.newest(state), reading.line, fetch="handoff show rollup"),
        Part("handoffs", "Handoffs not rolled up", uncovered, reading.line, fetch="handoff show index", total=total),
        _known(reading),
    ]


def to_check(reading: Reading, shown: list[str]) -> list[str]:
    """A few of the claims just shown that others made and nobody has lately verified."""
    if reading.reader in (None, OPERATOR):
        return []
    claims = [entry for entry in map(reading.state.get, shown) if entry and entry["kind"] == "claim"]
    doubtful = [
        entry["id"]
        for entry in claims
        if entry["author"] != reading.reader
        and not entries.is_discredited(entry)
        and entry.get("shelf")
        and (entry["level"] in ("reported", "partly") or reading.flags(entry))
    ]
    return doubtful[:_TO_CHECK]


def next_seam(reading: Reading) -> Record | None:
    """The handoff to act on: one offered to this reader, one that it has taken, one open to anyone, or the newest."""
    state, reader = reading.state, reading.reader
    if reading.resumed:
        return Stream(state, reading.resumed).seam
    offered = [seam for seam in handshake_layout.newest(state, "awaiting", LOOKED_AT) if _may_take(reading, seam)]
    working = [state[seam_id] for seam_id in state.newest(f"work/{reader}", LOOKED_AT)]
    # Imported handoffs tell of the time before the ledger's own, whenever they were imported.
    newest = sorted((state[key] for key in state.newest("seams", LOOKED_AT)), key=lambda seam: "importer" in seam)
    choices = ([s for s in offered if s["to"] == reader], working, offered, newest)
    return next((seam for choice in choices for seam in choice if seam["status"] == entries.LIVE), None)


def _may_take(reading: Reading, seam: Record) -> bool:
    own = seam["session"] is not None and seam["session"] == reading.session
    return (
        not own
        and not seam.get("ack")
        and not seam.get("complete")
        and seam["to"] in (None, project.ANYONE, reading.reader)
    )


def _ack_command(seam: Record) -> str:
    return f'handoff ack {seam["id"][:8]} --understood "…" --first-action "…"'


def _next_step(reading: Reading) -> Part:
    seam = next_seam(reading)

    def show(seam_id: str, words: int) -> Item:
        entry, body = reading.state[seam_id], reading.state.body(seam_id)
        lines = [f"  {clip(body.text('next'), words * 4) or 'none stated'}"]
        told = (("Goal", "goal"), ("Stopped at", "stopped"))
        lines += [f"  {title}: {clip(body.optional(name), words * 2)}" for title, name in told if body.optional(name)]
        lines.append(f"  From handoff {reading.label(entry)}")
        if brief := entry.get("brief"):
            lines.append(f"  Read its brief first: handoff show {brief[:8]}")
        already_theirs = entry["to"] is None and entry["author"] == reading.reader
        if reading.reader and _may_take(reading, entry) and not already_theirs:
            lines.append(f"  To take it: {_ack_command(entry)}")
        return Item("\n".join(lines), seam_id)

    owner = seams.next_owner(seam) if seam else None
    title = "Next step" if owner in (None, reading.reader, project.ANYONE) else f"Next step ({owner}'s)"
    keys = [seam["id"]] if seam else []
    return Part("next", title, keys, show, fetch=f"handoff show {keys[0][:8] if keys else ''}", urgent=True)


def _awaiting(reading: Reading) -> Iterator[Part]:
    state, reader = reading.state, reading.reader
    if reader is None:
        return

    def correction(entry_id: str, words: int) -> Item:
        entry = state[entry_id]
        counter = "".join(f" (by {other[:8]})" for other in entry.get("disputes", [])[:1])
        successor = f" → {entry['replaced_by'][:8]}" if entry.get("replaced_by") else ""
        return Item(reading.line(entry_id, words).text + counter + successor, entry_id)

    wrong = [key for key in state.newest(f"corrections/{reader}") if entries.is_discredited(state[key])]
    title = "You were told these, and they have since been contradicted or withdrawn"
    yield Part(
        "corrections", title, wrong[:LOOKED_AT], correction, fetch="handoff resume", total=len(wrong), urgent=True
    )

    def duty(key: str, words: int) -> Item:
        entry_id = key.removeprefix("own/")
        if why_lost := races.why_lost(state, entry_id):
            return Item(f"- your {state.event(entry_id).type} {entry_id[:8]} {why_lost}", key)
        seam, short = state[entry_id], entry_id[:8]
        if key == entry_id:
            return Item(f"{reading.line(entry_id, words).text} → handoff ack {short}", entry_id)
        if seam.get("ack"):
            return Item(f"- {seam['taker']} took your handoff {short} → handoff complete {short}", key)
        why = clip(state.body(seam["declined"][-1]).text("understood"), words)
        return Item(f"- {state.event(seam['declined'][-1]).actor} could not take your handoff {short}: {why}", key)

    waiting = handshake_layout.newest(state, "awaiting", LOOKED_AT)
    keys = [seam["id"] for seam in waiting if _may_take(reading, seam)]
    keys += [f"own/{seam['id']}" for seam in waiting if seam["author"] == reader and seam.get("declined")]
    keys += [f"own/{key}" for key in _newly_lost(reading, reader)]
    keys += [f"own/{key}" for key in state.newest(f"to-complete/{reader}", 3) if state[key]["status"] == entries.LIVE]
    yield Part("awaiting-you", "Awaiting you", keys, duty, fetch="handoff audit", urgent=True)


def _newly_lost(reading: Reading, reader: str) -> list[str]:
    """By what the reader had seen, not by position: a race is lost at an early position, and learnt of at a sync."""
    state = reading.state
    lost, last = races.losers_by(state, reader, 5), state.get(f"reader/{reader}")
    if not lost or not last:
        return lost
    then = at_events(state, [last["read"]])
    return [key for key in lost if not races.why_lost(then, key)]


def _unfinished_sessions(reading: Reading) -> Part:
    state = reading.state

    def show(key: str, words: int) -> Item:
        session = SESSIONS.of(state, key)
        goal = goal_of(state, session).text
        notes = reversed(session_records.newest_actions(state, key, 3))
        actions = [clip(state.body(note).text(), words // 3) for note in notes]
        told = [f"goal: {clip(goal, words // 2)}"] * bool(goal) + [f"last actions: {'; '.join(actions)}"] * bool(
            actions
        )
        ended = f", ended ({session['ended']['reason']})" if session["ended"] else ""
        when = f"last wrote {minute(session_records.last_wrote(state, key))}{ended}"
        return Item(f"- {key}, {when}: {'; '.join(told)} → handoff session show {key}", key)

    def has_news(key: str) -> bool:
        return bool(SESSIONS.of(state, key).get("goals") or session_records.count(state, key, "actions"))

    def is_carried_on(key: str) -> bool:
        return bool(SESSIONS.of(state, key).get("merged") or state.newest(f"successors/{key}", 1))

    ended = [key for key in state.newest(sessions.UNHANDED, LOOKED_AT) if not is_carried_on(key)]
    unfinished = [*state.newest(sessions.ACTIVE, LOOKED_AT), *ended]
    keys = [key for key in unfinished if has_news(key) and key != reading.resumed]
    # Beside the session of a beacon, others are only counted, so that their actions cannot be taken for its own.
    shown = [] if reading.resumed else keys[:5]
    fetch = "handoff session list" + " --all" * bool(ended)
    return Part("sessions", "Work not yet handed off", shown, show, fetch=fetch, total=len(keys))


def _changes(reading: Reading) -> Iterator[Part]:
    state = reading.state
    if since := reading.last_looked():
        recent = state.newest(entries.NEWS, LOOKED_AT, after=since)
        keys = [
            key
            for key in recent
            if state.event((state.newest(f"history/{key}", 1) or [key])[0]).actor != reading.reader
        ]
        counted = state.count(entries.NEWS, after=since, most=_MOST_CHANGES_COUNTED)
        total, at_least = len(keys) + counted - len(recent), counted == _MOST_CHANGES_COUNTED
        fetch = f"handoff diff {state[f'reader/{reading.reader}']['event'][:8]}"
        title = "Changed since you last looked"
        yield Part("changes", title, keys, reading.line, fetch=fetch, total=total, at_least=at_least)


def _known(reading: Reading) -> Part:
    state = reading.state
    recent = (state[key] for key in state.newest(entries.NEWS, 3 * LOOKED_AT))
    keys = [entry["id"] for entry in recent if entry.get("shelf") and entry["shelf"] not in handshake_layout.TOLD_APART]
    total = sum(
        handshake_layout.count(state, shelf)
        for shelf in state.oldest("shelves")
        if shelf not in handshake_layout.TOLD_APART
    )
    return Part("known", "Claims and decisions, newest first", keys, reading.line, fetch="handoff show", total=total)
