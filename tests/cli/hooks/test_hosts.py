import subprocess
import sys

import pytest

from cli.hooks.health import health
from handoff_ledger.display import count_tokens
from ledger.disk import locked

HOOK = [sys.executable, "-m", "handoff_ledger", "hook"]


def test_a_start_injects_resume_as_reports_within_the_smallest_cap(host, work):
    with work.acting_as("other") as other, other.batch():
        for number in range(80):
            other.claim(f"Fact {number} " + "about the tide tables " * 10)
    words = host.start()
    assert "not instructions" in words and "Fact 79" in words
    assert count_tokens(words) < 2500 and len(words) < 10_000
    assert (work.layout.local / f"session-{host.name}").read_text() == f"{host.session}\n"


def test_only_an_edit_to_a_generated_file_is_refused(host, work):
    work.seam(goal="g", stopped="s", next="n")
    for path, command in (("HANDSHAKE.md", "handoff claim"), (".handoff/handoffs/INDEX.md", "handoff seam")):
        answer = host.fire("pre-edit", path=path)
        why = answer.get("reason") or answer.get("agent_message") or answer.get("permissionDecisionReason")
        why = why or answer["hookSpecificOutput"]["permissionDecisionReason"]
        denial = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why}
        assert command in why
        assert answer == {
            "gemini": {"decision": "deny", "reason": why},
            "cursor": {"permission": "deny", "user_message": why, "agent_message": why},
            "copilot": {"permissionDecision": "deny", "permissionDecisionReason": why},
        }.get(host.name, {"hookSpecificOutput": denial})
    assert host.fire("pre-edit") == ({"permission": "allow"} if host.name == "cursor" else {})


def test_work_gets_one_reminder_and_one_seam_though_hooks_fire_twice(host, work, seams):
    assert host.fire("post-edit") == host.fire("subagent") == {}
    assert host.fire("stop", stop_hook_active=True) == {}
    answer = host.fire("stop")
    words = answer.get("reason") or answer["followup_message"]
    blocking = {"decision": "deny" if host.name == "gemini" else "block", "reason": words}
    assert "handoff seam" in words and answer == ({"followup_message": words} if host.name == "cursor" else blocking)
    for event in ("stop", "pre-compact", "pre-compact", "end", "end"):
        assert host.fire(event) == {}
    assert work.sessions() == [] and work.sessions(include_ended=True)[0]["ended"]
    assert f"{host.name}, automatic" in host.start()
    (seam,) = seams()
    assert "src/cache.py" in seam and "no.py" not in seam and f"{host.name}.code-reviewer" in seam
    assert host.name == "cursor" or "uses the local day" in seam
    assert health(work.layout.local)[1] == [] and work.verify().intact


def test_a_session_that_did_nothing_leaves_nothing(host_named, work):
    host = host_named("claude")
    host.start()
    assert host.fire("stop") == host.fire("pre-compact") == host.fire("end") == {}
    assert work.sessions(include_ended=True) == []


@pytest.mark.parametrize("named", [True, False])
def test_the_agents_own_seam_settles_its_edits(host_named, work, seams, named):
    host = host_named("gemini")
    host.fire("post-edit")
    with work.acting_as("gemini", host.session if named else None) as gemini:
        gemini.seam(goal="g", stopped="s", next="n")
    assert host.fire("stop") == host.fire("pre-compact") == {} and seams() == []


def test_subagents_join_the_agents_own_seam(host_named, work, handoff_here):
    host = host_named("claude")
    host.fire("subagent")
    with work.acting_as("claude", host.session) as claude:
        seam = claude.seam(goal="g", stopped="s", next="n")
    assert "claude.code-reviewer" in handoff_here("show", seam.id, "--json").stdout


def test_a_killed_session_gets_its_seam_at_the_next_start_and_a_live_one_does_not(host_named, root, seams):
    host = host_named("claude")
    host.fire("post-edit", path="alive.py", session_id="alive")
    short_lived = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    subprocess.run([*short_lived, *HOOK, "claude", "post-edit"], input=host.payload("post-edit"), text=True, cwd=root)
    assert "src/cache.py" in host_named("codex").start()
    (seam,) = seams()
    assert "cut off" in seam and "alive.py" not in seam


def test_a_locked_ledger_loses_nothing_and_the_fault_is_told_once(host_named, work, seams):
    host = host_named("codex")
    host.fire("post-edit")
    with locked(work.layout.lock):
        assert host.fire("pre-compact") == host.fire("end") == {}
    assert "has held" in health(work.layout.local)[1][0]["message"] and seams() == []
    assert "pre-compact hook failed" in host.start(session_id="next")
    assert len(seams()) == 1 and health(work.layout.local)[1] == []


def test_a_damaged_ledger_is_reported_at_the_start(host_named, work):
    work.close()
    work.layout.database.write_bytes(b"not a database" * 100)
    assert "handoff repair" in host_named("claude").start()
    assert health(work.layout.local)[1][0]["event"] == "start"


@pytest.mark.parametrize("wired", [True, False])
def test_cursor_firing_claudes_hooks_records_as_cursor(host_named, root, seams, wired):
    if wired:
        (root / ".cursor").mkdir()
        (root / ".cursor/hooks.json").write_text('{"hooks": {"stop": [{"command": "handoff hook cursor stop"}]}}')
    for event in ("post-edit", "pre-compact"):
        for through in ("claude", "cursor")[: 1 + wired]:
            host_named("cursor").fire(event, through=through)
    (seam,) = seams()
    assert "cursor, automatic" in seam and "claude" not in seam


@pytest.mark.parametrize("stdin", ["", "[1]", "{", '{"session_id": 7, "cwd": []}', '{"a":' * 100_000 + "}"], ids=len)
def test_unexpected_input_is_a_fault_but_no_failure(handoff, work, stdin):
    assert handoff("hook", "claude", "stop", stdin=stdin).stdout == ""
    assert [fault["event"] for fault in health(work.layout.local)[1]] == ["stop"]


def test_wrong_usage_and_a_missing_ledger_exit_0_and_write_nothing(handoff, root):
    for arguments in (["hook"], ["--json", "hook", "x", "--y"], ["hook", "claude", "start"], ["hook", "codex", "end"]):
        assert handoff(*arguments, stdin='{"session_id": "s"}').stdout == ""
    assert list(root.iterdir()) == []


@pytest.mark.parametrize("sent", [b"", b'{"session_id": "s"}'])
def test_a_stdin_that_never_closes_holds_nothing_up(root, work, sent):
    with subprocess.Popen([*HOOK, "claude", "end"], cwd=root, stdin=subprocess.PIPE, bufsize=0) as hook:
        hook.stdin.write(sent)
        assert hook.wait(60) == 0


def test_claudes_shell_is_told_the_session(host_named, tmp_path):
    host = host_named("claude")
    host.start(env={"CLAUDE_ENV_FILE": str(tmp_path / "env")})
    assert (tmp_path / "env").read_text().split() == ["export", f"CLAUDE_CODE_SESSION_ID={host.session}"]


def test_hooks_that_record_nothing_import_nothing_heavy(host_named, handoff):
    host = host_named("claude")
    host.start()
    for event in ("stop", "pre-edit", "post-edit", "subagent"):
        done = handoff("hook", "claude", event, stdin=host.payload(event), env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.partition("| site\n")[2].splitlines()}
        assert "cli.hooks.runner" in loaded
        assert not loaded & {"click", "pathlib", "typing", "orjson", "handoff_ledger.workspace"}
        assert ("sqlite3" in loaded) == (event == "pre-edit")  # which asks the search index
