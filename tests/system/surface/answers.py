"""The JSON keys that the commands and the viewer's routes give, on a ledger that has a little of everything."""

import json
import re
import shlex
from types import SimpleNamespace

import click
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from starlette.requests import Request

from cli.app import handoff
from cli.viewer.server import application
from handoff_ledger import Workspace

# Each line is an actor and a command. `> name` keeps the id that it printed, for a later `{name}`.
SCRIPT = """
operator init --about Tides
operator order "Never flush" > order
operator set stale-days 14
claude agent --role Builder
gemini agent --role Pages
codex agent gemini
claude session start --goal Calibrate --session calibration
claude claim "Heights are metres" --file tides.py:1-1 --run "echo checked" > claim
claude claim Metres --based-on {claim} > twin
claude claim "Tides are daily" > wrong
claude claim "A slip" > slip
codex resume
codex confirm {claim} --evidence "The manual"
codex contradict {wrong} "Twice daily" > dispute
codex audit
operator resolve {dispute} --uphold contradiction
codex contradict {claim} Feet
claude retract {slip}
claude decide "Store cents" --because "Floats round" --rejected Decimal Slow --witness codex > decision
claude gap "Which datum?" --from gemini > gap
claude note "Read the log"
claude session update --context Reading --thread Drift --done Log --file tides.py --momentum rising
claude promote add drift.py --type script --target upstream > promotion
claude promote list
claude promote complete {promotion}
claude beacon
claude session show
claude message "Any drift?" --to codex > message
codex resume
codex reply {message} None
codex finding {message} "None in March"
claude brief "Check April" --to codex --constraint Quickly > brief
claude task add Fit --verify "echo fits"
claude task add Plot
claude task depend task-2 --on task-1
claude task start task-1
claude task fail task-1 --why Diverged --evidence Log
claude task done task-1 --run "echo fits"
claude task skip task-2 --why Later
claude task reopen task-2
claude task list
claude seam --goal Calibrate --stopped March --next "Edit tides.py" --to codex > seam
codex resume
codex status
codex ack {seam} --understood April --first-action Read
claude complete {seam}
codex session merge claude/calibration --what March
codex seam --goal Report --stopped Draft --next "Send report.md"
codex rollup --dry-run
codex rollup > rollup
codex session list --all
codex session end --reason context_limit
operator section merge {claim} {twin}
operator section move {claim} manifold
operator section prune {gap}
operator section list
codex import ../HANDOFF.md --dry-run
codex import ../HANDOFF.md
codex show
codex show {claim}
codex show {seam}
codex show {decision}
codex show {dispute}
codex show {message}
codex show {brief}
codex show {rollup}
codex search metres
codex log
codex blame
codex diff {order}
codex replay --at {claim} --out ../then
codex view --export ../page.html
operator connect claude
operator key add ../key.pub
operator key use ../key
operator key rotate claude
operator key issue Containers
operator key revoke gemini
operator key list
operator redact {slip} --why Secret --dry-run
operator redact {slip} --why Secret
operator backup ../backup
operator checkpoint
operator prove {claim}
operator check-proof ../proof
operator remote add drive ../drive
operator remote hooks off
operator sync
operator remote list
operator status
operator verify --files
operator verify
operator render
operator repair
codex join ../drive
operator remote remove drive
operator connect claude --remove
operator demo ../demo
"""


def json_keys(scratch):
    root, ids = scratch / "tidewatch", {}
    _prepare(scratch, root)
    for line in SCRIPT.strip().splitlines():
        written, _, name = line.partition(" > ")
        actor, *arguments = shlex.split(written.format(**ids))
        if (actor, arguments) in (("operator", ["status"]), ("operator", ["verify"])):
            (root / "HANDSHAKE.md").write_text("All is well\n")
        folder = scratch / "clone" if arguments[0] == "join" else root
        done = CliRunner().invoke(handoff, ["-C", str(folder), "--as", actor, "--json", *arguments])
        assert done.stdout, (line, done.stderr, done.exception)
        answer = json.loads(done.stdout)
        if name:
            ids[name] = answer["id"]
        if arguments[0] == "prove":
            (scratch / "proof").write_text(answer["proof"], encoding="utf-8")
        command = " ".join(arguments[: 2 if isinstance(handoff.get_command(None, arguments[0]), click.Group) else 1])
        yield from _paths(f"json {command}: ", answer)
    with Workspace.open(root) as work:
        yield from (f"python Workspace().{name}" for name in vars(work) if not name.startswith("_"))
        yield from _routes(work, f"event={ids['claim']}&q=metres&key={work.sessions(include_ended=True)[0]['key']}")


def _prepare(scratch, root):
    root.mkdir()
    (scratch / "clone").mkdir()
    (root / "tides.py").write_text("UNIT = 'metres'\n")
    (scratch / "HANDOFF.md").write_text(
        "# Handoff\nDate: 2026-01-09\n\n## Goal\nGauge\n\n## Next steps\nEdit gauge.py\n"
    )
    key = Ed25519PrivateKey.generate()
    (scratch / "key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    (scratch / "key.pub").write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def _routes(work, query):
    for route in application(work, SimpleNamespace(pulse=dict)).routes:
        if route.path.startswith("/api/"):
            response = route.endpoint(Request({"type": "http", "query_string": query.encode()}))
            assert response.status_code == 200, response.body
            yield f"route {route.path}"
            yield from _paths(f"route {route.path}: ", json.loads(response.body))


def _paths(prefix, value):
    """A key that is itself data, such as a path or an id, is given as `*`."""
    if isinstance(value, dict):
        for key, item in value.items():
            path = f"{prefix}.{key if re.fullmatch('(?![0-9a-f]{8,}$)[a-z][a-z0-9_]*', key) else '*'}"
            yield path
            yield from _paths(path, item)
    elif isinstance(value, list):
        for item in value:
            yield from _paths(f"{prefix}[]", item)
