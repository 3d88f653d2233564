"""Finds the user's own settings that a host stops reading once one of our files exists, and says what to do."""

from contextlib import suppress

from cli.connect import jsonc
from cli.connect.additions import SERVER
from cli.connect.editor import Editor


def hidden_servers(editor: Editor) -> list[str]:
    """What to do, where there is a .mcp.json."""
    if _servers(editor, ".github/mcp.json") <= {SERVER, *_servers(editor, ".mcp.json")}:
        return []
    return ["Copilot CLI: .mcp.json hides your servers in .github/mcp.json. Copy them into .mcp.json."]


def hidden_rules(editor: Editor, settings: str) -> list[str]:
    """What to do, where we make AGENTS.md beside the user's CLAUDE.md. `settings` is OpenCode's file."""
    with suppress(ValueError, OSError, KeyError, TypeError):
        if any(name.endswith("CLAUDE.md") for name in map(str, jsonc.read(editor.text(settings))["instructions"])):
            return []
    return [f'OpenCode: AGENTS.md hides your CLAUDE.md. Add "instructions": ["CLAUDE.md"] to {settings}.']


def _servers(editor: Editor, path: str) -> set[str]:
    with suppress(ValueError, OSError, KeyError, TypeError):
        return set(jsonc.read(editor.text(path))["mcpServers"])
    return set()
