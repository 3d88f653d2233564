"""Stories, cards and the reader's place, in a real Chromium. The tests share one ledger and one page for each way."""

import re
from functools import cache

import pytest

from projections import catalog
from tests.cli.viewer import scene as scenes

expect = pytest.importorskip("playwright.sync_api").expect
both_ways = pytest.mark.parametrize("way", ["served", "exported"])
ONE, TWO = scenes.LONG_NAMES
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 700}
DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")


@pytest.fixture(scope="module")
def scene(driving, tmp_path_factory):
    with scenes.scene(tmp_path_factory.mktemp("scene").resolve(), driving) as made:
        yield made


@pytest.fixture(scope="module")
def pages(browser, scene):
    errors = []
    expect.set_options(timeout=30_000)

    @cache
    def page_for(way):
        page = browser.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(f"{scene.addresses[way]}#/documents")
        expect(page.locator("#verdict")).to_contain_text("Verified")
        return page

    yield page_for
    assert errors == []


@pytest.fixture
def show(pages):
    def open_view(way, address, size=DESKTOP):
        page = pages(way)
        page.set_viewport_size(size)
        page.evaluate(scenes.GO, address)
        return page

    return open_view


def row(page, title):
    return page.locator("#story .part").filter(has=page.get_by_role("heading", name=title, exact=True))


@both_ways
def test_a_handoff_leads_to_its_neighbours_its_taker_and_its_brief(way, show, scene):
    for title, words in (
        ("Handoff before", "Survey the north bank"),
        ("Handoff after", "Send the report"),
        ("Taken by", "The south bank is left"),
        ("Brief", "Mind the sandbar"),
    ):
        page = show(way, f"/timeline?event={scene.ids.seam}")
        expect(page.locator("#story header")).to_contain_text(f"taken by {TWO}")
        expect(row(page, title)).to_contain_text(DATE_AND_TIME)
        row(page, title).get_by_role("link").click()
        expect(page.locator("#story .lead")).to_contain_text(words)
    expect(row(page, "Facts")).to_contain_text("verified pins gauge.py")


@both_ways
def test_a_rollup_leads_to_its_document(way, show, scene):
    page = show(way, f"/timeline?at=2&event={scene.ids.rollup}", PHONE)
    link = row(page, "Document").get_by_role("link")
    path = link.text_content()
    link.click()
    expect(page.locator("#document h2")).to_have_text(path)
    expect(page.locator("#document h2")).to_be_in_viewport()
    expect(page.locator("#document .lines")).to_contain_text(scene.ids.rollup[:8])


@both_ways
def test_a_message_says_whom_it_is_for_and_whether_it_was_answered(way, show, scene):
    page = show(way, f"/timeline?event={scene.ids.answered}")
    expect(row(page, "For")).to_have_text(f"For{TWO} ✓ answered")
    expect(row(page, "Since then")).to_contain_text(re.compile(f"replied: From noon {DATE_AND_TIME.pattern}"))
    show(way, f"/timeline?event={scene.ids.unanswered}")
    expect(row(page, "For")).to_have_text("Foroperator ◷ not answered yet")


@both_ways
def test_an_imported_revision_reads_as_a_file_with_its_author_apart_from_its_importer(way, show, scene):
    page = show(way, f"/timeline?event={scene.ids.revision}")
    assert page.locator("#story .file").text_content() == scenes.NOTES.format(step="Sound the channel").rstrip()
    expect(row(page, "Committed by")).to_contain_text("Harbour Office 2025-11-03 08:15")
    expect(row(page, "Imported by")).to_contain_text("operator 2026-03-02 09:")
    row(page, "Revision after").get_by_role("link").click()
    expect(page.locator("#story .file")).to_contain_text("Draw the chart")


@both_ways
def test_a_state_is_shown_with_its_ground(way, show, scene):
    for event, search, words in (
        (scene.ids.pinned, "gauge+reads", "pins gauge.py"),
        (scene.ids.failed, "green", "its check `exit 1` failed"),
        (scene.ids.last, "report", "waiting for codex"),
    ):
        page = show(way, f"/timeline?event={event}")
        expect(page.locator(f"[data-key='{event}'] .standing")).to_have_text(words)
        expect(page.locator("#story header")).to_contain_text(words)
        show(way, f"/search?q={search}")
        expect(page.locator(".hit", has_text=event[:8])).to_contain_text(words)
    expect(show(way, "/tasks").locator("li", has_text="Level the gauge")).to_contain_text("ran `exit 0`")


def test_every_type_of_event_has_a_story_and_no_card_is_blank(show, scene):
    events = scene.operator.view_excerpt()["events"]
    assert {event["type"] for event in events} == set(catalog.TYPES)
    cards = {}
    for position in (*range(1, len(events), 25), len(events)):
        cards |= show("exported", f"/timeline?at={position}").evaluate(
            """() => Object.fromEntries([...document.querySelectorAll(".event")].map((card) => [
                card.dataset.key,
                [card.querySelector(".gist")?.innerText ?? card.title.split(": ").at(-1), card.title],
            ]))"""
        )
    assert len(cards) > 80
    for words, title in cards.values():
        assert words.strip() and (DATE_AND_TIME.search(title) or title.startswith("unknown")), title
    leads = show("exported", "/timeline").evaluate(
        """(ids) => Promise.all(ids.map(async (event) =>
            el("div", storyPanel(await source.story({ event }))).querySelector(".lead").textContent.trim()))""",
        [event["id"] for event in events if event["id"] in cards],
    )
    assert len(leads) == len(cards) and all(leads)


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_lane_names_are_whole_and_a_story_that_opens_comes_into_view(size, show, scene):
    page = show("exported", "/timeline", size)
    for name in (ONE, TWO):
        lane = page.locator(".lane-name", has_text=name)
        assert lane.evaluate("(lane) => lane.scrollWidth <= lane.clientWidth && lane.scrollHeight <= lane.clientHeight")
    card = page.locator(f"[data-key='{scene.ids.last}']")
    expect(card.locator(".when")).to_have_text(DATE_AND_TIME)
    for _ in ("opened", "opened again"):
        page.evaluate("scrollTo(0, 0)")
        expect(page.locator("#story .lead")).not_to_be_in_viewport()
        card.click()
        expect(page.locator("#story .lead", has_text="Send the report")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


@both_ways
def test_every_id_is_a_link_and_a_commits_hash_is_not(way, show, scene):
    known = [event["short_id"] for event in scene.operator.log()]
    for address in ("/now", "/audit", "/search?q=bank", f"/timeline?event={scene.ids.mention}"):
        page = show(way, address)
        unlinked = page.evaluate(
            """() => {
                const copy = document.querySelector("main").cloneNode(true);
                copy.querySelectorAll("a[href], pre.note").forEach((node) => node.replaceWith(" "));
                return copy.textContent;
            }"""
        )
        assert [short for short in known if short in unlinked] == [], address
    expect(page.locator("#story .lead a")).to_have_text([scene.ids.pinned[:8]])
    page.locator("#story .lead a").click()
    expect(page.locator("#story .lead")).to_have_text("The gauge reads in metres")


def test_in_an_export_of_a_range_no_link_leads_nowhere(show, scene):
    page = show("ranged", f"/timeline?event={scene.ids.seam}")
    expect(row(page, "Brief").get_by_title("Not in this export")).to_have_text("Mind the sandbar")
    seen, faults = page.evaluate(
        """async () => {
            // A link that differs from another only in the parameters that it inherited opens nothing new.
            const waiting = new Set(["#/now", "#/timeline"]);
            const faults = [];
            for (const address of waiting) {
                location.hash = address;
                await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
                while (document.querySelector("main").ariaBusy === "true") await new Promise((go) => setTimeout(go));
                for (const node of document.querySelectorAll(".failure")) faults.push([address, node.textContent]);
                for (const link of document.querySelectorAll("a[href]:not([hidden])")) {
                    const [view, query] = link.hash.split("?");
                    for (const [name, value] of new URLSearchParams(query)) {
                        waiting.add(`${view}?${name}=${name === "event" ? value.slice(0, 8) : value}`);
                    }
                    waiting.add(view);
                }
            }
            return [waiting.size, faults];
        }"""
    )
    assert seen > 20 and faults == []


@pytest.mark.parametrize("address", ["/timeline", "/now"])
def test_a_new_event_moves_neither_the_scroll_position_nor_the_selection_nor_the_focus(address, show, scene):
    page = show("served", address, {"width": 1000, "height": 500})
    page.evaluate(scenes.TAKE_A_PLACE)
    place = page.evaluate(scenes.PLACE)
    added = scenes.add_news(scene)
    expect(page.locator("main")).to_contain_text(added)
    scenes.assert_same_place(place, page.evaluate(scenes.PLACE))
