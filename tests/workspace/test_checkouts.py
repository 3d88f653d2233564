"""Where the ledger and its settings are, what git ignores, and what is said when git refuses."""

import os
import shutil
import subprocess

import pytest

from cli.hooks.call import find_workspace
from handoff_ledger import Refused, Workspace
from handoff_ledger.ignoring import keep_ignored
from handoff_ledger.layout import Layout

needs_links = pytest.mark.skipif(os.name == "nt", reason="links and these names need a POSIX system")


def git(folder, *arguments):
    options = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]
    command = ["git", *options, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Work")


def changes(folder):
    return [line[3:] for line in git(folder, "status", "--porcelain", "-uall", "-z").split("\0") if line]


def start(folder):
    Workspace.init(folder).close()


def claim(folder, text="A fact"):
    with Workspace.open(folder, agent="claude") as work:
        return work.claim(text)


def layout(folder):
    """The layout, which the hooks must find too."""
    with Workspace.open(folder) as work:
        found, light = work.layout, find_workspace(str(folder))
    assert (light.root, light.database, light.config_file) == tuple(
        map(str, (found.root, found.database, found.config_file))
    )
    return found


def worktree(repository, folder, *start_point):
    git(repository, "worktree", "add", "-b", folder.name, folder, *start_point)
    return folder


@pytest.fixture
def no_ledger(root):
    """A repository with no ledger yet, and a branch that will never have one."""
    git(root, "init", "-b", "main")
    commit(root)
    git(root, "branch", "old")
    return root


@pytest.fixture
def project(no_ledger):
    start(no_ledger)
    commit(no_ledger)
    return no_ledger


def test_a_branch_from_before_init_has_the_last_settings_and_hides_the_database(project):
    with Workspace.open(project) as work:
        work.add_remote("team", "../team")
    commit(project)
    git(project, "switch", "old")
    assert changes(project) == []
    assert layout(project).config.remotes() == {"team": "../team"}


def test_a_worktree_uses_its_own_settings_while_the_main_checkout_has_none(project, tmp_path):
    side = worktree(project, tmp_path / "side")
    assert layout(side).config_file == project / ".handoff/config.toml"
    git(project, "switch", "old")
    assert layout(side).config_file == side / ".handoff/config.toml"


def test_a_change_in_a_linked_worktree_takes_effect_and_leaves_the_main_checkout_clean(project, tmp_path):
    side = worktree(project, tmp_path / "side")
    with Workspace.open(side) as work:
        work.add_remote("team", "../team")
    assert (changes(project), changes(side)) == ([], [".handoff/config.toml"])
    assert list(layout(project).config.remotes()) == list(layout(side).config.remotes()) == ["team"]

    layout(project).change_setting("remotes", "disk", "../disk")
    assert list(layout(side).config.remotes()) == ["team", "disk"]
    assert "team" not in (project / ".handoff/config.toml").read_text()

    git(project, "checkout", "--", ".handoff/config.toml")
    commit(side)
    git(project, "merge", "side")
    assert layout(side).config_file == project / ".handoff/config.toml"
    claim(project)
    git(project, "checkout", "HEAD~", "--", ".handoff/config.toml")
    assert layout(side).config.remotes() == {}


def test_a_setting_that_is_taken_back_leaves_the_file_as_it_was(project):
    layout(project).change_setting("remotes", "team", "../team")
    layout(project).change_setting("remotes", "team", None)
    assert changes(project) == []


def test_init_in_a_linked_worktree_leaves_the_main_checkout_clean(no_ledger, tmp_path):
    start(side := worktree(no_ledger, tmp_path / "side"))
    assert changes(no_ledger) == [] and ".handoff/config.toml" in changes(side)
    assert layout(no_ledger).ledger_id == layout(side).ledger_id is not None


def test_documents_stay_ignored_on_older_branches_until_a_setting_says_otherwise(project):
    git(project, "branch", "older-settings")
    layout(project).change_setting("git", "documents", "ignored")
    commit(project)
    for branch in ("older-settings", "old"):
        git(project, "switch", "--force", branch)
        claim(project, f"On {branch}")
        assert layout(project).ignores_documents
    assert changes(project) == []
    layout(project).change_setting("git", "documents", "committed")
    claim(project)
    assert not layout(project).ignores_documents and "HANDSHAKE.md" in changes(project)


def test_a_private_ledger_shows_git_nothing(no_ledger):
    Layout.at(no_ledger).make_private()
    start(no_ledger)
    with Workspace.open(no_ledger, agent="claude") as work:
        work.add_remote("team", "../team")
        work.seam(goal="Ship", stopped="Half way", next="Run pytest tests/test_tides.py")
    assert changes(no_ledger) == []
    assert layout(no_ledger).is_private and not (no_ledger / ".handoff/config.toml").exists()


def test_a_read_changes_nothing(project):
    (project / ".git/info/exclude").unlink()
    (project / ".handoff/local/remembered.toml").unlink()
    with Workspace.open(project) as work:
        assert work.verify().intact and not work.layout.ignores_documents
    assert not (project / ".git/info/exclude").exists() and not (project / ".handoff/local/remembered.toml").exists()


def repository_of_kind(kind, source, folder):
    """Make a repository, and return a folder from which to add worktrees."""
    folder.mkdir()
    if kind == "submodule":
        git(folder, "init")
        git(folder, "submodule", "add", source, "shop")
    elif kind == "separate":
        git(folder, "clone", "--separate-git-dir", folder / "store", source, "shop")
    else:
        git(folder, "clone", "--bare", source, kind)
        if kind == "shop/.bare":
            (folder / "shop/.git").write_text("gitdir: ./.bare\n")
    return folder / ("shop.git" if kind == "shop.git" else "shop")


@pytest.mark.parametrize("kind", ["shop.git", "shop/.bare", "shop/.git", "separate", "submodule"])
def test_worktrees_share_a_ledger_that_outlives_them(kind, no_ledger, tmp_path):
    repository = repository_of_kind(kind, no_ledger, tmp_path / "all")
    first, second = (worktree(repository, tmp_path / name) for name in ("first", "second"))
    start(first)
    fact = claim(first)
    roots = [tree.root for tree in layout(second).worktrees()]
    assert roots == ([second, repository, first] if kind == "submodule" else [second, first])
    git(repository, "worktree", "remove", "--force", first)
    with Workspace.open(second, agent="codex") as work:
        assert work.layout.database.exists() and "A fact" in work.show().text and fact.warnings == []
    if kind in ("separate", "submodule"):
        assert layout(repository).database == layout(second).database


@pytest.mark.parametrize("kind", ["separate", "submodule"])
def test_a_main_checkout_with_its_git_folder_elsewhere_keeps_the_ledger(kind, no_ledger, tmp_path):
    start(main := repository_of_kind(kind, no_ledger, tmp_path / "all"))
    assert layout(worktree(main, tmp_path / "side")).database == main / ".handoff/ledger.db"


def test_a_ledger_inside_one_worktree_of_a_bare_repository_is_found_from_the_others(no_ledger, tmp_path):
    repository = repository_of_kind("shop.git", no_ledger, tmp_path / "all")
    first, second = (worktree(repository, tmp_path / name) for name in ("first", "second"))
    start(tmp_path / "made")
    shutil.move(tmp_path / "made/.handoff", second)
    claim(first)
    assert layout(first).database == layout(second).database == second / ".handoff/ledger.db"

    shutil.copytree(
        second / ".handoff",
        first / ".handoff",
        ignore=shutil.ignore_patterns("ledger.db*", "local"),
        dirs_exist_ok=True,
    )
    git(repository, "worktree", "remove", "--force", second)
    with Workspace.open(first) as work:
        assert work.repair()["whole"] and work.layout.database.is_relative_to(repository)


def test_nested_moved_and_pruned_worktrees_keep_the_ledger(project, tmp_path):
    nested, side = worktree(project, project / ".claude/worktrees/x"), worktree(project, tmp_path / "side")
    assert [tree.root for tree in layout(nested).worktrees()] == [nested, project, side]
    moved = side.rename(tmp_path / "moved")
    assert [tree.root for tree in layout(project).worktrees()] == [project, nested]
    assert layout(moved).main == project
    git(project, "worktree", "prune")
    assert layout(moved).main == project
    outside = worktree(project, tmp_path / "outside")
    renamed = project.rename(tmp_path / "renamed")
    assert layout(renamed / ".claude/worktrees/x").main == renamed
    with pytest.raises(Refused, match="git worktree repair"):
        claim(outside)
    git(renamed, "worktree", "repair")
    assert layout(outside).main == renamed


def test_a_ledger_from_before_git_init_is_ignored_at_its_next_write(root):
    start(root)
    git(root, "init")
    (root / ".handoff/.gitignore").unlink()
    claim(root)
    assert changes(root) and not [path for path in changes(root) if "ledger.db" in path or "local" in path]


def test_a_write_succeeds_where_the_rules_cannot_be_written(project):
    shutil.rmtree(project / ".git/info")
    (project / ".git/info").write_text("")
    assert claim(project).warnings == [] and not keep_ignored(layout(project))


@needs_links
def test_each_ledger_has_its_own_block_and_the_users_lines_are_kept(no_ledger):
    exclude, own = no_ledger / ".git/info/exclude", b"# caf\xe9\r\n*.log"
    exclude.write_bytes(own)
    for name in ("a[b] *", "#c\\d "):
        (no_ledger / name).mkdir()
        Layout.at(no_ledger / name).make_private()
        start(no_ledger / name)
    (no_ledger / "ab x").mkdir()
    for name in ("ab x/HANDSHAKE.md", "a[b] */host ", "x.log"):
        (no_ledger / name).touch()
    keep_ignored(first := layout(no_ledger / "a[b] *"), also=["host "])
    before = exclude.read_bytes()
    claim(first.root)
    assert exclude.read_bytes() == before and before.startswith(own + b"\n")
    assert changes(no_ledger) == ["ab x/HANDSHAKE.md"]
    keep_ignored(first, no_longer=["host "])
    assert "a[b] */host " in changes(no_ledger)


def test_the_users_files_in_a_document_folder_are_not_ignored(project):
    for setting in (("git", "documents", "ignored"), ("folders", "handoffs", "docs"), ("folders", "backups", "docs")):
        layout(project).change_setting(*setting)
    (project / "docs").mkdir()
    (project / "docs/mine.md").write_text("Mine\n")
    with Workspace.open(project, agent="claude") as work:
        work.seam(goal="Ship", stopped="Half way", next="Run pytest tests/test_tides.py")
        work.backup()
    assert (project / "docs/INDEX.md").exists()
    assert [path for path in changes(project) if path.startswith("docs")] == ["docs/mine.md"]


@needs_links
def test_the_users_own_link_works_and_is_kept_out_of_git(project, tmp_path):
    (project / ".handoff").rename(tmp_path / "store")
    (project / ".handoff").symlink_to(tmp_path / "store")
    with Workspace.open(project, agent="claude") as work:
        work.seam(goal="Ship", stopped="Half way", next="Run pytest tests/test_tides.py")
        assert work.verify().intact
    assert (tmp_path / "store/handoffs/INDEX.md").exists() and ".handoff" not in changes(project)


@needs_links
@pytest.mark.parametrize("name", [".handoff", ".handoff/local", ".handoff/sections", ".handoff/ledger.db"])
def test_a_committed_link_leads_no_write_elsewhere(name, no_ledger, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (no_ledger / name).parent.mkdir(exist_ok=True)
    (no_ledger / name).symlink_to(elsewhere / "new.db" if name.endswith(".db") else elsewhere)
    commit(no_ledger)
    with pytest.raises(Refused, match=r"is a link to .* git tracks it"):
        start(no_ledger)
    assert list(elsewhere.iterdir()) == []


@needs_links
def test_a_linked_document_folder_is_named_as_the_cause(project, tmp_path):
    (project / ".handoff/tasks").symlink_to(tmp_path)
    with pytest.raises(Refused, match=r"tasks is a link to") as refusal:
        claim(project)
    assert "[folders]" not in refusal.value.remedy


SEAM = ("--as", "claude", "seam", "--goal", "Ship", "--stopped", "Half way", "--next", "Finish")


@pytest.mark.parametrize(
    "command",
    [
        SEAM,
        ("--as", "claude", "note", "Hm"),
        ("--as", "claude", "import", "--git-history", "HANDOFF.md"),
        ("connect", "--pre-commit"),
        ("verify", "--staged"),
        ("setup",),
    ],
    ids=["seam", "note", "import", "connect", "verify", "setup"],
)
def test_dubious_ownership_is_reported_once_with_gits_remedy(command, project, handoff, monkeypatch):
    (project / "HANDOFF.md").write_text("# Handoff\n\n## Next steps\n\n- Run the tests\n")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    done = handoff(*command, exits=0 if command[0] == "--as" else 1)
    said = done.stdout + done.stderr
    assert said.count("dubious ownership") == said.count("Next: git config --global --add safe.directory") == 1
    assert "not in a git repository" not in said


@pytest.mark.parametrize(("file", "cause"), [("index", "index file"), ("config", "bad config line")])
def test_a_write_warns_of_a_damaged_repository(file, cause, project):
    (project / ".git" / file).write_text("[damaged")
    with Workspace.open(project, agent="claude", session="one") as work:
        work.claim("A fact")
        (warning,) = work.automatic_seam("The session ended.").warnings
    assert cause in warning and "Next: git status" not in warning


@pytest.mark.parametrize("lacking", ["commits", "repository", "git"])
def test_what_is_merely_absent_is_no_refusal(lacking, root, claude, monkeypatch):
    (root / ".git").mkdir() if lacking == "repository" else git(root, "init")
    if lacking == "git":
        monkeypatch.setenv("PATH", str(root))
    assert claude.seam(goal="Ship", stopped="Half way", next="Run pytest tests/test_tides.py").warnings == []
