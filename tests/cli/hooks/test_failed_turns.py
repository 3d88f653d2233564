import json
import re

import pytest

from cli.hooks import transcripts
from cli.hooks.journal import Journal
from cli.hooks.unhanded import other_sessions
from handoff_ledger.display import count_tokens
from handoff_ledger.transcripts.builder import failure_of


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("rate_limit", True),
        ("billing_error", True),
        ({"name": "APIError", "data": {"statusCode": 429}}, True),
        ({"message": "You have no quota left"}, True),
        ("You have hit your weekly limit", True),
        ({"error": {"type": "too_many_requests"}}, True),
        ({"name": "TooManyRequestsError"}, True),
        ("HTTP_429", True),
        ("server_error", False),
        ({"message": "Request a4291 timed out"}, False),
        (None, False),
    ],
)
def test_a_limit_is_told_from_other_errors(error, expected):
    assert failure_of(error) == ("limit" if expected else "error")


def test_a_limit_leaves_one_handoff_and_the_session_may_go_on(host_named, seams, handoff_here):
    claude = host_named("claude")
    claude.fire("stop")
    for path in ("src/cache.py", "src/later.py"):
        claude.fire("post-edit", path=path)
        assert claude.fire("failed") == {}
    (seam,) = seams()
    assert "usage limit" in seam and "src/cache.py" in seam and "the local day" in seam and "API Error" not in seam
    claude.fire("stop")
    told = handoff_here("resume", "--as", "codex").stdout.partition("Other sessions")[2]
    assert "src/later.py" in told and "usage limit" not in told
    claude.fire("end")
    found = sorted(("src/later.py" in text, "usage limit" in text) for text in seams())
    assert found == [(False, True), (True, False)]


def test_cursor_reports_a_failed_turn_at_its_stop(host_named, seams):
    cursor = host_named("cursor")
    cursor.fire("post-edit")
    assert cursor.fire("stop", status="error") == {}
    assert ["did not finish" in seam for seam in seams()] == [True]


SAID = "The key is half changed."
CODEX_LIMIT = {"type": "task_complete", "error": {"codex_error_info": "usage_limit_exceeded"}}
HEADERS = {
    "claude": [],
    "codex": {"type": "session_meta", "payload": {}},
    "copilot": {"type": "session.start", "data": {}},
}
AT_A_LIMIT = {
    "claude": [
        {"type": "user", "message": {"content": "Change the key"}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": SAID}]}},
        {"type": "assistant", "isSidechain": True, "message": {"content": [{"type": "text", "text": "A sub-agent"}]}},
        {"type": "assistant", "isApiErrorMessage": True, "error": "rate_limit", "message": {"content": []}},
        {"type": "user", "message": {"content": "<command-name>/usage</command-name>"}},
    ],
    "codex": [
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Change the key"}},
        {"type": "event_msg", "payload": {"type": "agent_message", "message": SAID}},
        {"type": "response_item", "payload": {"type": "custom_tool_call"}},
        {"type": "event_msg", "payload": CODEX_LIMIT},
        {"type": "event_msg", "payload": {"type": "task_started"}},
        {"type": "event_msg", "payload": CODEX_LIMIT},
    ],
    "copilot": [
        {"type": "assistant.message", "data": {"content": SAID}},
        {"type": "session.error", "data": {"errorType": "quota"}},
    ],
}


@pytest.fixture
def transcript(tmp_path):
    def write(records):
        (file := tmp_path / "rollout-1.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in records) + '{"torn')
        return str(file)

    return write


@pytest.mark.parametrize("name", AT_A_LIMIT)
def test_a_transcript_shows_a_limit_until_the_session_goes_on(name, transcript):
    path = transcript([HEADERS[name], *AT_A_LIMIT[name]])
    assert (transcripts.failure(path), transcripts.last_words(path, in_last_turn=True)) == ("limit", SAID)
    assert transcripts.failure(transcript([HEADERS[name], *AT_A_LIMIT[name], AT_A_LIMIT[name][0]])) == ""


def test_a_limit_that_ran_no_hook_is_told_by_resume_and_by_a_start(host_named, transcript, handoff, work, seams):
    work.seam(goal="g", stopped="s", next="Switch the key", to="anyone")
    host_named("codex").fire("post-edit", transcript_path=transcript([HEADERS["codex"], *AT_A_LIMIT["codex"]]))
    by_command = handoff("resume", "--as", "gemini").stdout
    assert "still open" in by_command and not seams()
    for told in (by_command, *(host_named(name).start(session_id=name) for name in ("claude", "gemini"))):
        assert (told.count("hit a usage limit"), told.count(SAID)) == (1, 1) and "src/cache.py" in told
    assert len(seams()) == 1
    work.seam(goal="g", stopped="s", next="Ship it")
    assert "usage limit" not in work.resume().text


@pytest.mark.parametrize("event", ["stop", "end"])
def test_geminis_transcript_shows_an_unfinished_turn_which_gets_no_reminder(event, host_named, transcript, seams):
    gemini = host_named("gemini")
    path = transcript([{"sessionId": gemini.session}, {"type": "user", "content": [{"functionResponse": {}}]}])
    gemini.fire("post-edit", transcript_path=path)
    assert gemini.fire(event, session_id="after-a-fallback", transcript_path=path) == {}
    assert ["did not finish" in seam and "src/cache.py" in seam for seam in seams()] == [True]


def test_resume_tells_of_others_unhanded_work_with_secrets_masked_and_within_its_budget(work):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF1hJ3"
    for number in range(9):
        journal = Journal(str(work.layout.local), "claude", f"window{number}")
        journal.add("session", f"claude/window{number}")
        journal.keep_message(f"I used {token}. " + "More words. " * 500)
        for file in range(30 * bool(number)):
            journal.add_edit(str(work.root), f"src/module{file}.py")
    with work.acting_as("claude", "window1") as reader:
        others = other_sessions(reader)
        texts = {budget: reader.resume(budget=budget, others=others).text for budget in (100, 600, 2000, 4000)}
    assert all(count_tokens(text) <= budget and token not in text for budget, text in texts.items())
    assert texts[2000].count("I used") == 3 and "(+4 more: handoff resume --budget 4000)" in texts[2000]
    assert set(re.findall(r"claude/window(\d)", texts[4000])) == set("2345678")
