"""The sessions in which a host could be taken for another, or a sub-agent for a session of its own."""

import json

from tests.system.hosts.project import Project

NEXT_STEP = "Sift the spelt flour for order 8816"
_IN_CLAUDE = {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1", "CLAUDE_CODE_SESSION_ID": "outer"}
_IN_COPILOT = {"COPILOT_CLI": "1", "COPILOT_AGENT_SESSION_ID": "outer"}


def work_in_another_hosts_shell(project, name):
    inherited = _IN_COPILOT if name == "claude" else _IN_CLAUDE
    yield "Signs as itself when started from another host's shell", _work(project, name, "nested", **inherited)[1]


def claim_in_a_subagent(project, name):
    if not hasattr(project.host, "delegate"):
        return
    claim = project.host.shell("handoff claim 'The larder is full'")
    _, session = project.session(
        "subagent-claim", {"delegate": project.host.delegate(), "claim": claim, "end": "Done."}
    )
    signers = _signers(project.events("claim")[:1])
    yield "A sub-agent's claim is in the root session", signers == [(name, session)]


def work_with_claudes_settings(connected, name):
    if name != "copilot":
        return
    project = Project(connected.folder / "claudes", connected.host, connected.program)
    project.run("git", "init", "--quiet")
    project.run("handoff", "init", "--as", "operator")
    seam = ["--goal", "Bake the orders", "--stopped", "The dough is rising", "--next", NEXT_STEP, "--to", "anyone"]
    project.run("handoff", "seam", "--as", "baker", *seam)
    rows = {
        "claude": "Connected only for Claude Code: one resume, and signs as itself",
        name: "Connected for Claude Code too: one resume, and signs as itself",
    }
    for host, row in rows.items():
        project.run("handoff", "connect", host, "--as", "operator")
        script, signed = _work(project, name, host)
        yield row, signed and json.dumps(script.turns[0]).count("From this project's handoff ledger") == 1


SESSIONS = (work_in_another_hosts_shell, claim_in_a_subagent, work_with_claudes_settings)


def _work(project, name, label, **variables):
    """Run a session. Say whether its two claims and its one automatic seam have the host's name and session."""
    host, before = project.host, project.events("claim") + project.events("seam")
    steps = {
        "find": host.find_ours(),
        "claim": host.call_ours("claim", {"text": f"The {label} oven runs hot"}),
        "shell": host.shell(f"handoff claim 'The {label} scales read true'"),
    }
    script, session = project.session(label, steps, **variables)
    known = {event["id"] for event in before}
    new = [event for event in project.events("claim") + project.events("seam") if event["id"] not in known]
    return script, _signers(new) == [(name, session)] * 3


def _signers(events):
    return [(event["actor"], event["session"]) for event in events]
