"""Which ledger a folder should hold, and what to say when its database holds another."""

import os
import time
from contextlib import closing, suppress
from typing import NamedTuple

import orjson

from handoff_ledger.layout import Layout
from ledger.disk import read_or_skip, replace_file
from ledger.errors import Broken, HandoffError, NotFound
from ledger.home import Home
from ledger.store.database import Store

_CHOICE = "chosen"


class Dispute(NamedTuple):
    """The database holds one ledger, and the folder's settings or its past point to a rival. The operator decides."""

    held: str
    rival: str
    message: str
    remedy: str
    is_named: bool
    """Only config.toml points to the rival: the database was not put in another's place."""

    def error(self) -> Broken:
        return Broken(f"{self.message} Nothing was changed.", self.remedy)


def dispute(layout: Layout, home: Home, store: Store, held: str) -> Dispute | None:
    """Compare the ledger that `store` holds with the one in config.toml, and with the one that was here before."""
    last = home.last_at(layout.database)
    # Whole projects are moved, swapped and deleted all the time. That is no dispute if this machine knows the newcomer.
    was_substituted = last and last.ledger != held and (not home.knows(held) or layout.bears_marks_of(last.ledger))
    if last and was_substituted:
        rival, why = last.ledger, "was here before"
    elif (named := layout.names_other_than(held)) and not store.follows(named):  # an older branch names a predecessor
        rival, why = named, "is named in config.toml"
    else:
        return None
    digits = 8 if held[:8] != rival[:8] else None
    ours, theirs = held[:digits], rival[:digits]
    message = f"{layout.main} holds ledger {ours}{_title(store)}, but ledger {theirs}{spare_title(home, rival)} {why}."
    choices = [f"to go on with the one that is here: handoff repair --keep {ours}"]
    if not was_substituted and layout.config.has_remotes:
        choices.insert(0, "if the operator replaced the ledger: handoff join")
    elif home.spare(rival).chains():
        choices.append(f"to set it aside and bring back the other: handoff repair --keep {theirs}")
    remedy = "the operator says which to keep, in a terminal" + "".join(f"\n  {choice}" for choice in choices)
    return Dispute(held, rival, message, remedy, is_named=not was_substituted)


def examine(layout: Layout, home: Home) -> tuple[str | None, Dispute | None]:
    """The ledger that the folder holds or should hold, and any dispute over it. The database may be damaged or gone."""
    from ledger.repair.sources import UNREADABLE
    from ledger.store.rows import likeliest_ledger

    named = layout.belongs_to(home)
    with suppress(HandoffError, OSError, *UNREADABLE), closing(Store.for_reading(layout.database)) as store:
        if held := likeliest_ledger(store, named or _first_id(store)):
            return held, dispute(layout, home, store, held)
    last = home.last_at(layout.database) if layout.database.exists() else None
    return named or (last.ledger if last else None), None


def note_choice(layout: Layout, ledger: str | None) -> None:
    """Note that the operator put this ledger here in place of another, so that running programs go on with it."""
    replace_file(layout.local / _CHOICE, os.fsencode(f"{time.time()} {ledger} {layout.database}"))


def was_chosen(layout: Layout, ledger: str, since: float) -> bool:
    """A project that is moved here brings its own note, which names another path or is older."""
    with suppress(OSError, ValueError):
        when, choice = os.fsdecode(read_or_skip(layout.local / _CHOICE)).split(" ", 1)
        return choice == f"{ledger} {layout.database}" and float(when) >= since
    return False


def resolve(prefix: str, layout: Layout, home: Home, *others: str | None) -> str:
    """The ledger whose id starts with `prefix`, among `others` and those that have been written in this folder."""
    prefix, path = prefix.strip().lower(), str(layout.database)
    former = (ledger for ledger in home.ledgers() if any(place.path == path for place in home.places(ledger)))
    found = {ledger for ledger in (*former, *others) if ledger and prefix and ledger.startswith(prefix)}
    if len(found) != 1:
        count = "More than one" if found else "No"
        message = f'{count} ledger that has been in this folder has an id that starts with "{prefix[:70]}".'
        raise NotFound(message, "handoff verify")
    return found.pop()


def _first_id(store: Store) -> str | None:
    with suppress(Broken):
        return store.ledger_id()
    return None


def _title(store: Store) -> str:
    with suppress(Broken):
        return _quoted_name(store.first_event().body)
    return ""


def spare_title(home: Home, ledger: str) -> str:
    from ledger.format.merkle import leaf_hash

    spare = home.spare(ledger)
    openers = (opener for chain in spare.chains() for opener in spare.fetch(chain, 0, 1))
    return _quoted_name(next((body for note, body, _ in openers if leaf_hash(note).hex() == ledger), None))


def _quoted_name(first_body: bytes | None) -> str:
    with suppress(ValueError, TypeError, KeyError):
        return f" ({orjson.dumps(orjson.loads(first_body or b'')['name'][:40]).decode()})"
    return ""
