"""The server and the hooks follow a session among worktrees."""

import json
import subprocess

import pytest


def git(folder, *arguments):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def trees(root, project):
    """A worktree beside the main checkout and one inside it. Each has a file named after its branch."""
    git(root, "init", "-b", "trunk")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Start")
    made = {"trunk": root, "beside": root.with_name("beside"), "nested": root / ".claude/worktrees/nested"}
    for branch, folder in made.items():
        if folder != root:
            git(root, "worktree", "add", "-b", branch, folder)
        (folder / f"{branch}.py").write_text("LIMIT = 9\n")
    return made


@pytest.fixture
def hook(handoff):
    def fire(event, session, cwd, edited=None, **more):
        payload = {"session_id": session, "cwd": str(cwd), "tool_input": {"file_path": str(edited or "")}, **more}
        return handoff("hook", "claude", event, stdin=json.dumps(payload)).stdout

    return fire


def branch_of_seam(server, project):
    short = server("seam", goal="Raise it", stopped="Tests pass", next="Edit basket.py to read the limit").split()[0]
    return next(line for line in project.show(short).text.lower().splitlines() if "branch" in line)


def test_a_session_is_followed_there_and_back(root, project, trees, hook, connect):
    hook("start", "one", root)
    server = connect("claude", CLAUDE_CODE_SESSION_ID="one")
    hook("post-edit", "one", root, trees["nested"] / "nested.py")
    hook("stop", "one", root)
    assert len(server("claim", text="The limit is 9", files=["nested.py:1"])) == 8
    assert "nested" in branch_of_seam(server, project)
    hook("stop", "one", trees["beside"])
    hook("post-edit", "one", trees["nested"], trees["nested"] / "nested.py", agent_id="a1", agent_type="helper")
    assert "beside" in branch_of_seam(server, project)
    hook("stop", "one", root)
    assert "trunk" in branch_of_seam(server, project)
    hook("post-edit", "one", root, trees["beside"] / "beside.py")
    git(root, "worktree", "remove", "--force", trees["beside"])
    assert len(server("claim", text="The limit is still 9", files=["trunk.py"])) == 8


def test_two_sessions_are_kept_apart(root, project, trees, hook, connect):
    servers = {name: connect("claude", CLAUDE_CODE_SESSION_ID=name) for name in ("beside", "nested")}
    for name in servers:
        hook("start", name, root)
        hook("post-edit", name, root, trees[name] / f"{name}.py")
    for name, server in servers.items():
        server("seam", goal="Raise it", stopped="Tests pass", next=f"Edit {name}.py to read the limit")
    for name, server in servers.items():
        for told in (server("resume"), hook("start", name, root, source="compact")):
            assert told.partition("Edit ")[2].startswith(name) and "Work on other branches" in told
        assert name in branch_of_seam(server, project)
    unnamed = connect("claude")
    assert f"This used the checkout {root}." in unnamed("claim", text="The limit is 9", files=["trunk.py"])


def test_a_path_into_another_worktree_is_pinned_there(root, project, trees, connect):
    server = connect("claude")
    for path in (f"{trees['beside'] / 'beside.py'}:1", ".claude/worktrees/nested/nested.py"):
        story = project.show(server("claim", text=f"It is 9 in {len(path)}", files=[path]).split()[0]).text
        assert ".py" in story and "worktrees" not in story and str(root.parent) not in story
    both = [str(trees["beside"] / "beside.py"), "trunk.py"]
    assert "different checkouts" in server.refusal("claim", text="Both are 9", files=both)


def test_an_automatic_handoff_is_the_worktrees(root, project, trees, hook):
    hook("start", "one", root)
    assert "deny" in hook("pre-edit", "one", root, trees["beside"] / "HANDSHAKE.md")
    hook("post-edit", "one", root, root / "trunk.py")
    hook("post-edit", "one", root, trees["nested"] / "nested.py")
    hook("start", "one", root, source="compact")
    hook("end", "one", root)
    story = project.show(project.log(type="seam")[0]["short_id"]).text
    assert "Edited: nested.py, trunk.py (in the checkout tidewatch)." in story
    assert "nested" in next(line for line in story.lower().splitlines() if "branch" in line)
