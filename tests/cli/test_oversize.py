"""Each reader meets a sparse 3 GB file or an endless stream, in a process that may use 2 GB of memory."""

import json
import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from handoff_ledger import Workspace
from ledger import git as git_module
from ledger.disk import read_limited
from ledger.errors import TooLarge, Unavailable

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")]

HUGE = 3 << 30
CAPPED = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", sys.executable, "-m", "handoff_ledger"]
CLAIM = "claim Second --as claude"


def inflate(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    os.truncate(file, HUGE)
    return file


def git(root, *arguments):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments], cwd=root, check=True)


@pytest.fixture
def project(root):
    git(root, "init", "-q")
    with Workspace.init(root, agent="operator") as work, work.acting_as("claude") as claude:
        claude.claim("First")
    return root


@pytest.fixture
def capped(project):
    """Runs a command under the cap, with an endless stdin, and returns its status and all that it printed."""

    def run(command, stdin="/dev/zero"):
        with open(stdin, "rb") as endless:
            done = subprocess.run(
                [*CAPPED, *command.split()], cwd=project, stdin=endless, capture_output=True, text=True, timeout=120
            )
        said = done.stdout + done.stderr
        assert not any(word in said for word in ("Unexpected failure", "Traceback", "MemoryError")), said
        return done.returncode, said

    return run


# The file, the command that meets it, its exit status, and words of what it prints.
FILES = [
    ("HANDSHAKE.md", "verify --files", 1, "size limit of 32 MiB"),
    ("HANDSHAKE.md", "resume --as codex", 0, "First"),
    (".handoff/config.toml", CLAIM, 1, "size limit of 1 MiB"),
    (".handoff/local/rendered-main.json", CLAIM, 0, ""),
    (".handoff/handoffs/notes.md", "verify", 0, "Intact"),
    ("big.txt", f"{CLAIM} --file big.txt", 1, "over 16 MiB"),
    ("big.md", "import big.md --as operator", 1, "16 MiB"),
    ("big.txt", "verify --against big.txt", 1, "16 MiB"),
    ("big.key", "key add big.key --as operator", 1, "size limit of 64 KiB"),
    (".mcp.json", "connect claude --as operator", 1, "size limit of 4 MiB"),
    ("~/**/claude.key", CLAIM, 1, "size limit of 64 KiB"),
    ("~/**/checkpoint", "verify", 5, "no anchor"),
]


@pytest.mark.parametrize(("name", "command", "status", "words"), FILES)
def test_an_oversize_file_is_refused_or_passed_over(capped, project, home, name, command, status, words):
    file = inflate(next(home.glob(name[2:])) if name.startswith("~/") else project / name)
    ended, said = capped(command)
    assert (ended, words in said) == (status, True), said
    assert file.stat().st_size == HUGE or ".handoff/local/" in name


def test_an_oversize_generated_file_is_left_whole_and_the_remedy_works(capped, project):
    handshake = inflate(project / "HANDSHAKE.md")
    for command, status in ((CLAIM, 0), ("verify", 4), ("render", 1)):
        ended, said = capped(command)
        assert ended == status and all(words in said for words in ("limit of 32 MiB", "away", "handoff render")), said
    assert handshake.stat().st_size == HUGE
    handshake.rename(project.parent / "moved")
    assert capped("render")[0] == 0 and "Second" in handshake.read_text()
    with Workspace.open(project) as work:
        assert work.verify().intact


def test_a_redaction_is_made_and_names_the_files_that_it_could_not_read(capped, project):
    files = [inflate(project / name) for name in ("HANDSHAKE.md", ".handoff/backups/rescued/0-HANDSHAKE.md")]
    with Workspace.open(project, agent="claude") as work:
        claim = work.claim("The staging password is in the blue folder")
    status, said = capped(f"redact {claim.short_id} --why Private --as operator")
    assert status == 1 and "copies remain" in said and said.count("HANDSHAKE.md is over the size limit") == 2, said
    for number, file in enumerate(files):
        file.rename(project.parent / f"moved-{number}")
    with Workspace.open(project) as work:
        assert work.repair()["whole"] and "blue folder" not in work.show().text


def test_a_spare_batch_with_an_endless_line_is_refused_and_the_remedy_works(capped, project, home):
    batch = inflate(next(home.glob("**/*.notes")))
    status, said = capped("verify")
    assert status == 1 and f"{batch} has a line over the size limit" in said and "handoff repair" in said
    batch.rename(project.parent / "moved")
    with Workspace.open(project) as work:
        assert work.repair()["whole"] and work.verify().intact


def test_endless_input_is_refused(capped, project):
    status, said = capped("claim - --as claude")
    assert status == 1 and "at most 1 MiB" in said
    assert capped("hook claude stop")[0] == 0
    assert "size limit of 64 MiB" in (project / ".handoff/local/hooks/claude.stop").read_text()


def test_a_device_that_never_ends_is_refused_and_a_file_at_the_limit_is_not(tmp_path):
    (tmp_path / "endless").symlink_to("/dev/zero")
    with pytest.raises(TooLarge):
        read_limited(tmp_path / "endless", 1024)
    (tmp_path / "full").write_bytes(b"x" * 1024)
    assert read_limited(tmp_path / "full", 1024) == b"x" * 1024
    with pytest.raises(TooLarge):
        read_limited(tmp_path / "full", 1023)


def test_git_is_stopped_at_the_limit_on_its_output(project, monkeypatch):
    monkeypatch.setattr(git_module, "MAX_OUTPUT_BYTES", 1 << 20)
    with pytest.raises(Unavailable, match="size limit of 1 MiB"):
        git_module.Git(project).run("-c", "alias.endless=!yes", "endless")


def test_the_mcp_server_answers_an_oversize_request_and_goes_on(project):
    call = {"method": "tools/call", "params": {"name": "claim", "arguments": {"text": "x" * (17 << 20)}}}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipe = subprocess.PIPE
    with subprocess.Popen([*CAPPED, "mcp", "--as", "claude"], cwd=project, stdin=pipe, stdout=pipe) as server:

        def ask(request):
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        assert "result" in ask({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
        for request in ({"jsonrpc": "2.0", "id": 1, **call}, {**call, "jsonrpc": "2.0", "id": "last"}):
            answer = ask(request)
            assert answer["id"] == request["id"] and "size limit of 16 MiB" in answer["error"]["message"]
        call["params"]["arguments"]["text"] = "Short"
        assert not ask({"jsonrpc": "2.0", "id": 3, **call})["result"].get("isError")
    assert "Short" in (project / "HANDSHAKE.md").read_text()


def test_the_viewer_drops_an_endless_request_and_goes_on(project):
    with subprocess.Popen(
        [*CAPPED, "view", "--no-open", "--port", "0", "--json"], cwd=project, stdout=subprocess.PIPE
    ) as viewer:
        try:
            url = urlsplit(json.loads(viewer.stdout.readline())["url"])
            with socket.create_connection((url.hostname, url.port), 60) as endless, pytest.raises(ConnectionError):
                endless.sendall(b"GET /")
                for _ in range(3 << 10):
                    endless.sendall(b"x" * (1 << 20))
            with socket.create_connection((url.hostname, url.port), 60) as usual:
                usual.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert usual.recv(100).startswith(b"HTTP/1.1 200")
        finally:
            viewer.terminate()
