"""Gemini CLI: how to point it at loopback, its tools, and the generateContent API that it speaks."""

import json

from tests.system.hosts.endpoint import Call, Limit

PACKAGE = "@google/gemini-cli"
INSTRUCTIONS = "GEMINI.md"
HAS_HOOK_AFTER_COMPACTION = False
_DAILY = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
USAGE_LIMIT = Limit({"error": {"code": 429, "message": "No allowance is left", "details": [_DAILY]}})
SHOWS_A_LIMIT = False  # Neither to a hook nor in its transcript.

_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "telemetry": {"enabled": False},
    "tools": {"useRipgrep": False},  # Some releases download it.
}


def configure(home, project, url):
    (home / ".gemini").mkdir(exist_ok=True)
    (home / ".gemini/settings.json").write_text(json.dumps(_SETTINGS))
    (home / ".gemini/trustedFolders.json").write_text(json.dumps({str(project): "TRUST_FOLDER"}))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}


def arguments(prompt):
    # A named model spares the routing request that would choose one.
    return ["-p", prompt, "--output-format", "json", "--model", "gemini-2.5-pro", "--approval-mode", "yolo"]


def attended_arguments(home, project, prompt):
    return ["--prompt-interactive", prompt, *arguments(prompt)[4:]]


def session_id(output):
    return json.loads(output)["session_id"]


def our_tools(request):
    names = [tool["name"] for group in request.get("tools", []) for tool in group.get("functionDeclarations", [])]
    return {name.removeprefix("mcp_handoff_") for name in names if name.startswith("mcp_handoff_")}


def find_ours():
    """The host sends every tool with every request, so there is nothing to search for."""
    return shell("true")


def call_ours(tool, arguments):
    return Call(f"mcp_handoff_{tool}", arguments)


def shell(command):
    return Call("run_shell_command", {"command": command})


def read(path):
    return Call("read_file", {"file_path": str(path)})


def replace_line(path, old, new):
    return Call("replace", {"file_path": str(path), "instruction": "Reword.", "old_string": old, "new_string": new})


def tool_result(request):
    parts = [part for content in request.get("contents", []) for part in content["parts"]]
    results = [part["functionResponse"] for part in parts if "functionResponse" in part]
    return json.dumps(results[-1]["response"]) if results else ""


def is_turn(path, request):
    return ":streamGenerateContent" in path


def stream(reply, turn):
    if isinstance(reply, Call):
        parts = [{"text": reply.says}] * bool(reply.says)
        parts.append({"functionCall": {"name": reply.tool, "args": reply.arguments}})
    else:
        parts = [{"text": reply}]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}]
