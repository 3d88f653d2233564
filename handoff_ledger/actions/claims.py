"""The handshake's entries: claims, decisions, gaps and orders, and checking, disputing and tidying them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from handoff_ledger.actions.evidence import DEFAULT_TIMEOUT, Files, Ids, Offer
from handoff_ledger.actions.typed_in import TypedInActions
from handoff_ledger.core import View
from handoff_ledger.results import Id, Json, Recorded, one_or_more
from handoff_ledger.when import When
from ledger.errors import HandoffError, Refused
from ledger.format.events import OPERATOR
from projections.rules import entries, handshake_layout
from projections.rules.entry_records import CLAIMS, DECISIONS, ENTRIES, GAPS, Entry, Gap
from projections.views import wording

CLAIM_SECTIONS = {
    "manifold": ("active manifold", "active", "status", "state"),
    "primer": ("lx primer", "lx"),
    "genesis": ("genesis record", "milestone", "milestones"),
    "manifest": ("file manifest", "files"),
    "roster": ("ship state", "ship"),
    "protocol": ("handshake protocol",),
}
_COMPARED = 20
_LEAST_COVERAGE = 0.25
_OTHER_COMMANDS = {
    "order": 'order "TEXT"',
    "reason": 'decide "TEXT" --because "WHY"',
    "decision": 'decide "TEXT" --because "WHY"',
    "contradiction": 'contradict ID "TEXT"',
    "gap": 'gap "TEXT" --from SOURCE',
}


def section_named(given: str, owner: str | None) -> str | None:
    """Return a claim's section from any usual spelling of it, or None for the owner's own section."""
    words = " ".join(re.findall(r"[^\W_]+", given.lower()))
    own = " ".join(re.findall(r"[^\W_]+", owner or ""))
    for section, others in CLAIM_SECTIONS.items():
        if words == section or words in others:
            return section
    if words in ("own", "append", own, f"append {own}") and words:
        return None
    for word, command in _OTHER_COMMANDS.items():
        if word in words:
            raise Refused(f'Claims do not go in "{given[:40]}".', f"handoff {command}")
    raise Refused(
        f'"{given[:40]}" is not a section for this claim. An APPEND section is its owner\'s alone.',
        "use --section manifold, primer, genesis, manifest or roster, or leave it out for your own",
    )


class ClaimActions(TypedInActions):
    def claim(
        self,
        text: str,
        *,
        section: str | None = None,
        evidence: str | None = None,
        file: Files = (),
        run: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        based_on: Id | Sequence[Id] = (),
        replaces: Id | None = None,
        fills: Id | None = None,
    ) -> Recorded:
        """State a fact. It starts as reported, or as verified if `run` succeeds or a `file` is pinned.

        Outside a batch, the result's `similar` and a warning name any live claim that this one nearly repeats.
        """
        place = None if section is None else section_named(section, self._actor)
        if replaces is not None or fills is not None:
            with self._reading() as view:
                earlier = None if replaces is None else ENTRIES.get(view.state, self._resolve(view.state, replaces))
                if fills is not None:
                    _require_unfilled(GAPS.find(view.state, self._resolve(view.state, fills)), earlier)
            shelf = earlier.get("shelf") if earlier else None
            if section is None and shelf in CLAIM_SECTIONS and (shelf != "protocol" or self._actor == OPERATOR):
                place = shelf
        ids: Ids = {"based_on": one_or_more(based_on), "replaces": replaces, "fills": fills}
        offer = Offer(evidence, file, run, timeout)
        name_repeat = partial(self._name_repeat, text=text)
        return self._record_with_evidence("claim", {"text": text}, {"section": place}, ids, offer, then=name_repeat)

    def _name_repeat(self, recorded: Recorded, text: str) -> None:
        from projections.ranking.candidates import peek

        if self._transaction:
            return
        proposed = peek(str(self.layout.search_index), text, kinds=["claim"], limit=_COMPARED)
        if others := [one.id for one in proposed if one.id != recorded.id and one.coverage >= _LEAST_COVERAGE]:
            from projections.reports import repeats

            # The claim is recorded, and an error would say that it is not.
            with suppress(HandoffError), self._rereading() as state:
                new = CLAIMS.get(state, recorded.id)
                if new and (repeat := repeats.closest(state, new, others)):
                    recorded.similar = {"id": repeat.earlier["id"], "difference": repeat.likeness}
                    recorded.warnings.append(repeats.tell(state, new, repeat))

    def confirm(
        self,
        target: Id,
        *,
        evidence: str | None = None,
        file: Files = (),
        run: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
        partly: bool = False,
    ) -> Recorded:
        """As an agent, verify an entry against evidence. As the operator, confirm it, or a whole import.

        Given a rescue, it adopts the words that were typed into that file, as a claim of one's own. Given a task that
        was finished without its own check, the operator accepts it.
        """
        if task := self._task_named(target):
            if file or run is not None or partly:
                raise Refused("A task is accepted as it is, or reopened.", f"handoff confirm {task[:8]}")
            return self._accept_task(task, evidence)
        if self._is_rescue(target):
            return self._adopt(target, Offer(evidence, file, run, timeout), partly=partly)
        offer, kept_pins = Offer(evidence, file, run, timeout), self._others_pins(target) if file else ()
        refs = {"partly": True if partly else None}
        recorded = self._record_with_evidence("confirmation", {}, refs, {"target": target}, offer, kept_pins)
        with self._reading() as view:
            recorded.warnings += self._what_a_check_left(view, target, partly=partly)
        return recorded

    def _task_named(self, target: Id) -> str | None:
        with self._reading() as view:
            state = view.state
            if isinstance(target, str) and target.isascii() and target.lower().startswith("task-"):
                from projections.rules import tasks

                task = tasks.labelled(state, target.lower())
                if task is None or task.get("contested"):
                    raise Refused(f"{target[:20]} does not name one task.", "give the id from: handoff task list")
                return task["id"]
            event = state.event(self._resolve(state, target))
            return event.id if event.type == "task" else None

    def _accept_task(self, key: str, why: str | None) -> Recorded:
        from projections.rules import tasks
        from projections.views.tasks import is_accepted, unchecked

        with self._writing() as transaction:
            task = tasks.find(transaction.state, key)
            if not unchecked(transaction.state, task) or is_accepted(transaction.state, task):
                raise Refused(f"{task['label']} has no flag that waits to be accepted.", f"handoff show {key[:8]}")
            if self._actor != OPERATOR:
                remedy = f"ask the operator to run: handoff confirm {tasks.command_name(task)}"
                raise Refused("Only the operator can accept a task without its own check.", remedy)
            return self._record("dismissal", {"why": why}, {"target": tasks.outcome(task)}, in_session=False)

    def _others_pins(self, target: Id) -> list[Json]:
        """Return the unchanged pins of another's claim. A new pin that replaced them would hide a change to them."""
        with self._reading() as view:
            entry = ENTRIES.get(view.state, self._resolve(view.state, target))
            if not entry or entry["author"] == self._actor or self._pin_check(view)(entry["id"]) is not False:
                return []
            return [pin.fields for pin in wording.pins(view.state, entry)]

    def _what_a_check_left(self, view: View, target: Id, *, partly: bool) -> Iterator[str]:
        """Yield a warning for each way in which a confirmation left its entry in doubt."""
        from projections.reports.entries import pin_again
        from projections.rules import entries
        from projections.views import grounds

        state = view.state
        entry = ENTRIES.of(state, self._resolve(state, target))
        short = entry["id"][:8]
        if disputes := entry.get("disputes"):
            command = f"handoff resolve {disputes[0][:8]} --uphold claim"
            yield f"{short} stays contradicted until the operator resolves it: {command}"
        elif entry.get("failed"):
            if entry["failed"] != entries.last_change(state, entry["id"]):  # a new failure has its own warning
                remedy = f'handoff confirm {short} --run "COMMAND"'
                yield f"{short} stays flagged, since {grounds.failure(state, entry)}. To clear that: {remedy}"
        elif partly and entry["level"] != "partly":
            told = grounds.state_with_ground(state, entry)
            yield f'{short} stays {told}. If some of it is wrong: handoff contradict {short} "…"'
        if self._pin_check(view)(entry["id"]) is True:
            yield f"{short} stays stale, since its pinned file has changed. To pin it again: {pin_again(state, entry)}"

    def retract(self, target: Id, *, why: str | None = None) -> Recorded:
        """Withdraw one's own entry. Its text stays in history, and a contradiction of it stays open.

        Given a rescue, the operator dismisses the words that were typed into that file.
        """
        if self._is_rescue(target):
            return self._dismiss(target, why)
        return self._record("retraction", {"why": why}, ids={"target": target})

    def contradict(
        self,
        target: Id,
        text: str,
        *,
        evidence: str | None = None,
        file: Files = (),
        run: str | None = None,
        timeout: int = DEFAULT_TIMEOUT,
    ) -> Recorded:
        """Dispute anyone's entry. Both versions stay visible until the operator resolves it."""
        offer = Offer(evidence, file, run, timeout)
        return self._record_with_evidence("contradiction", {"text": text}, {}, {"target": target}, offer)

    def resolve(
        self, target: Id, *, uphold: Literal["claim", "contradiction", "neither"], note: str | None = None
    ) -> Recorded:
        """As the operator, settle a contradiction. An upheld claim is confirmed; any other is overturned."""
        return self._record("resolution", {"note": note}, {"uphold": uphold or ""}, ids={"target": target})

    def decide(
        self,
        text: str,
        *,
        because: str,
        rejected: Sequence[tuple[str, str]] = (),
        witnesses: Sequence[str] = (),
        replaces: Id | None = None,
    ) -> Recorded:
        """Record a decision with its reason. Each of `rejected` is an alternative and why it lost."""
        body = {
            "text": text,
            "because": because,
            "rejected": [{"alternative": alternative, "why": why} for alternative, why in rejected],
            "witnesses": one_or_more(witnesses),
        }
        with self._writing() as transaction:
            old = DECISIONS.get(transaction.state, self._resolve(transaction.state, replaces)) if replaces else None
            if old is None or self._actor != OPERATOR or (old["author"] or old["importer"]) == OPERATOR:
                return self._record("decision", body, ids={"replaces": replaces})
            recorded = self._record("decision", body)
            if not recorded.repeated:
                transaction.record(OPERATOR, "replacement", {}, {"target": old["id"], "by": recorded.id})
            return recorded

    def gap(self, text: str, *, source: str) -> Recorded:
        """Say what is missing and where it could be recovered from. It stands until a claim fills it."""
        return self._record("gap", {"text": text, "source": source})

    def order(self, text: str, *, replaces: Id | None = None) -> Recorded:
        """As the operator, give a standing order. `retract` withdraws it."""
        return self._record("order", {"text": text}, ids={"replaces": replaces})

    def move(self, target: Id, section: str, *, why: str | None = None) -> Recorded:
        """Move a claim to a section, or with "own" back to its author's."""
        with self._reading() as view:
            entry = ENTRIES.get(view.state, self._resolve(view.state, target))
        place = section_named(section, entry["author"] if entry else None)
        return self._record("move", {"why": why}, {"section": place}, ids={"target": target})

    def merge(self, keep: Id, duplicates: Id | Sequence[Id], *, why: str | None = None) -> Recorded:
        """Take duplicates out of the handshake in favour of one entry. They stay in history."""
        targets = one_or_more(duplicates)
        return self._record("merge", {"why": why}, ids={"into": keep, "targets": targets})

    def prune(self, targets: Id | Sequence[Id], *, why: str | None = None) -> Recorded:
        """Take entries out of the handshake. They stay in history."""
        return self._record("prune", {"why": why}, ids={"targets": one_or_more(targets)})

    def sections(self, *, at: When | Id | None = None) -> list[Json]:
        """Each part of the handshake that holds entries: its `name` for `show`, its `section`, and its `entries`."""
        with self._reading(at) as view:
            counts = {name: handshake_layout.count(view.state, name) for name in view.state.oldest("shelves")}
        return [
            {"name": name, "section": handshake_layout.section_of(name), "entries": n}
            for name, n in counts.items()
            if n
        ]


def _require_unfilled(gap: Gap, replaced: Entry | None) -> None:
    """Refuse to fill a gap twice. This is not a rule of replay, since two machines may each fill it before a sync."""
    filler = gap.get("filled_by")
    if filler is None:
        entries.require_live(gap)
    elif replaced is None or filler != replaced["id"]:
        raise Refused(
            f"Gap {gap['id'][:8]} is already filled, by {filler[:8]}.",
            f'leave out --fills; or, if that claim is wrong: handoff contradict {filler[:8]} "what you found"',
        )
