"""What every remote does. A remote is a dumb, untrusted store: verify all that it gives before keeping any of it.

A *strand* is a run of one chain's events from seq 0, with a checkpoint. A chain that has not forked is one strand,
named by the chain's id. Each further side of a fork is a strand of its own, named by `side_strand`, pushed from seq 0.

Failures are `Unavailable` (out of reach, or not permitted) or `Refused` (a bad URL, another ledger). No message holds a
password. A remote is for one thread.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from ledger.disk import size_in_words
from ledger.errors import Refused, Unavailable
from ledger.format.checkpoints import Checkpoint
from ledger.format.events import MAX_NOTE_BYTES, Attachment, Event

# docs/reference/format.md states these limits. The largest event fits in a file, even escaped and after a full batch.
MAX_EVENT_BYTES = 64 << 20
MAX_FILE_BYTES = 128 << 20
MAX_NAMES = 1_000_000

is_strand = re.compile("[0-9a-f]{32}(-[0-9a-f]{8,64})?").fullmatch


class PushRefused(Unavailable):
    """The remote was reached, and does not allow this push."""


class Unreadable(Unavailable):
    """One object on a remote is over its limit, or is not what its name says. The others can still be used."""

    def __init__(self, name: str, why: str, *, is_closed: bool = False) -> None:
        super().__init__(f"{name} {why}.", "make it readable" if is_closed else "delete it")
        self.is_closed = is_closed
        """Whether the system would not open it, so that it may be sound."""


class Offer(NamedTuple):
    """An object that is stored as a checkpoint, unchecked."""

    name: str
    """What a person would call it."""
    key: str
    """What the remote finds it by."""
    size: int
    """The size that it is filed under. For a folder that cannot be listed, 0."""
    note: bytes = b""
    failure: Unreadable | None = None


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
    mends: bool = False
    """Whether to replace what the remote has altered or lost. The sender must hold all the remote's redactions."""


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


OnSkip = Callable[[Unreadable], None]


class Remote(Protocol):
    def ledger(self) -> str | None:
        """The id of the ledger that it says it holds, or None before the first push."""

    def checkpoints(self) -> dict[str, bytes]:
        """Each strand's name, and the note of its first offer, empty if unreadable. Every call looks afresh."""

    def offers(self, strand: str) -> Iterator[Offer]:
        """All that is stored as a checkpoint of the strand, largest first. Each is read only when it is reached."""

    def set_aside(self, strand: str, offers: Sequence[Offer]) -> None:
        """Move offers to where no reader looks, without destroying them."""

    def fetch(
        self, strand: str, start: int = 0, end: int | None = None, skipped: OnSkip = lambda _: None
    ) -> Iterator[Incoming]:
        """A strand's events with `start` <= seq < `end`, each once, and each after its `prev`.

        Pass the checkpoint's size as `end`: past it may lie the events of an unfinished push. Where two clones raced
        for one strand, two events may share a seq, and the checkpoint's root says which side is the strand's. What
        is unreadable is left out, and passed to `skipped`. Several fetches may be open at once.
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


def too_large(name: str, limit: int) -> Unreadable:
    return Unreadable(name, f"is over the limit of {size_in_words(limit)}")


def weight(note: bytes, body: bytes | None, attachments: Sequence[Attachment]) -> int:
    return len(note) + len(body or b"") + sum(len(attachment.data or b"") for attachment in attachments)


def is_oversize(note: bytes, body: bytes | None, attachments: Sequence[Attachment]) -> bool:
    """Whether an event is too large to send or to take. No writer of this product makes such an event."""
    return len(note) > MAX_NOTE_BYTES or weight(note, body, attachments) > MAX_EVENT_BYTES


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
