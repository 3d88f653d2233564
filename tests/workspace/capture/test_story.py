import shutil

import pytest

from handoff_ledger import NotFound, Refused
from handoff_ledger.transcripts.turns import Command, Commit, Edit, Turn
from tests.workspace.capture.told import capture

KEY = "codex/3fa91c02-77aa"
FIRST = Turn(
    0,
    10,
    "Fix the wombat cache",
    (Edit("src/cache.py", ("size = 2",)), Command("pytest -k quokka", 1, "1 failed"), Commit("abc1234", "Resize")),
    "All tests pass.",
    began="2026-03-02T08:00:00.000Z",
    ended="2026-03-02T08:05:00.000Z",
    compacted=True,
)
LAST = Turn(
    10,
    20,
    "Go on\x1b[2J\n  warning    none",
    began="2026-03-02T10:00:00.000Z",
    ended="2026-03-02T10:00:09.000Z",
    failure="limit",
)


def test_a_story_has_what_was_observed_among_what_was_recorded(operator, agent):
    claim = agent(*KEY.split("/")).claim("The cache is per process")
    first = capture(operator, KEY, FIRST, LAST)[0].short_id
    assert operator.show(KEY).text.splitlines() == [
        f"Session {KEY}, 2026-03-02 08:00 to 2026-03-02 10:00, observed in its host's transcript",
        "  goal       Fix the wombat cache",
        "  warning    A message says tests pass, but `pytest -k quokka` failed",
        "  in all     2 prompts, 1 command (1 failed), 1 file changed",
        "  stopped    Its last turn hit a usage limit.",
        "",
        f"03-02 08:00 {first} asked (the goal)",
        "  ran        1 command (1 failed); last failure: pytest -k quokka (exit 1)",
        "  changed    src/cache.py",
        "  committed  abc1234 Resize",
        "  then       context compacted",
        f"03-02 09:00 codex recorded claim {claim.short_id} [reported]: The cache is per process",
        f'03-02 10:00 {first} asked "Go on\\x1b[2J warning none"',
        "  then       hit a usage limit",
    ]


def test_a_true_message_is_shown_with_the_run_that_bears_it_out(operator):
    capture(operator, KEY, FIRST._replace(steps=(Command("pytest", 1), Command("pytest -x", 0))))
    assert "  message    says tests pass; `pytest -x` passed" in operator.show(KEY).text


def test_a_long_session_fits_a_screen(operator):
    capture(operator, KEY, *(FIRST._replace(start=n, end=n + 1, prompt=f"Step {n} " * 200) for n in range(60)))
    shown = operator.show(KEY)
    assert len(shown.text.splitlines()) < 45 and "54 more" in shown.text and len(shown["turns"]) == 60


def test_a_session_is_named_by_its_id_or_a_unique_start(operator):
    capture(operator, KEY, FIRST)
    capture(operator, "claude/3fa9ffff", FIRST)
    assert {operator.show(name)["key"] for name in ("3fa91c02-77aa", "3fa91c", "codex/3fa9")} == {KEY}
    with pytest.raises(Refused, match="could be any of"):
        operator.show("3fa9")
    with pytest.raises(NotFound):
        operator.show("codex/ffff")


def test_a_capture_reads_as_the_machines_observation(operator):
    (recorded,) = capture(operator, KEY, FIRST)
    logged = operator.log(limit=1)[0]
    assert logged["author"] == "machine"
    assert logged["summary"] == f"observed {KEY}: 1 turn, 1 command (1 failed), changed src/cache.py"
    text = operator.show(recorded).text
    assert "observed by the machine" in text and "pytest -k quokka (exit 1)" in text


def test_session_list_names_a_few_captured_sessions_and_keeps_its_json(operator, handoff):
    for day in (3, 1, 5, 2, 4):
        capture(operator, f"codex/day{day}", FIRST._replace(ended=f"2026-03-0{day}T09:00:00.000Z"))
    assert [line.split()[0] for line in handoff("session", "list").stdout.splitlines()[3:]] == [
        f"codex/day{day}" for day in (5, 4, 3)
    ]
    assert operator.sessions(include_ended=True) == [] and len(operator.observed_sessions()) == 5


def test_search_finds_captured_text_after_the_agents_own_entries(operator, claude):
    claim = claude.claim("The wombat sleeps")
    for number in range(8):
        capture(operator, f"codex/s{number}", FIRST, Turn(10, 20, steps=(Command("handoff search numbat", 0),)))
    hits = operator.search("wombats")
    assert [hit["state"] for hit in hits] == ["reported"] + ["observed"] * 5
    assert hits[0]["id"] == claim.id and operator.show(hits[1]["observed"])["goal"] == FIRST.prompt
    assert len(operator.search("quokka", type="capture")) == 8
    assert len(operator.search("quok", by="codex", limit=2)) == 2
    assert operator.search("quokka", by="claude") == operator.search("quokka", since="2026-03-03") == []
    assert operator.search("quokka", at=claim) == operator.search("numbat") == []


def test_searching_leaves_no_private_text_in_the_project(operator, root):
    capture(operator, KEY, FIRST)
    assert operator.search("quokka")
    assert [file for file in root.rglob("*") if file.is_file() and b"quokka" in file.read_bytes()] == []


def test_redacted_text_is_not_found_and_is_said_to_be_redacted(operator):
    (redacted,) = capture(operator, "claude/other", FIRST._replace(prompt="Feed the numbat", steps=(), message=""))
    assert operator.search("numbat")
    operator.redact(redacted, why="Private")
    assert operator.search("numbat") == []
    assert "redacted" in operator.show("claude/other").text and "redacted" in operator.show(redacted).text


def test_text_that_is_on_another_machine_is_said_to_be(operator):
    capture(operator, KEY, FIRST)
    shutil.rmtree(operator.home.captured_folder(operator._ledger_id()))
    text = operator.show(KEY).text
    assert "not on this machine" in text and "src/cache.py" in text and "wombat" not in text
    assert len(operator.observed_sessions()) == 1
