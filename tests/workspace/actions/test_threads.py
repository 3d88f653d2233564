import re

import pytest

from handoff_ledger import Refused


def headings(text):
    return re.findall("^##+ (.*)", text, re.M)


def test_a_thread_shows_as_message_reply_and_joint_findings(claude, codex, handoffs):
    message = claude.message("Are the duplicates real?", to="codex", title="Barcodes")
    reply = codex.reply(message, "28 are one copy:\n\n- on loan\n- returned")
    claude.finding(reply, "One row for each loan status")
    text = handoffs("*_thread_*_barcodes.md")
    assert headings(text) == ["[Claude] Message", "[Codex] Reply", "Joint Findings"]
    assert "\n- on loan\n" in text and text.startswith(claude.show(reply).text.partition("\nAbout reply")[0])


def test_an_unanswered_message_reaches_its_addressee_in_resume(claude, codex, agent):
    message, gemini = claude.message("Are the duplicates real?", to="codex"), agent("gemini")
    assert "duplicates" not in gemini.resume().text
    gemini.reply(message, "I think so")
    for _ in range(2):
        assert f"handoff reply {message.id[:8]}" in codex.resume().text
    codex.reply(message, "Three are")
    assert "duplicates" not in codex.resume().text
    assert "Three are" in claude.resume().text


def test_a_message_to_anyone_reaches_everyone_but_its_senders_session(claude, codex):
    claude.message("Who has the staging password file?")
    assert "messages" in codex.resume()["parts"] and "messages" not in claude.resume()["parts"]


def test_a_research_request_names_its_notes_and_is_answered_with_observations_apart_from_proposals(
    claude, codex, handoffs
):
    message = claude.message("What is missing on time zones?", to="codex", notes=["[[Harbour Timezones]]"])
    assert "[[Harbour Timezones]]" in codex.resume().text and "--gap" in codex.resume().text
    codex.reply(
        message, "Two gaps", gaps=["No note on DST"], suggested=["[[DST]]"], repairs=["[[Tides]] → [[Tide Tables]]"]
    )
    text = handoffs("*_thread_*")
    assert headings(text)[-3:] == ["Verified Gaps", "Suggested Notes", "Graph Repairs"]
    assert "- [[Tides]] → [[Tide Tables]]" in text


def test_a_verify_request_names_claims_and_shows_what_became_of_them(claude, codex, handoffs):
    claim = claude.claim("The export has 4,020 rows")
    claude.message("Please check", to="codex", claims=claim)
    assert "against the files" in codex.resume().text
    codex.confirm(claim, evidence="Counted them")
    assert "4,020 rows [claude | 2026-03-02 | Σ.✓ verified]" in handoffs("*_thread_*")


@pytest.mark.parametrize("template", ["research", "verify"])
def test_a_request_that_names_nothing_is_refused(claude, template):
    with pytest.raises(Refused, match="names either"):
        claude.message("Have a look", template=template)


def test_a_brief_has_its_six_sections_and_a_seam_can_point_to_it(root, claude, handoffs, seam):
    lists = {"constraints": "No network", "recommendations": "Normalise first", "evidence": "dry-run.log"}
    fact = claude.claim("57 ISBNs end in x", run="exit 0")
    brief = claude.brief("Import every row", facts=fact, next_decision="Local ids or not", **lists)
    expected = ["Objective", "Verified Facts", "Constraints", "Recommendations", "Evidence", "Next Decision"]
    assert headings(handoffs("*_brief_*")) == expected
    pointing = seam(claude, brief=brief)
    link = re.search(r"\]\((.*)\)", handoffs("*fix-the-cache.md"))[1]
    assert (root / ".handoff/handoffs" / link).is_file() and claude.show(link).text == handoffs("*_brief_*")
    assert brief.id[:8] in claude.show(pointing).text


def test_verified_facts_takes_only_claims_that_are_verified_or_confirmed(operator, claude, codex):
    claims = [claude.claim(f"Fact {number}") for number in range(4)]
    codex.confirm(claims[1], evidence="Half of it", partly=True)
    operator.confirm(claims[2])
    codex.contradict(claims[2], "Not so")
    for claim in claims[:3]:
        with pytest.raises(Refused, match="only verified or confirmed"):
            claude.brief("Import every row", facts=claim)
    operator.confirm(claims[3])
    assert "Fact 3" in claude.show(claude.brief("Import every row", facts=claims[3])).text


def test_an_agent_cannot_make_a_fact_verified_by_importing_it(root, claude):
    (root / "old.md").write_text("# HANDSHAKE\n\n## § ACTIVE MANIFOLD\n- It is fast [codex | 2026-03-01 | Σ.✓]\n")
    claude.import_files("old.md")
    with pytest.raises(Refused, match="imported file's word"):
        claude.brief("Ship", facts=claude.log(type="claim")[0]["id"])


def test_a_brief_shows_that_a_fact_has_since_been_contradicted(claude, codex, handoffs):
    fact = claude.claim("57 ISBNs end in x", run="exit 0")
    claude.brief("Import every row", facts=fact)
    codex.contradict(fact, "58 do")
    assert "Σ.⊠ contradicted" in handoffs("*_brief_*")
