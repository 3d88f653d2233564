"""Sends a remote every event that it lacks, whoever wrote it, since an event is of no use without its ancestors."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from ledger.errors import Broken, Refused
from ledger.remotes.interface import Erasure, Outgoing, Push, Remote, chain_of, is_oversize, side_strand
from ledger.store.erasure import ever_redacted, redacted
from ledger.sync.comparing import Comparison, Holdings, Side

_TELL_EVERY = 500


class PlannedPush(NamedTuple):
    strand: str
    side: Side
    start: int

    @property
    def events(self) -> int:
        return self.side.checkpoint.size - self.start


def plan(held: Holdings, seen: Comparison, *, everything: bool = False) -> list[PlannedPush]:
    """List what to send, oldest tip first, so that an interrupted push leaves as many usable events as it can."""
    strands: dict[str, list[str]] = {}
    for strand in (*seen.level, *seen.behind, *seen.unknown):
        strands.setdefault(chain_of(strand), []).append(strand)
    due = []
    for chain, sides in held.sides.items():
        free = strands.get(chain, [])
        is_taken = chain in free
        for side in sides:
            if there := next((strand for strand in free if seen.level.get(strand) == side.checkpoint), None):
                start = side.checkpoint.size
            elif there := _furthest_behind(held, seen, free, side):
                start = seen.behind[there].seq + 1
            elif not everything and _may_be_ahead(held, seen, free, side):
                continue
            else:
                there, start = side_strand(chain, side.tip) if is_taken else chain, 0
            free, is_taken = [strand for strand in free if strand != there], is_taken or there == chain
            if everything or start < side.checkpoint.size:
                due.append(PlannedPush(there, side, 0 if everything else start))
        if everything and len(sides) == 1 and chain in seen.unknown:
            due[-1] = due[-1]._replace(strand=chain)  # that is the strand which needs mending
    return sorted(due, key=lambda one: held.store.event(one.side.tip).clock)


def push(
    remote: Remote,
    held: Holdings,
    due: list[PlannedPush],
    progress: Callable[[int, int], None] | None = None,
    *,
    mend: bool = False,
) -> None:
    """Send the events, then erase redacted text. A remote may lack a body only once it has the redaction."""
    store, erased, excused = held.store, redacted(held.store), ever_redacted(held.store)
    total, steps = sum(one.events for one in due), count(1)

    def outgoing(one: PlannedPush) -> Iterator[Outgoing]:
        expected = one.start
        for event in held.events(one.side, one.start):
            attachments = [store.attachment(commitment) for commitment in event.attachments]
            if event.id in erased:
                event.body, event.salt, attachments = None, None, []
            elif event.id not in excused and None in (event.body, *(attachment.data for attachment in attachments)):
                raise Broken(f"The text of event {event.id[:8]} was removed, and no redaction names it.")
            if is_oversize(event.note, event.body, attachments):
                raise Refused(
                    f"Event {event.id[:8]} is over the size limit for a remote.",
                    f"the operator runs: handoff redact {event.id[:8]} --why WHY",
                )
            if event.seq != expected:
                break
            expected += 1
            if (done := next(steps)) % _TELL_EVERY == 0 and progress:
                progress(done, total)
            yield Outgoing(event, attachments)
        checkpoint, tip = one.side.checkpoint, store.event(one.side.tip)
        if expected != checkpoint.size or held.edge_after(tip).root() != checkpoint.root:
            raise Broken(f"The events of chain {checkpoint.chain[:8]} are not those of its checkpoint.")

    if due:
        remote.push(Push(one.strand, outgoing(one), one.side.checkpoint, mend) for one in due)
    # At every sync, since a git merge or a copy that had not heard of the redaction can put a body back.
    if targets := list(filter(None, map(store.find, erased))):
        remote.erase([Erasure(event.chain, event.seq, event.id, True, event.attachments) for event in targets])


def _furthest_behind(held: Holdings, seen: Comparison, strands: list[str], side: Side) -> str | None:
    fitting = [strand for strand in strands if strand in seen.behind and held.leads_to(seen.behind[strand], side)]
    return max(fitting, key=lambda strand: seen.behind[strand].seq, default=None)


def _may_be_ahead(held: Holdings, seen: Comparison, strands: list[str], side: Side) -> bool:
    """Whether the remote may be ahead on this side, with events that this sync has not fetched."""
    larger = (strand in seen.unknown and seen.unknown[strand].size > side.checkpoint.size for strand in strands)
    return any(larger) and not held.is_forked(side.checkpoint.chain)
