from contextlib import ExitStack, closing
from itertools import count

import pytest

from ledger.remotes.opening import open_remote
from tests.ledger.remotes.postgres_server import postgres_server, postgres_url  # noqa: F401
from tests.ledger.remotes.strands import LEDGER, git


@pytest.fixture
def git_url(tmp_path):
    git(tmp_path, "init", "--bare", "hub.git")
    return str(tmp_path / "hub.git")


@pytest.fixture
def folder_url(tmp_path):
    return str(tmp_path / "drive")


@pytest.fixture(params=["folder", "git", "postgres"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def connect(root, tmp_path):
    """Each call opens the remote as another copy would, with a cache of its own."""
    numbers = count()
    with ExitStack() as stack:
        yield lambda url, ledger=LEDGER: stack.enter_context(
            closing(open_remote(url, ledger, root, tmp_path / f"cache-{next(numbers)}"))
        )
