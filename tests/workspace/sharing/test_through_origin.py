"""Sharing through the repository's own origin: the documents branch, the fallback folder and git's URL settings."""

import os
import posixpath
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from handoff_ledger import Workspace
from handoff_ledger.sharing import background
from ledger.errors import Refused
from projections.documents import catalog
from tests.ledger.remotes.strands import all_bytes, git
from tests.system.histories.copies import pull

BRANCH = "handoff-documents"
SHARED = ".handoff/shared"
SEAM = {"goal": "Tide tables", "stopped": "Halfway", "next": "Edit tides.py"}


@pytest.fixture
def object_format():
    return "sha1"


@pytest.fixture
def hub(tmp_path, root, operator, object_format):
    """The origin of the operator's repository. The settings for sharing are pushed, and no event is."""
    git(tmp_path, "init", "--bare", f"--object-format={object_format}", "hub.git")
    git(root, "init", f"--object-format={object_format}")
    git(root, "remote", "add", "origin", str(tmp_path / "hub.git"))
    assert "hub.git can read the whole ledger" in operator.share()
    operator.layout.change_setting("git", "documents", "ignored")
    (root / ".gitignore").write_text("HANDSHAKE.md\n.handoff/handoffs\n.handoff/sections\n")
    commit(root)
    git(root, "push", "origin", "main")
    return tmp_path / "hub.git"


@pytest.fixture
def clone(hub, tmp_path, join):
    """`clone("box")` is another machine's shallow clone, joined."""

    def machine(name):
        git(tmp_path, "clone", "--depth=1", hub.as_uri(), name)
        return join(name, None)

    return machine


@pytest.fixture
def admitted(operator, clone):
    def machine(name):
        operator.sync()
        there = clone(name)
        there.enrol("codex")
        pull(operator, there)
        operator.admit(operator.keys()["waiting"][0]["id"])
        operator.sync()
        there.sync()
        return there

    return machine


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Work")


def status(work):
    return git(work.root, "status", "--porcelain")


def refuse(hub, pattern="refs/handoff/*|refs/heads/handoff-*"):
    hook = hub / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\nwhile read old new ref; do case $ref in {pattern}) exit 1;; esac; done\n")
    hook.chmod(0o755)
    return hook


def published(hub):
    paths = git(hub, "ls-tree", "-r", "-z", "--name-only", BRANCH).split("\0")[:-1]
    show = ["git", "-C", str(hub), "cat-file", "blob"]
    return {path: subprocess.check_output([*show, f"{BRANCH}:{path}"]) for path in paths}


def assert_published(hub, work):
    files = published(hub)
    assert b"HANDSHAKE.md" in files.pop("README.md")
    assert files == {file.relative_to(work.root).as_posix(): file.read_bytes() for file in work.layout.document_files()}
    assert git(hub, "rev-list", "--count", BRANCH) == "1\n"


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_the_branch_is_one_commit_of_the_current_documents(hub, operator, claude, admitted):
    claude.seam(**SEAM)
    before = all_bytes(operator.root / ".git")
    assert operator.sync().text.count("\n") == 0
    assert all_bytes(operator.root / ".git") == before and status(operator) == ""
    assert_published(hub, operator)
    assert "[skip ci]" in git(hub, "log", "--format=%s", BRANCH)
    box = admitted("box")
    box.seam(**SEAM)
    assert box.sync().complete
    assert_published(hub, box)
    files, tip = published(hub), git(hub, "rev-parse", BRANCH)
    for path, data in files.items():
        for link in re.findall(r"\]\(([^)]+)\)", data.decode()):
            assert posixpath.normpath(posixpath.join(posixpath.dirname(path), link)) in files
    operator.sync()
    claude.resume()  # an event that changes no document
    assert operator.sync().sent and git(hub, "rev-parse", BRANCH) == tip
    git(hub, "fsck", "--strict")


def test_only_what_changed_is_rendered_and_pushed(hub, operator, claude, monkeypatch):
    for number in range(20):
        claude.seam(**SEAM | {"goal": f"Goal {number}"})
    operator.sync()
    git(hub, "config", "receive.unpackLimit", "1")
    claude.claim("Tides are cached")
    rendered, render = set(), catalog.render
    monkeypatch.setattr(catalog, "render", lambda state, name: rendered.add(name) or render(state, name))
    operator.sync()
    assert rendered == {"handshake"}
    assert int(re.search(r"in-pack: (\d+)", git(hub, "count-objects", "-v"))[1]) < 15
    assert_published(hub, operator)


def test_documents_that_a_merge_renames_leave_the_branch(hub, operator, claude, admitted):
    box = admitted("box")
    for first, second in ((box, claude), (claude, box)):
        first.start_session(goal="Tides")
        first.seam(**SEAM)
        second.start_session(goal="Harbours")
        second.seam(**SEAM)
        second.sync()
        first.sync()
        assert_published(hub, first)
        second.sync()


def test_a_copy_that_is_behind_puts_no_older_documents_over_newer(hub, operator, claude, admitted):
    box = admitted("box")
    claude.claim("The newer fact")
    operator.sync()
    box.claim("The other fact")
    assert box.sync(send_only=True).complete
    assert b"The newer fact" in published(hub)["HANDSHAKE.md"]
    box.sync()
    assert b"The other fact" in published(hub)["HANDSHAKE.md"]


def test_a_redaction_reaches_the_branch_and_every_cache(hub, operator, claude, admitted):
    box = admitted("box")
    leak = claude.seam(**SEAM | {"goal": "swordfish is the word"})
    operator.sync()
    box.sync()
    operator.redact(leak, why="A password")
    assert operator.sync().complete and box.sync().complete
    assert_published(hub, operator)
    assert "swordfish" not in repr(published(hub))
    for cache in (cache for work in (operator, box) for cache in work.layout.local.glob("remotes/*.git")):
        assert "swordfish" not in git(cache, "cat-file", "--batch", "--batch-all-objects")


@pytest.mark.parametrize("name", ["main", "master", "theirs", "unpushed", "x:refs/heads/main"])
def test_a_branch_that_is_not_ours_is_left_alone(hub, root, operator, name):
    git(root, "push", "origin", "main:theirs")
    git(root, "branch", "unpushed")
    operator.layout.change_setting("sync", "documents_branch", name)
    before = git(hub, "for-each-ref", "refs/heads")
    synced = operator.sync()
    assert synced.complete and "Set another documents_branch" in synced.text
    assert git(hub, "for-each-ref", "refs/heads") == before


def test_a_refusal_of_the_branch_is_only_a_remark(hub, operator):
    refuse(hub, "refs/heads/*")
    synced = operator.sync()
    assert synced.complete and synced.sent and f"{BRANCH} was not updated" in synced.text
    assert status(operator) == ""


def test_refused_events_travel_in_the_folder_and_are_relayed(hub, root, operator, admitted):
    boxes = [admitted("one"), admitted("two")]
    hook = refuse(hub)
    for box in boxes:
        box.sync()
        git(box.root, "switch", "-c", box.root.name)
        box.claim(f"Found on {box.root.name}")
        unattended = box.sync(use_fallback=False)
        assert f"Next: handoff sync, then commit {SHARED}" in unattended.text and status(box) == ""
        (told,) = box.deliver_seam(box.seam(**SEAM), None).warnings
        assert told.endswith(f"{SHARED}: commit that folder and push your branch.")
        assert len(list((box.root / SHARED).rglob("*.notes"))) == 1
        commit(box.root)
        git(box.root, "push", "origin", "HEAD")
        assert box.sync(use_fallback=False).complete and status(box) == ""
        assert [(remote["waiting"], remote["faults"]) for remote in box.remotes()] == [(0, [])]
    hook.unlink()
    git(root, "fetch")
    for box in boxes:
        git(root, "merge", "--squash", f"origin/{box.root.name}")
        commit(root)
    synced = operator.sync()
    assert synced.complete and synced.received == synced.sent > 0 and status(operator) == ""
    assert all(f"Found on {name}".encode() in published(hub)["HANDSHAKE.md"] for name in ("one", "two"))
    assert operator.sync().text == "origin: up to date."


def test_hooks_on_a_limited_host_leave_the_worktree_clean_and_seam_says_what_to_commit(hub, operator, handoff):
    operator.sync()
    refuse(hub)
    handoff("claim", "Tides are cached", "--as", "claude")
    assert background.begin("sync", operator.root).wait() == 0  # what the start and end hooks run
    assert status(operator) == "" and "origin refuses events from here" in handoff("status").stdout
    told = handoff("seam", "--as", "claude", *(f"--{name}={text}" for name, text in SEAM.items())).stderr
    assert f"{SHARED}: commit that folder" in told and status(operator) == f"?? {SHARED}/\n"


def test_a_clone_joins_from_the_folder_alone_and_a_redaction_reaches_it(hub, root, operator, claude, clone):
    hook = refuse(hub)
    leak = claude.claim("swordfish is the word")
    assert operator.sync().complete
    commit(root)
    git(root, "push", "origin", "main")
    box = clone("box")
    assert box.joined.complete and box.verify().intact and status(box) == ""
    assert "swordfish" in (box.root / "HANDSHAKE.md").read_text()
    hook.unlink()
    operator.redact(leak, why="A password")
    assert f"erased from {SHARED}: commit that folder" in operator.sync().text
    assert not any(b"swordfish" in data for data in all_bytes(root / SHARED).values())


def test_a_403_is_a_refusal_and_an_unreachable_origin_is_not(hub, root, operator, monkeypatch):
    class ReadOnly(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(403 if "receive-pack" in self.path else 200)
            self.send_header("Content-Type", "application/x-git-upload-pack-advertisement")
            self.end_headers()
            self.wfile.write(b"001e# service=git-upload-pack\n00000000")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    git(root, "remote", "set-url", "origin", str(hub.with_name("gone.git")))
    assert [fault.kind for fault in operator.sync().faults] == ["unreachable"] and status(operator) == ""
    with HTTPServer(("127.0.0.1", 0), ReadOnly) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        git(root, "remote", "set-url", "origin", f"http://127.0.0.1:{server.server_port}/app.git")
        try:
            assert "commit that folder" in operator.sync().text
            (root / ".gitignore").write_text(".handoff/\n")
            assert f"git add -f {SHARED}" in operator.sync().text
        finally:
            server.shutdown()


def test_a_refused_erasure_is_a_fault_and_no_reason_to_fall_back(hub, operator, claude):
    leak = claude.claim("swordfish is the word")
    operator.sync()
    hook = refuse(hub)
    hook.write_text("#!/bin/sh\nwhile read old new ref; do git merge-base --is-ancestor $old $new || exit 1; done\n")
    operator.redact(leak, why="A password")
    assert "still holds redacted text" in operator.sync().faults[0].message and status(operator) == ""


@pytest.mark.parametrize("folder", ["../outside", ".git/hooks", "."])
def test_the_fallback_cannot_be_aimed_out_of_the_work_tree(hub, operator, folder):
    operator.layout.change_setting("sync", "fallback", folder)
    with pytest.raises(Refused, match="not a folder inside"):
        operator.sync()


def test_a_fallback_folder_of_another_ledger_fails_a_sync_only_where_it_is_needed(
    hub, root, tmp_path, operator, claude
):
    with Workspace.init(tmp_path / "earlier") as earlier:
        earlier.add_remote("folder", str(root / SHARED))
        earlier.sync()
    before = all_bytes(root / SHARED)
    synced = operator.sync()
    assert (
        synced.complete
        and synced.sent
        and f"It is not used: if that ledger was replaced, delete {SHARED}" in synced.text
    )
    refuse(hub)
    claude.claim("Tides are cached")
    synced = operator.sync()
    assert not synced.complete and f"Next: if that ledger was replaced, delete {SHARED}" in synced.text
    assert all_bytes(root / SHARED) == before
    shutil.rmtree(root / SHARED)
    assert operator.sync().complete


def test_a_plain_seam_waits_for_the_hook_once_origin_has_taken_events(hub, operator, claude):
    operator.sync()
    assert not claude.deliver_seam(claude.seam(**SEAM), None).warnings
    assert operator.remotes()[0]["waiting"]


@pytest.mark.parametrize("how", ["pushurl", "pushInsteadOf"])
def test_events_go_where_git_would_push(hub, root, tmp_path, operator, claude, admitted, how):
    box = admitted("box")
    forks = [tmp_path / "fork.git", tmp_path / "mirror.git"][: 2 if how == "pushurl" else 1]
    for fork in forks:
        git(tmp_path, "init", "--bare", str(fork))
        setting = ("remote.origin.pushurl", f"../{fork.name}") if how == "pushurl" else (f"url.{fork}.{how}", str(hub))
        git(root, "config", "--add", *setting)
    for text in ("First", "Second"):
        box.claim(f"{text} from upstream")
        box.sync()
        before = git(hub, "for-each-ref")
        claude.claim(f"{text} from here")
        synced = operator.sync()
        assert synced.complete and synced.received and git(hub, "for-each-ref") == before
        for fork in forks:
            assert_published(fork, operator)
    assert operator.verify().intact


def test_a_relative_origin_and_an_alias_work_from_a_worktree(hub, root, tmp_path):
    git(root, "worktree", "add", str(tree := tmp_path / "deep/er/tree"))
    git(root, "config", f"url.{hub}.insteadOf", "hub")
    with Workspace.open(tree, agent="claude") as work:
        for url in ("../hub.git", "hub"):
            git(root, "remote", "set-url", "origin", url)
            work.claim(f"Sent to {url}")
            assert work.sync().complete and status(work) == ""
            assert_published(hub, work)


def test_syncs_that_race_each_other_and_a_writer_do_no_harm(hub, root, operator, claude, admitted):
    box = admitted("box")

    def write_and_sync(work):
        with work.acting_as("codex") as mine:
            return [(mine.claim(os.urandom(4).hex()), mine.sync())[1] for _ in range(3)]

    with ThreadPoolExecutor(3) as pool:
        results = [synced for some in pool.map(write_and_sync, (operator, operator, box)) for synced in some]
    assert [synced.text for synced in results if not synced.complete] == []
    operator.sync()
    assert_published(hub, operator)
    assert operator.verify().intact and status(operator) == ""


def test_nothing_is_pushed_to_an_origin_that_nobody_named(tmp_path, root, operator, claude, codex, git_url, handoff):
    git(root, "init")
    with pytest.raises(Refused, match="has an origin"):
        operator.share()
    git(root, "remote", "add", "origin", git_url)
    operator.share(dry_run=True)
    seam = claude.deliver_seam(claude.seam(**SEAM, to="codex"), "codex")
    codex.deliver(codex.ack(seam, understood="Halfway there", first_action="Edit it"))
    for command in (["verify"], ["sync"], ["join"], ["hook", "claude", "start"], ["hook", "claude", "end"]):
        handoff(*command, exits=None, stdin='{"session_id": "one"}')
    assert git(git_url, "for-each-ref") == ""
