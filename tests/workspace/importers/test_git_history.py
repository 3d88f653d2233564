import os
import subprocess
import sys

import pytest

from handoff_ledger import Workspace
from ledger.errors import NotFound


def page(step, date=None, more=""):
    dated = f"Date: {date}\n\n" if date else ""
    return f"# Session Handoff\n\n{dated}## Goal\nChart the tides\n\n## Next Step\n{step}\n{more}".encode()


class Repository:
    def __init__(self, root):
        self.root, self.day = root, 0
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, check=True):
        date = f"2026-01-{self.day or 1:02}T12:00:00Z"
        done = subprocess.run(
            ["git", "-c", "user.name=Committer", "-c", "user.email=c@example.org", *arguments],
            cwd=self.root,
            env={**os.environ, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date},
            capture_output=True,
            text=True,
            check=check,
        )
        return done.stdout.strip()

    def commit(self, data, name="HANDOFF.md"):
        self.day += 1
        (self.root / name).unlink() if data is None else (self.root / name).write_bytes(data)
        self.git("add", "--", name)
        self.git("commit", "-q", "-m", "Work")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repository(root):
    return Repository(root)


def next_step(work):
    return work.resume().text.split("\n")[1].strip()


def test_every_revision_comes_back_byte_for_byte_by_commit_and_by_date(repository, codex):
    versions = [page("One"), page("Two").replace(b"\n", b"\r\n"), page("Tré").decode().encode("utf-16"), page("One")]
    commits = [repository.commit(data) for data in versions]
    unrelated = repository.commit(b"x", "code.py")
    codex.import_files(git_history=True)
    for day, (commit, data) in enumerate(zip(commits, versions, strict=True), 1):
        assert codex.show("HANDOFF.md", at=commit[:8]).content == data
        assert codex.show("HANDOFF.md", at=f"2026-01-0{day}").content == data
    assert codex.show("HANDOFF.md", at=unrelated)["commit"] == commits[-1]
    with pytest.raises(NotFound, match="earliest"):
        codex.show("HANDOFF.md", at="2025-12-31")
    command = [sys.executable, "-m", "handoff_ledger", "show", "HANDOFF.md", "--at", commits[2]]
    assert subprocess.check_output(command, cwd=repository.root) == versions[2]


def test_a_handoff_that_stood_before_is_one_handoff_and_takes_nothing_from_its_commit(repository, codex):
    for step in ("One", "Two", "One"):
        repository.commit(page(step))
    (file,) = codex.import_files(git_history=True)["files"]
    assert [(one["next"], one["author"], one["date"]) for one in file["handoffs"]] == [
        ("Two", None, None),
        ("One", None, None),
    ]
    assert codex.show("HANDOFF.md")["commit_author"] == "Committer"
    assert next_step(codex) == "One" and codex.status()["uncovered"] == 1 and codex.verify().intact


def test_the_report_counts_rewrites_and_names_the_commit_that_dropped_most(repository, codex):
    repository.commit(page("One"))
    repository.commit(page("One", more="a\nb\nc\n"))
    worst = repository.commit(page("One"))
    repository.commit(page("Two"))
    history = codex.import_files(git_history=True)["files"][0]["history"]
    assert [history[name] for name in ("revisions", "rewrites", "lines_written", "lines_gone")] == [4, 2, 9, 4]
    assert (history["dropped_most"][0]["commit"], history["dropped_most"][0]["lines"]) == (worst, 3)


def test_history_floods_nothing_and_importing_again_adds_only_what_is_new(repository, codex):
    for number in range(20):
        text = f"# Notes\n\n## What's left\nStep {number}.\n\n## Decisions\n- Use gauge {number}.\n- Keep UTC.\n"
        repository.commit(text.encode())
    codex.import_files(git_history=True)
    text = codex.show().text
    assert "Step 18." not in text and "gauge 18" not in text and "gauge 19" in text and text.count("Keep UTC") == 1
    assert "rollup-due" not in {finding["kind"] for finding in codex.audit()}
    before = codex.log()
    assert codex.import_files(git_history=True, dry_run=True)["files"][0]["entries"] == {}
    codex.import_files(git_history=True)
    codex.import_files("HANDOFF.md")
    assert codex.log() == before
    repository.commit(page("Step 20."))
    assert codex.import_files(git_history=True)["files"][0]["entries"] == {"seam": 1}
    assert "Keep UTC" not in codex.show().text and "gauge 19" not in codex.show().text
    assert next_step(codex) == "Step 20." and codex.verify().intact


def test_a_rename_is_followed_and_the_old_names_next_user_is_not(repository, codex):
    first = repository.commit(page("One"), "notes.md")
    repository.git("mv", "notes.md", "HANDOFF.md")
    repository.commit(page("One"))
    repository.commit(b"Shopping list\n", "notes.md")
    repository.commit(page("Two"))
    (file,) = codex.import_files(git_history=True)["files"]
    assert (file["history"]["revisions"], file["history"]["earlier_names"]) == (3, ["notes.md"])
    assert codex.show("HANDOFF.md", at=first).content == page("One")


def test_both_sides_of_a_merge_are_kept_and_the_merge_says_which_stood(repository, codex):
    repository.commit(page("One"))
    repository.git("switch", "-qc", "side")
    repository.commit(page("Side"))
    repository.git("switch", "-q", "main")
    lost = repository.commit(page("Main"))
    repository.git("merge", "side", check=False)
    merge = repository.commit(page("Side"))
    (file,) = codex.import_files(git_history=True)["files"]
    assert codex.show("HANDOFF.md", at=lost).content == page("Main")
    assert codex.show("HANDOFF.md")["commit"] == merge and next_step(codex) == "Side"
    assert (merge, 1) in [(one["commit"], one["lines"]) for one in file["history"]["dropped_most"]]


@pytest.mark.parametrize("paths", [(), "HANDOFF.md"])
def test_a_deleted_file_is_recovered(repository, codex, paths):
    repository.commit(page("One"))
    repository.commit(None)
    (file,) = codex.import_files(paths, git_history=True)["files"]
    assert (file["kind"], file["history"]["deleted"]) == ("handoff", True)
    assert codex.show("HANDOFF.md").content == page("One")
    with pytest.raises(NotFound, match="deleted"):
        codex.show("HANDOFF.md", at="2026-01-03")


def test_a_binary_or_huge_revision_does_not_stop_the_rest(repository, codex):
    for data in (page("One"), bytes(range(256)), b"x" * (17 << 20), page("Two")):
        repository.commit(data)
    (file,) = codex.import_files(git_history=True)["files"]
    assert len(file["handoffs"]) == 2 and sum("is left out" in warning for warning in file["warnings"]) == 2


def test_a_shallow_clone_and_no_repository_each_give_the_file_and_a_warning(repository, tmp_path):
    repository.commit(page("One"))
    repository.commit(page("Two"))
    repository.git("clone", "-q", "--depth=1", repository.root.as_uri(), str(tmp_path / "shallow"))
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/HANDOFF.md").write_bytes(page("Two"))
    for folder, cause in (("shallow", "--unshallow"), ("plain", "not in a git repository")):
        with Workspace.init(tmp_path / folder, agent="codex") as work:
            assert cause in work.import_files(git_history=True)["warnings"][0] and next_step(work) == "Two"


def test_an_overwritten_handshake_gives_back_its_claims_but_not_its_orders(repository):
    old = b"# HANDSHAKE\n## \xc2\xa7 ACTIVE MANIFOLD\n- Gauges are metric [gemini | 2026-01-01]\n"
    first = repository.commit(old + b"## \xc2\xa7 STANDING ORDERS\n- Never push\n", "HANDSHAKE.md")
    repository.commit(old.replace(b"metric", b"in feet"), "HANDSHAKE.md")
    with Workspace.init(repository.root, agent="codex") as work:
        repository.commit((repository.root / "HANDSHAKE.md").read_bytes(), "HANDSHAKE.md")
        assert work.import_files(git_history=True)["files"][0]["entries"] == {"claim": 1}
        assert "metric" not in work.show("HANDSHAKE.md").text and "in feet" in work.show("HANDSHAKE.md").text
        assert work.show("HANDSHAKE.md", at=first).content.startswith(old)
