"""`resume`: what a reader with no memory needs, most pressing first, within a budget."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ledger.format.events import OPERATOR
from projections.history import at_events, position_of
from projections.reports import (
    races,
    resume_attention,
    resume_branches,
    resume_relevant,
    resume_rollup,
    resume_unhanded,
    sessions,
    tasks,
)
from projections.reports.attention import Finding, Look, needs_attention
from projections.reports.resume_branches import listed, may_take
from projections.reports.resume_parts import LOOKED_AT, Item, Part, Reading, fit
from projections.rules import entries, handshake_layout, project, reads, rollups, seams
from projections.rules.entry_records import CLAIMS, DECISIONS, ENTRIES, MESSAGES, SEAMS, Entry, Seam
from projections.rules.overruling import OVERRULED, untold
from projections.state.state import State
from projections.text import clip, count_tokens, day, minute
from projections.views import branches, overruling, wording
from projections.views.handoffs import stage
from projections.views.reads import last_resume
from projections.views.sessions import Stream

if TYPE_CHECKING:
    from projections.reports.said import Flag

_TO_CHECK = 3
_MOST_CHANGES_COUNTED = 10_000
_NEWEST_POSTS = 20
_WORDS_FOR_COMMITS = 16
_FEW = 15
_SAMPLED = 3
_AMPLE = 4000
"""A reader who asks for this many tokens also gets as many of the newest entries as fit."""


def compose(
    reading: Reading,
    budget: int,
    unhanded: Sequence[resume_unhanded.Unhanded],
    sources: resume_relevant.Sources,
    about: str | None,
    personal: Sequence[Part],
) -> dict[str, Any]:
    """Return the `text` that fits in `budget` tokens, with the entries `shown` in it and what each part left out."""
    state, step = reading.state, resume_branches.next_seam(reading)
    flags = reading.judge.recent(reading.now) if reading.judge else []
    overstated = _overstated(flags)
    relevant = resume_relevant.part(reading, step, about, sources, budget)
    mine = (
        needs_attention(Look(state, reading.now, reading.pins_changed, reader=reading.reader)) if reading.reader else []
    )
    parts = _parts(reading, step, mine, resume_unhanded.part(reading, unhanded, budget), overstated, relevant, budget)
    resume_attention.add(parts, mine)
    after_orders = [part.name for part in parts].index("orders") + 1
    parts[after_orders:after_orders] = personal
    title = f"{clip(project.about(state, 'name')[0], 6)}, as of {minute(reading.now)} UTC."
    title += f" You are {reading.reader}." if reading.reader else ""
    due = rollups.due(state)
    closing = [f"A rollup is due ({due}): handoff rollup"] if due else []
    if project.previewed_writes(state):
        closing.append(f"What is {wording.WAITING} shows only on this machine. For the operator: handoff status")
    ask = 'Reading is an audit. Check {}, then: handoff confirm ID --evidence "…" or handoff contradict ID "…"'
    roomy = budget >= 600
    frame = [title, *closing, ask.format("0" * 30)] if roomy else []
    command = "handoff resume -" if reading.resumed else "handoff resume"
    blocks = fit(parts, budget - count_tokens("\n\n".join(frame) + "\n\n"), command)
    if overstated.items:
        blocks = _without_repeated_flags(blocks, parts, overstated, flags)
    ids = dict.fromkeys(item.id for part in parts for item in part.items)
    shown = [key for key in ids if key and ENTRIES.get(state, key)]
    to_check = _to_check(reading, shown) if roomy else []
    if to_check:
        closing.insert(0, ask.format(", ".join(key[:8] for key in to_check)))
    blocks = blocks or ['Nothing is recorded yet. Start with: handoff claim "FACT"']
    text = "\n\n".join([*blocks, "\n".join([*closing, title])] if roomy else blocks)
    return {
        "agent": reading.reader,
        "session": reading.resumed,
        "text": text,
        "tokens": count_tokens(text),
        "budget": budget,
        "shown": shown,
        "check": to_check,
        "attention": mine,
        **resume_branches.facts(reading, step, shown),
        "parts": {
            part.name: {
                "items": [item._asdict() for item in part.items],
                "left_out": part.left_out,
                "fetch": part.fetch,
            }
            for part in parts
            if part.total or (part.name == "handoffs" and state.count(seams.UNCOVERED))  # even if all are told above
        },
    }


def _parts(
    reading: Reading,
    step: Seam | None,
    mine: list[Finding],
    unhanded: Part,
    overstated: Part,
    relevant: Part,
    budget: int,
) -> list[Part]:
    state = reading.state
    is_superseded = resume_branches.superseded(reading)
    resumed = [Stream(state, reading.resumed)] if reading.resumed else []
    unfinished, unfinished_elsewhere = sessions.unfinished_part(reading)
    others = resume_branches.other_branches(reading, step, unfinished_elsewhere)
    unanswered, handoffs = _handoffs(reading, step, is_superseded)
    return [
        *(part for stream in resumed for part in sessions.leading_parts(reading, stream)),
        _next_step(reading, step) if step or reading.resumed or not others.total else _no_step(reading),
        reading.shelf("orders", "Standing orders", urgent=True),
        *(sessions.recorded_part(reading, stream) for stream in resumed),
        *_overruled(reading, mine),
        *_awaiting(reading, mine, is_superseded),
        *_messages(reading, mine),
        *tasks.awaiting(reading),
        unhanded,
        unfinished,
        overstated,
        reading.shelf("contradictions", "Open contradictions", urgent=True),
        relevant,
        *_changes(reading, is_superseded, budget),
        reading.shelf("gaps", "Gaps"),
        unanswered,
        others,
        resume_rollup.part(reading, step),
        handoffs,
        _known(reading, budget),
    ]


def _handoffs(reading: Reading, step: Seam | None, is_superseded: Callable[[str], bool]) -> tuple[Part, Part]:
    """Return the open offers, and the other handoffs that are under way. The second part counts all the rest."""
    state = reading.state
    offers = reading.without_other_branches(reading.shelf("awaiting", "Handoffs with no ACK"), "shelf/awaiting")
    offers.keys = [key for key in offers.keys if not is_superseded(key)]
    keys, total = state.newest(seams.UNCOVERED, LOOKED_AT), state.count(seams.UNCOVERED)
    rest = Part("handoffs", "Other handoffs under way", keys, reading.line, "handoff show index", total)
    reading.without_other_branches(rest, seams.UNCOVERED)
    told = {*offers.keys, step["id"] if step else ""}
    rest.total -= len(told.intersection(rest.keys))
    rest.keys = [key for key in rest.keys if key not in told and not is_superseded(key)]
    if not rest.keys:
        rest.title = "Finished or superseded handoffs"
    if rest.total > len(rest.keys) and (passed_over := offers.total - len(offers.keys)):
        offers.total -= passed_over
        rest.fetch += f"; {passed_over} with no ACK: {offers.fetch}"
    return offers, rest


def _to_check(reading: Reading, shown: list[str]) -> list[str]:
    """Pick a few of the claims just shown that others made and nobody has lately verified."""
    if reading.reader in (None, OPERATOR):
        return []
    claims = filter(None, (CLAIMS.get(reading.state, key) for key in shown))
    doubtful = [
        entry["id"]
        for entry in claims
        if entry["author"] != reading.reader
        and not entries.is_discredited(entry)
        and entry.get("shelf")
        and not isinstance(reading.pins_changed(entry["id"]), branches.Elsewhere)
        and (entry["level"] in ("reported", "partly") or reading.flags(entry))
    ]
    return doubtful[:_TO_CHECK]


def _no_step(reading: Reading) -> Part:
    branch = clip(reading.checkout.branch, 8) if reading.checkout else ""
    told = f"  None: branch {branch} has no handoff yet." if branch else "  None: HEAD is detached, on no branch."
    return Part("no-next", "Next step", ["none"], lambda key, words: Item(told), "handoff show index", urgent=True)


def _next_step(reading: Reading, seam: Seam | None) -> Part:
    def show(seam_id: str, words: int) -> Item:
        entry, body = SEAMS.of(reading.state, seam_id), reading.state.body(seam_id)
        lines = [f"  {clip(body.text('next'), words * 4) or 'none stated'}"]
        told = {"Goal": clip(body.optional("goal"), words * 2), "Stopped at": clip(body.optional("stopped"), words * 2)}
        if entry.get("automatic"):
            told["Stopped at"] = resume_unhanded.stopped_at(reading.state, entry, words * 2)
        lines += [f"  {title}: {text}" for title, text in told.items() if text]
        lines.append(f"  From handoff {reading.label(entry, with_branch=False)}")  # the title names it
        since = resume_branches.moved(reading, entry)
        lines += since if words >= _WORDS_FOR_COMMITS else [line.rstrip(":") for line in since[:1]]
        if brief := entry.get("brief"):
            lines.append(f"  Read its brief first: handoff show {brief[:8]}")
        already_theirs = entry["to"] is None and entry["author"] == reading.reader
        if reading.reader and may_take(reading, entry) and not already_theirs:
            lines.append(f"  To take it: {wording.ack_command(seam_id)}")
        return Item("\n".join(lines), seam_id)

    owner = seams.next_owner(seam) if seam else None
    whose = [] if owner in (None, reading.reader, project.ANYONE) else [f"{owner}'s"]
    whose += [f"from {where}"] if seam and (where := reading.whereabouts(seam["id"])) else []
    title = f"Next step ({', '.join(whose)})" if whose else "Next step"
    keys = [seam["id"]] if seam else []
    return Part("next", title, keys, show, fetch=f"handoff show {keys[0][:8] if keys else ''}", urgent=True)


def _overstated(flags: "Sequence[Flag]") -> Part:
    def show(key: str, words: int) -> Item:
        return Item(f"- {flags[int(key)].tell(words // 4)}")

    keys = [*map(str, range(len(flags)))]
    return Part("overstated", "Said, but not borne out", keys, show, fetch="handoff audit", urgent=True)


def _without_repeated_flags(blocks: list[str], parts: list[Part], own: Part, flags: "Sequence[Flag]") -> list[str]:
    """Drop the flags that a handoff or a claim already shows. Which those are is known only once they have been cut."""
    others, before = [item.text for part in parts if part is not own for item in part.items], "\n".join(own.lines())
    own.items = [item for item, flag in zip(own.items, flags, strict=False) if not any(map(flag.is_in, others))]
    return list(filter(None, ("\n".join(own.lines()) if block == before else block for block in blocks)))


def _ids(mine: list[Finding], topic: str) -> list[str]:
    return [one["id"] for one in mine if one["topic"] == topic and one["id"]]


def _overruled(reading: Reading, mine: list[Finding]) -> Iterator[Part]:
    """Yield what others did to the reader's sessions and tasks. The operator is told of every agent's."""
    state, reader = reading.state, reading.reader
    if reader is None:
        return
    keys = _ids(mine, "overruled") if reader == OPERATOR else state.oldest(untold(reader))
    if reading.session:  # another session of the same agent may have been shown these already
        keys += [key for key in overruling.since_last_write(state, reading.session) if OVERRULED.get(state, key)]

    def show(event_id: str, words: int) -> Item:
        return Item(f"- {overruling.tell(state, event_id, reader)}", event_id)

    title = "Done to an agent's work by another" if reader == OPERATOR else "Done to your work by others"
    yield Part("overruled", title, list(dict.fromkeys(keys)), show, fetch="handoff resume", urgent=True)


def _awaiting(reading: Reading, mine: list[Finding], is_superseded: Callable[[str], bool]) -> Iterator[Part]:
    state, reader = reading.state, reading.reader
    if reader is None:
        return

    def correction(entry_id: str, words: int) -> Item:
        entry = ENTRIES.of(state, entry_id)
        counter = "".join(f" (by {other[:8]})" for other in entry.get("disputes", [])[:1])
        successor = f" → {entry['replaced_by'][:8]}" if entry.get("replaced_by") else ""
        return Item(reading.line(entry_id, words).text + counter + successor, entry_id)

    wrong = [key for key in state.newest(f"corrections/{reader}") if entries.is_discredited(ENTRIES.of(state, key))]
    title = "You were told these, and they have since been contradicted or withdrawn"
    yield Part(
        "corrections", title, wrong[:LOOKED_AT], correction, fetch="handoff resume", total=len(wrong), urgent=True
    )

    def duty(key: str, words: int) -> Item:
        entry_id = key.removeprefix("own/")
        if why_lost := races.why_lost(state, entry_id):
            return Item(f"- your {state.event(entry_id).type} {entry_id[:8]} {why_lost}", key)
        seam, short = SEAMS.of(state, entry_id), entry_id[:8]
        if key == entry_id:
            return Item(f"{reading.line(entry_id, words).text} → {wording.ack_command(entry_id)}", entry_id)
        is_apart = branches.is_placed(state, entry_id) and not reading.is_here(seam)
        on = f" on {branches.place(state, entry_id)}" if is_apart else ""
        if seam.get("ack"):
            return Item(f"- {seam['taker']} took your handoff {short}{on} → handoff complete {short}", key)
        why = clip(state.body(seam["declined"][-1]).text("understood"), words)
        decliner = state.event(seam["declined"][-1]).actor
        command = next(one["command"] for one in mine if one["id"] == entry_id)
        return Item(f"- {decliner} could not take your handoff {short}{on}: {why} → {command}", key)

    keys = [seam["id"] for seam in resume_branches.offers(reading) if not is_superseded(seam["id"])]
    keys += [f"own/{key}" for key in reversed(_ids(mine, "declined"))]
    keys += [f"own/{key}" for key in _newly_lost(reading, reader)]
    keys += [f"own/{seam['id']}" for seam in listed(state, f"to-complete/{reader}", 3) if stage(state, seam) == "taken"]
    yield Part("awaiting-you", "Awaiting you", keys, duty, fetch="handoff audit", urgent=True)


def _newly_lost(reading: Reading, reader: str) -> list[str]:
    """Return the reader's events that have lost a race since its last read.

    Positions cannot tell, since a sync can reveal a loss at an early position. So this asks the state of that read.
    """
    state = reading.state
    lost, last = races.losers_by(state, reader, 5), last_resume(state, reader)
    if not lost or not last:
        return lost
    then = at_events(state, [last["read"]])
    return [key for key in lost if not races.why_lost(then, key)]


def _changes(reading: Reading, is_superseded: Callable[[str], bool], budget: int) -> Iterator[Part]:
    state = reading.state
    if last_read := reading.reader and last_resume(state, reading.reader):
        since = position_of(state, last_read["event"])
        recent = state.newest(entries.NEWS, LOOKED_AT, after=since)
        keys = [key for key in recent if state.event(entries.last_change(state, key)).actor != reading.reader]
        counted = state.count(entries.NEWS, after=since, most=_MOST_CHANGES_COUNTED)
        total, or_more = len(keys) + counted - len(recent), "+" * (counted == _MOST_CHANGES_COUNTED)
        fetch = f"handoff diff {last_read['event'][:8]}"
        title = "Changed since you last looked"
        part = reading.without_other_branches(Part("changes", title, keys, reading.line, fetch, total, or_more=or_more))
        part.keys = _sample(state, [key for key in part.keys if not is_superseded(key)], budget)
        yield part


def _known(reading: Reading, budget: int) -> Part:
    state = reading.state
    recent = (ENTRIES.of(state, key) for key in state.newest(entries.NEWS, 3 * LOOKED_AT))
    shelves = set(state.oldest("shelves")).difference(handshake_layout.TOLD_APART)
    keys = [entry["id"] for entry in recent if entry.get("shelf") in shelves]
    keys = _sample(state, list(dict.fromkeys([*keys, *state.newest("shelf/decisions", LOOKED_AT)])), budget)
    total = sum(handshake_layout.count(state, shelf) for shelf in shelves)
    return Part("known", "Claims and decisions, newest first", keys, reading.line, fetch="handoff show", total=total)


def _sample(state: State, keys: list[str], budget: int) -> list[str]:
    """Keep a short list whole, and of a long one only the first few. Decisions come first, and are counted apart."""
    decisions = [key for key in keys if DECISIONS.get(state, key)]
    kinds = decisions, [key for key in keys if key not in decisions]
    return [key for kind in kinds for key in (kind if len(kind) <= _FEW or budget >= _AMPLE else kind[:_SAMPLED])]


def _messages(reading: Reading, mine: list[Finding]) -> Iterator[Part]:
    """Yield the messages that the reader has not answered, and the briefs and replies that are new to it."""
    state, reader = reading.state, reading.reader

    def opening(post: Entry, remark: str) -> str:
        return f"- {post['id'][:8]} [{post['author']} | {day(post['date'])} | {remark}]"

    def message(message_id: str, words: int) -> Item:
        entry, body, refs = MESSAGES.of(state, message_id), state.body(message_id), state.event(message_id).refs
        text = f"{opening(entry, 'unanswered')} {clip(body.text(), 2 * words)}"
        if template := refs.get("template"):
            named = [claim[:8] for claim in refs.get("claims", ())] + body.texts("notes")
            text += f"\n  {wording.INSTRUCTIONS[template]} {clip(', '.join(named), words)}\n "
        return Item(f"{text} → {wording.reply_command(message_id, template)}", message_id)

    def reply(reply_id: str, words: int) -> Item:
        entry, answered = ENTRIES.of(state, reply_id), state.event(reply_id).refs["target"]
        text = clip(state.body(reply_id).text(), words)
        whose = "your " * (ENTRIES.of(state, answered)["author"] == reader)
        return Item(f"{opening(entry, f'to {whose}{answered[:8]}')} {text}", reply_id)

    direct = _ids(mine, "question")[::-1]
    recent = state.newest(f"inbox/{project.ANYONE}", LOOKED_AT)
    keys = direct + [key for key in recent if not reading.is_own(MESSAGES.of(state, key)["session"])]
    total = len(keys) + state.count(f"inbox/{reader}") - len(direct)
    yield Part(
        "messages", "Messages for you", keys, message, fetch="handoff log --type message", total=total, urgent=True
    )
    if reader is None:
        return

    def unseen(*lists: str) -> list[str]:
        """Return what the reader has not been shown, which includes what an earlier, small budget left out."""
        listed = (key for name in lists for key in state.newest(name, _NEWEST_POSTS))
        return [key for key in listed if not reads.was_told(state, key, reader)]

    briefs = unseen(f"briefs/{reader}", f"briefs/{project.ANYONE}")
    briefs = [key for key in briefs if ENTRIES.of(state, key)["author"] != reader]
    yield Part("briefs", "Briefs for you", briefs, reading.line, fetch="handoff log --type brief")
    yield Part(
        "replies", "Replies in your threads", unseen(f"replies/{reader}"), reply, fetch="handoff log --type reply"
    )
