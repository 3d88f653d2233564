import pytest
from markdown_it import MarkdownIt

from handoff_ledger import Workspace

UNTIDY = "one  \n\t\ntwo\t\n- \n- item \n```\ncode  \n \n```\nend\u00a0\n\n"


def documents(root):
    files = [root / "HANDSHAKE.md", *root.glob(".handoff/handoffs/*"), *root.glob(".handoff/tasks/*")]
    return {file.name: file.read_text() for file in files}


def test_a_whitespace_fixer_finds_nothing_to_change(root, claude, codex):
    claude.decide(UNTIDY, because=UNTIDY, rejected=[(UNTIDY, UNTIDY)])
    claude.gap(UNTIDY, source="gemini")
    codex.contradict(claude.claim(UNTIDY), UNTIDY)
    seam = claude.seam(goal=UNTIDY, stopped=UNTIDY, next=UNTIDY, to="codex")
    codex.ack(seam, understood=UNTIDY, first_action=UNTIDY)
    for name, text in documents(root).items():
        assert "".join(f"{line.rstrip()}\n" for line in text.rstrip().split("\n")) == text, name


def test_labelled_lines_do_not_run_together(root, claude, codex):
    claude.decide("Follow https://example.org/a", because="floats round")
    codex.ack(claude.seam(goal="g", stopped="s", next="n", to="codex"), understood="u", first_action="f")
    html = "".join(map(MarkdownIt().render, documents(root).values()))
    assert "DECISION: Follow https://example.org/a <br />\nBECAUSE: floats round<br />\nDATE" in html
    assert "<p>received_by:: codex</p>" in html


@pytest.mark.parametrize("text", ["Store cents", "Use C:\\", "Follow https://example.org/a"])
def test_a_line_break_is_not_imported_as_text(root, claude, tmp_path, text):
    claude.decide(text, because=text)
    (other := tmp_path / "other").mkdir()
    (other / "HANDSHAKE.md").write_bytes((root / "HANDSHAKE.md").read_bytes())
    with Workspace.init(other) as work:
        (decision,) = work.log(type="decision")
        assert (decision["body"]["text"], decision["body"]["because"]) == (text, text)
