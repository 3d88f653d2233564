import json
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from click.testing import CliRunner

from cli.app import handoff
from handoff_ledger import Workspace
from handoff_ledger.files.render_state import REMEMBERED
from tests.system.histories.copies import copy_of, pull


def run(*arguments, exits=0):
    done = CliRunner().invoke(handoff, [*map(str, arguments)])
    assert done.exit_code == exits, (done.output, done.exception)
    return done.stdout


@pytest.fixture
def project(tmp_path):
    def start(name, question=None):
        folder = tmp_path.resolve() / name
        folder.mkdir(exist_ok=True)
        with Workspace.init(folder, agent="codex") as work:
            if question:
                work.message(question, to="operator")
        return folder

    return start


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@b", *arguments], check=True)


def files_under(*folders):
    found = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in found}


def test_hundreds_of_one_kind_hide_neither_the_verdict_nor_another_kind(operator, claude, codex, root):
    with claude.batch():
        claude.gap("Why 40", source="gemini")
        for number in range(200):
            claude.message(f"Is gauge {number} metric?", to="operator")
        claude.message("Are you there?", to="never-seen")
    dispute = codex.contradict(claude.claim("Metric"), "Feet")
    screen = run("-C", root, "--as", "operator", "status").splitlines()
    assert screen[0].startswith("tidewatch: 201 things wait for you;") and "1 for never-seen" in screen[0]
    assert len(screen) <= 24 and f"handoff resolve {dispute.short_id}" in screen[2]
    assert any(line.startswith("  Also: 197 question, 1 gap") for line in screen)
    assert "Are you there?" in run("-C", root, "--as", "never-seen", "status").splitlines()[1]
    assert operator.resume(budget=300)["tokens"] <= 300


def test_audit_does_not_call_an_edited_handshake_fine(project):
    shop = project("shop")
    assert run("-C", shop, "status").startswith("shop: nothing is waiting.")
    (shop / "HANDSHAKE.md").write_text("")
    told = run("-C", shop, "audit")
    assert "HANDSHAKE.md was changed outside the ledger." in told and "then: handoff render" in told
    run("-C", shop, "--as", "operator", "render")
    assert run("-C", shop, "audit") == "Nothing needs attention.\n"


@pytest.mark.parametrize("kept", [None, 0, 3])
@pytest.mark.parametrize("name", ["progress.md", "*_thread_*"])
def test_audit_does_not_call_a_file_fine_that_has_lost_lines_or_is_gone(project, name, kept):
    shop = project("shop")
    run("-C", shop, "--as", "codex", "task", "add", "Fit the curve")
    run("-C", shop, "--as", "operator", "reply", run("-C", shop, "--as", "codex", "message", "Why?").strip(), "So")
    (file,) = shop.glob(f".handoff/*/{name}")
    if kept is None:
        file.unlink()
    else:
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:kept]))
    assert f"{file.name} was changed outside the ledger." in run("-C", shop, "audit")
    run("-C", shop, "--as", "operator", "render")
    assert run("-C", shop, "audit") == "Nothing needs attention.\n"


def test_audit_lists_a_deleted_file_that_was_made_long_ago_and_written_lately(project):
    shop = project("shop")
    with Workspace.open(shop, agent="codex") as work, work.batch():
        work.add_task("Fit the curve")
        for number in range(REMEMBERED):
            work.message(f"Question {number}", to="claude")
    run("-C", shop, "--as", "codex", "task", "add", "Plot it")
    (shop / ".handoff/tasks/progress.md").unlink()
    assert "progress.md was changed outside the ledger." in run("-C", shop, "audit")


def test_a_machine_waits_for_the_operator_until_it_is_admitted(operator, root, tmp_path):
    with copy_of(operator, "laptop", home=tmp_path / "other-home") as there, there.acting_as("codex") as codex:
        codex.claim("Written on the laptop")
        codex.close()
        pull(operator, there)
    (found,) = operator.audit()
    assert found["who"] == "operator" and found["command"] in operator.resume().text
    run("-C", root, "--as", "operator", *found["command"].rpartition(": handoff ")[2].split())
    assert operator.audit() == []


def test_all_tells_of_every_project_whatever_became_of_it_and_writes_nothing(project, tmp_path, home):
    shop, quiet = project("my shop", "Which database?"), project("quiet")
    git(quiet, "init", "-q")
    (quiet / "cache.py").write_text("TABLES = {}\n")
    git(quiet, "add", "-A"), git(quiet, "commit", "-qm", "Start")
    with Workspace.open(quiet, agent="codex") as work:
        work.claim("The cache is per process", file="cache.py")
    git(quiet, "commit", "-qam", "Go on"), git(quiet, "switch", "-qc", "other", "HEAD~")
    git(quiet, "switch", "-q", "-")
    shutil.rmtree(project("deleted"))
    moved = project("moved", "Where am I?").rename(tmp_path / "elsewhere")
    (project("broken") / ".handoff/ledger.db").write_bytes(b"not a database" * 100)
    with closing(sqlite3.connect(project("garbled") / ".handoff/ledger.db", isolation_level=None)) as db:
        db.execute("UPDATE records SET value = x'00' WHERE number > (SELECT min(number) FROM records)")

    before = files_under(tmp_path, home)
    lines = run("-C", tmp_path, "--as", "operator", "status", "--all").splitlines()
    assert files_under(tmp_path, home) == before
    assert lines[0] == "1 thing waits for you in 1 of 6 projects; 4 could not be read."
    assert "Which database?" in lines[2] and f"quiet ({quiet}): nothing is waiting." in lines
    assert all(any(name in line for line in lines) for name in ("deleted", "moved", "broken", "garbled"))

    run("--as", "operator", *shlex.split(lines[3].partition("handoff ")[2]))
    run("-C", moved, "--as", "codex", "note", "Here now")
    projects = json.loads(run("--json", "status", "--all"))["projects"]
    assert [one["root"] for one in projects if one["attention"]] == [str(moved.resolve())] and len(projects) == 6
    assert str(shop) in [one["root"] for one in projects]


def test_a_missing_project_can_be_forgotten_until_it_comes_back(project, tmp_path):
    project("quiet")
    shop = project("shop", "Which database?")
    away = shop.rename(tmp_path / "unplugged")
    remedy = run("-C", tmp_path, "status", "--all").rpartition(": handoff ")[2].split()
    assert f"No longer listed: {shop.resolve()}" in run("-C", tmp_path, *remedy)
    assert run("-C", tmp_path, "status", "--all").startswith("Nothing waits for the operator in 1 project.\n")
    away.rename(shop)
    assert "Which database?" in run("-C", tmp_path, "status", "--all")


def test_all_reads_a_ledger_that_is_kept_in_a_bare_repository(project, tmp_path):
    git(tmp_path, "init", "-q", "seed"), git(tmp_path / "seed", "commit", "-q", "--allow-empty", "-m", "Start")
    git(tmp_path, "clone", "-q", "--bare", "seed", "shop.git"), git(tmp_path / "shop.git", "worktree", "add", "../tree")
    tree = project("tree", "Which database?")
    (told,) = json.loads(run("--json", "status", "--all"))["projects"]
    assert told["attention"] == json.loads(run("-C", tree, "--json", "audit")) and told["root"] == str(tree)


def test_all_on_a_machine_with_no_projects():
    assert "no projects" in run("status", "--all")
    run("status", "--all", "--at", "yesterday", exits=1)
