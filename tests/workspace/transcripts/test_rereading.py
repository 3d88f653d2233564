"""What capture relies on, for the readers of Codex, Gemini CLI and OpenCode."""

import json
import random
from pathlib import Path

import pytest

from handoff_ledger.transcripts.formats import open_transcripts

DATA = Path(__file__).parents[2] / "data/transcripts"
SAMPLES = [sample for host in ("codex", "gemini", "opencode") for sample in sorted(DATA.glob(f"{host}-*"))]
pytestmark = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)


def test_reading_from_a_turns_start_gives_the_same_turns(sample):
    [transcript] = open_transcripts(sample)
    turns = [*transcript.turns()]
    assert [[*transcript.turns(turn.start)] for turn in turns] == [turns[number:] for number in range(len(turns))] != []


def test_a_file_that_is_still_being_written_gives_its_earlier_turns(sample, tmp_path):
    data, [whole] = sample.read_bytes(), open_transcripts(sample)
    turns = [*whole.turns()]
    for cut in [*random.Random(1).sample(range(len(data)), 20), len(data) - 1]:
        (torn := tmp_path / str(cut)).write_bytes(data[:cut])
        for transcript in open_transcripts(torn):
            over = [*transcript.turns()][:-1]
            assert (over, transcript.skipped, transcript.identity) == (turns[: len(over)], 0, whole.identity)
            assert transcript.digest(0, transcript.position) == whole.digest(0, transcript.position)


def test_a_byte_order_mark_and_crlf_change_nothing(sample, tmp_path):
    (saved := tmp_path / "saved").write_bytes(b"\xef\xbb\xbf" + sample.read_text().replace("\n", "\r\n").encode())
    ours, theirs = ([turn[2:] for turn in open_transcripts(file)[0].turns()] for file in (sample, saved))
    assert ours == theirs


def test_fields_of_any_type_give_turns_of_the_right_types(sample, tmp_path):
    chance = random.Random(1)

    def spoiled(value):
        if chance.random() < 0.05:
            return chance.choice([None, True, -7, 1e300, "", "x", [], [None], [{}], {}, {"text": 1}])
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()}
        return [*map(spoiled, value)] if isinstance(value, list) else value

    text, texts = sample.read_text(), []
    records = [*map(json.loads, [text] if sample.suffix == ".json" else text.splitlines())]
    for number in range(20):
        (file := tmp_path / str(number)).write_text("".join(json.dumps(spoiled(one)) + "\n" for one in records))
        for turn in (turn for transcript in open_transcripts(file) for turn in transcript.turns()):
            assert 0 <= turn.start < turn.end
            texts += [turn.prompt, turn.message, turn.began, turn.folder, *(step[0] for step in turn.steps)]
    assert {type(text) for text in texts} == {str}
