"""kill -9 at random moments of writes, renders, backups and repairs.

The long run: python -m tests.system.faults.kills 1000

Each victim is forked from this process, which has already imported everything, so the kill falls in the work itself.
"""

import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import closing
from pathlib import Path

from ledger.disk import SCRATCH_SUFFIX
from projections.documents.footer import read_footer
from tests.system.faults.scene import Scene, kinds
from tests.system.histories.driver import generated_files

EDIT = b"An edit that exists nowhere else\n"
KILLS_PER_LEDGER = 8


def write(work, acknowledge):
    acknowledge(work.claim("A claim"))
    with work.acting_as(f"agent-{os.getpid()}") as newcomer:
        acknowledge(newcomer.seam(goal="Ship", stopped="Half way", next="Finish"))


def render(work, acknowledge):
    work.render()


def backup(work, acknowledge):
    acknowledge(work.backup())


def repair(work, acknowledge):
    work.repair()


def prepare(scene, job, chance):
    """Give the job something to do. Returns the problems that verify may go on finding until the job has finished."""
    if job is render:
        for path in generated_files(scene.root):
            (scene.root / path).unlink()
        scene.page.write_bytes(EDIT)
        return {"missing", "edited"}
    if job is repair:
        damage = chance.choice(["row", "file", "gone"])
        if damage == "row":
            scene.copy.sql("UPDATE events SET body = '{}' WHERE type = 'claim'")
            return {"body_altered"}
        scene.copy.delete_database()
        if damage == "file":
            scene.database.write_bytes(b"Not a database\n" * 99)
        return {"database_missing", "database_damaged"}
    return set()


def in_child(scene, job, patience=None):
    """Returns whether it was killed, the ids that it acknowledged, and how long it ran."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, b"\n")
            with scene.open("operator" if job is repair else "claude") as work:
                job(work, lambda recorded: os.write(writer, f"{recorded.id}\n".encode()))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        pipe.readline()
        started = time.monotonic()
        if patience is not None:
            time.sleep(patience)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL), f"{job.__name__} failed by itself"
        return status != 0, pipe.read().split(), time.monotonic() - started


def scratch_files(scene):
    return list(scene.folder.rglob(f"*{SCRATCH_SUFFIX}"))


def check_after_kill(scene, job, allowed, acknowledged, damaged):
    for path, data in generated_files(scene.root).items():
        if SCRATCH_SUFFIX not in path and data != EDIT:
            assert (footer := read_footer(data)) and footer.matches_text, f"{path} is half written"
    for copy in scene.copy.aside.glob("damaged-*"):
        assert (copy / "ledger.db").read_bytes() == damaged, f"{copy} is half written"
    for copy in scene.copy.aside.glob("2026-*"):
        assert set(generated_files(copy)) >= set(scene.truth["files"]), f"{copy} lacks documents"
        with closing(sqlite3.connect(copy / ".handoff/ledger.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    verdict = scene.verify()
    assert verdict.intact or (verdict.problems and set(kinds(verdict)) <= allowed), verdict.text
    if verdict.status == "broken":
        assert scene.repair()["whole"]
    elif verdict.status == "changed":
        with scene.open() as work:
            work.render()
    acknowledged.add(scene.claim("After the kill").id)
    verdict = scene.verify()
    assert (verdict.status, verdict.remarks, verdict.unanchored) == ("intact", [], 0), verdict.text
    assert not scratch_files(scene), scratch_files(scene)
    with scene.raw() as db:
        assert acknowledged <= {event_id for (event_id,) in db.execute("SELECT id FROM events")}, "an event was lost"
        assert job is not render or db.execute("SELECT 1 FROM attachments WHERE data = ?", (EDIT,)).fetchone()


def run(scene, kills, seed=0):
    """A job that ends before its kill is checked too, but not counted."""
    chance, jobs, counts, lengths = random.Random(seed), (write, render, backup, repair), Counter(), {}
    for job in jobs:
        prepare(scene.reset(), job, random.Random(1))
        with scene.open("operator") as work:
            job(work, lambda recorded: None)
        prepare(scene.reset(), job, random.Random(1))
        lengths[job] = in_child(scene, job)[2]
    done = tries = 0
    while done < kills:
        if tries % KILLS_PER_LEDGER == 0:
            scene.reset()
            acknowledged = {event["id"] for event in scene.truth["log"]}
        job, tries = jobs[done % len(jobs)], tries + 1
        allowed = prepare(scene, job, chance)
        damaged = scene.database.read_bytes() if scene.database.exists() else None
        killed, ids, _ = in_child(scene, job, chance.uniform(0, lengths[job]))
        acknowledged.update(ids)
        done += killed
        counts[f"kills of a {job.__name__}"] += killed
        counts["kills that left scratch files"] += bool(scratch_files(scene))
        counts["kills after an acknowledged write"] += killed and bool(ids)
        check_after_kill(scene, job, allowed, acknowledged, damaged)
        for copy in (*scene.copy.aside.glob("damaged-*"), *scene.copy.aside.glob("2026-*")):
            shutil.rmtree(copy)
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        counts = run(Scene(Path(folder).resolve()), int(sys.argv[1]))
    print(*(f"{count:5} {name}" for name, count in sorted(counts.items())), "Nothing lost or half written.", sep="\n")
