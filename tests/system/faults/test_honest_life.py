"""Nothing that happens in honest use makes `verify` raise an alarm, or makes the next write rescue a file."""

import shutil
import threading
from datetime import UTC, datetime

import pytest

from handoff_ledger.files.publisher import Publisher
from handoff_ledger.files.render_state import RenderState
from ledger.writing.writer import Writer
from tests.workspace.test_git_and_init import commit, git


def in_git(scene):
    git(scene.root, "init", "-b", "main")
    commit(scene.root)


def hand_off(scene, **where):
    with scene.open(**where) as work:
        work.seam(goal="Ship", stopped="Nearly there", next="Tag it")


def renamed(scene):
    return scene.root.rename(scene.root.with_name("renamed ü"))


def moved_to_another_disk(scene):
    moved = shutil.copytree(scene.root, scene.folder / "disk/deep/tidewatch")
    shutil.rmtree(scene.root)
    return moved


def moved_and_moved_back(scene):
    away = renamed(scene)
    scene.claim(root=away)
    away.rename(scene.root)


def reached_by_a_link(scene):
    (scene.folder / "link").symlink_to(scene.root)
    return scene.folder / "link"


def a_worktree_that_fell_behind(scene):
    in_git(scene)
    git(scene.root, "worktree", "add", scene.folder / "branch")
    hand_off(scene)
    return scene.folder / "branch"


def the_main_checkout_after_work_in_a_worktree(scene):
    hand_off(scene, root=a_worktree_that_fell_behind(scene))


def older_files_checked_out(scene):
    in_git(scene)
    hand_off(scene)
    commit(scene.root)
    git(scene.root, "checkout", "HEAD~")


def newer_files_stashed(scene):
    in_git(scene)
    scene.claim()
    git(scene.root, "stash")


def changed_line_endings(scene):
    for path, data in scene.truth["files"].items():
        (scene.root / path).write_bytes(data.replace(b"\n", b"\r\n"))


def older_files_checked_out_with_other_line_endings(scene):
    older_files_checked_out(scene)
    git(scene.root, "config", "core.autocrlf", "true")
    git(scene.root, "checkout", "main")
    git(scene.root, "checkout", "HEAD~")


def vacuumed(scene):
    with scene.raw() as db:
        db.executescript("VACUUM; ANALYZE; REINDEX; PRAGMA journal_mode = DELETE")


def the_users_own_view_and_index(scene):
    with scene.raw() as db:
        db.executescript("CREATE VIEW mine AS SELECT id FROM events; CREATE INDEX by_actor ON events (actor)")


def a_clock_set_back(scene):
    hand_off(scene, now=datetime(2001, 1, 1, tzinfo=UTC))


def an_agents_key_deleted(scene):
    (scene.copy.home.keys_folder(scene.ledger) / "claude.key").unlink()


def every_key_rotated(scene):
    with scene.open("operator") as operator:
        for name in ("claude", "machine", "operator"):
            operator.rotate_key(name)
        operator.order("Signed with the new key")


def a_redaction(scene):
    secret = scene.claim("The gate opens with swordfish")
    with scene.open("operator") as operator:
        operator.redact(secret, why="A password")


def assert_no_alarm(scene, root=None):
    verdict = scene.verify(root=root)
    assert (verdict.status, verdict.unchecked) == ("intact", []), verdict.text
    assert scene.claim("And on we go", root=root).warnings == []
    verdict = scene.verify(root=root)
    assert (verdict.status, verdict.unchecked, verdict.unanchored) == ("intact", [], 0), verdict.text


@pytest.mark.parametrize(
    "life",
    [
        renamed,
        moved_to_another_disk,
        moved_and_moved_back,
        reached_by_a_link,
        a_worktree_that_fell_behind,
        the_main_checkout_after_work_in_a_worktree,
        older_files_checked_out,
        newer_files_stashed,
        changed_line_endings,
        older_files_checked_out_with_other_line_endings,
        vacuumed,
        the_users_own_view_and_index,
        a_clock_set_back,
        an_agents_key_deleted,
        every_key_rotated,
        a_redaction,
    ],
    ids=lambda life: life.__name__,
)
def test_no_alarm(scene, life):
    assert_no_alarm(scene, life(scene))


@pytest.mark.parametrize(
    "step", [(Writer, "_save_at_home"), (Publisher, "write"), (RenderState, "save")], ids=lambda s: s[1]
)
def test_no_alarm_after_crashes_between_the_commit_and_the_rendering(scene, monkeypatch, step):
    def crash(*arguments):
        raise KeyboardInterrupt

    for _ in range(2):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(*step, crash)
            hand_off(scene)
    assert_no_alarm(scene)


def test_no_alarm_in_a_worktree_that_was_rendered_before_a_redaction(scene):
    worktree = a_worktree_that_fell_behind(scene)
    secret = scene.claim("The gate opens with swordfish", root=worktree)
    with scene.open("operator") as operator:
        operator.redact(secret, why="A password")
    verdict = scene.verify(root=worktree)
    assert verdict.intact, verdict.text
    with scene.open(root=worktree) as work:
        assert work.render()["rescued"] == {}
    assert "swordfish" not in (worktree / "HANDSHAKE.md").read_text()
    assert_no_alarm(scene, worktree)


def test_no_alarm_during_writes(scene):
    stop, sizes = threading.Event(), set()

    def write():
        while not stop.is_set():
            hand_off(scene)
            stop.wait(0.03)  # so that a verify which wants the lock soon gets it

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while len(sizes) < 6 and writer.is_alive():
            verdict = scene.verify()
            assert verdict.intact, verdict.text
            sizes.add(verdict.events)
    finally:
        stop.set()
        writer.join()
    assert len(sizes) == 6
