"""`resume` spends its budget on what bears on the reader's work."""

import subprocess

import pytest

from handoff_ledger import Workspace
from handoff_ledger.transcripts.turns import Edit, Turn
from ledger.errors import Refused
from tests.bench import resume_relevance
from tests.workspace.capture.told import capture

STEP = "Add a CSV export of orders"


def relevant(work, **given):
    return {one["id"]: one["text"] for one in work.resume(**given)["parts"].get("relevant", {"items": []})["items"]}


def bury(work, text="The logo has {} colours", count=60):
    with work.batch():
        for number in range(count):
            work.claim(text.format(number))


@pytest.mark.parametrize("name", ["shop", "payments"])
def test_a_case_of_the_benchmark_shows_all_that_matters(root, home, name):
    case = resume_relevance.cases()[name]
    resume_relevance.build(case, root, home, sessions=60)
    with Workspace.open(root, agent="cursor", home=home) as work:
        resumption = work.resume()
    assert resume_relevance.missed(case, resumption.text) == []
    assert "Finished or superseded handoffs: 59 (handoff show index)" in resumption.text
    assert resumption["tokens"] < 1500


@pytest.mark.parametrize("trivia", ["The logo has {} colours", "CSV export of orders, run {}, went well"])
@pytest.mark.parametrize("text", ["Files in CSV have a BOM", "Money is kept in cents"])
def test_sixty_trivial_claims_cannot_push_out_a_decision(claude, codex, seam, trivia, text):
    codex.resume()
    decision = claude.decide(text, because="Excel needs it")
    bury(claude, trivia)
    seam(claude, next=STEP)
    assert decision.id in codex.resume()["shown"]


def test_a_withdrawn_entry_is_left_out_and_a_disputed_one_is_marked(claude, codex, agent, seam):
    old = claude.decide("CSV is written as Latin-1", because="Excel")
    new = claude.decide("Everything is UTF-8", because="Polish names", replaces=old)
    claude.retract(claude.claim("The orders export is small"))
    disputed = claude.claim("Exported orders have a total")
    codex.contradict(disputed, "That column is dead")
    bury(claude)
    seam(claude, next=STEP)
    found = relevant(agent("gemini"))
    assert set(found) == {new.id, disputed.id} and "| contradicted]" in found[disputed.id]


def test_about_ranks_for_another_task_and_what_it_shows_is_recorded_as_read(claude, codex, seam, handoff):
    tides, orders = claude.claim("Tide tables are hourly"), claude.claim("There are 40 million orders")
    bury(claude)
    step = seam(claude, next=STEP)
    assert list(relevant(codex, about="Why are tides stale?")) == [tides.id]
    assert [told["agent"] for told in claude.show(tides)["told"]] == ["codex"] and not claude.show(orders)["told"]
    assert "(why: mentions tides)" in handoff("resume", "--about", "stale tides").stdout
    later = claude.claim("Orders are exported nightly")
    assert list(relevant(codex, at=step)) == [orders.id] and later.id in relevant(codex)
    with pytest.raises(Refused, match="at most"):
        codex.resume(about="tides " * 1000)


def test_two_files_have_nothing_in_common_for_their_extension(claude, codex, seam):
    claude.claim("The tables are in tides.py")
    seam(claude, next="Edit warmup.py")
    assert relevant(codex) == {}


def test_a_rollup_does_not_hide_an_abandoned_approach(claude, codex, seam):
    seam(claude, abandoned="Exporting with pandas ran out of memory")
    claude.rollup()
    seam(claude, next="Rest")
    claude.rollup(abandoned="One CSV file for each day was too slow")
    seam(claude, next=STEP)
    text = "\n".join(relevant(codex).values())
    assert text.count("pandas") == text.count("for each day") == 1


@pytest.mark.parametrize("how", ["uncommitted", "on this branch", "captured", "in a task", "untouched"])
def test_a_fact_pinned_to_a_file_that_is_being_changed_is_shown(root, claude, codex, seam, how):
    def git(*arguments):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
        subprocess.run(["git", *who, *arguments], cwd=root, check=True, capture_output=True)

    (root / "pay roll.py").write_text("RATE = 1\n")
    git("init", "-b", "main")
    git("add", "pay roll.py")
    git("commit", "-m", "Start")
    fact = claude.claim("It runs on a replica", file="pay roll.py:1")
    git("switch", "-c", "feature")
    if how in ("uncommitted", "on this branch"):
        (root / "pay roll.py").write_text("RATE = 1\nTAX = 2\n")
    if how == "on this branch":
        git("commit", "-am", "Add tax")
    if how == "captured":
        capture(claude, "claude/s1", Turn(0, 10, steps=(Edit("pay roll.py", ("TAX = 2",)),), is_finished=True))
    if how == "in a task":
        codex.start_task(claude.add_task("Add tax", files=["pay roll.py"]))
    assert ("pins pay roll.py" in relevant(codex).get(fact.id, "")) == (how != "untouched")


@pytest.mark.parametrize("to", [None, "anyone", "codex"])
def test_handoffs_that_nobody_answered_are_counted_once_the_work_has_gone_past_them(agent, codex, seam, to):
    away = seam(agent("claude", "first"), to="cursor", next="Wait for cursor")
    made = [seam(agent(("claude", "gemini")[number % 2], f"s{number}"), to=to).id for number in range(8)]
    resumption = codex.resume()
    assert set(resumption["shown"]) == {away.id, *made[-3 if to else -1 :]}
    count = "5 (handoff show index; 5 with no ACK: handoff show awaiting)" if to else "7 (handoff show index)"
    assert [line for line in resumption.text.splitlines() if "handoff show" in line] == [
        f"Finished or superseded handoffs: {count}"
    ]


@pytest.mark.parametrize("to", ["anyone", "codex"])
def test_an_offer_that_the_work_has_gone_past_is_not_the_next_step(agent, seam, to):
    seam(agent("claude", "first"), to=to)
    made = [seam(agent(name, f"s{number}")).id for number, name in enumerate(["codex"] * 3 + ["claude"])]
    assert agent("codex" if to == "codex" else "gemini", "new").resume()["next"]["id"] in made[-2:]


def test_the_handoff_of_a_session_that_ran_alongside_is_still_shown(agent, codex, seam):
    one, other = agent("claude", "one"), agent("gemini", "other")
    other.note("Began")
    made = {seam(one).id, seam(other).id}
    assert set(codex.resume()["shown"]) == made


def test_a_small_number_alone_is_not_enough_in_common(claude, codex):
    wanted = claude.claim("PostGIS fails on Postgres 16")
    claude.claim("The mailer passes 16 tests")
    assert list(relevant(codex, about="Upgrade Postgres to 16")) == [wanted.id]
