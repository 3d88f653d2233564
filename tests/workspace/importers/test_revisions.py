"""What is remembered from one revision to the next saves work and changes no result."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_ledger.importers.parse import outline as commonmark
from handoff_ledger.importers.readers.dispatch import read_bytes
from handoff_ledger.importers.readers.freeform import reader

LINES = [
    "",
    "",
    "",
    "text",
    "# One",
    "---",
    "===",
    "```",
    "````",
    "~~~",
    "  ```",
    "- item",
    "- ```",
    "> ```",
    "    code",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=25))
def test_a_text_parsed_in_stretches_has_the_fences_and_headings_of_the_whole(lines):
    text = "\n".join(lines)
    whole = commonmark._parse(text)
    fenced = {place for fence in whole.fences for place in fence}
    assert commonmark.fences_and_headings(text) == (fenced, dict(whole.headings))


def log(count, subject):
    session = "## Session {0}\nAuthor: codex\nDate: 2026-01-{0:02}\n\n### Decisions\n- Use {1} {0}\n\n### Next\nGo\n\n"
    return "".join(session.format(number, subject) for number in range(count, 0, -1)).encode()


def test_a_growing_log_has_each_earlier_session_read_once(monkeypatch):
    read, calls = reader._handoff, []
    monkeypatch.setattr(reader, "_handoff", lambda *arguments: calls.append(1) or read(*arguments))
    for count in range(2, 21):
        read_bytes("HANDOFF.md", log(count, "buoy"))
    assert len(calls) == 2 * 19  # the newest, and the one that it has displaced


@pytest.mark.parametrize("count", [3, 4])
def test_a_session_that_has_moved_keeps_its_fields_and_gives_its_new_lines(count):
    read_bytes("HANDOFF.md", log(2, "gauge"))
    data = log(count, "gauge")
    oldest = read_bytes("HANDOFF.md", data).handoffs[0]
    assert data.split(b"\n")[oldest.decisions[0].line - 1] == b"- Use gauge 1"
    assert (oldest.author, oldest.date) == ("codex", "2026-01-01")
    assert not any(part.text for part in oldest.other)
