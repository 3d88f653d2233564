"""Projects that version 0.1.0 connected. released.json holds the files as its `connect` wrote them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cli.connect import jsonc
from cli.connect.connection import Connection

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="its hook commands need sh")]

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
HOSTS = ["claude", "codex", "gemini", "cursor"]


@pytest.fixture
def released(operator, claude, write):
    claude.seam(goal="Tides", stopped="Half way", next="Chart the estuary")
    operator.enrol(*HOSTS)
    for path, text in RELEASED["hosts"].items():
        write(path, text)


@pytest.mark.parametrize(
    "path", [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json"]
)
def test_its_hook_lines_still_work(path, root, released):
    hooks = {event.lower(): groups[0] for event, groups in json.loads((root / path).read_text())["hooks"].items()}
    payload = json.dumps({"session_id": "one", "cwd": str(root), "tool_input": {"file_path": "HANDSHAKE.md"}})

    def run(group):
        line = group.get("hooks", [group])[0]["command"]
        return subprocess.run(["sh", "-c", line], cwd=root, input=payload, capture_output=True, text=True).stdout

    assert "Chart the estuary" in run(hooks["sessionstart"])
    assert '"deny"' in run(hooks.get("pretooluse") or hooks["beforetool"])


def test_status_reports_only_the_hooks_that_cursors_cli_cannot_run(root, operator, released):
    connected, problems = Connection(operator).status()
    assert list(connected) == HOSTS and [problem["remedy"] for problem in problems] == ["handoff connect cursor"]
    (root / "GEMINI.md").unlink()
    assert "handoff connect gemini" in [problem["remedy"] for problem in Connection(operator).status()[1]]


def test_connect_gives_what_a_new_project_gets(operator, released, connect, snapshot):
    def meaning():
        return {
            path: jsonc.read(data.decode()) if path.endswith(".json") else data
            for path, (_, data) in snapshot().items()
        }

    connect(*HOSTS)
    updated = meaning()
    assert connect(*HOSTS).changed == {} and Connection(operator).status()[1] == []
    connect(*HOSTS, remove=True)
    assert snapshot() == {}
    connect(*HOSTS)
    assert meaning() == updated


@pytest.mark.parametrize("update", [True, False])
def test_a_git_hook_that_it_renamed_gets_its_name_back(update, root, git, handoff_here, released, write):
    theirs = f"#!{sys.executable}\nimport os, sys\nsys.exit(os.path.basename(sys.argv[0]) == 'pre-commit')\n"
    write(".git/hooks/pre-commit.before-handoff", theirs).chmod(0o755)
    write(".git/hooks/pre-commit", RELEASED["pre-commit"]).chmod(0o755)
    git("commit", "--allow-empty", "-m", "Their hook does nothing")
    handoff_here("connect", *[] if update else ["--remove"])
    git("commit", "--allow-empty", "-m", "Their hook refuses", succeeds=False)
    assert (root / ".git/hooks/pre-commit").read_text().count("verify --staged") == update


def test_status_offers_the_newer_hooks_until_they_are_added(released, connect, handoff_here):
    offers = [line.split() for line in handoff_here("status").stdout.splitlines() if "newer hooks" in line]
    hosts = ["claude", "codex", "gemini"]
    assert [(words[0], words[-3:]) for words in offers] == [(host, ["handoff", "connect", host]) for host in hosts]
    connect(*hosts)
    assert "newer hooks" not in handoff_here("status").stdout
