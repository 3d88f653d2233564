"""A state is shown with its ground, and a handoff as what it is."""

import pytest

from cli.commands.history import _log_line
from cli.output import hit_lines
from ledger.errors import Refused

PASSES, FAILS = "exit 0", "exit 1"


def views(work, entry, word):
    """What show, resume, search and log print of an entry."""
    logged = next(event for event in work.log() if event["id"] == entry.id)
    return [work.show(entry).text, work.resume().text, hit_lines(work.search(word)), _log_line(logged)]


def waiting(work, kind):
    return [(found["id"], found["who"]) for found in work.audit() if found["kind"] == kind]


def test_every_view_says_what_verified_a_claim(root, operator, claude, codex):
    (root / "test_a.py").write_text("assert False\n")
    checked = claude.claim("The gauge drifts")
    codex.confirm(checked, evidence="Read its log")
    for claim, word, ground in [
        (claude.claim("All tests pass", file="test_a.py"), "tests", "pins test_a.py"),
        (claude.claim("It builds", run=PASSES), "builds", "ran `exit 0`"),
        (checked, "gauge", "checked by codex"),
    ]:
        assert all(f"verified: {ground}" in text for text in views(operator, claim, word))
        assert [operator.show(claim)[key] for key in ("state", "ground")] == ["verified", ground]


def test_a_failed_check_stands_until_a_command_passes(root, operator, claude):
    (root / "test_a.py").write_text("assert False\n")
    claim = claude.claim("All tests pass", run=FAILS)
    assert operator.show(claim)["state"] == "reported"
    assert not any("reported" in text for text in views(operator, claim, "tests"))
    assert "stays flagged" in claude.confirm(claim, file="test_a.py").warnings[0]
    assert all("its check `exit 1` failed" in text for text in views(operator, claim, "tests"))
    assert waiting(operator, "failed-check") == [(claim.id, "claude")]
    claude.confirm(claim, run=PASSES)
    assert (operator.show(claim)["shown_state"], waiting(operator, "failed-check")) == ("verified", [])


def test_a_later_failure_outranks_an_earlier_success(operator, claude, codex):
    first, second = (claude.claim(text, run=PASSES) for text in ("It builds", "The linter is quiet"))
    for claim in (first, second):
        codex.confirm(claim, run=FAILS)
    assert not any("verified" in text for text in views(operator, first, "builds"))
    assert operator.show(first)["ground"] == "codex's check `exit 1` failed, ran `exit 0`"
    claude.retract(first)
    operator.confirm(second)
    assert waiting(operator, "failed-check") == []


@pytest.mark.parametrize(("tried", "flag"), [(False, "was not run"), (True, "failed")])
def test_a_task_finished_without_its_check_is_flagged_until_reopened(operator, claude, tried, flag):
    task = claude.add_task("Fit the curve", verify=FAILS)
    if tried:
        claude.finish_task(task, run=FAILS)
    assert flag in claude.finish_task(task, run=PASSES).warnings[0]
    assert f"ran `exit 0`, but its own check `exit 1` {flag}" in operator.show(task).text
    assert f"its own check `exit 1` {flag}" in operator.tasks().text
    assert waiting(operator, "unchecked-task") == [(task.id, "operator")]
    with pytest.raises(Refused, match="Only the operator"):
        claude.reopen_task(task)
    assert operator.reopen_task(task, why="It never passed").task["status"] == "pending"
    assert waiting(operator, "unchecked-task") == []
    assert "0/1 tasks complete" in operator.tasks().text
    assert claude.finish_task(task, evidence="Fitted by hand").task["status"] == "done"
    assert claude.closing(f"claude/{task.session}")["commit_message"].startswith("Fit the curve\n")
    assert operator.verify().status == "intact"


def test_a_flag_outlives_its_run_until_the_operator_accepts_that_completion(operator, claude):
    task = claude.add_task("Fit the curve", verify=FAILS)
    with pytest.raises(Refused, match="no flag"):
        operator.confirm(task)
    claude.finish_task(task, evidence="It looks right")
    claude.add_task("Plot it", feature="Plots")
    assert waiting(operator, "unchecked-task") == [(task.id, "operator")]
    assert "handoff confirm task-1" in operator.resume().text
    with pytest.raises(Refused, match="Only the operator"):
        claude.confirm("task-1")
    with pytest.raises(Refused, match="as it is"):
        operator.confirm("task-1", run=PASSES)
    accepted = operator.confirm("task-1", evidence="The check is obsolete")
    assert waiting(operator, "unchecked-task") == []
    assert "without its own check: The check is obsolete" in operator.show(accepted).text
    for text in (operator.show(task).text, operator.tasks(include_earlier=True).text):
        assert "was not run; accepted by the operator" in text
    with pytest.raises(Refused, match="no flag"):
        operator.confirm(task)
    operator.reopen_task(task)
    claude.finish_task(task, evidence="It still looks right")
    assert waiting(operator, "unchecked-task") == [(task.id, "operator")]
    assert operator.verify().status == "intact"


def test_a_task_finished_with_its_check_is_not_flagged(operator, claude):
    assert claude.finish_task(claude.add_task("Fit the curve", verify=PASSES), run=PASSES).warnings == []
    assert waiting(operator, "unchecked-task") == []


def test_only_the_operator_replaces_anothers_decision(operator, claude, codex):
    old = claude.decide("Fit a cubic", because="It is simple")
    codex.resume()
    with pytest.raises(Refused, match="belongs to claude"):
        codex.decide("Fit a line", because="It is simpler", replaces=old)
    new = operator.decide("Fit harmonics", because="Tides are periodic", replaces=old)
    assert operator.show(old)["state"] == "replaced"
    assert f"→ {new.id[:8]}" in codex.resume().text
    with pytest.raises(Refused, match="already replaced"):
        operator.decide("Fit nothing", because="No time", replaces=old)
    assert len(operator.log(type="decision")) == 2
    assert operator.verify().status == "intact"


def test_a_handoff_reads_as_what_it_is(operator, claude, codex, seam, take):
    def reads(words):
        return all(words in text and "pending-ack" not in text for text in views(operator, offer, "warmup"))

    offer = seam(claude, to="codex")
    assert reads("waiting for codex")
    codex.ack(offer, understood="No access", no=True)
    assert reads("declined by codex: No access")
    take(codex, offer)
    assert reads("taken by codex")
    assert "took your handoff" in claude.resume().text
    seam(codex, next="Deploy app.py")
    assert [operator.show(offer)[key] for key in ("status", "stage")] == ["pending-ack", "done"]
    assert not any(offer.id[:8] in work.resume().text for work in (operator, claude, codex))
    assert {one["actor"]: one["handed_on"] for one in operator.sessions()} == {"claude": True, "codex": False}


def test_a_completed_handoff_is_the_next_step_only_for_its_taker(claude, codex, seam, take):
    seam(claude, next="Read old.py")
    offer = seam(claude, to="codex")
    take(codex, offer)
    claude.complete(offer)
    assert (claude.resume()["next"], codex.resume()["next"]["id"]) == (None, offer.id)


def test_an_ended_session_says_so(claude, seam):
    key = f"claude/{seam(claude, to='codex').session}"
    claude.end_session(reason="context_limit")
    assert "ended: context_limit, handoff waiting for codex" in claude.show_session(key).text
    assert claude.sessions() == []


def test_a_rollup_lists_the_offers_that_resume_does(operator, agent, seam):
    offers = [seam(agent("claude", f"s{n}"), goal=f"Goal {n}", to="anyone").id[:8] for n in range(5)]
    awaited = "".join(line for line in operator.draft_rollup().text.splitlines() if "Awaits an ACK" in line)
    resumed = operator.resume().text
    assert [key for key in offers if key in awaited] == [key for key in offers if key in resumed] == offers[2:]
