"""Stands in for a terminal and for the agents' hosts: it runs the real command and hooks, and writes a transcript."""

import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import orjson

from handoff_ledger.results import Json

SESSIONS = {"claude": "stale-tides", "codex": "warm-up"}
# The demo may itself be run by an agent, for whom the command would then sign.
_CALLERS = ("CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "COPILOT_", "OPENCODE", "HANDOFF_AGENT", "HANDOFF_SESSION")


class Stage:
    def __init__(self, root: Path, transcript: Path) -> None:
        self._root, self._transcript, self._calls = root, transcript, 0

    def handoff(self, *arguments: str, given: bytes = b"") -> str:
        """Run the command, and return all that it printed."""
        done = subprocess.run(
            [sys.executable, "-m", "handoff_ledger", *arguments],
            cwd=self._root,
            env={name: value for name, value in os.environ.items() if not name.startswith(_CALLERS)},
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return done.stdout.decode(errors="replace").strip()

    def hook(self, host: str, event: str, **more: str) -> str:
        """Fire a hook, and return the text that it gives the agent."""
        payload = {"session_id": SESSIONS[host], "cwd": str(self._root), **more}
        if host == "claude":
            payload["transcript_path"] = str(self._transcript)
        answer = self.handoff("hook", host, event, given=orjson.dumps(payload))
        told: Json = orjson.loads(answer) if answer.startswith("{") else {}
        return str(told.get("hookSpecificOutput", {}).get("additionalContext", answer))

    def write(self, role: str, content: str | list[Json], **more: object) -> None:
        """Add a record to the transcript, as Claude Code does."""
        where = {"sessionId": SESSIONS["claude"], "cwd": str(self._root), "timestamp": datetime.now(UTC)}
        with self._transcript.open("ab") as file:
            file.write(orjson.dumps({"type": role, "message": {"content": content}, **where, **more}) + b"\n")

    def use_tool(self, name: str, given: Json, result: str, *, has_failed: bool = False) -> None:
        self._calls += 1
        call = f"call-{self._calls}"
        self.write("assistant", [{"type": "tool_use", "id": call, "name": name, "input": given}])
        self.write("user", [{"type": "tool_result", "tool_use_id": call, "content": result, "is_error": has_failed}])
