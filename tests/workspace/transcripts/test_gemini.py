import json
from hashlib import sha256
from pathlib import Path

import pytest

from handoff_ledger.transcripts.formats import open_transcripts
from handoff_ledger.transcripts.messages import LARGEST_DOCUMENT
from handoff_ledger.transcripts.turns import Command, Edit
from ledger.errors import TooLarge

SAMPLES = Path(__file__).parents[2] / "data/transcripts"
HEADER, *RECORDS = map(json.loads, (SAMPLES / "gemini-0.72.0.jsonl").read_text().splitlines())
MESSAGES = [*{record["id"]: record for record in RECORDS if "id" in record}.values()]


def as_lines(file, *records):
    file.write_text("".join(json.dumps(record) + "\n" for record in (HEADER, *records)))
    return open_transcripts(file)[0]


def as_document(file, messages, indent=2, **header):
    file.write_text(json.dumps(HEADER | header | {"messages": messages}, indent=indent))
    return open_transcripts(file)[0]


def story(transcript):
    return [turn._replace(start=0, end=0, folder="") for turn in transcript.turns()]


def test_a_real_session_gives_each_step_once_though_its_message_is_repeated():
    [transcript] = open_transcripts(SAMPLES / "gemini-0.72.0.jsonl")
    work, _, cut_off = transcript.turns()
    assert (transcript.host, transcript.skipped, work.prompt) == ("gemini", 0, "Move baking to the late shift.")
    assert [step[:2] for step in work.steps] == [
        ("echo 1 failed; exit 3", 3),
        ("/srv/bakery/rota.txt", ("late: baking",)),
        ("/srv/bakery/menu.txt", ("rye", "spelt")),
        ("git add -A && git commit -m 'Move baking'", 0),
        ("1cdbb65", "Move baking"),
    ]
    assert work.steps[0].output == "1 failed"
    assert work.steps[0].began < work.steps[0].ended
    assert (work.is_finished, cut_off.is_finished, cut_off.message) == (True, False, "Half done.")


def test_what_a_compaction_copies_is_not_read_again():
    turns = [*open_transcripts(SAMPLES / "gemini-0.72.0-compacted.jsonl")[0].turns()]
    told = [(turn.prompt, len(turn.steps), turn.compacted) for turn in turns]
    assert told == [("Count the loaves.", 1, False), ("Count the buns.", 1, True), ("Count the rolls.", 1, False)]


def test_rewinding_does_not_undo_what_ran(tmp_path):
    before = story(as_lines(tmp_path / "a", *RECORDS))
    changes = {"$rewindTo": MESSAGES[1]["id"]}, {"$set": {"messages": MESSAGES[:3]}}
    assert story(as_lines(tmp_path / "a", *RECORDS, *changes)) == before


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Output: Exit Code: 9\nProcess Group PGID: 5", (0, "Exit Code: 9")),
        ("Command: make\nOutput: burnt\nError: (none)\nExit Code: 2\nSignal: 0\nProcess Group PGID: 5", (2, "burnt")),
        ("Output: (empty)\nSignal: 9\nProcess Group PGID: 5", (None, "")),
        ("Command moved to background (PID: 5).", (None, "Command moved to background (PID: 5).")),
    ],
)
def test_a_status_is_read_from_the_last_lines_alone(tmp_path, output, expected):
    call = {"id": "c", "name": "run_shell_command", "args": {"command": "make"}, "status": "success"}
    call["result"] = [{"functionResponse": {"id": "c", "response": {"output": output}}}]
    [turn] = as_lines(tmp_path / "a", {"id": "m", "type": "gemini", "content": "", "toolCalls": [call]}).turns()
    assert [step[1:3] for step in turn.steps if isinstance(step, Command)] == [expected]


@pytest.mark.parametrize(
    ("kind", "words", "failure"),
    [("error", "[API Error: quota]", "limit"), ("error", "400", "error"), ("info", "Request cancelled.", "interrupt")],
)
def test_a_notice_says_why_the_turn_stopped(tmp_path, kind, words, failure):
    *_, last = as_lines(tmp_path / "a", *RECORDS, {"id": "n", "type": kind, "content": words}).turns()
    assert (last.failure, last.message) == (failure, "Half done.")


@pytest.mark.parametrize("indent", [2, None])
def test_a_document_tells_the_same_story_as_lines(tmp_path, indent):
    hashed = sha256(b"/srv/bakery").hexdigest()
    document = as_document(tmp_path / "full.jsonl", MESSAGES, indent, projectHash=hashed)
    assert story(document) == story(open_transcripts(SAMPLES / "gemini-0.72.0.jsonl")[0])
    assert document.folder == "/srv/bakery"


def test_a_documents_digest_outlasts_growth_and_shows_a_change(tmp_path):
    file, edit = tmp_path / "a.json", next(one for one in MESSAGES if '"replace"' in json.dumps(one.get("toolCalls")))
    earlier = MESSAGES[: MESSAGES.index(edit)]
    first = as_document(file, [*earlier, edit | {"toolCalls": []}])
    [turn] = first.turns()
    digest = first.digest(0, turn.end)
    [grown] = as_document(file, [*earlier, edit | {"tokens": {"total": 9}}]).turns(turn.start)
    assert grown.end > turn.end
    assert isinstance(grown.steps[-1], Edit)
    assert as_document(file, MESSAGES).digest(0, turn.end) == digest
    assert as_document(file, json.loads(json.dumps(MESSAGES).replace("exit 3", "true"))).digest(0, turn.end) != digest


def test_a_document_past_the_limit_is_refused(tmp_path):
    as_document(file := tmp_path / "a.json", MESSAGES)
    with file.open("ab") as opened:
        opened.truncate(LARGEST_DOCUMENT + 1)
    [transcript] = open_transcripts(file)
    with pytest.raises(TooLarge, match="64 MiB"):
        next(transcript.turns())
