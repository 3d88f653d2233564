"""Checking the ledger and its files, and putting them right."""

from typing import TYPE_CHECKING

from handoff_ledger.core import StrPath, WorkspaceCore
from handoff_ledger.results import Json, Progress
from handoff_ledger.sharing import remotes
from ledger.disk import translate_errors
from ledger.errors import Refused

if TYPE_CHECKING:
    from handoff_ledger.maintenance.verdict import Verdict


class TrustActions(WorkspaceCore):
    def verify(self, *, quick: bool = False, offline: bool = False, progress: Progress | None = None) -> "Verdict":
        """Check every event, anchor, cache and generated file. It changes nothing.

        `quick` leaves out the events' own signatures, and rests on the signed checkpoints. `offline` asks no remote.
        """
        from handoff_ledger.maintenance.verify import verify
        from handoff_ledger.redaction import pending

        self._require_no_batch("verified")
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
        """Write the generated files again, after rescuing any edit. Gives the paths `written` and `rescued`."""
        self._require_no_batch("rendered")
        with self._writing(render_all=True) as transaction:
            publisher = transaction.watch_files()
        return {"written": publisher.written, "rescued": publisher.rescued}

    def repair(self, backup: StrPath | None = None, *, progress: Progress | None = None) -> Json:
        """Bring back the true events, rebuild every cache, and render. A damaged database is set aside.

        It draws on the spare copy, and on `backup`: a remote's name, a folder or a database. The operator's repair
        also settles a fork.
        """
        from handoff_ledger.maintenance.repair import repair
        from ledger.repair.sources import backup_at

        self._require_no_batch("repaired")
        if isinstance(backup, str) and backup in dict(remotes.configured(self.layout)):
            from handoff_ledger.sharing.anchoring import downloaded

            with downloaded(self.layout, *remotes.configured(self.layout, backup)) as source:
                return repair(self, [source], progress)
        with translate_errors(self.folder):
            sources = [] if backup is None else [backup_at(self.folder / backup)]
        return repair(self, sources, progress)

    def _require_no_batch(self, verb: str) -> None:
        if self._transaction:
            raise Refused(f"The ledger cannot be {verb} inside a batch.", "do it after the batch")
