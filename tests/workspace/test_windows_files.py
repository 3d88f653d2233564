"""Where Windows treats files differently. These run everywhere, and expect a refusal only where Windows forces one."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from handoff_ledger import Unavailable, Workspace
from ledger.home import Home
from ledger.remotes.git_cache import GitCache

WINDOWS = sys.platform == "win32"
HOLD = "import sys; file = open(sys.argv[1], 'rb'); print(flush=True); sys.stdin.read()"


@contextmanager
def open_elsewhere(path):
    """Gives the words that a message should have for the program."""
    python = sys._base_executable  # a virtual environment's python.exe only starts this one
    with subprocess.Popen([python, "-c", HOLD, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        yield f"is open in python.exe (process {program.pid})"


def run_despite(path, action):
    """Runs `action` while another program has `path` open. Windows must name it, and succeed once it has closed."""
    with open_elsewhere(path) as program:
        if not WINDOWS:
            return action()
        before = {file: file.read_bytes() for file in path.parent.glob("ledger.db")}
        with pytest.raises(Unavailable) as refusal:
            action()
        assert f"{path.name} {program}" in refusal.value.message
        assert {file: file.read_bytes() for file in before} == before
    return action()


def test_a_write_waits_for_a_program_that_has_a_document_open_for_a_moment(root, claude, monkeypatch):
    replace, reader = os.replace, open(root / "HANDSHAKE.md", "rb")  # noqa: SIM115

    def close_after_the_first_try(source, target):
        if target == root / "HANDSHAKE.md":
            threading.Timer(0.05, reader.close).start()
        replace(source, target)

    monkeypatch.setattr(os, "replace", close_after_the_first_try)
    assert claude.claim("The feed is late").warnings == []
    assert b"The feed is late" in (root / "HANDSHAKE.md").read_bytes()


def test_a_document_that_stays_open_is_named_and_rendered_once_it_is_closed(root, claude):
    with open_elsewhere(root / "HANDSHAKE.md"):
        warnings = claude.claim("The feed is late").warnings
    assert ["HANDSHAKE.md: another program has it open" in each for each in warnings] == ([True] if WINDOWS else [])
    run_despite(root / "HANDSHAKE.md", claude.render)
    assert b"The feed is late" in (root / "HANDSHAKE.md").read_bytes() and claude.verify().intact
    assert not list(root.rglob("*.handoff-tmp"))


def test_a_read_only_document_is_rendered_and_stays_read_only(root, claude):
    page = root / "HANDSHAKE.md"
    page.chmod(0o444)
    assert claude.claim("The feed is late").warnings == []
    assert b"The feed is late" in page.read_bytes() and page.stat().st_mode & 0o777 == 0o444


@pytest.mark.parametrize("command", ["repair", "init --new"])
def test_a_destroyed_database_is_replaced_whole_or_not_at_all(root, operator, command):
    def run():
        operator.repair() if command == "repair" else Workspace.init(root, agent="operator", new=True).close()

    operator.close()
    database = root / ".handoff/ledger.db"
    database.write_bytes(b"overwritten" * 1000)
    database.with_name("ledger.db-shm").write_bytes(b"\0" * 32768)
    run_despite(database.with_name("ledger.db-shm"), run)
    with Workspace.open(root) as work:
        assert work.verify().intact


def test_join_removes_an_old_wal_or_names_the_program_that_has_it_open(operator, tmp_path):
    hub, other = tmp_path / "hub", tmp_path / "other"
    hub.mkdir()
    operator.add_remote("hub", str(hub))
    operator.sync()
    (other / ".handoff").mkdir(parents=True)
    (other / ".handoff/ledger.db-wal").touch()
    with run_despite(other / ".handoff/ledger.db-wal", lambda: Workspace.join(other, str(hub))) as work:
        assert work.verify().intact


@pytest.mark.parametrize("copy", ["search index", "backup"])
def test_redact_clears_a_copy_that_is_open_or_says_so_and_repair_finishes(root, operator, copy):
    claim = operator.claim("The door code is marmalade-sunrise")
    operator.backup("kept.db")
    assert operator.search("marmalade")
    with open_elsewhere(root / "kept.db" if copy == "backup" else operator.layout.search_index) as program:
        failed = operator.redact(claim, why="a secret")["failed"]
        assert not operator.search("marmalade")
    assert [program in message for message in failed] == ([True] if WINDOWS else [])
    assert operator.repair()["whole"]
    assert [file for file in root.rglob("*") if file.is_file() and b"marmalade" in file.read_bytes()] == []


def test_search_answers_while_a_damaged_index_is_open(claude):
    claude.claim("The feed is late")
    claude.layout.search_index.write_bytes(b"overwritten" * 1000)
    with open_elsewhere(claude.layout.search_index):
        assert len(claude.search("feed")) == 1


def test_a_backup_fills_an_empty_folder(claude, tmp_path):
    (tmp_path / "empty").mkdir()
    claude.backup(tmp_path / "empty")
    with Workspace.open(tmp_path / "empty") as copy:
        assert copy.root == (tmp_path / "empty").resolve() and copy.verify().intact


def test_a_git_cache_is_discarded_with_its_read_only_packs(root, tmp_path):
    cache = GitCache(tmp_path, root, "hub.git")
    pack = cache.path / "objects/pack/pack-1.pack"
    pack.parent.mkdir(parents=True)
    pack.write_bytes(b"erased text")
    pack.chmod(0o444)
    cache.discard()
    assert not cache.path.exists()


def test_the_viewer_sees_an_edit_of_the_same_size_where_ctime_is_the_time_of_creation(root, claude, monkeypatch):
    def stat_as_on_windows(path, real=os.stat):
        status = real(path)
        return SimpleNamespace(**{name: getattr(status, name) for name in dir(status) if name[:3] == "st_"} | created)

    def stamp():
        with monkeypatch.context() as patch:
            patch.setattr(os, "stat", stat_as_on_windows)
            return claude.view_stamp(files=True)

    page, created = root / "HANDSHAKE.md", {"st_ctime_ns": 0}
    os.utime(page, (1e9, 1e9))
    before = stamp()
    assert stamp() == before
    page.write_bytes(page.read_bytes().swapcase())
    assert stamp() != before


def test_keys_are_private_by_mode_or_on_windows_by_lying_in_the_users_profile(operator, home, monkeypatch):
    if WINDOWS:
        monkeypatch.delenv("HANDOFF_HOME")
        assert Home(None).folder.is_relative_to(os.path.realpath(os.environ["LOCALAPPDATA"]))
    else:
        assert {key.stat().st_mode & 0o777 for key in home.rglob("*.key")} == {0o600}


def test_a_git_worktree_finds_its_ledger_under_a_name_outside_the_systems_code_page(handoff, tmp_path):
    main = tmp_path / "Tromsø 潮"
    main.mkdir()
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", "../tree"]):
        subprocess.run([*git, *command], cwd=main, check=True, capture_output=True)
    Workspace.init(main).close()
    handoff("--as", "claude", "claim", "The feed is late", cwd=tmp_path / "tree")
    with Workspace.open(main) as work:
        assert len(work.log(type="claim")) == 1
