"""Records when each hook last ran and how it last failed, since a hook must not disturb its host by printing that.

Each hook has one file in `.handoff/local/hooks`. Its time is the last run, and it holds the newest fault, if any.
"""

import os
import time

from cli.hooks.dialects import EVENTS, WIRING

PLUGIN = "plugin"
"""Noted like an event, when the plugin starts a session."""

_FAULT_BYTES = 600


def health(local: "str | os.PathLike[str]") -> tuple[dict[str, dict[str, str]], list[dict[str, str]]]:
    """Read `({host: {event: time}}, faults)` from `.handoff/local`. Times are UTC, as in 2026-03-02T09:00:00Z.

    A fault has `host`, `event`, `time`, `message` and `remedy`. It is kept until a start hook has reported it.
    """
    ran: dict[str, dict[str, str]] = {}
    faults = []
    for host in WIRING:
        for event in EVENTS:
            try:
                with open(_file(local, host, event), "rb") as file:
                    ran.setdefault(host, {})[event] = _stamp(os.fstat(file.fileno()).st_mtime)
                    text = file.read(8 * _FAULT_BYTES).decode(errors="replace")
            except OSError:
                continue
            when, message, remedy, *_ = f"{text}\n\n".split("\n")
            if message:
                faults.append({"host": host, "event": event, "time": when, "message": message, "remedy": remedy})
    return ran, faults


def plugin_runs(local: "str | os.PathLike[str]") -> dict[str, dict[str, dict[str, str]]]:
    """Each host in which the plugin has started a session here, as `{host: {"hooks": {event: time}}}`."""
    return {
        host: {"hooks": ran} for host, ran in health(local)[0].items() if os.path.exists(_file(local, host, PLUGIN))
    }


def note_run(local: str, host: str, event: str, message: str = "", remedy: str = "") -> None:
    os.makedirs(os.path.join(local, "hooks"), exist_ok=True)
    with open(_file(local, host, event), "wb" if message else "ab") as file:
        if message:
            file.write(b"\n".join(map(_line, (_stamp(time.time()), message, remedy))))
    os.utime(_file(local, host, event))


def describe(error: Exception) -> tuple[str, str]:
    """The message and remedy of any failure."""
    message = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
    return message, getattr(error, "remedy", None) or "handoff verify"


def clear_fault(local: str, host: str, event: str) -> None:
    path = _file(local, host, event)
    ran = os.stat(path).st_mtime_ns
    os.truncate(path, 0)
    os.utime(path, ns=(ran, ran))


def _file(local: "str | os.PathLike[str]", host: str, event: str) -> str:
    return os.path.join(local, "hooks", f"{host}.{event}")


def _stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _line(text: str) -> bytes:
    return "".join(letter if letter.isprintable() else " " for letter in text[:_FAULT_BYTES]).encode()[:_FAULT_BYTES]
