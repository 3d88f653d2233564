"""Copilot CLI reads `.github/mcp.json` only where there is no `.mcp.json`, which it shares with Claude Code."""

import json

import pytest

from cli.connect.connection import Connection

THEIRS = '{"mcpServers": {"db": {"command": "db"}}}\n'


@pytest.fixture
def servers(root):
    """The servers that Copilot CLI loads."""
    files = [root / ".mcp.json", root / ".github/mcp.json"]
    return lambda: set(json.loads(next(filter(lambda file: file.exists(), files)).read_text())["mcpServers"])


@pytest.mark.parametrize("path", [".mcp.json", ".github/mcp.json", ".github/workflows/ci.json", "other.json"])
def test_it_gets_our_server_beside_the_users_and_remove_leaves_nothing(connect, write, snapshot, servers, path):
    write(path, THEIRS)
    before = snapshot()
    assert connect("copilot").connected() == ["copilot"]
    assert servers() == ({"db", "handoff"} if path.endswith("mcp.json") else {"handoff"})
    assert connect("copilot").changed == {}
    connect("copilot", remove=True)
    assert snapshot() == before


@pytest.mark.parametrize(("first", "last"), [("claude", "copilot"), ("copilot", "claude")])
def test_the_shared_server_stays_until_both_hosts_are_removed(connect, write, snapshot, servers, first, last):
    write(".mcp.json", THEIRS)
    before = snapshot()
    connect(first, last)
    connection = connect(first, remove=True)
    assert (connection.connected(), connection.status()[1], servers()) == ([last], [], {"db", "handoff"})
    connect(last, remove=True)
    assert snapshot() == before


def test_status_notices_a_later_mcp_json_that_hides_our_server(connect, write, operator, servers):
    connect("copilot")
    write(".mcp.json", THEIRS)
    assert [problem["remedy"] for problem in Connection(operator).status()[1]] == ["handoff connect copilot"]
    assert connect("copilot").status()[1] == [] and "handoff" in servers()


def test_its_instructions_file_shows_that_it_is_in_use(write, operator):
    write(".github/copilot-instructions.md", "Be kind.\n")
    assert "copilot" in Connection(operator).in_use()
