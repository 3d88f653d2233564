"""Writes a transcript as Claude Code does, for tests and benchmarks that need given words in a real file."""

import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson


class Written:
    """Each method appends to the file. With no `path`, that is where the host would keep a session of `folder`."""

    def __init__(self, folder, session="s1", path=None):
        projects = Path(os.path.expanduser("~/.claude/projects"))
        self.path = path or projects / re.sub("[^A-Za-z0-9]", "-", str(folder)) / f"{session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.folder, self.session, self.count = str(folder), session, 0

    def prompt(self, words):
        return self._add("user", words)

    def say(self, words):
        return self._add("assistant", [{"type": "text", "text": words}])

    def run(self, line, output="", status=0):
        if status:
            said = f"Exit code {status}\n{output}"
            return self.call("Bash", {"command": line}, said, f"Error: {said}", is_error=True)
        return self.call("Bash", {"command": line}, output, {"stdout": output, "stderr": "", "interrupted": False})

    def write(self, path, text):
        whole = path if os.path.isabs(path) else f"{self.folder}/{path}"
        result = {"type": "create", "filePath": whole, "content": text, "structuredPatch": []}
        return self.call("Write", {"file_path": whole, "content": text}, "File created successfully", result)

    def call(self, tool, given, said, result, is_error=False):
        call = f"toolu_{self.count:024}"
        self._add("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": given}])
        answer = {"type": "tool_result", "tool_use_id": call, "content": said, "is_error": is_error}
        return self._add("user", [answer], toolUseResult=result)

    def _add(self, role, content, **more):
        self.count += 1
        time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=self.count)
        record = {
            "parentUuid": f"{self.session}-{self.count - 1:012}" if self.count > 1 else None,
            "isSidechain": False,
            "cwd": self.folder,
            "sessionId": self.session,
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, "content": content},
            "uuid": f"{self.session}-{self.count:012}",
            "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.000Z",
        }
        with self.path.open("ab") as file:
            file.write(orjson.dumps(record | more) + b"\n")
        return self
