"""A write that was recorded gives its id, whatever fails afterwards. One that was not recorded gives none."""

import json
import os
import subprocess
import sys

import pytest

from handoff_ledger import Workspace

pytestmark = pytest.mark.slow

# Runs the real command, with one method replaced by a statement that fails.
FAILING = """
import os, pkgutil, sys
from cli.main import run

owner, _, method = sys.argv.pop(1).rpartition(".")
statement = sys.argv.pop(1)
setattr(pkgutil.resolve_name(owner), method, lambda *given, **named: exec(statement))
run()
"""
SPARE = "ledger.spare.files:SpareCopy.push"
FILES = "handoff_ledger.files.publisher:Publisher.write"
SYNC = "handoff_ledger.actions.sync:SyncActions.deliver_seam"
CLAIM = ["claim", "The cache is per process"]
SEAM = ["seam", "--goal", "Fix it", "--stopped", "Reads work", "--next", "Edit warmup.py", "--to", "codex"]


@pytest.fixture(autouse=True)
def project(root):
    with Workspace.init(root, agent="operator") as work:
        yield work


def failing(method, statement, *arguments):
    return [sys.executable, "-c", FAILING, method, statement, *arguments, "--as", "claude"]


def run(root, command, stdout=subprocess.PIPE):
    return subprocess.run(command, cwd=root, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)


@pytest.mark.parametrize(
    ("method", "statement", "arguments", "status", "words"),
    [
        (SPARE, "raise MemoryError", CLAIM, 0, "saving the spare copy failed: MemoryError"),
        (SPARE, "raise KeyboardInterrupt", CLAIM, 1, "failed: interrupted"),
        (FILES, "1 / 0", [*CLAIM, "--json"], 0, "updating the files failed: ZeroDivisionError"),
        (SYNC, "raise KeyboardInterrupt", [*SEAM, "--json"], 1, "do not repeat it"),
        (SYNC, "1 / 0", SEAM, 1, "do not repeat it"),
        (SYNC, "os._exit(9)", SEAM, 9, ""),
    ],
)
def test_a_failure_after_the_commit_still_gives_the_id(project, root, method, statement, arguments, status, words):
    done = run(root, failing(method, statement, *arguments))
    [event] = project.log(type=arguments[0])
    printed = json.loads(done.stdout)["short_id"] if "--json" in arguments else done.stdout.strip()
    assert (printed, done.returncode) == (event["short_id"], status)
    assert words in done.stderr and "Unexpected failure" not in done.stderr


def test_a_failure_of_the_commit_itself_gives_no_id(project, root):
    done = run(root, failing("ledger.store.database:Store.keep_checkpoint", "raise OSError(28, 'Full')", *CLAIM))
    assert (done.stdout, done.returncode, project.log(type="claim")) == ("", 1, [])
    assert "Recorded" not in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("fault", ["a full disk", "a closed pipe"])
def test_the_id_goes_to_stderr_if_stdout_fails(project, root, fault):
    if fault == "a full disk":
        stdout = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, stdout = os.pipe()
        os.close(reader)
    done = run(root, [sys.executable, "-m", "handoff_ledger", *SEAM, "--as", "claude"], stdout)
    os.close(stdout)
    [event] = project.log(type="seam")
    assert f"Recorded as {event['short_id']}, so do not repeat it. But printing the result failed" in done.stderr


def test_the_mcp_server_answers_with_the_id_and_no_error(project, root):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    seam = {"name": "seam", "arguments": {"goal": "Fix it", "stopped": "Reads work", "next": "Edit warmup.py"}}
    pipe = subprocess.PIPE
    with subprocess.Popen(failing(SYNC, "1 / 0", "mcp"), cwd=root, stdin=pipe, stdout=pipe, text=True) as server:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/call", seam)]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            result = json.loads(server.stdout.readline())["result"]
    [event] = project.log(type="seam")
    first, warning = result["content"][0]["text"].split("\n")
    assert first == event["short_id"] and "do not repeat it" in warning and not result.get("isError")
