import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from handoff_ledger import Workspace
from handoff_ledger.errors import Refused
from projections.rules import handshake_layout


@pytest.fixture
def container(operator, root, tmp_path, clock):
    """`container("b", "claude")` opens the operator's project folder with the home folder "b"."""
    with ExitStack() as cleanup:
        yield lambda home, name, folder=root: cleanup.enter_context(
            Workspace.open(folder, agent=name, home=tmp_path / home, clock=clock)
        )


@contextmanager
def started_anew(root, home, *earlier, agent="operator"):
    for work in earlier:
        work.close()
    with Workspace.init(root, new=True, home=home, agent=agent) as work:
        assert not work.taken_in[0]["warnings"]
        yield work
        assert work.verify().status == "intact"


def next_step(work):
    return work.resume(record=False)["parts"]["next"]["items"][0]["text"].split("\n")[0].strip()


def admit_all(operator):
    operator.admit(*(machine["id"] for machine in operator.keys()["waiting"]))


def test_a_waiting_machine_sees_its_writes_marked_and_nobody_else_does(operator, container, root):
    claude = container("b", "claude")
    claim = claude.claim("The gauge drifts")
    assert claude.owes_seam()
    claude.seam(goal="Calibrate", stopped="Half way", next="Fix warmup.py")
    claude.add_task("Order a probe")
    assert not claude.owes_seam()
    for shown in (claude.resume(), claude.show(), claude.show(claim), claude.tasks(), claude.show_session()):
        assert "waiting for admission" in shown.text
    assert next_step(claude) == "Fix warmup.py" and "The gauge drifts" in claude.show().text
    assert claude.search("gauge")[0]["flags"] == ["waiting for admission"]
    assert "gauge" not in operator.show().text + (root / "HANDSHAKE.md").read_text("utf-8")
    assert claude.verify().status == operator.verify().status == "intact"
    assert len(claude.status()["problems"]) == 1


def test_what_is_built_under_several_homes_survives_admission(operator, claude, container):
    claude.add_task("Admitted")
    first = container("b", "claude")
    wrong, right = first.claim("Wrong"), first.claim("Right")
    seam = first.seam(goal="g", stopped="s", next="Carry on", to="codex")
    assert first.add_task("Waiting").task["id"] == "task-2"
    codex = container("c", "codex")
    with codex.batch():
        codex.ack(seam, understood="Yes", first_action="Start")
        codex.confirm(right, evidence="Read it")
        codex.start_task("task-2")
        codex.finish_task(evidence="Saw it")
    container("c", "claude").retract(wrong)
    with pytest.raises(Refused, match="already taken"):
        codex.ack(seam, understood="Again", first_action="Start")

    def facts(work):
        tasks = [(task["id"], task["status"]) for task in work.tasks()["tasks"]]
        return tasks, work.show(wrong)["state"], work.show(right)["state"], work.show(seam)["taker"]

    due = [("task-1", "pending"), ("task-2", "done")], "retracted", "verified", "codex"
    assert facts(codex) == due
    with pytest.raises(Refused, match="built on the writes of"):
        operator.admit(operator.keys()["waiting"][1]["id"])
    admit_all(operator)
    assert facts(operator) == facts(codex) == due and "waiting for" not in codex.resume().text


def test_another_copys_waiting_writes_stay_unseen_though_its_path_is_the_same(operator, container, root, tmp_path):
    operator.add_remote("team", str(tmp_path / "remote"))
    operator.sync()
    operator.close()
    shutil.copytree(root, tmp_path / "spare")
    theirs = container("b", "claude")
    assert "handoff sync" in theirs.claim("From their container").warnings[0]
    theirs.sync()
    theirs.close()
    shutil.rmtree(root)
    shutil.copytree(tmp_path / "spare", root)
    container("c", "codex").claim("From ours")
    ours = container("d", "codex")
    ours.sync()
    shown = ours.show().text
    assert "From ours" in shown and "their container" not in shown and "1 event from a machine not yet" in shown


def test_the_remedy_is_told_once_and_works(operator, container):
    claude = container("b", "claude")
    claude.resume()
    assert "waiting for" not in claude.resume().text
    (told,) = claude.claim("One").warnings
    assert "restore or mount" in told and "init" not in told
    assert claude.claim("Two").warnings == container("b", "codex").claim("Three").warnings == []
    operator.admit(told.partition("handoff key admit ")[2].split()[0])
    assert "Three" in operator.show().text


def test_a_waiting_entry_is_news_only_once(container):
    container("b", "claude").claim("The gauge drifts")
    codex = container("b", "codex")
    codex.resume()
    assert "changes" not in codex.resume()["parts"]


def test_a_new_ledger_carries_over_what_was_in_effect_and_what_waited(operator, claude, container, root, tmp_path):
    operator.order("Keep it dry")
    basis, gone = claude.claim("The basis"), claude.claim("Since retracted")
    claude.add_task("First")
    claude.skip_task("task-1", why="Not now")
    waiting, codex = container("b", "claude"), container("c", "codex")
    waiting.retract(gone)
    built = waiting.claim("Built on it", based_on=[basis])
    waiting.reopen_task("task-1")
    waiting.add_task("Second", depends_on="task-1")
    codex.contradict(built, "It is not")
    date = waiting.show(built)["date"]
    (root / "HANDSHAKE.md").unlink()
    with started_anew(root, tmp_path / "d", operator, claude, waiting, codex) as new:
        assert new.taken_in[0]["were_waiting"] == 5
        shown = new.show().text
        assert shown.count("Keep it dry") == shown.count("The basis") == 1 and "Since retracted" not in shown
        carried = new.show(new.search("Built on it", type="claim")[0]["id"])
        assert (carried["author"], carried["actor"], carried["date"]) == ("claude", "operator", date)
        assert carried["state"] == "contradicted" and new.show(carried["based_on"][0])["text"] == "The basis"
        tasks = [(task["id"], task["status"], task["dependencies"]) for task in new.tasks()["tasks"]]
        assert tasks == [("task-1", "pending", []), ("task-2", "pending", ["task-1"])]


def test_the_next_step_stays_through_two_new_ledgers(operator, claude, container, root, tmp_path):
    codex, gemini = container("b", "codex"), container("b", "gemini")
    for _ in range(2):
        offer = claude.seam(goal="g", stopped="s", next="Take this", to="codex")
        codex.ack(offer, understood="Yes", first_action="Start")
    codex.seam(goal="g", stopped="s", next="Fix warmup.py")
    gemini.seam(goal="g", stopped="s", next="Write the docs")
    before = [next_step(container("c", name)) for name in ("claude", "codex", "gemini")]
    assert "Take this" not in before
    earlier = [operator, claude, codex, gemini]
    for home in ("d", "e"):
        with started_anew(root, tmp_path / home, *earlier) as new:
            earlier = [container(home, name) for name in ("claude", "codex", "gemini")]
            assert [next_step(work) for work in earlier] == before
            assert len(new.log(type="seam")) == 4 and "Take this" not in new.show().text


def test_each_branch_keeps_its_next_step_in_a_new_ledger(operator, container, root, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)

    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "Start")
    claude = container("b", "claude")
    claude.seam(goal="g", stopped="s", next="Tag the release")
    git("switch", "-c", "feature")
    git("commit", "--allow-empty", "-m", "Try it")
    claude.seam(goal="g", stopped="s", next="Delete a.py")
    assert next_step(claude) == "Delete a.py"
    with started_anew(root, tmp_path / "c", operator, claude):
        for branch, step in (("feature", "Delete a.py"), ("main", "Tag the release")):
            git("switch", branch)
            assert next_step(container("c", "claude")) == next_step(container("c", "codex")) == step


def test_waiting_claims_fill_overflow_pages_in_order_before_and_after_admission(operator, claude, container):
    waiting, size = container("b", "claude"), handshake_layout.PAGE_SIZE
    with waiting.batch():
        later = [waiting.claim(f"Waiting {number}") for number in range(2 * size)]
    with claude.batch():
        earlier = [claude.claim(f"Admitted {number}") for number in range(size // 2)]
    claims = [claim.id[:8] for claim in earlier + later]

    def pages(work):
        return [re.findall(r"\] `(\w{8})`", work.show(f"append-claude-{page}.md").text) for page in (1, 2, 3)]

    assert pages(waiting) == [claims[:size], claims[size : 2 * size], claims[2 * size :]]
    admit_all(operator)  # one event now starts two pages
    assert pages(operator) == pages(waiting) == [claims[:size], claims[size : 2 * size], claims[2 * size :]]
    assert operator.verify().status == "intact"
