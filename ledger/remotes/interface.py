"""What every remote does. A remote is a dumb, untrusted store: verify all that it gives before keeping any of it.

A *strand* is a run of one chain's events from seq 0, with a checkpoint. A chain that has not forked is one strand,
named by the chain's id. Each further side of a fork is a strand of its own, named by `side_strand`, pushed from seq 0.

Failures are `Unavailable` (out of reach, or not permitted) or `Refused` (a bad URL, another ledger). No message holds a
password. A remote is for one thread.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from ledger.errors import Refused, Unavailable
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import Attachment, Event

is_strand = re.compile("[0-9a-f]{32}(-[0-9a-f]{8,64})?").fullmatch


class PushRefused(Unavailable):
    """The remote was reached, and does not allow this push."""


class Outgoing(NamedTuple):
    """An event to send. An erased body or attachment is None, and is not sent."""

    event: Event
    attachments: Sequence[Attachment] = ()


class Push(NamedTuple):
    """A strand's events in seq order, from the first that the remote lacks to the checkpoint's last.

    `events` is read once and lazily, so a generator keeps memory low and can report progress.
    """

    strand: str
    events: Iterable[Outgoing]
    checkpoint: Checkpoint


class Incoming(NamedTuple):
    """An event as the remote has it, unchecked. A missing body is None, and a missing attachment is left out."""

    seq: int
    note: bytes
    body: bytes | None
    salt: bytes | None
    attachments: Sequence[Attachment] = ()


class Erasure(NamedTuple):
    """What to erase of one event: its body, the attachments with these commitments, or both."""

    chain: str
    seq: int
    event: str
    body: bool = True
    attachments: Sequence[str] = ()

    @property
    def parts(self) -> list[str]:
        return ["body", *self.attachments] if self.body else list(self.attachments)


class Remote(Protocol):
    def ledger(self) -> str | None:
        """The id of the ledger that it says it holds, or None before the first push."""

    def checkpoints(self) -> dict[str, bytes]:
        """Each strand's name, and the note of its largest checkpoint. Every call looks afresh."""

    def fetch(self, strand: str, start: int = 0, end: int | None = None) -> Iterator[Incoming]:
        """A strand's events with `start` <= seq < `end`, each once, and each after its `prev`.

        Pass the checkpoint's size as `end`: past it may lie the events of an unfinished push. Where two clones raced
        for one strand, two events may share a seq, and the checkpoint's root says which side is the strand's. What
        is unreadable is left out. Several fetches may be open at once.
        """

    def push(self, pushes: Iterable[Push]) -> None:
        """Store events, then their checkpoints. The first push claims an empty remote for the ledger.

        No checkpoint is seen before its events, and a smaller one never hides a larger. It is safe to repeat, to kill,
        and to run from two copies at once. If it fails, some strands may have arrived.
        """

    def erase(self, erasures: Iterable[Erasure]) -> None:
        """Erase bodies and attachments from every strand of their chain. It writes nothing where they are gone already.

        A merge of git branches, or a push that raced, can bring one back: call it again after those.
        """

    def close(self) -> None: ...


def side_strand(chain: str, first_own_event: str) -> str:
    """The name for one side of a fork, from the id of an event that only this side has."""
    return f"{chain}-{first_own_event[:16]}"


def chain_of(strand: str) -> str:
    return strand[:32]


def require_ledger(ours: str | None, held: str | None, place: str) -> str:
    """The ledger to write as, if the remote is empty or holds it."""
    if ours is None:
        raise Refused(f"{place} was opened for reading only.")
    if held not in (None, ours):
        raise Refused(
            f"{place} holds another ledger, {held!s:.8}, and this is {ours:.8}.", "give this ledger a remote of its own"
        )
    return ours


def require_fitting(push: Push, ledger: str) -> None:
    if not is_strand(push.strand) or (push.checkpoint.ledger, push.checkpoint.chain) != (ledger, chain_of(push.strand)):
        raise Refused(
            f"The checkpoint of chain {push.checkpoint.chain:.8} is not for strand {push.strand!r} of this ledger."
        )
