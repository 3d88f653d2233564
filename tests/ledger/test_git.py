from contextlib import closing

import pytest

from ledger.errors import Unavailable
from ledger.git import Git, GitFailed, ObjectReader


@pytest.fixture
def git(tmp_path):
    git = Git(tmp_path)
    git.run("init", "--quiet")
    return git


def store(git, data):
    return git.run("hash-object", "-w", "--stdin", feed=data).stdout.decode().strip()


def test_a_failure_keeps_gits_status_and_words(git):
    with pytest.raises(GitFailed) as failure:
        git.run("cat-file", "blob", "nothing")
    assert failure.value.status == 128
    assert "nothing" in failure.value.stderr
    assert git.ask("cat-file", "blob", "nothing") == ""


def test_a_missing_git_is_told_from_a_missing_folder(tmp_path):
    with pytest.raises(Unavailable, match="not on the PATH"):
        Git(tmp_path, env={"PATH": str(tmp_path)}).run("status")
    with pytest.raises(Unavailable, match="could not be started"):
        Git(tmp_path / "gone").run("status")


def test_reading_goes_on_after_an_object_that_is_missing_or_too_large(git):
    small, large, empty = (store(git, data) for data in (b"a\nb\n", b"x" * 200_000, b""))
    with closing(ObjectReader(git)) as objects:
        assert objects.read("0" * 40) is None
        assert objects.read(large, limit=3) == b"xxxx"
        assert objects.read(small, limit=3) == b"a\nb\n"
        assert objects.read(empty) == b""
        assert objects.read(large) == b"x" * 200_000
