"""Whether the host that began a conversation still runs.

psutil is slow to import, so only a start hook and the first hook of a conversation import this module.
"""

import os
import re
import socket
import sys
from contextlib import suppress
from itertools import takewhile

import psutil

# Programs through which a host may start its hook.
_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "pwsh", "powershell", "cmd"}
_LAUNCHERS = _SHELLS | {"env", "timeout", "uv", "uvx", "handoff"}


def host_process() -> str:
    """Identify the host's process by namespace, id and start time, since ids are reused. Empty if it is not known."""
    with suppress(psutil.Error, OSError):
        return f"{_namespace()} {process.pid} {_started(process)}" if (process := _host()) else ""
    return ""


def host_words() -> list[str]:
    """The host's command line. Empty if it is not known."""
    with suppress(psutil.Error, OSError):
        return process.cmdline() if (process := _host()) else []
    return []


def host_program() -> str:
    """The name of the host's program, or of its script if Node.js runs it. Empty if it is not known."""
    names = (os.path.splitext(os.path.basename(word))[0].lower() for word in host_words() if not word.startswith("-"))
    return next((name for name in names if name != "node"), "")


def is_host_piped() -> bool:
    """Whether the host's stdin is known not to be a terminal. Only Linux shows that."""
    with suppress(psutil.Error, OSError):
        if process := _host():
            return not os.readlink(f"/proc/{process.pid}/fd/0").startswith(("/dev/pts/", "/dev/tty", "/dev/console"))
    return False


def is_run_by_script() -> bool:
    """Whether the parent is a shell that runs a script file. One with -c, -i or --init-file may be a person's."""
    try:
        program, *arguments = psutil.Process(os.getppid()).cmdline() or [""]
    except (psutil.Error, OSError):
        return False
    first = next((word for word in arguments if not re.fullmatch(r"-[eluvx]+|--", word)), "-")
    return os.path.basename(program) in _SHELLS and not first.startswith("-")


def is_run_by_our_line() -> bool:
    """Whether a command that `connect` wrote started this hook, and not one that the user wrote."""
    with suppress(psutil.Error, OSError):
        shells = takewhile(_is_launcher, psutil.Process().parents())
        return any(re.search(r"trap - EXIT; handoff|2>&1 && handoff hook", " ".join(one.cmdline())) for one in shells)
    return False


def is_running(host: str) -> bool | None:
    """Whether a `host_process` still runs. None if we cannot tell, as from another container or machine."""
    try:
        namespace, pid, started = host.rsplit(" ", 2)
        if namespace != _namespace():
            return None
        process = psutil.Process(int(pid))
        return _started(process) == int(started) and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except (psutil.Error, OSError, ValueError, OverflowError):
        return None


def _host() -> psutil.Process | None:
    process = psutil.Process().parent()
    while process and _is_launcher(process):
        process = process.parent()
    return process


def _is_launcher(process: psutil.Process) -> bool:
    if sys.platform != "win32":
        return process.name() in _LAUNCHERS
    program, *arguments = process.cmdline() or [""]  # `name` fails under wine
    name = os.path.basename(program).lower().removesuffix(".exe")
    # A virtual environment's python.exe starts the real one as its child, with the same arguments.
    return name in _LAUNCHERS or (name == "python" and arguments == psutil.Process().cmdline()[1:])


def _namespace() -> str:
    """Name this machine and its process namespace, outside which a process id means nothing."""
    return (os.readlink("/proc/self/ns/pid") if sys.platform == "linux" else sys.platform) + socket.gethostname()


def _started(process: psutil.Process) -> int:
    if sys.platform == "linux":  # in ticks since boot, because there the date moves whenever the clock is set
        return round((process.create_time() - psutil.boot_time()) * os.sysconf("SC_CLK_TCK"))
    return round(process.create_time() * 1000)
