"""The opening page, the banner, dates and the comparison, in Chromium."""

import os
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from cli.viewer.page import write_export
from handoff_ledger import Workspace
from handoff_ledger.actions import viewer
from tests.conftest import HOST_PREFIXES

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "<img src=x onerror=window.ran=1>"
START = datetime.now(UTC).replace(hour=9, minute=0, second=30, microsecond=0) - timedelta(days=4)


def day(number, time="23:00"):
    return f"{START + timedelta(days=number):%Y-%m-%d}T{time}"


def play(root, cleanup):
    """Claims on day 0, disputes on day 1, their resolution on day 2, and work under way now."""
    time, ids = [START], {}
    operator = cleanup.enter_context(Workspace.init(root, agent="operator", name="Tides", clock=lambda: time[0]))
    claude, codex, gemini = (cleanup.enter_context(operator.acting_as(name)) for name in ("claude", "codex", "gemini"))
    (root / "tides.py").write_text("UNIT = 'metres'\n")
    claude.claim("Heights are in metres", file="tides.py")
    claims = [claude.claim(text) for text in ("The cache is per process", "Tables load at dawn", "Ports have ids")]
    time[0] += timedelta(days=1)
    disputes = [codex.contradict(claim, f"Not so in region {number}") for number, claim in enumerate(claims)]
    time[0] += timedelta(days=1)
    for dispute in disputes[:2]:
        ids["resolved"] = operator.resolve(dispute, uphold="claim").id
    time[0] = datetime.now(UTC)
    for number in range(6):
        claude.gap(f"Depth of harbour {number} is unknown", source="The chart")
    codex.ack(
        claude.seam(goal="Tides", stopped="Half", next="Fix warmup.py", to="codex"), understood="Yes", first_action="Go"
    )
    refused = claude.seam(goal="Charts", stopped="Half", next="Draw them", to="gemini")
    gemini.ack(refused, understood=f"No fonts {MARKUP}", first_action="None", no=True)
    gemini.start_session(goal=f"Translate the pages {MARKUP}")
    gemini.note("Finished Welsh")
    claude.add_task("Add the gauge")
    claude.start_task("task-1")
    (root / "HANDSHAKE.md").write_text("Do not deploy on Friday\n")
    operator.render()
    return SimpleNamespace(work=operator, root=root, **ids)


@pytest.fixture(scope="module")
def ledger(tmp_path_factory, driving):
    folder = tmp_path_factory.mktemp("present")
    with ExitStack() as cleanup:
        patch = cleanup.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith(HOST_PREFIXES)]:
            patch.delenv(name)
        for name in ("HOME", "USERPROFILE", "HANDOFF_HOME"):
            patch.setenv(name, str(folder / name))
        (folder / "tides").mkdir()
        played = play(folder / "tides", cleanup)
        write_export(played.work, folder / "all.html", since=None, until=None)
        played.urls = {"exported": (folder / "all.html").as_uri()}
        played.urls["served"] = cleanup.enter_context(driving.serving(played.root))
        yield played


@pytest.fixture(scope="module")
def tab(tab):
    thrown = []
    tab.on("pageerror", lambda error: thrown.append(str(error)))
    yield tab
    assert thrown == []


@pytest.fixture(params=["served", "exported"])
def go(request, ledger, tab):
    return lambda address: tab.goto(ledger.urls[request.param] + address)


def test_it_opens_on_the_one_list_the_work_under_way_and_the_handoffs(ledger, tab, go):
    go("")
    findings = ledger.work.audit()
    expect(tab.locator("#attention h2")).to_have_text(f"Needs attention {len(findings)}")
    for found in findings:
        group = tab.locator("#attention .group", has=tab.locator("h3", has_text=found["who"]))
        expect(group.locator("li", has_text=found["message"]).locator(".command")).to_have_text(found["command"])
    expect(tab.locator("#attention h3").first).to_contain_text("For you, the operator")
    for agent, work in (("claude", "Add the gauge"), ("codex", "Fix warmup.py"), ("gemini", "Last: Finished Welsh")):
        expect(tab.locator("#working .group", has=tab.locator("h3", has_text=agent))).to_contain_text(work)
    expect(tab.locator("#handoffs .state")).to_have_text([f"declined by gemini: No fonts {MARKUP}", "taken by codex"])
    expect(tab.locator("#working")).to_contain_text(MARKUP)
    expect(tab.locator("img")).to_have_count(0)


def test_long_lists_are_grouped_and_can_be_filtered(tab, go):
    go("#/now")
    gaps = tab.locator(".finding:visible", has_text="Depth of harbour")
    expect(gaps).to_have_count(3)
    tab.get_by_text("3 more like this (gap)").click()
    expect(gaps).to_have_count(6)
    tab.get_by_label("Filter").fill("HARBOUR 4 is")
    expect(tab.locator("#working")).to_contain_text("Nothing here matches")
    expect(gaps.filter(has_text="harbour 4")).to_have_count(1)
    go("#/now")
    tab.get_by_label("Who", exact=True).select_option("codex")
    expect(tab.locator("#working h3")).to_have_text(["codex"])
    expect(tab.locator("#handoffs li")).to_have_count(1)
    go("#/audit?who=operator&filter=region")
    expect(tab.locator(".finding")).to_have_count(1)
    go("#/tasks?filter=gauge")
    expect(tab.locator("main h3")).to_have_text(["in progress 1"])
    go("#/sessions?who=gemini")
    expect(tab.locator(".session .name")).to_have_text(["gemini"] * 2)
    go("#/documents?kind=seam")
    expect(tab.locator("main h3")).to_have_text(["Handoffs"])
    expect(tab.locator("main li")).to_have_count(2)


def test_the_banner_tells_what_waits_and_of_an_overwrite_that_was_undone(ledger, tab, go):
    go("#/tasks")
    banner = tab.locator("#verdict")
    expect(banner.locator("strong")).to_have_text("Intact")
    expect(banner).to_contain_text(f"{len(ledger.work.audit())} things need attention")
    expect(banner).to_have_class("warn")
    expect(banner).to_contain_text("HANDSHAKE.md was overwritten, and restored")
    banner.get_by_role("link", name="See what it changed").click()
    expect(tab.locator("#story .added")).to_contain_text(["Do not deploy on Friday"])


@pytest.mark.parametrize("field", ["Go to", "To"])
def test_a_date_moves_the_document_the_slider_and_the_comparison(field, ledger, tab, go):
    go("#/timeline?at=99")
    document = tab.locator("#document")
    expect(document).to_contain_text("Draw them")
    tab.get_by_label(field, exact=True).fill(day(0, "09:00"))
    expect(document.locator("header")).to_contain_text(f"as of {day(0, '09:00:30').replace('T', ' ')} UTC")
    expect(document).to_contain_text("Tables load at dawn")
    expect(document).not_to_contain_text("region")
    expect(tab.locator("#slider")).to_have_value(str(len(ledger.work.log(until=day(0)))))
    expect(tab.locator("#moment strong")).to_contain_text(day(0)[:10])
    expect(tab.locator(".ends")).to_contain_text(day(0)[:10])
    tab.get_by_text("Compare from here").click()
    tab.get_by_label(field, exact=True).fill(day(1))
    expect(document.locator(".added", has_text="Not so in region")).to_have_count(3)
    tab.get_by_label("Compare with").fill(day(2))
    expect(document.locator("header")).to_contain_text(day(2)[:10])
    tab.get_by_label(field, exact=True).fill("2001-01-01T00:00")
    expect(tab.locator(".history")).to_contain_text("That is before the first event")


def test_the_comparison_has_the_lines_of_handoff_diff(ledger, tab, go):
    for start, end in ((0, 1), (1, 2), (0, 9)):
        diffs = {change["path"]: change["diff"] for change in ledger.work.diff(day(start), day(end))}
        lines = [line for line in diffs["HANDSHAKE.md"].split("\n")[2:] if line[0] in "+-"]
        go(f"#/timeline?from={day(start)}&at={day(end)}")
        rows = tab.locator("#document :is(.added, .removed)")
        expect(rows.locator(".text")).to_have_text([line[1:] for line in lines])
        expect(rows.locator(".sign")).to_have_text([line[0].replace("-", "−") for line in lines])


def test_a_long_export_compares_near_moments_and_its_ends_and_names_the_command_for_others(ledger, tab, monkeypatch):
    monkeypatch.setattr(viewer, "_MOST_COMPARISONS", 1)
    path = ledger.root.parent / "part.html"
    write_export(ledger.work, path, since=None, until=ledger.resolved)
    for pair in ("from=1&at=9", "from=4&at=99", "from=4&at=5"):
        tab.goto(f"{path.as_uri()}#/timeline?{pair}")
        expect(tab.locator("#document header")).to_contain_text(f"(event {pair[5]}) →")
        expect(tab.locator("#document .tally")).to_be_visible()
    tab.goto(f"{path.as_uri()}#/timeline?from=4&at=9")
    before, after = tab.locator("#document .failure code").inner_text().removeprefix("handoff diff ").split()
    assert ledger.work.diff(before, after)
    expect(tab.locator("#verdict")).to_contain_text(f"{len(ledger.work.audit())} things need attention")
    assert "Depth of harbour" not in path.read_text()


def test_an_open_page_notices_a_pinned_file_that_changes(ledger, tab):
    tab.goto(ledger.urls["served"])
    stale = tab.locator(".finding", has_text="its pinned file has changed")
    expect(tab.locator("#verdict strong")).to_have_text("Intact")
    expect(stale).to_have_count(0)
    for unit, count in (("feet", 1), ("metres", 0)):
        (ledger.root / "tides.py").write_text(f"UNIT = '{unit}'\n")
        expect(stale).to_have_count(count)


def test_the_banner_is_green_only_while_nothing_waits(operator, claude, tab, tmp_path):
    for tone in ("good", "warn"):
        write_export(operator, tmp_path / f"{tone}.html", since=None, until=None)
        tab.goto((tmp_path / f"{tone}.html").as_uri())
        expect(tab.locator("#verdict")).to_have_class(tone)
        expect(tab.locator("#attention .finding")).to_have_count(int(tone == "warn"))
        claude.gap("The depth is unknown", source="The chart")
