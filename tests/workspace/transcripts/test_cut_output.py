import pytest

from handoff_ledger.evidence.secrets import mask
from handoff_ledger.transcripts.builder import TurnBuilder

LINE = "q7Zp2LmX9vRt4KbW8nYc3HdJ6sFg1AeU5oTi0MwQ"
KEY = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + f"{LINE}\n" * 50 + "-----END RSA PRIVATE" + " KEY-----\n"


@pytest.mark.parametrize("later_lines", [1, 300, 430, 500])
def test_no_part_of_a_private_key_outlasts_the_cut_and_the_mask(later_lines):
    turn = TurnBuilder()
    turn.command("call", "deploy")
    turn.result("call", 1, "earlier\n" * 500 + KEY + "log line\n" * later_lines)
    turn.close()
    kept = mask(turn.take()[0].steps[0].output)[0]
    assert LINE not in kept and kept.endswith("log line\n")
