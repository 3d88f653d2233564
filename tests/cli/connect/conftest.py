import os
import subprocess
import sys
from pathlib import Path

import pytest

from cli.connect.connection import Connection


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """`handoff` is on PATH, as the hosts and git need it to be."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def connect(operator):
    """`connect("claude")`, or with `remove=True`, in this process. With no name, every host."""

    def run(*names, remove=False):
        connection = Connection(operator)
        (connection.remove if remove else connection.add)(names or ["claude", "codex", "gemini", "cursor"])
        return connection

    return run


@pytest.fixture
def write(root):
    def run(path, data):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data.encode() if isinstance(data, str) else data)
        return root / path

    return run


@pytest.fixture
def snapshot(root):
    """The user's files, folders and links, with their modes."""

    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()

    return lambda: {
        path.relative_to(root).as_posix(): (path.lstat().st_mode, content(path))
        for path in root.rglob("*")
        if path.relative_to(root).parts[0] not in (".handoff", "HANDSHAKE.md")
    }


@pytest.fixture
def git(root, claude):
    def run(*arguments, cwd=root, succeeds=True):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    claude.seam(goal="Tides", stopped="Half way", next="The rest")
    run("init")
    run("add", ".")
    run("commit", "-m", "Start")
    return run
