"""Importing handoff files that were kept by hand."""

from collections.abc import Sequence
from contextlib import closing

from handoff_ledger.core import StrPath, WorkspaceCore
from handoff_ledger.results import Json, Progress
from ledger.format.events import MACHINE


class ImportActions(WorkspaceCore):
    def import_files(
        self,
        paths: StrPath | Sequence[StrPath] = (),
        *,
        git_history: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Json:
        """Import files, and the likely files in folders; with no path, the project's. The files are not changed.

        Gives `warnings` and `files`, each with its `path`, `warnings`, `entries` by type, `handoffs`, and with
        `git_history` a `history`. Importing again adds only what is new. `progress` is called with (done, total).
        """
        from handoff_ledger.importers.intake import Intake

        actor = None if dry_run else self._actor
        given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
        ledger = self._ledger_id()
        with closing(Intake(self.layout)) as intake:
            places = [self.folder / path for path in given] or [self.root]
            intake.read(places, ledger, git_history=git_history, progress=progress)
            if actor is not None:
                with self._writing() as transaction:
                    return intake.record(transaction, actor)
            with self._turn:
                if self._transaction:  # undoing would take the whole batch with it
                    return intake.record(None, MACHINE)
                with self._dry_run() as transaction:
                    result = intake.record(transaction, MACHINE)
        for file in result["files"]:
            file.update(id=None, awaiting_operator=0, handoffs=[{**one, "id": None} for one in file["handoffs"]])
        return result
