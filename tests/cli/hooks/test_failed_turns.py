import pytest

from cli.hooks.dialects import failure_kind


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("rate_limit", True),
        ("billing_error", True),
        ({"name": "APIError", "data": {"statusCode": 429}}, True),
        ({"message": "You have no quota left"}, True),
        ("server_error", False),
        ({"message": "Request a4291 timed out"}, False),
        (None, False),
    ],
)
def test_a_limit_is_told_from_other_errors(error, expected):
    assert failure_kind(error) == ("limit" if expected else "error")


def test_a_limit_leaves_one_handoff_and_the_session_may_go_on(host_named, seams):
    claude = host_named("claude")
    claude.fire("stop")
    for path in ("src/cache.py", "src/later.py"):
        claude.fire("post-edit", path=path)
        assert claude.fire("failed") == {}
    (seam,) = seams()
    assert "usage limit" in seam and "src/cache.py" in seam and "the local day" in seam and "API Error" not in seam
    claude.fire("stop")
    claude.fire("end")
    (later,) = set(seams()) - {seam}
    assert "src/later.py" in later and "usage limit" not in later


def test_cursor_reports_a_failed_turn_at_its_stop(host_named, seams):
    cursor = host_named("cursor")
    cursor.fire("post-edit")
    assert cursor.fire("stop", status="error") == {}
    assert ["last turn failed" in seam for seam in seams()] == [True]
