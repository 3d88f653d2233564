"""Connects and disconnects hosts, and reports what is wrong with a connection."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cli.connect.additions import Addition, Hooks, Instructions, JsonServer, TomlServer
from cli.connect.editor import Editor
from cli.hooks.health import health
from cli.hosts import detected_hosts
from handoff_ledger import Workspace

NOT_ON_PATH = {
    "message": "`handoff` is not on PATH, so the hosts and git cannot start it.",
    "remedy": "put it on PATH, for example by installing it with pipx or uv tool",
}


class Host(NamedTuple):
    """Where a host keeps its settings, how to tell that it is in use, and what it asks of the user."""

    title: str
    programs: tuple[str, ...]
    settings: dict[str, tuple[Addition, ...]]
    instructions: tuple[str, ...]
    """The usual file, then those that are used instead if they exist."""
    by_hand: str


HOSTS = {
    "claude": Host(
        "Claude Code",
        ("claude",),
        {".mcp.json": (JsonServer("claude", type="stdio"),), ".claude/settings.json": (Hooks("claude"),)},
        ("CLAUDE.md", ".claude/CLAUDE.md"),
        "restart it here, trust the folder, and approve the handoff server (/mcp).",
    ),
    "codex": Host(
        "Codex",
        ("codex",),
        {".codex/config.toml": (TomlServer("codex"),), ".codex/hooks.json": (Hooks("codex"),)},
        ("AGENTS.md", "AGENTS.override.md"),
        "restart it here, trust the project, and trust the new hooks in /hooks; it skips them until then.",
    ),
    "gemini": Host(
        "Gemini CLI",
        ("gemini",),
        {".gemini/settings.json": (JsonServer("gemini"), Hooks("gemini"))},
        ("GEMINI.md",),
        "restart it here, and trust the folder if it asks.",
    ),
    "cursor": Host(
        "Cursor",
        ("cursor", "cursor-agent"),
        {".cursor/mcp.json": (JsonServer("cursor", type="stdio"),), ".cursor/hooks.json": (Hooks("cursor"),)},
        ("AGENTS.md",),
        "trust the workspace, and enable the handoff server in its MCP settings.",
    ),
}


def in_use(root: Path) -> list[str]:
    """The hosts that this project has files of, that are installed, or that we run inside."""
    found = []
    for name, host in HOSTS.items():
        signs = [root / f".{name}", root / f"{name.upper()}.md", Path.home() / f".{name}"]
        if name in detected_hosts() or any(map(os.path.exists, signs)) or any(map(shutil.which, host.programs)):
            found.append(name)
    return found


def _instruction_file(root: Path, name: str) -> str:
    usual, *others = HOSTS[name].instructions
    # Codex reads its override in place of the usual file. Claude Code reads both of its own.
    preferred = [*others, usual] if name == "codex" else [usual, *others]
    return next((path for path in preferred if os.path.lexists(root / path)), usual)


def _files(root: Path, name: str) -> dict[str, tuple[Addition, ...]]:
    path = _instruction_file(root, name)
    # Claude Code stops reading AGENTS.md once there is a CLAUDE.md, so one that we create imports it.
    hides = path == "CLAUDE.md" and not os.path.lexists(root / path)
    return {**HOSTS[name].settings, path: (Instructions(hides_agents_file=hides),)}


class Connection:
    def __init__(self, work: Workspace) -> None:
        self.work = work
        self.editor = Editor(work.root, work.layout.local)
        self.changed: dict[str, str] = {}
        """Each file that was changed, and what was added to it or taken from it."""
        self.left_alone: dict[str, str] = {}
        """Each file that could not be changed, and why."""

    def add(self, names: Sequence[str]) -> None:
        self.work.enrol(*names)
        for name in names:
            for path, additions in _files(self.work.root, name).items():
                self._apply(self.editor.add, path, additions)

    def remove(self, names: Sequence[str]) -> None:
        root = self.work.root
        staying = [name for name in HOSTS if name not in names and self._is_connected(name)]
        still_read = {os.path.realpath(root / _instruction_file(root, name)) for name in staying}
        for name in names:
            blocks = [path for path in HOSTS[name].instructions if os.path.realpath(root / path) not in still_read]
            for path, additions in {**HOSTS[name].settings, **dict.fromkeys(blocks, (Instructions(),))}.items():
                if self._may_hold_ours(path):
                    self._apply(self.editor.remove, path, additions)

    def status(self) -> tuple[dict[str, Any], list[dict[str, str]]]:
        """Return when each connected host's hooks last ran, and a list of problems."""
        ran, faults = health(self.work.layout.local)
        connected = {name: {"hooks": ran.get(name, {})} for name in HOSTS if self._is_connected(name)}
        problems = [problem for name in connected for problem in self._problems(name)]
        if connected and not shutil.which("handoff"):
            problems.append(NOT_ON_PATH)
        for fault in faults:
            message = f"{fault['host']}'s {fault['event']} hook failed: {fault['message']}"
            problems.append({"message": message, "remedy": fault["remedy"] or "handoff verify"})
        return connected, problems

    @contextmanager
    def noting_faults(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            self.left_alone[path] = _cause(error)

    def _apply(self, edit: Callable[[str, Sequence[Addition]], bool], path: str, additions: Sequence[Addition]) -> None:
        with self.noting_faults(path):
            if edit(path, additions):
                self.changed[path] = ", ".join(addition.label for addition in additions)

    def _may_hold_ours(self, path: str) -> bool:
        file = self.work.root / path
        with suppress(OSError):
            return file.is_file() and b"handoff" in file.read_bytes()
        return True

    def _is_connected(self, name: str) -> bool:
        for path, additions in HOSTS[name].settings.items():
            with suppress(ValueError, OSError):
                text = self.editor.text(path)
                # The first test holds even for a file that no longer parses.
                if f"handoff hook {name} " in text or any(addition.remove(text) != text for addition in additions):
                    return True
        return False

    def _problems(self, name: str) -> Iterator[dict[str, str]]:
        again = f"handoff connect {name}"
        for path, additions in _files(self.work.root, name).items():
            try:
                text = self.editor.text(path)
                if lacking := " and ".join(addition.label for addition in additions if _is_lacking(addition, text)):
                    yield {"message": f"{path} lacks {name}'s current {lacking}.", "remedy": again}
            except (ValueError, OSError) as error:
                yield {"message": f"{path} cannot be used: {_cause(error)}.", "remedy": f"correct it, then: {again}"}
        if not self.work.has_key(name):
            yield {"message": f"{name} has no key on this machine, and a sandbox cannot make one.", "remedy": again}


def _is_lacking(addition: Addition, text: str) -> bool:
    # The hook commands of version 0.1.0 still work, except on Windows and in Cursor, so elsewhere they are no problem.
    if isinstance(addition, Hooks) and addition.host != "cursor" and sys.platform != "win32":
        text = addition.reworded(text)
    return addition.add(text) != text


def _cause(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
