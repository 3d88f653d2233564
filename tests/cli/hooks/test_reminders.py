import json
import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("name", "env", "changes", "is_reminded"),
    [
        ("claude", {"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {}, False),
        ("claude", {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}, {}, False),
        ("claude", {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CI": "true"}, {}, True),
        ("codex", {}, {"transcript_path": "rollout-exec.jsonl"}, False),
        ("gemini", {}, {"prompt": "<hook_context>Next step</hook_context>\n\nFix it"}, False),
        ("cursor", {"CI": "true"}, {}, False),
    ],
)
def test_only_a_persons_session_is_reminded(name, env, changes, is_reminded, host_named, root):
    (root / "rollout-exec.jsonl").write_text(json.dumps({"type": "session_meta", "payload": {"source": "exec"}}))
    host = host_named(name)
    host.fire("post-edit")
    assert bool(host.fire("stop", env=env, **changes)) == is_reminded


@pytest.mark.parametrize(("program", "is_reminded"), [("codex", False), ("another", True)])
def test_the_hosts_own_arguments_show_a_headless_run(program, is_reminded, host_named, root):
    codex = host_named("codex")
    codex.fire("post-edit")
    hook = [sys.executable, "-m", "handoff_ledger", "hook", "codex", "stop"]
    parent = [program, "-S", "-c", f"import subprocess; subprocess.run({hook})", "exec"]
    python = {"executable": sys._base_executable, "env": {**os.environ, "PYTHONHOME": sys.base_prefix}}
    done = subprocess.run(parent, cwd=root, input=codex.payload("stop").encode(), capture_output=True, **python)
    assert (bool(done.stdout), done.stderr) == (is_reminded, b"")


@pytest.mark.parametrize("goes_on", [False, True])
def test_the_reply_to_a_reminder_is_not_the_summary_but_a_later_turns_message_is(goes_on, host_named, seams):
    claude = host_named("claude")
    claude.fire("post-edit")
    assert claude.fire("stop")
    claude.fire("stop", stop_hook_active=True, last_assistant_message="Not yet.")
    if goes_on:
        claude.fire("stop", last_assistant_message="The tests pass.")
    claude.fire("end")
    (seam,) = seams()
    assert ("The tests pass." if goes_on else "the local day") in seam and "Not yet." not in seam
