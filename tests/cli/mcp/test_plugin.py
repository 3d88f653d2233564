import pytest

from cli.mcp.tools import TOOLS

pytestmark = pytest.mark.slow


def test_a_plugins_server_offers_nothing_where_there_is_no_ledger(connect, root):
    client = connect("claude", HANDOFF_PLUGIN="1").client
    assert not client.instructions
    assert client.server_capabilities.tools is None and client.server_capabilities.prompts is None
    assert list(root.iterdir()) == []


def test_a_plugins_server_offers_its_tools_in_a_clone_that_has_no_events_yet(project, connect):
    project.close()
    project.layout.database.unlink()
    assert {tool.name for tool in connect("claude", HANDOFF_PLUGIN="1").ask("list_tools").tools} == set(TOOLS)
