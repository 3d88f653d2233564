"""What the start hook, the server and `resume` do in a fresh clone."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens
from handoff_ledger.errors import Unavailable
from handoff_ledger.sharing import background, joining
from ledger.disk import locked


def git(folder, *arguments):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


@pytest.fixture
def team(tmp_path):
    """The operator's checkout, on another machine."""
    folder = tmp_path / "team"
    git(tmp_path, "init", "--bare", "-b", "main", "origin.git")
    git(tmp_path, "clone", "origin.git", "team")
    git(folder, "checkout", "-B", "main")
    with Workspace.init(folder, agent="operator", home=tmp_path / "team-keys") as work:
        work.order("Never push to main")
        work.claim("The limit is 5")
        work.seam(goal="Raise the limit", stopped="Tests pass", next="Edit basket.py")
        yield work


@pytest.fixture
def clone(team, root):
    def make():
        git(team.root, "add", "-A")
        git(team.root, "commit", "-m", "Share")
        git(team.root, "push", "origin", "main")
        git(root, "clone", team.root.with_name("origin.git"), ".")

    return make


@pytest.fixture
def start(handoff, root):
    def fire(session="one", **more):
        done = handoff("hook", "claude", "start", stdin=json.dumps({"session_id": session, "cwd": str(root), **more}))
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]

    return fire


def test_two_hooks_at_once_join_from_origin(team, clone, start, root):
    team.add_remote("origin", "git+origin")
    team.sync()
    clone()
    with ThreadPoolExecutor() as pool:
        for told in pool.map(start, ["one", "two"]):
            assert "Edit basket.py" in told and "unverified" not in told and "behind" not in told
    assert not git(root, "status", "--porcelain")


def test_the_server_joins_from_the_fallback_folder(team, clone, connect, root):
    team.add_remote("shared", ".handoff/shared")
    team.sync()
    team.remove_remote("shared")
    team.share()
    clone()
    assert "The limit is 5" in connect("claude")("show")
    assert not git(root, "status", "--porcelain")


def test_no_other_remote_is_reached_until_someone_asks(team, clone, handoff, root, tmp_path):
    team.add_remote("shared", "shared")
    team.sync()
    team.add_remote("drive", str(drive := tmp_path / "drive"))
    clone()
    assert "drive. If you trust it: handoff join" in handoff("resume").stderr
    assert background.begin("sync", root).wait() == 0 and not drive.exists()
    handoff("join")
    with Workspace.open(root) as work:
        assert drive.exists() and not joining.not_yet_allowed(work.layout)


def test_a_remote_elsewhere_is_not_joined(team, clone, handoff_here, start, root, tmp_path):
    team.add_remote("drive", "../drive")
    team.sync()
    clone()
    assert start().endswith("Next: handoff join") and "handoff join" in handoff_here("resume", exits=1).stderr
    assert not git(root, "status", "--porcelain", "--ignored")


def test_a_fork_says_why_and_is_tried_once(team, clone, handoff, root):
    team.add_remote("origin", "git+origin")
    clone()
    told = handoff("resume").stdout
    assert "Edit basket.py" in told and "holds no ledger" in told
    attempt = (root / ".handoff/local/join.json").read_bytes()
    assert handoff("resume").stdout == told and (root / ".handoff/local/join.json").read_bytes() == attempt
    team.sync()
    handoff("join")


def test_a_slow_join_goes_on_in_the_background(team, clone, root):
    team.add_remote("origin", "git+origin")
    team.sync()
    clone()
    with Workspace.open(root) as work:
        work.layout.local.mkdir()
        with locked(work.layout.local / "sync.lock"), pytest.raises(Unavailable, match="in a moment: handoff resume"):
            joining.join_by_itself(work.layout, 0.1)
        joining.join_by_itself(work.layout)
        assert "Edit basket.py" in work.resume().text


def test_only_a_first_resume_waits_for_the_sync(team, clone, handoff, start, connect, root):
    team.add_remote("origin", "git+origin")
    team.sync_in_hooks(True)
    team.sync()
    clone()
    handoff("resume")
    team.deliver(team.claim("The hook sees this"))
    assert "The hook sees this" in start()
    team.deliver(team.claim("The server sees this"))
    server = connect("codex")
    assert "The server sees this" in server("resume")
    with locked(root / ".handoff/local/sync.lock"):
        assert "behind" not in start(source="compact") + server("resume")
        assert "may be behind" in start("two")
        assert "hook failed" not in start("two")


def test_the_command_waits_for_the_sync_once_in_a_session(team, clone, handoff, start, root):
    team.add_remote("origin", "git+origin")
    team.sync_in_hooks(True)
    team.sync()
    clone()
    handoff("resume", "--as", "codex")
    team.deliver(team.claim("The first"))
    assert "The first" not in handoff("resume", "--as", "codex").stdout
    assert "The first" in handoff("resume", "--as", "codex", "--session", "named").stdout
    team.deliver(team.claim("The second"))
    assert "The second" not in handoff("resume", "--as", "codex", "--session", "named").stdout
    resumed = root / ".handoff/local/resumed.json"
    resumed.write_text(json.dumps({key: until - 600 for key, until in json.loads(resumed.read_text()).items()}))
    assert "The second" not in handoff("resume", "--as", "codex", "--session", "named").stdout
    assert "The second" in handoff("resume", "--as", "codex").stdout


def test_a_handoff_is_sent_at_once_where_no_end_hook_will_send_it(team, clone, handoff_here, start, root):
    team.add_remote("origin", "git+origin")
    team.sync_in_hooks(True)
    team.sync()
    clone()
    start()
    assert team.sync().received == 0
    for agent, is_sent in (("claude", False), ("codex", True)):
        handoff_here(
            "seam", "--as", agent, "--session", "one", "--goal", "Sell", "--stopped", "Here", "--next", "Edit a.py"
        )
        assert bool(team.sync().received) == is_sent


def test_a_clone_does_not_count_what_it_received_as_unsent(team, clone, root):
    team.add_remote("origin", "git+origin")
    team.sync()
    clone()
    with Workspace.open(root) as work:
        joining.join_by_itself(work.layout)
        assert work.remotes()[0]["waiting"] == 0


def test_with_no_remote_the_documents_are_read(team, clone, handoff, handoff_here, start, connect, root):
    for number in range(40):
        team.claim(f"Basket {number} holds what the shop has sold since the morning")
    clone()
    server = connect("claude")
    for told in (handoff("resume").stdout, start(), server("resume")):
        for words in ("unverified", "Edit basket.py", "Never push to main", "Basket 39", "`handoff setup --share`"):
            assert words in told
    assert "handoff setup --share" in server.refusal("claim", text="The limit is 9")
    for budget in (100, 300):
        told = handoff_here("resume", "--budget", budget).stdout
        assert "Edit basket.py" in told and count_tokens(told.strip()) <= budget
    handoff("hook", "claude", "stop", stdin=json.dumps({"session_id": "one"}))
    assert not git(root, "status", "--porcelain", "--ignored")
