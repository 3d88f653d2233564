import pytest

from handoff_ledger.transcripts.changes import added_in_diff, commits_in, edits_asked
from handoff_ledger.transcripts.prompts import goal, typed
from handoff_ledger.transcripts.turns import Commit, Edit
from handoff_ledger.transcripts.values import time_of


@pytest.mark.parametrize(
    ("message", "prompt"),
    [
        ("<system-reminder>Be brief</system-reminder>Fix it", "Fix it"),
        ("Fix it\n<ide_selection>line 4</ide_selection>", "Fix it"),
        ("<hook_context>Next: bake</hook_context>\n\nFix it", "Fix it"),
        ("Parse <timestamp>1</timestamp> in the feed", "Parse <timestamp>1</timestamp> in the feed"),
        ("<skill> is never closed", "<skill> is never closed"),
        (
            "<command-message>x</command-message><command-name>/fix</command-name><command-args>4</command-args>",
            "/fix 4",
        ),
        (
            "<command-name>/goal</command-name>\n <command-message>goal</command-message>\n "
            "<command-args>Make it pass</command-args>",
            "/goal Make it pass",
        ),
        ("<command-name>/model</command-name><command-args>the large one</command-args>", ""),
        ("<local-command-stdout>Done</local-command-stdout>", ""),
        ("# AGENTS.md instructions for /srv/bakery\n\nBe brief", ""),
    ],
)
def test_a_prompt_is_only_what_a_person_typed(message, prompt):
    assert typed(message) == prompt


@pytest.mark.parametrize(
    "boilerplate",
    [
        "continue",
        "Carry on with the task.",
        "Yes, go ahead!",
        "/clear",
        "/compact keep the API",
        "Implement the following plan:",
        "[Image #1]",
        "2",
    ],
)
def test_boilerplate_is_never_the_goal(boilerplate):
    assert goal([boilerplate, "Fix the timer", "Lower the heat"]) == "Fix the timer"
    assert goal([boilerplate]) == ""


def test_a_plan_is_the_goal_without_the_hosts_words_around_it():
    closing = "If you need specific details from before exiting plan mode, read on."
    assert goal([f"Implement the following plan:\n\n# Plan: Fix the timer\n\n{closing}"]) == "Fix the timer"
    assert goal(["Implement the plan in oven.md"]) == "Implement the plan in oven.md"


def test_one_word_is_the_goal_only_if_no_prompt_says_more():
    assert goal(["/review", "yes"]) == "/review"
    assert goal(["push", "タイマーを直してください", "Fix the timer"]) == "タイマーを直してください"


def test_a_diffs_header_is_not_an_added_line():
    assert added_in_diff("--- a/x\n+++ b/x\n@@ -1 +1,2 @@\n-a\n+++ b\r\n+c\fd\n") == ("++ b", "c\fd")


def test_a_patch_gives_each_file_and_both_ends_of_a_move():
    patch = "*** Add File: a\n+1\n*** Update File: b\n*** Move to: c\n@@\n-2\n+3\n*** Delete File: d\n*** End Patch"
    assert (
        edits_asked(patch)
        == edits_asked({"input": patch})
        == [Edit("a", ("1",)), Edit("b"), Edit("c", ("3",)), Edit("d")]
    )


def test_commits_are_found_only_in_the_output_of_a_command_that_commits():
    output = "[main (root-commit) 1234abc] Start\n[detached HEAD 5678def] Go on\r\n[lint] clean\n"
    assert commits_in("git commit", output) == [Commit("1234abc", "Start"), Commit("5678def", "Go on")]
    assert commits_in("cat old.log", output) == []


def test_times_are_written_as_the_ledger_writes_them():
    assert time_of("1970-01-01T02:00:01.5+02:00") == time_of(1500) == "1970-01-01T00:00:01.500Z"
    assert time_of("2026-13-01T00:00:00.000Z") == time_of(1e300) == time_of(None) == ""
