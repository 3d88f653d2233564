"""A read is recorded only if its text reached the model."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from handoff_ledger import Workspace

ATTENDED = {"CLAUDE_CODE_SESSION_ATTENDED": "1"}


@pytest.fixture
def readers(work):
    work.claim("The cache is per process")
    return lambda: [read["actor"] for read in work.log(type="read")]


def test_a_start_counts_only_where_the_host_passes_its_answer_on(host_named, readers):
    host_named("cursor").start()
    host_named("gemini").start(source="clear", session_id="two")
    host_named("codex").start(session_id="three", env={"CI": "true"})
    assert readers() == ["codex"]


@pytest.mark.parametrize(("event", "expected"), [("end", []), ("stop", ["claude"])])
def test_in_a_persons_window_it_counts_once_the_model_has_answered(event, expected, host_named, readers):
    claude = host_named("claude")
    assert "per process" in claude.start(env=ATTENDED)
    claude.fire(event, env=ATTENDED)
    assert readers() == expected


@pytest.mark.parametrize(("event", "expected"), [("failed", []), ("stop", ["claude"])])
def test_in_a_headless_run_it_counts_unless_the_first_request_failed(event, expected, host_named, readers):
    claude = host_named("claude")
    for each in ("start", event, "end"):
        claude.fire(each, env={"CLAUDE_CODE_SESSION_ATTENDED": "0"})
    assert readers() == expected


@pytest.mark.parametrize("command", ["hook claude start", "resume --as claude"])
def test_an_answer_that_could_not_be_printed_does_not_count(command, host_named, readers, root):
    gone, output = os.pipe()
    os.close(gone)
    payload = host_named("claude").payload("start").encode()
    with open(output, "wb"):
        subprocess.run(
            [sys.executable, "-m", "handoff_ledger", *command.split()], cwd=root, input=payload, stdout=output
        )
    assert readers() == []


def test_output_that_a_hosts_shell_would_cut_does_not_count(handoff, work, readers):
    with work.batch():
        for number in range(60):
            work.claim(f"Fact {number} " + "about the tides " * 40)
    assert "not recorded as read" in handoff("resume", "--budget", 50_000, env={"GEMINI_CLI": "1"}).stderr
    assert readers() == []
    handoff("resume", env={"GEMINI_CLI": "1"})
    assert readers() == ["gemini"]


def test_a_start_brings_the_personal_orders_and_copies_none(work, host_named):
    with Workspace.init(Path.home(), agent="operator", personal=True) as personal:
        personal.order("Never push to main")
    assert "[personal] Never push to main" in host_named("codex").start()
    assert work.log(type="read") and "Never push" not in str(work.log())
