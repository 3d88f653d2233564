"""Folders are moved, swapped, copied, cleaned and reused, and each ledger stays itself."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from handoff_ledger import Workspace
from handoff_ledger.clones import resume_or_join
from handoff_ledger.errors import Broken, NotFound, Refused
from ledger.home import Home


def git(folder, *arguments):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
    return subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


def start(folder, *, remote=None, **where):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    with Workspace.init(folder, agent="claude", **where) as work:
        work.claim(f"First in {folder.name}")
        if remote:
            work.add_remote("team", str(remote))
            work.sync()
        ledger = work.layout.ledger_id
    commit(folder)
    return ledger


def claim(folder, text):
    with Workspace.open(folder, agent="claude") as work:
        return work.claim(text)


def claims(folder):
    with Workspace.open(folder) as work:
        return {event["body"]["text"] for event in work.log() if event["type"] == "claim"}


def chains(folder):
    with Workspace.open(folder) as work:
        return 1 + sum(event["type"] == "chain" for event in work.log())


def verify(folder):
    with Workspace.open(folder) as work:
        return work.verify()


def repair(folder, *arguments, **options):
    with Workspace.open(folder) as work:
        return work.repair(*arguments, **options)


def swap(one, other):
    one.rename(aside := one.with_name("aside"))
    other.rename(one)
    aside.rename(other)


@pytest.fixture
def shop(tmp_path):
    return tmp_path.resolve() / "shop"


@pytest.fixture
def blog(tmp_path):
    return tmp_path.resolve() / "blog"


@pytest.fixture
def sandboxed(monkeypatch):
    """Makes a claim while HANDOFF_HOME cannot be written. File modes would not stop root."""

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    def run(folder, text):
        with monkeypatch.context() as patch:
            patch.setattr("ledger.spare.files.SpareCopy.push", refuse)
            patch.setattr("ledger.home._write", refuse)
            return claim(folder, text)

    return run


def test_swapped_projects_keep_their_events_and_chains(shop, blog):
    start(shop), start(blog)
    for text in ("After one swap", "After two"):
        swap(shop, blog)
        for folder in (shop, blog):
            assert verify(folder).intact
            claim(folder, text)
    assert claims(shop) == {"First in shop", "After one swap", "After two"}
    assert (chains(shop), chains(blog)) == (1, 1)


def test_swapped_copies_of_one_ledger_are_no_rollback(shop, blog):
    start(shop)
    shutil.copytree(shop, blog)
    claim(blog, "In the copy"), claim(shop, "In the original")
    swap(shop, blog)
    assert verify(shop).intact and verify(blog).intact
    claim(shop, "In the copy again"), claim(blog, "In the original again")
    assert (chains(shop), chains(blog)) == (2, 1)


def test_a_clone_at_a_reused_path_joins_its_own_ledger(shop, blog, tmp_path):
    start(shop)
    start(blog, remote=tmp_path / "drive", home=tmp_path / "elsewhere")
    shutil.rmtree(shop)
    git(tmp_path, "clone", "-q", blog, shop)
    Workspace.join(shop).close()
    assert claims(shop) == {"First in blog"} and verify(shop).intact
    assert not git(shop, "diff", ".handoff/config.toml")


def test_a_new_project_at_a_reused_path_gets_a_new_ledger_and_is_told_of_the_old(shop):
    old = start(shop)
    shutil.rmtree(shop)
    shop.mkdir()
    git(shop, "init", "-q")
    with pytest.raises(NotFound, match=f"repair --keep {old[:8]}"):
        repair(shop)
    with Workspace.init(shop, agent="claude") as work:
        assert old[:8] in work.earlier and not claims(shop)
    assert repair(shop, keep=old[:8])["whole"] and claims(shop) == {"First in shop"}


def test_a_moved_repository_is_restored_after_git_clean_took_even_its_settings(shop, blog):
    shop.mkdir()
    git(shop, "init", "-q")
    Workspace.init(shop, agent="claude").close()
    claim(shop, "Never committed")
    shop.rename(blog)
    git(blog, "clean", "-xdfq")
    assert repair(blog)["whole"] and claims(blog) == {"Never committed"}


@pytest.mark.parametrize("replaced", [".handoff/ledger.db", ".handoff"])
@pytest.mark.parametrize("kept", ["shop", "blog"])
def test_a_substituted_ledger_waits_for_the_operators_choice(shop, blog, replaced, kept):
    ids = {"shop": start(shop), "blog": start(blog)}
    if replaced == ".handoff":
        shutil.rmtree(shop / replaced)
        shutil.copytree(blog / replaced, shop / replaced)
    else:
        shutil.copy(blog / replaced, shop / replaced)
    verdict = verify(shop)
    assert (verdict.exit_code, verdict.problems[0].kind) == (3, "other_ledger")
    assert '("shop")' in verdict.headline and all(f"--keep {one[:8]}" in verdict.remedy for one in ids.values())
    for refused in (lambda: claim(shop, "Astray"), lambda: repair(shop), lambda: resume_or_join(Workspace.open(shop))):
        with pytest.raises(Broken, match="which to keep"):
            refused()
    assert repair(shop, keep=ids[kept][:8])["whole"]
    claim(shop, "After the choice")
    assert claims(shop) == {f"First in {kept}", "After the choice"} and verify(shop).intact
    assert bool(list(shop.glob(".handoff/backups/replaced-*/ledger.db"))) == (kept == "shop")
    other = b"First in blog" if kept == "shop" else b"First in shop"
    assert other not in (shop / ".handoff/ledger.db").read_bytes()


def test_an_open_workspace_does_not_write_into_the_project_that_took_its_path(shop, blog):
    start(shop), start(blog)
    with Workspace.open(shop, agent="claude") as work:
        work.claim("Before")
        swap(shop, blog)
        with pytest.raises(Broken, match="another ledger"):
            work.claim("After")
    assert (claims(shop), claims(blog)) == ({"First in blog"}, {"First in shop", "Before"})


def test_a_copy_says_that_it_splits_the_ledger_and_what_it_lacks(shop, blog, home):
    ledger = start(shop)
    shutil.copytree(shop, blog)
    assert f"separate copy of the ledger in {shop}" in claim(blog, "Only here").warnings[0]
    assert not claim(blog, "Also here").warnings
    shutil.rmtree(blog)
    assert "lacks 2 events written in a copy that is no longer at" in verify(shop).remarks[0]
    repaired = repair(shop, Home(home).spare(ledger).folder)
    assert repaired["set_aside"] is None and "Only here" in claims(shop) and not verify(shop).remarks


def test_a_new_clone_gets_what_a_deleted_one_had_not_sent(shop, blog, tmp_path):
    start(shop, remote=tmp_path / "drive")
    git(tmp_path, "clone", "-q", shop, blog)
    claim(shop, "Not sent")
    shutil.rmtree(shop)
    Workspace.join(blog).close()
    assert "Not sent" in claims(blog)


@pytest.mark.parametrize("committed", [True, False])
def test_repair_reports_a_sandboxed_write_that_git_clean_took(shop, sandboxed, committed):
    start(shop)
    lost = sandboxed(shop, "In the sandbox")
    commit(shop) if committed else git(shop, "checkout", "-q", ".")
    git(shop, "clean", "-xdfq")
    repaired = repair(shop)
    assert not repaired["whole"] and "read-only, 1 event could not be brought back" in repaired["lost"][-1]
    assert (lost.id[:8] in repaired["lost"][0]) == committed
    assert repair(shop)["whole"] and verify(shop).intact
    with Workspace.open(shop) as work:
        assert "lost" in [finding["kind"] for finding in work.audit()]


def test_a_lost_event_that_was_sent_comes_back_without_a_fork(shop, blog, sandboxed, tmp_path):
    start(shop, remote=tmp_path / "drive")
    sandboxed(shop, "In the sandbox")
    shutil.copy(shop / ".handoff/ledger.db", tmp_path / "backup.db")
    git(shop, "clean", "-xdfq")
    assert not repair(shop)["whole"]
    assert repair(shop, tmp_path / "backup.db")["whole"]
    assert "In the sandbox" in claims(shop) and verify(shop).intact


def test_a_copy_keeps_one_chain_while_nothing_can_be_recorded_of_it(shop, blog, sandboxed):
    start(shop)
    shutil.copytree(shop, blog)
    sandboxed(blog, "One")
    blog.rename(moved := blog.with_name("moved"))
    sandboxed(moved, "Two"), claim(moved, "Three")
    assert chains(moved) == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot delete an open file")
def test_an_open_workspace_cannot_undo_a_repair(shop, handoff):
    start(shop)
    with Workspace.open(shop, agent="claude") as work:
        work.claim("In the WAL")
        for file in shop.glob(".handoff/ledger.db-*"):
            file.unlink()
        handoff("repair", cwd=shop)
        handoff("claim", "After the repair", "--as", "codex", cwd=shop)
        assert "After the repair" in claims(shop)
        work.claim("And on")
    assert verify(shop).intact and len(claims(shop)) == 4


def test_reads_make_no_file_where_there_is_no_database(shop, blog, handoff_here):
    start(shop)
    git(shop, "clone", "-q", shop, blog)
    before = set(blog.rglob("*"))
    for read in ("verify", "log", "status", "show", "audit", "checkpoint"):
        assert handoff_here(read, cwd=blog, exits=None).returncode
    assert set(blog.rglob("*")) == before


def test_a_repository_does_not_write_to_the_personal_ledger(handoff):
    user = Path.home().resolve()
    handoff("init", "--home", cwd=user)
    (project := user / "code").mkdir()
    git(project, "init", "-q")
    for refused in (["claim", "Astray"], ["connect", "claude"], ["remote", "add", "team", user / "drive"]):
        assert "Next: handoff setup" in handoff(*refused, "--as", "claude", cwd=project, exits=1).stderr
    assert not handoff("hook", "claude", "start", stdin='{"session_id": "s1"}', cwd=project).stdout
    handoff("claim", "Meant for it", "--as", "claude", "-C", user, cwd=project)
    assert "Meant for it" in handoff("show", cwd=project).stdout and claims(user) == {"Meant for it"}


def test_git_stages_no_key_wherever_the_home_folder_is(shop, blog):
    start(shop), start(blog)
    for repository in (shop, blog):
        with Workspace.open(shop, agent="codex", home=repository / "keys") as work:
            work.claim("With a new key")
        git(repository, "add", "-A")
        assert list(repository.rglob("*.key")) and "ledgers/" not in git(repository, "ls-files")


def test_only_the_operator_keeps_a_ledger_and_only_one_that_has_been_here(shop, blog):
    ours, theirs = start(shop), start(blog)
    with pytest.raises(NotFound):
        repair(shop, keep=theirs)
    with Workspace.open(shop, agent="claude") as work, pytest.raises(Refused, match="Only the operator"):
        work.repair(keep=ours)


@pytest.mark.parametrize("names", [("fix", "other"), ("fix", "fix")])
def test_a_worktree_does_not_follow_its_repositorys_path_into_another_project(shop, blog, tmp_path, names):
    start(shop), start(blog)
    git(shop, "worktree", "add", "-q", tree := tmp_path / "of-shop" / names[0])
    git(blog, "worktree", "add", "-q", tmp_path / "of-blog" / names[1])
    swap(shop, blog)
    with pytest.raises(NotFound, match="git worktree repair"):
        claim(tree, "About the shop")
    git(shop, "worktree", "repair"), git(blog, "worktree", "repair")
    claim(tree, "About the shop")
    assert claims(blog) == {"First in shop", "About the shop"}


@pytest.mark.parametrize("remedy", ["repair", "setup"])
def test_a_private_ledger_is_still_private_after_git_clean(shop, handoff_here, remedy):
    shop.mkdir()
    git(shop, "init", "-q")
    handoff_here("setup", "--private", "claude", cwd=shop)
    claim(shop, "Between us")
    git(shop, "clean", "-xdfq")
    handoff_here(remedy, cwd=shop)
    assert claims(shop) == {"Between us"} and not git(shop, "status", "--porcelain")


def test_settings_that_were_never_committed_outlast_git_clean(shop, tmp_path):
    shop.mkdir()
    git(shop, "init", "-q")
    with Workspace.init(shop) as work:
        work.add_remote("team", str(tmp_path / "drive"))
    settings = (shop / ".handoff/config.toml").read_text()
    git(shop, "clean", "-xdfq")
    assert repair(shop)["whole"] and (shop / ".handoff/config.toml").read_text() == settings


def test_an_older_branch_does_not_bring_back_a_replaced_ledger(shop):
    start(shop)
    git(shop, "branch", "old")
    for _ in range(2):
        (shop / ".handoff/ledger.db").unlink()
        Workspace.init(shop, new=True).close()
        commit(shop)
    claim(shop, "In the third")
    git(shop, "checkout", "-qf", "old")
    claim(shop, "On the old branch")
    git(shop, "clean", "-xdfq")
    repair(shop)
    assert {"In the third", "On the old branch"} <= claims(shop) and not git(shop, "diff", ".handoff/config.toml")


def test_taking_in_each_others_events_comes_to_an_end(shop, blog, home):
    spare = Home(home).spare(start(shop)).folder
    shutil.copytree(shop, blog)
    claim(shop, "One"), claim(blog, "Two")
    repair(shop, spare), repair(blog, spare)
    assert not verify(shop).remarks and not verify(blog).remarks


def test_a_copy_whose_chain_another_took_is_no_rollback(shop, blog):
    start(shop)
    shutil.copytree(shop, blog)
    claim(blog, "In the copy")
    git(blog, "clean", "-xdfq")
    swap(shop, blog)
    repair(shop)
    assert verify(blog).status != "broken"


def test_a_resume_that_joins_by_itself_tells_of_a_lost_write(shop, sandboxed, handoff, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "hub.git")
    git(tmp_path, "clone", "-q", "hub.git", shop)
    handoff("setup", "--share", "claude", cwd=shop)
    commit(shop)
    sandboxed(shop, "In the sandbox")
    git(shop, "clean", "-xdfq")
    resumed = handoff("resume", "--as", "claude", cwd=shop)
    assert "could not be brought back" in resumed.stdout + resumed.stderr
    assert "could not bring everything back" in handoff("audit", cwd=shop, exits=None).stdout


def test_an_empty_git_folder_is_no_repository(shop, handoff_here):
    shop.mkdir()
    (empty := shop.with_name(".git")).mkdir()
    assert f"Set up {shop}" in handoff_here("setup", "claude", cwd=shop).stdout
    assert not list(empty.iterdir())


def test_a_host_and_a_container_that_share_a_folder_keep_one_chain_each(shop, tmp_path):
    start(shop)
    for turn in range(3):
        with Workspace.open(shop, agent="codex", home=tmp_path / "container") as work:
            work.claim(f"Inside, turn {turn}")
        claim(shop, f"Outside, turn {turn}")
    assert chains(shop) == 2
