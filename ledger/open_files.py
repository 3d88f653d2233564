"""Windows will not replace, move or delete a file that a program has open.

This module waits briefly for such a file, or names the program. Other systems allow all three, so there nothing
counts as open.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ledger.errors import Unavailable

# A virus scanner, an indexer or a reader lets go within a second. An editor or a server does not.
_PAUSES = (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.4)
_SEARCH_SECONDS = 10.0
_SHARING_VIOLATION = 32
_FOLDERS_TOO = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS


def is_open(path: Path) -> bool:
    """Windows says "access denied" both of an open file and of a forbidden one. Exclusive access tells them apart."""
    if sys.platform == "win32":
        import _winapi

        try:
            handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, _FOLDERS_TOO, 0)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    return False


def retry(change: Callable[[], None], path: Path) -> None:
    """Try again a change to `path` that Windows has just denied. If the file stays open, the error says so."""
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(PermissionError):
            return change()
    try:
        return change()
    except PermissionError as error:
        if is_open(path):
            raise PermissionError(error.errno, "another program has it open", str(path)) from error
        raise


def require_closed(files: Iterable[Path]) -> None:
    """Call before moving files that belong together, so that none is moved unless all can be."""
    for file in files:
        pauses = list(_PAUSES)
        while is_open(file):
            if not pauses:
                raise in_the_way(file)
            time.sleep(pauses.pop(0))


def in_the_way(path: Path) -> Unavailable:
    program = _program_with(path) or "another program"
    message = f"{path} is open in {program}, and Windows cannot replace or remove it until it is closed."
    return Unavailable(message, "close that program, then run the command again")


def _program_with(path: Path) -> str | None:
    import psutil

    # Listing a process's files is slow, so our own commands go first, and the search has a time limit.
    commands = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            commands.append((process, process.cmdline() or [process.name()]))
    commands.sort(key=lambda pair: not _is_ours(pair[1]))
    deadline = time.monotonic() + _SEARCH_SECONDS
    for process, command in commands:
        if time.monotonic() > deadline:
            break
        with suppress(psutil.Error, OSError, RuntimeError):
            named_alike = (file.path for file in process.open_files() if Path(file.path).name == path.name)
            if any(os.path.samefile(file, path) for file in named_alike):
                return f"{_describe(command)} (process {process.pid})"
    return None


def _is_ours(command: list[str]) -> bool:
    return any(PureWindowsPath(word).stem in ("handoff", "handoff_ledger") for word in command)


def _describe(command: list[str]) -> str:
    """The arguments are left out, since they may hold a credential."""
    if _is_ours(command) and "mcp" in command:
        return "an agent's handoff MCP server"
    return PureWindowsPath(command[0]).name
