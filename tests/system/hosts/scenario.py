"""The sessions that each host goes through. Each yields its checks: what should hold, and whether it did."""

import asyncio
import json
import os

from mcp import Client, StdioServerParameters

from tests.system.hosts import cut_off, just_in_time, limits, plugin, signers
from tests.system.hosts.endpoint import Script

# Only the injected resume can bring this to the model: it is in no instruction file, prompt or tool.
NEXT_STEP = "Weigh the rye flour for order 7431"


def prepare(project, name):
    (project.root / "notes.txt").write_text("timer: 0\n")
    project.run("git", "init", "--quiet")
    project.run("handoff", "init", "--as", "operator", "--about", "Takes orders for a bakery")
    seam = ["--goal", "Bake the orders", "--stopped", "The dough is rising", "--next", NEXT_STEP, "--to", "anyone"]
    project.run("handoff", "seam", "--as", "baker", *seam)
    project.run("handoff", "connect", name, "--as", "operator")
    project.run("git", "add", "--all")
    project.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "Start")


def work_and_leave(project, name):
    host, handshake = project.host, project.root / "HANDSHAKE.md"
    title = handshake.read_text().splitlines()[0]
    script, session = project.session(
        "work",
        {
            "find": host.find_ours(),
            "claim": host.call_ours("claim", {"text": "The oven runs hot"}),
            "shell": host.shell("handoff claim 'The scales read true'"),
            "read handshake": host.read(handshake),
            "edit handshake": host.replace_line(handshake, title, "# Edited by hand"),
            **_edit_notes(project),
        },
    )
    first = json.dumps(script.turns[0])
    block = max((project.root / host.INSTRUCTIONS).read_text().splitlines(), key=len)
    yield "Loads our instructions", json.dumps(block)[1:-1] in first
    yield "Lists all our MCP tools", host.our_tools(script.after("find")) == asyncio.run(_served_tools(project, name))
    yield "Sends the injected resume", NEXT_STEP in first

    claims = {claim["body"]["text"]: claim for claim in project.events("claim")}
    for way, text in {"MCP": "The oven runs hot", "shell": "The scales read true"}.items():
        claim = claims.get(text, {})
        yield f"A claim by {way} has the host's name", claim.get("actor") == name
        yield f"A claim by {way} has the host's session", claim.get("session") == session

    # The ledger would rescue the edit and put the file back, so the file alone proves nothing.
    untouched = "Edited by hand" not in handshake.read_text() and not project.events("backup")
    remedy = "handoff claim" in host.tool_result(script.after("edit handshake"))
    yield "Refuses an edit to HANDSHAKE.md, with a remedy", untouched and remedy
    yield "Lets another edit through", _notes(project) == "timer: 1"
    printed = (project.folder / "work.stdout").read_text()
    yield "A headless run's answer is unchanged", script.stops == 1 and Script.LAST_WORDS in printed

    seams = _seams(project, name, session)
    yield "Leaves one automatic seam", [_is_automatic(seam) for seam in seams] == [True]
    told = json.dumps(seams[:1])
    yield "The seam has the file and the last message", "notes.txt" in told and Script.LAST_WORDS in told


def work_in_a_window(project, name):
    if not hasattr(project.host, "attended_arguments"):
        return
    told = []
    resume = ["handoff", "resume", "--as", "reader"]
    script, _ = project.session(
        "window", _edit_notes(project), attended=True, while_stopped=lambda: told.append(project.run(*resume))
    )
    yield "resume tells of the open session", "still open" in told[0] and "Edited: notes.txt" in told[0]
    if not getattr(project.host, "IS_REMINDED", True):
        project.session("after-window", {})  # This records its seam, which a later session would otherwise find.
        return
    yield "A person's session is reminded once", script.stops == 2 and "only reminder" in json.dumps(script.turns[-1])
    project.session("after-window", {})
    seam = json.dumps(project.events("seam")[0])
    yield "The reply to the reminder is not its summary", Script.LAST_WORDS in seam and Script.AFTERTHOUGHT not in seam


def do_nothing(project, name):
    before = project.events("seam")
    script, _ = project.session("idle", {})
    yield "The next session is told of that seam", _tells_of(before[:1], script.turns[0])
    yield "An idle session gets no seam", project.events("seam") == before


def work_and_hand_off(project, name):
    seam = {"goal": "Bake the orders", "stopped": "The timer is set", "next": "Take the loaves out at noon"}
    steps = {"find": project.host.find_ours(), **_edit_notes(project), "seam": project.host.call_ours("seam", seam)}
    _, session = project.session("handoff", steps)
    automatic = [_is_automatic(seam) for seam in _seams(project, name, session)]
    yield "Its own seam spares it an automatic one", automatic == [False]


def work_until_compacted(project, name):
    if not project.host.HAS_HOOK_AFTER_COMPACTION:
        return
    steps = _edit_notes(project) | {"summary": "<summary>The timer was changed.</summary>"}
    steps["edit"].tokens = 990_000
    script, session = project.session("compaction", steps)
    sent = script.after("summary")
    # The resume from the session's start cannot name a seam that was recorded later.
    fresh = _tells_of(_seams(project, name, session), sent)
    yield "A compaction leaves a seam and a fresh resume", "The timer was changed." in json.dumps(sent) and fresh


def work_past_a_background_compaction(project, name):
    if not getattr(project.host, "COMPACTS_IN_BACKGROUND", False):
        return
    steps = _edit_notes(project) | {"wait": project.host.shell("sleep 3")}
    steps["edit"].tokens = 990_000
    _, session = project.session("compaction", steps)
    yield "A compaction leaves a seam", "about to be compacted" in json.dumps(_seams(project, name, session))


def work_until_killed(project, name):
    before = project.events("seam")
    project.session("killed", _edit_notes(project), killed=True)
    script, _ = project.session("after-killed", {})
    new = project.events("seam")[: -len(before)]
    yield "If killed, the next start records its seam", len(new) == 1 and _tells_of(new, script.turns[0])


def work_with_a_subagent(project, name):
    if not hasattr(project.host, "delegate"):
        return
    steps = {"delegate": project.host.delegate(), "report": "Nothing is amiss.", **_edit_notes(project)}
    _, session = project.session("subagent", steps)
    named = [seam["refs"].get("worked_by", []) for seam in _seams(project, name, session)]
    yield "A sub-agent is named in the seam", len(named) == 1 and f"{name}.explore" in named[0]


def work_in_a_worktree(project, name):
    host, tree = project.host, project.root / ".claude/worktrees/sourdough"
    project.run("git", "worktree", "add", "--quiet", "-b", "sourdough", str(tree))
    (starter := tree / "starter.txt").write_text("fed: no\n")
    steps = {
        "find": host.find_ours(),
        **({"enter": host.enter_worktree(tree)} if hasattr(host, "enter_worktree") else {}),
        "read": host.read(starter),
        "edit": host.replace_line(starter, "fed: no", "fed: yes"),
        "claim": host.call_ours("claim", {"text": "The starter is fed", "files": ["starter.txt"]}),
    }
    _, session = project.session("worktree", steps)
    pinned = "starter.txt" in json.dumps(project.events("claim")[0])
    seams = [(seam["body"].get("branch"), seam["body"]["goal"]) for seam in _seams(project, name, session)]
    yield "Follows a move into a worktree", pinned and seams == [("sourdough", "Work on starter.txt")]
    project.run("git", "worktree", "remove", "--force", str(tree))


def work_without_the_product(project, name):
    folders = project.environment["PATH"].split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if not os.path.exists(os.path.join(folder, "handoff")))
    before = _notes(project)
    script, _ = project.session("teammate", _edit_notes(project), PATH=path)
    unaided = NEXT_STEP not in json.dumps(script.turns[0])
    yield "Works where handoff is not installed", unaided and script.stops == 1 and _notes(project) != before


def verify(project, name):
    yield "The ledger verifies", project.succeeds("handoff", "verify")


SESSIONS = (
    work_and_leave,
    do_nothing,
    work_and_hand_off,
    work_until_compacted,
    work_past_a_background_compaction,
    work_until_killed,
    work_with_a_subagent,
    work_in_a_window,
    work_in_a_worktree,
    *limits.SESSIONS,
    *cut_off.SESSIONS,
    *signers.SESSIONS,
    just_in_time.work_where_the_ledger_knows,
    work_without_the_product,
    plugin.work_with_the_plugin,
    verify,
)


async def _served_tools(project, name):
    server = StdioServerParameters(
        command="handoff", args=["mcp", "--as", name], cwd=project.root, env=project.environment
    )
    async with Client(server) as client:
        return {tool.name for tool in (await client.list_tools()).tools}


def _notes(project):
    return (project.root / "notes.txt").read_text().strip()


def _edit_notes(project):
    path, old = project.root / "notes.txt", _notes(project)
    new = f"timer: {int(old.split()[1]) + 1}"
    return {"read": project.host.read(path), "edit": project.host.replace_line(path, old, new)}


def _seams(project, name, session):
    return [seam for seam in project.events("seam") if (seam["actor"], seam["session"]) == (name, session)]


def _is_automatic(seam):
    return bool(seam["refs"].get("automatic"))


def _tells_of(seams, request):
    """In resume's words: the id alone is also in a file's name, which a host may send with git's status."""
    return any(f"{seam['short_id']} [{seam['actor']}, automatic" in json.dumps(request) for seam in seams)
