import os
import subprocess
import sys
import time
from itertools import count

import psutil
import pytest

from cli.mcp.conversations import Conversation, named_by_codex


@pytest.fixture
def announce(tmp_path):
    ticks = count()

    def write(session, age=0):
        (tmp_path / "session-claude").write_text(f"{session}\n")
        os.utime(tmp_path / "session-claude", (0, time.time() - age + next(ticks)))

    return write


def test_a_fresh_announcement_wins_over_the_environment_and_an_old_one_does_not(tmp_path, announce):
    announce("yesterday", age=86400)
    server = Conversation(tmp_path, "claude", "given")
    assert server.current() == "given"
    announce("cleared")
    assert server.current() == "cleared"


def test_a_server_never_takes_up_another_windows_conversation(tmp_path, announce):
    first, second = Conversation(tmp_path, "claude", "one"), Conversation(tmp_path, "claude", "two")
    announce("two")
    assert (first.current(), second.current()) == ("one", "two")
    announce("two-cleared")
    second.close()
    assert first.current() == "one"
    announce("one-cleared")
    assert first.current() == "one-cleared"


def test_servers_that_were_given_no_id_never_share_one(tmp_path, announce):
    first, second = Conversation(tmp_path, "claude", None), Conversation(tmp_path, "claude", None)
    announce("one")
    assert first.current() == "one"
    assert second.current() not in (None, "one")


def test_a_server_that_was_killed_does_not_count(tmp_path, announce):
    server = Conversation(tmp_path, "claude", "one")
    code = (
        "import os, pathlib, sys; from cli.mcp.conversations import Conversation\n"
        "other = Conversation(pathlib.Path(sys.argv[1]), 'claude', 'two'); print(os.getpid(), flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        other = psutil.Process(int(run.stdout.readline()))
        announce("two")
        assert server.current() == "one"
        other.kill()
    announce("cleared")
    assert server.current() == "cleared"


@pytest.mark.parametrize(
    ("turn", "session"),
    [('{"session_id":"s"}', "s"), ({"thread_id": "t"}, "t"), ("{", None), ({"session_id": 3}, None)],
)
def test_codexs_metadata_is_read_in_either_form_and_may_be_odd(turn, session):
    assert named_by_codex({"x-codex-turn-metadata": turn}) == session
