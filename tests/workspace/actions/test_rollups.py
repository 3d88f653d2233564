import re

import pytest
import yaml

from handoff_ledger import Refused


def front_matter(text):
    return yaml.safe_load(text.split("---\n")[1])


def test_a_rollup_is_a_dated_file_with_its_fields_and_four_sections(claude, seam, handoffs):
    first = seam(claude)
    claude.rollup(slug="Cache keys")
    text = handoffs("2026-03-02_rollup_cache-keys.md")
    assert re.findall("^#+ .*", text, re.M) == [
        "# Handoff Rollup — Cache keys",
        "## What was built (cumulative)",
        "## What was abandoned and why",
        "## Current state as of 2026-03-02 09:00",
        "## Next step",
    ]
    assert (front_matter(text)["covers"], front_matter(text)["status"]) == ([first.id[:8]], "ACTIVE")


def test_through_is_the_last_covered_handoffs_time_and_id_never_now(claude, clock, seam, handoffs):
    seam(claude)
    clock.advance(hours=1)
    last = seam(claude)
    clock.advance(days=1)
    claude.rollup()
    assert front_matter(handoffs("*_rollup_*"))["through"] == f"2026-03-02 10:00 {last.id[:8]}"


def test_a_handoff_that_the_rollup_had_not_seen_stays_uncovered_whatever_its_date(claude, clock, seam):
    seam(claude)
    claude.rollup()
    clock.advance(days=-3)
    assert claude.show(seam(claude))["rolled_up_into"] is None


def test_covered_handoffs_stay_and_gain_rolled_up_into(claude, seam, handoffs):
    seam(claude)
    claude.rollup(slug="one")
    front = front_matter(handoffs("*fix-the-cache.md"))
    assert (front["status"], front["rolled_up_into"]) == ("ROLLED_UP", "2026-03-02_rollup_one.md")


def test_a_rollup_never_changes_and_a_later_one_covers_it(operator, claude, codex, seam, take, handoffs):
    offered = seam(claude, to="codex", done="The parser")
    order = operator.order("Be brief")
    first = claude.rollup(slug="work")
    before = handoffs("*_rollup_work.md")
    take(codex, offered)
    operator.retract(order)
    seam(codex, done="The printer")
    codex.rollup(slug="work")
    later = handoffs("*_rollup_work_2.md")
    assert handoffs("*_rollup_work.md") == before
    assert first.id[:8] in front_matter(later)["covers"]
    assert later.index("The parser") < later.index("The printer")


def test_the_product_drafts_a_rollup_and_the_author_may_supply_any_section(claude, seam, handoffs):
    claude.decide("Use a median", because="GPS jitters", rejected=[("Kalman", "needs tuning")])
    seam(claude, done="The parser", abandoned="Loading the whole tree")
    rollup = claude.rollup(next="Ship it")
    text = handoffs("*_rollup_*")
    for drafted in ("The parser", "Use a median", "Kalman — needs tuning", "Loading the whole tree", "Reads work"):
        assert drafted in text
    assert "Ship it" in text and "warmup.py" not in text
    assert "parser" not in str(claude.show(rollup)["body"]), "a draft cites, and never copies"


def test_a_dry_run_prints_the_draft_and_records_nothing(root, claude, codex, seam):
    seam(claude)
    before = claude.log()
    assert "Edit warmup.py" in codex.draft_rollup().text
    assert claude.log() == before and not list(root.rglob("*_rollup_*"))


def test_an_open_contradiction_gap_order_or_unacknowledged_handoff_is_never_lost_to_a_rollup(
    operator, claude, agent, seam, handoffs
):
    still_open = [
        operator.order("Be brief"),
        claude.contradict(operator.claim("It is fast"), "It is slow"),
        claude.gap("Why 40", source="gemini"),
        seam(claude, to="codex"),
    ]
    claude.rollup(built="Things", state="Fine")
    for text in (handoffs("*_rollup_*"), claude.show().text, agent("gemini").resume().text):
        assert all(entry.id[:8] in text for entry in still_open)


def test_a_rollup_is_refused_while_another_session_is_active_and_says_how_to_close_it(claude, agent, seam):
    seam(claude)
    claude.note("Its own session does not count")
    agent("codex", "night").note("Half way")
    with pytest.raises(Refused, match="codex/night") as refusal:
        claude.rollup()
    assert "handoff session end codex/night --reason died" in refusal.value.remedy
    claude.end_session("codex/night", reason="died")
    assert claude.rollup().type == "rollup"


def test_a_session_stops_being_active_at_its_seam(claude, codex, seam):
    codex.claim("A fact")
    seam(codex)
    assert claude.show(claude.rollup())["refs"]["covers"]
    with pytest.raises(Refused, match="no uncovered handoff"):
        claude.rollup()


def test_a_rollup_is_suggested_past_15_uncovered_handoffs(claude, seam):
    with claude.batch():
        suggested = [any("rollup is due" in warning for warning in seam(claude).warnings) for _ in range(16)]
    assert suggested == [False] * 15 + [True]
    assert "handoff rollup" in claude.resume().text


def test_a_rollup_is_suggested_after_a_milestone(claude, seam):
    claude.claim("First order taken", section="genesis")
    assert any("milestone" in warning for warning in seam(claude).warnings)
    claude.rollup()
    assert not seam(claude).warnings


def test_the_chronicle_has_milestones_decisions_and_rollups_in_order(claude, seam, handoffs):
    claude.decide("Cents", because="floats")
    claude.claim("First order taken", section="genesis")
    seam(claude)
    claude.rollup()
    assert re.findall(r"\*\*(\w+):", handoffs("CHRONICLE.md")) == ["Decision", "Milestone", "Rollup"]


def test_a_drafted_rollup_takes_its_next_step_from_an_agent_and_not_from_a_later_automatic_seam(claude, agent, seam):
    seam(claude, next="Edit warmup.py")
    cut_off = agent("codex", "night")
    cut_off.note("Half way")
    assert cut_off.show(cut_off.automatic_seam("end"))["automatic"]
    assert "Edit warmup.py" in claude.show(claude.rollup()).text.split("## Next step")[1]
