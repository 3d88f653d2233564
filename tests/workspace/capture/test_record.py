from handoff_ledger.transcripts.turns import Command, Edit, Turn
from projections.documents.footer import UNREADABLE, read_footer, seal
from projections.views.captures import Observed
from tests.workspace.capture.told import capture

FIRST = Turn(0, 10, "Fix the cache", (Edit("src/cache.py", ("size = 2",)), Command("pytest", 1, "1 failed")))


def observed(work, key):
    with work._reading() as view:
        session = Observed(view.state, key, work._texts(view.state))
        return [
            (turn.text.optional("prompt"), turn.facts.number("commands")) for turn in session.turns
        ], session.files()


def test_a_turn_is_captured_once_and_again_only_when_it_has_grown(operator):
    assert len(capture(operator, "codex/s1", FIRST)) == 1
    assert capture(operator, "codex/s1", FIRST) == []
    grown = FIRST._replace(end=20, steps=(*FIRST.steps, Command("pytest", 0)))
    assert len(capture(operator, "codex/s1", grown, Turn(20, 30, "Thanks"))) == 1
    assert observed(operator, "codex/s1") == ([("Fix the cache", 2), ("Thanks", 0)], ["src/cache.py"])
    assert operator.verify().intact


def test_a_capture_opens_no_session_and_changes_no_document(operator, root):
    before = (root / "HANDSHAKE.md").read_bytes()
    capture(operator, "codex/s1", FIRST)
    assert (root / "HANDSHAKE.md").read_bytes() == before
    assert operator.sessions() == []


def test_output_is_kept_only_of_a_check_or_a_failure(operator):
    ran = Command("cat notes", 0, "private"), Command("pytest", 0, "3 passed"), Command("cat gone", 1, "No such file")
    capture(operator, "codex/s1", Turn(0, 10, "Look", (Edit("a.py"), *ran)))
    with operator._reading() as view:
        (turn,) = Observed(view.state, "codex/s1", operator._texts(view.state)).turns
        assert [one.optional("output") for one in turn.text.parts("commands")] == ["", "3 passed", "No such file"]


def test_a_limited_reading_takes_few_large_captures(operator):
    edits = tuple(Edit(f"{name}.py", tuple(map(str, range(2000)))) for name in range(10))
    made = capture(operator, "codex/s1", *(Turn(start, start + 1, "Go", edits) for start in range(5)))
    with operator._reading() as view:
        read = [Observed(view.state, "codex/s1", None, last=last).captures for last in (None, 200, 1)]
    assert [[one.id for one in each] for each in read] == [[one.id for one in made[at:]] for at in (0, 2, 4)]


def test_a_handshake_from_the_release_before_captures_is_no_outside_edit(operator, root, monkeypatch):
    with monkeypatch.context() as release:
        release.setattr("handoff_ledger.files.render_state.RENDERER", 1)
        operator.render()
        (made,) = capture(operator, "codex/s1", FIRST)
    data = (file := root / "HANDSHAKE.md").read_bytes()
    text = data.decode().rpartition("<!--")[0]
    for added, exit_code in (("The cache is fine", 4), (f"Not shown: 1 event {UNREADABLE}.", 0)):
        file.write_bytes(seal(f"{text}{added}\n", file.name, read_footer(data).ledger, [made.id[:16]], 1))
        assert operator.verify().exit_code == exit_code
