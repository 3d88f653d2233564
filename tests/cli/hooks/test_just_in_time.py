"""What the hooks add to a prompt and to a file's first edit. Most run in this process, to save time."""

import json
import os
from contextlib import closing
from sqlite3 import connect

import pytest

from cli.hooks import just_in_time, runner
from cli.hooks.call import Call
from cli.hooks.health import health
from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens
from ledger.disk import locked
from projections.ranking.everyday import is_everyday
from tests.cli.hooks.conftest import SESSION

PROMPT = "Why does the tide table lose an hour in the harbour forecast?"
FACT = "The harbour forecast reads the tide table in UTC"
PINNED = "Every worker has its own copy of this"


@pytest.fixture
def fire(host_named, monkeypatch):
    def run(event, host="claude", through=None, **changes):
        payload = json.loads(host_named(host).payload(event, **changes))
        monkeypatch.setattr(runner, "_read_input", lambda call: setattr(call, "payload", payload))
        runner._serve(call := Call(through or host, event, {}))
        for work in call.once_printed:
            work()
        return call.answer

    return run


@pytest.fixture
def told(fire):
    """The text that a hook adds, or ""."""

    def run(event, *host, **changes):
        answer = fire(event, *host, **({"prompt": PROMPT} if event == "prompt" else {}) | changes)
        answer = answer.get("hookSpecificOutput", answer)
        return answer.get("additionalContext") or answer.get("additional_context", "")

    return run


@pytest.fixture
def fact(work, root):
    (root / "src").mkdir()
    (root / "src/cache.py").write_text("a\n")
    work.claim(PINNED, file=str(root / "src/cache.py"))
    return work.claim(FACT)


@pytest.mark.parametrize(
    ("host", "event", "named"),
    [
        ("claude", "prompt", "UserPromptSubmit"),
        ("codex", "prompt", "UserPromptSubmit"),
        ("gemini", "prompt", "BeforeAgent"),
        ("claude", "pre-edit", "PreToolUse"),
        ("codex", "pre-edit", "PreToolUse"),
        ("gemini", "post-edit", "AfterTool"),
    ],
)
def test_it_is_told_once_and_decides_nothing(host, event, named, fire, fact):
    answer = fire(event, host, prompt=PROMPT)
    words = answer["hookSpecificOutput"]["additionalContext"]
    assert answer == {"hookSpecificOutput": {"hookEventName": named, "additionalContext": words}}
    assert (FACT in words, PINNED in words) == (event == "prompt", event != "prompt")
    assert fire(event, host, prompt=PROMPT) == {}


def test_nothing_is_used_up_where_the_host_would_drop_it(fire, told, fact):
    assert fire("pre-edit", "gemini") == fire("post-edit", "cursor") == {}
    assert fire("prompt", "cursor", through="claude", prompt=PROMPT) == {"continue": True}
    assert PINNED in told("post-edit", "gemini")
    assert PINNED in told("post-edit", "cursor", hook_event_name="postToolUse")


def test_the_real_command_prints_it_and_records_a_read(host_named, work, fact):
    answer = host_named("claude").fire("prompt", prompt=PROMPT)
    assert FACT in answer["hookSpecificOutput"]["additionalContext"]
    (read,) = work.log(type="read")
    assert (read["actor"], read["refs"]["shown"], read["body"]["moment"]) == ("claude", [fact.id], "prompt")


@pytest.mark.parametrize("prompt", ["", "yes", "Run the tests and read the table", '"(* NEAR \ud800', "x" * 2_000_000])
def test_silence_is_the_usual_answer(prompt, fire, work, fact):
    assert fire("prompt", prompt=prompt) == fire("pre-edit", path="src/other.py") == {}
    assert not work.log(type="read") and not health(work.layout.local)[1]


def test_a_request_after_a_pasted_log_counts_but_not_a_hooks_own_text(told, fact):
    assert not told("prompt", "gemini", session_id="two", prompt=f"<hook_context>{FACT}</hook_context>\n\nGo on")
    assert FACT in told("prompt", prompt="warning: slow start\n" * 5000 + PROMPT)


def test_words_of_any_request_name_no_subject():
    assert all(map(is_everyday, ["Tests", "logging", "tried", "warnings", "removed", "42", "x"]))
    assert not any(map(is_everyday, ["tide", "5432", "order_total", "es", "ing"]))


def test_it_keeps_to_300_tokens(told, work, root, fact):
    for number in range(8):
        work.decide(f"Rule {number} " + "潮 tide " * 90, because="so " * 90)
        work.claim(f"Fact {number} " + "very long " * 90, file=str(root / "src/cache.py"))
    assert 100 < count_tokens(told("pre-edit")) <= 300


def test_what_resume_showed_is_not_told_until_a_compaction(fire, told, work, fact):
    work.note("The tide table of the harbour is slow")
    work.seam(goal="Forecasts", stopped="Half done", next="Load the harbour tide table")
    assert FACT in (resumed := told("start")) and "is slow" in resumed
    assert not told("prompt")
    fire("end")
    assert not told("prompt"), "a session that is continued still has it"
    fire("pre-compact")
    assert FACT in told("prompt")
    assert FACT in told("prompt", session_id="another")


def test_a_resume_by_the_agent_counts_too(told, handoff, fact):
    told("prompt", prompt="Hello")
    assert FACT in handoff("resume", "--as", "claude", "--session", SESSION).stdout
    assert not told("prompt")


def test_copilots_first_prompt_waits_for_the_resume(told, work, fact):
    assert not told("prompt", "copilot")
    assert told("start", "copilot", initial_prompt=PROMPT).count(FACT) == 1


def test_a_session_is_not_told_what_it_wrote(told, root, work):
    with Workspace.open(root, agent="claude", session=SESSION) as own:
        own.claim(FACT)
    assert not told("prompt")
    assert FACT in told("prompt", session_id="another")


def test_what_is_withdrawn_or_disputed_is_not_told_but_its_replacement_is(told, work, root, fact):
    work.note("Half of the harbour forecast is drawn from the tide table")
    assert "Half of" in told("prompt", session_id="another") and not work.verify().problems
    work.retract(work.claim("The harbour forecast has no tide table").id)
    with Workspace.open(root, agent="codex") as other:
        other.contradict(other.claim("The tide table of the harbour is in feet").id, "Metres")
    work.claim("All times are local now", replaces=fact.id)
    assert sorted(line.partition("] ")[2][:7] for line in told("prompt").splitlines()[1:]) == ["All tim", "Half of"]


@pytest.mark.parametrize("has_resumed", [True, False])
def test_a_telling_does_not_move_what_counts_as_changed(has_resumed, told, work, root):
    with Workspace.open(root, agent="claude") as claude:
        if has_resumed:
            claude.resume()
        work.claim("The ferry leaves at noon")
        fact = work.claim(FACT)
        assert told("prompt")
        assert ("Changed since you last looked" in (text := claude.resume(record=False).text)) == has_resumed
        assert "ferry" in text
        work.retract(fact.id)
        assert fact.id in claude.resume(record=False).read["corrected"]


def test_another_live_session_that_changed_the_file_is_named_once(fire, told):
    fire("post-edit", "codex", session_id="gone")
    fire("end", "codex", session_id="gone")
    assert not told("pre-edit")
    fire("post-edit")
    fire("post-edit", "codex", session_id="live")
    assert not told("pre-edit", path="cache.py")
    assert "Another live session (codex/live) changed src/cache.py 0 min ago, in this checkout." in told("pre-edit")
    assert not told("pre-edit")


@pytest.mark.parametrize("form", ["just_in_time = false\n{}", "{}\n[capture]\njust_in_time = false\n"])
def test_the_operator_can_turn_it_off(form, fire, root, fact):
    config = root / ".handoff/config.toml"
    config.write_text(form.format(config.read_text()))
    assert fire("prompt", prompt=PROMPT) == fire("pre-edit") == {}


def test_a_missing_or_damaged_index_means_silence(fire, work, fact):
    work.layout.search_index.write_bytes(b"not a database" * 100)
    assert fire("prompt", prompt=PROMPT) == {}
    work.layout.search_index.unlink()
    assert fire("prompt", prompt=PROMPT) == {} and not work.layout.search_index.exists()


def test_a_busy_ledger_delays_only_the_record(fire, told, work, fact, monkeypatch):
    monkeypatch.setattr(just_in_time, "_LOCK_SECONDS", 0)
    with locked(work.layout.lock):
        assert FACT in told("prompt")
    assert not work.log(type="read")
    fire("stop")
    fire("stop")
    assert len(work.log(type="read")) == 1


def test_the_prompt_is_stored_nowhere(told, work, root, fact):
    assert told("prompt", prompt=f"{PROMPT} Ask Zanzibar.")
    with closing(connect(work.layout.database)) as database:
        assert "anzibar" not in "".join(database.iterdump())
    files = [*root.rglob("*"), *work.home.folder.rglob("*")]
    assert not [file for file in files if os.path.isfile(file) and b"anzibar" in file.read_bytes()]


def test_one_rare_word_of_a_short_prompt_brings_up_a_decision_but_not_a_claim(told, work):
    work.decide("Refunds are negative rows", because="of the audit")
    work.claim("The webhook lives on port 81")
    said = told("prompt", prompt="refunds aren't showing up, wire up the webhook for our shop")
    assert "negative rows" in said and "port 81" not in said
    many = "Paint a mural of otters, herons, reeds, willows, barges, anglers and refunds"
    assert not told("prompt", prompt=many, session_id="another")


def test_the_same_words_recorded_again_are_told_once(told, work, fact):
    for _ in range(5):
        work.note(FACT)
    assert told("prompt").count(FACT) == 1
    assert not told("prompt")


def test_a_noun_made_from_an_everyday_verb_names_a_subject():
    assert [word for word in ("picker", "loader", "faster", "bigger") if is_everyday(word)] == ["faster", "bigger"]
