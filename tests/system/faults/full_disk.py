"""Each job, on a real disk with less and less room. test_crashes.py runs this on a small tmpfs of its own."""

import os
import random
import sys
from collections import Counter
from pathlib import Path

from handoff_ledger import Unavailable
from tests.system.faults import kills
from tests.system.faults.scene import Scene


def leave_free(disk, room):
    status = os.statvfs(disk)
    with open(disk / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, status.f_bavail * status.f_frsize - room)


def attempt(scene, disk, job, room):
    acknowledged = {event["id"] for event in scene.reset().truth["log"]}
    allowed = kills.prepare(scene, job, random.Random(room))
    damaged = scene.database.read_bytes() if scene.database.exists() else None
    leave_free(disk, room)
    try:
        with scene.open("operator" if job is kills.repair else "claude") as work:
            job(work, lambda recorded: acknowledged.add(recorded.id))
        result = "done"
    except Unavailable as error:
        assert "full" in error.message and "free some space" in error.remedy, f"{job.__name__}: {error}"
        result = "refused"
    verdict = scene.verify()
    assert verdict.intact or allowed, f"{job.__name__}, while still full: {verdict.text}"
    (disk / "filler").unlink()
    kills.check_after_kill(scene, job, allowed, acknowledged, damaged)
    return result


if __name__ == "__main__":
    disk = Path(sys.argv[1])
    scene = Scene(disk)
    for job in (kills.write, kills.render, kills.backup, kills.repair):
        results = Counter(attempt(scene, disk, job, int(kib) * 1024) for kib in sys.argv[2:])
        assert results["done"] and results["refused"], (job.__name__, results)
        print(job.__name__, dict(results))
