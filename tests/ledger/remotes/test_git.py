import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ledger.errors import Unavailable
from tests.ledger.remotes.strands import Chain, all_bytes, git


def test_the_users_repository_is_untouched_even_from_inside_a_hook(connect, root, git_url, monkeypatch):
    git(root, "init")
    git(root, "remote", "add", "origin", git_url)
    (root / "staged").write_text("work")
    git(root, "add", "staged")
    before, chain = all_bytes(root), Chain(1, 3)
    with monkeypatch.context() as hook:
        for name, path in {"DIR": ".git", "INDEX_FILE": ".git/index", "OBJECT_DIRECTORY": ".git/objects"}.items():
            hook.setenv(f"GIT_{name}", str(root / path))
        remote = connect("git+origin")
        remote.push([chain.push(0, 3)])
        remote.erase([chain.erasure(0)])
        assert list(remote.fetch(chain.id, 1)) == chain.expected(1, 3)
    assert all_bytes(root) == before
    refs = git(git_url, "for-each-ref", "--format=%(refname)").split()
    assert refs == [f"refs/handoff/chains/{chain.id}", "refs/handoff/ledger"]
    git(git_url, "fsck", "--strict")


def test_erased_bytes_leave_every_cache_at_once_and_the_host_when_it_collects_garbage(connect, git_url, tmp_path):
    def holders():
        repositories = [tmp_path / "hub.git", *tmp_path.glob("cache-*/*.git")]
        return [
            path.name
            for path in repositories
            if "secret-1-2." in git(path, "cat-file", "--batch", "--batch-all-objects")
        ]

    chain, eraser, other = Chain(1, 6), connect(git_url), connect(git_url)
    author = connect(git_url)
    author.push([chain.push(0, 4)])
    assert eraser.checkpoints() == other.checkpoints()
    assert len(holders()) == 4
    eraser.erase([chain.erasure(2)])
    other.push([chain.push(4, 6)])
    author.checkpoints()
    assert holders() == ["hub.git"]
    git(git_url, "gc", "--prune=now")
    assert holders() == []
    assert list(other.fetch(chain.id, 3)) == chain.expected(3, 6)


def test_the_cache_hides_no_rollback_and_outlives_a_killed_git(connect, git_url, tmp_path):
    chain, remote = Chain(1, 4), connect(git_url)
    ref = f"refs/handoff/chains/{chain.id}"
    remote.push([chain.push(0, 2)])
    remote.push([chain.push(2, 4)])
    assert remote.checkpoints() == {chain.id: chain.checkpoint(4).note}
    git(git_url, "update-ref", ref, f"{ref}~")
    (next(tmp_path.glob("cache-0/*.git")) / f"{ref}.lock").touch()
    assert remote.checkpoints() == {chain.id: chain.checkpoint(2).note}
    git(git_url, "update-ref", "-d", ref)
    assert remote.checkpoints() == {}


def test_the_repositorys_credential_is_lent_and_a_refusal_prompts_nobody(connect, root, tmp_path, monkeypatch):
    offered = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            offered.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    git(root, "init")
    git(root, "config", "http.extraHeader", "Authorization: Bearer lent-token")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            with pytest.raises(Unavailable, match="prompts disabled"):
                connect(f"http://127.0.0.1:{server.server_port}/app.git").checkpoints()
        finally:
            server.shutdown()
    assert offered[0] == "Bearer lent-token"
    assert not any(b"lent-token" in data for data in all_bytes(tmp_path / "cache-0").values())


def test_a_missing_repository_or_a_missing_git_is_named(connect, git_url, monkeypatch):
    with pytest.raises(Unavailable, match="does not appear to be a git repository"):
        connect("git+nowhere").ledger()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Unavailable, match="needs git"):
        connect(git_url).ledger()
