"""Files that are too big, too deep or not text. The caps on memory and processor time stop a runaway reader."""

import os
import random
import subprocess
import sys

import pytest

from handoff_ledger.importers.parse.text import MAX_BYTES
from handoff_ledger.importers.readers.dispatch import MOST_LINES, read_bytes
from ledger.errors import Refused

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from pathlib import Path
from handoff_ledger.importers.parse.text import load
from handoff_ledger.importers.readers.dispatch import read_bytes
from ledger.errors import Refused
path = Path(sys.argv[1])
try:
    file = read_bytes(path, load(path))
    print(file.kind, *(one.next[:20] for one in file.handoffs if one.next), *file.warnings)
except Refused as refusal:
    print(refusal.message)
"""
HEAD = b"## Next steps\ngo\n## Notes\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
FILES = {
    "binary": (lambda: random.Random(1).randbytes(1 << 20), "binary file"),
    "past the limit": (lambda: b"a" * (MAX_BYTES + 1), "larger than 16 MiB"),
    "deep quotes": (lambda: HEAD + b"> " * 200_000, "handoff go"),
    "deep lists": (lambda: HEAD + b"".join(b"  " * depth + b"- a\n" for depth in range(1000)), "handoff go"),
    "deep tags": (lambda: HEAD + b"<part>\n" * 10_000 + b"</part>\n" * 10_000, "handoff go"),
    "deep front matter": (lambda: b"---\na: " + b"[" * 100_000 + b"\n---\n" + HEAD, "handoff go"),
    "alias bomb": (lambda: f"---\n{BOMB}---\n".encode() + HEAD, "handoff go"),
    "one long line": (lambda: b"word " * 2_000_000, "too long to read in full"),
    "tiny lines": (lambda: (HEAD + b"a\n" * (MAX_BYTES // 2))[:MAX_BYTES], "handoff go The file is too long"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.parametrize("kind", FILES)
def test_an_outsized_file_gets_a_clear_result_under_a_memory_cap(tmp_path, kind):
    make, expected = FILES[kind]
    path = tmp_path / "HANDOFF.md"
    path.write_bytes(make())
    result = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert expected in result.stdout


def test_what_is_not_parsed_is_kept_as_text():
    file = read_bytes("HANDOFF.md", HEAD + b"\n" * (MOST_LINES - 3) + b"## Next\nthe end")
    assert (file.handoffs[0].next, file.other[-1].text) == ("go", "## Next\nthe end")
    assert f"line {MOST_LINES + 1:,}" in file.warnings[0]


def calls_to_read(data):
    count = 0

    def tally(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        read_bytes("HANDOFF.md", data)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    "unit", ["## Session {0}\n### Next\ngo\n", "Next: {0}\n", "<part>\n{0}\n</part>\n", "## Decisions\n- {0}\n"]
)
def test_the_work_grows_in_step_with_the_size(unit):
    _, small, large = (calls_to_read("".join(map(unit.format, range(size))).encode()) for size in (400, 100, 400))
    assert large < 5 * small


def test_no_damage_to_a_sample_crashes_a_reader(samples):
    chance = random.Random(5)
    paths = sorted(path for path in samples.glob("*/**/*") if path.is_file())
    samples = [path.read_bytes() for path in paths]
    marks = [b"\n", b"\n# ", b"```", b"\n---\n", b"**", b":", b"|", b"<a>", b"</a>", b"\xff", b"\0", b"[", b"\t"]
    read, rounds = 0, int(os.environ.get("FUZZ_ROUNDS", "400"))
    for _ in range(rounds):
        place = chance.randrange(len(paths))
        data = bytearray(samples[place])
        for _ in range(chance.randint(1, 12)):
            start, other = chance.randint(0, len(data)), chance.choice(samples)
            piece = chance.choice([b"", chance.choice(marks), other[chance.randrange(len(other)) :][:200]])
            data[start : start + chance.choice([0, 1, 40])] = piece
        try:
            file = read_bytes(paths[place].name, bytes(data))
        except Refused:
            continue
        read += 1
        assert file.masked or file.original == data
    assert read > rounds * 7 / 8
