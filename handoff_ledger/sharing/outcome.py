"""What a sync did, and how to say it: the verdict, then each remote, then what to do."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from handoff_ledger.results import Json
from projections.text import one_line, plural

if TYPE_CHECKING:
    from ledger.sync.listing import Listing

_LISTED = 5
_JUNK_LISTED = 3
_RESEND = (
    "on a copy that has those events: handoff sync --resend. "
    'If that does not end it, see "When a fault remains" in the sync guide'
)
_REMEDIES = {
    "other_ledger": "check the remote's URL: handoff remote list. A ledger that replaced that one needs an empty "
    'remote: the operator can see "A lost key" in the security guide',
    "rolled_back": "find out who restored it; each copy's next sync sends what it lost",
    "fork": "both sides are kept; to accept them, the operator runs: handoff repair",
    "forged": "keep the forger out of the remote, then on a copy that has the true events: handoff sync --resend",
    "unreachable": "make it readable, then: handoff sync",
    "withheld": f"sync again once the other copies have; if it lasts, {_RESEND}",
}


def passed_over(remote: str, listing: "Listing", told: str = "", earlier: Sequence[str] = ()) -> list[str]:
    """Remark on a remote's unusable objects, except those that the text `told` names."""
    junk = [one for found in listing.junk.values() for one in found if one.flaw.message not in told]
    sentences = [one.flaw.message for one in junk] + [one for found in listing.skipped.values() for one in found]
    sentences += [one for one in earlier if one not in sentences and one not in told]
    if not sentences:
        return []
    more = [f"And {len(sentences) - _JUNK_LISTED:,} more."] if sentences[_JUNK_LISTED:] else []
    remedy = ["To set bad checkpoints aside: handoff sync --resend"] if any(one.is_hopeless for one in junk) else []
    return [one_line(" ".join([f"Passed over on remote {remote}:", *sentences[:_JUNK_LISTED], *more, *remedy]))]


@dataclass
class RemoteFault:
    kind: str
    message: str
    chain: str | None = None
    remedy: str | None = None

    def __post_init__(self) -> None:
        self.remedy = self.remedy or _REMEDIES.get(self.kind, _RESEND)


@dataclass
class Exchanged:
    name: str
    received: int = 0
    sent: int = 0
    is_sent: bool = False
    """Whether the remote was reached, and took all that was due to it."""
    faults: list[RemoteFault] = field(default_factory=list)
    has_more: bool = False
    """Whether a sync that only sent left events there that this copy lacks."""
    is_refused: bool = False
    """Whether it refused the events, which the fallback folder holds instead."""
    was_read: bool = False
    """Whether the remote was reached, and what it offered had no fault."""


@dataclass
class Synced:
    remotes: list[Exchanged] = field(default_factory=list)
    lost: list[Json] = field(default_factory=list)
    """This copy's events that lost a race to those just received: `id`, `type`, `actor` and `why`."""
    remarks: list[str] = field(default_factory=list)

    @property
    def received(self) -> int:
        return sum(remote.received for remote in self.remotes)

    @property
    def sent(self) -> int:
        return sum(remote.sent for remote in self.remotes)

    @property
    def faults(self) -> list[RemoteFault]:
        return [fault for remote in self.remotes for fault in remote.faults]

    @property
    def complete(self) -> bool:
        return not self.faults

    @property
    def losses(self) -> list[str]:
        return [f"{one['actor']}'s {one['type']} {one['id'][:8]} {one['why']}" for one in self.lost]

    @property
    def text(self) -> str:
        faults = self.faults
        lines = [f"The sync is incomplete. {faults[0].message}"] if faults else []
        lines += [fault.message for fault in faults[1:_LISTED]]
        lines += [f"And {plural(len(faults) - _LISTED, 'more fault')}: add --json"] if faults[_LISTED:] else []
        for remote in self.remotes:
            if remote.has_more:
                lines.append(f"{remote.name}: sent {plural(remote.sent, 'event')}. To take its new ones: handoff sync")
            elif remote.received or remote.sent:
                lines.append(f"{remote.name}: received {plural(remote.received, 'event')}, sent {remote.sent:,}.")
            elif not (remote.faults or remote.is_refused):
                lines.append(f"{remote.name}: up to date.")
        remedy = [f"Next: {faults[0].remedy}"] if faults else []
        return "\n".join([*lines, *self.losses, *self.remarks, *remedy])

    def as_json(self) -> Json:
        return {"complete": self.complete, "received": self.received, "sent": self.sent, **asdict(self)}
