"""Runs functions in other processes, since Python code in threads would take turns on one core.

If a process cannot start or fails, the caller must do the work itself.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

Result = TypeVar("Result")

_INSTALLED_IN = str(Path(__file__).absolute().parents[1])
# A new interpreter, because a fork is unsafe beside threads and multiprocessing would run the caller's script again.
# A caller that is killed cannot end its worker, so the worker exits when its parent changes.
_PROGRAM = """
import _thread, os, pickle, sys, time
def end_with(parent):
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
_thread.start_new_thread(end_with, (os.getppid(),))
sys.path[:] = sys.argv[1:]
answers, sys.stdout = sys.stdout.buffer, sys.stderr
while sys.stdin.buffer.peek(1):
    pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
    answers.flush()
"""


def cores() -> int:
    """Count the cores that this process may use, which in a container can be far fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Worker(Generic[Result]):
    """A process that does one job at a time: call `result` after each `start`. Jobs and results are pickled."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        if cores() > 1 and Path(sys.executable or "").name.lower().startswith("python"):
            with suppress(OSError):
                command = [sys.executable, "-P", "-c", _PROGRAM, _INSTALLED_IN, *sys.path]
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
                )

    def start(self, job: Callable[[], Result]) -> None:
        if self._process and self._process.stdin:
            try:
                self._process.stdin.write(pickle.dumps(job))
                self._process.stdin.flush()
            except OSError:
                self.close()

    def result(self) -> Result | None:
        """Wait for the job and return its result. Returns None if it failed, and then every later job fails too."""
        if self._process and self._process.stdout:
            try:
                answer: Result = pickle.load(self._process.stdout)
                return answer
            except Exception:  # bytes that are no pickle can raise nearly anything
                self.close()
        return None

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:  # part of a job may still be waiting to be written
                process.kill()
            process.wait()
