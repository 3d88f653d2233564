import json
import re
import sys

import pytest

from cli.connect.connection import Connection
from cli.connect.hook_command import hook_command
from cli.hooks.journal import Journal, last
from cli.hooks.liveness import is_running
from tests.conftest import ROOT

SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}


def edit(root, name):
    payload = {"session_id": "one", "cwd": str(root), "tool_input": {"file_path": str(root / name)}}
    return json.dumps(payload, ensure_ascii=False)


def ways_to_run(shell, event, payload, folder, host="claude"):
    """The line alone, and as Cursor passes the input to it."""
    command = hook_command(host, event)
    yield command, payload
    if shell.is_powershell:
        (file := folder / "payload.json").write_text(payload, "utf-8")
        feed = f"$OutputEncoding = [Text.Encoding]::UTF8; Get-Content -Encoding UTF8 -LiteralPath '{file}' -Raw"
        yield f"{feed} | & {{ $input | {command} }}", ""
    elif shell.name != "cmd":
        yield f"{command} <<'CURSOR_HOOK_EOF'\n{payload}\nCURSOR_HOOK_EOF", ""


def test_the_hook_gets_its_input_and_the_host_its_answer(shell, operator, root, tmp_path):
    before = set(root.iterdir())
    for line, stdin in ways_to_run(shell, "pre-edit", edit(root, "HANDSHAKE.md"), tmp_path):
        done = shell.run(line, stdin)
        assert (done.returncode, done.stderr) == (0, b"")
        assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert set(root.iterdir()) == before


def test_text_arrives_whole_and_the_shell_is_not_taken_for_the_host(shell, operator, root, tmp_path):
    journal = Journal(str(operator.layout.local), "claude", "one")
    for line, stdin in ways_to_run(shell, "post-edit", edit(root, "潮 é.py"), tmp_path):
        shell.run(line, stdin)
        assert [value for _, kind, value in journal.lines() if kind == "edit"] == [f"{root}\0潮 é.py"]
        assert is_running(last(journal.lines(), "process")) is True
        journal.discard()


@pytest.mark.parametrize("installed", [False, True], ids=["absent", "a program that exits 2"])
def test_a_hook_is_harmless_where_the_product_is_not_installed(installed, shell, root, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    if installed:
        (programs / "handoff").write_bytes(b"#!/bin/sh\necho usage >&2\nexit 2\n")
        (programs / "handoff").chmod(0o755)
        (programs / "handoff.cmd").write_bytes(b"@echo usage >&2\r\n@exit /b 2\r\n")
    for line, stdin in ways_to_run(shell, "stop", "{}", tmp_path):
        done = shell.run(line, stdin, programs)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(root.iterdir())


def test_cursor_gets_one_answer_before_an_edit_whether_or_not_we_are_installed(shell, operator, root, tmp_path):
    if shell.name == "cmd":
        pytest.skip("Cursor runs its hooks in PowerShell on Windows")
    (nothing := tmp_path / "bin").mkdir()
    for line, stdin in ways_to_run(shell, "pre-edit", edit(root, "HANDSHAKE.md"), tmp_path, "cursor"):
        for programs, permission in ((None, "deny"), (nothing, "allow")):
            done = shell.run(line, stdin, programs)
            assert (done.returncode, json.loads(done.stdout)["permission"]) == (0, permission)


def test_no_operator_that_powershell_5_lacks_stands_outside_quotes():
    assert not set("&|<") & set(re.sub("'[^']*'", "", hook_command("claude", "start")))


def test_the_docs_show_the_command_that_is_written():
    assert hook_command("claude", "start") in (ROOT / "docs/guides/connect.md").read_text("utf-8")


@pytest.fixture(params=list(SETTINGS))
def connected(request, operator, root):
    """A host, its settings file, and that file's text as written today and by version 0.1.0, with a timeout changed."""
    host, file = request.param, root / SETTINGS[request.param]
    Connection(operator).add([host])
    current = file.read_text().replace('"timeout": 15', '"timeout": 45')
    released, count = re.subn(
        r'"(handoff hook \w+ [a-z-]+) .*exit 0 \'"', r'"command -v handoff >/dev/null 2>&1 && \1 || true"', current
    )
    assert count >= 6 and '"timeout": 45' in current
    file.write_bytes(released.encode())
    return host, file, current, released


def test_the_released_commands_are_updated_in_place(connected, operator):
    host, file, current, _ = connected
    Connection(operator).add([host])
    assert file.read_text() == current


def test_the_released_commands_are_a_problem_only_where_they_fail(connected, operator):
    hosts, problems = Connection(operator).status()
    assert connected[0] in hosts
    they_fail = sys.platform == "win32" or connected[0] == "cursor"
    assert any("current hooks" in problem["message"] for problem in problems) == they_fail


@pytest.mark.parametrize("action", ["add", "remove"])
def test_a_file_with_both_forms_ends_with_one_or_none(action, connected, operator):
    host, file, current, released = connected
    both = json.loads(current)
    for event, groups in json.loads(released)["hooks"].items():
        both["hooks"][event] += groups
    file.write_text(json.dumps(both, indent=2))
    getattr(Connection(operator), action)([host])
    assert json.loads(file.read_text()) == json.loads(current) if action == "add" else not file.exists()
