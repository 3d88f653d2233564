import os
import subprocess

import pytest

from handoff_ledger import Broken, NotFound, Refused, Workspace


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Work")


@pytest.fixture
def repository(root, claude):
    git(root, "init", "-b", "main")
    claude.claim("Committed fact")
    claude.close()
    commit(root)
    return root


def test_git_gets_the_documents_and_not_the_events(repository):
    tracked = git(repository, "ls-files").split()
    assert {"HANDSHAKE.md", ".handoff/config.toml"} <= set(tracked)
    assert not [path for path in tracked if any(word in path for word in ("ledger.db", "backups", "local", "lock"))]


def test_older_files_that_git_checked_out_are_counted_but_no_alarm(repository, claude):
    claude.claim("Later fact")
    claude.seam(goal="Ship", stopped="Half way", next="Finish")
    commit(repository)
    git(repository, "checkout", "HEAD~")
    verdict = claude.verify()
    assert verdict.intact and "as git checked it out, and lacks 2 entries" in verdict.text
    assert not claude.claim("Next").warnings
    assert "Later fact" in (repository / "HANDSHAKE.md").read_text() and claude.verify().intact


def test_a_committed_edit_is_still_an_edit(repository, claude):
    (repository / "HANDSHAKE.md").write_text("Mine\n")
    commit(repository)
    assert claude.verify().exit_code == 4


def test_committing_a_stale_copy_or_a_deletion_does_not_excuse_it(repository, claude):
    page = repository / "HANDSHAKE.md"
    older = page.read_bytes()
    claude.claim("Later fact")
    commit(repository)
    page.write_bytes(older)
    os.utime(page, (page.stat().st_mtime - 1,) * 2)  # so as not to share a tick of the clock with the commit
    commit(repository)
    assert [problem.kind for problem in claude.verify().problems] == ["older"]
    page.unlink()
    commit(repository)
    assert [problem.kind for problem in claude.verify().problems] == ["missing"]


@pytest.mark.parametrize("undo", [("stash",), ("restore", "."), ("reset", "--hard")])
def test_git_may_put_back_what_was_committed(repository, claude, undo):
    claude.claim("Later fact")
    git(repository, *undo)
    verdict = claude.verify()
    assert verdict.intact and "lacks 1 entry" in verdict.text


def test_a_worktree_shares_the_ledger_and_has_its_own_files(repository, claude):
    tree = repository.with_name("tree")
    git(repository, "worktree", "add", tree)
    with Workspace.open(tree, agent="codex") as codex:
        assert codex.verify().intact
        codex.claim("From the worktree")
        assert codex.verify().intact and claude.verify().intact
    assert "From the worktree" in (tree / "HANDSHAKE.md").read_text()
    assert "From the worktree" not in (repository / "HANDSHAKE.md").read_text()
    assert not (tree / ".handoff/ledger.db").exists()
    assert not claude.claim("Back in main").warnings
    assert "From the worktree" in (repository / "HANDSHAKE.md").read_text()


def test_a_new_worktree_at_an_old_path_has_lost_nothing(repository):
    tree = repository.with_name("tree")
    for _ in range(2):
        git(repository, "worktree", "add", "--detach", tree)
        with Workspace.open(tree, agent="codex") as codex:
            assert codex.verify().intact
            codex.seam(goal="Ship", stopped="Half way", next="Finish")
        git(repository, "worktree", "remove", "--force", tree)


def test_init_in_a_worktree_leaves_the_main_checkout_merely_behind(root):
    git(root, "init")
    commit(root)
    git(root, "worktree", "add", root.with_name("tree"))
    Workspace.init(root.with_name("tree")).close()
    with Workspace.open(root) as work:
        assert work.verify().intact
        assert "HANDSHAKE.md" in work.render()["written"]
        (root / "HANDSHAKE.md").unlink()
        assert work.verify().exit_code == 4


@pytest.mark.parametrize("committed", [True, False])
def test_git_clean_loses_nothing(root, claude, committed):
    git(root, "init")
    claude.claim("First")
    if committed:
        commit(root)
    claude.claim("Second")
    claude.close()
    events = claude.log()
    git(root, "clean", "-xdf")
    with pytest.raises(Broken, match="handoff repair"):
        Workspace.init(root)
    with Workspace.open(root) as work:
        assert work.verify().exit_code == 3
        assert work.repair()["whole"]
        recorded, *restored = work.log()
        assert recorded["type"] == "repair" and restored == events and work.verify().intact
    assert "Second" in (root / "HANDSHAKE.md").read_text()


def test_init_new_leaves_a_cleaned_ledger_behind(repository, claude):
    old = claude.status()["ledger"]
    git(repository, "clean", "-xdf")
    with Workspace.init(repository, new=True, agent="claude") as work:
        work.claim("Afresh")
        assert work.status()["ledger"] != old and work.verify().intact
        assert "Committed fact" in work.show().text


def test_a_clone_without_events_needs_init_new_which_imports_its_documents(repository, claude, tmp_path):
    claude.seam(goal="Ship", stopped="Half way", next="Finish the parser")
    commit(repository)
    clone, other = tmp_path / "clone", tmp_path / "other-machine"
    git(tmp_path, "clone", repository, clone)
    for attempt in (lambda: Workspace.init(clone, home=other), Workspace.open(clone, home=other).verify):
        with pytest.raises(NotFound, match="operator to run `handoff setup --share`"):
            attempt()
    with Workspace.init(clone, new=True, home=other) as work:
        assert "Committed fact" in work.show().text and "attributed to claude" in work.show().text
        assert len(work.log(type="seam")) == 1
        verdict = work.verify()
        assert verdict.intact and not verdict.unchecked, verdict.text


def test_a_clone_on_the_same_machine_is_filled_by_repair(repository, claude, tmp_path):
    git(tmp_path, "clone", repository, "clone")
    with Workspace.open(tmp_path / "clone", agent="codex") as work:
        assert work.repair()["whole"]
        work.claim("In the clone")
        assert "Committed fact" in work.show().text and work.verify().intact
    assert claude.verify().intact


def test_init_new_never_replaces_a_sound_ledger(root, operator):
    with pytest.raises(Refused, match="already has a ledger"):
        Workspace.init(root, new=True)


def test_init_keeps_the_bytes_of_a_hand_kept_handshake(root):
    original = b"# Notes\r\n\r\n- The tide table is in metres\r\n"
    (root / "HANDSHAKE.md").write_bytes(original)
    with Workspace.init(root) as work:
        assert "in metres" in work.show().text and work.verify().intact
    assert original in [file.read_bytes() for file in (root / ".handoff/backups").rglob("*.md")]


def test_init_refuses_keys_inside_the_project(root):
    with pytest.raises(Refused, match="private keys"):
        Workspace.init(root, home=root / "keys")
    assert not list(root.iterdir())
