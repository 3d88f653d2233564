import os
import subprocess
import sys

import pytest

from ledger.disk import locked
from ledger.remotes.folder import FolderRemote
from tests.system.histories.driver import generated_files

# The process dies at the Nth moment at which it would have made something last: a commit, or a file's replacement.
DIE_AT = """
import os, sqlite3, sys
from handoff_ledger import Workspace

left = int(sys.argv[1])

def step(*_):
    global left
    left -= 1
    if left < 0:
        os._exit(9)

def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.set_trace_callback(lambda sql: sql == "COMMIT" and step())
    return db

sqlite3.connect = connect
sys.addaudithook(lambda event, _: event == "os.rename" and step())
Workspace.join(sys.argv[2], sys.argv[3], home=sys.argv[4]).close()
"""


def killed_at(moment, folder, url, home):
    done = subprocess.run([sys.executable, "-c", DIE_AT, str(moment), folder, url, home], capture_output=True)
    assert done.returncode in (0, 9), done.stderr
    return done.returncode == 9


def test_a_sync_killed_at_any_moment_loses_nothing(operator, claude, laptop, folder_url):
    made = []
    for moment in range(0, 100, int(os.environ.get("SYNC_KILL_STRIDE", "3"))):
        made += [claude.claim(f"Desk {moment}").id, laptop.claim(f"Laptop {moment}").id]
        operator.sync()
        laptop.close()
        was_killed = killed_at(moment, laptop.root, folder_url, laptop.home.folder)
        assert laptop.verify().intact
        assert laptop.sync().complete and operator.sync().complete
        assert generated_files(laptop.root) == generated_files(operator.root)
        if not was_killed:
            break
    assert 6 < moment < 90
    assert set(made) <= {event["id"] for event in laptop.log()} and laptop.log(type="backup") == []


@pytest.mark.parametrize("moment", [1, 6])
def test_a_join_that_is_killed_can_be_run_again(operator, claude, folder_url, join, tmp_path, moment):
    claude.claim("Tides are cached")
    operator.add_remote("team", folder_url)
    operator.sync()
    assert killed_at(moment, tmp_path / "laptop", folder_url, tmp_path / "home-of-laptop")
    laptop = join("laptop", folder_url)
    assert generated_files(laptop.root) == generated_files(operator.root) and laptop.verify().intact


def test_a_server_restart_in_the_middle_of_a_push_loses_nothing(operator, claude, postgres_server, postgres_url, join):
    operator.add_remote("fleet", postgres_url)
    operator.sync()
    with claude.batch():
        for number in range(510):
            claude.note(f"Reading {number}")

    synced = operator.sync(progress=lambda done, total: postgres_server.restart())

    assert [fault.kind for fault in synced.faults] == ["unreachable"] and operator.remotes()[0]["waiting"] > 500
    assert operator.sync().complete and operator.remotes()[0]["waiting"] == 0
    assert len(join("laptop", postgres_url).log(type="note")) == 510


def test_writers_never_wait_for_a_remote(operator, claude, laptop, monkeypatch):
    calls = set()

    def unlocked(name, real):
        def call(*arguments):
            with locked(laptop.layout.lock, 0):
                calls.add(name)
            return real(*arguments)

        return call

    claude.claim("Tides are cached")
    laptop.claim("Times are UTC")
    operator.sync()
    for name in ("ledger", "checkpoints", "fetch", "push"):
        monkeypatch.setattr(FolderRemote, name, unlocked(name, getattr(FolderRemote, name)))
    assert laptop.sync().complete and len(calls) == 4
