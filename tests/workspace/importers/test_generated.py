"""The documents that one ledger generated come into a fresh one, in a real clone."""

import json
import re
import shutil
import subprocess
from collections import Counter
from contextlib import closing

import pytest

from handoff_ledger import Workspace, demo
from tests.system.histories.actions.imports import HANDSHAKE
from tests.system.histories.driver import History, seeds

SHELVED = ("claim", "decision", "order", "gap", "contradiction")
POSTS = ("message", "reply", "finding")
# A request and its answers come back as part of the post's text, which has a test of its own.
UNDER_A_POST = re.compile(" ### (?:Request:|Verified Gaps|Suggested Notes|Graph Repairs) ")


def git(root, *arguments):
    identity = ["-c", "user.name=Committer", "-c", "user.email=c@example.org"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=root, check=True, capture_output=True)


def commit(root):
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", "Work")


@pytest.fixture
def clone(tmp_path, handoff_here):
    def make(root):
        commit(root)
        git(tmp_path, "clone", "-q", root, tmp_path / "clone")
        handoff_here("init", "--new", "--as", "operator", cwd=tmp_path / "clone")
        return Workspace.open(tmp_path / "clone", agent="operator")

    return make


def shown(work, *kinds):
    return [work.show(event["id"]) for event in work.log() if event["type"] in kinds]


def spaced(text):
    """Rendering joins lines, and drops the spaces at their ends."""
    return " ".join((text or "").split())


def substance(entry):
    if entry["type"] == "seam":
        return (
            spaced(entry["next"]),
            entry["status"],
            entry["index_status"],
            entry["automatic"],
            entry["state"] == "contradicted",
        )
    text = None if entry["type"] == "rollup" else UNDER_A_POST.split(spaced(entry["text"]))[0]
    return text, entry["state"]


def standing(work):
    return Counter(
        (one["type"], one["author"], one["date"][:10], substance(one))
        for one in shown(work, *SHELVED, *POSTS, "seam", "rollup", "brief")
        if one["date"] and (one["type"] not in SHELVED or one["section"])
    )


def tasks(work):
    path = work.root / ".handoff/tasks/tasks.json"
    listed = json.loads(path.read_bytes())["tasks"] if path.exists() else []
    names = ("id", "name", "description", "status", "dependencies", "files", "verification_command")
    return [[task[name] for name in names] for task in listed]


def test_the_demo_comes_back_with_its_words_authors_and_states(tmp_path, clone):
    demo.play(tmp_path / "demo")
    with Workspace.open(tmp_path / "demo") as first, clone(first.root) as fresh:
        assert standing(fresh) == standing(first)
        assert tasks(fresh) == tasks(first) and fresh.verify().intact


def test_a_request_comes_back_as_text_under_its_message(root, claude, clone):
    claude.message("Look into the tides", to="codex", notes=["tides.md"])
    with clone(root) as fresh:
        (message,) = shown(fresh, "message")
    assert message["text"].startswith("Look into the tides\n\n### Request: research\n")
    assert message["text"].endswith("- tides.md")


@pytest.mark.parametrize("seed", seeds(1))
def test_a_random_history_comes_back_with_its_words_authors_and_states(operator, clock, root, clone, seed):
    with closing(History(operator, clock, seed)) as history:
        for _ in range(80):
            history.step()
    with clone(root) as fresh:
        assert standing(fresh) == standing(operator)
        assert tasks(fresh) == tasks(operator)


def test_escapes_are_undone_and_evidence_stays_apart_from_the_words(claude, root, clone):
    said = {"a | b [c] <div> &amp; ## x\\ `code` key:: value": None, "It holds (pinned: by me)": "saw it (twice)"}
    for text, evidence in said.items():
        claude.claim(text, evidence=evidence)
    with clone(root) as fresh:
        assert {one["text"]: one["body"].get("evidence") for one in shown(fresh, "claim")} == said


def test_handoffs_keep_their_order_fate_mark_and_disputes(operator, claude, codex, agent, root, clone):
    dropped = claude.seam(goal="Tides", stopped="Lost", next="Wrong way", to="codex")
    codex.ack(dropped.id, understood="Tides", first_action="Look")
    claude.retract(dropped.id)
    for number in range(6):
        last = claude.seam(goal="Tides", stopped="Read", next=f"Step {number}")
    codex.contradict(last.id, "It is not read", evidence="the log is empty")
    (gemini := agent("gemini")).note("Looking at the gauge")
    gemini.automatic_seam("The session ended.")
    with clone(root) as fresh:
        assert standing(fresh) == standing(operator)
        assert sum(seam["automatic"] for seam in shown(fresh, "seam")) == 1
        assert [ack["author"] for ack in shown(fresh, "ack")] == ["codex"]
        assert re.findall(r"Next step for claude:\*\* (Step \d)", fresh.show().text) == ["Step 5"]
        (dispute,) = shown(fresh, "contradiction")
        assert fresh.show(dispute["refs"]["target"])["next"] == "Step 5"


def test_a_thread_and_a_task_run_come_back(samples, operator, root, clone):
    operator.import_files([samples / "02-seam-notes", samples / "05-auto-execution"])
    with clone(root) as fresh:
        assert standing(fresh) == standing(operator)
        (message,) = shown(fresh, "message")
        assert [post["refs"]["target"] for post in shown(fresh, "reply", "finding")] == [message["id"]] * 3
        before = len(fresh.log(type="seam"))
        fresh.import_files()  # the earlier ledger's documents are still there
        assert len(fresh.log(type="seam")) == before and len(shown(fresh, *POSTS)) == 4
        assert len(tasks(fresh)) == 5 and tasks(fresh) == tasks(operator)


def test_an_item_added_by_hand_comes_in_and_is_given_only_to_whoever_it_names(claude, root, clone):
    claude.claim("The gauge works")
    page = root / "HANDSHAKE.md"
    added = "- The pier is shut\n- The buoy drifts [gemini | 2026-03-01]\n"
    page.write_bytes(page.read_bytes().replace(b"- The gauge", added.encode() + b"- The gauge"))
    with clone(root) as fresh:
        authors = {claim["text"]: claim["author"] for claim in shown(fresh, "claim")}
        assert authors == {"The gauge works": "claude", "The pier is shut": None, "The buoy drifts": "gemini"}


def test_an_old_revision_of_a_document_does_not_make_a_standing_entry_history(claude, codex, root, tmp_path):
    seam = claude.seam(goal="Tides", stopped="Read", next="Draw the chart", to="codex")
    commit(root)
    codex.ack(seam.id, understood="Tides", first_action="Look")
    commit(root)
    (tmp_path / "fresh").mkdir()
    with Workspace.init(tmp_path / "fresh", agent="operator") as fresh:
        fresh.import_files(root, git_history=True)
        assert "Draw the chart" in fresh.show().text


@pytest.mark.parametrize("source", ["documents", "database"])
def test_what_awaited_the_operator_goes_on_waiting(operator, claude, root, home, clone, source):
    (root / "kept").mkdir()
    (root / "kept/HANDSHAKE.md").write_text(HANDSHAKE.format(n=7, text="Two is enough"))
    claude.import_files("kept/HANDSHAKE.md")
    if source == "database":
        claude.close()
        operator.close()
        shutil.rmtree(home)  # the operator's keys are lost
    with clone(root) if source == "documents" else Workspace.init(root, agent="operator", new=True) as fresh:
        handshake = fresh.show().text
        assert "NOT IN FORCE: Never push on day 7." in handshake
        assert re.search("RESOLUTION: It reports feet.*not in effect until the operator confirms it", handshake)
        fresh.confirm(fresh.log(type="resolution")[0]["id"])
        assert "not in effect until" not in fresh.show().text
