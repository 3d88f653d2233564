import os
import subprocess
import sys

import pytest

from handoff_ledger import Refused

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def python(code):
    """A command that sh and cmd read alike, if `code` has no double quote."""
    return f'"{sys.executable}" -c "{code}"'


def test_run_records_the_exit_status_the_output_and_the_git_commit(root, claude, section):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], [*identity, "commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()
    claim = claude.claim("Tests pass", run="echo 5 passed&& echo 1 warning>&2", evidence="They looked green")
    run = claude.show(claim)["body"]["run"]
    assert (run["exit"], run["output"].splitlines(), run["commit"]) == (0, ["5 passed", "1 warning"], commit)
    assert "(captured: " in section("APPEND — claude") and "; typed evidence: They looked green" in section(
        "APPEND — claude"
    )


def test_long_output_is_kept_as_its_head_and_tail(claude):
    claim = claude.claim(
        "Noisy", run=python("print('first'); [print('x' * 999_999) for _ in range(100)]; print('last')")
    )
    run = claude.show(claim)["body"]["run"]
    assert run["output"].startswith("first") and run["output"].endswith("last") and len(run["output"]) < 5000
    assert run["bytes"] == 99_999_909 + 102 * len(os.linesep)


def test_a_failing_command_verifies_nothing(root, claude, codex):
    (root / "a.py").write_text("pass\n")
    claim = claude.claim("Tests pass", run="exit 3", file="a.py")
    check = codex.confirm(claim, run="exit 1", evidence="Surely")
    assert claude.show(claim)["state"] == "reported"
    assert "failed with exit 3" in claim.warnings[0] and "verifies nothing" in check.warnings[0]


def test_a_command_that_hangs_is_stopped_and_verifies_nothing(claude):
    forever = python("import time; time.sleep(600)") if sys.platform == "win32" else "(sleep 600 & sleep 600)"
    claim = claude.claim("It ends", run=f"echo begun&& {forever}", timeout=1)
    assert (claude.show(claim)["state"], claude.show(claim)["body"]["run"]["output"]) == ("reported", "begun")
    assert "stopped after 1 s" in claim.warnings[0]


def test_a_command_is_not_run_for_a_write_that_will_be_refused(root, claude, codex):
    with pytest.raises(Refused):
        codex.claim("Mine now", replaces=claude.claim("Mine"), run="echo once> ran")
    assert not (root / "ran").exists()


def test_a_stored_command_is_never_run_again_by_the_product(root, claude, codex, seam):
    claim = claude.claim("It runs", run="echo once>> ran")
    codex.confirm(claim, evidence="Fine")
    seam(claude)
    for read in (codex.resume, codex.audit, codex.verify, codex.render, codex.repair, lambda: codex.show(claim)):
        read()
    assert (root / "ran").read_text() == "once\n"


@pytest.mark.parametrize(
    ("text", "stale"),
    [
        ("a\nb\nc\nd\n", False),
        ("new\nlines\na\nb\nc\nd", False),
        ("a\r\nb\r\nc\r\nchanged\r\n", False),
        ("a\nb\nC\nd\n", True),
        ("a\nc\nb\nd\n", True),
        ("a\nb\nbetween\nc\nd\n", True),
        ("", True),
        (None, True),
    ],
)
def test_a_pin_goes_stale_when_its_lines_change_and_not_when_they_only_move(root, claude, text, stale):
    file = root / "cache.py"
    file.write_text("a\nb\nc\nd\n")
    claim = claude.claim("b then c", file="cache.py:2-3")
    file.unlink() if text is None else file.write_bytes(text.encode())
    assert claude.show(claim)["stale"] == stale
    assert ("stale" in claude.resume().text) == any(finding["kind"] == "stale" for finding in claude.audit()) == stale


def test_a_changed_pin_reaches_the_documents_through_a_seam_and_leaves_when_it_is_undone(root, claude, section, seam):
    file = root / "cache.py"
    file.write_text("a\n")
    claude.claim("It says a", file="cache.py")
    file.write_text("b\n")
    claude.claim("Another")
    assert "stale" not in section("APPEND — claude")
    seam(claude)
    assert "stale" in section("APPEND — claude")
    file.write_text("a\n")
    seam(claude)
    assert "stale" not in section("APPEND — claude")


def test_pinning_again_makes_a_stale_claim_fresh(root, claude):
    (root / "cache.py").write_text("a\n")
    claim = claude.claim("It has one line", file="cache.py")
    (root / "cache.py").write_text("b\n")
    claude.confirm(claim, file="cache.py")
    assert not claude.show(claim)["stale"]


@pytest.mark.parametrize(
    "spec", ["missing.py", "cache.py:0", "cache.py:2-1", "cache.py:1-9", ".", "../outside.txt", "a\0b"]
)
def test_a_pin_that_others_could_not_check_is_refused(root, claude, spec):
    (root / "cache.py").write_text("a\nb\n")
    (root.parent / "outside.txt").write_text("a\n")
    with pytest.raises(Refused):
        claude.claim("Pinned", file=spec)


def test_a_credential_is_refused_before_it_is_signed(claude, seam):
    for attempt in (
        lambda: claude.claim(f"The token is {TOKEN}"),
        lambda: claude.claim("It works", run=f"echo {TOKEN}"),
        lambda: claude.decide("Rotate", because="leak", rejected=[("keep", TOKEN)]),
        lambda: seam(claude, next=TOKEN),
    ):
        with pytest.raises(Refused, match="GitHub token") as refusal:
            attempt()
        assert TOKEN not in str(refusal.value)


def test_a_credential_is_masked_where_it_is_captured(root, claude):
    (root / "env.txt").write_text(f"token is {TOKEN}\n")
    assert (
        claude.show(claude.claim("Set", run=python("print(open('env.txt').read())")))["body"]["run"]["output"]
        == "token is [masked: GitHub token]"
    )


def test_a_task_name_and_a_git_hash_are_not_credentials(claude):
    text = "task-123 landed in 8c1f4e9a27b35d60f1e2a9c47d83b5062fe91a7c"
    assert claude.show(claude.claim(text))["text"] == text
