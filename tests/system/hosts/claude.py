"""Claude Code: how to point it at loopback, its tools, and the Messages API that it speaks."""

import json

from tests.system.hosts.endpoint import Call, Limit

PACKAGE = "@anthropic-ai/claude-code"
INSTRUCTIONS = "CLAUDE.md"
HAS_HOOK_AFTER_COMPACTION = True
USAGE_LIMIT = Limit(
    {"type": "error", "error": {"type": "rate_limit_error", "message": "No allowance is left"}},
    {"x-should-retry": "false", "retry-after": "3600"},
)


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
    allowed = "mcp__handoff,mcp__plugin_handoff_handoff,Bash(handoff *),Bash(sed *),Bash(python *),Bash(sleep *)"
    return ["-p", prompt, "--output-format", "json", "--permission-mode", "acceptEdits", "--allowedTools", allowed]


def unapproving_arguments(prompt):
    """With these the host would ask before an edit, and finds nobody to ask."""
    return [*arguments(prompt)[:4], "--permission-mode", "default"]


def attended_arguments(home, project, prompt):
    """The settings stand for the dialogs of a first run."""
    trusted = {str(project): {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["handoff"]}}
    settings = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}, "projects": trusted}
    (home / ".claude.json").write_text(json.dumps(settings))
    return [prompt, "--permission-mode", "acceptEdits"]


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


def enter_worktree(path):
    return Call("EnterWorktree", {"path": str(path)})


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
    words = reply.says if isinstance(reply, Call) else reply
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": words})] if words else []
    if isinstance(reply, Call):
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": reply.tool, "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}))
    usage = {"input_tokens": getattr(reply, "tokens", 1), "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    stop = "tool_use" if isinstance(reply, Call) else "end_turn"
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        *(
            event
            for index, (block, delta) in enumerate(blocks)
            for event in (
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            )
        ),
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
