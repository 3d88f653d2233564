from handoff_ledger.importers.found import FoundText
from handoff_ledger.importers.readers.dispatch import read_bytes
from tests.workspace.importers.reading import read_paths

NAME = "2026-03-04_09-05_0012ab34_cache.md"
ROLLUP = "2026-03-04_rollup_cache"


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return read_paths([folder])


def test_the_sample_folder_gives_four_handoffs_and_the_rollup_of_three(samples):
    files = read_paths([samples / "04-rollup"])
    assert [file.kind for file in files] == ["handoff", "handoff", "handoff", "rollup", "handoff", "index"]
    handoffs = [handoff for file in files for handoff in file.handoffs]
    (rollup,) = files[3].rollups
    assert [(one.label, one.slug, one.author, one.date, one.rolled_up_into) for one in handoffs] == [
        ("3fa9c1d2", "gpx-parser", "claude", "2026-02-23T10:15", rollup.name),
        ("b7e20a55", None, "codex", "2026-02-24T16:40", rollup.name),
        ("c04d9e7f", "smoothing", "claude", "2026-02-26T09:05", rollup.name),
        ("e58b1c06", "svg-profile", "gemini", "2026-03-02T14:30", None),
    ]
    steps = [
        "Add total ascent",
        "Smooth the elevation series",
        "Draw the elevation profile",
        "Fix the overlapping axis",
    ]
    assert all(handoff.next.startswith(step) for handoff, step in zip(handoffs, steps, strict=True))
    assert (handoffs[2].invoked_by, handoffs[2].worked_by) == ("claude", ("claude", "explorer-1", "fixer-2"))
    assert (rollup.author, rollup.through) == ("claude", "2026-02-26T09:05")
    assert rollup.covers == ("3fa9c1d2", "b7e20a55", "c04d9e7f")
    assert rollup.state == "Working: parser, stats. Not started: any drawing."
    (warning,) = [warning for file in files for warning in file.warnings]
    assert "INDEX.md shows c04d9e7f as CLOSED" in warning


def test_what_fits_no_role_stays_with_its_handoff():
    text = "---\nbranch: fix\n---\n# Handoff\n## Next step\ngo\n### Then\nstop\n## Gotchas\n- slow"
    file = read_bytes(NAME, text.encode())
    (handoff,) = file.handoffs
    assert handoff.next == "go\n### Then\nstop"
    assert handoff.other == (FoundText(title=None, text="branch: fix"), FoundText(title="Gotchas", text="- slow"))
    assert (handoff.author, handoff.status, file.warnings) == (None, None, ("No author is stated.",))


def test_fields_and_parts_may_be_labels():
    (handoff,) = read_bytes("notes.md", b"**Invoked by:** Ann\n**Goal:** speed\nNext step: go\non").handoffs
    assert (handoff.author, handoff.goal, handoff.next, handoff.date) == ("ann", "speed", "go\non", None)


def test_broken_front_matter_is_read_line_by_line():
    file = read_bytes(NAME, b"---\ninvoked_by: @ann\nworked_by:\n\t- ann\n\t- bo\n---\n## Next step\ngo")
    assert (file.handoffs[0].author, file.handoffs[0].worked_by) == ("ann", ("ann", "bo"))
    assert "front matter" in file.warnings[0]


def test_the_file_name_settles_an_ambiguous_date():
    file = read_bytes(NAME, b"# Session Handoff - 04/03/2026\nAuthor: ann\n## Next step\ngo")
    assert (file.handoffs[0].date, file.warnings) == ("2026-03-04T09:05", ())


def test_a_rollup_that_lists_nothing_covers_up_to_its_pointer(tmp_path):
    files = write(
        tmp_path,
        {
            NAME: "## Next step\ngo",
            "2026-03-04_18-00_ffff0000.md": "## Next step\nlater",
            f"{ROLLUP}.md": "through: 2026-03-04 09:05\n## Next step\ngo",
        },
    )
    assert [file.kind for file in files] == ["handoff", "rollup", "handoff"]
    assert files[1].rollups[0].covers == ("0012ab34",)
    assert [files[place].handoffs[0].rolled_up_into for place in (0, 2)] == [ROLLUP, None]


def test_files_that_name_a_missing_one_say_so(tmp_path):
    files = write(
        tmp_path,
        {
            NAME: "rolled_up_into: [[gone]]\n## Next step\ngo",
            f"{ROLLUP}.md": "covers: [aaaa1111]",
            "INDEX.md": "- 2026-03-01 10:00 | bbbb2222 | lost | CLOSED",
        },
    )
    missing = [warning.split('"')[1] for file in files for warning in file.warnings if "not found" in warning]
    assert sorted(missing) == ["aaaa1111", "bbbb2222", "gone"]
