"""Replay checks no body, so a capture from another machine or a later release may hold anything."""

import pytest

from handoff_ledger import Workspace
from handoff_ledger.capture.facts import line_sum
from ledger.format.events import MACHINE
from projections.rules.captures import path_sum

LINE = "cache_size = 2048"
REFS = {"session": "codex/s1", "transcript": "0" * 16, "start": 0, "end": 9, "last_start": 0, "last_end": 9}
REFS |= {"sha256": "0" * 64, "text": "0" * 64, "files": [path_sum("a.py")]}
FILE = {"path": "a.py", "lines": [line_sum(LINE)]}
NAMES = ("end", "began", "ended", "branch", "commands", "failed", "commits", "said", "delegated", "failure", "checks")
ODD = [None, -1, "", "\0\x1b[2J", "9999-99-99", "0001-01-01", [], ["coverage", 3, {}], {"kind": []}]
TURNS = [
    dict.fromkeys(NAMES, odd) | {"start": start, "files": [FILE | {"time": odd}, odd, {"path": odd}]}
    for start, odd in enumerate(ODD)
]
CHECKED = {"said": ["test"], "checks": [{"kind": odd, "passed": odd, "step": odd, "time": odd} for odd in ODD]}


@pytest.mark.parametrize("body", [{}, {"turns": ODD, "host": 1}, {"turns": TURNS}, {"turns": [CHECKED], "subagent": 1}])
def test_no_reader_raises(operator, root, body):
    (root / "a.py").write_text(f"{LINE}\n")
    with Workspace.open(root, agent="codex", session="0123abcd") as codex:
        claim = codex.claim("All tests pass")
    with operator._writing() as transaction:
        odd = [transaction.writer.append(MACHINE, "capture", body, refs) for refs in (REFS, {}, {"session": [1]})]
    with Workspace.open(root, agent="codex", session="s1") as codex:
        assert "All tests pass" in codex.resume().text
        codex.claim("The build passes")
        assert codex.automatic_seam("It ended.")
    assert all(operator.show(one) for one in (claim.id, "codex/s1", *(event.id for event in odd)))
    assert len(operator.log(type="capture")) == 3
    assert operator.blame("a.py:1") and operator.audit() and operator.verify().intact
    assert operator.search("tests")
    assert operator.view_excerpt() and operator.view_timeline() and operator.view_sessions()
    assert not any(operator.redact(event.id, why="Odd")["failed"] for event in odd)
