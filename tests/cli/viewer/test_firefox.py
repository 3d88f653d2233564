"""The main uses of the page, in a real Firefox. It is one test, so that Firefox is started only once."""

import shutil

import pytest

from tests.cli.viewer import scene as scenes

marionette = pytest.importorskip("marionette_driver.marionette")
Wait = pytest.importorskip("marionette_driver").Wait

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# Marionette's own profile turns off telemetry and updates. With no DNS, no other service can be reached by name.
PREFERENCES = {
    "network.dns.disabled": True,
    "app.shield.optoutstudies.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Page:
    def __init__(self, client):
        self.client = client

    def run(self, function, *arguments):
        return self.client.execute_script(f"return ({function})(...arguments)", arguments, sandbox=None)

    def find(self, selector, words=""):
        """Waits for an element that holds the words."""
        script = "(css, words) => [...document.querySelectorAll(css)].find((node) => node.textContent.includes(words))"
        return Wait(self.client, timeout=30).until(
            lambda _: self.run(script, selector, words), message=f"no {selector} holds {words!r}"
        )

    def choose_date(self, label, time):
        field = self.find(f"input[aria-label='{label}']")
        self.run("(field, time) => { field.value = time; field.dispatchEvent(new Event('change')); }", field, time)


@pytest.fixture
def page(tmp_path):
    if FIREFOX is None:
        pytest.skip("neither firefox-esr nor firefox is on PATH")
    options = {
        "headless": True,
        "prefs": PREFERENCES,
        "workspace": str(tmp_path),
        "gecko_log": str(tmp_path / "firefox.log"),
    }
    client = marionette.Marionette(bin=FIREFOX, app="fxdesktop", port=0, **options)
    try:
        client.start_session()
        client.set_window_rect(width=1000, height=600)
        yield Page(client)
    finally:
        client.cleanup()


def test_the_page_works_in_firefox(page, driving, tmp_path):
    with scenes.scene(tmp_path.resolve(), driving) as scene:
        for way in ("exported", "served"):
            page.client.navigate(scene.addresses[way])
            opens_on_the_present(page)
            follows_a_handoffs_links(page)
            goes_to_a_date_and_compares(page, scene)
        keeps_the_place(page, scene)


def opens_on_the_present(page):
    page.find("#verdict strong", "Intact")
    page.find("#attention", "May we dredge?")
    page.find("#working", scenes.LONG_NAMES[1])
    page.find("#handoffs", "waiting for codex")


def follows_a_handoffs_links(page):
    page.find("#handoffs a", "Report").click()
    for link in ("Survey the south bank", "Mind the sandbar", "The gauge reads in metres"):
        page.find("#story .part a", link).click()
        lead = page.find("#story .lead", link)
        assert page.run(
            "(node) => ((box) => box.top >= 0 && box.bottom <= innerHeight)(node.getBoundingClientRect())", lead
        )
    page.find("#story header", "pins gauge.py")


def goes_to_a_date_and_compares(page, scene):
    page.choose_date("Go to", "2026-03-04T23:00")
    page.find("#document header", "as of 2026-03-04")
    assert "Survey the south bank" not in page.find("#document", "Survey the north bank").text
    position = scene.operator.view_story(scene.ids.brief)["position"]
    assert page.find("#slider").get_property("value") == str(position)

    page.find("#document a", "Compare from here").click()
    page.find("#document", "Now move the slider")
    page.choose_date("Go to", "2026-03-06T00:00")
    (changed,) = (
        each["diff"].splitlines() for each in scene.operator.diff(scene.ids.brief) if each["path"] == "HANDSHAKE.md"
    )
    removed, added = (sum(line.startswith(sign) and line[:3] != sign * 3 for line in changed) for sign in "-+")
    page.find("#document .tally", f"{removed} lines removed, {added} added")


def keeps_the_place(page, scene):
    page.run(scenes.GO, "/timeline")
    page.run(scenes.TAKE_A_PLACE)
    place = page.run(scenes.PLACE)
    page.find("main", scenes.add_news(scene))
    scenes.assert_same_place(place, page.run(scenes.PLACE))
