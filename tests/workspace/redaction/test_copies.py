"""The copies that lie outside the database: each is scrubbed if the product made it, and otherwise named."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from cli.viewer.page import write_export
from handoff_ledger import Workspace
from tests.workspace.redaction.test_redact import SECRET, git, traces_in


@pytest.fixture
def leaked(claude):
    claude.claim("The cache is per process")
    return claude.message(f"{SECRET} is the login", to="codex")


def redact(operator, leaked, **more):
    """Returns what is named as out of reach, less the last line, which is always there."""
    result = operator.redact(leaked, why="A password", text=SECRET, **more)
    assert result["failed"] == [] and "older release" in result["out_of_reach"][-1]
    return result["out_of_reach"][:-1]


def export(work, path):
    write_export(work, path, since=None, until=None)
    return path


def test_exports_replays_and_backups_are_scrubbed_wherever_they_were_written(operator, claude, root, home, tmp_path):
    earlier = export(operator, root / "earlier.html").read_bytes()
    leaked = claude.message(f"{SECRET} is the login", to="codex")
    second = claude.claim("The gate opens for tangerine-4471")
    for folder in (root, tmp_path):
        export(operator, folder / "audit.page")
        operator.replay(folder / "then")
        operator.backup(folder / "copy")
    claude.claim("A later fact")
    listed = operator.redact(leaked, why="A password", text=SECRET, dry_run=True)
    assert {"audit.page", str(tmp_path / "audit.page")} <= set(listed["files"]) and len(listed["out_of_reach"]) == 1
    assert redact(operator, leaked) == [] and traces_in(tmp_path, home) == []
    assert (root / "earlier.html").read_bytes() == earlier
    assert "(erased)" in next((tmp_path / "then").rglob("*thread*")).read_text()
    with Workspace.open(tmp_path / "copy") as backup:
        assert backup.verify().problems == []
    export(operator, root / "audit.page")
    operator.redact(second, why="Another")
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"tangerine" in file.read_bytes()]
    assert "A later fact" not in (tmp_path / "then/HANDSHAKE.md").read_text()


def test_an_export_of_a_text_too_short_to_search_for_is_scrubbed_after_the_project_moves(operator, claude, root):
    leaked = claude.claim("zebra")
    export(operator, root / "audit.html")
    for work in (claude, operator):
        work.close()
    with Workspace.open(root.rename(root.with_name("moved")), agent="operator") as moved:
        moved.redact(leaked, why="A password")
        assert "since been erased" in (moved.root / "audit.html").read_text()


def test_files_that_the_user_made_or_changed_are_named_and_left_alone(operator, leaked, root, home):
    (root / "docs").mkdir()
    shutil.copy(export(operator, root / "edited.html"), root / "docs/copied.html")
    with open(root / "edited.html", "a") as file:
        file.write("<!-- My remarks -->")
    shutil.copy(next((root / ".handoff/handoffs").glob("*thread*")), root / "docs/thread.md")
    (root / "claim.tlog-proof").write_text(operator.prove(leaked)["proof"])
    (root / "powershell.txt").write_bytes(operator.prove(leaked)["proof"].encode("utf-16"))
    (root / ".handoff/backups/mine.txt").write_text(f"{SECRET}\n")
    with closing(sqlite3.connect(root / ".handoff/backups/mine.db")) as db, db:
        db.execute("CREATE TABLE logins AS SELECT ?", (SECRET,))
    names = ["edited.html", "docs/copied.html", "docs/thread.md", "claim.tlog-proof", "powershell.txt"]
    names += [".handoff/backups/mine.txt", ".handoff/backups/mine.db"]
    theirs = {root / name: (root / name).read_bytes() for name in names}
    for named in (redact(operator, leaked, dry_run=True), redact(operator, leaked)):
        assert {root / line.partition(", ")[0] for line in named} == set(theirs)
    assert {file: file.read_bytes() for file in theirs} == theirs and set(traces_in(root, home)) <= set(theirs)


def test_a_backup_that_is_in_use_or_away_is_named(operator, leaked, tmp_path):
    operator.backup(tmp_path / "used")
    operator.backup(tmp_path / "away.db")
    (tmp_path / "away.db").unlink()
    with Workspace.open(tmp_path / "used", agent="codex") as used:
        note = used.note("Work of its own")
        named = redact(operator, leaked)
        assert "Work of its own" in used.show(note.id).text
    assert f"the backup at {tmp_path / 'away.db'}, which is not there now" in named
    assert f"the copy of this ledger at {tmp_path / 'used/.handoff/ledger.db'}" in named


def test_the_spare_copy_of_a_replaced_ledger_is_scrubbed(operator, claude, root, home):
    claude.claim(f"Log in with {SECRET}")
    for work in (claude, operator):
        work.close()
    next(home.rglob("operator.key")).unlink()
    with Workspace.init(root, agent="operator", new=True) as new:
        assert redact(new, new.search("zebra", type="claim")[0]["id"]) == []
    assert traces_in(root, home) == []


def test_gits_index_and_history_are_named_only_if_they_hold_the_text(operator, claude, root):
    git(root, "init", "-b", "main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Before")
    leaked = claude.claim(f"Log in with {SECRET}")
    assert redact(operator, leaked, dry_run=True) == []
    git(root, "add", ".")
    assert redact(operator, leaked, dry_run=True) == ["git's index, until you stage the changed files"]
    git(root, "commit", "-m", "After")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True)[:8]
    assert len(redact(operator, leaked)) == 2
    git(root, "add", ".")
    assert redact(operator, leaked) == [f"git history, as in commit {commit} of main, and wherever that was pushed"]


def test_the_cache_of_a_git_remote_is_dropped_and_the_remote_is_named(operator, leaked, root, tmp_path):
    def objects_in(repository):
        return subprocess.check_output(["git", f"--git-dir={repository}", "cat-file", "--batch", "--batch-all-objects"])

    git(tmp_path, "init", "--bare", "server.git")
    operator.add_remote("team", f"git+{(tmp_path / 'server.git').as_uri()}")
    operator.sync()
    (cache,) = (root / ".handoff/local/remotes").glob("*.git")
    assert b"Zebra" in objects_in(cache)
    assert redact(operator, leaked)[0].startswith("the remote team until the next sync") and not cache.exists()
    operator.sync()
    assert b"Zebra" not in objects_in(cache) and operator.verify().intact


def test_a_workspace_that_stays_open_never_shows_or_writes_the_text_again(operator, claude, leaked, root, home):
    assert "Zebra" in claude.show(leaked.id).text and claude.search("zebra")
    claude.note("Keeps its state for the next write")
    assert claude.redactions() == 0 and redact(operator, leaked) == [] and claude.redactions() == 1
    claude.reply(leaked, "Renders the thread again")
    assert "Zebra" not in claude.show(leaked.id).text and claude.search("zebra") == []
    assert traces_in(root, home) == []
