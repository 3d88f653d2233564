import re
from pathlib import Path

import pytest

from cli.hooks.journal import Journal
from handoff_ledger import Workspace


@pytest.mark.slow
def test_resume_tells_of_open_sessions_and_records_only_the_pages_that_were_fetched(project, connect):
    with project.acting_as("codex") as codex, codex.batch():
        claims = {codex.claim(f"Fact {number} " + "about the tides " * 30).id for number in range(30)}
    journal = Journal(str(project.layout.local), "gemini", "one")
    journal.add("session", "gemini/one")
    journal.add_edit(str(project.root), "warmup.py")

    def recorded():
        return {key for read in project.log(type="read") for key in read["refs"].get("shown", ())}

    claude = connect("claude")
    first = claude("resume", budget=20_000)
    assert "gemini/one" in first and "warmup.py" in first
    assert claims > recorded() == {key for key in claims if f"- {key[:8]} [" in first} != set()
    claude("show", what=re.search(r'show\(what="(.+)"\)\]$', first)[1])
    assert recorded() == claims


def test_resume_brings_the_personal_orders_and_copies_none(project, connect):
    with Workspace.init(Path.home(), agent="operator", personal=True) as personal:
        personal.order("Never push to main")
    assert "[personal] Never push to main" in connect("claude")("resume")
    assert project.log(type="read") and "Never push" not in str(project.log())
