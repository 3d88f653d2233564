"""Evidence from a command that the product runs itself: its exit status, the ends of its output, and the commit."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from handoff_ledger import git
from handoff_ledger.evidence import pipelines
from handoff_ledger.evidence.secrets import mask

_KEPT = 2000
# Far more is held than is kept, so that a credential which the cut would split is still seen whole and masked.
_HELD = 16 * _KEPT


class _Ends:
    """The head and tail of a stream of any length."""

    def __init__(self) -> None:
        self.head = b""
        self.tail = b""
        self.size = 0

    def drain(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(1 << 16):
                room = _HELD - len(self.head)
                self.head += chunk[:room]
                self.tail = (self.tail + chunk[room:])[-_HELD:]
                self.size += len(chunk)

    def text(self) -> str:
        whole = self.size <= 2 * _HELD
        parts = [self.head + self.tail] if whole else [self.head, self.tail]
        masked = [mask(part.decode(errors="replace"))[0] for part in parts]
        if whole and len(masked[0]) <= 2 * _KEPT:
            return masked[0]
        # Masked again, since a cut can make an ordinary word look like a credential.
        return mask(f"{masked[0][:_KEPT]}\n[… cut from {self.size:,} bytes …]\n{masked[-1][-_KEPT:]}")[0]


def run_command(command: str, folder: Path, timeout: int) -> dict[str, Any]:
    """Run a command in /bin/sh, or on Windows in cmd, and return the `run` field of a body.

    A command that outlasts `timeout` is killed, with its children, and has no `exit`. A failure inside a pipeline
    is the whole command's.
    """
    if "|" not in command:
        return _run(command, folder, timeout)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        report = Path(scratch, "statuses")
        report.touch()
        watch = pipelines.watched_in_cmd if sys.platform == "win32" else pipelines.watched_in_sh
        run = _run(watch(command, str(report)), folder, timeout) | {"command": command}
        if run.get("exit") == 0 and (status := pipelines.hidden_failure(report.read_text())):
            output = f"{run.get('output', '')}\n[a command before a | failed]"
            run |= {"exit": status, "output": output.strip()}
    return run


def _run(command: str, folder: Path, timeout: int) -> dict[str, Any]:
    ends = _Ends()
    process = subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    reader = threading.Thread(target=ends.drain, args=[process.stdout], daemon=True)
    reader.start()
    try:
        outcome = {"exit": process.wait(timeout)}
    except subprocess.TimeoutExpired:
        outcome = {"timeout": timeout}
    finally:
        if process.poll() is None:
            _kill(process)
    reader.join(1)  # a child left in the background may keep the pipe open for ever
    found = {"output": ends.text().strip(), "commit": git.position(folder).get("commit")}
    return {"command": command, "bytes": ends.size, **outcome, **{name: text for name, text in found.items() if text}}


def _kill(process: "subprocess.Popen[bytes]") -> None:
    """Kill the shell and its descendants. Each is suspended first, so that it cannot start another meanwhile."""
    import psutil

    found: list[psutil.Process] = []
    with suppress(psutil.Error):
        found.append(psutil.Process(process.pid))
    for member in found:
        with suppress(psutil.Error):
            member.suspend()
        with suppress(psutil.Error):
            found += member.children()
    for member in found:
        with suppress(psutil.Error):
            member.kill()
    if sys.platform != "win32":  # a child whose parent has gone is no descendant, but is still in the group
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
