import json
import re
import sys

import pytest


def save(root, name, date, step):
    text = f"# Session Handoff — {date} 10:00\n\n## Goal\nChart the tides\n\n## Next Step\n{step}\n"
    (root / name).write_text(text, encoding="utf-8")


def test_import_needs_no_path_and_leaves_the_file_as_it_was(root, operator, handoff):
    save(root, "HANDOFF.md", "2026-01-05", "Read the gauge")
    before = (root / "HANDOFF.md").read_bytes()
    assert handoff("import", "--dry-run").stdout.startswith("Would import 1 entry from 1 file.\n  HANDOFF.md: 1 seam")
    (file,) = json.loads(handoff("import", "--as", "codex", "--json").stdout)["files"]
    assert (file["path"], file["handoffs"][0]["next"]) == ("HANDOFF.md", "Read the gauge")
    assert (root / "HANDOFF.md").read_bytes() == before
    assert "could not be read" in handoff("import", "missing.md", "--as", "codex", exits=1).stdout


def test_log_finds_an_imported_entry_by_its_original_date(root, codex):
    save(root, "HANDOFF.md", "2026-01-05", "Read the gauge")
    codex.import_files()
    assert [event["type"] for event in codex.log(since="2026-01-05", until="2026-01-05")] == ["seam"]
    assert codex.log(type="seam", since="2026-01-06") == []


def test_only_a_newer_handoff_takes_the_place_of_the_live_one(root, codex):
    for name, date, live in (("b", "2026-01-05", "b"), ("a", "2026-01-01", "b"), ("c", "2026-01-09", "c")):
        save(root, f"handoff-{name}.md", date, f"Read gauge {name}.")
        codex.import_files(f"handoff-{name}.md")
        assert [one for one in "abc" if f"gauge {one}." in codex.show().text + codex.resume().text] == [live]
    assert codex.status()["uncovered"] == 1 and codex.verify().intact


def test_a_handoff_that_an_agent_has_taken_stays_when_a_newer_comes(root, codex, claude):
    save(root, "HANDOFF.md", "2026-01-05", "Read the gauge")
    claude.ack(codex.import_files()["files"][0]["handoffs"][0]["id"], understood="Tides", first_action="Look")
    save(root, "HANDOFF.md", "2026-01-06", "Draw the chart")
    codex.import_files()
    assert "Read the gauge" in claude.resume().text.split("\n")[1]


def test_a_file_that_goes_back_to_earlier_bytes_is_live_again(root, codex):
    for step in ("One", "Two", "One"):
        save(root, "HANDOFF.md", "2026-01-05", step)
        codex.import_files()
        assert codex.show("HANDOFF.md").content == (root / "HANDOFF.md").read_bytes()
        assert codex.resume().text.split("\n")[1].strip() == step
    assert len(codex.log(type="seam")) == 2 and codex.verify().intact


def test_a_handoff_that_a_newer_one_displaces_is_closed_in_the_index_and_in_its_own_file(root, codex):
    for date, step in (("2026-01-05", "Read the gauge"), ("2026-01-06", "Draw the chart")):
        save(root, "HANDOFF.md", date, step)
        codex.import_files()
    assert re.findall(r"(?m)\| (\w+)$", (root / ".handoff/handoffs/INDEX.md").read_text("utf-8")) == [
        "CLOSED",
        "ACTIVE",
    ]
    assert "status: CLOSED" in next(root.glob(".handoff/handoffs/2026-01-05_*")).read_text("utf-8")


def test_a_sessions_title_is_kept_and_tells_it_from_one_with_the_same_words(root, codex):
    session = "## Session {} (2026-01-05): {}\n\n### Next\nRun the tests\n\n"
    (root / "HANDOFF.md").write_text("# Handoff\n\n" + session.format(1, "the buoy") + session.format(2, "the pier"))
    bodies = [codex.show(one["id"])["body"] for one in codex.import_files()["files"][0]["handoffs"]]
    assert [body["more"] for body in bodies] == [
        [{"text": "Session 1 (2026-01-05): the buoy"}],
        [{"text": "Session 2 (2026-01-05): the pier"}],
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="making a symbolic link needs a privilege on Windows")
def test_a_loop_of_links_is_named_and_does_not_stop_the_rest(root, operator, handoff_here):
    save(root, "HANDOFF.md", "2026-01-05", "Read the gauge")
    (root / "loop.md").symlink_to("loop.md")
    said = handoff_here("import", "loop.md", "HANDOFF.md", "--as", "codex").stdout
    assert said.startswith("Imported 1 entry from 1 file. 1 path could not be read.") and "  loop.md: " in said


def test_the_report_counts_in_plain_english(operator, handoff_here, samples):
    said = handoff_here("import", samples / "05-auto-execution", "--dry-run").stdout
    assert "2 finished tasks, 3 failed attempts" in said and "dependencys" not in said
