"""The main job through the real command, in a real git repository. It uses no shell, to run on every system."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

STEPS = ["Chart the spring tides", "Convert the gauge to metres", "Recalibrate the Tromsø gauge"]
CLAIM = "The cache is per process"


def git(root, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8", check=True).stdout.strip()


def page(step):
    return f"# Session Handoff\n\n## Goal\nPublish the tide tables\n\n## Next Step\n{step}\n"


@pytest.fixture
def commits(root):
    """A repository in which each commit overwrote the handoff of the one before."""
    git(root, "init")
    made = []
    for step in STEPS:
        (root / "HANDOFF.md").write_bytes(page(step).encode())
        git(root, "add", "HANDOFF.md")
        git(root, "commit", "--message", "Hand off")
        made.append(git(root, "rev-parse", "HEAD"))
    return made


@pytest.fixture
def claim(commits, handoff_here):
    handoff_here("init")
    return handoff_here("--as", "claude", "claim", CLAIM).stdout.strip()


def test_the_demo_run_by_an_agent_catches_its_overwrite_and_leaves_an_intact_ledger(commits, handoff, tmp_path):
    inside = {"GEMINI_CLI": "1", "COPILOT_CLI": "1", "HANDOFF_AGENT": "aider"}
    story = handoff("demo", tmp_path / "demo", env=inside).stdout
    assert "Next step (claude's)" in story
    assert "HANDSHAKE.md was changed outside the ledger. The ledger itself is intact" in story
    assert "The ledger is broken" not in story
    assert handoff("verify", cwd=tmp_path / "demo").stdout.startswith("Intact")


def test_an_import_brings_back_each_handoff_from_git_history(commits, handoff):
    handoff("init")
    (file,) = json.loads(handoff("--as", "claude", "import", "--git-history", "--json").stdout)["files"]
    assert [found["next"] for found in file["handoffs"]] == STEPS
    assert handoff("show", "HANDOFF.md", "--at", commits[0]).stdout == page(STEPS[0])
    assert STEPS[-1] in handoff("--as", "codex", "resume").stdout
    assert handoff("verify").stdout.startswith("Intact")


def test_an_overwrite_exits_4_and_render_undoes_it(claim, handoff, root):
    handshake = root / "HANDSHAKE.md"
    true = handshake.read_bytes()
    handshake.write_bytes(b"The cache is fine\n")
    verdict = handoff("verify", exits=4).stdout
    assert verdict.startswith("HANDSHAKE.md was changed outside the ledger. The ledger itself is intact")
    assert f"removed  claude's claim {claim}" in verdict
    handoff("render")
    assert handshake.read_bytes() == true
    assert handoff("verify").stdout.startswith("Intact")


def test_a_tampered_event_exits_3_and_repair_undoes_it(claim, handoff, root):
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as database:
        database.executescript(
            "DROP TRIGGER events_no_update;"
            "UPDATE events SET body = replace(body, 'per process', 'shared') WHERE type = 'claim'"
        )
    verdict = json.loads(handoff("verify", "--json", exits=3).stdout)
    assert verdict["problems"][0]["kind"] == "body_altered" and claim in verdict["headline"]
    assert "handoff repair" in verdict["remedy"]
    handoff("repair")
    assert handoff("verify").stdout.startswith("Intact")
    assert CLAIM in handoff("show", claim).stdout
