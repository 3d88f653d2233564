import os
import shutil
import sysconfig
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from handoff_ledger import Workspace


class Connection:
    """The SDK's client, for tests that are not async."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def ask(self, method, *arguments):
        return self.portal.call(getattr(self.client, method), *arguments)

    def result(self, tool, meta=None, **arguments):
        return self.portal.call(lambda: self.client.call_tool(tool, arguments, meta=meta))

    def __call__(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error and result.structured_content is None, result
        return result.content[0].text

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error and "Unexpected failure" not in result.content[0].text, result
        return result.content[0].text


@pytest.fixture
def installed():
    return shutil.which("handoff", path=sysconfig.get_path("scripts"))


@pytest.fixture
def project(root):
    """A ledger on the real clock, which the servers use too."""
    with Workspace.init(root, agent="operator") as work:
        yield work


@pytest.fixture
def connect(root, installed):
    """`connect("claude", VARIABLE="value")` starts the installed server in `root`. `client` is for `Client`."""
    with start_blocking_portal() as portal, ExitStack() as cleanup:

        def start(name, *arguments, cwd=root, client=None, **env):
            server = StdioServerParameters(
                command=installed, args=["mcp", "--as", name, *arguments], cwd=cwd, env={**os.environ, **env}
            )
            opened = portal.wrap_async_context_manager(Client(server, **(client or {})))
            return Connection(portal, cleanup.enter_context(opened))

        yield start
