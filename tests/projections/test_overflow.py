import re
from contextlib import closing

import pytest

from projections.rules import handshake_layout
from projections.text import count_words
from tests.system.histories.driver import History

TEXTS = {
    "short": "It holds",
    "long": "the tide gauge reads high " * 60,
    "japanese": "潮位の予測は毎時更新される。" * 40,
}


def check(work):
    """The handshake is within its limits, and each entry is in it, or counted and in a file that its links reach."""
    handshake = work.root / "HANDSHAKE.md"
    text = handshake.read_text(encoding="utf-8")
    assert count_words(text) <= 2000
    for section in text.rpartition("<!--")[0].split("\n## ")[1:]:
        assert len(section.partition("\n")[2].strip().split("\n")) <= 30, section
    reached, queue = {}, [handshake]
    while queue:
        if (path := queue.pop().resolve()) not in reached:
            reached[path] = path.read_text(encoding="utf-8")
            queue += [path.parent / link for link in re.findall(r"(?<!\\)\]\((\S+?\.md)\)", reached[path])]
    assert {page.resolve() for page in work.root.glob(".handoff/sections/*")} <= reached.keys()
    everywhere = "".join(reached.values())
    marks = [f"] `{entry[:8]}`" for shelf in work.sections() for entry in entries_of(work, shelf["name"])]
    assert not [mark for mark in marks if mark not in everywhere]
    counted = re.findall(r"(?:not shown here:|more agents?, with) (\d+)", text)
    assert sum(map(int, counted)) == sum(mark not in text for mark in marks)
    return text


def entries_of(work, shelf):
    with work._reading() as view:
        return [entry["id"] for entry in handshake_layout.newest(view.state, shelf)]


@pytest.mark.parametrize("kind", TEXTS)
def test_the_limits_hold_and_nothing_is_lost_as_a_ledger_grows(operator, clock, kind):
    with closing(History(operator, clock, len(kind), text=lambda _: TEXTS[kind])) as history:
        for step in range(90):
            history.step()
            if step < 45 or step % 9 == 8:
                check(operator)


@pytest.mark.parametrize("kind", TEXTS)
def test_the_claims_of_agents_beyond_the_roster_are_counted_and_linked(operator, kind):
    operator.set("about", TEXTS[kind])
    for number in range(30):
        with operator.acting_as(f"agent-with-quite-a-long-name-{number}") as agent, agent.batch():
            agent.describe_agent(role=TEXTS[kind], engine=TEXTS[kind], display=TEXTS[kind])
            agent.claim(TEXTS[kind], evidence=TEXTS[kind])
            agent.claim(TEXTS[kind], section="roster" if number % 2 else None)
        text = check(operator)
    assert "6 more agents, with 9 entries" in text


def test_long_orders_that_do_not_fit_are_in_a_file_however_few_they_are(operator):
    for _ in range(14):
        operator.order(TEXTS["long"])
        text = check(operator)
    assert "Standing orders not shown here" in text


def test_orders_and_open_contradictions_are_the_last_to_be_moved_out(operator, claude):
    order = operator.order("Never push to main")
    dispute = claude.contradict(claude.claim("The gauge is metric"), "It reports feet")
    with claude.batch():
        for section in [None, "manifold", "genesis", "manifest"] * 60:
            claude.claim(TEXTS["long"], section=section)
    text = check(operator)
    assert order.id[:8] in text and dispute.id[:8] in text
