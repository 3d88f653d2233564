"""Connecting OpenCode: its settings, its plugin, and the instruction file that it really reads."""

import json
import subprocess

import pytest

from cli.connect import jsonc
from cli.connect.connection import Connection, in_use

PLUGIN = ".opencode/plugins/handoff.js"
SERVER = {"type": "local", "command": ["handoff", "mcp", "--as", "opencode"]}
SCHEMA = '"$schema": "https://opencode.ai/config.json"'


def problems(work):
    return [problem["message"] for problem in Connection(work).status()[1]]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("opencode.json", None),
        ("opencode.json", f"{{\n  {SCHEMA}\n}}\n"),
        ("opencode.json", '{"mcp": {"docs": {"type": "remote", "url": "https://example.com"}}}'),
        ("opencode.jsonc", '\ufeff{\r\n\t// Ours\r\n\t"model": "a/b", /* cheap */\r\n}\r\n'),
    ],
)
def test_the_server_joins_the_users_settings_and_leaves_them_as_they_were(
    connect, operator, root, write, snapshot, path, text
):
    if text:
        write(path, text)
    before = snapshot()
    assert list(connect("opencode").changed) == [path, PLUGIN, "AGENTS.md"]
    settings = jsonc.read((root / path).read_text("utf-8-sig"))
    assert settings["mcp"]["handoff"] == SERVER and (text or "$schema" in settings)
    assert Connection(operator).connected() == ["opencode"] and problems(operator) == []
    assert not connect("opencode").changed
    connect("opencode", remove=True)
    assert snapshot() == before


def test_a_second_settings_file_does_not_get_a_second_server(connect, operator, write):
    connect("opencode")
    write("opencode.jsonc", "{}")
    assert not connect("opencode").changed and problems(operator) == []
    assert "opencode.json" in connect("opencode", remove=True).changed


def test_no_agents_file_is_made_that_would_hide_claude_md_from_opencode(connect, root, write):
    write("CLAUDE.md", "Use tabs.\n")
    connect("opencode")
    assert not (root / "AGENTS.md").exists() and "handoff resume" in (root / "CLAUDE.md").read_text()


def test_a_formatted_plugin_is_current_but_a_changed_or_missing_one_is_reported(connect, operator, root, write):
    connect("opencode")
    source = (root / PLUGIN).read_text()
    write(PLUGIN, source.replace('"', "'").replace(";\n", "\r\n").replace("  ", "\t"))
    assert problems(operator) == []
    for spoil in (lambda: write(PLUGIN, source.replace("dispose", "other")), (root / PLUGIN).unlink):
        spoil()
        assert [PLUGIN in problem for problem in problems(operator)] == [True]
        connect("opencode")
        assert (root / PLUGIN).read_text() == source


@pytest.mark.parametrize(
    ("path", "text"),
    [(PLUGIN, "export const MyHandoff = 1;\n"), ("opencode.json", '{"mcp": {"handoff": {"command": ["theirs"]}}}')],
)
def test_someone_elses_plugin_or_server_of_the_same_name_is_left_alone(connect, root, write, path, text):
    write(path, text)
    assert list(connect("opencode").left_alone) == [path]
    connect("opencode", remove=True)
    assert (root / path).read_text() == text


@pytest.mark.parametrize("sign", ["opencode.json", "opencode.jsonc", ".opencode/x", "~/.config/opencode/x"])
def test_opencode_is_found_by_its_files(root, write, home, monkeypatch, sign):
    monkeypatch.setenv("PATH", "")
    assert in_use(root) == []
    write(sign.replace("~", str(home.parent)), "{}")
    assert in_use(root) == ["opencode"]


def test_a_private_project_gets_the_server_and_plugin_beside_tracked_settings(handoff_here, root, write):
    def git(*arguments):
        identity = ["-c", "user.name=Them", "-c", "user.email=them@example.com"]
        return subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True).stdout

    write("opencode.json", "{}")
    write("CLAUDE.md", "Use tabs.\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")
    handoff_here("setup", "opencode", "--private")
    assert json.loads((root / ".opencode/opencode.json").read_text())["mcp"]["handoff"] == SERVER
    assert (root / PLUGIN).exists() and git("status", "--short") == b""
    assert not (root / "AGENTS.md").exists() and not (root / "CLAUDE.local.md").exists()
    handoff_here("setup", "--undo")
    assert sorted(path.name for path in root.iterdir()) == [".git", "CLAUDE.md", "opencode.json"]
