"""Keeps what the hooks learn of a session in small files under `.handoff/local`, until a handoff records it."""

import json
import os
import sys
import time

from handoff_ledger.checkouts import read_bytes

_MESSAGE_KEPT = 20_000
# A lock on Windows also keeps readers out, so it is taken on a byte far past the end of any journal.
_LOCKED_BYTE = 1 << 30
_LOCK_SECONDS = 5


class Journal:
    """One session's journal. Each line, `[time, kind, value]`, is appended in one write, so hooks may run at once."""

    def __init__(self, local: str, agent: str, session: str) -> None:
        self.agent = agent
        self.session = session
        name = f"{agent}.{session.replace(':', '_')}"
        self._base = os.path.join(local, "journals", name)
        self.path = f"{self._base}.jsonl"
        self.snapshot = f"{self._base}.checkout"
        """The file that says which changes were in git when the session was last captured."""
        self._subagents = os.path.join(local, "worked-by", name)  # Workspace.seam reads it too

    def add(self, kind: str, value: str = "") -> None:
        append_line(self.path, kind, value)

    def lines(self) -> list[tuple[float, str, str]]:
        return read_lines(self.path)

    def last_active(self) -> float:
        try:
            return os.path.getmtime(self.path)
        except FileNotFoundError:  # it has just ended
            return time.time()

    def latest(self, kind: str) -> str:
        """The newest value of a kind. Hooks ask on every edit, so no other line is parsed."""
        return last(_parsed([line for line in _read(self.path).split("\n") if f', "{kind}", ' in line]), kind)

    def add_edit(self, root: str, path: str) -> None:
        self.add("edit", f"{root}\0{path}")

    def add_subagent(self, name: str) -> None:
        if name not in _read(self._subagents).split():
            _write(self._subagents, f"{name}\n", os.O_APPEND)

    def keep_message(self, message: str) -> None:
        if len(message) > _MESSAGE_KEPT:
            message = message[:_MESSAGE_KEPT].rpartition(" ")[0]
        _write(f"{self._base}.message", message, os.O_TRUNC)

    def message(self) -> str:
        return _read(f"{self._base}.message")

    def keep_read(self, read: str) -> None:
        """Hold what the start hook showed, until the model is known to have had it. "" lets it go."""
        _write(f"{self._base}.read", read, os.O_TRUNC)

    def held_read(self) -> str:
        return _read(f"{self._base}.read")

    def was_reminded(self) -> bool:
        return os.path.exists(f"{self._base}.reminded")

    def take_reminder(self) -> bool:
        """Claim the session's one reminder. Returns True to the first caller only."""
        try:
            _write(f"{self._base}.reminded", "", os.O_EXCL)
        except FileExistsError:
            return False
        return True

    def discard(self) -> None:
        from contextlib import suppress

        beside = (f"{self._base}.{kind}" for kind in ("message", "read", "reminded"))
        for path in (*beside, self.snapshot, self._subagents, self.path):
            with suppress(FileNotFoundError):
                os.unlink(path)


def journals(local: str) -> list[Journal]:
    keys = (last(read_lines(file), "session").partition("/") for file in _journal_files(local))
    return [Journal(local, agent, session) for agent, _, session in keys if session]


def sessions_that_edited(local: str, path: str, *, but: str) -> list[str]:
    """The journals, other than `but`, that hold an edit of `path`. Hooks ask on every edit, so none is parsed."""
    ending = json.dumps(f"\0{path}")[1:].encode()
    return [file for file in _journal_files(local) if file != but and ending in read_bytes(file)]


def _journal_files(local: str) -> list[str]:
    folder = os.path.join(local, "journals")
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else ()
    return [os.path.join(folder, name) for name in names if name.endswith(".jsonl")]


def append_line(path: str, kind: str, value: str) -> None:
    # The line break comes first, so that a line torn by a crash spoils no other.
    _write(path, "\n" + json.dumps([time.time(), kind, value]), os.O_APPEND)


def read_lines(path: str) -> list[tuple[float, str, str]]:
    return _parsed(_read(path).split("\n")[1:])


def _parsed(texts: list[str]) -> list[tuple[float, str, str]]:
    lines = []
    for line in texts:
        try:
            when, kind, value = json.loads(line)
            lines.append((float(when), str(kind), str(value)))
        except (ValueError, TypeError):
            continue
    return lines


def last(lines: list[tuple[float, str, str]], kind: str) -> str:
    return next((value for _, its_kind, value in reversed(lines) if its_kind == kind), "")


def _read(path: str) -> str:
    return read_bytes(path).decode(errors="replace")


def _write(path: str, text: str, how: int) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0) | how, 0o600)
    try:
        if how == os.O_APPEND:
            _append(descriptor, text.encode(errors="replace"))
        else:
            os.write(descriptor, text.encode(errors="replace"))
    finally:
        os.close(descriptor)


def _append(descriptor: int, data: bytes) -> None:
    """Windows appends by a seek and then a write, so two hooks would write over each other without a lock."""
    if sys.platform != "win32":
        os.write(descriptor, data)
        return
    import msvcrt

    os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:  # LK_LOCK would sleep a whole second between tries
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            break
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)
    try:
        os.write(descriptor, data)
    finally:
        os.lseek(descriptor, _LOCKED_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)


def has_hooks(local: "os.PathLike[str]", agent: str | None, session: str | None) -> bool:
    """Whether a host has run hooks for this session."""
    return os.path.exists(Journal(os.fspath(local), agent or "", session or "").path)
