import json
import re
import shlex
import subprocess
import sys

import pytest


def test_the_demo_finds_its_overwrite_and_every_command_that_it_suggests_works(handoff, handoff_here, tmp_path):
    folder = tmp_path / "the demo"
    story = handoff("demo", folder).stdout
    assert "HANDSHAKE.md was changed outside the ledger" in story and "removed  codex's contradiction" in story
    assert "Connected Claude Code, Codex." in story and "The session hit a usage limit." in story
    suggested = re.findall(r"^  handoff (.*?) +#", story, re.M)
    assert len(suggested) >= 5 and suggested[0] == "view"
    for command in ["view --export demo.html", *suggested[1:]]:  # a plain `view` serves until it is stopped
        assert handoff_here(*shlex.split(command), cwd=folder).stdout
    assert json.loads(handoff_here("verify", "--json", cwd=folder).stdout)["status"] == "intact"


def test_the_demo_leaves_a_folder_with_files_in_it_alone(handoff, root):
    (root / "mine.txt").write_text("mine")
    assert "not an empty folder" in handoff("demo", root, exits=1).stderr
    assert [path.name for path in root.iterdir()] == ["mine.txt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        "Workspace.complete = lambda *given: None",
        "Workspace.render = lambda work: {'rescued': {}}",
        "Workspace.verify = lambda work, verify=Workspace.verify: replace(verify(work), status='unanchored')",
    ],
)
def test_the_demo_fails_when_a_step_has_the_wrong_outcome(tmp_path, fault):
    program = f"from dataclasses import replace\nfrom handoff_ledger import Workspace, __main__ as m\n{fault}\nm.main()"
    done = subprocess.run([sys.executable, "-c", program, "demo", tmp_path], capture_output=True, encoding="utf-8")
    assert done.returncode == 1 and done.stderr.startswith("The demo failed: ") and not done.stdout
