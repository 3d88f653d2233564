import json
import subprocess
import sys

import pytest

from cli.connect.connection import Connection
from cli.connect.hook_command import hook_command


def settings(*handlers, **group):
    return json.dumps({"hooks": {"SessionStart": [{**group, "hooks": list(handlers)}]}})


def starts(root):
    groups = json.loads((root / ".claude/settings.json").read_text())["hooks"].get("SessionStart", [])
    return [handler for group in groups for handler in group["hooks"]]


@pytest.mark.parametrize(
    "own",
    [
        {"command": '"$CLAUDE_PROJECT_DIR/.venv/bin/handoff" hook claude start'},
        {"command": "uv run handoff -C app hook claude start || true"},
        {"command": "uvx --from handoff-ledger handoff hook claude start"},
        {"command": "python -m handoff_ledger hook claude start"},
        {"command": "C:\\Tools\\handoff.exe", "args": ["hook", "claude", "start"]},
    ],
)
def test_an_adapted_hook_takes_the_place_of_ours_and_outlasts_a_removal(own, root, operator, connect, write):
    write(".claude/settings.json", settings(own, {"command": hook_command("claude", "start")}))
    assert connect("claude").users_own == {".claude/settings.json": "hook for start"}
    assert starts(root) == [own] and Connection(operator).status()[1] == []
    assert connect("claude", remove=True).users_own
    assert starts(root) == [own] and Connection(operator).status() == ({}, [])


def test_a_start_hook_for_compactions_alone_does_not(root, connect, write):
    write(".claude/settings.json", settings({"command": "uv run handoff hook claude start"}, matcher="compact"))
    connect("claude")
    assert len(starts(root)) == 2


@pytest.mark.parametrize("personal", ["local", "user"])
def test_a_hook_in_personal_settings_does_not_keep_ours_from_the_team(personal, root, home, operator, connect, write):
    path = ".claude/settings.local.json" if personal == "local" else home.parent / ".claude/settings.json"
    write(path, settings({"command": "uv run handoff hook claude start"}))
    connect("claude")
    assert len(starts(root)) == 1 and Connection(operator).status()[1] == []


def test_a_hook_in_the_projects_other_settings_is_not_added_again(root, connect, write):
    write(".codex/config.toml", '[[hooks.SessionStart]]\nhooks = [{command = "uv run handoff hook codex start"}]\n')
    assert connect("codex").users_own == {".codex/config.toml": "hook for start"}
    assert "SessionStart" not in (root / ".codex/hooks.json").read_text()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
def test_a_session_is_started_once_where_both_the_users_hook_and_ours_run(root, claude):
    claude.seam(goal="Tides", stopped="Half way", next="Chart the estuary")
    payload = json.dumps({"session_id": "one", "cwd": str(root)})
    lines = ["python -m handoff_ledger hook claude start", hook_command("claude", "start")]
    said = [subprocess.run(["sh", "-c", line], input=payload, capture_output=True, text=True).stdout for line in lines]
    assert ["Chart the estuary" in answer for answer in said] == [True, False]
