"""One ledger for the browser tests of stories, with every type of event in it. It is served, and exported twice."""

import os
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from cli.viewer.page import write_export
from handoff_ledger import Workspace
from tests.conftest import Clock
from tests.system.frozen import freeze

LONG_NAMES = ("claude-code-backend-reviewer-1", "claude-code-backend-reviewer-2")
NOTES = "# Handoff\n\n## Goal\n\nChart the <b>estuary</b>\n\n## Next steps\n\n- {step}\n"

# Scripts that both browsers run.
GO = """async (address) => {
    if (location.hash === `#${address}`) return;
    location.hash = address;
    await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    while (document.querySelector("main").ariaBusy === "true") await new Promise((resolve) => setTimeout(resolve, 5));
}"""
TAKE_A_PLACE = """() => {
    const last = (selector) => [...document.querySelectorAll(selector)].at(-1);
    last("#document a.who, #handoffs li a").focus();
    last("#story summary")?.click();
    last("#lanes")?.scrollTo(300, 0);
    const words = last("#story .lead, #handoffs li p");
    words.scrollIntoView({ block: "center" });
    const focused = document.activeElement;
    getSelection().selectAllChildren(words);
    const card = [...document.querySelectorAll(".card")].find((card) => card.offsetLeft > 300);
    window.held = { words, focused, card };
}"""
PLACE = """() => ({
    selected: getSelection().toString(),
    focused: document.activeElement === held.focused && held.focused.textContent,
    scrolled: Math.sign(scrollY),
    opened: document.querySelectorAll("details[open]").length,
    boxes: Object.values(held).filter(Boolean).map((node) => node.getBoundingClientRect())
        .flatMap(({ x, y }) => [x, y]),
})"""


def add_news(scene):
    """Adds cards, a line above the reader's, and an item that needs attention. Gives their words."""
    words = f"High water {len(scene.operator.log())}"
    with scene.operator.acting_as(LONG_NAMES[0]) as agent, agent.batch():
        agent.claim(words, section="manifold")
        agent.message(words, to="operator")
    return words


def assert_same_place(before, after):
    assert before["selected"] and before["focused"] and before["scrolled"], before
    # A browser scrolls by whole pixels to make up for what was added above.
    assert after == before | {"boxes": pytest.approx(before["boxes"], abs=1)}, (before, after)


def commit_notes(root, step, date):
    (root / "NEXT_SESSION.md").write_text(NOTES.format(step=step), "utf-8")
    author = ["-c", "user.name=Harbour Office", "-c", "user.email=office@example.invalid"]
    for command in (["init", "-q"], ["add", "NEXT_SESSION.md"], [*author, "commit", "-qm", step]):
        dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        subprocess.run(["git", *command], cwd=root, env=os.environ | dates, check=True)


def play(operator, clock):
    """Gives the ids that the tests open."""
    root, ids = operator.root, SimpleNamespace()
    freeze.play(operator)
    commit_notes(root, "Sound the channel", "2025-11-03T08:15:00Z")
    commit_notes(root, "Draw the chart", "2025-11-04T17:40:00Z")
    operator.import_files("NEXT_SESSION.md", git_history=True)
    ids.revision = next(event["id"] for event in operator.log(type="import") if "2025-11-03" in event["date"])
    clock.advance(days=2)
    (root / "gauge.py").write_text("UNIT = 'm'\n", "utf-8")
    with operator.acting_as(LONG_NAMES[0]) as one, operator.acting_as(LONG_NAMES[1]) as two:
        ids.pinned = one.claim("The gauge reads in metres", file="gauge.py").id
        ids.failed = one.claim("The build is green", run="exit 1").id
        task = one.add_task("Level the gauge").task["id"]
        one.start_task(task)
        one.finish_task(task, run="exit 0")
        ids.first = one.seam(goal="Survey", stopped="At the pier", next="Survey the north bank").id
        ids.brief = one.brief("Mind the sandbar", facts=[ids.pinned]).id
        clock.advance(days=1)
        ids.seam = one.seam(
            goal="Survey", stopped="North", next="Survey the south bank", to=LONG_NAMES[1], brief=ids.brief
        ).id
        two.ack(ids.seam, understood="The south bank is left", first_action="Launch the boat")
        ids.answered = one.message("Is the boat free?", to=LONG_NAMES[1]).id
        two.reply(ids.answered, "From noon")
        ids.unanswered = one.message("May we dredge?", to="operator").id
        ids.last = one.seam(goal="Report", stopped="A draft", next="Send the report", to="codex").id
        ids.mention = two.note(f"See {ids.pinned[:8]}, as of commit 0123abcd").id
        ids.rollup = operator.log(type="rollup")[0]["id"]
    return ids


@contextmanager
def scene(folder, driving):
    """Gives the workspace as `operator`, the `ids`, and the `addresses` of its served, exported and ranged pages."""
    root, clock = folder / "tidewatch", Clock()
    root.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        for name, path in (("HOME", folder), ("USERPROFILE", folder), ("HANDOFF_HOME", folder / "home")):
            patch.setenv(name, str(path))
        with Workspace.init(root, agent="operator", clock=clock) as operator:
            ids = play(operator, clock)
            addresses = {}
            for way, since in (("exported", None), ("ranged", ids.seam)):
                write_export(operator, folder / f"{way}.html", since=since, until=since and ids.unanswered)
                addresses[way] = (folder / f"{way}.html").as_uri()
            with driving.serving(root) as addresses["served"]:
                yield SimpleNamespace(operator=operator, ids=ids, addresses=addresses)
