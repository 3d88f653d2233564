"""Codex: how to point it at loopback, its tools, and the Responses API that it speaks."""

import json

from tests.system.hosts.endpoint import Call, Limit

PACKAGE = "@openai/codex"
INSTRUCTIONS = "AGENTS.md"
HAS_HOOK_AFTER_COMPACTION = True
USAGE_LIMIT = Limit({"error": {"type": "usage_limit_reached", "message": "No allowance is left", "plan_type": "plus"}})
TYPING = {"Use existing model": ["2"]}

_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
projects.{project}.trust_level = "trusted"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
model_catalog_lookup = false
plugins = {plugins}
remote_plugin = false
unbounded_connection_retries = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""


def configure(home, project, url):
    file = home / ".codex/config.toml"
    file.parent.mkdir(exist_ok=True)
    # `codex plugin` appends what it installs to this file.
    installed = "".join(file.read_text().partition("[marketplaces.")[1:]) if file.exists() else ""
    ours = _CONFIG.format(url=url, project=json.dumps(str(project)), plugins=json.dumps(bool(installed)))
    file.write_text(ours + installed)
    return {"SCRIPTED_KEY": "dummy"}


def arguments(prompt):
    # A person approves a project's hooks in /hooks. The only hooks here are those that `connect` has just written.
    return ["exec", "--json", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust", prompt]


def unapproving_arguments(prompt):
    return ["read-only" if word == "workspace-write" else word for word in arguments(prompt)]


def attended_arguments(home, project, prompt):
    return arguments(prompt)[2:]


def session_id(output):
    return json.loads(output.splitlines()[0])["thread_id"]


def our_tools(request):
    found = [tool for item in [request, *request.get("input", [])] for tool in item.get("tools", [])]
    return {tool["name"] for group in found if group.get("name") == "mcp__handoff" for tool in group["tools"]}


def find_ours():
    """The host holds MCP tools back until the model searches for them, and does not wait for a server to start."""
    return Call("tool_search", {"query": "handoff", "limit": 30}, until=our_tools)


def call_ours(tool, arguments):
    return Call(tool, arguments, namespace="mcp__handoff")


def shell(command):
    return Call("exec_command", {"cmd": command, "login": False})


def read(path):
    return shell(f"cat {path}")


def replace_line(path, old, new):
    return Call("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n")


def tool_result(request):
    results = [item for item in request.get("input", []) if item.get("type", "").endswith("_call_output")]
    return json.dumps(results[-1]["output"]) if results else ""


def is_turn(path, request):
    """A request for the session's title, which has a format for its answer, is no turn."""
    return path == "/v1/responses" and "format" not in request.get("text", {})


def stream(reply, turn):
    words = reply.says if isinstance(reply, Call) else reply
    said = words and {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}
    if not isinstance(reply, Call):
        item = None
    elif reply.tool == "tool_search":
        item = {"type": "tool_search_call", "call_id": f"call_{turn}", "execution": "client"}
        item["arguments"] = reply.arguments
    elif isinstance(reply.arguments, str):
        item = {"type": "custom_tool_call", "call_id": f"call_{turn}", "name": reply.tool, "input": reply.arguments}
    else:
        item = {"type": "function_call", "call_id": f"call_{turn}", "name": reply.tool, "namespace": reply.namespace}
        item["arguments"] = json.dumps(reply.arguments)
    tokens = getattr(reply, "tokens", 1)
    response = {"id": f"resp_{turn}", "usage": {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": one} for one in (said, item) if one),
        {"type": "response.completed", "response": response},
    ]
