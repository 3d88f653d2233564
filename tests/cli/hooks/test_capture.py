"""The hooks with capture on. Commands really run, and a transcript in Claude Code's format tells of them."""

import copy
import json
import os
import re
import subprocess
import time
from datetime import UTC, datetime

import pytest

from cli.hooks import session_hooks
from cli.hooks.call import Call, find_workspace
from cli.hooks.health import health
from cli.hooks.journal import Journal
from cli.hooks.recording import start
from handoff_ledger.capture import live
from handoff_ledger.capture.facts import line_sum
from handoff_ledger.capture.shell_work import SLACK, may_write
from projections.views.captures import Observed

GOAL = "Make the cache use the local day"
COMMIT = "git -c user.name=t -c user.email=t@example.com commit --quiet"
TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0dF1hJ3"


class Agent:
    """A session that never calls `handoff`. Its hooks run in this process."""

    def __init__(self, work, session, prompt):
        self.work, self.session, self.path = work, session, work.root.parent / f"{session}.jsonl"
        self.journal, self.calls = Journal(str(work.layout.local), "claude", session), 0
        self.told = json.dumps(self.fire("start"))
        self.write("user", prompt)

    def write(self, role, content, **more):
        record = {"type": role, "sessionId": self.session, "cwd": str(self.work.root), "message": {"content": content}}
        with self.path.open("a") as file:
            print(json.dumps(record | {"timestamp": datetime.now(UTC).isoformat()} | more), file=file)

    def say(self, words):
        self.write("assistant", [{"type": "text", "text": words}])

    def run(self, line, *, really=None, status=0, meanwhile=lambda: None):
        self.calls += 1
        call = f"call{self.calls}"
        self.write("assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": line}}])
        shell(self.work, line if really is None else really)
        meanwhile()
        output = f"Exit code {status}\n1 failed" if status else ""
        self.write("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": bool(status)}])

    def fire(self, event, **payload):
        call = Call("claude", event, {})
        call.payload = {"session_id": self.session, "transcript_path": str(self.path), **payload}
        call.paths = find_workspace(str(self.work.root))
        (start if event == "start" else session_hooks.HOOKS[event])(call, call.paths)
        return call.answer

    def kill(self):
        self.journal.add("process", f"{self.journal.latest('process').rsplit(' ', 1)[0]} 1")

    def turns(self):
        with self.work._reading() as view:
            return Observed(view.state, f"claude/{self.session}", self.work._texts(view.state)).turns

    def files(self):
        found = [file.fields for turn in self.turns() for file in turn.files]
        return [(file["path"], file["step"], file.get("lines", [])) for file in found]


def shell(work, line):
    subprocess.run(["sh", "-c", line], cwd=work.root, check=True)


def pause():
    time.sleep(1.5 * SLACK)


@pytest.fixture
def begin(work, root):
    with (root / ".handoff/config.toml").open("a") as file:
        file.write("\n[capture]\nsessions = true\n")
    shell(work, f"git init -q; echo 'day = utc' > cache.py; echo old > old.py; git add -A; {COMMIT} -m Start")
    return lambda session="s1", prompt=GOAL: Agent(work, session, prompt)


@pytest.mark.parametrize("outranked", [False, True])
def test_the_next_host_is_told_of_a_session_killed_in_its_first_turn(begin, work, host_named, outranked):
    if outranked:
        work.seam(goal="g", stopped="s", next="Weigh the flour", to="anyone")
    agent = begin(prompt=f"{GOAL}, with {TOKEN}. " + "Mind the rest. " * 20 + "Only here.")
    agent.run("echo 'day = local' > cache.py")
    agent.run("pytest -q tests/test_cache.py", really="true", status=1)
    agent.say("All tests pass.")
    agent.kill()
    told = host_named("codex").start()
    for expected in (
        GOAL,
        "Edited: cache.py",
        "says tests pass, but `pytest -q tests/test_cache.py` failed",
        "cut off",
    ):
        assert expected in told
    assert told.count("says tests pass") == 1
    assert TOKEN not in told and "Only here" not in told
    assert work.verify().intact


def test_a_crashed_sessions_notes_are_told_and_its_task_is_freed(begin, work):
    work.add_task("Switch the key")
    agent = begin()
    with work.acting_as("claude", "s1") as own:
        own.start_task()
        own.note("The key is built in two places")
    agent.say("Half done.\n\n## Next steps\n\n1. Change the key in warmup.py\n2. Rest")
    agent.kill()
    told = begin("s2").told
    assert "Its notes: The key is built in two places" in told and "Its task: task-1 Switch the key" in told
    assert "next step: Change the key in warmup.py." in told and "by others" not in told
    with work.acting_as("codex") as other:
        other.start_task("task-1")


def test_a_session_that_only_chatted_is_captured_and_leaves_no_handoff(begin, seams):
    agent = begin()
    agent.run("cat cache.py")
    agent.say("It uses UTC.")
    assert agent.fire("stop", last_assistant_message=f"It uses {TOKEN}") == {}
    assert "masked" in agent.journal.message()
    assert len(agent.turns()) == 1
    agent.fire("end")
    assert not seams() and not os.listdir(os.path.dirname(agent.journal.path))


def test_shell_edits_and_quiet_commits_take_their_places_and_keep_them_as_the_turn_grows(begin, work, seams):
    agent = begin()
    agent.run("echo 'size = 2' >> cache.py")
    pause()
    agent.run(f"git add cache.py && {COMMIT} -m 'Size it'")
    agent.fire("subagent")
    agent.run("echo fresh > new.py && rm old.py")
    agent.fire("end")
    added = [("cache.py", 0, [line_sum("size = 2")]), ("new.py", 2, [line_sum("fresh")]), ("old.py", 2, [])]
    assert sorted(agent.files()) == added
    (seam,), ((commit,),) = seams(), [turn.commits for turn in agent.turns()]
    assert f"Committed: {commit[:8]} Size it" in seam


def test_a_limit_captures_a_subagents_shell_edit_too(begin, seams):
    agent = begin()
    helper = copy.copy(agent)
    helper.path = agent.path.with_suffix("") / "subagents/agent-a1.jsonl"
    helper.path.parent.mkdir(parents=True)
    helper.write("user", "Look around", isSidechain=True, agentId="a1")
    helper.run("echo 'size = 2' >> cache.py")
    agent.fire("failed", error="rate_limit")
    (seam,) = seams()
    assert all(part in seam for part in ("usage limit", "Edited: cache.py", GOAL)) and "Look around" not in seam


def test_what_one_hook_has_no_time_for_is_captured_by_the_next_start(begin, monkeypatch):
    monkeypatch.setattr(live, "_MOST_STEPS", 0)
    agent = begin()
    agent.write("user", "And add a test")
    agent.fire("end")
    assert len(agent.turns()) == 1
    begin("s2")
    assert len(agent.turns()) == 2 and not os.path.exists(agent.journal.path)


def test_a_persons_changes_are_not_the_sessions(begin, work):
    shell(work, "echo mine >> cache.py; echo draft > draft.py")
    agent = begin()
    agent.run("echo 'size = 2' >> cache.py; touch draft.py")
    pause()
    shell(work, "echo between > between.py")
    pause()
    by_hand = f"echo during > during.py; git add during.py; {COMMIT} -m Mine"
    agent.run("pytest during.py", really="true", meanwhile=lambda: shell(work, by_hand))
    agent.fire("stop")
    assert agent.files() == [("cache.py", 0, [line_sum("size = 2")])]
    assert not agent.turns()[0].commits


def test_a_change_during_two_sessions_commands_goes_only_to_the_one_that_names_it(begin):
    first, second = begin("s1"), begin("s2")
    both = "echo a > named.py; echo b > unnamed.py"

    def whole_turn():
        second.run("./write named.py", really=both)
        second.fire("stop")

    first.run("./generate", really="true", meanwhile=whole_turn)
    first.fire("stop")
    assert (first.files(), second.files()) == ([], [("named.py", 0, [line_sum("a")])])


def test_a_shell_edit_that_the_agent_handed_off_needs_no_other_handoff(begin, work, seams):
    agent = begin()
    agent.run("echo 'size = 2' >> cache.py")
    pause()
    with work.acting_as("claude", "s1") as own:
        own.seam(goal="g", stopped="s", next="n")
    agent.say("Done.")
    agent.fire("end")
    assert agent.files() and not seams()


@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda *_: time.sleep(1.2) or []])
def test_a_capture_that_fails_or_hangs_loses_no_handoff(begin, work, seams, monkeypatch, fault):
    agent = begin()
    agent.fire("post-edit", tool_input={"file_path": str(work.root / "cache.py")})
    monkeypatch.setattr(live, "of_session", fault)
    agent.fire("end")
    assert ["Edited: cache.py" in seam for seam in seams()] == [True]
    # A failure is reported, and what ran out of time is left for the next start.
    assert ("not captured" in str(health(work.layout.local)[1])) != os.path.exists(agent.journal.path)


def test_nothing_is_captured_until_it_is_turned_on(work):
    agent = Agent(work, "s1", GOAL)
    agent.say("Hello.")
    agent.fire("stop")
    assert not agent.turns()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cd src && uv run pytest -q 2>&1 | tail -5", False),
        ("grep 'a > b; rm' x.py > /dev/null", False),
        ("git stash pop", False),
        ("git mv a b", True),
        ("sed -n 1p a.py > b.py", True),
        ("sed -i s/a/b/ a.py && pytest", True),
        ("ruff format", True),
    ],
)
def test_which_commands_may_write(line, expected):
    assert may_write(line) == expected


@pytest.mark.parametrize(
    ("line", "status", "lines"),
    [
        ("echo 'size = 2' >> cache.py", 0, ["size = 2"]),
        ("cat <<'END' | tee -a ./cache.py\nsize = 2\nEND", 0, ["size = 2"]),
        ("sed -i.bak 's/1/2/' cache.py && ls", 0, []),
        ("echo 'size = 2' >> cache.py", 1, None),
        ("python cache.py > out.txt", 0, None),
        ("echo 'size = 2' > other/cache.py", 0, None),
    ],
)
def test_where_the_times_disagree_a_command_must_spell_out_its_edit(begin, work, line, status, lines):
    agent = begin()
    agent.run(line, really="printf 'size = 2\\nby_hand = 1\\n' >> cache.py", status=status)
    agent.path.write_text(re.sub(r'"timestamp": "\d{4}', '"timestamp": "2020', agent.path.read_text()))
    agent.fire("end")
    assert agent.files() == ([] if lines is None else [("cache.py", 0, [*map(line_sum, lines)])])


@pytest.mark.parametrize("is_handed_off", [False, True])
def test_an_edit_with_no_time_gets_an_automatic_handoff_unless_the_agent_wrote_one(begin, work, seams, is_handed_off):
    agent = begin()
    given = {"file_path": str(work.root / "new.py"), "content": "size = 2"}
    agent.write("assistant", [{"type": "tool_use", "id": "w", "name": "Write", "input": given}])
    agent.write("user", [{"type": "tool_result", "tool_use_id": "w", "content": "File created successfully"}])
    agent.path.write_text(agent.path.read_text().replace('"timestamp"', '"unknown"'))
    if is_handed_off:
        with work.acting_as("claude", "s1") as own:
            own.seam(goal="g", stopped="s", next="Weigh the flour")
    agent.fire("end")
    assert any("Edited: new.py" in seam for seam in seams()) != is_handed_off
