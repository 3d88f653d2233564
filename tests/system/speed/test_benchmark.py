import re
import subprocess
import sys
from pathlib import Path

from tests.conftest import ROOT


def test_the_benchmark_still_runs_at_a_tiny_size():
    command = [sys.executable, "-m", "tests.bench.speed", "--sizes", "40", "50", "50", "--rounds", "0"]
    command += ["--release", Path(sys.executable).parent]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"\| \d+\.\d\d \|$", done.stdout, re.MULTILINE)) >= 33
    assert "`join`, a first pull" in done.stdout
