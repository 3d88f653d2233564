import shutil
import subprocess
from contextlib import ExitStack

import pytest

from handoff_ledger import Workspace
from handoff_ledger.files import catching_up, tracked
from handoff_ledger.ignoring import keep_ignored
from projections.documents import catalog


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Work")


def hand_off(work, goal="Ship"):
    return work.seam(goal=goal, stopped="Half way", next="Finish a.py")


def documents(work):
    return {file.relative_to(work.root).as_posix(): file.read_bytes() for file in work.layout.document_files()}


def page(work):
    return work.root / "HANDSHAKE.md"


def assert_calm(*works):
    for work in works:
        assert work.verify().exit_code == 0 and not work.status()["problems"]
        assert not git(work.root, "status", "--porcelain") and not work.log(type="backup")


@pytest.fixture
def main(root, claude):
    """The branch `old` tracks the documents, and `main` ignores them."""
    git(root, "init", "-b", "main")
    claude.claim("Committed fact")
    hand_off(claude, "First")
    commit(root)
    git(root, "branch", "old")
    claude.layout.change_setting("git", "documents", "ignored")
    keep_ignored(claude.layout)
    git(root, "rm", "-r", "--cached", "HANDSHAKE.md", ".handoff/handoffs")
    commit(root)
    claude.claim("Later fact")
    return claude


@pytest.fixture
def worktree(main, clock):
    def add(name, start="main"):
        git(main.root, "worktree", "add", "-b", name, main.root.parent / name, start)
        return cleanup.enter_context(Workspace.open(main.root.parent / name, agent="codex", clock=clock))

    with ExitStack() as cleanup:
        yield add


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


def test_a_write_reaches_every_worktree_with_one_rendering_and_no_git(main, worktree, monkeypatch):
    one, two = worktree("one"), worktree("two")
    hand_off(one)
    assert documents(main) == documents(one) == documents(two)
    rendered, asked = spy(monkeypatch, catalog, "render"), spy(monkeypatch, tracked, "tracked_documents")
    main.claim("Seen everywhere")
    assert [name for _, name in rendered] == ["handshake"] and not asked
    assert "Seen everywhere" in page(two).read_text()
    assert_calm(main, one, two)


@pytest.mark.parametrize("record", [True, False])
def test_resume_fills_a_new_worktree_and_then_renders_nothing(main, worktree, monkeypatch, record):
    new = worktree("new")
    new.resume(record=record)
    assert documents(new) == documents(main)
    caught_up = spy(monkeypatch, catching_up, "catch_up")
    new.resume(record=record)
    assert not caught_up
    assert_calm(new)


def test_resume_leaves_committed_documents_alone(root, claude):
    page(claude).unlink()
    claude.resume()
    assert not page(claude).exists()


def test_a_new_worktree_is_filled_a_few_documents_at_a_time(main, worktree, monkeypatch):
    for number in range(4):
        hand_off(main, f"Goal {number}")
    monkeypatch.setattr(catching_up, "_OWED_ELSEWHERE", 2)
    new = worktree("new")
    main.claim("One")
    assert page(new).exists() and len(documents(new)) < len(documents(main))
    assert_calm(new)
    for number in range(3):
        main.claim(f"More {number}")
    assert documents(new) == documents(main)


def test_a_worktree_that_cannot_be_written_is_skipped_and_catches_up(main, worktree):
    away, blocked = worktree("away"), worktree("blocked")
    main.claim("One")
    away.root.rename(away.root.with_name("unmounted"))
    shutil.rmtree(blocked.root / ".handoff/handoffs")
    (blocked.root / ".handoff/handoffs").touch()
    assert not hand_off(main).warnings and not away.root.exists()
    away.root.with_name("unmounted").rename(away.root)
    (blocked.root / ".handoff/handoffs").unlink()
    assert_calm(away, blocked)
    main.claim("Two")
    assert documents(main) == documents(away) == documents(blocked)


@pytest.mark.parametrize("path", ["HANDSHAKE.md", ".handoff/handoffs/INDEX.md"])
@pytest.mark.parametrize("change", [lambda old: b"Mine\n", lambda old: b"Mine\n" + old, lambda old: old])
def test_an_overwrite_waits_for_a_write_in_its_own_worktree(main, worktree, path, change):
    other = worktree("other")
    other.resume()
    overwrite = change((other.root / path).read_bytes())
    hand_off(main, "Second")
    (other.root / path).write_bytes(overwrite)
    hand_off(main, "Third")
    main.render()
    other.resume()
    assert (other.root / path).read_bytes() == overwrite and other.verify().exit_code == 4
    assert_calm(main)
    assert "changed outside the ledger" in other.claim("Next").warnings[0]
    assert [file.read_bytes() for file in (main.layout.backups / "rescued").iterdir()] == [overwrite]
    assert other.verify().intact and documents(other) == documents(main)


def test_tracked_files_are_never_written_and_are_no_alarm(main, worktree):
    old = worktree("older", "old")
    before = page(old).read_bytes()
    for work in (main, old):
        hand_off(work)
        work.render()
        work.resume()
    assert page(old).read_bytes() == before and documents(old).keys() == documents(main).keys()
    assert "HANDSHAKE.md" in old.render()["tracked"]
    assert "git tracks" in old.verify().text and "not up to date" not in old.verify().text
    assert_calm(main, old)


def test_an_edit_to_a_tracked_document_is_caught_and_its_remedy_works(main, worktree):
    old = worktree("older", "old")
    page(old).write_text("Mine\n")
    old.claim("Next")
    verdict = old.verify()
    assert verdict.exit_code == 4 and old.status()["problems"] and page(old).read_text() == "Mine\n"
    git(old.root, *verdict.remedy.rpartition("  git ")[2].split())
    assert_calm(old)


def test_the_edit_hook_allows_a_hand_kept_file_beside_a_private_ledger(root, handoff):
    git(root, "init", "-b", "main")
    (root / "HANDSHAKE.md").write_text("Ours\n")
    commit(root)
    handoff("setup", "--private")
    edit = '{"session_id": "a", "tool_input": {"file_path": "HANDSHAKE.md"}}'
    assert "deny" not in handoff("hook", "claude", "pre-edit", stdin=edit).stdout
    git(root, "rm", "HANDSHAKE.md")
    handoff("resume")
    assert "deny" in handoff("hook", "claude", "pre-edit", stdin=edit).stdout


def test_a_hand_kept_file_is_no_alarm_even_when_edited(main):
    page(main).write_text("Ours\n")
    git(main.root, "add", "-f", "HANDSHAKE.md")
    assert main.verify_files(staged=True)["status"] == "intact"
    commit(main.root)
    page(main).write_text("Ours, edited\n")
    assert not main.claim("Next").warnings and page(main).read_text() == "Ours, edited\n"
    assert main.verify().intact and not main.status()["problems"] and main.verify_files()["status"] == "intact"


@pytest.mark.parametrize("writes_there", [True, False])
@pytest.mark.parametrize("tracks_all", [True, False])
def test_switching_to_an_older_branch_and_back_is_no_alarm(main, writes_there, tracks_all):
    git(main.root, "switch", "old")
    if not tracks_all:
        git(main.root, "rm", "HANDSHAKE.md", ".handoff/handoffs/INDEX.md")
        commit(main.root)
    if writes_there:
        hand_off(main)
    assert_calm(main)
    git(main.root, "switch", "main")
    assert_calm(main)
    main.resume()
    assert not main.render()["written"]
    assert_calm(main)


def test_files_that_git_stops_tracking_but_leaves_are_no_alarm(main, worktree):
    old = worktree("older", "old")
    hand_off(main)
    git(old.root, "rm", "-r", "--cached", "HANDSHAKE.md", ".handoff/handoffs")
    commit(old.root)
    assert_calm(old)
    old.resume()
    assert documents(old) == documents(main)
    assert_calm(old)


def test_older_files_that_git_checked_out_before_setup_are_not_rescued(root, claude, handoff_here):
    git(root, "init", "-b", "main")
    for goal in ("First", "Second"):
        hand_off(claude, goal)
        commit(root)
    git(root, "switch", "--detach", "HEAD~")
    handoff_here("setup")
    assert "Second" in page(claude).read_text() and not claude.log(type="backup")


def test_an_old_copy_is_caught_where_git_used_to_track_the_file(main, worktree):
    old = worktree("older", "old")
    old.resume()
    copy = page(old).read_bytes()
    git(old.root, "merge", "main")
    assert_calm(old)
    page(old).write_bytes(copy)
    assert old.verify().exit_code == 4


def test_documents_that_git_cleaned_away_come_back(main, worktree):
    other = worktree("other")
    other.resume()
    git(other.root, "clean", "-fdx")
    assert_calm(other)
    other.claim("Next")
    assert documents(other) == documents(main)


def test_no_file_is_touched_when_git_cannot_say_what_it_tracks(main):
    before = page(main).read_bytes()
    (main.root / ".git/index").write_bytes(b"damaged" * 20)
    assert "git refuses to work in" in main.claim("Next").warnings[-1] and page(main).read_bytes() == before
    assert main.verify().intact


def test_a_write_from_a_git_hook_asks_each_worktree_for_its_own_index(main, worktree, monkeypatch):
    old = worktree("older", "old")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_INDEX_FILE", str(main.root / ".git/index"))
        main.claim("From a hook")
    assert_calm(old)


def test_documents_among_the_users_files_are_ignored_one_by_one(main, worktree):
    main.layout.change_setting("folders", "handoffs", "docs")
    commit(main.root)
    other = worktree("other")
    hand_off(main)
    (other.root / "docs/mine.md").write_text("Mine\n")
    assert git(other.root, "status", "--porcelain", "-uall") == "?? docs/mine.md\n"


def test_a_redaction_reaches_every_worktree(main, worktree, operator):
    other = worktree("other")
    secret = hand_off(main, "Call Zebulon")
    page(other).write_text(page(other).read_text() + "Call Zebulon\n")
    with Workspace.open(main.root, agent="operator") as fresh:
        fresh.redact(secret, why="A name", text="Zebulon")
    assert documents(other) == documents(main) and "zebulon" not in str(documents(other)).lower()
    assert other.verify().intact


def test_a_clone_without_documents_passes_the_footer_check(main, handoff):
    git(main.root, "clone", ".", "../clone")
    assert "git ignores" in handoff("verify", "--files", cwd=main.root.parent / "clone").stdout
