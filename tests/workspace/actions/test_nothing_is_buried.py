"""Orders of events in which an entry, a doubt or an answer could drop out of sight."""

import shlex

import pytest

from handoff_ledger import Refused


@pytest.mark.parametrize("tidy", ["prune", "merge"])
def test_tidying_a_disputed_claim_away_does_not_spare_it_the_verdict(operator, claude, codex, tidy):
    claim, other = claude.claim("The cache is per process"), claude.claim("Each worker has a cache")
    resting = codex.claim("A restart clears it", based_on=claim)
    dispute = codex.contradict(claim, "It is in Redis")
    claude.prune(claim) if tidy == "prune" else claude.merge(other, claim)
    operator.resolve(dispute, uphold="contradiction")
    assert codex.show(claim)["state"] == "overturned"
    assert codex.show(resting)["flags"] == [f"rests on {claim.id[:8]}, which is overturned"]


def test_an_overturned_handoff_is_no_longer_the_next_step(operator, claude, codex, seam, section):
    wrong = seam(claude, to="codex", next="Run drop_tables.sh")
    operator.resolve(codex.contradict(wrong, "That loses the data"), uphold="contradiction")
    assert codex.show(wrong)["status"] == "abandoned"
    assert "next" not in codex.resume()["parts"] and "drop_tables" not in section("§ ACTIVE MANIFOLD")
    assert codex.verify().intact


def test_what_rests_on_a_merged_claim_follows_the_claim_that_was_kept(operator, claude, codex):
    kept, duplicate = claude.claim("The cache is per process"), claude.claim("Each worker has a cache")
    resting = codex.claim("A restart clears it", based_on=duplicate)
    claude.merge(kept, duplicate)
    dispute = codex.contradict(kept, "It is in Redis")
    assert codex.show(resting)["rests_on_unsound"] == [duplicate.id]
    assert codex.show(kept)["dependents"] == [resting.id]
    operator.resolve(dispute, uphold="claim")
    assert codex.show(resting)["flags"] == []


def test_merging_a_basis_into_what_rests_on_it_leaves_no_doubt_that_cannot_lift(operator, claude, codex):
    basis = claude.claim("The cache is per process")
    kept = claude.claim("Each worker has a cache", based_on=basis)
    claude.merge(kept, basis)
    operator.resolve(codex.contradict(kept, "It is in Redis"), uphold="claim")
    assert codex.show(kept)["flags"] == []


def test_a_gap_returns_when_the_claim_that_its_filler_was_merged_into_is_retracted(claude, codex):
    gap = codex.gap("Why the cap is 40", source="gemini")
    kept = claude.claim("The oven holds 40")
    claude.merge(kept, claude.claim("It is the oven", fills=gap))
    replacement = claude.claim("The oven holds 40 trays", replaces=kept)
    assert codex.show(gap)["state"] == "filled"
    claude.retract(replacement)
    assert codex.show(gap)["state"] == "gap"


def test_a_filled_gap_is_filled_again_only_by_replacing_its_filler(claude, codex):
    gap = codex.gap("Why the cap is 40", source="gemini")
    first = claude.claim("It is the oven", fills=gap)
    with pytest.raises(Refused, match=f"already filled, by {first.id[:8]}"):
        codex.claim("It is the van", fills=gap)
    claude.claim("It is the big oven", fills=gap, replaces=first)
    assert codex.show(gap)["state"] == "filled"


def test_a_checkers_pin_does_not_hide_a_change_to_the_authors(claude, codex, root):
    (root / "cache.py").write_text("TABLES = {}\n")
    (root / "notes.txt").write_text("per process\n")
    claim = claude.claim("The cache is per process", file="cache.py")
    codex.confirm(claim, file="notes.txt")
    (root / "cache.py").write_text("TABLES = Redis()\n")
    assert claude.show(claim)["stale"]


def test_a_checkers_words_do_not_displace_captured_evidence(claude, codex, section):
    codex.confirm(claude.claim("The tests pass", run="true"), evidence="Looks right")
    assert "(captured: `true`, exit 0; checked by codex)" in section("APPEND — claude")


def test_a_partial_check_does_not_make_a_verified_claim_fresh(claude, codex, clock):
    claim = claude.claim("Both suites pass", run="true")
    clock.advance(days=8)
    (warning,) = codex.confirm(claim, evidence="Ran only one", partly=True).warnings
    assert "stays verified" in warning and codex.show(claim)["stale"]


def test_confirming_a_contradicted_claim_says_that_it_stays_so(operator, claude, codex):
    claim = claude.claim("The cache is per process")
    dispute = codex.contradict(claim, "It is in Redis")
    assert f"handoff resolve {dispute.id[:8]}" in operator.confirm(claim).warnings[0]


def test_the_remedy_for_a_changed_pin_makes_the_claim_fresh(claude, root, handoff_here):
    (root / "my cache.py").write_text("TABLES = {}\n")
    claim = claude.claim("The tables are cached", file="my cache.py:1")
    (root / "my cache.py").write_text("TABLES = dict()\n")
    (warning,) = claude.confirm(claim, run="true").warnings
    (finding,) = claude.audit()
    assert finding["remedy"] in warning
    handoff_here(*shlex.split(finding["remedy"])[1:], "--as", "claude")
    assert claude.audit() == []


def test_resume_asks_for_a_check_of_a_claim_whose_pinned_file_has_changed(claude, codex, root):
    (root / "cache.py").write_text("TABLES = {}\n")
    claim = claude.claim("The cache is per process", file="cache.py")
    assert codex.resume()["check"] == []
    (root / "cache.py").write_text("TABLES = Redis()\n")
    assert codex.resume()["check"] == [claim.id]


@pytest.mark.parametrize("closer", ["claude", "codex"])
def test_work_that_ended_with_no_seam_stays_in_resume_until_it_is_carried_on(agent, claude, codex, closer):
    key = f"claude/{claude.note('Half of warmup.py is converted').session}"
    agent(closer).end_session(key)
    text = codex.resume().text
    assert "Half of warmup.py" in text and f"handoff session show {key}" in text
    codex.start_session(parent=key)
    assert "sessions" not in codex.resume()["parts"]


def test_work_that_ended_with_no_seam_outlasts_the_rollup_that_it_was_closed_for(claude, codex, seam):
    codex.end_session(f"claude/{claude.note('Half of warmup.py is converted').session}")
    for still_shown in (True, False):
        seam(codex)
        codex.rollup()
        assert ("last actions: Half of warmup.py" in codex.resume().text) == still_shown


def test_a_follow_up_reaches_whoever_had_replied(claude, codex):
    reply = codex.reply(claude.message("Are the duplicates real?"), "Three are")
    claude.reply(reply, "Which three?")
    assert "Which three?" in codex.resume().text
    assert "Which three?" not in codex.resume().text


def test_a_sender_that_closes_its_own_message_is_told_so_and_so_is_the_addressee(claude, codex):
    message = claude.message("Are the duplicates real?", to="codex")
    assert f"--thread {message.id[:8]}" in claude.reply(message, "I mean in branch.csv").warnings[0]
    assert "I mean in branch.csv" in codex.resume().text


def test_a_reply_that_the_budget_left_out_is_in_the_next_resume(operator, claude, codex):
    for number in range(10):
        operator.order(f"Never deploy service {number} between three and six in the morning")
    codex.reply(claude.message("Are the duplicates real?", to="codex"), "Three are, " + "and so on " * 20)
    assert "Three are" not in claude.resume(budget=100).text
    assert "Three are" in claude.resume().text


def test_a_brief_reaches_its_addressee_and_the_reader_of_its_seam(agent, claude, codex, seam):
    brief = claude.brief("Import every row", to="codex")
    assert f"Import every row (handoff show {brief.id[:8]})" in codex.resume().text
    assert "briefs" not in codex.resume()["parts"]
    seam(claude, to="gemini", brief=brief)
    assert f"handoff show {brief.id[:8]}" in agent("gemini").resume()["parts"]["next"]["items"][0]["text"]


def test_a_claim_moved_to_the_genesis_record_is_in_the_chronicle_once(claude):
    claim = claude.claim("Version 1 shipped")
    for place in ("genesis", "own", "genesis"):
        claude.move(claim, place)
    assert claude.show("chronicle").text.count("Version 1 shipped") == 1


def test_a_replacement_stays_in_the_protocol_section(operator, section):
    operator.claim("Write in French", replaces=operator.claim("Write in English", section="protocol"))
    assert "Write in French" in section("§ HANDSHAKE PROTOCOL")


def test_the_log_says_what_a_session_update_changed(claude):
    claude.update_session(context="Reads work", threads=["Switch warmup.py"])
    claude.update_session(momentum="rising")
    assert [event["summary"] for event in claude.log(limit=2)] == ["momentum", "Reads work; Switch warmup.py"]


def test_show_takes_the_names_that_a_reader_sees(operator, claude):
    operator.order("Never deploy at night")
    claude.claim("The cache is per process")
    session = claude.note("Opened warmup.py").session
    claude.add_task("Convert the warm-up")
    for name, text in {
        "§ STANDING ORDERS": "Never deploy",
        "standing orders": "Never deploy",
        "claude": "per process",
        "APPEND — claude": "per process",
        f"claude/{session}": "Opened warmup.py",
        "progress": "0/1 tasks",
        "tasks": "Convert the warm-up",
    }.items():
        assert text in claude.show(name).text


def test_a_seam_made_after_the_closing_message_hands_off_the_ended_sessions_work(claude, codex, seam):
    claude.note("Half of warmup.py is converted")
    claude.end_session()
    seam(claude)
    assert "sessions" not in codex.resume()["parts"]


def test_the_next_session_file_flags_a_learning_that_rests_on_a_contradicted_claim(claude, codex, root):
    basis = codex.claim("The cache is per process")
    claude.start_task(claude.add_task("Convert the warm-up"))
    claude.claim("A restart clears it", based_on=basis)
    codex.contradict(basis, "It is in Redis")
    assert "⚠ rests on an entry in doubt" in (root / ".handoff/tasks/next-session.md").read_text("utf-8")
