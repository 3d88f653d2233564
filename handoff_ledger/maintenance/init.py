"""Starts a ledger. It replaces one that could be recovered only when told to, and then records where that one ended."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.evidence.secrets import mask_path
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.identity import note_choice
from handoff_ledger.importers.intake import Intake
from handoff_ledger.layout import Layout
from handoff_ledger.transaction import Transaction, check_content
from ledger.disk import locked, move_over, require_closed, translate_errors
from ledger.errors import Broken, HandoffError, Refused
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import MACHINE, OPERATOR
from ledger.home import Home
from ledger.keys.keyring import Keyring
from ledger.keys.operator_key import read_key_file
from ledger.store.database import Store
from ledger.writing.writer import Writer
from projections import history, replay
from projections.rules import keys
from projections.rules.project import CHAINS

if TYPE_CHECKING:
    from handoff_ledger.importers.earlier_ledger import EarlierLedger


def start_ledger(
    work: WorkspaceCore,
    *,
    about: str | None = None,
    name: str | None = None,
    new: bool = False,
    personal: bool = False,
    operator_key: Path | None = None,
    already_read: Intake | None = None,
) -> list[dict[str, Any]]:
    """Start the ledger, and import `already_read` or else the documents that are there. Returns a report on each."""
    layout, home = work.layout, work.home
    layout.require_keys_outside(home)
    with translate_errors(layout.database), closing(already_read or Intake(layout)) as intake:
        if layout.root.is_file():
            raise Refused(f"{layout.root} is not a folder.", "name the project's folder")
        _require_vacant(layout, home, new)
        if operator_key:  # before anything is set aside, and before the lock
            home.unlocker.open(operator_key, read_key_file(operator_key))
        if not already_read:
            intake.read_workspace()
        folder_name = mask_path(layout.project_name).strip() or "project"
        body = {"name": name or intake.project_name or folder_name}
        if about is not None:
            body["about"] = about.strip()
        check_content("init", body, None)
        layout.database.parent.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock):
            _require_vacant(layout, home, new)
            follows = _last_checkpoints(layout, home) if new else []
            replaced = _read_earlier(layout, home) if new and layout.database.exists() else None
            if replaced:
                body["name"] = name or replaced.name or body["name"]
                body |= {"about": replaced.about} if about is None and replaced.about else {}
            set_aside(layout)
            with closing(Store.for_writing(layout.database, create=True)) as store:
                writer = Writer(store, home, work.clock)
                first = writer.found(body, follows=follows, operator_file=operator_key)
                transaction = Transaction(writer, layout)
                reports: list[dict[str, Any]] = intake.record(transaction, work.agent or MACHINE, replaced)["files"]
                transaction.commit()
                layout.write_config(first.id, personal=personal)
                if new:
                    note_choice(layout, first.id)
                if layout.root != layout.main:
                    RenderState(Layout(layout.main)).save([])
                writer.begin()
                transaction = Transaction(writer, layout)
                transaction.watch_files()
                transaction.commit(render_all=True)
    return reports


def _require_vacant(layout: Layout, home: Home, new: bool) -> None:
    if layout.database.exists():
        try:
            with translate_errors(layout.database), closing(Store.for_reading(layout.database)) as store:
                tables = store.value("SELECT count(*) FROM sqlite_master")
                # An init that was cut off leaves a database with no event, and nothing else.
                unused = not tables or (store.has_tables("events") and store.newest_id() is None)
                if unused and not layout.belongs_to(home):
                    return
                store.ledger_id()
                if new and _has_lost_its_operator(store, layout, home):
                    return
        except Broken:
            if new:
                return
            raise
        raise Refused(f"{layout.main} already has a ledger.", "handoff status")
    if not new and layout.belongs_to(home):
        layout.require_database(home)


def _read_earlier(layout: Layout, home: Home) -> "EarlierLedger | None":
    """Read the database that is being replaced, with this copy's waiting writes. None if it is gone or damaged."""
    from handoff_ledger.admission import OwnWrites
    from handoff_ledger.importers.earlier_ledger import EarlierLedger

    with suppress(HandoffError, sqlite3.Error), closing(Store.for_reading(layout.database)) as store:
        place = home.place(layout.database, store.ledger_id())
        with closing(sqlite3.connect("")) as scratch:  # its caches may be what is damaged
            state = replay.rebuild(store, scratch)
            return EarlierLedger(OwnWrites(layout, state, place.chain if place else None).preview())
    return None


def set_aside(layout: Layout) -> Path:
    """Move the database into the backups, and return its folder there. The caller holds the write lock."""
    aside = layout.backups / f"replaced-{os.urandom(4).hex()}"
    files = list(layout.database.parent.glob(f"{layout.database.name}*"))
    require_closed(files)
    for file in files:
        aside.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            move_over(file, aside / file.name)
    return aside


def _has_lost_its_operator(store: Store, layout: Layout, home: Home) -> bool:
    """Whether a sound ledger may be replaced: every operator key is revoked, or this machine has none."""
    state = history.current(store)
    if all(keys.is_revoked(state, key) for key in keys.operators(state)):
        return True
    place = home.place(layout.database, store.ledger_id())
    is_throwaway = place is not None and "credential" in (CHAINS.get(state, place.chain) or {})
    return not is_throwaway and not Keyring(home.keys_folder(store.ledger_id())).path(OPERATOR).exists()


def _last_checkpoints(layout: Layout, home: Home) -> list[dict[str, Any]]:
    """The longest checkpoint of each chain, from the database or the spare copy. Empty where both are gone."""
    found: list[Checkpoint] = []
    if layout.database.exists():
        with suppress(HandoffError, sqlite3.Error), closing(Store.for_reading(layout.database)) as store:
            for (chain,) in store.db.execute("SELECT DISTINCT chain FROM checkpoints").fetchall():
                found += store.checkpoints(chain)
    if ledger := layout.belongs_to(home):
        spare = home.spare(ledger)
        for chain in spare.chains():
            with suppress(HandoffError):
                found.append(parse_checkpoint(spare.checkpoint(chain) or b""))
    longest = {one.chain: one for one in sorted(found, key=lambda one: (one.chain, one.size))}
    return [
        {"ledger": one.ledger, "chain": one.chain, "size": one.size, "root": one.root.hex()} for one in longest.values()
    ]
