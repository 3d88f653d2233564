"""Does the viewer slow down as a ledger grows? Run from the checkout's root: python -m tests.bench.viewer

It exits with 1 if a step takes more than three times as long on the large ledger as on the small one.
"""

import argparse
import os
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random

from handoff_ledger import Workspace
from tests.cli.viewer.driving import chromium, serving

AGENTS = ("claude", "codex", "gemini")
WORDS = ("cache", "harbour", "tide", "worker", "queue", "index", "schema", "token", "retry", "zone", "table", "route")
ROUNDS = 15
MOST_RATIO = 3

# Each step is timed inside the page, up to the frame that shows its result.
DRAWN = """
const drawn = (isDone) => new Promise((resolve) => {
  const look = () => isDone() && document.querySelector("main").ariaBusy === "false";
  const finish = () => { document.body.offsetHeight; resolve(performance.now()); };
  if (look()) return finish();
  const observer = new MutationObserver(() => { if (look()) { observer.disconnect(); finish(); } });
  observer.observe(document, { subtree: true, childList: true, attributes: true });
});
"""
FIRST_SCREEN = DRAWN + 'window.firstScreen = drawn(() => document.querySelector("#document .line"));'
SLIDE = f"""async (fraction) => {{ {DRAWN}
  const slider = document.querySelector("#slider"), start = performance.now();
  const at = slider.value = String(Math.round(slider.max * fraction));
  slider.dispatchEvent(new Event("input"));
  return await drawn(() => document.querySelector(".history").dataset.at === at) - start;
}}"""
SEARCH = f"""async (words) => {{ {DRAWN}
  const start = performance.now();
  document.querySelector("#words").value = words;
  document.querySelector("#find").requestSubmit();
  return await drawn(() => document.querySelector("#hits h2")?.textContent.includes(words)) - start;
}}"""


def build(root, size):
    """Shifts of about 100 events: an ACK, claims of which most are checked or withdrawn, notes, and a handoff."""
    chance = Random(1)

    def sentence():
        return " ".join(chance.choices(WORDS, k=7))

    root.mkdir(parents=True)
    with Workspace.init(root, agent="operator") as operator, ExitStack() as cleanup:
        agents = [cleanup.enter_context(operator.acting_as(name)) for name in AGENTS]
        seam = inherited = None
        for shift in range(size // 100):
            agent = agents[shift % len(agents)]
            with agent.batch():
                if seam:
                    agent.ack(seam, understood=sentence(), first_action=sentence())
                    agent.confirm(inherited, evidence=sentence())
                claims = [agent.claim(f"{sentence()} {shift}.{number}") for number in range(20)]
                for claim in claims[:10]:
                    agent.retract(claim)
                for _ in range(67):
                    agent.note(sentence())
                successor = AGENTS[(shift + 1) % len(AGENTS)]
                seam = agent.seam(goal=sentence(), stopped=sentence(), next=sentence(), to=successor)
                inherited = claims[-1]


def measure(browser, urls):
    """The ledgers take turns in each round, so that other load falls on both alike. The first round is dropped."""
    times = {url: {"first screen": [], "slider move": [], "search": []} for url in urls}
    chance = Random(2)
    for _ in range(ROUNDS + 1):
        fraction, words = chance.uniform(0.1, 0.95), " ".join(chance.sample(WORDS, 2))
        for url in urls:
            page = browser.new_page()
            page.add_init_script(FIRST_SCREEN)
            page.goto(f"{url}#/timeline")
            times[url]["first screen"].append(page.evaluate("window.firstScreen"))
            times[url]["slider move"].append(page.evaluate(SLIDE, fraction))
            times[url]["search"].append(page.evaluate(SEARCH, words))
            assert page.locator(".hit").count() == 50
            page.close()
    return [{step: statistics.median(each[1:]) for step, each in times[url].items()} for url in urls], times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 100_000])
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the ledgers, for the next run")
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder = (options.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))).resolve()
        os.environ["HANDOFF_HOME"] = str(folder / "home")
        roots = [folder / str(size) for size in options.sizes]
        for root, size in zip(roots, options.sizes, strict=True):
            if not root.exists():
                build(root, size)
            with Workspace.open(root) as work:
                print(f"{work.view_overview()['last']:,} events", flush=True)
        urls = [cleanup.enter_context(serving(root)) for root in roots]
        (small, large), times = measure(cleanup.enter_context(chromium()), urls)
    for step in small:
        print(f"{step:<13}{small[step]:7.0f} ms{large[step]:7.0f} ms{large[step] / small[step]:7.2f}x")
    print("first search, which may build the index:", *(f"{times[url]['search'][0]:.0f} ms" for url in urls))
    raise SystemExit(any(large[step] > MOST_RATIO * small[step] for step in small))


if __name__ == "__main__":
    main()
