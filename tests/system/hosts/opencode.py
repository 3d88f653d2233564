"""OpenCode: how to point it at loopback, and its tools. It speaks the same API as Claude Code."""

import json

from tests.system.hosts import claude
from tests.system.hosts.endpoint import Call

PACKAGE = "opencode-ai"
INSTRUCTIONS = "AGENTS.md"
USAGE_LIMIT = claude.USAGE_LIMIT
HAS_HOOK_AFTER_COMPACTION = True
IS_REMINDED = False

stream = claude.stream
tool_result = claude.tool_result


def configure(home, project, url):
    model = {"limit": {"context": 200_000, "output": 8000}}
    provider = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}}
    settings = {"provider": {"scripted": {**provider, "models": {"scripted": model}}}, "model": "scripted/scripted"}
    return {
        "OPENCODE_CONFIG_CONTENT": json.dumps({**settings, "share": "disabled"}),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "npm_config_offline": "true",  # Or it waits a minute for a package that our plugin does not use.
    }


def arguments(prompt):
    return ["run", "--format", "json", prompt]


def attended_arguments(home, project, prompt):
    return ["--prompt", prompt]


def session_id(output):
    return json.loads(output.partition("\n")[0])["sessionID"]


def our_tools(request):
    names = [tool["name"] for tool in request.get("tools", [])]
    return {name.removeprefix("handoff_") for name in names if name.startswith("handoff_")}


def find_ours():
    """The host sends every tool with every request, so there is nothing to search for."""
    return shell("true")


def call_ours(tool, arguments):
    return Call(f"handoff_{tool}", arguments)


def delegate():
    return Call("task", {"description": "Look around", "prompt": "Look around.", "subagent_type": "explore"})


def shell(command):
    return Call("bash", {"command": command, "description": "Run it"})


def read(path):
    return Call("read", {"filePath": str(path)})


def replace_line(path, old, new):
    return Call("edit", {"filePath": str(path), "oldString": old, "newString": new})


def is_turn(path, request):
    """A request for the session's title is no turn."""
    return path == "/v1/messages" and "title generator" not in json.dumps(request.get("system"))
