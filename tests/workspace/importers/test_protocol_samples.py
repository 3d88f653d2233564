"""The five protocols' samples give the same entries however people save them."""

import re
from collections import Counter

import pytest

HEADING = re.compile(r"(?m)^## (.+)$")
SPELLINGS = {
    "as it is": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
}
MARKDOWN = {
    "windows-1252": lambda text: text.encode("cp1252", "ignore"),
    "capitals": lambda text: HEADING.sub(lambda match: match[0].upper(), text).encode(),
    "bullets": lambda text: re.sub(r"(?m)^- ", "• ", text).encode(),
    "bold": lambda text: HEADING.sub(r"**\1**", text).encode(),
    "underlined": lambda text: HEADING.sub(r"\1\n------", text).encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "title": lambda text: f"# Our notes\n\n{text}".encode(),
    "dates": lambda text: re.sub(r"2026-03-0(\d)(?![T_])", r"March \1, 2026", text).encode(),
}
EXPECTED = {
    "01-streaming-ack": (
        [(None, "2026-03-04", "switch the warm-up job")],
        {"ack": 1, "session-start": 3, "session-merge": 1, "promotion": 1, "session-update": 6},
    ),
    "02-seam-notes": (
        [("claude", "2026-03-05", "Upper-case the check digit")],
        {"note": 4, "claim": 0, "message": 1, "reply": 1, "finding": 2, "brief": 1},
    ),
    "03-handshake": ([], {"agent": 3, "order": 2, "decision": 1, "contradiction": 2, "resolution": 1, "gap": 1}),
    "04-rollup": (
        [
            ("claude", "2026-02-23", "Add total ascent"),
            ("codex", "2026-02-24", "Smooth the elevation series"),
            ("claude", "2026-02-26", "Draw the elevation profile"),
            ("gemini", "2026-03-02", "Fix the overlapping axis labels"),
        ],
        {"rollup": 1},
    ),
    "05-auto-execution": (
        [(None, "2026-03-06", "Record the last sent local date")],
        {"task": 5, "task-done": 2, "task-fail": 3, "session-end": 2, "decision": 2, "claim": 2},
    ),
}


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("spelling", [*SPELLINGS, *MARKDOWN])
@pytest.mark.parametrize("sample", EXPECTED)
def test_a_sample_gives_its_entries_once_however_it_is_saved(operator, samples, tmp_path, sample, spelling):
    (saved := tmp_path / "saved").mkdir()
    for path in files_in(samples / sample):
        save = (SPELLINGS | (MARKDOWN if path.suffix == ".md" else {})).get(spelling, str.encode)
        (saved / path.name).write_bytes(save(path.read_text(encoding="utf-8")))
    files = operator.import_files(saved)["files"]
    handoffs, counts = EXPECTED[sample]
    found = [operator.show(handoff["id"]) for file in files for handoff in file["handoffs"]]
    for seam, (author, date, step) in zip(found, handoffs, strict=True):
        assert (seam["author"], seam["date"][:10]) == (author, date) and step in seam["next"]
    recorded = Counter(event["type"] for event in operator.log())
    assert {kind: recorded[kind] for kind in counts} == counts
    operator.import_files(saved)
    assert len(operator.log()) == recorded.total()


def test_an_acknowledged_stream_stays_pending_and_its_importer_is_not_in_its_session(codex, samples):
    (file,) = codex.import_files(samples / "01-streaming-ack")["files"]
    seam = codex.show(file["handoffs"][0]["id"])
    assert (seam["status"], seam["taker"]) == ("pending-ack", "codex")
    assert not codex.note("Starting").session.startswith("imported-")


def test_tasks_json_holds_where_progress_md_disagrees(codex, samples, root):
    files = codex.import_files(samples / "05-auto-execution")["files"]
    assert any("task-4 done while tasks.json has it pending" in "".join(file["warnings"]) for file in files)
    assert "2/5 tasks" in (root / ".handoff/tasks/progress.md").read_text(encoding="utf-8")
    assert "Attempts: 3" in (root / ".handoff/tasks/stuck-report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("state.yaml", "a: &a [x, x]\nb: &b [*a, *a]\nsession_history: [*b, *b]", "aliases"),
        ("state.yaml", "a: " + "[" * 5000, "nested"),
        ("state.yaml", "session_history: [{reason: [1]}]", "should be text"),
        ("tasks.json", "[" * 5000 + "]" * 5000, "nothing was taken"),
        ("tasks.json", '{"tasks": [1, {"name": "A", "status": {}, "files": 3}]}', "should be text"),
    ],
    ids=["aliases", "deep yaml", "yaml types", "deep json", "json types"],
)
def test_a_malformed_task_file_gets_a_warning(codex, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in "".join(codex.import_files(tmp_path / name)["files"][0]["warnings"])


def test_a_handoff_too_long_for_an_event_is_shortened_and_kept(codex, tmp_path):
    state = "It is a long story. " * 60_000
    (tmp_path / "s.md").write_text(f"## Session Goal\nShip\n## Next Steps\nRun make\n## Current Seam\n{state}\n")
    (file,) = codex.import_files(tmp_path / "s.md")["files"]
    assert codex.show(file["handoffs"][0]["id"])["next"] == "Run make"
    assert "shortened" in "".join(file["warnings"])
