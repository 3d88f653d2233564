import json
import re

import pytest

from handoff_ledger.errors import Refused


def test_a_sessions_page_has_its_goal_current_seam_next_steps_and_actions(claude, seam, handoffs):
    claude.start_session(goal="Import every row")
    claude.note("Reproduced it")
    seam(claude, stopped="Stops at row 2214", next="Edit isbn.py")
    page = handoffs("Session 2026-03-02.md")
    assert re.findall("^## (.*)", page, re.M) == ["Session Goal", "Current Seam", "Next Steps", "Actions"]
    assert re.search(r"Import every row.*row 2214.*isbn\.py.*^- 09:00 Reproduced it", page, re.S | re.M)


def test_actions_stay_out_of_the_handshake_and_claims_out_of_the_actions(root, claude, handoffs):
    claude.note("Ran the import")
    claude.claim("The export has a BOM")
    assert "Ran the import" not in (root / "HANDSHAKE.md").read_text("utf-8")
    assert "Ran the import" in handoffs("Session*") and "BOM" not in handoffs("Session*")


def test_someone_who_uses_only_claims_and_seams_gets_neither_document(root, claude, codex, seam, take):
    claude.claim("A fact")
    offered = seam(claude, to="codex")
    take(codex, offered)
    claude.complete(offered)
    claude.end_session()
    assert not [*root.glob(".handoff/handoffs/HANDOFF*"), *root.glob(".handoff/handoffs/Session*")]


@pytest.mark.parametrize(
    "first",
    [
        lambda work: work.note("Began"),
        lambda work: work.start_session(),
        lambda work: work.update_session(momentum="rising"),
        lambda work: work.merge_session("operator/early", what="The schema"),
        lambda work: work.promote("clock.py", type="script", target="all"),
    ],
)
def test_both_documents_appear_with_a_first_note_start_update_merge_or_promotion(root, agent, claude, first):
    agent("operator", "early").order("Be brief")
    first(claude)
    names = {file.name for file in root.glob(".handoff/handoffs/*")}
    assert names == {"HANDOFF-2026-03-02.md", "Session 2026-03-02.md"}


def test_a_long_sessions_earlier_actions_move_to_pages_that_no_write_renders_again(root, claude, handoffs):
    with claude.batch():
        for number in range(1, 202):
            claude.note(f"step {number}.")
    pages = [handoffs(f"Session 2026-03-02{part}.md") for part in (" actions 1", " actions 2", "")]
    assert re.findall(r"step (\d+)", "".join(pages)) == [str(number) for number in range(1, 202)]
    assert "[[Session 2026-03-02 actions 2]]" in pages[2] and "[[Session 2026-03-02 actions 1]]" in pages[1]
    claude.note("One more")
    assert handoffs("* actions 2.md") == pages[1] and claude.verify().intact


def test_the_page_says_when_another_closed_the_session_and_when_it_woke_again(agent, codex, handoffs):
    claude = agent("claude", "one")
    claude.note("Began")
    codex.end_session("claude/one", summary="No word since noon")
    assert "died. No word since noon" in handoffs("Session*")
    claude.claim("Still here")
    assert "died" not in handoffs("Session*")


def test_a_retracted_seam_leaves_the_sessions_page(claude, seam, handoffs):
    claude.note("Began")
    claude.retract(seam(claude))
    assert "Current Seam" not in handoffs("Session*")


def test_starting_a_named_session_again_keeps_its_goal_and_its_parent(agent):
    agent("gemini", "zero").note("Began")
    agent("codex", "other").note("Began")
    claude = agent("claude", "one")
    claude.start_session(goal="Fix the cache", parent="zero")
    claude.start_session()
    assert [(s["goal"], s["parent"]) for s in claude.sessions()[:1]] == [("Fix the cache", "gemini/zero")]
    for parent, why in (("other", "already follows"), ("one", "cannot follow itself")):
        with pytest.raises(Refused, match=why):
            claude.start_session(parent=parent)


def test_ending_prints_the_events_id_and_then_the_closing_message(handoff, operator):
    for session in ("one", "two"):
        handoff("note", "Began", "--as", "claude", "--session", session)
    first, _, closing = handoff("session", "end", "one", "--as", "claude").stdout.partition("\n")
    assert operator.show(first)["type"] == "session-end" and "handoff resume" in closing
    ended = json.loads(handoff("session", "end", "two", "--as", "codex", "--json").stdout)
    assert ended["type"] == "session-end" and "handoff resume" in ended["closing"]
