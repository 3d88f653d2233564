"""A workspace with every kind of document, that can be put back as it was, and all that a user can see of it."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from handoff_ledger import Workspace
from ledger.home import Home
from projections.documents.footer import normalise
from tests.conftest import Clock
from tests.ledger.copies import Copy
from tests.system.histories.driver import generated_files

LATER = datetime(2026, 3, 3, tzinfo=UTC)


def play_every_document(operator):
    with operator.acting_as("claude") as claude, operator.acting_as("codex") as codex:
        fact = claude.claim("The gauge is metric", run="exit 0")
        (operator.root / "HANDSHAKE.md").write_text("Overwritten, and so rescued into an attachment\n")
        request = codex.message("Is it metric?", to="claude")
        claude.reply(request, "Yes")
        claude.brief("Calibrate", facts=fact, next_decision="Which datum")
        claude.update_session(goal="Calibrate the gauge", threads=["Datum"])
        claude.add_task("Read the gauge", feature="Tides")
        seam = claude.seam(goal="Calibrate", stopped="Half way", next="Finish")
        codex.ack(seam, understood="Half is left", first_action="Read it")
        for session in operator.sessions():
            if session["active"]:
                operator.end_session(session["key"], reason="died")
        claude.rollup(built="A calibration")
        codex.decide("Keep metres", because="The gauge is metric")
        operator.order("Never push to main")
        codex.claim("The cache is per process")


class Scene:
    def __init__(self, folder):
        self.folder, self.saved = folder / "live", folder / "saved"
        self.root, self.home = self.folder / "tidewatch", self.folder / "home"
        self.root.mkdir(parents=True)
        with Workspace.init(self.root, agent="operator", home=self.home, clock=Clock()) as operator:
            play_every_document(operator)
            self.ledger = operator.layout.ledger_id
        self.copy = Copy(self.root, Home(self.home), self.ledger)
        self.database, self.page = self.copy.database, self.root / "HANDSHAKE.md"
        self.marker = self.root / ".handoff/local/rendered-main.json"
        self.truth = self.seen()
        shutil.copytree(self.folder, self.saved)

    def reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.saved, self.folder)
        return self

    def open(self, agent="claude", root=None, now=LATER):
        return Workspace.open(root or self.root, agent=agent, home=self.home, clock=lambda: now)

    def claim(self, text="Later", agent="claude", **where):
        with self.open(agent, **where) as work:
            return work.claim(text)

    def verify(self, **where):
        with self.open(**where) as work:
            return work.verify()

    def repair(self, keep=None):
        with self.open("operator") as work:
            return work.repair(keep=keep)

    def seen(self):
        with self.open() as work:
            log = work.log()
            answers = [
                work.status(),
                work.audit(),
                work.agents(),
                work.sessions(include_ended=True),
                work.tasks()["tasks"],
            ]
            shown = [work.show().text, work.show(at=log[len(log) // 2]["id"]).text, work.blame()]
        files = {path: normalise(data) for path, data in generated_files(self.root).items()}
        with self.raw() as db:  # users are promised that they may query these
            rows = [db.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall() for table in ("events", "attachments")]
        return {"log": log, "answers": answers, "shown": shown, "files": files, "rows": rows}

    @contextmanager
    def raw(self):
        with closing(sqlite3.connect(self.database, isolation_level=None)) as db:
            yield db

    def columns(self):
        """Each table's columns, from the database's own schema."""
        with self.raw() as db:
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")]
            return {table: [row[1] for row in db.execute(f'PRAGMA table_info("{table}")')] for table in tables}

    def files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file())


def kinds(verdict):
    return [problem.kind for problem in verdict.problems]
