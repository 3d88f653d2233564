import re

import pytest

from projections.documents import catalog
from projections.documents.footer import read_footer, seal


def sections(work, **given):
    """Record a rollup, and return its built, abandoned, state and next sections."""
    return re.split(r"(?m)^## .*", work.show(work.rollup(**given)).text)[1:5]


def hand_off(work, goal, stopped, step, **more):
    return work.seam(goal=goal, stopped=stopped, next=step, **more)


def test_later_handoffs_on_the_same_work_supersede_plans_and_keep_what_was_finished(claude, codex):
    hand_off(claude, "Plan the GPX importer", "Planned; no code yet", "Write the parser in gpx.py")
    hand_off(codex, "Parse GPX files", "The parser is written. 12 of 30 tests pass", "Fix time zones in gpx.py")
    hand_off(claude, "Fix time zone handling", "Time zones are fixed; smoothing is not started", "Smooth stats.py")
    built, _, state, step = sections(claude)
    assert "The parser is written" in built and "Time zones are fixed" in built
    assert not re.search("Planned|12 of 30|not started", built)
    assert "smoothing is not started" in state and not re.search("Planned|12 of 30", state)
    assert "Smooth stats.py" in step and "gpx.py" not in step


def test_work_that_nobody_followed_up_is_kept_until_a_handoff_does_even_across_rollups(claude):
    hand_off(claude, "Upgrade CI", "Half done: the Windows job is red", "Fix the path bug in ci.yml")
    hand_off(claude, "Draw the profile", "It is drawn", "Add labels in profile.py")
    _, _, state, step = sections(claude)
    assert re.search("no later handoff follows it up.*Windows job is red", state)
    assert step.index("profile.py") < step.index("ci.yml")
    hand_off(claude, "Label the profile", "Labels are added", "Run make release")
    assert "ci.yml" in sections(claude)[3]
    hand_off(claude, "Upgrade CI", "The Windows job is green", "Nothing")
    built, _, state, step = sections(claude)
    assert all(said in built for said in ("It is drawn", "Labels are added", "is green"))
    assert "is red" not in built + state and "ci.yml" not in step and "make release" in step


@pytest.mark.parametrize("rollup_between", [False, True])
def test_what_was_abandoned_replaced_or_retracted_is_no_longer_built(claude, rollup_between):
    decision = claude.decide("Store tracks as JSON", because="simple", rejected=[("SQLite", "a dependency")])
    claim = claude.claim("Garmin files use UTC")
    done = "Kalman filter in stats.py; ascent total; Garmin files use UTC"
    hand_off(claude, "Smooth", "Tuning", "Tune stats.py", done=done)
    if rollup_between:
        claude.rollup()
    claude.decide("Store tracks in SQLite", because="JSON was slow", replaces=decision)
    claude.retract(claim, why="One watch writes local time")
    hand_off(claude, "Smooth", "Median works", "Draw profile.py", abandoned="Kalman filter: no setting suited all")
    built, abandoned, _, _ = sections(claude)
    assert "ascent total" in built and "Decided: Store tracks in SQLite" in built
    assert not re.search("Kalman|as JSON|UTC", built)
    assert all(said in abandoned for said in ("no setting suited", "replaced: Store tracks as JSON", "local time"))
    assert "a dependency" not in abandoned, "the rejected alternative has since been chosen"


def test_tasks_show_as_they_ended_and_a_step_that_a_task_carried_out_is_gone(claude):
    drawn, export, _ = (claude.add_task(name) for name in ("Draw the profile", "PNG export", "Add a legend"))
    hand_off(claude, "Pictures", "Planned", "Draw the profile in profile.py")
    claude.start_task(drawn)
    claude.finish_task(drawn, evidence="It shows")
    claude.start_task(export)
    claude.fail_task(export, why="cairo is missing")
    claude.skip_task(export, why="SVG is enough")
    built, abandoned, state, step = sections(claude)
    assert "Task done: Draw the profile" in built and "Task to do: Add a legend" in state
    assert "cairo is missing" in abandoned and "SVG is enough" in abandoned
    assert "profile.py" not in step


def test_an_authors_summary_stands_for_what_it_covered_and_a_disputed_handoff_is_marked(claude, codex):
    hand_off(claude, "Parse", "The parser is written", "Edit stats.py")
    claude.rollup(built="A streaming parser")
    codex.contradict(hand_off(claude, "Stats", "Stats work", "Edit draw.py"), "They crash")
    codex.end_session()
    built = sections(claude)[0]
    assert "A streaming parser" in built and "is written" not in built and "(disputed) Stats" in built


def test_a_redacted_handoff_leaves_no_words_in_a_rollup(operator, claude, handoffs):
    secret = hand_off(claude, "Parse", "Lovelace is added; more to do", "Edit a.py")
    claude.rollup()
    operator.redact(secret, why="A name")
    assert "Lovelace" not in handoffs("*_rollup_*") + claude.resume().text


def test_an_overturned_claim_is_listed_with_what_contradicted_it(operator, claude, codex):
    operator.resolve(codex.contradict(claude.claim("It is fast"), "It took 9 s"), uphold="contradiction")
    codex.end_session()
    operator.end_session()
    hand_off(claude, "Parse", "The parser is written", "Edit stats.py")
    assert "Claim withdrawn: It is fast — It took 9 s" in sections(claude)[1]


def test_a_batch_may_hold_two_rollups(claude):
    with claude.batch():
        for part in ("parser", "printer"):
            hand_off(claude, f"Write the {part}", f"The {part} is written", "Run make")
            last = claude.rollup()
    assert "The parser is written" in claude.show(last).text


def rollup_in_resume(work):
    return work.resume()["parts"]["rollup"]["items"][0]["text"]


def test_resume_gives_a_rollups_state_and_step_until_a_later_handoff_overtakes_it(claude, codex):
    hand_off(claude, "Parse", "The parser is written", "Edit stats.py")
    claude.rollup(state="Parsing works", next="Run make deploy")
    told = rollup_in_resume(codex)
    assert "State: Parsing works" in told and "newer than the one above: Run make deploy" in told
    later = hand_off(claude, "Deploy", "It is live", "Watch the logs")
    told = rollup_in_resume(codex)
    assert "State then: Parsing works" in told and f"overtaken by handoff {later.short_id}" in told
    assert "make deploy" not in codex.resume().text


def test_resume_quotes_a_drafted_rollup_without_repeating_itself_or_a_withdrawn_step(claude, codex):
    other = hand_off(codex, "Upgrade CI", "The Windows job is red", "Fix ci.yml")
    hand_off(claude, "Parse", "The parser is written", "Edit stats.py")
    claude.rollup()
    told = rollup_in_resume(claude)
    assert "The Windows job is red" in told and "Fix ci.yml" in told and "stats.py" not in told
    codex.retract(other)
    assert "ci.yml" not in rollup_in_resume(claude)


def test_work_is_followed_through_a_change_of_goal_but_not_by_one_shared_word(claude):
    hand_off(claude, "Orders export", "Half of the columns are in", "Write the header row")
    hand_off(claude, "Orders paging", "Migration 42 adds an index on orders.day", "Page the orders list")
    hand_off(claude, "Orders paging", "On staging", "Promote to production with make promote")
    hand_off(claude, "Production rollout", "Live in production", "Start on refunds.py")
    built, _, _, step = sections(claude)
    assert "Migration 42" in built and "header row" in step and "make promote" not in step


def test_a_rollup_as_release_0_1_0_writes_it_is_no_edit_but_a_resealed_one_is(root, claude):
    claude.seam(goal="Calibrate", stopped="March", next="Edit tides.py")
    rollup = claude.rollup()
    (file,) = root.glob(".handoff/handoffs/*_rollup_*.md")
    with claude._reading() as view:
        released = catalog.render(view.state, f"rollup/{rollup.id}", 1).data
    assert b"From the last handoff" in released and released != file.read_bytes()
    footer, text = read_footer(released), released.decode().rpartition("<!--")[0]
    forged = seal(text.replace("March", "April"), file.name, footer.ledger, footer.events, footer.renderer)
    for data, exit_code in ((released, 0), (forged, 4)):
        file.write_bytes(data)
        assert claude.verify().exit_code == exit_code


def test_different_goals_that_ended_in_the_same_few_words_were_all_built(claude):
    goals = ["Parse GPX files", "Draw the profile", "Upgrade CI"]
    for goal in goals:
        hand_off(claude, goal, "Done and merged", "Nothing")
    built = sections(claude)[0]
    assert [goal for goal in goals if goal in built] == goals


def test_a_task_done_without_its_check_is_marked_in_each_rollup(operator, claude):
    task = claude.add_task("Draw the profile", verify="exit 1")
    claude.finish_task(task, evidence="It looks right")
    claude.finish_task(claude.add_task("Add a legend"), evidence="Seen")
    hand_off(claude, "Plot tracks", "Plots work", "Smooth stats.py")
    built = sections(claude)[0]
    assert "- (finished without its own check) Task done: Draw" in built and "- Task done: Add a legend" in built
    operator.confirm(task)
    hand_off(claude, "Smooth tracks", "Smoothing works", "Export in gpx.py")
    assert "(finished without its own check; accepted by the operator) Task done: Draw" in sections(claude)[0]
