"""Finds the user's own settings that ours would hide from a host, or would repeat."""

import tomllib
from contextlib import suppress
from pathlib import Path

from cli.connect import jsonc
from cli.connect.additions import SERVER, Hooks
from cli.connect.editor import Editor
from handoff_ledger.files import read_or_skip

_TEAM_SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml"}


def hidden_servers(editor: Editor) -> list[str]:
    """Advise the user if .mcp.json hides any of their servers from Copilot CLI."""
    if _servers(editor, ".github/mcp.json") <= {SERVER, *_servers(editor, ".mcp.json")}:
        return []
    return ["Copilot CLI: .mcp.json hides your servers in .github/mcp.json. Copy them into .mcp.json."]


def hidden_rules(editor: Editor, settings: str) -> list[str]:
    """Advise the user if our AGENTS.md hides their CLAUDE.md from OpenCode, whose settings file is `settings`."""
    with suppress(ValueError, OSError, KeyError, TypeError):
        if any(name.endswith("CLAUDE.md") for name in map(str, jsonc.read(editor.text(settings))["instructions"])):
            return []
    return [f'OpenCode: AGENTS.md hides your CLAUDE.md. Add "instructions": ["CLAUDE.md"] to {settings}.']


def _servers(editor: Editor, path: str) -> set[str]:
    with suppress(ValueError, OSError, KeyError, TypeError):
        return set(jsonc.read(editor.text(path))["mcpServers"])
    return set()


def hooks_elsewhere(host: str, root: Path, path: str) -> dict[str, str]:
    """Each of our events that a file other than `path` runs already, and that file.

    Personal settings do not count: teammates lack them, and `cli.hooks.once` lets only one start hook answer.
    """
    if other := _TEAM_SETTINGS.get(host):
        with suppress(ValueError, OSError):
            if (file := root / other).is_file() and file.resolve() != (root / path).resolve():
                text = read_or_skip(file).decode("utf-8-sig")
                settings = tomllib.loads(text) if file.suffix == ".toml" else jsonc.read(text)
                return dict.fromkeys(Hooks(host).events(settings), other)
    return {}
