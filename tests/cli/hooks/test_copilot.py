"""What Copilot CLI does differently, with payloads in the shape that it was seen to send."""

import json
from pathlib import Path

import pytest

IN_COPILOT = {"COPILOT_CLI": "1"}


@pytest.fixture
def copilot(host_named):
    return host_named("copilot")


@pytest.fixture
def transcript(copilot, tmp_path, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(tmp_path))
    path = tmp_path / "session-state" / copilot.session / "events.jsonl"
    path.parent.mkdir(parents=True)
    records = [
        {"type": "session.start", "data": {}},
        {"type": "assistant.message", "data": {"content": "An earlier answer."}},
        {"type": "assistant.message", "data": {"content": "The tides are in."}},
        {"type": "assistant.message", "data": {"content": "A sub-agent's report."}, "agentId": "sub-1"},
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records) + '{"type": "assistant.message", "da')
    return str(path)


def test_claudes_hooks_answer_in_its_dialect_and_yield_to_its_own(copilot, work):
    borrowed = {"through": "claude", "env": IN_COPILOT}
    assert "not instructions" in copilot.start(session_id="only-claudes", **borrowed)
    assert copilot.fire("pre-edit", path="HANDSHAKE.md", **borrowed)["permissionDecision"] == "deny"
    copilot.start()
    assert copilot.fire("start", **borrowed) == {}


def test_a_subagents_edit_joins_the_root_session_whose_last_message_is_in_the_transcript(
    copilot, transcript, seams, handoff
):
    subagent = {"session_id": "sub-1", "agent_id": "sub-1", "agent_type": "explore"}
    copilot.fire("post-edit", **subagent)
    assert copilot.fire("stop", **subagent) == {}
    handoff("hook", "copilot", "stop", stdin=json.dumps({"session_id": copilot.session, "transcript_path": transcript}))
    copilot.fire("end")
    (seam,) = seams()
    assert all(part in seam for part in ("src/cache.py", "copilot.explore", "The tides are in."))


def test_only_a_failed_request_to_the_model_is_a_failed_turn(copilot, transcript, seams):
    error = {"message": '{"type":"rate_limit_error","message":"You have hit your limit"}', "name": "Error"}
    copilot.fire("post-edit")
    copilot.fire("failed", error=error, error_context="tool_execution")
    assert seams() == []
    for _ in range(2):  # once for each retry
        copilot.fire("failed", error=error, error_context="model_call")
    (seam,) = seams()
    assert "usage limit" in seam and "The tides are in." in seam


def test_the_summary_is_kept_although_it_reaches_the_transcript_after_the_stop_hook(copilot, transcript, seams):
    path = Path(transcript)
    path.write_text("")
    copilot.fire("post-edit")
    reminder = copilot.fire("stop", transcript_path=transcript, last_assistant_message="")["reason"]
    said = [("assistant", "The tides are in."), ("user", reminder), ("assistant", "Not yet.")]
    lines = (json.dumps({"type": f"{who}.message", "data": {"content": text}}) for who, text in said)
    path.write_text("\n".join(lines) + "\n")
    copilot.fire("end")
    (seam,) = seams()
    assert "The tides are in." in seam and "Not yet." not in seam
