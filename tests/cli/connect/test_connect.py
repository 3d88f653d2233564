import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from cli.hooks.health import note_run


def test_with_no_name_it_connects_the_hosts_in_use(operator, handoff_here, write):
    bare = {"PATH": ""}
    assert "handoff connect claude|" in handoff_here("connect", env=bare, exits=1).stderr
    write("GEMINI.md", "Rules\n")
    done = handoff_here("connect", env={**bare, "CODEX_THREAD_ID": "1"})
    assert done.stdout.startswith("Connected Codex, Gemini CLI.\n") and "/hooks" in done.stdout
    assert "not on PATH" in done.stderr


def test_a_file_left_alone_fails_the_command_and_the_rest_is_done(root, operator, handoff_here, write):
    write(".mcp.json", "{")
    done = handoff_here("connect", "claude", exits=1)
    assert "left alone  .mcp.json: line 1" in done.stdout and done.stderr == ""
    assert (root / ".claude/settings.json").exists()


def test_connecting_twice_records_nothing_more(operator, connect):
    connect()
    events = operator.status()["events"]
    connect()
    assert operator.status()["events"] == events and operator.verify().intact


def test_what_is_written_names_no_path_of_this_machine(root, connect):
    assert [path for path in connect().changed if re.search(r"[\s\"']/\w", (root / path).read_text())] == []


def test_each_host_gets_its_own_shape_and_unit_of_time(root, connect):
    connect()
    claude, gemini, cursor = (
        json.loads((root / path).read_text())
        for path in (".claude/settings.json", ".gemini/settings.json", ".cursor/hooks.json")
    )
    seconds, milliseconds = (host["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] for host in (claude, gemini))
    assert milliseconds == 1000 * seconds
    assert cursor["version"] == 1 and "hook cursor start" in cursor["hooks"]["sessionStart"][0]["command"]


@pytest.mark.parametrize("path", [".claude/settings.json", ".codex/hooks.json"])
def test_the_end_hook_asks_for_the_three_seconds_that_its_host_grants(path, root, connect):
    connect()
    assert json.loads((root / path).read_text())["hooks"]["SessionEnd"][0]["hooks"][0]["timeout"] == 3


def test_an_outdated_hook_is_replaced_and_not_doubled(root, connect):
    connect("claude")
    file = root / ".claude/settings.json"
    current = file.read_text()
    file.write_text(current.replace("Edit|Write", "Edit"))
    connect("claude")
    assert json.loads(file.read_text()) == json.loads(current)


def test_status_shows_the_hosts_their_last_hooks_and_what_is_wrong(root, home, operator, connect, handoff_here):
    assert "none connected" in handoff_here("status").stdout
    connect("claude", "codex")
    assert json.loads(handoff_here("status", "--json").stdout)["problems"] == []
    note_run(str(operator.layout.local), "claude", "stop", "The ledger was locked.", "try again")
    (root / ".mcp.json").unlink()
    (root / ".codex/hooks.json").write_text("{")
    next(home.rglob("codex.key")).unlink()
    shown = handoff_here("status", env={"PATH": ""}).stdout
    for expected in (
        ".mcp.json lacks claude's MCP server. Next: handoff connect claude",
        ".codex/hooks.json cannot be used",
        "codex has no key",
        "not on PATH",
        "stop hook failed: The ledger was locked. Next: try again",
        "claude    connected; hooks last ran: stop 20",
        "codex     connected; no hook has run yet",
        "capture   off; to record sessions from their transcripts: handoff setup --capture private",
    ):
        assert expected in shown


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores the modes of folders")
def test_an_agent_connected_beforehand_can_write_with_the_home_folder_read_only(root, home, handoff):
    # Modes bind root only once it has given up the right to override them.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if bound and not shutil.which("setpriv"):
        pytest.skip("root ignores file modes, and setpriv is not installed")
    handoff("init")
    handoff("connect", "codex")

    def claim(agent):
        command = [*bound, sys.executable, "-m", "handoff_ledger", "claim", "From the sandbox", "--as", agent]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    subprocess.run(["chmod", "-R", "a-w", home.parent], check=True)
    try:
        connected, stranger = claim("codex"), claim("gemini")
    finally:
        subprocess.run(["chmod", "-R", "u+w", home.parent], check=True)
    assert connected.returncode == 0, connected.stderr
    assert stranger.returncode == 1 and "gemini has no key yet" in stranger.stderr
    assert "From the sandbox" in (root / "HANDSHAKE.md").read_text()
    handoff("verify")


def test_a_removal_names_the_hosts_that_stay(connect, handoff_here):
    connect("claude", "codex")
    said = handoff_here("connect", "--remove", "claude").stdout
    assert said.startswith("Disconnected Claude Code. Still connected: Codex.\n")
