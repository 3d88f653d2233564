import json
import subprocess
import sys
from pathlib import Path

import pytest

from handoff_ledger.errors import Refused
from projections.quoting import quote_argument

WINDOWS = sys.platform == "win32"
HARMLESS = ["src/a.py:1-2", "my notes.md", "it's", "a&b|c>d", "(x);y,z", "C:\\My Files\\a", "@a", "~", "*.py", "a^b #c"]
ACTIVE = ["$(echo x)", "`echo x`", "%OS%", 'say "x"', "a!b", "“x”", "end\\", "\\\\host\\share"]


@pytest.mark.parametrize("text", ["%OS% costs $OS", "~", "*.md"])
def test_the_text_that_is_signed_is_the_text_that_was_given(text, handoff, operator):
    made = json.loads(handoff("claim", text, "--as", "claude", "--json", env={"OS": "Windows_NT"}).stdout)
    assert operator.show(made["id"])["text"] == text


def test_paths_are_expanded_only_where_no_shell_does_it(handoff, operator, root):
    for file in (root / "old-1.md", root / "old-2.md", root / "[x].md", root / "x.md", Path.home() / "home.md"):
        file.write_text(f"# Handoff\n\n## Next steps\n\n- Read {file.name}\n")
    done = handoff("import", "old-*.md", "[x].md", "~/home.md", "--dry-run", "--json", exits=None)
    taken = {Path(file["path"]).name for file in json.loads(done.stdout)["files"] if file["kind"] != "refused"}
    assert taken == ({"old-1.md", "old-2.md", "[x].md", "home.md"} if WINDOWS else {"[x].md"})


def test_a_file_name_that_looks_like_a_variable_is_not_expanded(handoff, operator, root):
    (root / "users.$OS.tsx").write_text("one\n")
    made = handoff("claim", "One", "--file", "users.$OS.tsx:1", "--as", "claude", env={"OS": "Windows_NT"}).stdout
    assert "users.$OS.tsx" in operator.show(made.strip()).text


def test_output_has_the_same_line_endings_on_every_system(operator, root):
    shown = subprocess.check_output([sys.executable, "-m", "handoff_ledger", "show"], cwd=root)
    assert b"\n" in shown and b"\r" not in shown


def echoed(shell, arguments):
    (shell.folder / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    return json.loads(shell.run(f"python echo.py {' '.join(arguments)}").stdout)


def test_what_is_quoted_for_windows_stays_text_in_every_shell(shell, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        quoted = [quote_argument(text, "PATH") for text in HARMLESS + ACTIVE]
    assert echoed(shell, quoted) == HARMLESS + ["PATH"] * len(ACTIVE)


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_advice_follows_the_system_and_a_document_does_not(system, claude, root, monkeypatch):
    claude.add_task("Warm the cache", verify="make warm")
    claude.start_task("task-1")
    with monkeypatch.context() as patch:
        patch.setattr("projections.quoting.sys", type("System", (), {"platform": system}))
        with pytest.raises(Refused) as refusal:
            claude.start_task("task-1")
        document = claude.show("next-session.md").text
    assert refusal.value.remedy.endswith('--run "make warm"' if system == "win32" else "--run 'make warm'")
    assert "--run 'make warm'" in document


def test_a_remedy_keeps_a_path_with_spaces_whole(shell, claude, root):
    (root / "my notes.md").write_text("one\n")
    with pytest.raises(Refused) as refusal:
        claude.claim("It says one", file="my notes.md:5")
    assert echoed(shell, [refusal.value.remedy]) == ["--file", "my notes.md:FROM-TO"]
