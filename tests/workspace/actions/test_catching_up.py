"""The operator's questions after being away: what happened, and what did that agent know?"""

from datetime import timedelta

import pytest

from handoff_ledger import Refused
from handoff_ledger.transcripts.turns import Edit, Turn
from projections.reports import digest
from tests.workspace.capture.told import capture


def turn(number, branch="main", day="02"):
    times = {"began": f"2026-03-{day}T09:00:00.000Z", "ended": f"2026-03-{day}T09:30:00.000Z"}
    return Turn(number, number + 1, "Fix the wombat cache", (Edit("cache.py", ("size = 2",)),), branch=branch, **times)


def last_read(work):
    return work.log(type="read", limit=1)[0]["id"]


def test_the_digest_has_each_agents_day_and_what_waits(operator, claude, codex, clock):
    claude.decide("An old choice", because="it was last week")
    clock.now += timedelta(days=7)
    claim = claude.claim("The cache is per process")
    decision = claude.decide("Keep SQLite", because="one writer")
    dispute = codex.contradict(claim, "It is shared")
    capture(operator, "gemini/quiet", turn(0), turn(1, "fix", "09"))
    told = operator.digest("yesterday")
    assert told.text.splitlines()[0].startswith("1 thing waits for you")
    groups = {(one["agent"], one["branch"]): one for one in told["groups"]}
    assert list(groups) == [("claude", None), ("codex", None), ("gemini", "fix")]
    assert [row["id"] for row in groups["claude", None]["decided"]] == [decision.id]
    assert [row["id"] for row in groups["codex", None]["disputed"]] == [dispute.id]
    assert "[contradicted] The cache is per process" in told.text and "An old choice" not in told.text
    assert "gemini/quiet [recorded nothing, 1 file changed] Fix the wombat cache" in told.text
    assert sorted(one["message"] for one in told["open"]) == sorted(one["message"] for one in operator.audit())
    assert "It is shared" not in operator.digest("yesterday", at=decision).text
    assert [row["id"] for one in operator.digest(dispute)["groups"][:1] for row in one["disputed"]] == [dispute.id]


def test_entries_take_the_branch_of_their_captured_session(operator, agent):
    agent("codex", "s1").decide("Keep SQLite", because="one writer")
    capture(operator, "codex/s1", turn(0, "fix"))
    (group,) = operator.digest("today")["groups"]
    assert (group["branch"], len(group["decided"]), group["done"][0]["recorded_nothing"]) == ("fix", 1, False)


def test_a_quiet_day_does_not_hide_what_was_already_waiting(operator, claude, clock):
    claude.message("May I drop Python 3.10?", to="operator")
    clock.now += timedelta(days=7)
    first = operator.digest("1d").text.splitlines()[0]
    assert first.startswith("1 thing waits for you") and first.endswith("nothing happened.")
    with pytest.raises(Refused, match="still to come"):
        operator.digest("2030-01-01")


def test_a_heavy_month_fits_a_screen_and_says_what_it_left_out(operator, agent, monkeypatch):
    monkeypatch.setattr(digest, "MOST_EVENTS", 100)
    for number in range(9):
        with (work := agent(f"agent{number}")).batch():
            for each in range(6):
                work.decide(f"Choice {each}\n\x1b[2J" + "word " * 80, because="reasons")
                work.message(f"Question {each}", to="operator")
    lines = operator.digest("1 month").text.splitlines()
    assert len(lines) <= 38 and all(len(line) <= 130 and line.isprintable() for line in lines)
    for told in ("more agents or branches", "only the newest 100 events", "handoff log --since", "more: handoff audit"):
        assert any(told in line for line in lines)


def test_the_digest_tells_of_an_overwrite(operator, claude, root):
    (root / "HANDSHAKE.md").write_text("")
    claude.note("Carried on")
    assert "Files changed outside the ledger, and rescued: 1" in operator.digest("today").text


def test_newer_items_do_not_push_a_changed_handshake_out_of_the_digest(operator, claude, codex, root):
    task = claude.add_task("Fit the curve")
    claude.finish_task(task, run="exit 0")
    operator.reopen_task(task, why="The fit is poor")
    claude.message("Postgres or SQLite?", to="operator")
    codex.contradict(claude.claim("The cache is per process"), "It is shared")
    claude.finish_task(claude.add_task("Plot it", verify="exit 1"), evidence="It looks right")
    operator.claim("The tables build", run="exit 1")
    (root / "HANDSHAKE.md").write_text("")
    told = operator.digest("today")
    assert "Left open" in told.text and "HANDSHAKE.md was changed outside the ledger." in told.text
    assert [row["verb"] for row in told["groups"][-1]["decided"]] == ["reopened"]


def test_the_commands(operator, claude, handoff_here):
    claim = claude.claim("The cache is per process")
    for count in (1, 2, 3):
        capture(operator, "codex/s1", *map(turn, range(count)))
        claude.resume()
    assert [line.split()[4] for line in handoff_here("log", "-n", "2").stdout.splitlines()] == ["capture", "claim"]
    assert handoff_here("log", "-n", "1", "--json").stdout.count('"type":"read"') == 1
    assert len(operator.log(type="read", brief=True)) == len(operator.log(type="capture", brief=True)) == 3
    assert claim.short_id in handoff_here("status", "--since", "2026-03-01").stdout


def test_a_read_lists_all_that_it_showed_as_it_was_and_is(operator, claude, codex):
    old = claude.claim("The cache is per process")
    codex.resume()
    new = claude.claim("The pool has ten connections")
    resumed = codex.resume()
    read = last_read(operator)
    claude.retract(old)
    claude.claim("Said too late")
    shown = operator.show(read)
    assert shown["refs"]["shown"] == [new.id] and shown["read"]["exact"]
    assert [one["id"] for one in shown["read"]["entries"]] == resumed["shown"] == [new.id, old.id]
    assert f"{old.short_id} claim [claude | then reported; now retracted]" in shown.text


def test_a_read_of_one_page_lists_only_that_page(operator, claude, codex):
    claude.claim("The cache is per process")
    sent = claude.claim("The pool has ten connections")
    resumed = codex.resume(record=False)
    codex.record_read(resumed.read_within(resumed.text.partition("The cache")[0]))
    told = operator.show(last_read(operator))["read"]
    assert ([one["id"] for one in told["entries"]], told["left_out"]) == ([sent.id], 1)


def test_a_read_by_the_first_release_says_that_it_may_be_incomplete(operator, claude, codex):
    claude.claim("The cache is per process")
    read = codex.resume(record=False).read
    codex.record_read({name: value for name, value in read.items() if name != "body"})
    assert "at least 1 entry" in (text := operator.show(last_read(operator)).text) and "only what was new" in text


def test_an_act_shows_what_its_own_session_had_been_shown(operator, claude, agent):
    first, second = agent("codex", "first"), agent("codex", "second")
    wrong = claude.claim("The cache is per process")
    assert "No read by claude" in operator.show(wrong).text
    held = first.resume(record=False)
    unseen = claude.claim("The pool has ten connections")
    second.resume()
    claude.retract(wrong)
    act = first.decide("Skip the lock", because="nothing is shared")
    first.record_read(held.read)  # as a start hook does, once the model has run
    first.resume()
    shown = operator.show(act)
    assert [(one["id"], one["outdated"]) for one in shown["knew"]["entries"]] == [(wrong.id, True)]
    assert "codex had been shown 1 entry in this session" in shown.text and unseen.short_id not in shown.text
    (captured,) = capture(operator, "codex/second", turn(0))
    assert unseen.short_id in operator.show(captured).text


def test_an_act_that_is_shown_as_a_document_also_says_what_its_agent_knew(operator, codex):
    fact = operator.claim("The cache is per process")
    asked = operator.message("Which database?", to="codex")
    codex.resume()
    acts = [codex.reply(asked, "SQLite"), codex.message("Why?"), codex.brief("Fix the cache")]
    codex.seam(goal="Fix the cache", stopped="Reads work", next="Fix warmup.py")
    for act in (*acts, codex.rollup(slug="cache")):
        document, _, knew = operator.show(act).text.partition(f"\n\nAbout {act.type} {act.short_id}:\n")
        assert act.short_id in document and knew.startswith("Before this, codex had") and fact.short_id in knew
    assert "Before this" not in operator.show(asked).text


def test_the_digest_does_not_count_a_reopened_task_as_done(operator, claude):
    tasks = [claude.add_task(name) for name in ("Fit the curve", "Plot it")]
    for task in tasks:
        claude.finish_task(task, evidence="Seen")
    operator.reopen_task(tasks[0])
    assert ", 1 task done." in operator.digest("yesterday").text.splitlines()[0]
