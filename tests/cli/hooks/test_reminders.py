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


LINUX = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows another process's stdin")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("name", "command", "is_piped", "is_reminded"),
    [
        ("codex", "codex exec", False, False),
        ("codex", "another exec", True, True),
        ("copilot", "copilot", False, True),
        ("copilot", "copilot --headless --stdio", False, False),
        pytest.param("copilot", "copilot", True, False, marks=LINUX),
        ("cursor", "agent -p x", False, False),
        ("cursor", "cursor", True, True),
    ],
)
def test_the_hosts_own_arguments_or_stdin_show_a_headless_run(name, command, is_piped, is_reminded, host_named, root):
    host = host_named(name)
    host.fire("post-edit")
    hook = [sys.executable, "-m", "handoff_ledger", "hook", name, "stop"]
    program, *arguments = command.split()
    code = f"import subprocess; subprocess.run({hook}, input={host.payload('stop').encode()})"
    python = {"executable": sys._base_executable, "env": {**os.environ, "PYTHONHOME": sys.base_prefix}}
    ends = os.pipe() if is_piped else os.openpty()[::-1]
    done = subprocess.run(
        [program, "-S", "-c", code, *arguments], cwd=root, stdin=ends[0], capture_output=True, **python
    )
    for end in ends:
        os.close(end)
    assert (b"no handoff covers" in done.stdout, done.stderr) == (is_reminded, b"")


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
