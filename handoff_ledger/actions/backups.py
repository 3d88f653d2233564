"""A consistent copy of the ledger and its files."""

import hashlib
import os
from contextlib import closing
from pathlib import Path

from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.core import StrPath
from handoff_ledger.evidence.secrets import mask_path
from handoff_ledger.results import Recorded
from ledger.disk import move_over, remove_scratch, scratch_beside, sweep, sync_file, sync_folder
from ledger.errors import Refused
from ledger.format.events import MACHINE
from ledger.store.database import Store
from projections import history

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class BackupActions(HistoryActions):
    def backup(self, path: StrPath | None = None) -> Recorded:
        """Copy the ledger and its documents to a new folder, which is itself a workspace, and record that.

        A `path` that ends in .db gets the database alone. With no agent, the machine signs.
        """
        if self._transaction:
            raise Refused("A backup cannot be made inside a batch.", "make it before the batch, or after it")
        with self._writing() as transaction:
            stamp = f"{self.clock():%Y-%m-%d_%H-%M-%S}_{os.urandom(2).hex()}"
            target = self.layout.backups / stamp if path is None else (self.folder / path).resolve()
            if target.is_dir() and next(target.iterdir(), None):
                target /= f"handoff-backup_{stamp}"
            elif target.exists() and not target.is_dir():
                raise Refused(f"{target} is already there, and a backup overwrites nothing.", "give a new path")
            sweep(target.parent)  # no other write looks here for what a killed backup left
            scratch = scratch_beside(target)
            try:
                database = self._copy_into(scratch)
                with database.open("rb+") as copy:
                    digest = hashlib.file_digest(copy, "sha256").hexdigest()
                    sync_file(copy.fileno())
                size = database.stat().st_size
                alone = target.suffix in _DATABASE_SUFFIXES and not target.is_dir()
                if target.is_dir():
                    target.rmdir()  # it is empty, and Windows renames nothing over a folder
                move_over(database if alone else scratch, target)
                sync_folder(target.parent)
            finally:
                remove_scratch(scratch)
            shown = target.relative_to(self.root) if target.is_relative_to(self.root) else target
            body = {"path": mask_path(shown), "sha256": digest, "bytes": size}
            recorded = transaction.warn_through(
                transaction.record(self.agent or MACHINE, "backup", body, {"reason": "copy"})
            )
            recorded.warnings.append(f"Copied to {shown}")
            return recorded

    def _copy_into(self, folder: Path) -> Path:
        database = folder / self.layout.database.relative_to(self.layout.main)
        database.parent.mkdir(parents=True)
        with closing(Store.for_reading(self.layout.database)) as store:
            store.copy_to(database)
            list(self._write_documents(history.current(store), folder))
        for file in (self.layout.config_file, self.layout.config_file.with_name(".gitignore")):
            if file.exists():
                (database.parent / file.name).write_bytes(file.read_bytes())
        return database
