"""Verifying, rebuilding and writing many events, beside an earlier release that does the same to the same ledger."""

import shutil
import sqlite3
from contextlib import closing

from tests.bench.speed.commands import CLAIM
from tests.bench.speed.timing import BIN, heading, medians, process, row

KEPT_TABLES = ("events", "attachments", "checkpoints", "heads", "tree")
WRITES = """
import contextlib, sys, tempfile
from handoff_ledger import Workspace
with tempfile.TemporaryDirectory() as folder, Workspace.init(folder, agent="claude") as work:
    with work.batch() if sys.argv[1] == "batch" else contextlib.nullcontext():
        for _ in range(int(sys.argv[2])):
            work.claim(sys.argv[3])
"""


def against_release(root, events, release, scratch, rounds):
    theirs, uncached = (shutil.copytree(root, scratch / name) for name in ("theirs", "uncached"))
    process(release / "handoff", "repair", cwd=theirs)()  # gives it the release's own caches
    _drop_projections(uncached)
    single, batched = max(2, events // 200), max(2, events // 10)

    def jobs(programs, ledger):
        handoff, python = programs / "handoff", programs / "python"
        return {
            "`verify`": process(handoff, "verify", cwd=ledger),
            "`verify --quick`": process(handoff, "verify", "--quick", cwd=ledger),
            # A read that finds no projections rebuilds them in a scratch database, and changes nothing.
            "Rebuilding the projections": process(handoff, "log", "-n", "1", cwd=uncached),
            f"{single:,} claims from Python": process(python, "-P", "-c", WRITES, "single", str(single), CLAIM),
            f"A batch of {batched:,} claims": process(python, "-P", "-c", WRITES, "batch", str(batched), CLAIM),
        }

    ours, earlier = jobs(BIN, root), jobs(release, theirs)
    heading(f"Beside the release, on {events:,} mixed events")
    for name in ours:
        taken = medians({"ours": ours[name], "release": earlier[name]}, rounds)
        row(name, taken["ours"], "the release", taken["release"])
    for folder in (theirs, uncached):
        shutil.rmtree(folder)


def _drop_projections(root):
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if name not in KEPT_TABLES and not name.startswith(("_", "sqlite_")):
                db.execute(f"DROP TABLE {name}")
