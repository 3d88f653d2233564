"""Claude Code's and Copilot CLI's samples are trimmed runs of the real hosts against the scripted model.

Cursor cannot be run that way, so its sample is written from the format that other readers describe.
"""

import json
import random
from hashlib import sha256
from pathlib import Path

import pytest

from cli.hooks.dialects import ONLY_REMINDER
from handoff_ledger.transcripts import lines
from handoff_ledger.transcripts.formats import open_transcripts
from handoff_ledger.transcripts.turns import MOST_STEPS, OUTPUT_KEPT, Command, Commit, Edit

DATA = Path(__file__).parents[2] / "data/transcripts"
CLAUDE, SUBAGENT = DATA / "claude-2.1.358.jsonl", DATA / "claude-2.1.358-subagent.jsonl"
COPILOT, CURSOR = DATA / "copilot-1.0.102.jsonl", DATA / "cursor-written.jsonl"
every_host = pytest.mark.parametrize("sample", [CLAUDE, COPILOT, CURSOR], ids=lambda path: path.stem)


def turns_of(path):
    [transcript] = open_transcripts(path)
    return list(transcript.turns())


def ran(turn):
    return [(step.line, step.exit) for step in turn.steps if isinstance(step, Command)]


def edited(turn):
    return [(step.path, step.added) for step in turn.steps if isinstance(step, Edit)]


def unplaced(turns):
    return [turn._replace(start=0, end=0) for turn in turns]


def user(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def agent(content, **more):
    return {"type": "assistant", "message": {"content": content}, **more}


def call(key, name, **given):
    return agent([{"type": "tool_use", "id": key, "name": name, "input": given}])


def result(key, content="", is_error=False, **details):
    block = {"type": "tool_result", "tool_use_id": key, "content": content, "is_error": is_error}
    return user([block], toolUseResult=details)


@pytest.fixture
def saved(tmp_path):
    def save(*records, name="full.jsonl"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(r if isinstance(r, bytes) else f"{json.dumps(r)}\n".encode() for r in records))
        return path

    return save


@every_host
def test_every_host_gives_the_same_story(sample):
    [transcript] = open_transcripts(sample)
    first, last = (turn for turn in transcript.turns() if turn.prompt)
    assert (transcript.host, transcript.skipped) == (sample.name.partition("-")[0], 0)
    assert (first.prompt, first.message) == ("Set the oven timer to 40 minutes.", "The timer is set.")
    assert edited(first) == [
        ("/srv/bakery/oven.py", ("timer = 40",)),
        ("/srv/bakery/notes.md", ("# Oven", "Runs hot.")),
    ]
    assert (first.failure, first.is_finished) == ("", True)
    assert (last.prompt, last.message) == ("Now lower the heat.", "Lowering it.")
    assert (last.failure, last.is_finished) == ("limit", False)


@pytest.mark.parametrize(("sample", "by_subagent"), [(CLAUDE, []), (COPILOT, [("ls", 0)])])
def test_failed_refused_and_background_commands_have_their_own_status(sample, by_subagent):
    first, *_ = turns = turns_of(sample)
    expected = [("sh check.sh", 3), ("rm notes.md", None), ("sleep 1; exit 4", 4), ("sleep 3", 0)]
    assert ran(first) == [*expected, ('git commit -am "Set the timer"', 0), *by_subagent]
    assert first.steps[2].output == "1 failed"
    assert [step.subject for step in first.steps if isinstance(step, Commit)] == ["Set the timer"]
    assert {(turn.folder, turn.branch) for turn in turns} == {("/srv/bakery", "main")}
    assert first.began < first.steps[2].began <= first.steps[2].ended < first.ended
    assert sum(turn.compacted for turn in turns) == 1


def test_cursor_does_not_say_how_a_command_ended():
    assert ran(turns_of(CURSOR)[0]) == [("sh check.sh", None)]


def test_a_subagents_file_belongs_to_the_session_and_has_no_prompt(saved):
    [parent], [child] = open_transcripts(CLAUDE), open_transcripts(SUBAGENT)
    assert (child.session, parent.subagent) == (parent.session, "")
    assert child.subagent
    assert child.identity != parent.identity
    [turn] = child.turns()
    assert (turn.prompt, ran(turn), turn.message) == ("", [("ls", 0)], "There are three files.")
    [child] = open_transcripts(saved(CURSOR.read_bytes(), name="s1/subagents/a1.jsonl"))
    assert (child.session, child.subagent, {turn.prompt for turn in child.turns()}) == ("s1", "a1", {""})


def test_an_inline_subagents_steps_count_and_its_words_do_not(saved):
    inner = [user("Look around"), call("1", "PowerShell", command="dir"), result("1"), agent("Found it")]
    [turn] = turns_of(saved(user("Fix it"), agent("Asking"), *({**record, "isSidechain": True} for record in inner)))
    assert (turn.prompt, ran(turn), turn.message, turn.is_finished) == ("Fix it", [("dir", 0)], "Asking", False)


def test_a_session_that_began_with_a_plan_is_not_taken_for_the_one_that_made_it(saved):
    earlier = user("[Request interrupted by user for tool use]", sessionId="earlier")
    [transcript] = open_transcripts(saved(earlier, user("Build it", sessionId="own"), agent("Built", sessionId="own")))
    assert (transcript.session, [turn.prompt for turn in transcript.turns()]) == ("own", ["Build it"])


@pytest.mark.parametrize(
    ("ending", "failure"),
    [
        ([user([{"type": "text", "text": "[Request interrupted by user]"}])], "interrupt"),
        ([agent("API Error: 529 Overloaded", isApiErrorMessage=True)], "error"),
        ([agent("Context limit reached", isApiErrorMessage=True)], "error"),
        ([agent("5-hour limit reached", isApiErrorMessage=True), user("<command-name>/usage</command-name>")], "limit"),
        ([agent("API Error: 429", isApiErrorMessage=True), agent("Trying")], ""),
        ([user(f"Stop hook feedback:\nRecord one. {ONLY_REMINDER}", isMeta=True), agent("Not yet")], ""),
    ],
)
def test_an_error_or_an_answer_to_our_reminder_is_not_the_last_message(saved, ending, failure):
    [turn] = turns_of(saved(user("Fix it"), agent("Trying"), *ending))
    assert (turn.message, turn.failure) == ("Trying", failure)


def test_a_prompt_typed_while_the_agent_works_begins_a_turn(saved):
    queued = {"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "Stop"}}
    assert [turn.prompt for turn in turns_of(saved(user("Fix it"), agent("On it"), queued))] == ["Fix it", "Stop"]


def test_steps_keep_the_order_of_their_calls_and_an_unanswered_edit_is_none(saved):
    calls = [call("1", "Write", file_path="a"), call("2", "Bash", command="make"), call("3", "Write", file_path="b")]
    [turn] = turns_of(saved(*calls, result("2"), result("1")))
    assert [step[0] for step in turn.steps] == ["a", "make"]


def test_a_background_command_has_no_status_until_one_is_reported(saved):
    begun = [call("1", "Bash", command="make"), result("1", "Command running in background with ID: b7. Output")]
    report = [call("2", "TaskOutput"), result("2", task={"task_id": "b7", "exitCode": 2, "output": "no rule"})]
    assert ran(turns_of(saved(*begun))[0]) == [("make", None)]
    assert turns_of(saved(*begun, *report))[0].steps == (Command("make", 2, "no rule"),)


@pytest.mark.parametrize("gap", ["\n", " "])
def test_long_text_is_never_cut_inside_a_word(saved, gap):
    words = f"abcdefghijklmnopqrstuvw{gap}" * 3000
    [turn] = turns_of(saved(user(words), call("1", "Bash", command="make"), result("1", words)))
    assert OUTPUT_KEPT - 30 < len(turn.steps[0].output) <= OUTPUT_KEPT
    assert len(turn.prompt) < len(words) - 1
    assert {*turn.prompt.split(), *turn.steps[0].output.split()} == {"abcdefghijklmnopqrstuvw"}


@pytest.mark.parametrize(("count", "content"), [(MOST_STEPS + 1, "x"), (3, "x" * 1_000_000)], ids=["many", "large"])
def test_a_long_turn_comes_in_pieces_that_can_be_read_again(saved, count, content):
    steps = [call("1", "Write", file_path="a", content=content), result("1")] * count
    [transcript] = open_transcripts(saved(user("Write them"), *steps))
    first, second = transcript.turns()
    assert (first.prompt, second.prompt, len(first.steps) + len(second.steps)) == ("Write them", "", count)
    assert list(transcript.turns(second.start)) == [second]


@every_host
def test_reading_from_a_turns_start_gives_the_same_turns(sample):
    [transcript] = open_transcripts(sample)
    turns = list(transcript.turns())
    for number, turn in enumerate(turns):
        assert list(transcript.turns(turn.start)) == turns[number:]
        assert transcript.digest(turn.start, turn.end) == sha256(sample.read_bytes()[turn.start : turn.end]).hexdigest()


@every_host
def test_a_torn_last_line_is_left_for_later(sample, saved):
    data, whole = sample.read_bytes(), turns_of(sample)
    for cut in random.Random(1).sample(range(whole[0].end // 2, len(data) - 1), 25):
        [transcript] = open_transcripts(saved(data[:cut]))
        *over, _ = transcript.turns()
        assert (over, transcript.skipped) == (whole[: len(over)], 0)
        assert transcript.position == (cut if data[cut] == 10 else data.rfind(b"\n", 0, cut) + 1)


@every_host
def test_a_byte_order_mark_and_crlf_change_nothing(sample, saved):
    [transcript] = open_transcripts(saved(b"\xef\xbb\xbf", sample.read_bytes().replace(b"\n", b"\r\n\r\n")))
    assert (unplaced(transcript.turns()), transcript.skipped) == (unplaced(turns_of(sample)), 0)


@every_host
def test_unknown_damaged_and_overlong_lines_are_counted(sample, saved, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 5000)
    first, _, rest = sample.read_bytes().partition(b"\n")
    odd = [{"type": "novel"}, b'{"type": \n', [1], b"[" * 4000 + b"\n", user("x" * 200_000)]
    [transcript] = open_transcripts(saved(first + b"\n", *odd, rest))
    assert (unplaced(transcript.turns()), transcript.skipped) == (unplaced(turns_of(sample)), len(odd))


def test_half_an_emoji_costs_one_character(saved):
    assert turns_of(saved(user("Fix \ud83d it")))[0].prompt == "Fix ? it"


@every_host
def test_fields_of_any_type_give_turns_of_the_right_types(sample, saved):
    chance = random.Random(1)

    def spoiled(value):
        if chance.random() < 0.08:
            return chance.choice([None, True, 7, 1e300, "", "x", [], [None], [{}], {}, {"text": 1}])
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()}
        return [*map(spoiled, value)] if isinstance(value, list) else value

    records = [json.loads(line) for line in sample.read_bytes().splitlines()]
    found = [turn for _ in range(40) for t in open_transcripts(saved(*map(spoiled, records))) for turn in t.turns()]
    steps = [step for turn in found for step in turn.steps]
    texts = [text for t in found for text in (t.prompt, t.message, t.began, t.ended, t.folder, t.branch)]
    texts += [step[0] for step in steps] + [line for step in steps if isinstance(step, Edit) for line in step.added]
    assert {type(text) for text in texts} == {str}
    assert {type(step.exit) for step in steps if isinstance(step, Command)} <= {int, type(None)}


@pytest.mark.parametrize("start", [b"", b"# Handoff\n\n```json\n"])
def test_other_files_are_not_transcripts_even_if_they_quote_one(saved, start):
    assert open_transcripts(saved(start, user("Fix it") if start else {"type": "user", "name": "ada"})) == []
