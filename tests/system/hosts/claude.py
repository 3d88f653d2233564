"""Claude Code: how to point it at loopback, its tools, and the Messages API that it speaks."""

import json

from tests.system.hosts.endpoint import Call

PACKAGE = "@anthropic-ai/claude-code"
INSTRUCTIONS = "CLAUDE.md"
HAS_HOOK_AFTER_COMPACTION = True


def configure(home, project, url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }


def arguments(prompt):
    allowed = "mcp__handoff,mcp__plugin_handoff_handoff,Bash(handoff *),Bash(touch *)"
    return ["-p", prompt, "--output-format", "json", "--permission-mode", "acceptEdits", "--allowedTools", allowed]


def session_id(output):
    return json.loads(output)["session_id"]


def our_tools(request):
    names = [tool["name"] for tool in request.get("tools", [])]
    return {name.removeprefix("mcp__handoff__") for name in names if name.startswith("mcp__handoff__")}


def find_ours():
    """The host holds MCP tools back until the model searches for them."""
    return Call("ToolSearch", {"query": "+handoff", "max_results": 30})


def call_ours(tool, arguments):
    return Call(f"mcp__handoff__{tool}", arguments)


def delegate():
    task = {"description": "Look around", "prompt": "Look around.", "subagent_type": "Explore"}
    return Call("Agent", {**task, "run_in_background": False})


def shell(command):
    return Call("Bash", {"command": command})


def read(path):
    return Call("Read", {"file_path": str(path)})


def replace_line(path, old, new):
    return Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})


def tool_result(request):
    blocks = [block for message in request.get("messages", []) for block in message["content"]]
    results = [block for block in blocks if isinstance(block, dict) and block["type"] == "tool_result"]
    return json.dumps(results[-1]["content"]) if results else ""


def is_turn(path, request):
    return path.partition("?")[0] == "/v1/messages" and bool(request.get("tools"))


def stream(reply, turn):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    usage = {"input_tokens": getattr(reply, "tokens", 1), "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    stop = "tool_use" if isinstance(reply, Call) else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
