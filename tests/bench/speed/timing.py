"""Taking times side by side, and printing them as ratios."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


def medians(jobs, rounds):
    """Run each job in turn, `rounds` times after one to warm up. A job may return its own time, in seconds."""
    times = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            own = job()
            times[name].append(own if isinstance(own, float) else time.perf_counter() - start)
    return {name: statistics.median(taken[1:] or taken) for name, taken in times.items()}


def process(*command, cwd=None, stdin=b""):
    """A job that runs one program, which must succeed. A bare name is looked for in this environment."""
    arguments = [BIN / command[0], *command[1:]]

    def run():
        done = subprocess.run(arguments, cwd=cwd, input=stdin, capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}: {done.stdout + done.stderr}")

    return run


def time_and_memory(*command, cwd):
    """Seconds, and peak resident megabytes, of one run of a program and the processes that it starts, added up."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([BIN / command[0], *command[1:]], cwd=cwd, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with suppress(psutil.Error):  # one of them has just ended
                peak = max(peak, sum(each.memory_info().rss for each in (child, *child.children(recursive=True))))
            time.sleep(0.1)
    if child.returncode:
        raise RuntimeError(f"{command} exited {child.returncode}")
    return time.perf_counter() - start, peak / 1e6


def heading(title):
    print(f"\n{title}\n\n| Measure | Ours | Baseline | Ratio |\n|---|---|---|---|", flush=True)


def row(measure, ours, against, baseline):
    """`ours` and `baseline` are seconds."""
    shown = [f"{value * 1e3:.1f} ms" if value < 1 else f"{value:.1f} s" for value in (ours, baseline)]
    print(f"| {measure} | {shown[0]} | {against}: {shown[1]} | {ours / baseline:.2f} |", flush=True)
