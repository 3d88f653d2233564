import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cli.connect.connection import Connection
from handoff_ledger import Workspace
from handoff_ledger.layout import Layout
from handoff_ledger.setup.index import Index

HANDOFF = "# Handoff\n\n## Next steps\n\n- {}\n"
CACHES = ("ledger.db-shm", "ledger.db-wal", "rendered-main.json")


@pytest.fixture(autouse=True)
def no_host_is_installed(monkeypatch):
    monkeypatch.setattr("cli.connect.connection.shutil.which", lambda name: name == "handoff")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Operator")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "operator@example.com")


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder, files=None):
    write(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


def status(folder):
    return git(folder, "--no-optional-locks", "status", "--porcelain", "-uall").splitlines()


def files_in(*folders, but=()):
    found = (path for folder in folders for path in folder.rglob("*") if not set(but) & set(path.parts))
    return {path: path.is_file() and path.read_bytes() for path in found}


def events(folder):
    with Workspace.open(folder) as work:
        return work.status()["events"]


@pytest.fixture
def repo(root):
    git(root, "init", "-qb", "main")
    commit(root, {"src/tides.py": "HIGH = 1\n"})
    return root


@pytest.fixture
def run(handoff_here):
    """Runs the command in this process, and returns all that it printed."""

    def run(*arguments, **options):
        done = handoff_here(*arguments, **options)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def setup(run):
    return lambda *arguments, **more: json.loads(run("setup", "--json", *arguments, **more))


def admit_command(result):
    return re.search(r"key admit .*? --as operator", result["admission"])[0].split()


def make_the_commit(result, folder):
    assert result["commit"]
    for line in result["commit"]:
        git(folder, *shlex.split(line)[1:])


@pytest.fixture
def committed_ledger(repo, run):
    """A ledger from `init`, whose documents are committed."""
    run("init")
    run("--as", "claude", "seam", "--goal", "Fix tides", "--stopped", "Half", "--next", "Finish")
    commit(repo)
    return repo


@pytest.fixture
def teammate(repo, tmp_path, monkeypatch):
    def clone(source=repo):
        git(tmp_path, "clone", "-q", str(source), "clone")
        monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "other-home"))
        return (tmp_path / "clone").resolve()

    return clone


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "origin.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "origin.git"))
    return tmp_path / "origin.git"


def test_it_needs_no_actor_terminal_host_or_git(handoff, root):
    said = handoff("setup", env={"PATH": str(Path(sys.executable).parent)}).stdout
    assert said.startswith(f"Set up {root}.") and "handoff setup claude|codex" in said and "commit" not in said
    handoff("verify")


def test_an_agent_in_a_subfolder_sets_up_the_repository_and_its_own_host(repo, setup, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    result = setup(cwd=repo / "src")
    assert (result["root"], result["connected"]) == (str(repo), ["claude"])
    make_the_commit(result, repo / "src")
    assert status(repo) == [] and (repo / "HANDSHAKE.md").exists()
    assert "HANDSHAKE.md" not in git(repo, "ls-files")


@pytest.mark.parametrize("dotfiles", [False, True])
def test_it_never_uses_the_personal_ledger(run, setup, dotfiles):
    if dotfiles:
        git(Path.home(), "init", "-q")
    run("init", "--home")
    (project := Path.home().resolve() / "project").mkdir()
    result = setup(cwd=project)
    assert (result["root"], result["ledger"]) == (str(project), "started")
    assert "home folder" in run("setup", cwd=Path.home(), exits=1)


def test_a_hand_kept_handshake_is_imported_in_every_version(repo, run, setup):
    commit(repo, {"HANDSHAKE.md": HANDOFF.format("Oldest step")})
    commit(repo, {"HANDSHAKE.md": HANDOFF.format("Committed step")})
    write(repo, {"HANDSHAKE.md": HANDOFF.format("Staged step")})
    git(repo, "add", "HANDSHAKE.md")
    write(repo, {"HANDSHAKE.md": HANDOFF.format("Unsaved step")})
    make_the_commit(setup(), repo)
    log = run("log", "--json")
    assert all(f"{which} step" in log for which in ("Oldest", "Committed", "Unsaved"))
    assert any(b"Staged step" in (data or b"") for data in files_in(repo / ".handoff/backups").values())
    assert "Unsaved step" in run("resume") and status(repo) == []
    assert not setup()["changed"]
    run("verify")


@pytest.mark.parametrize("flags", [(), ("--private",), ("--share",)])
def test_a_dry_run_changes_nothing_and_tells_the_truth(repo, origin, setup, home, flags):
    commit(repo, {"HANDOFF.md": HANDOFF.format("Step"), "HANDSHAKE.md": "Notes\n", ".mcp.json": "{}\n"})
    told = ("changed", "ledger", "untracked", "connected", "edited", "kept_private", "commit", "readers")
    for _ in ("the first run", "the second"):
        before = files_in(repo, home.parent, origin)
        dry = setup("claude", "--dry-run", *flags)
        assert files_in(repo, home.parent, origin) == before
        real = setup("claude", *flags)
        assert [dry[key] for key in told] == [real[key] for key in told]
        assert [file["path"] for file in dry["files"]] == [file["path"] for file in real["files"]]
    assert not real["changed"]


def test_samples_of_handoffs_are_not_imported_unasked(repo, setup):
    commit(repo, {f"{folder}/HANDOFF.md": HANDOFF.format(folder) for folder in ("docs", "tests/data", "examples")})
    git(repo, "rm", "examples/HANDOFF.md")
    commit(repo)
    assert [file["path"] for file in setup()["files"]] == ["docs/HANDOFF.md"]


def test_a_second_run_changes_nothing_and_says_so(repo, run, setup, home):
    commit(repo, {"HANDOFF.md": HANDOFF.format("Step")})
    make_the_commit(setup("claude", "codex"), repo)
    write(repo, {"CLAUDE.md": (repo / "CLAUDE.md").read_text() + "Mine\n"})
    before = files_in(repo, home, but=CACHES)
    said = run("setup")
    assert said.startswith("Already set up: nothing was changed.") and "commit" not in said
    assert files_in(repo, home, but=CACHES) == before


@pytest.mark.parametrize("flags", [(), ("--private",)])
@pytest.mark.parametrize(
    ("owner", "step"),
    [(Layout, "write_config"), (Workspace, "render"), (Workspace, "enrol"), (Connection, "connected")],
)
def test_the_next_run_finishes_an_interrupted_one(repo, run, setup, monkeypatch, owner, step, flags):
    commit(repo, {"HANDSHAKE.md": HANDOFF.format("Step")})

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupt)
        run("setup", "claude", *flags, exits=1)
    result = setup("claude", *flags)
    if not flags:
        make_the_commit(result, repo)
    assert status(repo) == [] and "Step" in run("resume") and "connected" in run("status")
    run("verify")


@pytest.mark.parametrize("by_name", [True, False])
def test_an_existing_ledger_moves_to_ignored_documents(committed_ledger, run, setup, by_name):
    repo, count = committed_ledger, events(committed_ledger)
    write(repo, {"src/tides.py": "HIGH = 2\n"})
    result = setup()
    assert (result["ledger"], result["files"], events(repo)) == ("found", [], count)
    make_the_commit(result, repo) if by_name else commit(repo)
    assert [path for path in git(repo, "ls-files").split() if path.endswith(".md")] == []
    assert status(repo) == ([" M src/tides.py"] if by_name else [])
    assert "Fix tides" in (repo / "HANDSHAKE.md").read_text()
    run("verify")
    git(repo, "stash")
    git(repo, "checkout", "-q", "HEAD~")
    assert setup("--dry-run")["older_branch"] and not setup()["commit"] and status(repo) == []


def test_the_commit_leaves_the_users_staged_work_staged(repo, setup):
    write(repo, {"src/tides.py": "HIGH = 2\n"})
    git(repo, "add", "src")
    make_the_commit(setup("codex"), repo)
    assert status(repo) == ["M  src/tides.py"]


def test_it_warns_if_the_commit_must_hold_staged_work(committed_ledger, run):
    write(committed_ledger, {"src/tides.py": "HIGH = 2\n"})
    git(committed_ledger, "add", "src")
    assert "It will also hold what you had staged (src/tides.py)" in run("setup")


def test_a_repository_with_no_commit_is_set_up(root, setup):
    git(root, "init", "-q", "--object-format=sha256")
    make_the_commit(setup("cursor"), root)
    assert status(root) == []


def test_a_team_ledger_is_never_replaced(committed_ledger, teammate, run, setup):
    clone = teammate()
    before = files_in(clone)
    said = run("setup", cwd=clone, exits=1)
    assert "handoff setup --share" in said and "handoff setup --private" in said and "--new" not in said
    assert files_in(clone) == before
    own = setup("claude", "--private", cwd=clone)
    assert own["id"] not in (clone / ".handoff/config.toml").read_text()
    run("--as", "claude", "claim", "Mine", cwd=clone)
    assert "Finish" in run("resume", cwd=clone) and status(clone) == []
    run("verify", cwd=clone)
    run("setup", "--undo", cwd=clone)
    assert files_in(clone, but=[".git"]) == {path: data for path, data in before.items() if ".git" not in path.parts}


def test_a_teammate_joins_a_shared_project_with_nothing_to_commit(repo, origin, teammate, run, setup, home, handoff):
    commit(repo, {"HANDOFF.md": HANDOFF.format("Step")})
    setup("claude")
    assert git(origin, "for-each-ref") == ""
    shared = setup("--share")
    assert str(origin) in shared["readers"] and "refs/handoff/" in git(origin, "for-each-ref")
    make_the_commit(shared, repo)
    assert status(repo) == []
    git(repo, "push", "-q", "origin", "main")
    clone, refs = teammate(origin), git(origin, "for-each-ref")
    joined = setup(cwd=clone)
    assert (joined["ledger"], joined["id"], joined["files"], joined["commit"]) == ("joined", shared["id"], [], [])
    assert status(clone) == [] and (clone / "HANDSHAKE.md").exists() and git(origin, "for-each-ref") == refs
    make_the_commit(setup("gemini", cwd=clone), clone)
    committed = git(clone, "show", "--name-only", "--format=").split()
    assert committed == [".gemini/settings.json", ".handoff/connected/gemini", "GEMINI.md"]
    run("sync", cwd=clone)
    for arguments in (["sync"], admit_command(joined), ["sync"]):
        handoff(*arguments, env={"HANDOFF_HOME": str(home)})
    run("sync", cwd=clone)
    assert setup(cwd=clone)["admission"] is None


@pytest.mark.parametrize("mishap", ["older branch", "deleted", "damaged"])
def test_no_second_ledger_is_started_where_the_settings_fail_to_name_the_first(committed_ledger, teammate, run, mishap):
    clone = teammate()
    if mishap == "older branch":
        git(clone, "checkout", "-qb", "old", "HEAD~")
    else:
        config = clone / ".handoff/config.toml"
        config.unlink() if mishap == "deleted" else config.write_text('ledger = "5e1c"')
    remedy = re.search(r"git (merge \S+|restore \S+ \S+)", run("setup", cwd=clone, exits=1))
    git(clone, *remedy[1].split())
    assert "its events cannot be had" in run("setup", cwd=clone, exits=1) and status(clone) == []


def test_a_lost_database_is_restored_from_the_spare_copy(repo, run, setup):
    make_the_commit(first := setup(), repo)
    run("--as", "claude", "claim", "Tides are cached")
    git(repo, "clean", "-qfdx")
    again = setup()
    assert (again["ledger"], again["id"], status(repo)) == ("restored", first["id"], [])
    assert "Tides are cached" in (repo / "HANDSHAKE.md").read_text()


@pytest.mark.parametrize("flags", [(), ("--private",), ("--share",)])
def test_undo_gives_the_project_back_and_keeps_the_events(repo, origin, run, setup, flags):
    commit(repo, {"HANDSHAKE.md": "Notes\n", ".gitignore": "*.pyc\r\n", "CLAUDE.md": "Be brief"})
    write(repo, {"HANDSHAKE.md": "Newer notes\n"})
    before = files_in(repo, but=[".git"]), status(repo), (repo / ".git/info/exclude").read_text()
    assert setup("claude", "codex", *flags)["undo"] == "handoff setup --undo"
    run("--as", "claude", "seam", "--goal", "Fix tides", "--stopped", "Half", "--next", "Finish")
    aside = Path(setup("--undo")["set_aside"])
    assert (files_in(repo, but=[".git"]), status(repo), (repo / ".git/info/exclude").read_text()) == before
    assert "no ledger" in run("status", exits=1) and "Nothing to undo" in run("setup", "--undo")
    shutil.copytree(aside, repo / ".handoff")
    assert "Fix tides" in run("log")


def test_undo_returns_an_existing_ledger_to_committed_documents(committed_ledger, run, setup):
    run("connect", "codex")
    commit(committed_ledger)
    setup("claude", "codex")
    assert setup("--undo")["hosts"] == ["claude"]
    assert status(committed_ledger) == [] and not Layout.at(committed_ledger).ignores_documents
    run("verify")


def test_undo_works_after_the_commit(repo, run, setup):
    commit(repo, {"HANDSHAKE.md": "Notes\n"})
    make_the_commit(setup("claude"), repo)
    run("setup", "--undo")
    commit(repo)
    assert git(repo, "diff", "HEAD~2") == "" and sorted(os.listdir(repo)) == [".git", "HANDSHAKE.md", "src"]


def test_setup_in_a_linked_worktree_leaves_the_main_checkout_clean(repo, tmp_path, run, setup):
    git(repo, "worktree", "add", "-q", str(other := tmp_path.resolve() / "other"))
    make_the_commit(setup("claude", cwd=other), other)
    assert (status(repo), status(other)) == ([], []) and (repo / "HANDSHAKE.md").exists()
    git(repo, "merge", "-q", "other")
    assert not setup()["changed"]


def test_private_leaves_git_nothing_in_any_worktree(repo, tmp_path, run, setup):
    commit(repo, {"AGENTS.md": "Ours\n", ".mcp.json": "{}\n", ".claude/settings.json": "{}\n", "HANDSHAKE.md": "Hi\n"})
    git(repo, "worktree", "add", "-q", str(other := tmp_path / "other"))
    write(other, {"GEMINI.md": "Mine\n"})
    result = setup("claude", "codex", "gemini", "cursor", "--private")
    assert (status(repo), status(other), result["commit"]) == ([], ["?? GEMINI.md"], [])
    assert set(result["kept_private"]) == {".mcp.json", "AGENTS.md", "GEMINI.md"}
    assert "claude mcp add --scope local" in result["kept_private"][".mcp.json"]
    for tree in (repo, other):
        assert "handoff hook claude" in (tree / ".claude/settings.local.json").read_text()
        assert "@AGENTS.md" in (tree / "CLAUDE.local.md").read_text()
        report = json.loads(run("status", "--json", cwd=tree))
        assert (len(report["connected"]), report["problems"]) == (4, [])
    git(repo, "worktree", "add", "-q", str(new := tmp_path / "new"))
    assert len(setup(cwd=new)["connected"]) == 4 and status(new) == []
    run("connect", "--remove")
    assert (status(repo), status(other)) == ([], ["?? GEMINI.md"])
    assert not (other / "CLAUDE.local.md").exists() and not Index(repo).ignored([".codex/hooks.json"])
    run("connect", "codex")
    assert status(repo) == [] and (other / ".codex/hooks.json").exists()


def test_private_is_refused_where_it_cannot_be_kept_to(repo, origin, run):
    assert "only one" in run("setup", "--private", "--share", exits=1)
    commit(repo, {".gitignore": "!*.md\n"})
    assert "keeps HANDSHAKE.md visible" in run("setup", "--private", exits=1)
    assert status(repo) == [] and not (repo / ".handoff").exists()
    commit(repo, {".gitignore": ""})
    run("setup", "--private")
    assert "is not shared" in run("setup", "--share", exits=1)
    assert "is private" in run("connect", "--pre-commit", exits=1)
    run("setup", "--undo")
    run("setup")
    assert "handoff setup --undo" in run("setup", "--private", exits=1)
    commit(repo)
    assert "git tracks .handoff/config.toml" in run("setup", "--private", exits=1)


def test_a_ledger_that_was_never_committed_can_become_private(repo, run, setup):
    run("init")
    run("connect", "codex")
    assert "handoff connect --remove" in run("setup", "--private", exits=1)
    run("connect", "--remove")
    assert setup("codex", "--private")["ledger"] == "found" and status(repo) == []


def test_share_with_no_origin_is_refused_before_anything_changes(repo, run):
    assert "git remote add origin" in run("setup", "--share", exits=1)
    assert sorted(os.listdir(repo)) == [".git", "src"]


def test_a_broken_settings_file_is_left_alone_and_the_rest_is_done(repo, run):
    write(repo, {".mcp.json": "{"})
    said = run("setup", "claude", exits=1)
    assert said.startswith("Not fully set up.") and "Left .mcp.json alone" in said and (repo / "CLAUDE.md").exists()


def test_after_the_home_folder_is_lost_it_names_the_command_that_admits_this_machine(run, setup, home, monkeypatch):
    setup("claude")
    with monkeypatch.context() as patch:
        patch.setenv("HANDOFF_HOME", str(home.with_name("new-home")))
        result = setup()
        assert result["changed"] and not result["undo"] and not setup()["changed"]
        run("claim", "Written in the second home", "--as", "claude")
        patch.setenv("HANDOFF_HOME", str(home.with_name("third-home")))
        result = setup()
    run(*admit_command(result))
    assert "admitted" not in run("status")


def test_a_teammate_follows_the_operator_to_a_new_ledger(repo, run, setup, tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", "--bare", str(repo), "hub.git")
    git(repo, "remote", "add", "origin", str(tmp_path / "hub.git"))
    make_the_commit(setup("--share"), repo)
    git(repo, "push", "-q", "origin", "main")
    run("seam", "--as", "claude", "--goal", "Tides", "--stopped", "Halfway", "--next", "Edit tides.py")
    git(tmp_path, "clone", "-q", "hub.git", "mate")
    mate = tmp_path / "mate"
    monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "mate-home"))
    setup(cwd=mate)

    monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "new-home"))
    run("init", "--new")
    commit(repo)
    git(repo, "push", "-q", "origin", "main")
    assert "needs an empty remote" in run("sync", exits=1)

    monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "mate-home"))
    git(mate, "pull", "-q")
    assert "replaced the ledger: handoff join" in run("setup", cwd=mate, exits=1)
    assert "No remote has that one yet" in run("join", cwd=mate, exits=1)
    assert "which to keep" in run("claim", "Astray", "--as", "codex", cwd=mate, exits=1)
    assert not status(mate) and not list(mate.glob(".handoff/backups/replaced-*"))

    monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "new-home"))
    git(repo, "push", "-q", "--prune", "origin", "refs/handoff/*:refs/handoff/*", ":handoff-documents")
    assert "not updated" not in run("sync")

    monkeypatch.setenv("HANDOFF_HOME", str(tmp_path / "mate-home"))
    assert "replaced the ledger: handoff join" in run("sync", cwd=mate, exits=1)
    assert "replaced the ledger: handoff join" in run("verify", cwd=mate, exits=3)
    assert "It replaces ledger" in run("join", cwd=mate)
    assert list(mate.glob(".handoff/backups/replaced-*/ledger.db")) and not status(mate)
    assert "Edit tides.py" in run("resume", "--as", "codex", cwd=mate)
    assert "admission) rescued" not in run("log", cwd=mate) and run("verify", cwd=mate).startswith("Intact")


def test_in_a_container_it_says_how_to_keep_the_keys(run, home, monkeypatch):
    monkeypatch.setenv("CODESPACES", "true")
    assert f"mount a volume at {home}" in run("setup")
    assert "container" not in run("setup").replace(str(home.parent), "")


def test_first_setups_at_once_take_turns(repo, handoff):
    with ThreadPoolExecutor() as pool:
        results = [json.loads(done.stdout) for done in pool.map(lambda _: handoff("setup", "--json"), range(3))]
    assert sorted(result["ledger"] for result in results) == ["found", "found", "started"]
    assert len({result["id"] for result in results}) == 1


def test_a_new_ledger_in_a_set_up_project_names_the_commit_and_not_the_setup(repo, run, setup, home, monkeypatch):
    make_the_commit(setup(), repo)
    monkeypatch.setenv("HANDOFF_HOME", str(home.with_name("new-home")))
    said = run("init", "--new")
    assert "Commit .handoff/config.toml" in said and "handoff setup" not in said


@pytest.mark.parametrize(
    ("theirs", "hosts", "remedy", "done"),
    [
        (
            {".github/mcp.json": '{"mcpServers": {"db": {"command": "db"}}}'},
            ["claude"],
            "Copy them into .mcp.json",
            {".mcp.json": '{"mcpServers": {"db": {"command": "db"}}}'},
        ),
        (
            {"CLAUDE.md": "Rules\n"},
            ["opencode", "codex"],
            'Add "instructions": ["CLAUDE.md"] to opencode.json',
            {"opencode.json": '{"instructions": ["CLAUDE.md"]}'},
        ),
    ],
)
def test_a_file_of_the_users_that_ours_hides_is_named_until_that_is_mended(repo, run, theirs, hosts, remedy, done):
    write(repo, theirs)
    for command in (["setup", "--dry-run"], ["setup"], ["connect"]):
        assert remedy in run(*command, *hosts).partition("or you to do")[2]
    write(repo, done)
    assert "hides" not in run("connect", *hosts)


def test_an_undo_that_removes_the_ledger_takes_out_what_connect_added_later(repo, run):
    run("setup", "claude")
    run("connect", "copilot", "--pre-commit")
    assert "Disconnected Claude Code, Copilot CLI." in run("setup", "--undo")
    assert status(repo) == [] and not (repo / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("lost", [[".github/hooks/handoff.json"], [".github/hooks/handoff.json", ".github/mcp.json"]])
def test_a_bare_connect_restores_a_host_that_is_not_installed_here(repo, run, lost):
    run("setup", "copilot")
    commit(repo)
    for path in lost:
        (repo / path).unlink()
    assert run("connect").startswith("Connected Copilot CLI.") and status(repo) == []
