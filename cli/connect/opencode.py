"""What we add to OpenCode's files: the server, in its own shape of settings, and a plugin in place of hooks."""

import re
from pathlib import Path

from cli.connect import jsonc
from cli.connect.additions import SERVER, JsonServer

_SCHEMA = "https://opencode.ai/config.json"
_MARK = "Written by `handoff connect opencode`"


class OpenCodeServer(JsonServer):
    table = "mcp"

    def __init__(self) -> None:
        self.entry = {"type": "local", "command": [SERVER, "mcp", "--as", "opencode"]}

    def add(self, text: str) -> str:
        # OpenCode writes this key into a file that lacks it, which would leave the new file modified in git.
        return super().add(text or jsonc.put("{}\n", ["$schema"], _SCHEMA))

    def remove(self, text: str) -> str:
        rest = super().remove(text)
        is_empty = rest != text and "".join(rest.split()) == f'{{"$schema":"{_SCHEMA}"}}'
        return "" if is_empty else rest


class Plugin:
    """OpenCode's plugin. Unlike the other additions, it is a whole file."""

    label = "hooks"

    def add(self, text: str) -> str:
        if text.strip() and _MARK not in text:
            raise ValueError("it is a plugin that `handoff connect` did not write")
        source = Path(__file__).with_suffix(".js").read_text("utf-8")
        return text if _unformatted(text) == _unformatted(source) else source

    def remove(self, text: str) -> str:
        return "" if _MARK in text else text


def _unformatted(source: str) -> str:
    """The source without what a formatter, or git's line endings, may change."""
    return re.sub(r"""[\s;,'"()]""", "", source)
