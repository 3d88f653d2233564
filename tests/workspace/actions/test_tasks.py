import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_ledger.errors import Refused
from tests.workspace.tasks import files

NEXT = "next-session.md"
ALWAYS = [
    "Current State",
    "Key Decisions Made",
    "Files Modified This Session",
    "Gotchas / Learnings",
    "Next Steps",
    "Code References",
]


@pytest.fixture
def plan(operator):
    operator.add_task("Add the table", feature="Reminders", files=["db.py"], verify="echo 5 passed")
    operator.add_task("Send the digest", description="One a day", files=["digest.py"], depends_on="task-1")
    operator.add_task("Snooze button")


def get_stuck(work, task):
    for attempt in ("Rounded the tick", "Compared in UTC", "Logged each tick"):
        work.fail_task(task, why=attempt)


def test_the_files_appear_with_the_first_task_and_the_stuck_report_once_one_is_stuck(claude, root):
    claude.claim("No tasks yet")
    assert not (root / ".handoff/tasks").exists()
    claude.add_task("Add the table")
    assert {path.name for path in (root / ".handoff/tasks").iterdir()} == {
        "tasks.json",
        "progress.md",
        "state.yaml",
        NEXT,
    }
    get_stuck(claude, "task-1")
    assert "Task: task-1" in files.text(root, "stuck-report.md")
    claude.reopen_task("task-1")
    assert "Nothing is stuck any more" in files.text(root, "stuck-report.md")


def test_each_file_holds_the_fields_that_people_know(plan, claude, root):
    claude.finish_task("task-1", run="echo 5 passed")
    claude.end_session()
    first, second, _ = files.listed(root).values()
    assert json.loads(files.text(root, "tasks.json"))["feature"] == "Reminders"
    assert (first["verification_command"], first["evidence"]) == ("echo 5 passed", "echo 5 passed\n5 passed")
    assert first["started_at"] < first["completed_at"]
    told = [second[name] for name in ("name", "description", "files", "dependencies", "status")]
    assert told == ["Send the digest", "One a day", ["digest.py"], ["task-1"], "pending"]
    progress = ["Progress: 1/3 tasks complete (33%)", "Completed", "Next Up", "Verification History"]
    assert files.headings(root, "progress.md") == ["Reminders", *progress]
    state = files.state(root)
    assert (state["status"], state["current_task"], state["current_group"]) == ("in_progress", "task-2", 2)
    session = state["session_history"][-1]
    assert session["session_id"] and session["started_at"] < session["ended_at"]
    assert (session["tasks_completed"], session["last_task_completed"]) == (["task-1"], "task-1")
    assert files.headings(root, NEXT)[2:] == ALWAYS


def test_a_task_is_done_only_with_evidence(plan, claude, root):
    (root / "db.py").write_text("pass\n")
    for given in ({}, {"file": "db.py"}, {"evidence": " "}, {"run": ""}):
        with pytest.raises(Refused, match=r"only with evidence|is empty"):
            claude.finish_task("task-1", **given)
    assert files.statuses(root)["task-1"] == "pending"


def test_typed_evidence_is_shown_apart_from_captured(plan, claude, root):
    claude.finish_task("task-1", run="echo 5 passed")
    claude.finish_task("task-3", evidence="Clicked it")
    captured, typed = files.under(root, "progress.md", "Completed").split("\n")
    assert "[VERIFIED, captured: echo 5 passed, exit 0" in captured and "[REPORTED, typed: Clicked it]" in typed
    assert [task["evidence_kind"] for task in files.listed(root).values()] == ["captured", None, "typed"]


def test_a_stored_command_is_never_run_unless_it_is_spelled_out_again(claude, root):
    claude.add_task("Add the table", verify="echo x > ran")
    claude.start_task()
    with pytest.raises(Refused) as refusal:
        claude.finish_task()
    assert "--run 'echo x > ran'" in refusal.value.remedy
    assert "its own check `echo x > ran` was not run" in claude.finish_task(evidence="Looked at it").warnings[0]
    assert not (root / "ran").exists()


def test_a_command_does_not_run_for_a_task_that_would_be_refused(plan, claude, codex, root):
    claude.start_task("task-1")
    for task in ("task-1", "task-2"):
        with pytest.raises(Refused):
            codex.finish_task(task, run="echo x > ran")
    assert not (root / "ran").exists()


def test_the_third_failed_attempt_makes_a_task_stuck(plan, claude, root):
    claude.start_task("task-1")
    claude.note("The day is 25 hours long")
    assert claude.fail_task(why="Rounded the tick").task["status"] == "in_progress"
    assert claude.fail_task(why="Compared in UTC").task["status"] == "in_progress"
    assert claude.finish_task(run="echo sent twice && exit 1").task["status"] == "stuck"
    claude.fail_task("task-1", fix="Remember the local date")
    for heading, expected in {
        "Error Details": "Attempts: 3",
        "Error Output": " sent twice\n",
        "Investigation Done": "1. The day is 25 hours long (claude)\n2. Rounded the tick (claude)\n3. Compared in UTC",
        "Recommended Fix": "Remember the local date",
        "Files Involved": "db.py",
    }.items():
        assert expected in files.under(root, "stuck-report.md", heading)
    for action in (claude.start_task, lambda task: claude.finish_task(task, evidence="Fine now")):
        with pytest.raises(Refused, match="task-1 is stuck"):
            action("task-1")


def test_a_stuck_task_can_be_reopened_or_skipped(plan, claude, codex):
    get_stuck(claude, "task-1")
    assert codex.reopen_task("task-1").task["attempts"] == 0
    get_stuck(codex, "task-1")
    assert claude.skip_task("task-1", why="Not needed").task["status"] == "skipped"
    assert claude.start_task().task["id"] == "task-2"


def test_handing_a_task_back_keeps_its_failures(plan, claude, codex):
    claude.fail_task("task-1", why="One")
    claude.fail_task(why="Two")
    claude.reopen_task("task-1")
    assert codex.fail_task("task-1", why="Three").task["status"] == "stuck"


def test_a_done_task_takes_no_more_work(plan, claude, operator):
    claude.finish_task("task-1", evidence="Seen")
    for action in (
        lambda: operator.skip_task("task-1", why="No"),
        lambda: claude.fail_task("task-1", why="No"),
        lambda: claude.start_task("task-1"),
    ):
        with pytest.raises(Refused, match="is done, and stays so"):
            action()


def test_two_agents_cannot_hold_one_task(plan, claude, codex, agent):
    claude.start_task("task-1")
    for action in (
        lambda: codex.start_task("task-1"),
        lambda: codex.finish_task("task-1", evidence="Mine"),
        lambda: codex.fail_task("task-1", why="Mine"),
        lambda: codex.skip_task("task-1", why="Mine"),
        lambda: codex.reopen_task("task-1"),
        lambda: agent("claude", "other").start_task("task-1"),
    ):
        with pytest.raises(Refused, match="task-1 is held by claude"):
            action()
    assert codex.start_task().task["id"] == "task-3"


@pytest.mark.parametrize("named", [["task-1"], []])
def test_of_eight_processes_that_race_for_one_task_exactly_one_gets_it(handoff, operator, root, named):
    operator.add_task("The only one")
    with ThreadPoolExecutor(8) as pool:
        done = list(pool.map(lambda n: handoff("task", "start", *named, "--as", f"agent-{n}", exits=None), range(8)))
    assert sorted(one.returncode for one in done) == [0] + [1] * 7
    winner = f"agent-{[one.returncode for one in done].index(0)}"
    assert [event["actor"] for event in operator.log(type="task-start")] == [winner]
    assert files.listed(root)["task-1"]["agent"] == winner


@pytest.mark.parametrize("fate", ["ended", "closed", "silent"])
def test_a_task_whose_session_ended_or_died_can_be_taken_over(plan, claude, codex, clock, fate):
    held = claude.start_task("task-1")
    if fate == "ended":
        claude.end_session(reason="context_limit")
    elif fate == "closed":
        codex.end_session(f"claude/{held.session}")
    else:
        clock.advance(hours=13)
    taken = codex.start_task().task
    assert (taken["id"], taken["agent"]) == ("task-1", "codex")
    with pytest.raises(Refused, match="held by codex"):
        claude.finish_task("task-1", evidence="Back again")


def test_a_task_waits_for_its_dependencies(plan, claude):
    with pytest.raises(Refused, match=r"task-2 waits for task-1 \(pending\)"):
        claude.start_task("task-2")
    claude.start_task("task-3")
    claude.add_task_dependency("task-3", on="task-1")
    with pytest.raises(Refused, match="task-3 waits for task-1"):
        claude.finish_task("task-3", evidence="Too soon")
    claude.finish_task("task-1", evidence="Seen")
    assert claude.start_task("task-2").task["status"] == "in_progress"


def test_a_dependency_cycle_is_refused_and_spelled_out(plan, claude):
    claude.add_task_dependency("task-3", on="task-2")
    with pytest.raises(Refused, match="task-1 → task-3 → task-2 → task-1"):
        claude.add_task_dependency("task-1", on="task-3")
    with pytest.raises(Refused, match="task-1 → task-1"):
        claude.add_task_dependency("task-1", on="task-1")


@pytest.mark.parametrize(
    ("reason", "title", "added"),
    [
        ("task_completed", "Task Completed", []),
        ("context_limit", "Context Limit", ["What Was Done", "What Remains", "Unfinished Files"]),
        ("error", "Error Encountered", ["Error Details"]),
        ("user_interrupt", "User Interrupt", []),
    ],
)
def test_a_session_ends_for_one_of_four_reasons(plan, claude, root, reason, title, added):
    claude.start_task()
    claude.end_session(reason=reason)
    assert files.headings(root, NEXT)[1:] == [f"SESSION ENDED: {title}", ALWAYS[0], *added, *ALWAYS[1:]]
    assert files.state(root)["session_history"][-1]["reason"] == reason


def test_after_a_context_limit_the_next_session_is_told_what_was_done_what_remains_and_which_files(plan, claude, root):
    claude.finish_task("task-1", evidence="Seen")
    claude.start_task("task-2")
    claude.note("Wrote half of the sender")
    claude.end_session(reason="context_limit")
    assert all(told in files.under(root, NEXT, "What Was Done") for told in ("task-1", "half of the sender"))
    assert [line[2:8] for line in files.under(root, NEXT, "What Remains").split("\n")] == ["task-2", "task-3"]
    assert files.under(root, NEXT, "Unfinished Files") == "- `digest.py` (planned for task-2)"


def test_after_an_error_the_next_session_is_told_its_details(plan, claude, root):
    claude.finish_task("task-1", run="echo no such table && exit 3")
    claude.end_session(reason="error", summary="The database is gone")
    details = files.under(root, NEXT, "Error Details")
    assert "The database is gone" in details and "Captured, exit 3" in details and " no such table\n" in details


def test_when_all_is_done_the_next_session_file_is_a_completion_report(plan, claude, root):
    claude.finish_task("task-1", run="echo 5 passed")
    claude.finish_task("task-2", evidence="Got the mail")
    claude.skip_task("task-3", why="Next release")
    assert "2/3 tasks complete (66%), 1 skipped" in files.under(root, NEXT, "Summary")
    assert "digest.py" in files.under(root, NEXT, "Changes")
    assert "5 passed" in files.under(root, NEXT, "Verification Results")
    assert files.state(root)["status"] == "completed"


def test_a_decision_is_recorded_once_and_the_next_session_file_follows_its_fate(plan, claude, codex, root):
    early = claude.decide("One digest a day", because="Less mail")
    claude.start_task()
    gotcha = claude.claim("The mail stub keeps its outbox")
    codex.contradict(gotcha, "It is cleared")
    assert "contradicted" in files.under(root, NEXT, "Gotchas / Learnings")
    assert "One digest a day, because Less mail" in files.under(root, NEXT, "Key Decisions Made")
    claude.retract(early)
    assert files.under(root, NEXT, "Key Decisions Made") == "None."


def test_ending_gives_progress_the_state_the_command_to_go_on_and_what_the_handoff_lacks(plan, claude, seam):
    key = f"claude/{claude.start_task().session}"
    assert "where task-1 stopped: handoff seam" in claude.closing(key).text
    seam(claude)
    claude.end_session(reason="context_limit")
    closing = claude.closing(key)
    assert closing["lacks"] == []
    assert closing.text.split("\n")[1:4] == [
        "Progress: 0/3 tasks complete (0%)",
        "State: .handoff/tasks/next-session.md",
        "To go on: handoff resume && handoff task start task-1",
    ]


def test_the_closing_message_needs_no_task_run(claude, seam):
    key = f"claude/{claude.note('Looked around').session}"
    assert (claude.closing(key)["commit_message"], len(claude.closing(key)["lacks"])) == (None, 1)
    seam(claude)
    claude.end_session()
    closing = claude.closing(key)
    assert (closing["state"], closing["command"], closing["lacks"]) == ("HANDSHAKE.md", "handoff resume", [])
    assert closing["commit_message"] == "Fix the cache\n\nProgress: Reads work\nNext: Edit warmup.py"


def test_a_commit_message_is_offered_and_nothing_is_committed(plan, claude, root):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    (root / "schema.sql").write_text("create table plants (id)\n")
    key = f"claude/{claude.finish_task('task-1', evidence='Seen').session}"
    claude.end_session()
    offered = "Add the table\n\nProgress: 1/3 tasks complete (33%)\nNext: task-2 (Send the digest)"
    assert claude.closing(key)["commit_message"] == offered
    assert files.under(root, NEXT, "Files Modified This Session") == "- `schema.sql`\n- `db.py` (planned for task-1)"
    assert not subprocess.run(["git", "rev-list", "--all"], cwd=root, capture_output=True, check=True).stdout


def test_a_new_feature_after_a_finished_run_starts_a_new_run(claude, root):
    first = claude.add_task("Add the table", feature="Reminders")
    with pytest.raises(Refused, match="has unfinished tasks"):
        claude.add_task("Draw it", feature="Charts")
    claude.skip_task(first, why="Later")
    claude.add_task("Draw it", feature="Charts")
    assert (files.state(root)["feature"], list(files.listed(root))) == ("Charts", ["task-2"])
    assert len(claude.tasks(include_earlier=True)["tasks"]) == 2
    claude.reopen_task("task-1")
    assert files.statuses(root) == {"task-2": "pending", "task-1": "pending"}


def test_resume_gives_the_task_in_hand_the_stuck_ones_and_the_next_that_is_ready(plan, claude, codex):
    claude.add_task("Unsubscribe link")
    claude.start_task("task-1")
    get_stuck(codex, "task-3")
    told = claude.resume().text
    assert "→ handoff task done task-1 --run 'echo 5 passed'" in told
    assert "task-3 [stuck] Snooze button: Logged each tick" in told
    assert "→ handoff task start task-4" in told and "(+1 more: handoff task list)" in told


def test_a_task_may_be_named_by_its_number_alone(plan, claude):
    added = claude.add_task("Ship it", id="7", depends_on=["1", "#2", "Task 3"]).task
    assert added["id"] == "task-7" and added["dependencies"] == ["task-1", "task-2", "task-3"]
    assert claude.start_task("3").task["id"] == "task-3"
    with pytest.raises(Refused, match="already a task-7"):
        claude.add_task("Again", id="7")
    with pytest.raises(Refused, match='no task "9"'):
        claude.start_task("9")


def test_digits_that_could_be_a_number_or_an_id_are_not_guessed_at(claude):
    with claude.batch():
        tasks = (claude.add_task(f"Step {count}") for count in range(999))
        first = next(task for task in tasks if task.id[:4].isdecimal() and task.id[0] != "0")
    digits = first.id[:4]
    assert claude.start_task(digits).task["id"] == first.task["id"]
    claude.add_task("Numbered alike", id=digits)
    with pytest.raises(Refused, match="also starts an id"):
        claude.skip_task(digits, why="Not needed")
