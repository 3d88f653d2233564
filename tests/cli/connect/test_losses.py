import shutil

import pytest

from cli.connect.connection import Connection
from handoff_ledger import Workspace

pytestmark = pytest.mark.slow


def remedies(work):
    return [problem["remedy"].partition(",")[0] for problem in Connection(work).status()[1]]


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize("path", [".gemini/settings.json", "GEMINI.md"])
def test_a_loss_is_reported_until_it_is_put_back_or_accepted(path, ignored, git, operator, connect, write):
    write(".gitignore", ".gemini\n" * ignored)
    for remove in (False, True):
        connect("gemini")
        write(path, "{}\n")
        assert remedies(operator) == ["handoff connect gemini"]
        connect("gemini", remove=remove)
        assert remedies(operator) == []


@pytest.mark.parametrize("committed", [".", ".gemini GEMINI.md"])
def test_a_branch_that_never_had_the_settings_has_lost_nothing(committed, git, operator, connect):
    git("switch", "-c", "connected")
    connect("gemini")
    git("add", *committed.split())
    git("commit", "-m", "Connect")
    git("switch", "-")
    assert Connection(operator).status() == ({}, [])


def test_a_teammates_removal_is_no_loss_but_their_deletion_is(root, git, operator, connect):
    connect("gemini", "codex")
    git("add", ".")
    git("commit", "-m", "Connect")
    git("clone", root, clone := root.parent / "clone")
    with Workspace.open(clone) as theirs:
        Connection(theirs).remove(["gemini"])
    shutil.rmtree(clone / ".codex")
    git("commit", "-am", "Tidy", cwd=clone)
    git("pull", clone)
    assert remedies(operator) == ["handoff connect codex"]


def test_a_new_worktree_has_not_lost_settings_that_git_ignores(root, git, connect, write):
    write(".gitignore", ".gemini\n")
    connect("gemini")
    git("add", ".")
    git("commit", "-m", "Connect")
    git("worktree", "add", linked := root.parent / "linked")
    with Workspace.open(linked) as there:
        assert remedies(there) == []
