import re
from hashlib import sha256

import pytest

from handoff_ledger.files.publisher import Publisher


@pytest.fixture
def page(root, claude):
    claude.claim("The cache is per process")
    return root / "HANDSHAKE.md"


def kinds(work):
    return [problem.kind for problem in work.verify().problems]


def rescued(root):
    return [file.read_bytes() for file in (root / ".handoff/backups/rescued").glob("*")]


def resealed(data):
    above, footer = data.rstrip(b"\n").rsplit(b"\n", 1)
    digest = sha256(above + b"\n").hexdigest().encode()
    return above + b"\n" + re.sub(b"(?<=sha256=)[0-9a-f]+", digest, footer) + b"\n"


def test_an_edit_is_told_line_by_line(page, claude):
    page.write_text(page.read_text().replace("per process", "shared"))
    (problem,) = claude.verify().problems
    assert [(entry["author"], entry["text"]) for entry in problem.removed] == [("claude", "The cache is per process")]
    assert len(problem.added) == 1 and "shared" in problem.added[0]


@pytest.mark.parametrize("restore", [lambda work: work.render(), lambda work: work.claim("Next")])
@pytest.mark.parametrize("foreign", [b"# Mine now\n", b"\xff\x00\xfe", b""])
def test_foreign_bytes_are_rescued_before_the_file_is_replaced(root, page, claude, restore, foreign):
    page.write_bytes(foreign)
    assert kinds(claude) == ["edited"]
    restore(claude)
    (backup,) = claude.log(type="backup")
    assert backup["body"]["sha256"] == sha256(foreign).hexdigest() and rescued(root) == [foreign]
    assert "per process" in page.read_text() and claude.verify().intact


def test_a_refused_write_leaves_an_edit_alone(page, claude):
    page.write_text("Mine\n")
    with pytest.raises(Exception, match="empty"):
        claude.claim("")
    assert page.read_text() == "Mine\n" and not claude.log(type="backup")


def test_a_missing_file_is_found_even_without_the_marker(root, page, claude):
    page.unlink()
    assert kinds(claude) == ["missing"]
    (root / ".handoff/local/rendered-main.json").unlink()
    assert kinds(claude) == ["missing"]
    assert claude.render()["written"] == ["HANDSHAKE.md"]


def test_an_older_copy_is_an_overwrite_and_its_lost_entries_are_counted(page, claude, codex):
    older = page.read_bytes()
    codex.claim("One")
    codex.claim("Two")
    page.write_bytes(older)
    verdict = claude.verify()
    assert verdict.exit_code == 4 and "older copy of itself, which lacks 2 entries" in verdict.headline


def test_files_left_behind_by_a_crash_are_no_alarm(page, claude, monkeypatch):
    def crash(publisher):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Publisher, "write", crash)
        claude.seam(goal="Ship", stopped="Half way", next="Finish")
    verdict = claude.verify()
    assert verdict.intact and "not up to date" in verdict.text
    assert not claude.claim("Next").warnings
    assert not claude.verify().remarks


def test_line_endings_and_a_byte_order_mark_are_not_edits(page, claude):
    page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    assert claude.verify().intact and claude.render()["written"] == []
    assert not claude.claim("Next").warnings


@pytest.mark.parametrize(
    "forgery",
    [(b"", b""), (rb"renderer=\d+", b"renderer=99"), (rb"events=\w+", b"events=" + b"0" * 16)],
    ids=["hash", "renderer", "events"],
)
def test_no_forged_footer_passes_an_edit(root, page, claude, forgery):
    forged = resealed(re.sub(*forgery, page.read_bytes().replace(b"per process", b"shared")))
    page.write_bytes(forged)
    assert claude.verify().exit_code == 4
    claude.render()
    assert rescued(root) == [forged] and claude.verify().intact


def test_a_file_whose_content_would_not_change_is_not_touched(root, page, claude):
    claude.seam(goal="Ship", stopped="Half way", next="Finish")

    def stamps():
        return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in root.glob(".handoff/handoffs/*")}

    before = stamps()
    claude.claim("Nothing to do with the handoff")
    assert claude.render()["written"] == []
    assert before and stamps() == before


def test_routine_copies_are_thinned_and_nothing_else_is(root, page, claude, monkeypatch):
    monkeypatch.setattr("handoff_ledger.files.publisher._ROUTINE_COPIES", 3)
    recent = root / ".handoff/backups/recent"
    (recent / "0-mine.md").write_text("Put here by hand")
    page.write_bytes(b"Foreign")
    for number in range(8):
        last = page.read_bytes()
        claude.claim(f"Fact {number}")
    kept = [file.read_bytes() for file in recent.iterdir()]
    assert len(kept) == 4 and last in kept and b"Put here by hand" in kept
    assert rescued(root) == [b"Foreign"]
