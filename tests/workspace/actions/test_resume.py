import pytest

from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens


def test_resume_gives_the_next_step_first_then_orders_then_what_awaits_the_reader(operator, claude, codex, seam):
    other = seam(claude, to="anyone", next="Tidy docs/index.md")
    order = operator.order("Be brief")
    seam(claude, to="codex", next="Edit warmup.py")
    text = codex.resume().text
    assert text.startswith("Next step:\n  Edit warmup.py")
    assert text.index(order.id[:8]) < text.index("Awaiting you") < text.index(f"handoff ack {other.id[:8]}")


def test_resume_is_the_newest_rollup_and_the_last_handoff(claude, agent, seam):
    covered = seam(claude)
    rollup = claude.rollup()
    later = [seam(claude), seam(claude)]
    shown = agent("gemini").resume()["shown"]
    assert {rollup.id, later[1].id} <= set(shown) and not {covered.id, later[0].id} & set(shown)


def test_resume_says_what_changed_since_the_reader_last_looked(claude, codex):
    claude.claim("Old news")
    codex.resume()
    codex.claim("Its own doing")
    fresh = claude.claim("Fresh news")
    assert [item["id"] for item in codex.resume()["parts"]["changes"]["items"]] == [fresh.id]
    again = codex.resume()
    assert "changes" not in again["parts"] and "Fresh news" in again.text, (
        "a reader with no memory still needs the facts"
    )


@pytest.mark.parametrize("budget", [100, 150, 300, 599, 600, 2000])
@pytest.mark.parametrize("words", ["the cache key " * 40, "収集日をカレンダー形式で配信する" * 20])
def test_resume_keeps_to_its_budget_and_says_what_it_left_out_and_how_to_fetch_it(
    operator, claude, codex, seam, budget, words
):
    operator.order(words)
    with claude.batch():
        for _ in range(20):
            claude.contradict(claude.claim(words), words)
            claude.gap(words, source=words)
            seam(claude, goal=words, stopped=words, next=words, to="codex")
    resumption = codex.resume(budget=budget)
    assert count_tokens(resumption.text + "\n") <= budget
    gaps = resumption["parts"]["gaps"]
    assert len(gaps["items"]) + gaps["left_out"] == 20
    assert (
        "handoff show gaps" in resumption.text
        or "20 gaps" in resumption.text
        or "handoff resume --budget" in resumption.text
    )
    assert len(codex.show("gaps")["entries"]) == 20


def test_reading_is_an_audit_that_asks_the_reader_to_check_a_few_claims_by_others(claude, codex):
    theirs = [claude.claim(f"Fact {number}").id for number in range(5)]
    codex.claim("Its own")
    claude.claim("Already verified", run="exit 0")
    resumption = codex.resume()
    assert resumption["check"] == theirs[:1:-1] and "handoff confirm" in resumption.text


@pytest.mark.parametrize("how", ["contradict", "retract"])
def test_the_ledger_says_who_was_told_a_claim_before_it_was_found_wrong_and_tells_them(claude, codex, agent, how):
    gemini, late = agent("gemini"), agent("cursor")
    claim = claude.claim("The cache is per process")
    gemini.resume()
    codex.contradict(claim, "It is shared") if how == "contradict" else claude.retract(claim)
    late.resume()
    assert [told["agent"] for told in claude.show(claim)["told"] if told["before_it_was_disputed"]] == ["gemini"]
    assert [item["id"] for item in gemini.resume()["parts"]["corrections"]["items"]] == [claim.id]
    assert "corrections" not in gemini.resume()["parts"] and "corrections" not in late.resume()["parts"]


def test_a_recorded_read_opens_no_session_and_changes_no_file(root, claude, codex):
    claude.claim("A fact")
    (root / "HANDSHAKE.md").write_text("overwritten")
    codex.resume()
    assert claude.log(limit=1)[0]["type"] == "read"
    assert [session["actor"] for session in claude.sessions()] == ["claude"]
    assert (root / "HANDSHAKE.md").read_text() == "overwritten"


def test_a_read_is_not_recorded_with_at_or_with_no_reader(root, claude, codex):
    claim = claude.claim("A fact")
    with Workspace.open(root) as nobody:
        assert "A fact" in codex.resume(at=claim).text and "A fact" in nobody.resume().text
    assert claude.log(type="read") == []
