"""Which handoff gives a reader its next step, and what `resume` says of other branches and of code that has moved."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from projections.reports.resume_parts import LOOKED_AT, Item, Part, Reading
from projections.rules import entries, project, session_records
from projections.rules.entry_records import SEAMS, Seam
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.text import clip, day, plural
from projections.views import branches, handoffs, wording
from projections.views.sessions import Stream, goal_of

_BRANCHES_SHOWN = 5
_PASSED_OVER = 3
"""How many later handoffs supersede one that was offered or taken. Any other is superseded by the first."""


def next_seam(reading: Reading) -> Seam | None:
    """Pick the session's own handoff, else this branch's, else one offered to the reader by name or merged here."""
    state, checkout = reading.state, reading.checkout
    if reading.resumed:
        return Stream(state, reading.resumed).seam
    if own := reading.is_named and reading.session and own_seam(state, reading.session, checkout):
        return own
    recorded = _handoffs(state, checkout.recorded_here()) if checkout else []
    known = [*recorded, *listed(state, "shelf/awaiting"), *listed(state, f"work/{reading.reader}")]
    known += [*listed(state, "seams"), *listed(state, f"work/imported/{reading.reader}")]
    here = [seam for seam in known if reading.is_here(seam)]
    if not any(seam["status"] == entries.LIVE and _is_this_branchs(reading, seam) for seam in here):
        known += _handoffs(state, checkout.latest_of_each_branch()) if checkout else []
        here += [seam for seam in known if _is_offered(reading, seam)] or _merged(reading, known)
    return _most_pressing(reading, here)


def own_seam(state: State, session: str, checkout: branches.Checkout | None) -> Seam | None:
    """The newest handoff that a session wrote or took, unless another session has taken it since."""
    record = SESSIONS.get(state, session)
    if record is None:
        return None
    working = (seam.get("ack", "") for seam in listed(state, f"work/{record['actor']}"))
    acks = [*filter(None, working), *(checkout.acks_of(session) if checkout else ())]
    taken = [key for key in acks if _session_of(state, key) == session and _handoffs(state, [key])]
    written = [key for key in [record.get("deliberate_seam")] if key]
    newest = max(_live(state, [*taken, *written]), key=lambda key: state.event(key).clock, default=None)
    seam = _handoffs(state, [newest])[0] if newest else None
    return None if seam and seam["id"] == newest and seam.get("ack") else seam


def listed(state: State, listing: str, limit: int = LOOKED_AT) -> list[Seam]:
    return [SEAMS.of(state, key) for key in state.newest(listing, limit)]


def may_take(reading: Reading, seam: Seam) -> bool:
    decliners = [reading.state.event(key).actor for key in seam.get("declined", ())]
    is_open = not seam.get("ack") and not seam.get("complete") and reading.reader not in decliners
    return is_open and not reading.is_own(seam["session"]) and seam["to"] in (None, project.ANYONE, reading.reader)


def offers(reading: Reading) -> list[Seam]:
    """The handoffs that await the reader: those open on this branch, and any that name it."""
    state, checkout = reading.state, reading.checkout
    quiet = _handoffs(state, [*checkout.recorded_here(), *checkout.latest_of_each_branch()]) if checkout else []
    waiting = {seam["id"]: seam for seam in [*listed(state, "shelf/awaiting"), *quiet]}.values()
    return [
        seam
        for seam in waiting
        if seam.get("shelf") == "awaiting" and may_take(reading, seam)
        if seam["to"] == reading.reader or reading.is_here(seam)
    ]


def superseded(reading: Reading) -> Callable[[str], bool]:
    """Return a test of whether an entry is a handoff that is finished, or that the work has gone past.

    Few handoffs are ever acknowledged or completed, so this goes by those of the sessions that began later.
    """
    return _superseded_among(reading.state, reading.is_here)


def unanswered(state: State) -> list[str]:
    """Return the offers that no `resume` on their own branch would count as superseded, oldest first."""

    def branch(seam: Seam) -> str:
        return branches.place(state, seam["id"]) if branches.is_placed(state, seam["id"]) else ""

    @cache
    def test_for(place: str) -> Callable[[str], bool]:
        return _superseded_among(state, lambda other: not place or branch(other) in (place, ""))

    return [key for key in state.oldest("shelf/awaiting") if not test_for(branch(SEAMS.of(state, key)))(key)]


def _superseded_among(state: State, is_here: Callable[[Seam], bool]) -> Callable[[str], bool]:
    newest = [seam for seam in listed(state, "seams") if not seam.get("automatic") and is_here(seam)]
    began = {
        seam["id"]: state.event(SESSIONS.of(state, seam["session"])["first"] if seam["session"] else seam["id"]).clock
        for seam in newest
    }

    def is_superseded(key: str) -> bool:
        if (seam := SEAMS.get(state, key)) is None:
            return False
        if seam.get("complete") or seam.get("shelf") not in ("awaiting", "under-way"):
            return True
        since = state.event(seam.get("ack", key)).clock
        later = [other for other in newest if began[other["id"]] > since]
        if seam["to"] not in (None, project.ANYONE) and not seam.get("ack"):  # it waits for an agent that is away
            later = [other for other in later if seam["to"] in (other["author"], other["to"])]
        return len(later) >= (_PASSED_OVER if seam["to"] or seam.get("ack") else 1)

    return is_superseded


def moved(reading: Reading, seam: Seam) -> list[str]:
    """Say which commits have been made since a handoff."""
    if not (reading.checkout and (commit := _commit_of(reading.state, seam))):
        return []
    distance = reading.checkout.distance(commit, seam["id"])
    told = branches.tell_distance(distance, commit, "this handoff")
    newest, more = (distance.newest, distance.new - len(distance.newest)) if distance else ([], 0)
    lines = [f"  {told[0].upper()}{told[1:]}{':' if newest else '.'}"] if told else []
    lines += [f"    {key[:8]} [{clip(author, 4)}] {clip(subject, 14)}" for key, author, subject in newest]
    return lines + [f"    and {more} more"] * bool(more)


def facts(reading: Reading, seam: Seam | None, shown: list[str]) -> dict[str, Any]:
    """The keys of `resume --json` that are about git."""
    checkout, state = reading.checkout, reading.state

    def since(commit: str, handoff: str | None = None) -> dict[str, Any] | None:
        distance = checkout.distance(commit, handoff) if checkout and commit else None
        if distance is None:
            return None
        newest = [dict(zip(("commit", "author", "subject"), one, strict=True)) for one in distance.newest]
        counts = {"commits": distance.new, "missing": distance.missing, "rewritten": distance.is_rewritten}
        return {"from": commit, **counts} | ({"newest": newest} if handoff else {})

    step = seam and {
        "id": seam["id"],
        "branch": state.body(seam["id"]).optional("branch") or None,
        "standing": checkout and checkout.standing(seam["id"]),
        "since": since(_commit_of(state, seam), seam["id"]),
    }
    runs = {key: since(commit) for key in shown if checkout and (commit := reading.run_commit(key))}
    return {"branch": (checkout and checkout.branch) or None, "next": step, "runs": runs}


def other_branches(reading: Reading, step: Seam | None, sessions: list[str]) -> Part:
    """List each other branch once, with its last handoff and those of `sessions` that are at work on it."""
    state, checkout = reading.state, reading.checkout
    work: dict[str, list[str]] = {}
    for key in sessions:
        work.setdefault(branches.place(state, session_place(state, key) or ""), []).append(key)
    last: dict[str, Seam] = {}
    ranks: dict[str, int] = {}
    latest = checkout.latest_of_each_branch() if checkout else []
    for key, seam in ((event, found) for event in latest for found in _handoffs(state, [event])):
        branch = state.body(key).optional("branch")
        if not checkout or seam["status"] != entries.LIVE:
            continue
        if seam == step or reading.is_here(seam) or _is_offered(reading, seam):
            continue
        exists, name = checkout.exists(branch), branches.place(state, key)
        if exists or not (seam.get("complete") or seam.get("rolled_up_into")):
            # A branch with no step of its own most likely wants the trunk's. One that is gone matters least.
            last[name], ranks[name] = seam, 0 if not step and checkout.is_trunk(branch) else 1 if exists else 2
    names = sorted({**work, **last}, key=lambda name: ranks.get(name, 1))

    def show(name: str, words: int) -> Item:
        told, seam = [], last.get(name)
        if seam:
            body = state.body(seam["id"])
            said = f"{clip(body.text('goal'), words // 5)}. Its next step: {clip(body.text('next'), words // 3)}"
            told.append(f"{seam['id'][:8]} [{wording.who(seam)} | {day(seam['date'])}] {said}")
        for key in work.get(name, [])[:1]:
            goal = clip(goal_of(state, SESSIONS.of(state, key)).text, words // 5)
            more = f" and {plural(len(work[name]) - 1, 'other')}" if work[name][1:] else ""
            told.append(f"not yet handed off: session {key}{goal and f' ({goal})'}{more}")
        where = reading.whereabouts(seam["id"]) if seam and branches.place(state, seam["id"]) == name else name
        return Item(f"- {where}: {'; '.join(told)}", seam and seam["id"])

    fetch = "handoff log --type seam" if last else "handoff session list"
    return Part("branches", "Work on other branches", names[:_BRANCHES_SHOWN], show, fetch=fetch, total=len(names))


def session_place(state: State, key: str) -> str | None:
    """The newest event that says where in git a session was."""
    events = session_records.git_events(state, SESSIONS.of(state, key))
    return next((event for event in reversed(events) if branches.is_placed(state, event)), None)


def _most_pressing(reading: Reading, found: list[Seam]) -> Seam | None:
    """Pick one offered to this reader, one that it is working on, one open to anyone, or the newest."""
    state = reading.state
    live = [seam for seam in {seam["id"]: seam for seam in found}.values() if seam["status"] == entries.LIVE]
    if any(branches.is_placed(state, seam["id"]) for seam in live):  # they come from several lists
        live.sort(key=lambda seam: -state.event(seam["id"]).clock)
    waiting, is_superseded = _those_on(state, "shelf/awaiting", live), superseded(reading)
    offered = [seam for seam in waiting if may_take(reading, seam) and not is_superseded(seam["id"])]
    offered_by_name = [seam for seam in offered if seam["to"] == reading.reader]
    # An imported handoff counts as older than the ledger's own, whenever it was imported.
    deliberate = sorted(_those_on(state, "seams", live), key=lambda seam: "importer" in seam)
    automatic = [seam for seam in live if seam.get("automatic")]
    newest = next(iter([*deliberate, *automatic]), None)
    if newest and handoffs.stage(state, newest) == "done":  # and older ones are no nearer to the present
        since = state.event(newest["id"]).clock
        newest = next((seam for seam in automatic if state.event(seam["id"]).clock > since), None)
    return next(iter([*offered_by_name, *_in_hand(reading, live, deliberate), *offered]), newest)


def _in_hand(reading: Reading, live: list[Seam], deliberate: list[Seam]) -> list[Seam]:
    """Those of the `live` handoffs that the reader is working on."""
    state, reader = reading.state, reading.reader
    working = _those_on(state, f"work/{reader}", live) or _left_on_this_branch(reading, live)
    working = [seam for seam in working if not _is_overtaken(reading, seam, deliberate)]
    if not working and deliberate and "importer" in deliberate[0]:  # as when a new ledger has carried them all over
        return [seam for seam in _those_on(state, f"work/imported/{reader}", live) if not seam.get("ack")]
    return working


def _left_on_this_branch(reading: Reading, live: list[Seam]) -> list[Seam]:
    """The step that the reader last left for itself here, which its handoff on another branch took off its list."""
    reader = reading.reader
    its_own = (seam for seam in live if reader in (seam["author"], seam.get("taker")) and not seam.get("automatic"))
    last = next(its_own, None)
    if last is None or last.get("ack") or last.get("worker") not in (reader, f"imported/{reader}"):
        return []
    return [last] if branches.is_placed(reading.state, last["id"]) else []


def _those_on(state: State, listing: str, among: list[Seam]) -> list[Seam]:
    """Those of some handoffs that are on one of the state's lists, with the list's newest first."""
    ranks = {key: rank for rank, key in enumerate(state.newest(listing, LOOKED_AT))}
    members = (seam for seam in among if seam["id"] in ranks or state.has(listing, seam["id"]))
    return sorted(members, key=lambda seam: ranks.get(seam["id"], LOOKED_AT))


def _is_overtaken(reading: Reading, own: Seam, newest: list[Seam]) -> bool:
    """Whether someone has carried this branch on since the reader left a handoff that named nobody."""
    state = reading.state
    if own.get("ack") or not branches.is_placed(state, own["id"]):
        return False
    later = (seam for seam in newest if state.event(seam["id"]).clock > state.event(own["id"]).clock)
    return any(branches.is_placed(state, seam["id"]) and _is_free(reading, seam) for seam in later)


def _is_free(reading: Reading, seam: Seam) -> bool:
    """Whether a handoff is neither offered to another agent nor taken by one."""
    return seam["to"] in (None, project.ANYONE, reading.reader) and seam.get("taker") in (None, reading.reader)


def _merged(reading: Reading, known: list[Seam]) -> list[Seam]:
    """The newest of the branches' last handoffs whose work is here: merged, or there when this branch was cut."""
    state, checkout, last = reading.state, reading.checkout, dict[str, Seam]()
    for seam in sorted(known, key=lambda seam: (not seam.get("automatic"), state.event(seam["id"]).clock)):
        if seam["status"] == entries.LIVE:
            last[branches.place(state, seam["id"])] = seam
    newest = sorted(last.values(), key=lambda seam: -state.event(seam["id"]).clock)
    for seam in newest:
        standing = checkout and checkout.standing(seam["id"])
        if standing == "merged" or (standing == "inherited" and _is_free(reading, seam)):
            return [seam]
    return []


def _is_this_branchs(reading: Reading, seam: Seam) -> bool:
    return any(key and branches.is_placed(reading.state, key) for key in (seam["id"], seam.get("ack")))


def _is_offered(reading: Reading, seam: Seam) -> bool:
    is_named = reading.reader is not None and seam["to"] == reading.reader
    return is_named and seam["status"] == entries.LIVE and may_take(reading, seam)


def _handoffs(state: State, events: Iterable[str]) -> list[Seam]:
    """The handoffs that some events are, or took. An event that had no effect gives none."""
    found = []
    for key in events:
        seam = SEAMS.get(state, key) or SEAMS.get(state, str(state.event(key).refs.get("target")))
        if seam and key in (seam["id"], seam.get("ack")):
            found.append(seam)
    return found


def _live(state: State, events: list[str]) -> list[str]:
    return [key for key in events if any(seam["status"] == entries.LIVE for seam in _handoffs(state, [key]))]


def _session_of(state: State, event_id: str) -> str:
    event = state.event(event_id)
    return f"{event.actor}/{event.session}"


def _commit_of(state: State, seam: Seam) -> str:
    return state.body(seam["id"]).optional("commit") if branches.is_placed(state, seam["id"]) else ""
