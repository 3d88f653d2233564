"""A worker gives a job's result, or None, and never an error."""

import os
from contextlib import closing
from functools import partial

import pytest

from ledger import workers


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)


def test_a_job_that_fails_gives_no_result():
    with workers.started(partial(int, "7")) as good, workers.started(partial(int, "seven")) as bad:
        assert (good(), bad()) == (7, None)


def test_one_process_does_job_after_job_until_one_fails():
    def outcome(job):
        worker.start(job)
        return worker.result()

    large = bytes(1 << 20)
    with closing(workers.Worker()) as worker:
        assert outcome(os.getpid) == outcome(os.getpid) != os.getpid()
        assert outcome(partial(print, "noise")) is None
        assert outcome(partial(bytes, large)) == large
        assert outcome(partial(os._exit, 1)) is None
        assert outcome(partial(bytes, large)) is None


@pytest.mark.parametrize("executable", ["/nowhere/python", "/bin/an-embedding-program", None])
def test_without_an_interpreter_there_is_no_result(monkeypatch, executable):
    monkeypatch.setattr(workers.sys, "executable", executable)
    with workers.started(os.getpid) as result:
        assert result() is None
