import os
import shutil
import subprocess
import sys

import pytest

from ledger.disk import SCRATCH_SUFFIX, locked, write_scratch
from tests.conftest import ROOT
from tests.system.faults import kills

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def test_kills_at_random_moments_lose_nothing_and_leave_nothing_half_written(scene):
    counts = kills.run(scene, 20)
    assert [counts[f"kills of a {job}"] for job in ("write", "render", "backup", "repair")] == [5] * 4


def test_the_write_after_a_kill_sweeps_up_and_spares_the_scratch_files_of_others(scene):
    places = [scene.page, scene.marker, scene.copy.aside / "recent/x", scene.copy.spare_folder() / "x"]

    def die_while_writing(work, acknowledge):
        with work.batch():
            for place in places:
                write_scratch(place, b"half")
            os.kill(os.getpid(), 9)

    assert kills.in_child(scene, die_while_writing)[0]
    with locked(scene.folder / "another-copys-lock"):
        in_use = {write_scratch(places[-1], b"in use")}
    in_use.add(write_scratch(scene.page, b"in use, under no lock"))
    os.utime(write_scratch(scene.page, b"long abandoned"), (0, 0))
    assert len(kills.scratch_files(scene)) == 7
    scene.claim()
    assert set(scene.folder.rglob(f"*{SCRATCH_SUFFIX}")) == in_use


def test_a_full_disk_gives_a_clear_error_and_leaves_the_ledger_whole(tmp_path):
    mount = 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this system gives no mount namespace")
    command = [sys.executable, "-m", "tests.system.faults.full_disk", tmp_path, "0", "36", "120", "3000"]
    done = subprocess.run([*on_a_small_disk, *command], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
