"""GitHub Copilot CLI: how to point it at loopback, and its tools. It speaks the Messages API, as Claude Code does."""

import json

from tests.system.hosts import claude
from tests.system.hosts.endpoint import Call

PACKAGE = "@github/copilot"
INSTRUCTIONS = "AGENTS.md"
USAGE_LIMIT = claude.USAGE_LIMIT
HAS_HOOK_AFTER_COMPACTION = False
COMPACTS_IN_BACKGROUND = True

is_turn, stream, tool_result = claude.is_turn, claude.stream, claude.tool_result


def configure(home, project, url):
    return {
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }


def arguments(prompt):
    return ["-p", prompt, "--output-format", "json", "--trust-folder", "--allow-all-tools"]


def unapproving_arguments(prompt):
    return arguments(prompt)[:-1]


def attended_arguments(home, project, prompt):
    """The setting stands for the dialog that asks whether to trust the folder."""
    (home / ".copilot").mkdir(exist_ok=True)
    (home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(project)]}))
    return ["--interactive", prompt, "--allow-all-tools"]


def session_id(output):
    return json.loads(output.splitlines()[-1])["sessionId"]


def our_tools(request):
    names = [tool["name"] for tool in request.get("tools", [])]
    return {name.removeprefix("handoff-") for name in names if name.startswith("handoff-")}


def find_ours():
    """The host sends every tool with each request, so any call will do."""
    return shell("true")


def call_ours(tool, arguments):
    return Call(f"handoff-{tool}", arguments)


def delegate():
    task = {"description": "Look around", "prompt": "Look around.", "agent_type": "explore"}
    return Call("task", {**task, "name": "look", "mode": "sync"})


def shell(command):
    return Call("bash", {"command": command, "description": "Run a command"})


def read(path):
    return Call("view", {"path": str(path)})


def replace_line(path, old, new):
    return Call("edit", {"path": str(path), "old_str": old, "new_str": new})
