"""This machine's other copies of a ledger: those that are drifting apart, and those that left events behind."""

import os
from pathlib import Path
from typing import NamedTuple

from handoff_ledger.layout import Layout
from ledger.format.checkpoints import Checkpoint, checkpoint_in
from ledger.home import Home
from ledger.spare.files import SpareCopy
from ledger.stamps import stamp_of
from ledger.store.database import Store
from ledger.store.rows import parse_unverified
from projections.quoting import quote_argument
from projections.text import plural

_NAMED = 3
# Taking another copy's events is itself recorded, so two copies would otherwise always lack something.
_BOOKKEEPING = ("chain", "enrol", "read", "repair")


class OtherCopy(NamedTuple):
    folder: Path
    is_there: bool
    lacking: int
    """How many of the events that it wrote are in the spare copy, and not in this database."""


def other_copies(layout: Layout, home: Home, ledger: str, store: Store | None = None) -> list[OtherCopy]:
    spare, own = home.spare(ledger), home.place(layout.database, ledger)
    found: dict[tuple[Path, bool], int] = {}
    for place in home.places(ledger):
        if place != own and (anchor := checkpoint_in(spare.checkpoint(place.chain))):
            is_there = os.path.exists(place.path) and place.stamp in (None, stamp_of(place.path))
            key = Path(place.path).parent.parent, is_there
            found[key] = found.get(key, 0) + (_count_lacking(spare, anchor, store) if store else 0)
    return [OtherCopy(*key, lacking) for key, lacking in sorted(found.items())]


def remarks(layout: Layout, home: Home, store: Store, *, is_splitting: bool = False) -> list[str]:
    """Say what other copies have that no sync will bring. `is_splitting` is for the first write at a path."""
    ledger, has_remotes = store.ledger_id(), layout.config.has_remotes
    copies = other_copies(layout, home, ledger, store)
    said = [
        f"This copy lacks {plural(copy.lacking, 'event')} written in "
        + (f"the copy at {copy.folder}." if copy.is_there else f"a copy that is no longer at {copy.folder}.")
        for copy in copies
        if copy.lacking and not (copy.is_there and has_remotes)
    ][:_NAMED]
    if said:
        source = quote_argument(str(home.spare(ledger).folder), "SPARE_COPY")
        said[-1] += f" To take them in: handoff repair --from {source}"
    beside = [copy.folder for copy in copies if copy.folder != layout.main and _holds(copy.folder, ledger)]
    if is_splitting and beside and not has_remotes:
        said.append(
            f"This is a separate copy of the ledger in {beside[0]}: what is written in one is not seen in the other. "
            "To keep them in step, in both: handoff remote add NAME URL"
        )
    return said


def _count_lacking(spare: SpareCopy, anchor: Checkpoint, store: Store) -> int:
    if (held := store.chain_size(anchor.chain)) >= anchor.size:
        return 0
    events = (parse_unverified(note) for note, _, _ in spare.fetch(anchor.chain, held, anchor.size))
    return len({event.id for event in events if event and event.type not in _BOOKKEEPING})


def _holds(folder: Path, ledger: str) -> bool:
    other = Layout(folder)
    return os.path.exists(other.database) and not other.names_other_than(ledger)
