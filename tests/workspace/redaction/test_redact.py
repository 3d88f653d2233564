import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from handoff_ledger import Workspace
from handoff_ledger.errors import Refused
from handoff_ledger.redaction.text_match import TextMatcher

SECRET = 'Zebra_Quartz<b>"9917"|mango'
MARKS = ("zebra", "quartz", "mango")


def traces_in(*folders):
    """A plain byte search, for each word apart, that owes nothing to the product's own."""
    found = []
    for file in (file for folder in folders for file in folder.rglob("*") if ".git" not in file.parts):
        data = (os.fsencode(file.name) + (file.read_bytes() if file.is_file() else b"")).lower().replace(b"\0", b"")
        found += [file] if any(mark.encode() in data for mark in MARKS) else []
    return found


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def leak(operator, claude, codex, root):
    """A secret in a claim, and then in a quotation, a file's name, a rescued edit, two backups and a hook's notes."""
    claude.claim("The cache is per process")
    leaked = claude.claim(f"The staging login is {SECRET} for now")
    codex.message(f"{SECRET} does not work for me", to="claude")
    with open(root / "HANDSHAKE.md", "a") as file:
        file.write(f"A line worth keeping\nlogin: {SECRET}\n")
    claude.note("Carrying on")
    (root / "HANDSHAKE.md").write_bytes(f"In another encoding\n{SECRET}\n".encode("utf-16"))
    operator.backup()
    operator.backup("copy.db")
    assert operator.search("zebra")
    (root / ".handoff/local/journals").mkdir()
    (root / ".handoff/local/journals/claude.1.message").write_text(f"I used {SECRET}")
    return leaked


def test_no_trace_is_left_and_the_ledger_and_its_backup_still_verify(leak, operator, root, home):
    assert any("zebra" in file.name for file in traces_in(root))
    result = operator.redact(leak, why="A password", text=SECRET)
    assert sorted(event["type"] for event in result["events"]) == ["backup", "backup", "claim", "message"]
    assert result["failed"] == [] and traces_in(root, home) == []
    verdict = operator.verify()
    assert (verdict.status, verdict.remarks, verdict.unchecked) == ("intact", [], [])
    assert "The cache is per process" in (root / "HANDSHAKE.md").read_text()
    assert any(b"A line worth keeping" in file.read_bytes() for file in (root / ".handoff/backups/rescued").iterdir())
    with Workspace.open(next((root / ".handoff/backups").glob("2026*"))) as backup:
        assert backup.verify().intact


def test_without_a_text_it_erases_the_events_that_quote_the_whole(operator, claude, codex, root, home):
    leaked = claude.claim(f"Log in with {SECRET}")
    quote = codex.note(f"claude said: log in with\n{SECRET}")
    codex.note("Log in with your own account")
    assert {event["id"] for event in operator.redact(leaked, why="A password")["events"]} == {leaked.id, quote.id}
    assert traces_in(root, home) == []


def test_a_dry_run_and_a_refusal_change_nothing(leak, operator, claude, root, home):
    before = operator.verify().events, traces_in(root, home)
    result = operator.redact(leak, why="A password", text=SECRET, dry_run=True)
    assert len(result["events"]) == 4 and {"HANDSHAKE.md", "copy.db"} <= set(result["files"])
    for work, why, text in ((claude, "x", None), (operator, SECRET, SECRET), (operator, "x", "not in it")):
        with pytest.raises(Refused):
            work.redact(leak, why=why, text=text)
    assert (operator.verify().events, traces_in(root, home)) == before


def test_repair_never_brings_an_erased_body_back(leak, operator, claude, codex, root, home, tmp_path):
    outside = tmp_path / "outside.db"
    operator.backup(tmp_path / "moved.db")
    (tmp_path / "moved.db").rename(outside)
    operator.redact(leak, why="A password", text=SECRET)
    for work in (claude, codex, operator):
        work.close()
    shutil.copyfile(outside, root / ".handoff/ledger.db")
    assert operator.repair(outside)["whole"] and operator.verify().intact
    assert traces_in(root, home) == []


def test_a_database_that_was_set_aside_loses_the_text_and_keeps_the_rest(operator, claude, root, home):
    leaked = claude.claim(f"Log in with {SECRET}")
    claude.claim("The cache is per process")
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db, db:
        db.execute("DELETE FROM checkpoints")
    aside = root / operator.repair()["set_aside"]
    assert traces_in(aside)
    operator.redact(leaked, why="A password", text=SECRET)
    assert traces_in(root, home) == [] and b"The cache is per process" in (aside / "ledger.db").read_bytes()


def test_another_copy_on_this_machine_does_not_refill_the_spare_copy(operator, claude, root, home, tmp_path):
    leaked = claude.claim(f"Log in with {SECRET}")
    operator.backup(tmp_path / "second")
    with Workspace.open(tmp_path / "second", agent="codex") as second:
        second.note(f"Trying {SECRET}")
        assert len(operator.redact(leaked, why="A password", text=SECRET)["events"]) == 2
        second.note("More work")
        assert second.repair()["whole"] and traces_in(home) == []
        second.close()
        (tmp_path / "second/.handoff/ledger.db").unlink()
        assert second.repair()["whole"] and second.verify().intact


@pytest.mark.parametrize("edit", [b"", b"A new line\n"])
def test_a_stale_file_that_is_written_back_is_noticed_and_not_taken_in(leak, operator, claude, root, home, edit):
    stale = {file: edit + file.read_bytes() for file in traces_in(root / ".handoff/handoffs")}
    stale[root / "HANDSHAKE.md"] = edit + (root / "HANDSHAKE.md").read_bytes()
    operator.redact(leak, why="A password", text=SECRET)
    for file, data in stale.items():
        file.write_bytes(data)
    assert operator.verify().exit_code == 4
    assert len(claude.render()["rescued"]) == len(stale) and operator.verify().intact
    assert {file.parent.name for file in traces_in(root, home)} == ({"rescued"} if edit else set())
    operator.redact(leak, why="Again", text=SECRET)
    assert traces_in(root, home) == []


def test_other_worktrees_and_an_edit_not_yet_rescued_are_cleared(operator, claude, root, home, tmp_path):
    leaked = claude.message(f"{SECRET} is the login", to="codex")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "Start")
    git(root, "worktree", "add", tmp_path / "other")
    (root / "HANDSHAKE.md").write_text(f"By hand\n{SECRET}\n")
    assert operator.redact(leaked, why="A password", text=SECRET)["failed"] == []
    assert traces_in(root, home, tmp_path / "other") == []


def test_an_imported_file_is_erased_in_the_ledger_and_named_on_disk(operator, claude, root, home):
    (root / "NOTES.md").write_text(f"# Handoff\n\n## Next steps\n\n- Log in with {SECRET}\n")
    claude.import_files([root / "NOTES.md"])
    result = operator.redact(claude.note(f"Used {SECRET}"), why="A password", text=SECRET)
    assert traces_in(root, home) == [root / "NOTES.md"] and result["out_of_reach"][0].startswith("NOTES.md")


KILLED = """
import os, signal, sys
from handoff_ledger import Workspace
left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
work = Workspace.open(".", agent="operator")
sys.addaudithook(count)
work.redact(sys.argv[2], why="A password", text=sys.argv[3])
"""


@pytest.mark.parametrize(("step", "by_repair"), [(0, False), (1, True), (4, True), (9, False), (16, True), (24, True)])
def test_a_redaction_that_is_killed_can_be_finished(leak, operator, claude, root, home, step, by_repair):
    killed = subprocess.run([sys.executable, "-c", KILLED, str(step), leak.id, SECRET], cwd=root)
    assert killed.returncode == -9 and operator.verify().intact
    claude.note("Meanwhile")
    if by_repair:
        assert operator.repair()["whole"]
    else:
        operator.redact(leak, why="A password", text=SECRET)
    assert traces_in(root, home) == [] and operator.verify().remarks == []


def test_the_command_gives_its_verdict_first_and_never_repeats_the_text(claude, handoff):
    leaked = claude.claim(f"Log in with {SECRET}")
    done = handoff("redact", leaked.short_id, "--why", "A password", "--text", "-", "--as", "operator", stdin=SECRET)
    assert done.stdout.startswith("Erased the text of 1 event.") and "Out of reach" in done.stdout
    assert "Zebra" not in done.stdout and "(erased)" in handoff("show", leaked.short_id).stdout


@pytest.mark.parametrize(
    ("secret", "text", "is_found"),
    [
        ("café\ncrème brûlée", '"caf\\u00e9\\ncr\\u00e8me br\\u00fbl\\u00e9e"', True),
        ("a<b>&c[d]e", "a&lt;b>&c\\[d\\]e", True),
        ("correct horse battery staple", "It is correct horse bat…", True),
        ("Correct Horse Battery Staple", "2026_thread_ab_correct-horse-battery.md", True),
        ("correct horse battery staple", "the correct horse won", False),
        ("4821", "The PIN is 4821.", True),
        ("4821", "sha256=ab4821cd", False),
        ("p@$!", "use p@$! here", True),
        ("p@$!", "see p. 4", False),
    ],
)
def test_a_text_is_known_when_escaped_or_cut_and_not_by_chance(secret, text, is_found):
    assert TextMatcher([secret]).in_bytes(text.encode()) == is_found


def test_a_write_that_gets_its_turn_right_after_a_redaction_has_forgotten_the_text(operator):
    leak = operator.claim(f"The staging password is {SECRET}")
    lock, seen = operator._turn, []

    class Turn:
        """The workspace's lock, for which another thread's write is waiting."""

        depth, has_handed_over = 0, False

        def __enter__(self):
            lock.acquire()
            self.depth += 1

        def __exit__(self, *raised):
            self.depth -= 1
            lock.release()
            if not self.depth and not self.has_handed_over:
                self.has_handed_over = True
                operator.claim("The staging password has changed")
                seen.append((operator.root / "HANDSHAKE.md").read_text(encoding="utf-8"))

    operator._turn = Turn()
    operator.redact(leak, why="A leak")
    (handshake,) = seen
    assert "has changed" in handshake and "Zebra" not in handshake
