"""A worker gives a job's result, or None, and never an error."""

import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial

import psutil
import pytest

from ledger import workers


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_one_process_does_job_after_job_until_one_fails():
    def outcome(job):
        worker.start(job)
        return worker.result()

    large = bytes(1 << 20)
    with closing(workers.Worker()) as worker:
        assert outcome(os.getpid) == outcome(os.getpid) != os.getpid()
        assert outcome(partial(print, "noise")) is None
        assert outcome(partial(bytes, large)) == large
        assert outcome(partial(int, "seven")) is None
        assert outcome(partial(bytes, large)) is None


@pytest.mark.parametrize("executable", ["/nowhere/python", "/bin/an-embedding-program", None])
def test_without_an_interpreter_there_is_no_result(monkeypatch, executable):
    monkeypatch.setattr(workers.sys, "executable", executable)
    with closing(workers.Worker()) as worker:
        worker.start(os.getpid)
        assert worker.result() is None


@pytest.mark.skipif(os.name != "posix", reason="Only there does a process learn that its parent has gone.")
def test_a_worker_does_not_outlive_a_caller_that_is_killed():
    script = """
import functools, os, time
from ledger import workers
workers.cores = lambda: 2
worker = workers.Worker()
worker.start(os.getpid)
print(worker.result(), flush=True)
worker.start(functools.partial(time.sleep, 120))
os.kill(os.getpid(), 9)
"""
    worker = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).stdout)
    with suppress(psutil.NoSuchProcess):
        for _ in range(600):
            if psutil.Process(worker).status() == psutil.STATUS_ZOMBIE:
                return
            time.sleep(0.05)
        pytest.fail("The worker is still at its job.")
