"""A server that Claude Code's settings or a plugin started signs as the host that is really calling."""

import asyncio
import os

import pytest
from mcp import Client, StdioServerParameters, types

from cli.hosts import server_identity

IN_CLAUDE = {"CLAUDE_CODE_CHILD_SESSION": "1", "CLAUDE_CODE_SESSION_ID": "outer"}
COPILOT = {"COPILOT_AGENT_SESSION_ID": "inner"}


@pytest.mark.parametrize(
    ("named", "client", "variables", "identity"),
    [
        ("claude", "codex-mcp-client", {}, ("codex", "codex")),
        ("claude", "cursor-vscode", IN_CLAUDE, ("cursor", "cursor")),
        ("claude", "claude-code", COPILOT, ("claude", "claude")),
        ("claude", "Visual Studio Code", {}, ("copilot", "copilot")),
        ("claude", "Visual Studio Code - Insiders", {"CLAUDECODE": "1"}, ("copilot", "copilot")),
        ("claude", "a-proxy", COPILOT, ("copilot", "copilot")),
        ("claude", "a-proxy", {}, ("claude", "claude")),
        ("gemini", "a-proxy", IN_CLAUDE, ("gemini", "gemini")),
        ("scout", "copilot-cli", IN_CLAUDE, ("scout", "copilot")),
    ],
)
def test_the_client_outranks_the_environment_and_a_custom_name_stays(monkeypatch, named, client, variables, identity):
    for pair in variables.items():
        monkeypatch.setenv(*pair)
    assert server_identity(named, client) == identity


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_copilot_started_from_claudes_shell_signs_in_its_own_session(project, root, installed, mode):
    variables = {**os.environ, **IN_CLAUDE, **COPILOT}
    server = StdioServerParameters(command=installed, args=["mcp", "--as", "claude"], cwd=root, env=variables)

    async def claim():
        async with Client(
            server, mode=mode, client_info=types.Implementation(name="copilot-cli", version="1")
        ) as client:
            await client.call_tool("claim", {"text": "The oven runs hot"})

    asyncio.run(claim())
    (event,) = project.log(limit=1)
    assert (event["type"], event["actor"], event["session"]) == ("claim", "copilot", "inner")
