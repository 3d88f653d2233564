"""The hook that captures a turn, beside a claim in the same project."""

import subprocess
from datetime import UTC, datetime
from itertools import count

from handoff_ledger import Workspace
from tests.bench.speed import ledgers
from tests.bench.speed.commands import CLAIM, hook
from tests.bench.speed.importing import make_up
from tests.bench.speed.timing import heading, medians, process, row
from tests.workspace.capture.written import Written

_TURNS = count()


class _Live(Written):
    def _add(self, role, content, **more):
        return super()._add(role, content, timestamp=datetime.now(UTC).isoformat(), **more)


def against_a_claim(scratch, events, megabytes, rounds):
    ledgers.build(root := scratch / "captured", events)
    with (root / ".handoff/config.toml").open("a") as file:
        file.write("\n[capture]\nsessions = true\n")
    (root / "cache.py").write_text("size = 0\n")
    (root / ".gitignore").write_text(".handoff\nHANDSHAKE.md\n")
    for command in ("init", "add --all", "-c user.name=bench -c user.email=bench@example.com commit -m Start"):
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)
    make_up(scratch / "long-session.jsonl", megabytes)
    process("handoff", "import", "--as", "claude", scratch / "long-session.jsonl", cwd=root)()

    def begin(name):
        session = _Live(root, name, scratch / f"{name}.jsonl")
        hook(root, "start", session_id=name, transcript_path=str(session.path))()
        return session

    def alone(name):
        session = begin(name)
        taken = _turn(root, session)
        hook(root, "end", session_id=name)()
        return taken

    short, long = begin("short-session"), begin("long-session")
    jobs = {
        "A later turn of a short session": lambda: _turn(root, short),
        f"A turn after {long.path.stat().st_size / 1e6:.0f} MB of transcript": lambda: _turn(root, long),
        "A session's first turn, which also gets the reminder": lambda: alone(f"first-{next(_TURNS)}"),
    }
    taken = medians(jobs | {"claim": process("handoff", "claim", CLAIM, "--as", "codex", cwd=root)}, rounds)
    heading("The `stop` hook, capturing a turn with an edit by a tool, an edit through the shell and a test")
    for name in jobs:
        row(name, taken[name], "`claim`", taken["claim"])


def _turn(root, session):
    """Play a turn, and return the seconds that its hook takes."""
    name, line = f"part{next(_TURNS)}.py", f"size = {next(_TURNS)}"
    session.prompt("Find out why the cache is slow, and put it right").write(name, "import cache\n")
    given = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": f"echo '{line}' > cache.py"}}
    session._add("assistant", [given])
    (root / "cache.py").write_text(f"{line}\n")
    session._add("user", [{"type": "tool_result", "tool_use_id": name, "content": ""}])
    session.run("pytest -q", "..F.\n1 failed, 3 passed in 0.31s", 1).say("The cache is kept. One test still fails.")
    stop = hook(root, "stop", session_id=session.session, transcript_path=str(session.path))
    taken = medians({"stop": stop}, 0)["stop"]
    with Workspace.open(root) as work:
        if name not in str(work.log(type="capture", limit=1)):
            raise RuntimeError("The hook did not capture the turn.")
    return taken
