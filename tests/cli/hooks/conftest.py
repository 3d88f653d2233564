import json

import pytest

from cli.hooks.dialects import WIRING
from handoff_ledger import Workspace

SESSION = "0199a213-81c0-7800-8aa1-bbab2a035a53"


class Host:
    """Runs the real command with payloads in the shape that the host documents."""

    session = SESSION

    def __init__(self, name, root, handoff):
        self.name, self.root, self._handoff = name, root, handoff

    def payload(self, event, path="src/cache.py", **changes):
        named = next((row[0] for row in WIRING[self.name] if row[2] == event), event)
        file, said = str(self.root / path), "The cache now uses the local day."
        common = {"session_id": SESSION, "transcript_path": None, "cwd": str(self.root)}
        own = {
            "start": {"source": "startup"},
            "prompt": {"prompt": "Fix it"},
            "stop": {"stop_hook_active": False, "last_assistant_message": said},
            "failed": {"error": "rate_limit", "last_assistant_message": "API Error: 429"},
            "subagent": {"agent_id": "a1", "agent_type": "Code Reviewer", "stop_hook_active": False},
            "pre-compact": {"trigger": "manual"},
            "end": {"reason": "other"},
        }
        edit = {"tool_name": "Edit", "tool_input": {"file_path": file, "old_string": "a", "new_string": "b"}}
        if self.name == "codex":
            common |= {"model": "m", "turn_id": "t1", "permission_mode": "default"}
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-a\n+*** Add File: no.py\n*** End Patch\n"
            edit = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
        if self.name == "gemini":
            common["timestamp"] = "2026-03-02T09:00:00.000Z"
            edit["tool_name"] = "replace"
            own["stop"] = {"prompt": "Fix it", "prompt_response": said, "stop_hook_active": False}
        if self.name == "copilot":
            common["timestamp"] = "2026-03-02T09:00:00.000Z"
            edit["tool_input"] = {"path": file, "old_str": "a", "new_str": "b"}
        own |= {"pre-edit": edit, "post-edit": {**edit, "tool_response": {}}}
        if self.name == "cursor":
            common = {"conversation_id": SESSION, "cursor_version": "2.4.0", "workspace_roots": [str(self.root)]}
            own |= {
                "start": {"session_id": SESSION, "is_background_agent": False, "composer_mode": "agent"},
                "pre-edit": {"tool_name": "Write", "tool_input": {"file_path": file, "content": "b"}},
                "post-edit": {"file_path": file, "edits": [{"old_string": "a", "new_string": "b"}]},
                "stop": {"status": "completed", "loop_count": 0},
                "subagent": {"subagent_type": "Code Reviewer", "status": "completed"},
            }
        return json.dumps({**common, "hook_event_name": named, **own[event], **changes})

    def fire(self, event, *, through=None, env=None, **changes):
        done = self._handoff("hook", through or self.name, event, stdin=self.payload(event, **changes), env=env)
        return json.loads(done.stdout or "{}")

    def start(self, **changes):
        answer = self.fire("start", **changes)
        if key := {"cursor": "additional_context", "copilot": "additionalContext"}.get(self.name):
            assert list(answer) == [key]
            return answer[key]
        words = answer["hookSpecificOutput"]["additionalContext"]
        assert answer == {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": words}}
        return words


@pytest.fixture
def work(root):
    """On the real clock, as the hooks are."""
    with Workspace.init(root, agent="operator") as opened:
        yield opened


@pytest.fixture
def host_named(root, handoff, work):
    return lambda name: Host(name, root, handoff)


@pytest.fixture(params=[name for name in WIRING if name != "opencode"])  # test_opencode.py runs its plugin
def host(request, host_named):
    return host_named(request.param)


@pytest.fixture
def seams(root):
    """The text of each automatic seam's file."""
    files = (root / ".handoff/handoffs").glob
    return lambda: [text for path in files("2*.md") if "automatic: true" in (text := path.read_text("utf-8"))]
