"""Importing handoff files that were kept by hand, and the transcripts of agent hosts."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from handoff_ledger.core import StrPath, WorkspaceCore
from handoff_ledger.results import Json, Progress
from ledger.format.events import MACHINE


class ImportActions(WorkspaceCore):
    def import_files(
        self,
        paths: StrPath | Sequence[StrPath] = (),
        *,
        git_history: bool = False,
        sessions: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> Json:
        """Import files, and the likely files in folders; with no path, the project's. The files are not changed.

        Gives `warnings` and `files`, each with its `path`, `warnings`, `entries` by type, `handoffs`, and with
        `git_history` a `history`. Importing again adds only what is new. `progress` is called with (done, total).

        A file may be a host's transcript, and `sessions` finds this project's in the hosts' folders. A transcript
        also has `sessions`, each with its `id`, `host`, `goal`, `prompts`, `commands`, `failed` and `files`.
        """
        from handoff_ledger.capture.importing import TranscriptImport

        given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
        ledger = self._ledger_id()
        captured, others = TranscriptImport(self, dry_run=dry_run), []
        for path in (self.folder / path for path in given):
            if not captured.add_file(path):
                others.append(path)
        if not given and (git_history or not sessions):
            others = [self.root]
        actor = self._actor if others and not dry_run else None  # the machine signs captures
        if sessions:
            captured.add_sessions()
        files = captured.run(progress)
        if not others:
            return {"files": files, "warnings": []}
        result = self._import_hand_kept(others, ledger, actor, git_history, progress)
        return result | {"files": result["files"] + files}

    def _import_hand_kept(
        self, places: list[Path], ledger: str, actor: str | None, git_history: bool, progress: Progress | None
    ) -> Json:
        from handoff_ledger.importers.intake import Intake

        with closing(Intake(self.layout)) as intake:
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
