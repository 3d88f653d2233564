import json
from pathlib import Path

import pytest

from handoff_ledger.transcripts.formats import open_transcripts
from handoff_ledger.transcripts.turns import Command, Commit, Edit

SAMPLES = Path(__file__).parents[2] / "data/transcripts"
HEADER = {"type": "session_meta", "payload": {"id": "01a00000-5000-7000-8000-000000000000", "cwd": "/bakery"}}
PATCH = "*** Begin Patch\n*** Update File: rota.txt\n@@\n-early\n+late\n*** End Patch"
PATCHED = "Success. Updated the following files:\nM rota.txt\n"


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def call(name, output, key="c1", **arguments):
    asked = item("function_call", name=name, call_id=key, arguments=json.dumps(arguments))
    return [asked, item("function_call_output", call_id=key, output=output)]


def steps(turn):
    return [step[:3] if isinstance(step, Command) else step[:2] for step in turn.steps]


@pytest.fixture
def read(tmp_path):
    def read(*records, header=HEADER):
        (file := tmp_path / "full.jsonl").write_text("".join(json.dumps(one) + "\n" for one in (header, *records)))
        return [*open_transcripts(file)[0].turns()]

    return read


def test_a_real_session_gives_its_prompts_steps_compaction_and_limit():
    [transcript] = open_transcripts(SAMPLES / "codex-0.177.3.jsonl")
    work, compacted, limited = transcript.turns()
    assert (transcript.host, transcript.subagent, transcript.skipped) == ("codex", "", 0)
    assert (work.prompt, work.folder, work.branch) == ("Move baking to the late shift.", "/srv/bakery", "main")
    assert [step.exit for step in work.steps if isinstance(step, Command)] == [3, 0, 0, 4, 0, 0]
    assert [step[:2] for step in work.steps if isinstance(step, Edit)] == [
        ("/srv/bakery/rota.txt", ("late: baking",)),
        ("/srv/bakery/menu.txt", ("rye", "spelt")),
        ("/srv/bakery/prices.txt", ("rye: 4",)),
    ]
    assert [step.subject for step in work.steps if isinstance(step, Commit)] == ["Move baking"]
    assert (work.is_finished, work.compacted, compacted.compacted) == (True, False, True)
    assert compacted.message == "The oven timer is written down."
    assert (limited.failure, limited.message, limited.is_finished) == ("limit", "Half done.", False)


def test_a_subagent_belongs_to_its_root_and_does_not_repeat_its_history():
    [transcript] = open_transcripts(SAMPLES / "codex-0.177.3-subagent.jsonl")
    [turn] = transcript.turns()
    assert transcript.subagent == transcript.identity != transcript.session
    assert (turn.prompt, steps(turn)) == ("", [("sleep 2; echo two", 0, "two\n")])


def test_a_legacy_fork_leaves_out_the_turns_that_it_copied(read):
    header = {"type": "session_meta", "payload": HEADER["payload"] | {"forked_from_id": "parent"}}
    turns = read(
        event("task_started", turn_id="01a00000-4000-7000-8000-000000000000"),
        event("user_message", message="Bake rye."),
        event("task_started", turn_id="01a00000-6000-7000-8000-000000000000"),
        event("user_message", message="Bake spelt."),
        header=header,
    )
    assert [turn.prompt for turn in turns] == ["Bake spelt."]


@pytest.mark.parametrize(
    ("output", "status", "printed"),
    [
        ("Wall time: 1 seconds\nProcess exited with code 2\nOutput:\nExit code: 0\n", 2, "Exit code: 0\n"),
        ("Exit code: 2\nWall time: 1 seconds\nOutput:\nburnt\n", 2, "burnt\n"),
        ('{"output": "burnt", "metadata": {"exit_code": 2}}', 2, "burnt"),
        ("rejected by user", None, "rejected by user"),
    ],
)
def test_without_an_event_the_status_comes_from_the_output(read, output, status, printed):
    [turn] = read(*call("shell", output, command=["bash", "-lc", "make test"]))
    assert steps(turn) == [("make test", status, printed)]


def test_a_command_that_is_polled_gets_its_status_and_all_its_output(read):
    [turn] = read(
        *call("exec_command", "Process running with session ID 7\nOutput:\none\n", cmd="make test"),
        *call("write_stdin", "Process running with session ID 7\nOutput:\ntwo\n", "c2", session_id=7),
        *call("write_stdin", "Process exited with code 1\nOutput:\nthree\n", "c3", session_id=7),
    )
    assert steps(turn) == [("make test", 1, "one\ntwo\nthree\n")]


@pytest.mark.parametrize(("ending", "failure"), [("task_complete", ""), ("turn_aborted", "interrupt")])
def test_a_command_that_ends_after_its_turn_leaves_the_ending_as_it_was(read, ending, failure):
    [turn] = read(
        *call("exec_command", "Process running with session ID 7\nOutput:\n", cmd="make serve"),
        event(ending),
        event("exec_command_end", call_id="c1", exit_code=130, aggregated_output="bye"),
    )
    assert (steps(turn), turn.failure, turn.is_finished) == ([("make serve", 130, "bye")], failure, not failure)


def test_a_patch_through_the_shell_counts_only_if_it_applied(read):
    [turn] = read(
        *call("shell", PATCHED, command=["apply_patch", PATCH], workdir="/bakery/shop"),
        *call("shell", "Failed to find expected lines", "c2", command=["apply_patch", PATCH]),
        *call("exec_command", PATCHED, "c3", cmd=f"cd back && apply_patch <<'EOF'\n{PATCH}\nEOF"),
    )
    edits = [step[:2] for step in turn.steps if isinstance(step, Edit)]
    assert edits == [("/bakery/shop/rota.txt", ("late",)), ("back/rota.txt", ("late",))]


def test_a_command_in_a_script_counts_once_with_or_without_its_event(read):
    script = 'await tools.exec_command({cmd: "make \\"a\\""}); await tools.exec_command({"cmd": `make b`});'
    [turn] = read(
        item("custom_tool_call", name="exec", call_id="c1", input=script),
        event("exec_command_end", call_id="e1", command=["/bin/zsh", "-lc", 'make "a"'], exit_code=2),
        item("custom_tool_call_output", call_id="c1", output=[{"text": "Script completed\nOutput:\n"}]),
    )
    assert steps(turn) == [('make "a"', 2, ""), ("make b", None, "")]


def test_the_editors_context_and_injected_items_are_not_prompts(read):
    [turn] = read(
        item("message", role="user", content=[{"text": "Some instructions of the host"}]),
        event("user_message", message="# Context from my IDE setup:\nrota.txt\n## My request for Codex:\nBake rye."),
    )
    assert turn.prompt == "Bake rye."


def test_the_first_releases_wrote_bare_items(read):
    [turn] = read(
        {"record_type": "state"},
        {
            "type": "message",
            "role": "user",
            "content": [{"text": "<environment_context>\n<cwd>/b</cwd></environment_context>"}],
        },
        {"type": "message", "role": "user", "content": [{"text": "Bake rye."}]},
        *(one["payload"] for one in call("shell", "Exit code: 1\nOutput:\n", command=["ls", "a b"])),
        {"type": "message", "role": "assistant", "content": [{"text": "Baked."}]},
        header={"id": "s1", "timestamp": "2025-08-01T00:00:00Z", "instructions": None},
    )
    assert (turn.prompt, turn.folder, turn.message, steps(turn)) == ("Bake rye.", "/b", "Baked.", [("ls 'a b'", 1, "")])
