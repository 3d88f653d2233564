"""The demo: a short story played through the public API, in a folder that is left for the user to explore.

It checks the outcome of each step, so it also shows whether the product works on this machine.
"""

import tempfile
import textwrap
from contextlib import ExitStack
from pathlib import Path

from handoff_ledger.results import Recorded, Shown
from handoff_ledger.workspace import Workspace
from ledger.disk import translate_errors
from ledger.errors import HandoffError, Refused
from projections.quoting import quote_argument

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
            (root / "cache.py").write_text(_CACHE_MODULE)
            agents = [cleanup.enter_context(operator.acting_as(name)) for name in ("claude", "codex", "gemini")]
            return _Story(operator, *agents).tell()


class _Story:
    def __init__(self, operator: Workspace, claude: Workspace, codex: Workspace, gemini: Workspace) -> None:
        self.operator, self.claude, self.codex, self.gemini = operator, claude, codex, gemini
        self.handshake = operator.root / "HANDSHAKE.md"
        self.lines: list[str] = []

    def tell(self) -> Shown:
        claim, stale_copy = self._work()
        self._chapter("3. gemini, which read HANDSHAKE.md earlier, edits its old copy and saves it over the file.")
        self.handshake.write_text(stale_copy.replace(_CLAIM, f"{_CLAIM}, {_EDIT}"), "utf-8")
        self._chapter("4. The operator asks what happened.")
        found = self.operator.verify()
        self._output("handoff verify", found.text)
        lost = {entry.get("type") for problem in found.problems for entry in problem.removed}
        self._expect(found.status == "changed" and "contradiction" in lost, "verify should have named the lost entries")
        self._chapter("5. One command restores the file, and keeps the edit on record.")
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
            ("handoff resume --as gemini", "what an agent reads first"),
            ("handoff log", "who said what, and when"),
        ]
        self.lines += [f"  {command:<28} # {purpose}" if purpose else f"  {command}" for command, purpose in commands]
        data = {
            "root": str(self.operator.root),
            "claim": claim.id,
            "rescue": rescue,
            "found": found.status,
            "status": after.status,
        }
        return Shown("\n".join(self.lines).strip("\n"), data)

    def _work(self) -> tuple[Recorded, str]:
        claude, codex, step = self.claude, self.codex, self._step
        self._chapter("1. claude works on a bug, and hands it to codex. Each step is a signed event.")
        step(self.operator.order("Never flush the production cache"))
        claude.describe_agent(role="back end", engine="Claude Code")
        claim = step(claude.claim(_CLAIM))
        step(claude.decide("Key tables by the harbour's day", because="the UTC day ends at the wrong hour"))
        seam = step(
            claude.seam(
                goal="Stop serving yesterday's tides",
                stopped="Reads use day_key(); the warm-up job does not",
                next="Switch warmup.py to day_key()",
                to="codex",
            )
        )
        self.gemini.describe_agent(role="web pages", engine="Gemini CLI")
        self.gemini.resume()
        stale_copy = self.handshake.read_text("utf-8")
        self._expect(_CLAIM in stale_copy, "HANDSHAKE.md should show claude's claim")
        self._chapter("2. codex takes over, and finds that one of claude's claims is wrong.")
        codex.describe_agent(role="tests, review", engine="Codex CLI")
        self._expect(seam.short_id in codex.resume().text, "resume should have offered codex the handoff")
        step(codex.ack(seam, understood="Only the warm-up job is left", first_action="Read cache.py"))
        claude.complete(seam)
        self._expect(claude.show(seam)["status"] == "complete", "the handoff should be complete")
        step(codex.contradict(claim, _DISPUTE, file="cache.py:3-5"))
        self._expect(codex.show(claim)["state"] == "contradicted", "claude's claim should be contradicted")
        step(codex.claim("day_key() uses the harbour's zone", file="cache.py:8-9"))
        step(
            codex.seam(
                goal="Stop serving yesterday's tides",
                stopped="The warm-up job uses day_key()",
                next="Show the table's day in tides.html",
                to="gemini",
            )
        )
        rollup = step(codex.rollup(slug="cache-keys"))
        self._expect(rollup.short_id in self.handshake.read_text("utf-8"), "HANDSHAKE.md should name the rollup")
        return claim, stale_copy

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
