import os
import shutil
import subprocess

import pytest

from handoff_ledger import Workspace
from tests.workspace.test_git_and_init import commit, git


@pytest.fixture
def work(root):
    git(root, "init", "-b", "main")
    with Workspace.init(root / "my app", agent="claude") as work:
        yield work


def on_two_branches(root, change):
    commit(root)
    git(root, "checkout", "-b", "side")
    change("side")
    commit(root)
    git(root, "checkout", "main")
    change("main")
    commit(root)


@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_generated_files_never_conflict(root, work, command):
    on_two_branches(root, lambda branch: work.seam(goal=f"Goal of {branch}", stopped="s", next="Edit a.py"))
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    bare_path = {**os.environ, "PATH": ""} if os.name == "posix" else None
    subprocess.run([shutil.which("git"), *identity, command, "side"], cwd=root, env=bare_path, check=True)
    assert work.verify().exit_code == 0 and not work.render()["rescued"]
    index = (work.root / ".handoff/handoffs/INDEX.md").read_text()
    assert "Goal of side" in index and "Goal of main" in index


def test_a_clone_gets_the_driver_by_joining(root, work, tmp_path):
    with Workspace.open(work.root) as operator:
        operator.add_remote("team", str(tmp_path / "remote"))
        operator.sync()
    commit(root)
    git(root, "clone", ".", tmp_path / "clone")
    Workspace.join(tmp_path / "clone/my app", home=tmp_path / "other home").close()
    assert git(tmp_path / "clone", "config", "merge.handoff.driver") == git(root, "config", "merge.handoff.driver")
    assert git(tmp_path / "clone", "check-attr", "merge", "my app/HANDSHAKE.md").endswith(": handoff\n")


def test_a_hand_kept_file_among_them_is_merged_as_usual(root, work):
    (notes := work.root / ".handoff/handoffs/notes.md").parent.mkdir(exist_ok=True)
    notes.write_text("Notes\n")
    on_two_branches(root, lambda branch: notes.write_text(f"{branch}\n"))
    with pytest.raises(subprocess.CalledProcessError):
        git(root, "merge", "side")
    assert notes.read_text() == "<<<<<<< ours\nmain\n=======\nside\n>>>>>>> theirs\n"


def test_in_the_users_own_folder_only_generated_files_are_marked(root, work):
    work.layout.change_setting("folders", "handoffs", "docs")
    work.seam(goal="Ship", stopped="s", next="Edit a.py")
    work.render()
    generated = [file.name for file in (work.root / "docs").iterdir()]
    marks = git(work.root / "docs", "check-attr", "-z", "linguist-generated", "guide.md", *generated).split("\0")[2::3]
    assert generated and marks == ["unspecified", *["set"] * len(generated)]


def test_connect_adds_the_committed_rules_and_takes_them_out_again(root, handoff_here):
    git(root, "init")
    (root / "package.json").write_text('{"devDependencies": {"prettier": "3"}}')
    (root / ".gitattributes").write_text("*.png binary\n")
    handoff_here("init")
    assert (root / ".gitattributes").read_text() == "*.png binary\n"
    assert "/handoffs/* merge=handoff linguist-generated" in (root / ".handoff/.gitattributes").read_text()
    handoff_here("connect", "claude", "codex")
    handoff_here("connect", "--remove", "codex")
    assert "\n/HANDSHAKE.md merge=handoff linguist-generated\n" in (root / ".gitattributes").read_text()
    assert "\n/HANDSHAKE.md\n/.handoff/\n" in (root / ".prettierignore").read_text()
    handoff_here("connect", "--remove")
    assert (root / ".gitattributes").read_text() == "*.png binary\n" and not (root / ".prettierignore").exists()
    assert "handoff" not in (root / ".git/config").read_text() + (root / ".git/info/attributes").read_text()


def test_ignored_documents_need_none_of_it(root, handoff_here):
    git(root, "init")
    (root / ".prettierrc").write_text("{}")
    handoff_here("setup", "claude")
    handoff_here("connect", "codex")
    handoff_here("render")
    assert not [*root.rglob("*attributes"), *root.glob(".prettierignore")]
    assert "merge" not in (root / ".git/config").read_text()
