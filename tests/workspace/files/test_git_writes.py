"""Whatever git does to committed documents is no alarm, and a stale copy is one whatever git does with it next."""

import os
import shlex
import subprocess

import pytest

from handoff_ledger import Workspace
from ledger.errors import Unavailable

IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "core.editor=true"]


class Project:
    """The branch `side` has one handoff, and `main` has two later ones. It has no merge driver until `render`."""

    def __init__(self, top, folder=".", *options):
        self.root = top / folder
        self.root.mkdir(parents=True, exist_ok=True)
        self.page = self.root / "HANDSHAKE.md"
        self.work = Workspace.init(self.root, agent="claude")
        self.versions = []
        self.git(shlex.join(["init", "-b", "main", *options, str(top)]))
        self.play("write; save; checkout -b side; write; save; checkout main; write; save; write; save")

    def git(self, command, check=True):
        done = subprocess.run(["git", *IDENTITY, *shlex.split(command)], cwd=self.root, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def play(self, steps):
        """Run git commands. One that starts with ! must stop at a conflict."""
        for step in filter(None, steps.split("; ")):
            if step == "write":
                assert not self.work.seam(goal=f"Goal {len(self.versions)}", stopped="s", next="a.py").warnings
                self.versions.append(self.page.read_bytes())
            elif step == "save":
                self.git("add -A")
                self.git("commit -m Work")
            elif step.startswith("!"):
                assert "CONFLICT" in self.git(step[1:], check=False).stdout
            else:
                self.git(step)

    def require_no_alarm(self):
        verdict = self.work.verify()
        assert verdict.exit_code == 0, verdict.text
        assert not self.work.claim("Afterwards").warnings
        assert not [file for file in self.work.layout.document_files() if b"<<<<<<<" in file.read_bytes()]
        assert not self.work.render()["rescued"] and self.work.log(type="backup") == []

    def problems(self):
        return [problem.kind for problem in self.work.verify().problems]


@pytest.fixture
def project(root):
    made = Project(root)
    with made.work:
        yield made


@pytest.mark.parametrize(
    "steps",
    [
        "checkout side; commit --amend -m Reworded",
        "checkout side; gc -q; add -A; commit --amend -m Reworded",
        "checkout -b new main~2; merge --squash side",
        "checkout -b new main~2; merge --squash side; save",
        "checkout -b new main~2; cherry-pick -n side; save",
        "write; stash -u",
        "write; stash -u; stash drop",
        "write; stash -u; checkout side; write; save; checkout main; stash pop",
        "write; stash -u; checkout side; write; save; checkout main; stash pop; save",
        "write; stash; write; save; !stash pop",
        "revert --no-edit HEAD",
        "revert -n HEAD; add -A",
        "revert -n HEAD; commit -m Undo",
        "revert -n HEAD; save",
        "revert --no-edit HEAD; commit --amend --no-edit; add -A",
        "!revert --no-edit HEAD~",
        "!revert --no-edit HEAD~; checkout --theirs .; add -A; revert --continue",
        "!merge side",
        "!merge side; save",
        "!merge side; save; checkout side; checkout main",
        "checkout side; !rebase main; add -A; rebase --continue",
        "!merge side; merge --abort",
        "!merge side; checkout --theirs .",
        "!merge side; checkout --theirs .; save",
        "config merge.conflictStyle diff3; config core.autocrlf true; !merge side",
        "!merge --squash side",
        "merge -X theirs side",
        "!cherry-pick side",
        "checkout side; !rebase main",
        "checkout side; rebase -X theirs main",
        "reset --hard HEAD~",
        "write; add -A; reset --hard",
        "checkout side; reset HEAD~",
        "checkout side; reset --soft HEAD~; save",
        "write; restore .; add -A",
        "checkout HEAD~ -- HANDSHAKE.md",
    ],
)
def test_what_git_did_is_no_alarm(project, steps):
    project.play(steps)
    project.require_no_alarm()


def write_over(page, data):
    page.write_bytes(data)


def save_by_renaming(page, data):
    page.with_suffix(".new").write_bytes(data)
    page.with_suffix(".new").replace(page)


def move_back(page, data):
    save_by_renaming(page, data)
    os.utime(page, (1e9, 1e9))


@pytest.mark.parametrize("put_back", [write_over, save_by_renaming])
@pytest.mark.parametrize(("before", "version"), [("", 2), ("gc -q", 2), ("write; write; save", 4)])
def test_a_stale_copy_is_caught_before_and_after_it_is_committed(project, put_back, before, version):
    project.play(before)
    put_back(project.page, project.versions[version])
    for step in ("", "add -A", "commit -m Work", "commit --amend -m Reworded"):
        project.play(step)
        assert project.problems() == ["older"], step
    assert list(project.work.render()["rescued"]) == ["HANDSHAKE.md"]


@pytest.mark.parametrize("put_back", [write_over, move_back])
@pytest.mark.parametrize("version", [1, 3], ids=["another branch's", "HEAD's"])
def test_a_stale_copy_is_caught_even_if_git_could_have_given_it(project, put_back, version):
    project.play("write")
    put_back(project.page, project.versions[version])
    for step in ("", "status", "save"):
        project.play(step)
        assert project.problems() == ["older"], step


def test_a_deletion_is_caught_before_and_after_it_is_committed(project):
    next(project.root.glob(".handoff/handoffs/*goal-3.md")).unlink()
    for step in ("", "add -A", "commit -m Work"):
        project.play(step)
        assert project.problems() == ["missing"], step


def test_words_typed_into_a_conflict_are_rescued(project):
    project.play("!merge side")
    project.page.write_text(project.page.read_text().replace("=======\n", "My own words\n=======\n", 1))
    assert project.problems() == ["edited"]
    assert list(project.work.render()["rescued"]) == ["HANDSHAKE.md"]
    assert [edit["text"] for edit in project.work.typed_in()] == ["My own words"]


def test_a_conflict_that_was_settled_by_keeping_both_sides_is_no_alarm(project):
    project.play("!merge side")
    lines = project.page.read_text().splitlines(keepends=True)
    project.page.write_text("".join(line for line in lines if not line.startswith(("<<<<", "====", ">>>>"))))
    assert project.problems() == []
    project.play("save")
    project.require_no_alarm()


def test_a_conflict_with_an_edited_side_is_rescued(project):
    project.play("checkout side")
    project.page.write_bytes(b"My own words\n" + project.page.read_bytes())
    project.play("save; checkout main; !merge side")
    assert list(project.work.render()["rescued"]) == ["HANDSHAKE.md"]


def test_a_line_cut_after_the_conflict_was_mended_is_an_edit(project):
    project.play("!merge side")
    project.work.render()
    project.page.write_bytes(project.page.read_bytes().partition(b"\n")[2])
    assert project.problems() == ["edited"]


def test_in_a_subfolder_of_a_sha256_repository(root):
    project = Project(root, "my app", "--object-format=sha256")
    with project.work:
        project.play("revert --no-edit HEAD; add -A")
        assert project.problems() == []
        project.play("!merge side")
        project.require_no_alarm()
        project.play("save")
        save_by_renaming(project.page, project.versions[2])
        project.play("save")
        assert project.problems() == ["older"]


def test_nobody_is_blamed_for_a_checkout_while_git_refuses_to_work(project, monkeypatch):
    project.play("checkout side")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Unavailable, match="dubious ownership"):
        project.work.verify()
    (warning,) = project.work.claim("Afterwards").warnings
    assert "dubious ownership" in warning and project.work.log(type="backup") == []
    project.page.write_text("Overwritten")
    assert project.problems() == ["edited"]
