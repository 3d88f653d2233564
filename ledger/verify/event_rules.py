"""The rules on an event's links and contents, for verifying a whole ledger and for verifying arrivals."""

from collections.abc import Iterable, Iterator, Sequence

from ledger.format.events import Attachment, Event, matches_commitment
from ledger.verify.problems import Kind
from ledger.verify.usual import is_canonical_object


def link_fault(event: Event, prev: tuple[str, int] | None, clocks: Sequence[int]) -> str | None:
    """`prev` is the chain and seq of the event before it, if that is to be checked. `clocks` are its known parents'."""
    parents = event.parents
    if (event.seq == 0) != (event.prev is None) or (prev and prev[1] != event.seq - 1):
        return "its seq does not follow that of the event before it"
    if prev and prev[0] != event.chain:
        return "the event before it is on another chain"
    if (event.header["ledger"] is None) != (not parents):
        return "the ledger's first event, and no other, descends from nothing"
    if event.prev in event.header["seen"]:
        return "it lists the event before it as seen"
    if len(clocks) == len(parents) and event.clock != max(clocks, default=0) + 1:
        return "its clock is not one more than the largest that it had seen"
    return None


def content_faults(event: Event, attachments: Iterable[Attachment]) -> Iterator[Kind]:
    """What is wrong with its body, then with each attachment. A body that is no canonical object is `malformed`."""
    if event.body is None:
        yield "body_missing"
    elif not event.body_matches():
        yield "body_altered"
    elif not is_canonical_object(event.body):
        yield "malformed"
    for commitment, salt, data in attachments:
        if data is None:
            yield "attachment_missing"
        elif not matches_commitment(commitment, salt, data):
            yield "attachment_altered"
