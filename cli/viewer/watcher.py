"""Keeps a verdict up to date while a page is open, without ever making a request wait for it."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from handoff_ledger import HandoffError, Workspace

_REST_AFTER_LOOKING = 20
"""After checking the files' dates, the watcher sleeps this many times as long as the check took."""


class Watcher:
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._verdict: dict[str, Any] | None = None
        self._is_checking = True
        self._wanted = threading.Event()
        self._stopped = threading.Event()
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def pulse(self) -> dict[str, Any]:
        """The newest verdict, whether a newer is on its way, and a `stamp` that changes with the events."""
        self._wanted.set()
        return {"stamp": self._work.view_stamp(), "checking": self._is_checking, "verdict": self._verdict}

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
            self._wanted.set()
            if self._process:
                self._process.kill()

    def _watch(self) -> None:
        verified = None
        while self._wanted.wait() and not self._stopped.is_set():
            self._wanted.clear()
            started = time.monotonic()
            try:
                stamp = self._work.view_stamp(files=True)
            except HandoffError:  # config.toml is at fault, which verify will say
                stamp = self._work.view_stamp()
            rest = (time.monotonic() - started) * _REST_AFTER_LOOKING
            if stamp != verified:
                self._is_checking = True
                self._verdict = {**self._verify(), "time": datetime.now(UTC).isoformat()}
                self._is_checking = False
                verified = None if self._verdict["status"] == "unknown" else stamp
            self._stopped.wait(rest if verified else 5)

    def _verify(self) -> dict[str, Any]:
        """Run `verify` in another process. In a thread it would hold the interpreter and slow every request."""
        command = [sys.executable, "-P", "-m", "handoff_ledger", "verify", "--json"]
        environment = {**os.environ, "HANDOFF_HOME": str(self._work.home.folder.absolute())}
        try:
            with self._starting:
                if self._stopped.is_set():
                    return _no_verdict("The viewer has stopped.")
                self._process = process = subprocess.Popen(
                    command,
                    cwd=self._work.root,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                )
            output, errors = process.communicate()
        except OSError as error:
            return _no_verdict(str(error))
        with suppress(ValueError):
            told: dict[str, Any] = json.loads(output)
            return told if "headline" in told else _no_verdict(str(told.get("error", "")))
        return _no_verdict(errors.decode(errors="replace").strip())


def _no_verdict(why: str) -> dict[str, Any]:
    return {
        "status": "unknown",
        "headline": f"The ledger could not be verified. {why}",
        "remedy": "To see why:  handoff verify",
        "problems": [],
        "remarks": [],
    }
