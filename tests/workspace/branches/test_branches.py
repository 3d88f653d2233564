"""Work belongs to a branch, with real git."""

import re
import subprocess

import pytest

from handoff_ledger import Workspace
from ledger.errors import Refused
from ledger.git import Git

STALE = "stale: its pinned file has changed"


class Repository:
    def __init__(self, root):
        self.root = root

    def git(self, line, *more, check=True):
        who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
        command = ["git", *who, *line.split(), *more]
        return subprocess.run(command, cwd=self.root, check=check, capture_output=True, text=True).stdout.strip()

    def commit(self, name, text, subject=None):
        (self.root / name).write_text(text)
        self.git("add", name)
        self.git("commit -m", subject or f"Write {name}")

    def do(self, action, *arguments, agent="claude", session=None, **options):
        with Workspace.open(self.root, agent=agent, session=session) as work:
            return getattr(work, action)(*arguments, **options)

    def seam(self, step, **options):
        return self.do("seam", goal="A goal", stopped="Half way", next=step, **options)

    def resume(self, agent="codex", **options):
        return self.do("resume", agent=agent, **options)

    def step(self, **options):
        """The title and the text of the next step."""
        return tuple(line.strip() for line in self.resume(**options).text.split("\n")[:2])

    def flags(self, claim):
        return self.do("show", claim)["flags"]

    def forget(self, branch):
        """Become like a clone that never had a branch."""
        self.git("branch -D", branch)
        self.git("reflog expire --expire=now --all")
        self.git("gc --prune=now")
        (self.root / ".handoff/local/branches/commits").unlink(missing_ok=True)


def start(root, *options):
    repository = Repository(root)
    repository.git("init -b main", *options)
    repository.commit("basket.py", "LIMIT = 5\n" + "\n" * 9 + "TAX = 1\n")
    Workspace.init(root, agent="operator").close()
    return repository


@pytest.fixture
def repo(root):
    return start(root)


def merge(repo, how):
    repo.git("checkout main")
    if how != "fast-forward":
        repo.commit("basket.py", "LIMIT = 5\n" + "\n" * 9 + "TAX = 2\n")
    if how == "rebase":
        repo.git("rebase main feature")
        repo.git("checkout main")
    repo.git("merge --squash feature" if how == "squash" else "merge feature")
    if how == "squash":
        repo.git("commit -m Refunds")


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("how", ["merge", "fast-forward", "rebase", "squash"])
def test_a_branchs_step_and_pins_count_elsewhere_only_once_it_is_merged(repo, how, is_committed):
    repo.git("checkout -b feature")
    (repo.root / "basket.py").write_text("LIMIT = 6\n" + "\n" * 9 + "TAX = 1\n")
    if is_committed:
        repo.git("commit -am Raise")
    claim = repo.do("claim", "The limit is 6", file="basket.py:1")
    repo.seam("Finish refund.py")
    repo.git("commit --allow-empty -am More")
    repo.git("checkout main")
    assert repo.step() == ("Next step:", "None: branch main has no handoff yet.")
    assert repo.flags(claim) == ["pinned on branch feature"]
    merge(repo, how)
    merged = ("Next step (claude's, from branch feature, merged here):", "Finish refund.py")
    assert (repo.step(), repo.flags(claim)) == (merged, [])
    assert "merged here" not in repo.resume()["parts"]["next"]["items"][0]["text"]
    repo.forget("feature")
    repo.commit("basket.py", "LIMIT = 7\n")
    assert (repo.step(), repo.flags(claim)) == (merged, [STALE])
    assert repo.resume()["next"]["since"]["newest"][0]["subject"] == "Write basket.py"


def test_a_branch_with_no_commits_of_its_own_is_not_merged(repo):
    repo.git("checkout -b parent")
    repo.commit("parent.py", "1\n")
    repo.git("checkout -b child")
    repo.seam("Delete a.py", to="anyone")
    for branch in ("parent", "main"):
        repo.git("checkout", branch)
        parts = repo.resume()["parts"]
        assert {name for name, part in parts.items() if part["items"]} == {"no-next", "branches"}
        assert parts["branches"]["items"][0]["text"].startswith("- branch child: ")


def test_a_branch_is_not_merged_by_a_stray_file_that_another_commits(repo):
    (repo.root / "settings.json").write_text("{}\n")
    repo.git("checkout -b feature")
    repo.seam("Delete a.py")
    repo.git("checkout main")
    repo.commit("settings.json", "{}\n")
    assert repo.resume()["next"] is None


def test_a_new_branch_gets_the_step_of_the_one_that_it_was_cut_from_unless_that_is_anothers(repo):
    repo.seam("Add a logo")
    repo.git("checkout -b logo")
    title = "Next step (from branch main, which this started from):"
    assert repo.step(agent="claude") == (title, "Add a logo")
    repo.git("checkout main")
    repo.seam("Tag the release", to="codex")
    repo.git("checkout logo")
    assert repo.step(agent="claude")[1] == "None: branch logo has no handoff yet."


def test_a_branchs_newest_handoff_replaces_the_readers_own_earlier_one(repo):
    repo.seam("Write the parser")
    repo.seam("Test the parser", agent="codex")
    assert repo.step(agent="claude")[1] == "Test the parser"
    repo.seam("Write the printer")
    repo.seam("Review the parser", agent="codex", to="gemini")
    assert repo.step(agent="claude")[1] == "Write the printer"


def test_the_order_is_own_session_then_this_branch_then_an_offer_by_name(repo):
    repo.git("checkout -b feature")
    repo.seam("Review refund.py", session="one", to="codex")
    repo.git("checkout main")
    assert repo.step() == ("Next step (from branch feature):", "Review refund.py")
    repo.seam("Tag the release", session="two")
    assert repo.step()[1] == "Tag the release"
    assert "branch feature" in repo.resume()["parts"]["awaiting-you"]["items"][0]["text"]
    assert repo.step(agent="claude", session="one") == ("Next step (codex's, from branch feature):", "Review refund.py")


def test_a_handoff_that_was_taken_stays_the_step_of_that_session_and_branch(repo):
    offer = repo.seam("Review refund.py", to="codex")
    repo.git("checkout -b review")
    repo.do("ack", offer, understood="Yes", first_action="Read", agent="codex", session="one")
    repo.git("checkout -b logo main")
    repo.seam("Recolour logo.svg", agent="codex", session="two")
    assert repo.step(session="one")[1] == "Review refund.py"
    repo.git("checkout review")
    assert repo.step(session="three")[1] == "Review refund.py"


def test_a_quiet_branch_keeps_its_step_and_an_automatic_handoff_cites_it(repo):
    quiet = repo.seam("Tag the release")
    repo.git("checkout -b busy")
    with Workspace.open(repo.root, agent="claude") as work, work.batch():
        for number in range(62):
            work.seam(goal="Busy", stopped="Half way", next=f"Step {number}", to="anyone")
    repo.git("checkout main")
    assert repo.step(agent="claude") == ("Next step:", "Tag the release")
    repo.do("note", "Looked", session="late")
    automatic = repo.do("automatic_seam", "It ended.", session="late")
    assert quiet.id[:8] in repo.do("show", automatic)["next"]


def test_an_automatic_handoff_borrows_no_other_branchs_step(repo):
    repo.seam("Tag the release", session="one")
    repo.git("checkout -b logo")
    repo.do("note", "Looked", session="two")
    assert "ask the operator" in repo.do("show", repo.do("automatic_seam", "It ended.", session="two"))["next"]


def test_another_branchs_unfinished_session_is_listed_apart(repo):
    repo.git("checkout -b logo")
    repo.do("note", "Looked", session="two")
    assert "sessions" in repo.resume()["parts"]
    repo.git("checkout main")
    assert "sessions" not in repo.resume()["parts"]
    assert "- branch logo: not yet handed off: session claude/two" in repo.resume().text


def test_a_renamed_branch_keeps_its_step_and_a_reused_name_gets_none(repo):
    repo.git("checkout -b fix")
    repo.commit("fix.py", "1\n")
    repo.seam("Test fix.py")
    repo.git("branch -m mend")
    assert repo.step(agent="claude") == ("Next step:", "Test fix.py")
    repo.git("checkout -b fix main")
    assert repo.step()[1] == "None: branch fix has no handoff yet."
    assert "- an earlier branch fix: " in repo.resume().text


def test_a_rebase_in_progress_is_on_its_branch_and_a_detached_head_is_on_none(repo):
    repo.git("checkout -b feature")
    repo.commit("basket.py", "LIMIT = 6\n")
    repo.git("checkout main")
    repo.commit("basket.py", "LIMIT = 7\n")
    repo.git("rebase main feature", check=False)
    repo.seam("Resolve basket.py")
    assert repo.resume()["next"]["branch"] == "feature"
    repo.git("rebase --abort")
    repo.git("checkout --detach main")
    assert repo.step()[1] == "None: HEAD is detached, on no branch."
    repo.seam("Try a.py")
    assert repo.step()[1] == "Try a.py"
    repo.git("checkout -b trial")
    assert repo.step(agent="claude") == ("Next step:", "Try a.py")
    repo.git("checkout main")
    assert repo.resume()["next"] is None


def test_a_branch_that_this_clone_lacks_is_not_guessed_at(repo):
    repo.git("checkout -b feature")
    repo.commit("refund.py", "1\n")
    claim = repo.do("claim", "Refunds exist", file="refund.py")
    repo.seam("Finish refund.py")
    repo.git("checkout main")
    repo.forget("feature")
    assert "- branch feature, which may or may not be merged: " in repo.resume().text
    assert repo.flags(claim) == ["pinned on branch feature, not checked here"]


def test_a_pin_on_uncommitted_lines_of_the_trunk_is_not_stale_on_a_branch(repo):
    repo.git("branch feature")
    (repo.root / "basket.py").write_text("LIMIT = 6\n")
    claim = repo.do("claim", "The limit is 6", file="basket.py:1")
    repo.git("commit -am Raise")
    repo.git("checkout feature")
    assert repo.flags(claim) == ["pinned on branch main"]
    repo.git("merge main")
    repo.commit("basket.py", "LIMIT = 7\n")
    assert repo.flags(claim) == [STALE]


def test_pins_whose_lines_never_arrived_are_judged_once_their_branch_is_squashed(repo):
    repo.git("checkout -b feature")
    untouched = repo.do("claim", "The limit is 5", file="basket.py:1")
    repo.commit("basket.py", "LIMIT = 6\n")
    rewritten = repo.do("claim", "The limit is 6", file="basket.py:1")
    repo.commit("basket.py", "LIMIT = 7\n")
    repo.seam("Merge it")
    repo.git("checkout main")
    repo.git("merge --squash feature")
    repo.git("commit -m Limits")
    repo.forget("feature")
    assert repo.flags(untouched) == repo.flags(rewritten) == [STALE]


def test_history_that_is_older_than_what_is_read_keeps_its_pins_checked(repo, monkeypatch, clock):
    with Workspace.open(repo.root, agent="claude", clock=clock) as work:
        clock.advance(days=-3650)
        claim = work.claim("The limit is 5", file="basket.py:1")
    monkeypatch.setattr("handoff_ledger.branches.commits.WINDOW", 2)
    for number in range(6, 9):
        repo.commit("basket.py", f"LIMIT = {number}\n")
    repo.git("checkout -b feature")
    assert repo.flags(claim) == [STALE]


def test_a_handoff_records_a_changed_pin_only_on_the_pins_own_branch(repo):
    on_main = repo.do("claim", "The limit is 5", file="basket.py:1")
    repo.git("checkout -b feature")
    repo.commit("basket.py", "LIMIT = 6\n")
    claim = repo.do("claim", "The limit is 6", file="basket.py:1")
    assert repo.flags(on_main) == [STALE]
    assert not repo.do("show", repo.seam("Go on"))["refs"].get("changed")
    repo.git("checkout main")
    assert not repo.do("show", repo.seam("Go on"))["refs"].get("changed")
    assert not [finding for finding in repo.do("audit") if finding["kind"] == "stale"]
    repo.git("checkout feature")
    repo.commit("basket.py", "LIMIT = 7\n")
    assert repo.do("show", repo.seam("Go on"))["refs"]["changed"] == [claim.id]


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_resume_counts_the_commits_since_a_handoff_and_a_run(root, hashes):
    repo = start(root, f"--object-format={hashes}")
    claim = repo.do("claim", "The tests pass", run="echo ok")
    repo.seam("Tag the release")
    assert "since" not in repo.resume().text and "run at this commit" in repo.resume().text
    for number in range(5):
        repo.commit("a.py", f"{number}\n", f"Break {number} \x1b[2J")
    told = repo.resume()
    assert "  5 commits since this handoff:\n" in told.text and "\n    and 2 more\n" in told.text
    assert "[Tester] Break 4" in told.text and "\x1b" not in told.text
    assert "5 commits since its run" in told.text
    assert told["next"]["since"]["commits"] == told["runs"][claim.id]["commits"] == 5


def test_commits_that_were_only_rebased_are_not_counted_as_new(repo):
    repo.git("checkout -b feature")
    repo.commit("refund.py", "1\n")
    repo.seam("Finish refund.py")
    repo.git("checkout main")
    repo.commit("logo.svg", "1\n")
    repo.git("rebase main feature")
    assert "1 commit since this handoff, and earlier ones rewritten:" in repo.resume().text
    repo.git("reset --hard main~")
    assert "This handoff had 1 commit that this history lacks." in repo.resume().text


def test_git_is_asked_nothing_twice_and_nothing_about_the_past(repo, monkeypatch):
    for number in range(4):
        repo.git(f"checkout -b topic-{number} main")
        repo.commit(f"{number}.py", "1\n")
        repo.do("claim", "It is there", file=f"{number}.py", run="echo ok")
        seam = repo.seam("Test it")
    repo.git("checkout main")
    repo.commit("a.py", "1\n")
    repo.resume()
    asked, run = [], Git.run
    monkeypatch.setattr(Git, "run", lambda git, *words, **more: asked.append(words[0]) or run(git, *words, **more))
    repo.resume()
    repo.commit("a.py", "2\n")
    assert repo.step(at=seam) == ("Next step (claude's, from branch topic-3):", "Test it")
    assert asked == ["status"], "only git knows which files are uncommitted"
    repo.resume()
    assert sorted(asked) == ["log", "status", "status"]


def test_damaged_caches_change_no_answer(repo):
    repo.seam("Tag the release")
    repo.commit("a.py", "1\n")
    before = repo.resume(record=False)["next"]
    for name in ("commits", "branch-index"):
        file = repo.root / ".handoff/local/branches" / name
        file.write_bytes(file.read_bytes().replace(b"a", b"b"))
    assert repo.resume(record=False)["next"] == before


KEY = "AKIA" + "IOSFODNN7QXZ4PLM"


@pytest.mark.parametrize("name", [f"fix-{KEY}", "\u3000"])
def test_a_branch_or_file_whose_name_cannot_be_recorded_stops_no_write(repo, name):
    repo.git("checkout -b", name)
    repo.commit(name, "1\n")
    repo.do("note", "Looked")
    repo.do("claim", "The limit is 5", file="basket.py:1")
    repo.do("ack", repo.seam("Test fix.py", to="codex"), understood="Yes", first_action="Read", agent="codex")
    assert repo.step() == ("Next step:", "Test fix.py")
    assert KEY.encode() not in (repo.root / ".handoff/ledger.db").read_bytes()
    repo.git("checkout -b", name + name[-1] * 2, "main")
    assert repo.step(agent="gemini")[1].startswith("None: ")


def test_a_redaction_leaves_no_path_of_a_handoff_in_the_caches(repo):
    repo.git("checkout -b feature")
    repo.commit("zanzibar.py", "1\n", "Start")
    seam = repo.seam("Test the new file")
    repo.git("checkout main")
    repo.commit("other.py", "1\n")
    repo.resume()

    def holders():
        return [f for f in (repo.root / ".handoff").rglob("*") if f.is_file() and b"zanzibar" in f.read_bytes()]

    assert any("local" in file.parts for file in holders())
    repo.do("redact", seam, why="A name", agent="operator")
    repo.resume()
    assert holders() == []


@pytest.mark.parametrize("place", ["../beside", "inside"])
def test_a_file_in_another_worktree_is_pinned_on_that_worktrees_branch(repo, place):
    repo.git("worktree add -b feature", place)
    there = Repository((repo.root / place).resolve())
    there.commit("basket.py", "LIMIT = 6\n")
    claim = repo.do("claim", "The limit is 6", file=f"{there.root / 'basket.py'}:1")
    assert (repo.flags(claim), there.flags(claim)) == (["pinned on branch feature"], [])
    there.commit("basket.py", "LIMIT = 7\n")
    assert there.flags(claim) == [STALE]
    with pytest.raises(Refused, match="different checkouts"):
        repo.do("claim", "Both", file=["basket.py", str(there.root / "basket.py")])


@pytest.mark.parametrize(("kept", "is_merged"), [("a\nb\nc\nD\n", True), ("a\nb\nC\nD\n", False)])
def test_a_squash_that_a_review_changed_a_little_is_merged_once_its_branch_is_deleted(repo, kept, is_merged):
    repo.git("checkout -b feature")
    repo.commit("refund.py", "a\nb\nc\nd\n")
    claim = repo.do("claim", "Refunds end in d", file="refund.py:4", run="exit 0")
    repo.git("checkout main")
    repo.commit("refund.py", kept, "Refunds (#1)")
    assert repo.flags(claim) == ["pinned on branch feature, not checked here"]
    assert "; 1 commit since its run, and 1 earlier missing]" in repo.resume().text
    repo.git("branch -D feature")
    assert (repo.flags(claim) == [STALE]) == is_merged


def test_a_rollup_of_several_branches_gives_none_of_them_anothers_step(repo):
    repo.seam("Tag the release")
    assert "Tag the release" in repo.do("draft_rollup").text
    repo.git("checkout -b feature")
    repo.seam("Delete a.py")
    repo.git("checkout main")
    text = repo.do("draft_rollup").text
    steps = text.split("## Next step")[1]
    assert re.search(r"branch main.*Tag the release", steps) and re.search(r"branch feature.*Delete a.py", steps)
    repo.do("rollup")
    assert repo.step()[1] == "Tag the release"


def test_a_rollup_drops_the_step_that_a_merge_carried_out(repo):
    repo.do("seam", goal="Release", stopped="Half way", next="Tag the release")
    repo.git("checkout -b feature")
    repo.commit("basket.py", "LIMIT = 6\n")
    repo.do("seam", goal="Raise the limit", stopped="It is raised", next="Merge the pull request")
    repo.git("checkout main")
    assert "Merge the pull request" in repo.do("draft_rollup").text
    repo.git("merge feature")
    text = repo.do("draft_rollup").text
    assert "Merge the pull request" not in text and "It is raised" in text and "Tag the release" in text
