"""Finds the user's own hooks that run `handoff hook` from a host's other settings, so that none is added twice."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cli.connect import jsonc
from cli.connect.additions import Hooks
from handoff_ledger.files import read_or_skip

# For each host: its other files in the project, the variable that moves its folder in the home folder, and files there.
_OTHER_SETTINGS = {
    "claude": ((".claude/settings.json", ".claude/settings.local.json"), "CLAUDE_CONFIG_DIR", ("settings.json",)),
    "codex": ((".codex/config.toml",), "CODEX_HOME", ("hooks.json", "config.toml")),
    "gemini": ((), "", ("settings.json",)),
    "cursor": ((), "", ("hooks.json",)),
    "copilot": ((), "COPILOT_HOME", ("hooks/*.json",)),
}


def hooks_elsewhere(host: str, root: Path, path: str) -> dict[str, Path]:
    """Each of our events that a file other than `path` runs already, and that file."""
    found: dict[str, Path] = {}
    for file in _other_files(host, root):
        with suppress(ValueError, OSError):
            if file.is_file() and file.resolve() != (root / path).resolve():
                text = read_or_skip(file).decode("utf-8-sig")
                settings = tomllib.loads(text) if file.suffix == ".toml" else jsonc.read(text)
                found |= dict.fromkeys(Hooks(host).events(settings), file)
    return found


def _other_files(host: str, root: Path) -> Iterator[Path]:
    in_project, variable, in_home = _OTHER_SETTINGS.get(host, ((), "", ()))
    yield from (root / name for name in in_project)
    folder = Path(os.environ.get(variable) or Path.home() / f".{host}")
    for pattern in in_home:
        yield from sorted(folder.glob(pattern))
