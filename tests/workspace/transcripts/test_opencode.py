import sqlite3
from contextlib import closing

import pytest

from handoff_ledger.transcripts.formats import open_transcripts
from tests.workspace.transcripts.opencode_database import EXPORT, exported, store


@pytest.fixture
def stored(tmp_path):
    return lambda messages: open_transcripts(store(tmp_path / "a #1" / "opencode.db", messages))[0]


def running():
    """The sample's first two messages, as they were while the command ran."""
    prompt, answer = exported()[:2]
    del answer["info"]["time"]["completed"], answer["info"]["finish"]
    state = answer["parts"][0]["state"]
    answer["parts"][0]["state"] = {"status": "running", "input": state["input"], "metadata": {"output": "1"}}
    return [prompt, answer]


def test_a_real_export_gives_its_prompts_steps_and_compaction():
    [transcript] = open_transcripts(EXPORT)
    work, compacted, cut_off = transcript.turns()
    assert (transcript.host, work.prompt, work.folder) == (
        "opencode",
        "Move baking to the late shift.",
        "/srv/bakery",
    )
    assert [step[:2] for step in work.steps] == [
        ("echo 1 failed; exit 3", 3),
        ("/srv/bakery/rota.txt", ("late: baking",)),
        ("/srv/bakery/menu.txt", ("rye", "spelt")),
        ("git add -A && git commit -m 'Move baking'", 0),
        ("58b9659", "Move baking"),
    ]
    assert (compacted.compacted, compacted.message) == (True, "The oven timer is written down.")
    assert (work.is_finished, cut_off.is_finished, cut_off.message) == (True, False, "Half done.")


def test_the_database_agrees_with_the_export_from_any_turn(stored):
    export, database = open_transcripts(EXPORT)[0], stored(exported())
    before, turns = database.path.read_bytes(), [*export.turns()]
    for number, turn in enumerate(turns):
        assert [*database.turns(turn.start)] == turns[number:]
        assert database.digest(turn.start, turn.end) == export.digest(turn.start, turn.end)
    assert database.path.read_bytes() == before


def test_a_turn_grows_when_its_command_ends_and_its_digest_holds(stored):
    transcript = stored(running())
    [early] = transcript.turns()
    digest = transcript.digest(0, early.end)
    later = exported()
    later[0]["info"]["summary"] = {"diffs": []}
    later[0]["parts"].append({"id": "z", "type": "text", "synthetic": True, "text": "A reminder of the host"})
    [late] = stored(later[:2]).turns(early.start)
    assert (early.steps[0].exit, late.steps[0].exit, late.end > early.end) == (None, 3, True)
    assert stored(later).digest(0, early.end) == digest


def test_a_changed_status_changes_the_digest(stored):
    messages = exported()
    *_, last = stored(messages).turns()
    digest = stored(messages).digest(0, last.end)
    messages[1]["parts"][0]["state"]["metadata"]["exit"] = 0
    assert stored(messages).digest(0, last.end) != digest


def test_a_queued_prompt_waits_for_the_answer_before_it(stored):
    queued = [message for message in exported() if message["info"]["role"] == "user"][1]
    assert len([*stored([*running(), queued]).turns()]) == 1
    assert len([*stored([*exported()[:2], queued]).turns()]) == 2


def test_a_turn_after_an_undo_is_past_the_turns_that_were_deleted(stored):
    messages = exported()
    [undone] = stored(messages[:5]).turns()
    [new] = stored(messages[-3:]).turns(undone.start)
    assert (new.prompt, new.end > undone.end) == ("Print the menu.", True)


@pytest.mark.parametrize(
    ("error", "failure"),
    [({"name": "MessageAbortedError"}, "interrupt"), ({"name": "APIError", "data": {"statusCode": 429}}, "limit")],
)
def test_an_error_says_why_the_turn_stopped(stored, error, failure):
    messages = exported()
    messages[-1]["info"]["error"] = error
    assert [turn.failure for turn in stored(messages).turns()] == ["", "", failure]


def test_another_programs_database_is_no_transcript(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE session (token)")
    assert open_transcripts(tmp_path / "other.db") == []


def test_an_export_among_other_text_is_not_taken_for_an_empty_session(tmp_path):
    (file := tmp_path / "log").write_text("Exporting\n" + EXPORT.read_text().replace("\n", "") + "\n")
    assert open_transcripts(file) == []
