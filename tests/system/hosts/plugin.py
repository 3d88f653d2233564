"""The sessions of a host that has installed this repository as a plugin. They get a home folder of their own."""

import json
import os
import re
from pathlib import Path

from cli.mcp.prompts import INSTRUCTIONS
from cli.mcp.tools import TOOLS
from tests.system.hosts.project import Project

REPOSITORY = Path(__file__).parents[3]
NEXT_STEP = "Order the caraway seeds for batch 5209"
# How each host that has plugins lists our skill to the model.
_LISTED_SKILL = {"claude": "- handoff:handoff: ", "codex": "- handoff:handoff: ", "copilot": "<name>handoff</name>"}


def work_with_the_plugin(connected, name):
    if name not in _LISTED_SKILL:
        return
    project = Project(connected.folder / "plugin", connected.host, connected.program)
    project.run("git", "init", "--quiet")
    _install(project, name)
    silent_at_first = _is_silent(project, "no-ledger")

    _start_ledger(project)
    yield from _without_connect(project, name)

    project.run("handoff", "connect", name, "--as", "operator")
    script, _ = project.session("both", {"find": project.host.find_ours()})
    once = _resumes(script) == 1 and _tools(project, script.after("find")) == sorted(TOOLS)
    yield "Plugin: with connect too, one resume and one server", once

    # Again in another folder, since a host may remember a server's tools.
    project.root = project.folder / "dairy"
    project.root.mkdir()
    project.run("git", "init", "--quiet")
    yield "Plugin: silent where there is no ledger", _is_silent(project, "elsewhere") and silent_at_first

    # This comes last, since Claude Code does not retry a server that failed to start for 15 minutes.
    _start_ledger(project)
    folders = project.environment["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not os.path.exists(os.path.join(folder, "handoff")))
    yield "Plugin: harmless where handoff is not installed", _is_silent(project, "not-installed", PATH=path)


def _start_ledger(project):
    project.run("handoff", "init", "--as", "operator")
    seam = ["--goal", "Bake the orders", "--stopped", "The dough is rising", "--next", NEXT_STEP, "--to", "anyone"]
    project.run("handoff", "seam", "--as", "baker", *seam)


def _install(project, name):
    host, program = project.host, str(project.program)
    # No model is called while installing, so the address is only a placeholder.
    project.environment |= host.configure(project.home, project.root, "http://127.0.0.1:0")
    turn_on = ["--enable", "plugins"] if name == "codex" else []
    project.run(program, "plugin", "marketplace", "add", str(REPOSITORY), *turn_on)
    project.run(program, "plugin", "add" if name == "codex" else "install", "handoff@handoff-ledger", *turn_on)
    if name == "claude":
        for manifest in (".claude-plugin/marketplace.json", ".claude-plugin/plugin.json", "cli/plugin"):
            project.run(program, "plugin", "validate", "--strict", str(REPOSITORY / manifest))


def _without_connect(project, name):
    host = project.host
    claim = host.call_ours("claim", {"text": "The oven runs hot"})
    claim.tool = claim.tool.replace("mcp__handoff__", "mcp__plugin_handoff_handoff__")  # Claude Code's name for it
    steps = {"find": host.find_ours(), "claim": claim, "shell": host.shell("handoff claim 'The scales read true'")}
    script, session = project.session("alone", steps)
    yield "Plugin: sends the resume once", _resumes(script) == 1
    listed = _tools(project, script.after("find")) == sorted(TOOLS) and _LISTED_SKILL[name] in json.dumps(
        script.turns[0]
    )
    yield "Plugin: lists the tools and the skill", listed
    signers = [(claim["actor"], claim["session"]) for claim in project.events("claim")]
    yield "Plugin: claims have the host's name and session", signers == [(name, session)] * 2
    status = project.run("handoff", "status")
    yield "Plugin: status raises no alarm", "plugin" in status and "handoff connect" not in status


def _is_silent(project, label, **variables):
    """Whether the model heard nothing from the hooks or the server, and no file appeared."""
    before = _files(project)
    search = project.host.find_ours()
    search.until = None  # no tool should come, so the session waits for the server instead
    script, _ = project.session(label, {"wait": project.host.shell("sleep 5"), "find": search}, **variables)
    told = re.search(f"{NEXT_STEP}|Next: handoff|{INSTRUCTIONS[:40]}", json.dumps(script.turns))
    offered = any(_tools(project, request) for request in script.turns)
    return not told and not offered and script.stops == 1 and _files(project) == before


def _files(project):
    ours = [*project.root.rglob("*"), *project.home.glob(".local/share/handoff*/**/*")]
    return {path for path in ours if ".git" not in path.parts}


def _resumes(script):
    return json.dumps(script.turns[-1]).count(NEXT_STEP)


def _tools(project, request):
    """Our tools, with repeats if Claude Code lists the plugin's server beside the project's."""
    as_plugin = [tool.get("name", "").partition("mcp__plugin_handoff_handoff__")[2] for tool in request["tools"]]
    return sorted([*project.host.our_tools(request), *filter(None, as_plugin)])
