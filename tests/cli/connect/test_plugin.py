import json
import re
import shlex
import tomllib

import click
import pytest

from cli.app import handoff
from docs import generate
from tests.conftest import ROOT

PLUGIN = ROOT / "cli/plugin"


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def test_the_plugins_files_are_up_to_date():
    stale = [path for path, text in generate.plugin_files().items() if (ROOT / path).read_text("utf-8") != text]
    assert stale == [], "Run: python docs/generate.py"


def test_the_plugin_has_the_hooks_and_servers_that_connect_writes(connect, root):
    connect("claude", "codex", "copilot")
    for_codex = read(PLUGIN / ".codex-plugin/plugin.json")
    assert read(PLUGIN / "hooks/hooks.json") == read(root / ".claude/settings.json")
    assert read(PLUGIN / "hooks/copilot.json") == read(root / ".github/hooks/handoff.json")
    assert for_codex["hooks"] == read(root / ".codex/hooks.json")
    # Claude Code starts only one of two servers that have the same command and arguments.
    ours, projects = (read(folder / ".mcp.json")["mcpServers"]["handoff"] for folder in (PLUGIN, root))
    assert ours.items() >= projects.items()
    servers = tomllib.loads((root / ".codex/config.toml").read_text())["mcp_servers"]
    assert for_codex["mcpServers"]["handoff"].items() >= servers["handoff"].items()


@pytest.mark.parametrize(
    "manifest", [".claude-plugin/marketplace.json", ".claude-plugin/plugin.json", "cli/plugin/.plugin/plugin.json"]
)
def test_a_manifest_names_only_paths_that_exist(manifest):
    paths = re.findall(r'"(\./[^"]+)"', (ROOT / manifest).read_text("utf-8"))
    assert paths
    assert [path for path in paths if not ((ROOT / manifest).parents[1] / path).exists()] == []


def test_the_skill_gives_only_commands_that_would_be_accepted():
    lines = re.findall(r"`handoff ([^`]+)`", (PLUGIN / "skills/handoff/SKILL.md").read_text("utf-8"))
    assert "setup" in lines
    for name, *arguments in map(shlex.split, lines):
        handoff.get_command(click.Context(handoff), name).make_context(name, arguments)
