from contextlib import ExitStack

import pytest

from handoff_ledger import Workspace
from tests.ledger.remotes.conftest import folder_url, git_url, url  # noqa: F401
from tests.ledger.remotes.postgres_server import postgres_server, postgres_url  # noqa: F401


@pytest.fixture
def join(tmp_path, clock):
    """`join("laptop", url)` is another machine, with a folder and a HANDOFF_HOME of its own."""
    with ExitStack() as cleanup:

        def machine(name, address, agent="codex", clock=clock):
            (tmp_path / name).mkdir(exist_ok=True)
            home = tmp_path / f"home-of-{name}"
            return cleanup.enter_context(Workspace.join(tmp_path / name, address, agent=agent, home=home, clock=clock))

        yield machine


@pytest.fixture
def laptop(operator, folder_url, join):  # noqa: F811
    """An admitted machine that shares a folder with the operator's, and is level with it."""
    operator.add_remote("team", folder_url)
    operator.sync()
    there = join("laptop", folder_url)
    there.enrol("codex")
    there.sync()
    operator.sync()
    operator.admit(operator.keys()["waiting"][0]["id"])
    operator.sync()
    there.sync()
    return there
