"""Compares a ledger with checkpoints that were kept outside its database.

The anchors are the checkpoints of the spare copy in HANDOFF_HOME. Pasted checkpoints are those that a user saved.
"""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ledger.errors import HandoffError, Refused
from ledger.format.checkpoints import MAX_CHECKPOINT_BYTES, Checkpoint, checkpoint_in
from ledger.format.merkle import Edge, leaf_hash
from ledger.home import DatabasePlace, Home, Loss
from ledger.own_chain import locate
from ledger.spare.files import SpareCopy
from ledger.store.database import Store
from ledger.store.rows import likeliest_ledger, parse_unverified
from ledger.verify.problems import Kind, counted
from ledger.verify.whole_ledger import LedgerVerifier

_ORIGIN = re.compile(r"handoff-ledger/[0-9a-f]{64}/")
_SIGNATURE = re.compile(r"machine\W+[A-Za-z0-9+/]{91}=")
# Between fields: white space, quoting and comment marks, any dash, a diff's plus, and escaped or HTML line ends.
_GAP = r"(?:\\[nr]|\\u2014|<br ?/?>|&[a-z]{2,5};|â|[^\w=])+?"
# A witness's signature may come before the machine's.
_FIELDS = re.compile(
    rf"(handoff-ledger/[0-9a-f]{{64}}/[0-9a-f]{{32}}){_GAP}([0-9]{{1,16}}){_GAP}([A-Za-z0-9+/]{{43}}=)"
    rf"(?s:(?!handoff-ledger/).)+?machine{_GAP}([A-Za-z0-9+/]{{91}}=)"
)
_REMEDY = "paste it again, whole, as `handoff checkpoint` printed it"


class Anchors(NamedTuple):
    """What HANDOFF_HOME records about a ledger. It is written after each commit, so read it before the snapshot."""

    ledger: str | None
    place: DatabasePlace | None
    checkpoints: dict[str, Checkpoint]
    extents: dict[str, int]
    """How many events the spare copy has of each chain. After a crash that can be more than its checkpoint says."""
    losses: dict[str, Loss]


def read_anchors(database: Path, home: Home, expected_ledger: str | None = None) -> Anchors:
    last = home.last_at(database)
    ledger = expected_ledger or _ledger_in(database) or (last and last.ledger)
    if ledger is None:
        return Anchors(None, None, {}, {}, {})
    place = home.place(database, ledger)
    spare, checkpoints, extents = home.spare(ledger), {}, {}
    for chain in spare.chains():
        checkpoint = checkpoint_in(spare.checkpoint(chain))
        if checkpoint and (checkpoint.ledger, checkpoint.chain) == (ledger, chain):
            checkpoints[chain] = checkpoint
        extents[chain] = spare.extent(chain)
    return Anchors(ledger, place, checkpoints, extents, home.losses(ledger))


def own_chain(store: Store, home: Home, anchors: Anchors, ledger: str) -> str | None:
    """Return the chain that this database writes to, and so must hold in full. A copy that never wrote has none."""
    if anchors.place:
        return anchors.place.chain
    try:
        chain = locate(store, home, ledger).chain
        # A chain of which the snapshot has nothing was opened by a write that came after it.
        return chain if chain and store.value("SELECT 1 FROM events WHERE chain = ?", chain) else None
    except (HandoffError, sqlite3.Error, OSError):
        return None  # the check of the events reports this damage


def check_anchors(verifier: LedgerVerifier, anchors: Anchors, spare: SpareCopy, own: str | None) -> list[int]:
    """Report each chain that falls short of its anchor or departs from it. Returns the events that anchors end at."""
    ends = []
    for chain in sorted({*anchors.checkpoints, *filter(None, [own])} - verifier.damaged):
        size, anchor = verifier.sizes.get(chain, 0), anchors.checkpoints.get(chain)
        if anchor and size and not verifier.is_signed(anchor):
            anchor = None
        if chain == own and _falls_short(verifier, anchors, spare, chain, anchor):
            continue
        if anchor is None or not size:
            continue
        end = verifier.end_of(anchor)
        if end is None:
            end = _follow_spare(verifier, spare, anchor)
        if end is not None:
            ends.append(end)
    return ends


def _falls_short(
    verifier: LedgerVerifier, anchors: Anchors, spare: SpareCopy, chain: str, anchor: Checkpoint | None
) -> bool:
    size = verifier.sizes.get(chain, 0)
    if loss := anchors.losses.get(chain):
        due = loss.kept
    else:
        due = max(anchor.size if anchor else 0, 1)
        if anchors.extents.get(chain, 0) > size >= due:
            # A crash between the spare's events and its checkpoint leaves true events past the anchor.
            later = (note for note, _, _ in spare.fetch(chain, size))
            if any(
                verifier.ancestry.find(leaf_hash(note).hex()) is None and verifier.is_genuine(note) for note in later
            ):
                due = anchors.extents[chain]
            else:
                verifier.findings.add("spare", "The spare copy ends in events that do not verify, which stops writes.")
    if size < due:
        message = (
            f"The ledger was rolled back, as if an older copy had been put in its place: "
            f"this copy's chain had {counted(due)}, and has {size:,}."
        )
        verifier.findings.add("rolled_back", message, None, len(verifier.ancestry))
    return size < due


def _follow_spare(verifier: LedgerVerifier, spare: SpareCopy, anchor: Checkpoint) -> int | None:
    """Use the spare copy to find out why a chain does not match its anchor.

    If the chain is only behind, return its tip. If it was rewritten, report that.
    """
    ancestry, edge, shared = verifier.ancestry, Edge(), None
    for note, _, _ in spare.fetch(anchor.chain):
        event = parse_unverified(note)
        if event and event.seq == edge.size < anchor.size:
            edge.add(leaf_hash(note))
            number = ancestry.find(event.id)
            shared = shared if number is None else number
    spare_is_whole, size = edge.root() == anchor.root, verifier.sizes[anchor.chain]
    if size < anchor.size and not spare_is_whole:
        return None  # the chain is behind and the spare copy is incomplete, so its events count as unanchored
    if size < anchor.size and shared is not None and ancestry.seqs[shared] == size - 1:
        return shared
    agreed = ancestry.seqs[shared] + 1 if spare_is_whole and shared is not None else 0
    tip = next(number for number, chain in verifier.tips().items() if chain == anchor.chain)
    first = next((number for number in ancestry.line(tip) if ancestry.seqs[number] >= agreed), tip)
    message = f"History was rewritten: chain {anchor.chain[:8]} is validly signed, but is not what its anchor records."
    verifier.findings.add("rewritten", message, ancestry.leaf(first).hex(), first)
    return None


def _ledger_in(database: Path) -> str | None:
    try:
        with closing(Store.for_reading(database)) as store:
            with suppress(HandoffError):
                if (first := store.first_event()).header.get("ledger") is None:
                    return first.id
            return likeliest_ledger(store)
    except (HandoffError, sqlite3.Error, OSError, UnicodeDecodeError):
        return None


def find_checkpoints(text: str) -> list[Checkpoint]:
    """Find every checkpoint in a text. A damaged one is refused, since skipping it could hide a truncation."""
    found = []
    for origin in _ORIGIN.finditer(text):
        fields = _FIELDS.match(text, origin.start(), origin.start() + MAX_CHECKPOINT_BYTES)
        note = "{}\n{}\n{}\n\n— machine {}\n".format(*fields.groups()) if fields else ""
        if not (checkpoint := checkpoint_in(note.encode())):
            line = text.count("\n", 0, origin.start()) + 1
            raise Refused(f"The checkpoint at line {line} is incomplete or damaged.", _REMEDY)
        found.append(checkpoint)
    if len(_SIGNATURE.findall(text)) > len(found):
        raise Refused("A checkpoint's signature is there, but its first line is missing or damaged.", _REMEDY)
    if not found:
        raise Refused("There is no checkpoint in that text. One starts with handoff-ledger/.", _REMEDY)
    return list(dict.fromkeys(found))


def check_pasted(verifier: LedgerVerifier, pasted: Iterable[Checkpoint]) -> list[int]:
    """Report each pasted checkpoint that the ledger does not match. Returns the events that the others end at."""
    ends: list[int] = []
    failed: list[tuple[Kind, str]] = []
    for checkpoint in pasted:
        name, size, end = checkpoint.chain[:8], verifier.sizes.get(checkpoint.chain, 0), verifier.end_of(checkpoint)
        if checkpoint.ledger != verifier.ledger:
            message = (
                f"This is ledger {verifier.ledger[:8]}, and the checkpoint is of ledger {checkpoint.ledger[:8]}: "
                "the whole history was replaced, or the checkpoint is another project's."
            )
            verifier.findings.add("other_ledger", message, None, 0)
        elif checkpoint.chain in verifier.damaged:
            continue
        elif size and not verifier.is_signed(checkpoint):
            # The ledger's id fixes the first chain's machine. On a later chain a forger could have named another.
            if end is not None or checkpoint.chain == next(iter(verifier.sizes)):
                raise Refused(f"The checkpoint of chain {name} was changed: its signature does not verify.", _REMEDY)
            message = f"Chain {name} was replaced under another machine's key, or its pasted checkpoint was changed."
            failed.append(("rewritten", message))
        elif size < checkpoint.size:
            message = (
                f"Events were cut off, or have not been synced to this copy: the checkpoint shows "
                f"{counted(checkpoint.size)} on chain {name}, and there are {size:,}."
            )
            failed.append(("rolled_back", message))
        elif end is None:
            message = (
                f"History was rewritten: chain {name} is validly signed, "
                f"but its first {counted(checkpoint.size)} are not those of the checkpoint."
            )
            failed.append(("rewritten", message))
        else:
            ends.append(end)
    # A root does not show where a chain departs from it, so only what another checkpoint covers is still trusted.
    covered = verifier.ancestry.with_ancestors(ends) + b"\0"
    for kind, message in failed:
        verifier.findings.add(kind, message, None, covered.index(0))
    return ends
