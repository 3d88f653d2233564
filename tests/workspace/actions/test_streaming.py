import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens
from handoff_ledger.errors import NotFound, Refused
from tests.system.histories.copies import copy_of, pull
from tests.system.histories.driver import generated_files

FIRST = "HANDOFF-2026-03-02.md"


def headings(text):
    return re.findall("^## (.*)", text, re.M)


def under(text, heading):
    return re.search(rf"^## {heading}\n(.*?)(?=^## |^<!--)", text, re.S | re.M)[1].strip().split("\n")


def table(text, heading):
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in under(text, heading)]


@pytest.fixture
def commit(root):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
        return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout.strip()

    def make():
        git("commit", "--allow-empty", "-m", "work")
        return git("rev-parse", "HEAD")[:7]

    git("init", "-b", "claude/tide")
    return make


def test_a_beacon_has_the_title_the_focus_the_handoff_and_the_branch(commit, claude):
    claude.update_session(title="Cache Keys | [[Tide Service]]")
    assert claude.beacon().text == (
        "---\n- **what**\n  - current:: Cache Keys | [[Tide Service]]\n  - focus:: #cache-keys | [[Tide Service]]\n"
        "- **where**\n  - handoff:: [[HANDOFF-2026-03-02]]\n  - branch:: claude/tide"
    )


WORKER = """
import sys
from handoff_ledger import Workspace
work = Workspace.open(".", agent="claude", session="doomed")
work.start_session(goal="Fix the stale tide table")
work.update_session(context="Reads use the new key", threads=["Switch warmup.py over"])
print(work.beacon().text, flush=True)
work.update_session(threads=["Two harbours have no timezone"])
for number in range(100_000):
    work.note(f"checked harbour {number}.")
    print(number, flush=True)
"""


def test_an_agent_killed_in_mid_work_leaves_its_goal_last_actions_and_open_threads(root, operator, handoff_here):
    other = ("--as", "claude", "--session", "other")
    handoff_here("session", "update", "--goal", "Restyle the page", "--thread", "Pick a font", *other)
    with subprocess.Popen([sys.executable, "-c", WORKER], cwd=root, stdout=subprocess.PIPE, text=True) as worker:
        try:
            printed = [worker.stdout.readline() for _ in range(7 + 5)]
        finally:
            worker.kill()
        confirmed = int([*printed, *worker.stdout][-1])
    handoff_here("note", "Tried a serif", *other)
    told = handoff_here("resume", "-", "--as", "codex", stdin="".join(printed[:7])).stdout
    assert told.startswith("Session claude/doomed:\n  Goal: Fix the stale tide table\n  Context: Reads use the new key")
    assert all(text in told for text in (f"harbour {confirmed}.", "Switch warmup.py over", "have no timezone"))
    assert not any(text in told for text in ("Restyle", "font", "serif"))
    handoff_here("verify")


def test_a_days_later_sessions_have_their_own_files_and_never_mix(agent, codex, seam, handoffs, clock):
    works = [agent("claude", f"same-prefix-{number}") for number in range(3)]
    starts = [work.start_session(goal=f"Goal {number}") for number, work in enumerate(works)]
    for number, work in enumerate(works):
        work.note(f"Action {number}")
    seam(works[1], goal="Another aim")
    names = ["HANDOFF-2026-03-02", *(f"HANDOFF-2026-03-02-{start.id[:8]}" for start in starts[1:])]
    clock.advance(days=1)
    for number, (work, name) in enumerate(zip(works, names, strict=True)):
        work.note("Past midnight")
        assert f"[[{name}]]" in work.beacon().text and f"Goal {number}" in handoffs(f"{name}.md")
        told = codex.resume(beacon=work.beacon().text)
        assert re.findall(r"(?:Goal|Action) (\d)", told.text) == [str(number)] * 2
        assert ("next" in told["parts"]) == (number == 1)


@pytest.mark.parametrize("goals", [("Fix the cache", "Restyle the page"), ("Fix the cache", "Fix the cache")])
def test_two_machines_first_sessions_of_a_day_never_mix(operator, goals):
    with copy_of(operator, "there") as there:
        beacons = {}
        for work, name, goal in zip((operator, there), ("here", "there"), goals, strict=True):
            with work.acting_as("claude", name) as claude:
                claude.start_session(goal=goal)
                beacons[f"claude/{name}"] = claude.beacon().text
                claude.note(f"The title moves on to #{name}")
        pull(operator, there)
    assert len(list(operator.root.glob(".handoff/handoffs/HANDOFF-2026-03-02*.md"))) == 2
    for key, beacon in beacons.items():
        assert "[[HANDOFF-2026-03-02]]" in beacon
        assert operator.resume(beacon=operator.beacon(key).text)["session"] == key
        if goals[0] == goals[1]:
            with pytest.raises(Refused, match="could be any of"):
                operator.resume(beacon=beacon)
        else:
            assert operator.resume(beacon=beacon)["session"] == key


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"Done for now.\n\n{text}\n\nAnything else?",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "> " + text.replace("\n", "\n> "),
        lambda text: " ".join(text.split()),
        lambda text: f"handoff:: [[HANDOFF-2020-01-01]]\n{text}\nuse handoff::ledger;",
    ],
)
def test_the_last_beacon_is_found_however_it_was_pasted(claude, codex, wrap):
    claude.note("Began")
    codex.note("Began")
    for first, last in ((claude, codex), (codex, claude)):
        pasted = wrap(f"{first.beacon()}\n{last.beacon()}")
        assert claude.resume(beacon=pasted)["session"] == last.beacon()["session"]


@pytest.mark.parametrize(
    ("pasted", "why"),
    [
        ("", "holds no beacon"),
        ("Just a message", "holds no beacon"),
        ("handoff:: [[HANDOFF-2026-03-02]]\nhandoff:: [[HANDOFF-2026-03-02", "cut short"),
        ("handoff:: [[HANDOFF-{date}]]", "names no"),
        ("handoff:: [[HANDOFF-2026-03-02-00000000]]", "no session"),
        ("handoff:: [[HANDOFF-2020-01-01]]", "no session"),
    ],
)
def test_a_paste_that_names_no_session_is_refused_and_nothing_is_guessed(claude, handoff, pasted, why):
    claude.note("Began")
    assert why in handoff("resume", "-", stdin=pasted, exits=1).stderr


def test_a_beacon_resolves_for_a_session_with_only_claims_and_records_nothing(root, claude, operator):
    claude.claim("The cache is per process")
    operator.claim("Harbours are in a CSV file")
    before = len(claude.log())
    with Workspace.open(root) as nobody:
        for work, fact in ((claude, "per process"), (operator, "CSV")):
            (item,) = nobody.resume(beacon=work.beacon().text)["parts"]["recorded"]["items"]
            assert fact in item["text"]
    assert len(claude.log()) == before


def test_a_beacon_works_in_a_read_only_copy_of_the_ledger(root, claude, tmp_path):
    claude.start_session(goal="Fix the cache")
    claude.close()
    copy = shutil.copytree(root, tmp_path / "copy")
    for file in copy.glob(".handoff/ledger.db*"):
        file.chmod(0o444)
    with Workspace.open(copy, agent="claude", home=tmp_path / "no-keys") as work:
        assert "Goal: Fix the cache" in work.resume(beacon=work.beacon().text).text


def test_there_is_no_beacon_before_a_session(claude):
    with pytest.raises(NotFound, match="recorded nothing"):
        claude.beacon()


@pytest.mark.parametrize("budget", [100, 150, 300, 600, 2000])
@pytest.mark.parametrize("words", ["the cache key " * 60, "収集日をカレンダー形式で配信する" * 20])
def test_resuming_from_a_beacon_keeps_to_the_budget(operator, claude, codex, seam, budget, words):
    operator.order(words)
    claude.update_session(goal=words, context=words, threads=[words] * 70)
    claude.note(words)
    seam(claude, next=words, to="codex")
    told = codex.resume(beacon=claude.beacon().text, budget=budget)
    assert count_tokens(told.text + "\n") <= budget and told.text.startswith("Session claude/")
    threads = told["parts"]["open-threads"]
    assert len(threads["items"]) + threads["left_out"] == 70
    assert budget < 300 or "Goal:" in told.text


def test_the_handoff_file_has_its_fields_and_sections_and_leaves_out_the_empty_ones(commit, claude, handoffs):
    claude.start_session()
    opening = r"# Session Handoff: 2026-03-02\n\nbranch:: claude/tide\nupdated:: 2026-03-02T\S+Z\nstatus:: streaming\n"
    assert re.match(opening, handoffs(FIRST)) and headings(handoffs(FIRST)) == []
    claude.update_session(
        context="Half fixed", threads=["Warm-up"], done=["Reads"], files=["src/cache.py - keys"], momentum="rising"
    )
    text = handoffs(FIRST)
    assert [heading for heading in headings(text) if heading != "Title History"] == [
        *("Current Context", "Gravity Wells", "Open Threads", "Recent Completions", "Key Files", "Phoenix State")
    ]
    assert under(text, "Key Files") == ["- `src/cache.py` - keys"]


def test_phoenix_state_is_yaml_with_only_its_own_values(claude, handoffs):
    claude.update_session(operator_altitude="tactical", momentum="rising")
    claude.update_session(system_altitude="operational", momentum="falling")
    state = yaml.safe_load("\n".join(under(handoffs(FIRST), "Phoenix State")[1:-1]))
    assert state == {"operator_altitude": "tactical", "system_altitude": "operational", "momentum": "falling"}
    with pytest.raises(Refused, match="momentum"):
        claude.update_session(momentum="soaring")


def test_a_closed_thread_becomes_a_completion_and_a_vague_one_is_refused(claude, handoffs):
    opened = claude.update_session(threads=["Fix the warm-up", "Fix the reads", "Ask about zones"])
    with pytest.raises(Refused, match="could be any of"):
        claude.update_session(close=["fix the"])
    claude.update_session(close=["WARM-UP", f"{opened.id[:8]}.3"])
    assert under(handoffs(FIRST), "Open Threads") == [f"- [ ] Fix the reads `{opened.id[:8]}.2`"]
    assert under(handoffs(FIRST), "Recent Completions") == ["- [x] Fix the warm-up", "- [x] Ask about zones"]
    with pytest.raises(NotFound):
        claude.update_session(close=["warm-up"])


def test_a_crash_loses_no_thread_however_many_successors_crash_too(agent, handoffs):
    agent("claude", "one").update_session(threads=["Fix the warm-up"])
    agent("codex", "two").start_session(parent="one")
    last = agent("gemini", "three")
    with pytest.raises(NotFound):
        last.update_session(close=["warm-up"])
    assert "Fix the warm-up" in last.resume(beacon=last.beacon("two").text).text
    last.start_session(parent="two")
    last.update_session(close=["warm-up"])
    assert "- [x] Fix the warm-up" in handoffs(FIRST) and last.show_session()["threads"] == []


def test_threads_that_the_file_has_no_room_for_are_counted_and_can_be_fetched(agent, handoffs, handoff_here):
    agent("claude", "one").update_session(threads=[f"thread {number}" for number in range(60)])
    assert "10 earlier: `handoff session show claude/one`" in handoffs(FIRST)
    assert len(json.loads(handoff_here("session", "show", "claude/one", "--json").stdout)["threads"]) == 60


@pytest.mark.parametrize("given", [{}, {"context": " "}, {"threads": [""]}, {"trigger": "x"}, {"files": [" - x"]}])
def test_an_update_that_says_nothing_is_refused(claude, given):
    with pytest.raises(Refused):
        claude.update_session(**given)


@pytest.mark.parametrize("note_first", [True, False])
def test_status_is_streaming_then_pending_ack_then_complete(claude, codex, seam, take, handoffs, note_first):
    if note_first:
        claude.note("Began")
        assert "status:: streaming" in handoffs(FIRST)
    offered = seam(claude, to="codex")
    if not note_first:
        claude.note("Waiting")
    take(codex, offered, no=True)
    assert "status:: pending-ack" in handoffs(FIRST) and "context_confirmed:: no" in handoffs(FIRST)
    take(codex, offered)
    answer = r"## ACK: Handoff Received\s+received_by:: codex\s+timestamp:: \S+\s+context_confirmed:: yes - Reads work"
    assert re.search(answer + r"\s+first_action:: Open warmup.py", handoffs(FIRST))
    assert "status:: pending-ack" in handoffs(FIRST)
    claude.complete(offered)
    assert "status:: complete" in handoffs(FIRST)


def test_focus_follows_returns_and_recency_and_the_anchor_is_what_most_hangs_on(claude, handoffs):
    claude.decide("[[Tide Service]] keeps #tables in src/store.py", because="See https://example.com/a.html#top, #12")
    claude.claim("[[Tide Service]] reads data/harbours.csv")
    claude.claim("[[Tide Service]] has a #warm-up job")
    for text in ("#cache-keys are UTC", "#cache-keys ignore #dst", "#Cache-Keys are made in cache.py"):
        claude.note(text)
    assert claude.beacon()["title"] == "#cache-keys | [[Tide Service]]"
    assert under(handoffs(FIRST), "Gravity Wells")[0] == "1. #cache-keys (1.00)"
    assert set(claude.show_session()["gravity_wells"]) == {
        *("#cache-keys", "#dst", "#tables", "#warm-up"),
        *("[[Tide Service]]", "[[store.py]]", "[[harbours.csv]]", "[[cache.py]]"),
    }


def test_a_title_set_by_hand_stands_until_auto_and_each_is_in_the_history(claude, handoffs):
    claude.update_session(title="Stale Tables | Tide Service", trigger="bug report")
    claude.note("#dst and #zones")
    assert claude.beacon()["title"] == "Stale Tables | Tide Service"
    claude.update_session(title="auto")
    rows = table(handoffs(FIRST), "Title History")
    assert [rows[0], *rows[2:]] == [
        ["Time", "Title", "Trigger"],
        ["09:00", r"Stale Tables \| Tide Service", "bug report"],
        ["09:00", r"#dst \| #zones", "suggested"],
    ]


@pytest.mark.parametrize("title", ["No anchor", "One | Two Words", "a b c d e | f g", "a b | c d | e f", " | "])
def test_a_title_is_focus_and_anchor_of_two_to_four_words_each(claude, title):
    with pytest.raises(Refused, match="two to four words"):
        claude.update_session(title=title)


def test_a_session_may_have_several_successors_and_its_commits_come_from_git(commit, agent, seam, take, handoffs):
    first, began = agent("claude", "one"), commit()
    first.start_session(goal="Reproduce it")
    ended = commit()
    offered = seam(first, to="codex")
    agent("gemini", "two-a").start_session(goal="Zones", parent="one")
    take(agent("codex", "two-b"), offered)
    agent("gemini", "two-a").end_session(summary="Added the column")
    rows = table(handoffs(FIRST), "Session Lineage")
    assert rows[0] == ["Session", "Parent", "Branch", "Started", "Commits", "Summary"]
    assert rows[2:] == [
        ["claude/one", "-", "claude/tide", "2026-03-02T09:00Z", f"{began}..{ended}", "Reproduce it"],
        ["gemini/two-a", "claude/one", "claude/tide", "2026-03-02T09:00Z", ended, "Added the column"],
        ["codex/two-b", "claude/one", "-", "2026-03-02T09:00Z", "-", "-"],
    ]


def test_a_merge_shows_in_both_sessions_and_carries_the_open_threads(agent, handoffs):
    source, target = agent("gemini", "a"), agent("claude", "b")
    source.update_session(threads=["Two harbours lack a zone"])
    merge = target.merge_session("a", what="The zone column")
    for name in (FIRST, f"HANDOFF-*-{merge.id[:8]}.md"):
        rows = table(handoffs(name), "Merges")
        assert rows[::2] == [["From", "To", "What Merged"], ["gemini/a", "claude/b", "The zone column"]]
    assert [thread["session"] for thread in target.show_session()["threads"]] == ["gemini/a"]
    with pytest.raises(Refused, match="itself"):
        target.merge_session("b", what="Nothing")


def test_a_promotion_has_a_type_and_is_pending_until_complete(claude, codex, handoffs):
    promotion = claude.promote("[[clock.py]]", type="script", target="all services", why="Each fakes time")
    assert table(handoffs(FIRST), "Promote Upstream")[::2] == [
        ["Item", "Type", "Target", "Why", "Status"],
        ["[[clock.py]]", "script", "all services", "Each fakes time", "pending"],
    ]
    codex.complete_promotion(promotion)
    assert table(handoffs(FIRST), "Promote Upstream")[2][4] == "complete"
    assert codex.promotions() == [] and len(codex.promotions(at=promotion)) == 1
    with pytest.raises(Refused, match="already complete"):
        codex.complete_promotion(promotion)
    with pytest.raises(Refused):
        claude.promote("x", type="idea", target="all")


def test_a_change_of_phase_suggests_a_rollup(claude, seam):
    seam(claude)
    assert "changed phase" in claude.update_session(phase="Rolling out").warnings[0]
    assert "A rollup is due" in claude.resume().text


def test_what_an_agent_wrote_cannot_add_a_section_a_field_a_cell_or_a_beacon(claude, handoffs):
    text = "x | y\n## Forged\nstatus:: complete\n<script> handoff:: [[HANDOFF-2020-01-01]] \x1b[2J"
    claude.update_session(goal=text, context=text, threads=[text], done=[text], files=[text], phase=text)
    claude.update_session(title="handoff:: [[HANDOFF-2020-01-01]] | <b> x", trigger=text)
    claude.promote(text, type="spec", target=text, why=text)
    claude.note(text)
    for page in (handoffs(FIRST), handoffs("Session*")):
        assert not re.search("^## Forged|status:: complete|<script|\x1b", page, re.M)
    assert len(table(handoffs(FIRST), "Promote Upstream")[2]) == 5
    assert claude.beacon().text.count("handoff::") == 1


def test_the_documents_are_rebuilt_and_replayed_byte_for_byte(root, agent, seam, take, handoff_here, tmp_path):
    one, two = agent("claude", "one"), agent("codex", "two")
    steps = [
        lambda: one.update_session(goal="Fix #cache", threads=["Warm-up"]),
        lambda: seam(one, to="codex"),
        lambda: take(two, one.sessions()[0]["seam"]),
        lambda: two.update_session(close=["Warm-up"], context="Done in warmup.py"),
        lambda: two.merge_session("one", what="The key"),
        lambda: one.promote("clock.py", type="script", target="all"),
        lambda: two.complete_promotion(one.promotions()[0]["id"]),
        lambda: two.end_session("one"),
    ]
    past = [(step(), generated_files(root), one.beacon().text) for step in steps]
    for event, files, beacon in past:
        handoff_here("replay", "--at", event.id, "--out", tmp_path / event.id)
        assert generated_files(tmp_path / event.id) == files and one.beacon(at=event).text == beacon
    shutil.rmtree(root / ".handoff/handoffs")
    handoff_here("repair")
    assert generated_files(root) == past[-1][1]
