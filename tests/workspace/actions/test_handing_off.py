import re

import pytest
import yaml

from handoff_ledger import Refused


@pytest.mark.parametrize("field", ["goal", "stopped", "next"])
def test_a_seam_has_a_goal_a_current_seam_and_a_next_step(claude, seam, field):
    with pytest.raises(Refused, match=field):
        seam(claude, **{field: " "})


def test_a_next_step_has_one_owner(claude, codex, seam, take, handoffs):
    offered = seam(claude, to="anyone")
    take(codex, offered)
    assert re.findall("owner:: (.*)", handoffs(f"*_{offered.id[:8]}_*")) == ["codex"]


@pytest.mark.parametrize(
    ("step", "warned"),
    [("Carry on with it", True), ("Edit warmup.py", False), ("run pytest", False), ("Fix the KeyError", False)],
)
def test_a_next_step_that_names_no_file_command_or_error_is_recorded_with_a_warning(claude, seam, step, warned):
    recorded = seam(claude, next=step)
    assert claude.show(recorded)["next"] == step
    assert any("names no file" in warning for warning in recorded.warnings) == warned


def test_status_is_streaming_then_pending_ack_once_offered_then_complete(claude, codex, seam, take):
    assert claude.show(seam(claude))["status"] == "streaming"
    offered = seam(claude, to="codex")
    take(codex, offered)
    assert claude.show(offered)["status"] == "pending-ack"
    claude.complete(offered)
    assert claude.show(offered)["status"] == "complete"


def test_the_receiver_answers_with_an_ack_block(claude, codex, seam, take, handoffs):
    take(codex, seam(claude, to="codex"))
    block = handoffs("*fix-the-cache.md").split("## ACK: Handoff Received\n")[1]
    fields = dict(re.findall(r"^(\w+):: (.*?) *$", block, re.M))
    assert fields.pop("timestamp").startswith("2026-03-02T09:")
    assert fields == {"received_by": "codex", "context_confirmed": "yes - Reads work", "first_action": "Open warmup.py"}


def test_only_after_an_ack_may_the_sender_or_the_operator_complete(operator, claude, codex, seam, take):
    offered = seam(claude, to="codex")
    for work in (claude, operator):
        with pytest.raises(Refused, match="not been acknowledged"):
            work.complete(offered)
    take(codex, offered)
    with pytest.raises(Refused, match="belongs to claude"):
        codex.complete(offered)
    operator.complete(offered)
    with pytest.raises(Refused, match="is complete"):
        claude.retract(offered)


def test_nobody_acknowledges_their_own_sessions_handoff(claude, seam, take):
    offered = seam(claude, to="anyone")
    with pytest.raises(Refused, match="own session"):
        take(claude, offered)
    claude.start_session()
    take(claude, offered)
    assert claude.show(offered)["taker"] == "claude"


def test_a_no_leaves_the_handoff_pending_and_tells_the_sender(claude, codex, seam, take):
    offered = seam(claude, to="codex")
    codex.ack(offered, understood="The branch is not pushed", no=True)
    with pytest.raises(Refused, match="not been acknowledged"):
        claude.complete(offered)
    assert "codex could not take your handoff" in claude.resume().text
    take(codex, offered)
    assert claude.status()["unacknowledged"] == 0


def test_of_two_takers_the_second_is_told_who_has_it(claude, codex, agent, seam, take):
    offered = seam(claude, to="anyone")
    take(codex, offered)
    with pytest.raises(Refused, match="codex has already taken"):
        take(agent("gemini"), offered)


def test_a_handoff_for_one_agent_is_not_anothers_to_take(claude, agent, seam, take):
    with pytest.raises(Refused, match="is for codex"):
        take(agent("gemini"), seam(claude, to="Codex"))


def test_each_seam_is_a_file_with_invoked_by_and_worked_by(root, claude, seam):
    recorded = seam(claude, worked_by=["Explorer-1", "claude"])
    file = root / f".handoff/handoffs/2026-03-02_09-00_{recorded.id[:8]}_fix-the-cache.md"
    front = yaml.safe_load(file.read_text("utf-8").split("---\n")[1])
    assert (front["invoked_by"], front["worked_by"]) == ("claude", ["claude", "explorer-1"])


def test_the_index_has_a_line_for_each_seam_with_its_status(claude, codex, seam, take, handoffs):
    made = [seam(claude, to="codex") for _ in range(4)]
    for taken in made[1:3]:
        take(codex, taken)
    claude.complete(made[2])
    claude.retract(made[3])
    pattern = r"^- 2026-03-02 09:\d\d \| (\w{8}) \| Fix the cache.* \| (\w+)$"
    statuses = ["ACTIVE", "RESUMED", "CLOSED", "ABANDONED"]
    assert re.findall(pattern, handoffs("INDEX.md"), re.M) == [
        (s.id[:8], t) for s, t in zip(made, statuses, strict=True)
    ]
    claude.rollup()
    assert {status for _, status in re.findall(pattern, handoffs("INDEX.md"), re.M)} == {"ROLLED_UP"}
