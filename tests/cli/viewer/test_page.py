"""The page in a real Chromium, served and exported."""

import re
import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Workspace
from handoff_ledger.transcripts.turns import Command, Edit, Turn
from projections.ranking.hits import MOST_QUERY_CHARACTERS
from tests.workspace.capture.told import capture

expect = pytest.importorskip("playwright.sync_api").expect
both_ways = pytest.mark.parametrize("way", ["served", "exported"])

MARKUP = (
    "zebra </script><script>window.ran=1</script><img src=/picture.png onerror=window.ran=1> "
    "<a href=javascript:window.ran=1>a</a> [b](javascript:window.ran=1) ![c](https://pictures.invalid/c.png) <!--"
)


def slide(page, position):
    page.locator("#slider").fill(str(position))
    expect(page.locator(".history")).to_have_attribute("data-at", str(position))


def inspect(page, address):
    """Opens a view. Gives its text, and any element in the page that only markup could have made."""
    return page.evaluate(
        """async (address) => {
            location.hash = address;
            await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
            const main = document.querySelector("main");
            while (main.ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve, 20));
            const made = document.querySelectorAll("img, [onerror], body * script, a[href]:not([href^='#/'])");
            return [main.textContent, [...made].map((element) => element.outerHTML)];
        }""",
        address,
    )


def search(page, words):
    page.locator("#words").fill(words)
    page.keyboard.press("Enter")
    expect(page.locator("#hits h2")).to_contain_text(words)
    return page.locator(".hit")


def test_the_demo_can_be_followed_from_the_verdict_to_a_search(demo, visit, root):
    for way in ("exported", "served"):
        follow_the_demo(visit(way), root)


def follow_the_demo(page, root):
    story, document = page.locator("#story"), page.locator("#document")
    expect(page.locator("#verdict")).to_contain_text("Intact 22 events")
    expect(page.locator(".lane-name")).to_have_text(["operator", "claude", "codex", "gemini", "machine"])
    for link in ("handoff", "dispute", "rollup"):
        expect(page.locator(f".link.{link}")).to_have_count(1)
    expect(story.locator(".added", has_text="so restarting clears it").locator(".who")).to_have_text("unknown")
    expect(story.locator(".removed", has_text="All workers share one Redis").locator(".who")).to_have_text("codex")

    page.get_by_role("button", name="Skip to the slider").press("Enter")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#moment")).to_contain_text("Event 21 of 22")
    expect(document).to_contain_text("All workers share one Redis")
    expect(document).not_to_contain_text("restarting")
    slide(page, 7)
    expect(document).not_to_contain_text("Redis")
    claim = document.locator(".line", has_text="The cache is per process")
    expect(claim).to_contain_text("reported")
    expect(claim.locator(".who")).to_have_text("claude")

    claim.locator(".who").press("Enter")
    page.reload()
    expect(story.locator("header")).to_contain_text("contradicted")
    expect(story).to_contain_text(
        re.compile(r"codex contradicted it: All workers share one Redis [\d :-]+pinned cache.py:3-5")
    )
    expect(story).to_contain_text(re.compile(r"gemini [\d :-]+, before it was contradicted ! not yet corrected"))
    expect(story.locator("summary")).to_contain_text("valid")
    expect(story.locator("details pre")).to_contain_text("— claude ")

    page.get_by_text("Compare from here").click()
    expect(document).to_contain_text("Now move the slider")
    slide(page, 18)
    expect(document.locator(".added", has_text="CONTRADICTS").locator(".who")).to_have_text("codex")
    expect(document.locator(".removed", has_text="The cache is per process")).to_contain_text("reported")

    page.get_by_label("Agent", exact=True).select_option("codex")
    expect(page.locator(".lane-name")).to_have_text(["codex"])
    page.get_by_label("Type", exact=True).select_option("claim")
    expect(page.locator(".event")).to_have_count(1)
    page.get_by_label("To", exact=True).fill("2001-01-01T00:00")
    expect(page.locator(".history")).to_contain_text("No event matches")

    page.get_by_role("link", name="Documents").click()
    page.get_by_role("link", name="INDEX.md").click()
    expect(document.locator("h2")).to_contain_text("INDEX.md")
    slide(page, 2)
    expect(document).to_contain_text("did not exist yet")
    page.get_by_role("link", name="Audit").click()
    expect(page.locator("main")).to_contain_text("has no ACK")
    page.get_by_role("link", name="Sessions").click()
    expect(page.locator(".lineage", has_text="follows claude/").locator(".name")).to_have_text(["claude", "codex"])
    page.get_by_role("link", name="Details").click()
    with Workspace.open(root) as work:
        expect(page.locator("#checkpoint")).to_have_text(work.checkpoint()["text"])
        assert len(work.log()) == 22

    page.keyboard.press("/")
    expect(page.locator("#words")).to_be_focused()
    partial = search(page, "Is the cache shared on Tuesdays?").filter(has_text="claude claim")
    expect(page.locator("#hits h3")).to_have_text("Partial matches")
    expect(partial).to_contain_text("mentions cache")
    hit = search(page, "caching processes").filter(has_text="claude claim")
    expect(hit).to_contain_text("contradicted")
    expect(hit.locator("mark")).to_have_text(["cache", "process"])
    hit.get_by_role("link").first.click()
    expect(story.locator(".lead")).to_have_text("The cache is per process")
    assert page.errors == []


@both_ways
def test_markup_in_any_field_stays_text(way, root, visit):
    with Workspace.init(root, agent="operator", name=MARKUP, about=MARKUP) as operator:
        operator.order(MARKUP)
        with operator.acting_as("claude") as claude, operator.acting_as("codex") as codex:
            claude.start_session(goal=MARKUP)
            claude.describe_agent(role=MARKUP, engine=MARKUP)
            claim = claude.claim(MARKUP, evidence=MARKUP)
            claude.decide(MARKUP, because=MARKUP)
            claude.note(MARKUP)
            claude.add_task(MARKUP, description=MARKUP, feature=MARKUP)
            seam = claude.seam(goal=MARKUP, stopped=MARKUP, next=MARKUP, to="codex")
            codex.ack(seam, understood=MARKUP, first_action=MARKUP)
            codex.contradict(claim, MARKUP, evidence=MARKUP)
        (root / "HANDSHAKE.md").write_text(MARKUP)
        operator.render()
        (root / "HANDSHAKE.md").write_text(MARKUP)
        addresses = [f"/timeline?event={event['id']}" for event in operator.log() if event["type"] != "enrol"]
        addresses += [f"/timeline?doc={document['name']}" for document in operator.view_documents()["items"]]

    page = visit(way)
    expect(page.locator("#verdict")).to_contain_text("File changed")
    expect(page.locator("#project")).to_contain_text("<script>")
    for address in [*addresses, "/audit", "/tasks", "/sessions", "/verdict", "/search?q=zebra", f"/search?q={MARKUP}"]:
        text, made = inspect(page, address)
        assert "<script>window.ran=1" in text and made == [], address
    assert page.evaluate("window.ran") is None
    assert [
        url for url in page.requests if not url.startswith(page.address) or "picture.png" in url.split("?")[0]
    ] == []
    assert page.errors == []

    # The policy is a second guard, should a script ever be careless.
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    with page.expect_console_message(lambda message: "style-src" in message.text):
        page.evaluate("document.head.append(Object.assign(document.createElement('style'), {textContent: 'p{}'}))")


def test_an_empty_ledger_says_what_to_do_and_then_follows_events_and_files(root, visit):
    with Workspace.init(root, agent="claude") as claude:
        page = visit("served", size=(360, 700), color_scheme="dark")
        expect(page.locator("main")).to_contain_text('Nothing has been recorded yet. Try handoff claim "FACT"')
        claude.claim("潮汐表は毎日更新される")
        expect(page.locator("#document")).to_contain_text("潮汐表")
        (root / "HANDSHAKE.md").write_text("mine now")
        expect(page.locator("#verdict")).to_contain_text("handoff render")
        claude.render()
        expect(page.locator("#verdict strong")).to_have_text("Intact")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.errors == []


def test_a_broken_ledger_names_the_repair_and_shows_no_forged_words(demo, root, visit):
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db, db:
        db.execute("DROP TRIGGER events_no_update")
        db.execute("UPDATE events SET body = replace(body, 'per process', 'forged') WHERE id = ?", [demo["claim"]])
    for page in map(visit, ("exported", "served")):
        expect(page.locator("#verdict strong")).to_have_text("Broken")
        expect(page.locator("#verdict code")).to_have_text("handoff repair")
        expect(page.locator(".card", has_text="unreadable")).to_contain_text("changed after it was signed")
        expect(page.locator(".card", has_text="All workers share one Redis")).to_have_count(1)
        expect(page.locator(".card", has_text="Never flush")).to_be_visible()
        assert "forged" not in page.content()


def test_an_imported_line_does_not_pass_for_a_signed_one(root, visit):
    (root / "HANDSHAKE.md").write_text(
        "# HANDSHAKE\n\n## APPEND — codex\n\n- The port is 80 [codex | 2026-03-01]\n", "utf-8"
    )
    Workspace.init(root, agent="operator").close()
    page = visit("exported")
    author = page.locator("#document .line", has_text="The port is 80").locator(".who")
    expect(author).to_have_text("codex*")
    author.click()
    expect(page.locator("#story")).to_contain_text("imported, attributed to codex")
    expect(page.locator("#story summary")).to_contain_text("by operator")
    expect(page.locator(".card", has_text="original kept")).to_have_count(1)
    expect(page.locator(".alarm")).to_have_count(0)


def test_an_export_of_a_range_starts_and_ends_there_and_searches_any_script(root, operator, claude, visit):
    claude.note("before the range")
    first = claude.claim("🌊 潮汐表は毎日更新される in src/tide_table.py")
    with claude.batch():
        notes = [claude.note(f"step {number}") for number in range(50)]
    last = claude.retract(first)
    claude.claim("after the range")
    page = visit("exported", since=first.id, until=last.id)
    assert "after the range" not in page.locator("#data").text_content()
    expect(page.locator("#verdict")).to_contain_text("export of events 4–55")
    expect(page.locator(".event")).to_have_count(40)
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator(f"[data-key='{notes[0].id}']")).to_be_attached()
    expect(page.locator("#document")).to_contain_text("潮汐表")
    for words in ("毎日", "src/tide_table.py"):
        expect(search(page, words)).to_contain_text(["retracted"])
        expect(page.locator("mark")).to_have_text([words])
    expect(search(page, '"( * [')).to_have_count(0)
    assert page.errors == []


def test_an_open_page_forgets_text_that_is_redacted(root, operator, claude, visit):
    leaked = claude.claim("The door word is zebraquartz")
    (root / "HANDSHAKE.md").write_text("Overwritten, so that the verdict quotes the claim\n")
    page = visit("served")
    expect(page.locator("#verdict")).to_contain_text("File changed")
    assert "zebraquartz" in inspect(page, "#/verdict")[0]
    with page.expect_event("load"):
        operator.redact(leaked, why="A password")
    assert "zebraquartz" not in page.request.get(f"{page.address}api/pulse").text()
    expect(page.locator("#verdict")).to_contain_text("Intact")
    assert "zebraquartz" not in page.content() + inspect(page, "#/timeline")[0]


@both_ways
def test_a_query_past_the_limit_is_refused(claude, visit, way):
    claude.claim("Spring tide")
    page = visit(way)
    expect(page.locator("#story")).to_contain_text("Spring tide")
    assert "1 hit" in inspect(page, "#/search?q=" + "spring++++" * (MOST_QUERY_CHARACTERS // 10))[0]
    assert f"at most {MOST_QUERY_CHARACTERS:,} characters" in inspect(page, "#/search?q=" + "tide+" * 30_000)[0]


@both_ways
def test_a_sessions_story_has_its_text_only_when_served(way, operator, agent, visit, tmp_path):
    steps = (Edit("src/cache.py", ("size = 2",)), Command(f"pytest -k quokka # {MARKUP}", 1, "1 failed"))
    agent("codex", "s1").claim("The cache is per process")
    capture(
        operator, "codex/s1", Turn(0, 9, f"Fix the wombat {MARKUP}", steps, "All tests pass, numbat.", failure="limit")
    )
    page = visit(way)
    page.get_by_role("link", name="Sessions").click()
    page.locator("a[href^='#/session?']").click()
    expect(page.locator(".turn")).to_have_count(2)
    for fact in ("observed", "src/cache.py", "says tests pass, but", "usage limit", "The cache is per process"):
        expect(page.locator("main")).to_contain_text(fact)
    if way == "served":
        search(page, "quokka").get_by_role("link").first.click()
        expect(page.locator(".facts")).to_contain_text(f"Fix the wombat {MARKUP}")
        assert inspect(page, "#/session?key=codex/s1&skip=0")[1] == []
    else:
        expect(page.locator("main")).to_contain_text("An export leaves out prompts")
        assert not re.search("wombat|quokka|numbat", (tmp_path / "export.html").read_text())
    assert page.errors == []


@both_ways
def test_an_entrys_page_has_its_verdict_and_only_when_served_the_command(way, operator, agent, visit):
    capture(operator, "codex/s1", Turn(0, 9, "Fix it", (Command(f"pytest # quokka {MARKUP}", 1, "1 failed"),)))
    agent("codex", "s1").claim("All tests pass, wombat")
    page = visit(way)
    search(page, "wombat").get_by_role("link").first.click()
    expect(page.locator("#story")).to_contain_text("! says tests pass, but")
    assert (f"$ pytest # quokka {MARKUP}" in page.locator("#story").inner_text()) == (way == "served")
    assert page.errors == []
