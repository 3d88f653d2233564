"""Keeping the ledger trustworthy: verifying and repairing it, and the backups, checkpoints and proofs kept outside."""

import hashlib
import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from handoff_ledger.actions.history import HistoryActions
from handoff_ledger.core import StrPath
from handoff_ledger.evidence.secrets import mask_path
from handoff_ledger.layout import DATABASE_SUFFIXES, FOLDER
from handoff_ledger.results import Id, Json, Progress, Recorded
from handoff_ledger.sharing import remotes
from ledger.disk import (
    move_over,
    read_limited,
    remove_scratch,
    scratch_beside,
    sweep,
    sync_file,
    sync_folder,
    translate_errors,
)
from ledger.errors import Broken, Refused
from ledger.format.events import MACHINE, Event
from ledger.store.database import Store
from ledger.store.erasure import ever_redacted
from ledger.store.graph import covering_checkpoints, prove
from projections import history
from projections.rules import entries, keys, project
from projections.rules.entry_records import STATEMENTS
from projections.state.state import State

if TYPE_CHECKING:
    from handoff_ledger.maintenance.verdict import Verdict
_NO_CHECKPOINT = "A batch has no checkpoint until it ends."


class TrustActions(HistoryActions):
    def verify(self, *, quick: bool = False, offline: bool = False, progress: Progress | None = None) -> "Verdict":
        """Check every event, anchor, cache and generated file. It changes nothing.

        `quick` leaves out the events' own signatures, and rests on the signed checkpoints. `offline` asks no remote.
        """
        from handoff_ledger.maintenance.verify import verify
        from handoff_ledger.redaction import pending

        self._refuse_in_batch("The ledger cannot be verified inside a batch.")
        verdict = verify(self.layout, self.home, quick=quick, progress=progress)
        if verdict.status != "broken" and not offline and self.layout.config.has_remotes:
            from handoff_ledger.sharing.anchoring import hold_against_remotes

            hold_against_remotes(self.layout, self.home, verdict)
        if pending.any_left(self.layout):
            verdict.remarks.append("A redaction is unfinished, and copies of the text may remain: handoff repair")
        return verdict

    def verify_files(self, *, staged: bool = False) -> Json:
        """Check the generated files, or those `staged` in git, against their footers alone. It needs no events.

        Gives `status` ("intact" or "changed"), how many were `checked`, and `problems`.
        """
        from handoff_ledger.files.footers import check_footers

        with translate_errors(self.root):
            checked = check_footers(self.layout, staged=staged)
        problems = [{"path": path, "message": fault} for path, fault in checked.items() if fault]
        return {"status": "changed" if problems else "intact", "checked": len(checked), "problems": problems}

    def render(self) -> Json:
        """Write the generated files again, after rescuing any edit. Gives the paths `written` and `rescued`.

        Where documents are ignored, any that were left out of date because git tracks them are given as `tracked`.
        If words had been typed into a file, `typed_in` quotes them.
        """
        from handoff_ledger.attributes import install_attributes

        self._refuse_in_batch("The ledger cannot be rendered inside a batch.")
        with self._writing(render_all=True) as transaction:
            publisher = transaction.watch_files()
        tracked = {"tracked": publisher.passed_over} if publisher.passed_over else {}
        typed = {"typed_in": transaction.typed_in} if transaction.typed_in else {}
        install_attributes(self.layout)
        return {"written": publisher.written, "rescued": publisher.rescued, **tracked, **typed}

    def repair(
        self, backup: StrPath | None = None, *, keep: str | None = None, progress: Progress | None = None
    ) -> Json:
        """Bring back the true events, rebuild every cache, and render. A damaged database is set aside.

        It draws on the spare copy, and on `backup`: a remote's name, a folder or a database. The operator's repair
        also settles a fork. If the folder holds another ledger than expected, `keep` is the id of the one to keep.
        """
        from handoff_ledger.maintenance.repair import repair
        from ledger.repair.sources import backup_at

        self._refuse_in_batch("The ledger cannot be repaired inside a batch.")
        if isinstance(backup, str) and backup in dict(remotes.configured(self.layout)):
            from handoff_ledger.sharing.anchoring import downloaded

            with downloaded(self.layout, *remotes.configured(self.layout, backup)) as source:
                return repair(self, [source], progress, keep=keep)
        with translate_errors(self.folder):
            sources = [] if backup is None else [backup_at(self.folder / backup)]
        return repair(self, sources, progress, keep=keep)

    def backup(self, path: StrPath | None = None) -> Recorded:
        """Copy the ledger and its documents to a new folder, which is itself a workspace, and record that.

        A `path` that ends in .db gets the database alone. With no agent, the machine signs.
        """
        self._refuse_in_batch("A backup cannot be made inside a batch.", "make it before the batch, or after it")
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
                alone = target.suffix in DATABASE_SUFFIXES and not target.is_dir()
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
        settings = {"config.toml": self.layout.config_file, ".gitignore": self.root / FOLDER / ".gitignore"}
        for name, file in settings.items():
            if file.exists():
                (database.parent / name).write_bytes(read_limited(file))
        return database

    def checkpoint(self, *, progress: Progress | None = None) -> Json:
        """Gives `text` to keep elsewhere, which covers all the `events` of this `ledger`. A broken one gives none."""
        from ledger.verify.database import inspect, read_anchors

        self._refuse_in_batch(_NO_CHECKPOINT)
        database, ledger = self.layout.database, self.layout.ledger_id
        self.layout.require_database(self.home)
        anchors = read_anchors(database, self.home, ledger)
        with translate_errors(database), closing(Store.for_reading(database)) as store:
            found = inspect(
                database, self.home, quick=True, expected_ledger=ledger, progress=progress, store=store, anchors=anchors
            )
            if found.problems:
                raise Broken(f"A broken ledger gets no checkpoint. {found.problems[0].message}", "handoff verify")
            text = b"".join(checkpoint.note for checkpoint in covering_checkpoints(store)).decode()
        return {"text": text, "ledger": found.ledger, "events": found.events}

    def verify_against(self, text: str, *, quick: bool = False, progress: Progress | None = None) -> "Verdict":
        """As `verify`, and the ledger must also hold all that each checkpoint in `text` covers."""
        from handoff_ledger.maintenance.verify import verify
        from ledger.verify.anchors import find_checkpoints

        self._refuse_in_batch(_NO_CHECKPOINT)
        return verify(self.layout, self.home, quick=quick, progress=progress, pasted=find_checkpoints(text))

    def prove(self, event: Id) -> Json:
        """Gives the `proof` of one event for `check_proof`, its `id`, the `key` that it rests on, and `warnings`."""
        self._refuse_in_batch(_NO_CHECKPOINT)
        with self._reading(preview=False) as view:
            found = view.state.event(self._resolve(view.state, event))
            _require_statement(view.state, found)
            proof, proven = prove(view.state.store, found)
            warnings = _left_unsaid(view.state, found, str(proven.machine))
        return {"id": found.id, "proof": proof.decode(), "key": str(proven.machine), "warnings": warnings}


def _require_statement(state: State, event: Event) -> None:
    name = event.id[:8]
    if void := keys.VOIDED.get(state, event.id):
        raise Refused(
            f"Event {name} was voided by revocation {void[:8]}: its key was no longer trusted.",
            f"handoff show {void[:8]}",
        )
    if event.body is None:
        if event.id not in ever_redacted(state.store):
            raise Broken(f"The body of event {name} was removed.", "handoff verify")
        raise Refused(
            f"Event {name} was erased by a redaction, so there is no statement to prove.", f"handoff show {name}"
        )


def _left_unsaid(state: State, event: Event, machine: str) -> list[str]:
    """Warn of what counts against an event but does not show in its proof."""

    facts = []
    if ignored := project.IGNORED.get(state, event.id):
        facts.append(f"it had no effect: {ignored['why'].rstrip('.')}")
    if state.has(f"waiting/{machine}", event.id):
        facts.append("its machine has not been admitted")
    entry = STATEMENTS.get(state, event.id)
    if entry and (entry["status"] != entries.LIVE or entry.get("disputes")):
        facts.append(f"it is now {entries.state_word(entry)}")
    return [f"The proof does not show that {fact}." for fact in facts]
