import json
import re
import shlex

import pytest

from cli.mcp import tools
from projections.ranking import candidates

LIMIT = "The API rate limit is 100 requests a minute"


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("the API rate limit is 100 requests a minute.", "same"),
        ("The API's rate limit is 100 requests a minute for each key", "wording"),
        ("The API rate limit is 600 requests a minute", "number"),
        ("The API rate limit isn't 100 requests a minute", "negation"),
        ("The API returns an error for a request with no key", None),
        ("The upload size limit is 100 MB", None),
    ],
)
def test_a_claim_names_the_live_one_that_it_nearly_repeats(claude, codex, text, difference):
    earlier = claude.claim(LIMIT)
    new = codex.claim(text)
    assert new.similar == (difference and {"id": earlier.id, "difference": difference})
    assert (earlier.short_id in "".join(new.warnings)) == bool(difference)
    assert codex.show(new)["state"] == "reported"


def test_a_claim_that_is_withdrawn_replaced_or_built_on_is_not_named_and_nor_is_any_in_a_batch(claude):
    claude.retract(claude.claim(LIMIT))
    first = claude.claim(LIMIT)
    second = claude.claim(LIMIT, replaces=first)
    third = claude.claim(LIMIT, based_on=second)
    with claude.batch():
        fourth = claude.claim(LIMIT)
    assert [one.similar for one in (first, second, third, fourth)] == [None] * 4


def test_a_claim_that_another_agent_withdraws_just_after_the_write_is_not_named(claude, codex, monkeypatch):
    earlier, peek = codex.claim(LIMIT), candidates.peek
    monkeypatch.setattr(candidates, "peek", lambda *given, **more: codex.retract(earlier) and peek(*given, **more))
    assert claude.claim(LIMIT).similar is None
    assert claude.show(earlier)["state"] == "retracted"


def test_a_damaged_index_costs_no_claim(claude):
    claude.claim(LIMIT)
    claude.layout.search_index.write_bytes(b"rubbish" * 1000)
    assert claude.show(claude.claim(LIMIT))["state"] == "reported"


def follow(work, remedy):
    for command in re.findall(r"handoff (.*?)(?: and then: |$)", remedy):
        match shlex.split(command):
            case ["section", "merge", keep, duplicate]:
                work.merge(keep, duplicate)
            case [verb, target, flag, text]:
                getattr(work, verb)(target, **{flag.removeprefix("--"): text})
            case [verb, *arguments]:
                getattr(work, verb)(*arguments)


@pytest.mark.parametrize(
    ("author", "text", "remedy", "states"),
    [
        ("claude", LIMIT, "To replace it", ["merged", "reported"]),
        ("claude", LIMIT, "To keep only that", ["reported", "retracted"]),
        ("claude", LIMIT.replace("100", "600"), "To replace it", ["retracted", "reported"]),
        ("codex", LIMIT, "To confirm it", ["verified", "retracted"]),
        ("codex", LIMIT.replace("100", "600"), "If it is wrong", ["contradicted", "reported"]),
        ("codex", LIMIT.replace("100", "600"), "If it is right", ["reported", "retracted"]),
    ],
)
def test_each_remedy_leaves_one_claim_in_good_standing(claude, agent, author, text, remedy, states):
    earlier, work = claude.claim(LIMIT), agent(author)
    new = work.claim(text)
    follow(work, next(line for line in new.warnings[-1].splitlines() if remedy in line))
    assert [work.show(one)["state"] for one in (earlier, new)] == states


def test_the_command_prints_the_id_alone_and_the_tool_gives_its_remedies_as_calls(claude, codex, handoff):
    earlier = claude.claim(LIMIT)
    told = tools.claim(codex, LIMIT)
    assert f'review(action="confirm", id="{earlier.short_id}"' in told and "handoff " not in told
    codex.retract(told[:8])
    done = handoff("claim", LIMIT.replace("100", "60"), "--as", "gemini")
    assert re.fullmatch("[0-9a-f]{8}\n", done.stdout) and f"handoff contradict {earlier.short_id}" in done.stderr
    assert json.loads(handoff("claim", LIMIT, "--as", "gemini", "--json").stdout)["similar"]["id"] == earlier.id
