"""Finds hooks that run `handoff hook` from a host's other settings in the project, so that none is added twice.

Personal settings do not count: teammates lack them, and `cli.hooks.once` lets only one start hook answer.
"""

import tomllib
from contextlib import suppress
from pathlib import Path

from cli.connect import jsonc
from cli.connect.additions import Hooks
from handoff_ledger.files import read_or_skip

_TEAM_SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/config.toml"}


def hooks_elsewhere(host: str, root: Path, path: str) -> dict[str, str]:
    """Each of our events that a file other than `path` runs already, and that file."""
    if other := _TEAM_SETTINGS.get(host):
        with suppress(ValueError, OSError):
            if (file := root / other).is_file() and file.resolve() != (root / path).resolve():
                text = read_or_skip(file).decode("utf-8-sig")
                settings = tomllib.loads(text) if file.suffix == ".toml" else jsonc.read(text)
                return dict.fromkeys(Hooks(host).events(settings), other)
    return {}
