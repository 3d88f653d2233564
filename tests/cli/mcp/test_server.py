import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mcp import MCPError

from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens

TYPESCRIPT = Path(__file__).parent / "typescript"


def written(project):
    return [(one["actor"], one["type"]) for one in project.log()[::-1] if one["actor"] in ("claude", "codex")]


def test_the_python_client_hands_work_from_one_agent_to_another(project, connect, root):
    claude, codex = connect("claude"), connect("codex")
    (root / "cache.py").write_text("CACHE = {}\n")
    claim = claude("claim", text="The cache is per process", files=["cache.py:1"], section=None)
    assert project.show(claim)["state"] == "verified"
    claude("decide", text="Store cents", because="floats round", rejected=[["Decimal", "too slow"]])
    claude("note", text="Ran the tests")
    question = claude("message", text="Is it shared?", to="codex")
    seam = claude("seam", goal="Fix it", stopped="Reads work", next="Edit warm.py", to="codex").split()[0]
    assert "Edit warm.py" in codex("resume")
    assert f'review(action="contradict", id="{claim}"' in codex.refusal("review", action="retract", id=claim)
    codex("review", action="partly", id=claim, text="One worker only")
    codex("review", action="contradict", id=claim, text="Two workers share it")
    codex("message", text="It is", reply_to=question)
    assert f'review(action="retract", id="{seam}")' in claude.refusal("ack", action="complete", id=seam)
    codex("ack", id=seam, action="decline", understood="Too little")
    codex("ack", id=seam, understood="Warm-up is left", first_action="Open warm.py")
    claude("ack", action="complete", id=seam)
    claude("review", action="retract", id=claim, text="It is shared")
    claude("seam", goal="Fix it", stopped="Done", next="Run pytest")
    assert "Run pytest" in codex("rollup", dry_run=True) and not project.log(type="rollup")
    codex("rollup", slug="cache")
    assert codex("verify") == project.verify().text and project.verify().intact
    assert [kind for actor, kind in written(project) if actor == "codex" and kind != "read"] == [
        *("confirmation", "contradiction", "reply", "ack", "ack", "rollup")
    ]
    assert codex("show", what="log", by="claude", type="claim").startswith(claim)
    assert "Two workers" not in codex("show", at=claim) and "Two workers" in codex("show")
    assert claim in codex("show", what="audit")

    resources = {one.name: one.uri for one in codex.ask("list_resources").resources}
    assert list(resources) == ["handshake", "index", "rollup", "chronicle"]
    assert codex.ask("read_resource", resources["handshake"]).contents[0].text == (root / "HANDSHAKE.md").read_text()
    for uri in ("handoff://documents/cache.py", "other://handshake"):
        with pytest.raises(MCPError, match="There is no"):
            codex.ask("read_resource", uri)
    assert [one.name for one in codex.ask("list_prompts").prompts] == ["handoff", "rollup"]
    assert "Call seam" in codex.ask("get_prompt", "handoff").messages[0].content.text


@pytest.mark.slow
def test_the_typescript_client_does_the_same_and_counts_the_tools_tokens(project, installed, root):
    if not (shutil.which("node") and (TYPESCRIPT / "node_modules").is_dir()):
        pytest.skip("Node or the TypeScript SDK is absent: scripts/test installs them")
    done = subprocess.run(["node", TYPESCRIPT / "client.js", installed], cwd=root, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    print(seen["tokens"])
    assert "Edit warm.py" in seen["resume"] and "Two workers share it" in seen["handshake"]
    assert seen["verify"] == project.verify().text and project.verify().intact
    assert written(project) == [
        *(("claude", "claim"), ("claude", "seam"), ("codex", "read"), ("codex", "contradiction"), ("codex", "ack"))
    ]
    assert max(seen["tokens"].values()) < 2000


@pytest.mark.slow
def test_two_servers_write_at_once_under_their_own_names(project, connect):
    servers = {name: connect(name) for name in ("claude", "codex")}
    calls = [(name, f"{name} {number}") for number in range(15) for name in servers]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda call: servers[call[0]]("claim", text=call[1]), calls))
    assert sorted((one["actor"], one["body"]["text"]) for one in project.log(type="claim")) == sorted(calls)
    assert project.verify().intact


@pytest.mark.slow
def test_tasks_go_through_each_action(project, connect):
    claude = connect("claude")
    claude("task", action="add", text="Add the table", feature="Tides", description="One row a day")
    claude("task", action="add", text="Fill it", depends_on=["task-1"])
    assert "waits for task-1" in claude.refusal("task", action="start", id="task-2")
    assert 'show(what="tasks")' in claude.refusal("task", action="start", id="task-9")
    claude("task", action="start")
    claude("task", action="fail", text="It hung")
    assert "needs text" in claude.refusal("task", action="done")
    claude("task", action="done", text="3 passed")
    claude("task", action="skip", id="task-2", text="Later")
    claude("task", action="reopen", id="task-2")
    assert [one["status"] for one in project.tasks()["tasks"]] == ["done", "pending"]
    assert claude("show", what="tasks") == project.tasks().text


@pytest.mark.slow
def test_bad_arguments_are_refused_and_record_nothing(project, connect, root):
    claude = connect("claude")
    assert "runs no command" in claude.refusal("claim", text="x", run="touch ran")
    assert 'no argument "agent"' in claude.refusal("claim", text="x", agent="operator")
    assert "text is missing" in claude.refusal("claim")
    assert "valid string" in claude.refusal("claim", text=3)
    assert 'files=["PATH"]' in claude.refusal("claim", text="x", files=["absent.py"])
    assert "rejected=" in claude.refusal("decide", text="x", because="y", rejected=[["alone"]])
    assert "without to" in claude.refusal("message", text="x", to="codex", reply_to="abcd")
    assert "use one of: resume" in claude.refusal("order", text="x")
    assert written(project) == [] and not (root / "ran").exists()


@pytest.mark.parametrize("arguments", [("--as", "operator"), ("--as", " OPERATOR"), ()])
@pytest.mark.slow
def test_the_server_starts_only_as_a_named_agent(handoff, arguments):
    assert "handoff mcp --as NAME" in handoff("mcp", *arguments, exits=1).stderr


@pytest.mark.slow
def test_with_no_ledger_or_a_broken_one_it_lists_tools_and_refuses_with_the_remedy(
    connect, root, handoff, handoff_here
):
    claude = connect("claude")
    tools = claude.ask("list_tools").tools
    assert [one.name for one in tools if one.annotations.read_only_hint] == ["resume", "show", "search", "verify"]
    cost = count_tokens(json.dumps([[one.name, one.description, one.input_schema] for one in tools], separators=",:"))
    assert cost < 2000
    assert claude.ask("list_resources").resources == []
    assert claude.refusal("resume").endswith("handoff setup") and not list(root.iterdir())
    Workspace.init(root).close()
    (root / ".handoff/ledger.db").write_text("overwritten" * 100)
    for server in (claude, connect("codex")):
        assert len(server.ask("list_tools").tools) == len(tools)
        assert server.refusal("claim", text="x").endswith("handoff repair")
    handoff("repair")
    claude("claim", text="It works again")
    handoff("repair")
    claude("claim", text="And after a repair under an open connection")
    assert len(json.loads(handoff_here("log", "--type", "claim", "--json").stdout)) == 2
    handoff_here("verify")


@pytest.mark.slow
def test_a_long_result_comes_whole_in_pages_under_the_smallest_cap(project, connect):
    claude = connect("claude")
    claim = claude("claim", text="潮汐表🌊 " * 3000 + "\nline" * 2000)
    whole, pages = project.show(claim).text, [claude("show", what=claim)]
    while onward := re.search(r'show\(what="(.+)"\)\]$', pages[-1]):
        pages.append(claude("show", what=onward[1]))
    assert len(pages) > 3 and all(len(page.encode()) < 10_000 for page in pages)
    assert "".join(page.rpartition("\n")[0] for page in pages) == whole
    assert "repeat the call" in claude.refusal("show", what="page-2-000000")


@pytest.mark.slow
def test_the_log_says_how_to_reach_older_events(project, connect):
    with project.batch():
        ids = [project.claim(f"Fact {number}").short_id for number in range(60)]
    claude = connect("claude")
    *newer, onward = claude("show", what="log", type="claim").split("\n")
    older = claude("show", what="log", type="claim", at=onward.split('"')[1]).split("\n")
    assert [line.split()[0] for line in newer + older] == ids[::-1]


@pytest.mark.slow
def test_calls_follow_the_hook_after_a_clear_and_codex_names_its_own(project, connect):
    claude, codex = connect("claude", CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="first"), connect("codex")
    claude("note", text="a")
    (project.layout.local / "session-claude").write_text("second\n")
    (project.layout.local / "session-codex").write_text("other-window\n")
    claude("note", text="b")
    codex("note", text="c", meta={"x-codex-turn-metadata": {"session_id": "root", "thread_id": "child"}})
    assert [one["session"] for one in project.log(type="note")] == ["root", "second", "first"]
    project.end_session("claude/second")
    claude("note", text="A session that a hook has ended still takes writes")
