"""The sessions that a usage limit stops, each followed by another host. A host takes part if it has `USAGE_LIMIT`."""

import copy
import json

from tests.system.hosts import claude, codex
from tests.system.hosts.project import Project

SAID = "The rota is half rewritten."


def successor(name):
    return ("codex", codex) if name == "claude" else ("claude", claude)


def following(project, name):
    """The same project, with the host that comes next."""
    other, copied = successor(name)[0], copy.copy(project)
    copied.host, copied.program = successor(name)[1], project.program.parents[3] / other / "node_modules/.bin" / other
    return copied


def work_until_a_limit(project, name):
    for label, told in _switch_at_a_limit(project, name, attended=False):
        yield f"After a usage limit, {label}", told


def work_until_a_limit_in_a_window(project, name):
    if hasattr(project.host, "attended_arguments"):
        for label, told in _switch_at_a_limit(project, name, attended=True):
            yield f"With its window still open, {label}", told


SESSIONS = (work_until_a_limit, work_until_a_limit_in_a_window)


def _switch_at_a_limit(connected, name, attended):
    host, (other, _) = connected.host, successor(name)
    if not hasattr(host, "USAGE_LIMIT"):
        return
    project = Project(connected.folder / f"limit-{'window' if attended else 'headless'}", host, connected.program)
    (rota := project.root / "rota.txt").write_text("early: baking\n")
    project.run("git", "init", "--quiet")
    project.run("handoff", "init", "--as", "operator")
    # This outranks an automatic handoff as the next step, and must not hide it.
    seam = ["--goal", "Bake the orders", "--stopped", "The dough is rising", "--next", "Weigh it", "--to", "anyone"]
    project.run("handoff", "seam", "--as", "baker", *seam)
    project.run("handoff", "connect", name, other, "--as", "operator")

    told = []

    def switch():
        told.append(project.run("handoff", "resume", "--as", "reader"))
        told.append(json.dumps(following(project, name).session("successor", {})[0].turns[0]))

    steps = {"read": host.read(rota), "edit": host.replace_line(rota, "early: baking", "late: baking")}
    steps["edit"].says = SAID
    project.session("limit", steps | {"limit": host.USAGE_LIMIT}, attended=attended, while_stopped=switch)
    has_work = all("Edited: rota.txt" in text and f"Its last message: {SAID}" in text for text in told)
    yield "another host's start is told of the file and the last message", has_work
    if getattr(host, "SHOWS_A_LIMIT", True):
        yield "it is told that there was a limit", all("hit a usage limit" in text for text in told)
