"""Connects and disconnects hosts, and reports what is wrong with a connection."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from cli.connect import hosts
from cli.connect.editor import Editor
from cli.connect.hosts import HOSTS
from cli.connect.parts import Hooks, Instructions, Part
from cli.hooks.health import health

if TYPE_CHECKING:
    from handoff_ledger import Workspace

NOT_ON_PATH = {
    "message": "`handoff` is not on PATH, so the hosts and git cannot start it.",
    "remedy": "put it on PATH, for example by installing it with pipx or uv tool",
}


class Connection:
    def __init__(self, work: "Workspace") -> None:
        self.work = work
        self.editor = Editor(work.root, work.layout.local)
        self.changed: dict[str, str] = {}
        """Each file that was changed, and what was added to it or taken from it."""
        self.left_alone: dict[str, str] = {}
        """Each file that could not be changed, and why."""

    def add(self, names: Sequence[str]) -> None:
        self.work.enrol(*names)
        for name in names:
            for path, parts in hosts.files(self.work.root, name).items():
                self._apply(self.editor.add, path, parts)

    def remove(self, names: Sequence[str]) -> None:
        root = self.work.root
        staying = [name for name in HOSTS if name not in names and self._is_connected(name)]
        still_read = {os.path.realpath(root / hosts.instruction_file(root, name)) for name in staying}
        for name in names:
            blocks = [path for path in HOSTS[name].instructions if os.path.realpath(root / path) not in still_read]
            for path, parts in {**HOSTS[name].settings, **dict.fromkeys(blocks, (Instructions(),))}.items():
                if self._may_hold_ours(path):
                    self._apply(self.editor.remove, path, parts)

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

    def _apply(self, edit: Callable[[str, Sequence[Part]], bool], path: str, parts: Sequence[Part]) -> None:
        with self.noting_faults(path):
            if edit(path, parts):
                self.changed[path] = ", ".join(part.label for part in parts)

    def _may_hold_ours(self, path: str) -> bool:
        file = self.work.root / path
        with suppress(OSError):
            return file.is_file() and b"handoff" in file.read_bytes()
        return True

    def _is_connected(self, name: str) -> bool:
        for path, parts in HOSTS[name].settings.items():
            with suppress(ValueError, OSError):
                text = self.editor.text(path)
                # The first test holds even for a file that no longer parses.
                if f"handoff hook {name} " in text or any(part.remove(text) != text for part in parts):
                    return True
        return False

    def _problems(self, name: str) -> Iterator[dict[str, str]]:
        again = f"handoff connect {name}"
        for path, parts in hosts.files(self.work.root, name).items():
            try:
                text = self.editor.text(path)
                if lacking := " and ".join(part.label for part in parts if _is_lacking(part, text)):
                    yield {"message": f"{path} lacks {name}'s current {lacking}.", "remedy": again}
            except (ValueError, OSError) as error:
                yield {"message": f"{path} cannot be used: {_cause(error)}.", "remedy": f"correct it, then: {again}"}
        if not self.work.has_key(name):
            yield {"message": f"{name} has no key on this machine, and a sandbox cannot make one.", "remedy": again}


def _is_lacking(part: Part, text: str) -> bool:
    # The hook commands of version 0.1.0 still work, except on Windows and in Cursor, so elsewhere they are no problem.
    if isinstance(part, Hooks) and part.host != "cursor" and sys.platform != "win32":
        text = part.reworded(text)
    return part.add(text) != text


def _cause(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
