"""What holds for every command: who is acting, --json, and stdin."""

import json
import os
import subprocess
import sys

import pytest

from cli.hosts import choose_actor, choose_session
from handoff_ledger import Refused

CLAUDE, CODEX = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s-1"}, {"CODEX_THREAD_ID": "t-1"}
IDE = {"CLAUDECODE": "1"}


@pytest.fixture
def environment(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.mark.parametrize(
    ("variables", "named", "actor"),
    [
        ({"HANDOFF_AGENT": "scout"}, "Claude", "claude"),
        ({"HANDOFF_AGENT": "Scout", **CLAUDE}, None, "scout"),
        (CLAUDE, None, "claude"),
        (CODEX, None, "codex"),
        ({"GEMINI_CLI": "1"}, None, "gemini"),
        ({"CURSOR_AGENT": "1"}, None, "cursor"),
        ({"COPILOT_CLI": "1"}, None, "copilot"),
        ({"OPENCODE": "1"}, None, "opencode"),
        (IDE, None, "claude"),
        ({**IDE, **CODEX}, None, "codex"),
        ({**CLAUDE, **CODEX}, "codex", "codex"),
        ({}, None, None),
    ],
)
def test_the_actor_is_the_flag_then_the_variable_then_the_host(environment, variables, named, actor):
    environment(variables)
    assert choose_actor(named, required=True) == actor


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        (CLAUDE, "Operator"),
        ({**CODEX, "HANDOFF_AGENT": "operator"}, None),
        (CLAUDE, "codex"),
        (IDE, "operator"),
        ({"GEMINI_CLI": "1", "CURSOR_AGENT": "1"}, None),
        ({}, "machine"),
    ],
)
def test_nobody_acts_as_another_or_by_guess(environment, variables, named):
    environment(variables)
    with pytest.raises(Refused):
        choose_actor(named, required=True)


def test_the_session_is_the_flag_then_the_variable_then_the_hosts(environment):
    environment(CLAUDE)
    assert choose_session(None, "claude") == "s-1"
    environment({"HANDOFF_SESSION": "s-2"})
    assert (choose_session(None, "claude"), choose_session("s-3", "claude")) == ("s-2", "s-3")


def test_a_subagents_shell_writes_in_its_root_session(environment, tmp_path):
    for root, named in (("root", "sub-1"), ("other", "sub-2")):
        (tmp_path / "session-state" / root).mkdir(parents=True)
        (tmp_path / "session-state" / root / "events.jsonl").write_text(json.dumps({"data": {"id": named}}))
    environment({**CODEX, "CODEX_SESSION_ID": "r-1", "COPILOT_HOME": str(tmp_path)})
    assert choose_session(None, "codex") == "r-1"
    for given, session in (("sub-1", "root"), ("root", "root"), ("unknown", "unknown")):
        environment({"COPILOT_AGENT_SESSION_ID": given})
        assert choose_session(None, "copilot") == session


@pytest.mark.skipif(sys.platform != "linux", reason="names a process by its first argument")
@pytest.mark.parametrize(("inner", "session"), [("codex", "t-1"), ("claude", "s-1")])
def test_of_two_nested_hosts_the_one_that_ran_the_command_signs(root, operator, inner, session):
    command = [inner, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"]
    command += [sys.executable, "-m", "handoff_ledger", "claim", "Nested"]
    variables = {**os.environ, **CLAUDE, **CODEX}
    subprocess.run(command, executable=sys.executable, cwd=root, env=variables, check=True)
    (event,) = operator.log(limit=1)
    assert (event["actor"], event["session"]) == (inner, session)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("variables", "actor"),
    [
        ({}, "operator"),
        (IDE, "operator"),
        (CLAUDE, "claude"),
        ({**IDE, "CLAUDE_CODE_CHILD_SESSION": "1"}, "claude"),
        ({"OPENCODE": "1", "OPENCODE_TERMINAL": "1"}, "operator"),
        ({"OPENCODE": "1", "OPENCODE_TERMINAL": "1", "OPENCODE_SESSION_ID": "s-1"}, "opencode"),
    ],
)
def test_a_terminal_means_the_operator_except_inside_a_host(root, operator, variables, actor):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "handoff_ledger", "claim", "Typed"]
    subprocess.run(command, cwd=root, stdin=theirs, stdout=theirs, env={**os.environ, **variables}, check=True)
    os.close(ours)
    os.close(theirs)
    assert operator.log(limit=1)[0]["actor"] == actor


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    ("shell", "actor"),
    [
        (["sh", "-e", "script.sh"], "claude"),
        (["sh", "-c", "$NOTE | cat"], "claude"),
        (["sh", "-c", "$NOTE; true"], "operator"),
        (["bash", "--init-file", "script.sh"], "operator"),  # as VS Code starts a person's shell
    ],
)
def test_claudecode_at_a_terminal_means_claude_in_a_script_or_a_pipe(root, operator, shell, actor):
    (root / "script.sh").write_text("$NOTE\nexit\n")
    ours, theirs = os.openpty()
    variables = {**os.environ, **IDE, "NOTE": f"{sys.executable} -m handoff_ledger claim Typed"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    subprocess.run(shell, cwd=root, env=variables, check=True, start_new_session=True, **streams)
    os.close(ours)
    os.close(theirs)
    assert operator.log(type="claim")[0]["actor"] == actor


@pytest.mark.parametrize("text", ["--as=foo is wrong", "--json=1 breaks it", "-Cfoo"])
def test_text_that_was_read_as_an_option_with_a_value_gets_a_remedy_that_works(handoff_here, operator, text):
    assert "put -- before it" in handoff_here("claim", "--as=claude", text, exits=2).stderr
    handoff_here("claim", "--as=claude", "--", text)
    assert operator.log(limit=1)[0]["body"]["text"] == text


def test_help_is_given_although_the_text_is_missing(handoff_here):
    assert "Usage:" in handoff_here("claim", "--as=claude", "--help").stdout


def test_shared_options_stand_before_the_command_and_text_comes_from_stdin(handoff, root, operator):
    done = handoff("--as", "claude", "--json", "-C", root, "claim", "-", stdin="Ünï\r\ncode\n", cwd=root.parent)
    (event,) = json.loads(handoff("log", "--json", "--type", "claim", "-n", 10**30).stdout)
    assert (event["id"], event["body"]["text"]) == (json.loads(done.stdout)["id"], "Ünï\ncode")
    assert {"id", "type", "actor", "time", "session", "body"} <= event.keys()


def test_only_one_text_may_be_stdin(handoff_here, operator):
    assert (
        "only one stdin" in handoff_here("decide", "-", "--because", "-", "--as", "claude", stdin="x", exits=2).stderr
    )


@pytest.mark.parametrize("arguments", [("status",), ("blame",), ("diff", "2020-01-01"), ("replay", "--out", "then")])
def test_a_read_prints_text_or_one_json_value(handoff_here, claude, arguments):
    claude.claim("A fact")
    assert json.loads(handoff_here(*arguments, "--json").stdout)
    assert handoff_here(*(word.replace("then", "again") for word in arguments)).stdout.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_a_folder_whose_name_is_not_utf8_works(handoff, root):
    folder = root / "caf\udce9"
    folder.mkdir()
    assert json.loads(handoff("init", "--json", cwd=folder).stdout)["root"] == str(folder)
    handoff("claim", "A fact", "--as", "claude", cwd=folder)
    handoff("verify", cwd=folder)


def test_init_home_makes_the_personal_ledger(handoff_here, home):
    handoff_here("init", "--home")
    handoff_here("claim", "A fact", "--as", "claude", cwd=home.parent)
    assert "A fact" in (home.parent / "HANDSHAKE.md").read_text()
    assert list((home.parent / ".backups").rglob("*HANDSHAKE.md"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "status", "lines"), [(">&-", 0, 1), ("2>&-", 0, 0), (">/dev/full", 1, 1)])
def test_a_write_stands_when_its_id_cannot_be_printed(root, operator, redirection, status, lines):
    command = ["sh", "-c", f'"$0" -m handoff_ledger claim Kept --as claude {redirection}', sys.executable]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, lines) and "Unexpected" not in done.stderr
    [claim] = operator.log(type="claim")
    assert claim["short_id"] in done.stdout + done.stderr
