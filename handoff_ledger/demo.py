"""The demo: a short story with scripted agents, played in a folder that is left for the user to explore.

Each step's outcome is checked, so it also shows whether the product works on this machine.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import orjson

from handoff_ledger.results import Json, Recorded, Shown
from handoff_ledger.workspace import Workspace
from ledger.disk import translate_errors
from ledger.errors import HandoffError, Refused
from projections.quoting import quote_argument

_GOAL = "Stop serving yesterday's tides"
_CLAIM = "The cache is per process"
_DISPUTE = "All workers share one Redis"
_EDIT = "so restarting clears it"
_CACHE_MODULE = '''\
"""Tide tables, cached by harbour and day."""

import redis

tables = redis.Redis()


def day_key(harbour, now):
    return f"{harbour.id}:{now.astimezone(harbour.zone):%Y-%m-%d}"
'''
_SESSIONS = {"claude": "stale-tides", "codex": "warm-up"}
# The demo may itself be run by an agent, for whom the command would then sign.
_CALLERS = ("CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "COPILOT_", "OPENCODE", "HANDOFF_AGENT", "HANDOFF_SESSION")


def play(folder: Path | None = None) -> Shown:
    with translate_errors(folder or Path(tempfile.gettempdir())):
        root = (folder or Path(tempfile.mkdtemp(prefix="handoff-demo-"))).resolve()
        if root.exists() and not (root.is_dir() and next(root.iterdir(), None) is None):
            raise Refused(f"{root} is not an empty folder.", "name a new one, or leave it out: handoff demo")
        about = "Tidewatch serves tide tables to harbours. It shows yesterday's for an hour after midnight."
        with ExitStack() as cleanup:
            operator = cleanup.enter_context(
                Workspace.init(root, agent="operator", name="Tidewatch", about=about, new=True)
            )
            names = ("claude", "codex", "gemini")
            agents = [cleanup.enter_context(operator.acting_as(name, _SESSIONS.get(name))) for name in names]
            return _Story(operator, *agents).tell()


class _Story:
    def __init__(self, operator: Workspace, claude: Workspace, codex: Workspace, gemini: Workspace) -> None:
        self.operator, self.claude, self.codex, self.gemini = operator, claude, codex, gemini
        self.handshake = operator.root / "HANDSHAKE.md"
        self.stage = _Stage(operator.root, operator.layout.local / "demo-transcript.jsonl")
        self.lines: list[str] = []

    def tell(self) -> Shown:
        self._set_up()
        claim = self._be_cut_off()
        self.gemini.describe_agent(role="web pages", engine="Gemini CLI")
        self.gemini.resume()
        stale_copy = self.handshake.read_text("utf-8")
        self._expect(_CLAIM in stale_copy, "HANDSHAKE.md should show claude's claim")
        self._take_over(claim)
        self._chapter("4. gemini, which read HANDSHAKE.md earlier, edits its old copy and saves it over the file.")
        self.handshake.write_text(stale_copy.replace(_CLAIM, f"{_CLAIM}, {_EDIT}"), "utf-8")
        self._chapter("5. The operator asks what happened.")
        found = self.operator.verify()
        self._output("handoff verify", found.text)
        lost = {entry.get("type") for problem in found.problems for entry in problem.removed}
        self._expect(found.status == "changed" and "contradiction" in lost, "verify should have named the lost entries")
        self._chapter("6. One command restores the file, and keeps the edit on record.")
        rescue = self.operator.render()["rescued"].get("HANDSHAKE.md")
        after = self.operator.verify()
        self._output("handoff render; handoff verify", after.text)
        self._expect(after.intact, "verify should have found the ledger and its files intact")
        self._expect(_DISPUTE in self.handshake.read_text("utf-8"), "render should have restored HANDSHAKE.md")
        self._expect(bool(rescue) and _EDIT in self.operator.show(rescue).text, "the edit should be on record")
        before = self.operator.show(at=claim).text
        self._expect(_CLAIM in before and _DISPUTE not in before, "the past should show the claim undisputed")
        self._chapter("Explore it:")
        commands = [
            (f"cd {quote_argument(str(self.operator.root), 'FOLDER')}", ""),
            ("handoff view", "all of this in your browser, with a time slider"),
            ("handoff show", "HANDSHAKE.md"),
            (f"handoff show {claim.short_id}", "the disputed claim, and who was told it"),
            (f"handoff show --at {claim.short_id}", "the file before the dispute"),
            (f"handoff show {rescue}", "what the overwrite said"),
            (f"handoff show claude/{_SESSIONS['claude']}", "what claude was asked, ran and said"),
            ("handoff blame cache.py:9", "who wrote that line, and why"),
            ("handoff resume --as gemini", "what an agent reads first"),
            ("handoff log", "who said what, and when"),
        ]
        self.lines += [f"  {command:<32} # {purpose}" if purpose else f"  {command}" for command, purpose in commands]
        data = {
            "root": str(self.operator.root),
            "claim": claim.id,
            "rescue": rescue,
            "found": found.status,
            "status": after.status,
        }
        return Shown("\n".join(self.lines).strip("\n"), data)

    def _set_up(self) -> None:
        self._chapter("1. The operator sets the project up. The agents in this demo are scripted.")
        said = self.stage.handoff("setup", "claude", "codex")
        # The rest is about restarting the hosts, which the demo does not need.
        self._output("handoff setup claude codex", said.partition("\nFor you to do:")[0])
        self._expect("Connected Claude Code, Codex" in said, "setup should have connected both hosts")

    def _be_cut_off(self) -> Recorded:
        claude, stage, step = self.claude, self.stage, self._step
        self._chapter("2. claude works on a bug. Each step is a signed event.")
        step(self.operator.order("Never flush the production cache"))
        stage.hook("claude", "start")
        stage.write("user", _GOAL)
        claude.describe_agent(role="back end", engine="Claude Code")
        claim = step(claude.claim(_CLAIM))
        step(claude.decide("Key tables by the harbour's day", because="the UTC day ends at the wrong hour"))
        self._chapter('   It edits cache.py, fails a test, says "All tests pass", and is cut off by a usage limit.')
        (module := claude.root / "cache.py").write_text(_CACHE_MODULE)
        stage.use_tool("Write", {"file_path": str(module), "content": _CACHE_MODULE}, "File created")
        stage.use_tool("Bash", {"command": "pytest -q"}, "Exit code 1\n1 failed, 7 passed", has_failed=True)
        stage.write("assistant", [{"type": "text", "text": "All tests pass."}])
        stage.write("assistant", "You have reached your usage limit.", isApiErrorMessage=True, error="rate_limit")
        stage.hook("claude", "failed", error="rate_limit")
        return claim

    def _take_over(self, claim: Recorded) -> None:
        claude, codex, step = self.claude, self.codex, self._step
        self._chapter("3. Codex starts. claude wrote no handoff, yet codex is told:")
        told = self.stage.hook("codex", "start")
        next_step = next((part for part in told.split("\n\n") if part.startswith("Next step")), told)
        self.lines += [textwrap.fill(f"  {line}", 110, subsequent_indent="      ") for line in next_step.split("\n")]
        wanted = (_GOAL, "cache.py", "says tests pass, but `pytest -q` failed")
        self._expect(all(part in told for part in wanted), "codex should be told the goal, the file and the failure")
        seam = codex.log(type="seam", limit=1)[0]["id"]
        self._chapter("   It takes over, and finds that one of claude's claims is wrong.")
        codex.describe_agent(role="tests, review", engine="Codex CLI")
        step(codex.ack(seam, understood="A test still fails", first_action="Read cache.py"))
        claude.complete(seam)
        self._expect(claude.show(seam)["status"] == "complete", "the handoff should be complete")
        step(codex.contradict(claim, _DISPUTE, file="cache.py:3-5"))
        self._expect(codex.show(claim)["state"] == "contradicted", "claude's claim should be contradicted")
        step(codex.claim("day_key() uses the harbour's zone", file="cache.py:8-9"))
        step(
            codex.seam(
                goal=_GOAL,
                stopped="The warm-up job uses day_key()",
                next="Show the table's day in tides.html",
                to="gemini",
            )
        )
        rollup = step(codex.rollup(slug="cache-keys"))
        self._expect(rollup.short_id in self.handshake.read_text("utf-8"), "HANDSHAKE.md should name the rollup")

    def _expect(self, holds: bool, outcome: str) -> None:
        if not holds:
            story = "\n".join(self.lines).strip("\n")
            raise HandoffError(
                f"The demo failed: {outcome}. It got this far:\n\n{story}\n",
                f"report this as a bug in handoff-ledger, with the ledger in {self.operator.root}",
            )

    def _chapter(self, title: str) -> None:
        self.lines += ["", title] if self.lines[-1:] != [""] else [title]
        self.lines.append("")

    def _step(self, recorded: Recorded) -> Recorded:
        (event,) = self.operator.log(until=recorded, limit=1)
        self.lines.append(f"  {event['short_id']}  {event['actor']:<8}  {event['type']:<13}  {event['summary']}")
        self._expect(event["id"] == recorded.id and event["in_effect"], f"the {recorded.type} should be in the log")
        return recorded

    def _output(self, command: str, text: str) -> None:
        self.lines += [f"  $ {command}", *textwrap.indent(text, "  ").split("\n")]


class _Stage:
    """Stands in for a terminal and the agents' hosts: runs the real command and hooks, and writes a transcript."""

    def __init__(self, root: Path, transcript: Path) -> None:
        self._root, self._transcript, self._calls = root, transcript, 0

    def handoff(self, *arguments: str, given: bytes = b"") -> str:
        """Run the command, and return all that it printed."""
        done = subprocess.run(
            [sys.executable, "-m", "handoff_ledger", *arguments],
            cwd=self._root,
            env={name: value for name, value in os.environ.items() if not name.startswith(_CALLERS)},
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return done.stdout.decode(errors="replace").strip()

    def hook(self, host: str, event: str, **more: str) -> str:
        """Fire a hook, and return the text that it gives the agent."""
        payload = {"session_id": _SESSIONS[host], "cwd": str(self._root), **more}
        if host == "claude":
            payload["transcript_path"] = str(self._transcript)
        answer = self.handoff("hook", host, event, given=orjson.dumps(payload))
        told: Json = orjson.loads(answer) if answer.startswith("{") else {}
        return str(told.get("hookSpecificOutput", {}).get("additionalContext", answer))

    def write(self, role: str, content: str | list[Json], **more: object) -> None:
        """Add a record to the transcript, as Claude Code does."""
        where = {"sessionId": _SESSIONS["claude"], "cwd": str(self._root), "timestamp": datetime.now(UTC)}
        with self._transcript.open("ab") as file:
            file.write(orjson.dumps({"type": role, "message": {"content": content}, **where, **more}) + b"\n")

    def use_tool(self, name: str, given: Json, result: str, *, has_failed: bool = False) -> None:
        self._calls += 1
        call = f"call-{self._calls}"
        self.write("assistant", [{"type": "tool_use", "id": call, "name": name, "input": given}])
        self.write("user", [{"type": "tool_result", "tool_use_id": call, "content": result, "is_error": has_failed}])
