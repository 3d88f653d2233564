"""What the generated files say of an entry's ground, a handoff's state and what waits, in each release's words."""

import re
from collections import Counter
from contextlib import closing

import pytest

from ledger.errors import NotFound
from projections.documents import catalog
from tests.system.histories.driver import History, generated_files

COUNTED = {
    "open contradiction": "contradiction",
    "unanswered message": "question",
    "stuck task": "stuck",
    "handoff": "unacknowledged",
    "gap": "gap",
}


def handshake(work):
    return (work.root / "HANDSHAKE.md").read_text()


def pages(work):
    return sorted(page.name for page in work.root.glob(".handoff/sections/*"))


def write_as_first_release(work):
    with work._reading() as view:
        for document in (catalog.render(view.state, name, 1) for name in catalog.names(view.state)):
            file = work.root / work.layout.relative(document.folder, document.filename)
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(document.data)


def test_the_opening_lines_say_what_is_active_and_what_waits(operator, claude):
    assert len(re.findall(r"\n## .*\n\n\*.+\.\*\n\n", handshake(claude))) == handshake(claude).count("\n## ") >= 10
    assert handshake(claude).split("\n")[2] == "**Active:** nothing.\\"
    claude.start_task(claude.add_task("Fit the curve").task["id"])
    question = claude.message("Metres or feet?", to="operator")
    claude.claim("It builds", run="exit 1")
    active, waiting = handshake(claude).split("\n")[2:4]
    assert active == "**Active:** 1 task in progress.\\"
    assert waiting.startswith("**Waiting:** 1 unanswered message, 1 failed check. `handoff audit`")
    operator.reply(question, "Metres")
    assert "**Waiting:** 1 failed check." in handshake(claude)


def test_the_opening_lines_agree_with_audit(operator, clock):
    seen = Counter()
    with closing(History(operator, clock, 5)) as history:
        for _ in range(40):
            history.step()
            waiting, found = handshake(operator).split("\n")[3], Counter(one["kind"] for one in operator.audit())
            for words, kind in COUNTED.items():
                assert sum(map(int, re.findall(rf"(\d+) {words}", waiting))) == found[kind], waiting
            seen += found
    assert len(seen.keys() & COUNTED.values()) >= 3


def test_a_verified_entry_says_by_what_and_a_failed_check_shows(root, claude, codex):
    fact = claude.claim("It builds", run="exit 0")
    claude.brief("Carry on", facts=[fact.id])
    (brief,) = root.glob(".handoff/handoffs/*_brief_*")
    assert f"Σ.✓ verified] `{fact.short_id}` — ran `exit 0`" in brief.read_text()
    decision = claude.decide("Keep metres", because="The gauge is metric")
    codex.confirm(decision, evidence="The manual")
    assert f"`{decision.short_id}` — checked by codex" in handshake(claude)
    codex.confirm(fact, run="exit 1")
    for text in (brief.read_text(), handshake(claude)):
        assert re.search(rf"check failed\] `{fact.short_id}`.* ⚠ codex's check `exit 1` failed", text)


def test_a_task_that_was_finished_without_its_check_is_flagged(root, claude):
    claude.finish_task(claude.add_task("Fit the curve", verify="pytest").task["id"], run="exit 0")
    assert "⚠ its own check `pytest` was not run" in (root / ".handoff/tasks/progress.md").read_text()


def test_a_handoff_reads_as_what_it_is(root, claude, codex):
    claude.note("Began")
    seam = claude.seam(goal="Tides", stopped="March", next="Do April", to="codex")
    (file,), (stream,) = (root.glob(f".handoff/handoffs/{name}") for name in (f"*_{seam.short_id}_*", "HANDOFF-*"))

    def reads_as(state, reason=""):
        assert f"| {state}] `{seam.short_id}`" in file.read_text()
        assert f"standing:: {state}{reason}\n" in stream.read_text()
        return f"| {state}] `{seam.short_id}`" in handshake(claude)

    assert reads_as("waiting for codex")
    codex.ack(seam, understood="No data [yet]", no=True)
    assert reads_as("declined by codex", ": No data \\[yet\\]") and "Declined by codex: No data" in handshake(claude)
    assert "Next step for claude, whose offer was declined" in handshake(claude)
    codex.ack(seam, understood="April", first_action="Read")
    assert reads_as("taken by codex")
    codex.seam(goal="Tides", stopped="April", next="Do May")
    assert not reads_as("done, handed on by codex") and "Do April" not in handshake(claude) + stream.read_text()


def test_a_page_comes_and_goes_with_its_link(claude):
    gaps = [claude.gap(f"Datum {number}", source="The office") for number in range(10)]
    assert pages(claude) == ["gaps-1.md"] and "(.handoff/sections/gaps-1.md)" in handshake(claude)
    for gap in gaps[:2]:
        claude.retract(gap)
    assert pages(claude) == [] and claude.verify().problems == []
    claude.gap("Another", source="The office")
    assert pages(claude) == ["gaps-1.md"] and not claude.log(type="backup")


@pytest.mark.parametrize("typed", ["", "Mind the datum\n"])
def test_the_first_releases_unlinked_page_is_cleared_away_and_an_edit_of_it_is_kept(root, claude, typed):
    gaps = [claude.gap(f"Datum {number}", source="The office") for number in range(10)]
    for gap in gaps[:2]:
        claude.retract(gap)
    claude.message("Which datum?", to="operator")
    current = generated_files(root)
    write_as_first_release(claude)
    page = root / ".handoff/sections/gaps-1.md"
    page.write_text(typed + page.read_text())
    assert [problem.added for problem in claude.verify().problems] == [[typed.strip()]] * bool(typed)
    assert list(claude.render()["rescued"]) == [".handoff/sections/gaps-1.md"] * bool(typed)
    assert generated_files(root) == current


def test_a_stale_copy_from_the_first_release_lacks_only_what_came_later(root, claude):
    claude.seam(goal="Tides", stopped="March", next="Do April", to="codex")
    write_as_first_release(claude)
    stale = handshake(claude)
    later = claude.claim("Heights are metres")
    (root / "HANDSHAKE.md").write_text(stale)
    (problem,) = claude.verify().problems
    assert (problem.kind, [entry["event"] for entry in problem.removed]) == ("older", [later.id])


def test_a_beacon_links_to_a_file_only_if_there_is_one(root, claude, codex):
    claude.claim("Heights are metres")
    beacon = claude.beacon()
    assert "[[" not in beacon.text and f"Session {beacon['session']}" in codex.resume(beacon=beacon.text).text
    with pytest.raises(NotFound, match="no session gemini/"):
        codex.resume(beacon=beacon.text.replace("session claude/", "session gemini/"))
    claude.note("Began")
    (name,) = re.findall(r"handoff:: \[\[(.*)\]\]", claude.beacon().text)
    assert (root / f".handoff/handoffs/{name}.md").exists()
