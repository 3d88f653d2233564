import pytest


@pytest.fixture(params=["message", "brief", "seam"])
def warnings_for(request, claude, seam):
    def send(to):
        sent = seam(claude, to=to) if request.param == "seam" else getattr(claude, request.param)("Look", to=to)
        return [warning for warning in sent.warnings if "Nobody" in warning]

    return send


def test_writing_to_a_name_that_nobody_has_gets_a_warning_with_the_known_ones(warnings_for, codex):
    assert warnings_for("codx")
    codex.note("Started")
    (warning,) = warnings_for("gemini")
    assert warning.startswith("Nobody here is called gemini yet. Known names: ") and "codex" in warning


def test_an_agent_that_has_written_or_been_connected_is_known(warnings_for, operator, codex):
    codex.note("Started")
    operator.enrol("scout")
    for name in ("Codex", "scout", "claude", "operator", "anyone"):
        assert warnings_for(name) == []


def test_the_only_agent_may_write_to_a_usual_name_without_a_warning(warnings_for):
    assert warnings_for("codex") == []


def test_a_filter_on_a_name_that_nobody_has_says_so(claude, handoff_here):
    claude.note("Started")
    for command in (["log"], ["search", "started"]):
        assert "Known names: claude" in handoff_here(*command, "--by", "claud").stderr
    assert claude.name_warnings("machine") == claude.name_warnings("Claude") == []
