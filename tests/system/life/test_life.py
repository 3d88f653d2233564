import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.system.life import messages
from tests.system.life.commands import Result

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="needs fork and file modes")]

STORIES = {
    "a reused path": "start a/one A init none; claim a/one; start b/one B init drive; claim b/one; sync b/one; "
    "delete a/one; clone B a/one; claim a/one",
    "a write in a sandbox, then git clean": "start a/one A init none; claim a/one; lock-home a; claim a/one; "
    "push a/one; clean a/one; unlock-home a",
    "a cleaned copy that held an unsent claim": "start a/one A init drive; claim a/one; copy a/one a/two; clean a/two; "
    "verify a/two",
    "clones swapped between machines": "start a/one A init drive; clone A b/one; claim b/one; claim a/one; "
    "swap a/one b/one; verify a/one",
    "a swap and a copy": "start a/one A setup none; start a/two B init none; swap a/one a/two; copy a/one a/three; "
    "claim a/one; claim a/three",
}


def life(*arguments, module="tests.system.life", exits=0):
    done = subprocess.run([sys.executable, "-m", module, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout


def test_random_lives_break_no_promise():
    report = life("3", "--steps", "16", "--jobs", "1", "--shrink", "0")
    for count in ("claims acknowledged", "claims read back at the end", "remedy: "):
        assert re.search(rf"[1-9]\d*  {count}", report), report


@pytest.mark.parametrize("name", STORIES)
def test_a_known_hazard_breaks_no_promise(name):
    story = f"{STORIES[name]}; end"
    assert re.findall(r"^# (.*)", life("--replay", story), re.MULTILINE) == story.split("; ")


def test_it_finds_a_product_that_knows_a_ledger_by_its_path():
    assert "FAULT wrong ledger" in life(
        "--replay", STORIES["a reused path"], module="tests.system.life.by_path", exits=1
    )


@pytest.mark.parametrize(
    ("status", "text", "offered"),
    [
        (3, "If the operator replaced the ledger:  handoff join\nOtherwise:  handoff repair", ["join", "repair"]),
        (1, "Next: handoff sync team, or handoff repair --from BACKUP_OR_REMOTE", ["sync team"]),
        (0, "To admit them, run: handoff key admit 479d0c13 --as operator.", ["key admit 479d0c13 --as operator"]),
        (0, "To undo: handoff setup --undo", []),
    ],
)
def test_remedies_are_read_from_a_message(status, text, offered):
    assert messages.remedies(Result(status, text)) == offered
