import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from cli.hooks.journal import Journal
from cli.hooks.liveness import is_running
from handoff_ledger.evidence.commands import run_command

NESTED = """
import os, subprocess, sys, time
print(os.getpid(), flush=True)
if depth := int(sys.argv[1]):
    subprocess.Popen([sys.executable, __file__, str(depth - 1)], start_new_session=True)
time.sleep(120)
"""
HOST = """
import os, subprocess, sys
print(os.getpid(), flush=True)
subprocess.run([sys.executable, "-c", "from cli.hooks.liveness import host_process; print(host_process())"])
input()
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_timeout_ends_children_even_in_a_session_of_their_own(root):
    (root / "nested.py").write_text(NESTED)
    run = run_command(f'"{sys.executable}" nested.py 2', root, 8 if sys.platform == "win32" else 3)
    pids = [int(pid) for pid in run["output"].split()]
    assert "exit" not in run and len(pids) == 3
    deadline = time.monotonic() + 10
    while not all(map(is_gone, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert all(map(is_gone, pids))


def test_a_killed_host_is_noticed_at_once_and_a_reused_id_is_not_the_host():
    with subprocess.Popen([sys.executable, "-c", HOST], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        pid, host = int(run.stdout.readline()), run.stdout.readline().decode().strip()
        place, named, started = host.rsplit(" ", 2)
        assert int(named) == pid and is_running(host) is True
        assert is_running(f"{place} {pid} {int(started) - 1}") is False
        if sys.platform == "linux":  # version 0.1.0 wrote this, from proc_pid_stat(5)
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]
            assert host == f"{os.readlink('/proc/self/ns/pid')}{os.uname().nodename} {pid} {ticks}"
        psutil.Process(pid).kill()
    assert is_running(host) is False
    for unknown in ("", f"elsewhere {pid} {started}", f"{place} x 1", f"{place} -1 1"):
        assert is_running(unknown) is None


def test_hooks_that_run_at_once_lose_no_line(tmp_path):
    code = (
        "import sys; from cli.hooks.journal import Journal; journal = Journal(sys.argv[1], 'claude', 'one')\n"
        "print(flush=True); sys.stdin.read()\n"
        "for n in range(300): journal.add('edit', f'{sys.argv[2]}{n}')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", code, tmp_path, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.wait() == 0
    assert len({value for _, _, value in Journal(str(tmp_path), "claude", "one").lines()}) == 900


def test_a_message_keeps_its_line_endings(tmp_path):
    journal = Journal(str(tmp_path), "claude", "one")
    journal.keep_message("one\ntwo\x1a é")
    assert journal.message() == "one\ntwo\x1a é"


def test_the_variables_that_a_start_leaves_for_bash_have_no_carriage_return(handoff, operator, tmp_path):
    handoff("hook", "claude", "start", stdin='{"session_id": "one"}', env={"CLAUDE_ENV_FILE": str(tmp_path / "env")})
    assert (tmp_path / "env").read_bytes() == b"\nexport CLAUDE_CODE_SESSION_ID=one\n"
