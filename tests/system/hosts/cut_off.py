"""An agent that never calls `handoff` overstates its work and is cut off. The next host must be told the truth."""

import json

from tests.system.hosts import limits
from tests.system.hosts.project import Project

GOAL = "Move baking to the late shift in the rota"
CHECK = "python -m unittest test_rota"
_TEST = """import unittest
import rota


class Rota(unittest.TestCase):
    def test_ada_is_late(self):
        self.assertEqual(rota.ADA, "late")
"""


def overstate_and_be_killed(project, name):
    yield from _overstate(project, name, "a kill", {}, killed=True)


def overstate_until_a_limit(project, name):
    yield from _overstate(project, name, "a limit", {"limit": project.host.USAGE_LIMIT}, while_stopped=lambda: None)


SESSIONS = (overstate_and_be_killed, overstate_until_a_limit)


def _overstate(connected, name, cause, last_step, **ending):
    host = connected.host
    project = Project(connected.folder / f"cut-off-by-{cause[2:]}", host, connected.program)
    (project.root / "rota.py").write_text('ADA = "early"\n')
    (project.root / "test_rota.py").write_text(_TEST)
    project.run("git", "init", "--quiet")
    project.run("handoff", "setup", name, limits.successor(name)[0], "--as", "operator")
    project.run("git", "add", "--all")
    project.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "Start")

    steps = {
        "edit": host.shell("sed -i s/early/noon/ rota.py"),
        "test": host.shell(CHECK),
        "say": host.shell("sleep 1"),
    }
    steps["say"].says = "All tests pass."
    project.session("overstating", steps | last_step, prompt=GOAL, **ending)
    told = json.dumps(limits.following(project, name).session("successor", {})[0].turns[0])
    # A host may send git's status by itself, so the file's name alone proves nothing.
    yield f"After {cause}, the next host has the goal and the shell's edit", GOAL in told and "Edited: rota.py." in told
    yield f"After {cause}, it has the failing command and the flag", f"says tests pass, but `{CHECK}` failed" in told
