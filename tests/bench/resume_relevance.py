"""How much of what bears on the next step `resume` shows, in ledgers of 200 sessions. See docs/reference/ranking.md.

python -m tests.bench.resume_relevance [--release FOLDER] [--keep FOLDER] [-v] [CASE...]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from handoff_ledger import Workspace

SESSIONS = 200
AGENTS = ("claude", "codex", "gemini")
CHORES = (
    "Add tests for the {}",
    "Fix the crash in the {}",
    "Refactor the {}",
    "Speed up the {}",
    "Document the {}",
    "Add logging to the {}",
    "Remove dead code from the {}",
    "Review the changes to the {}",
)
FACTS = (
    "The {} has {n} tests, and they pass",
    "The code for the {} was last reviewed in sprint {n}",
    "Ticket {n} tracks the remaining work on the {}",
    "Warning: the tests of the {} fail about once in {n} runs",
    "The {} logs at debug level since build {n}",
)


class Case(NamedTuple):
    name: str
    given: dict  # its goal, next, topics and changing
    entries: list  # each is (whether it matters, its kind, its fields)


def cases():
    text = (Path(__file__).parents[1] / "data/resume_cases.txt").read_text(encoding="utf-8")
    found = {}
    for name, *lines in (block.strip().splitlines() for block in text.split("\n= ")[1:]):
        case = found[name] = Case(name, {}, [])
        for label, _, value in (line.partition(": ") for line in lines):
            if label[0] in "+-":
                case.entries.append((label[0] == "+", label[2:], value.split(" | ")))
            else:
                case.given[label] = value
    return found


def build(case, root, home, sessions=SESSIONS, *, crowded=False):
    """Write a case's ledger. Return the kind of each event that matters, by id.

    The case's entries fall anywhere but in the last tenth of the sessions. The rest is routine work on the project's
    other topics, and the other cases' near misses, or with `crowded` their entries of every kind. As is usual, nobody
    acknowledges or completes a handoff.
    """
    chance, topics = random.Random(case.name), case.given["topics"].split(", ")
    others = (entry for other in cases().values() if other.name != case.name for entry in other.entries)
    strays = [(False, kind, fields) for matters, kind, fields in others if kind != "pin" and (crowded or not matters)]
    planned = [(chance.randrange(sessions * 9 // 10), entry) for entry in case.entries]
    planned += [
        (chance.randrange(sessions), entry) for entry in chance.sample(strays, sessions // (2 if crowded else 4))
    ]
    now = [datetime.now(UTC) - timedelta(hours=12 * sessions)]
    _repository(case, root)
    Workspace.init(root, agent="claude", home=home, clock=lambda: now[0]).close()
    wanted = {}
    with Workspace.open(root, agent="claude", home=home, clock=lambda: now[0]) as work, work.batch():
        for number in range(sessions):
            now[0] += timedelta(hours=12)
            work.agent, work.session = AGENTS[number % len(AGENTS)], f"s{number}"
            topic = chance.choice(topics)
            goal, step = chance.choice(CHORES).format(topic), chance.choice(CHORES).format(chance.choice(topics))
            work.note(f"Started to {goal.lower()}")
            work.claim(chance.choice(FACTS).format(topic, n=number + 2))
            if number % 10 == 0:
                work.decide(f"The {topic} keeps its own settings file, number {number}", because="it changes often")
            here = [entry for at, entry in planned if at == number]
            for matters, kind, fields in here:
                if kind != "abandoned":
                    event = _record(work, kind, fields)
                    wanted |= {event: kind} if matters else {}
            dropped = "; ".join(fields[0] for _, kind, fields in here if kind == "abandoned")
            routine = f"Rewriting the {topic} from scratch: too large a change" if number % 15 == 0 else None
            if number == sessions - 1:
                goal, step = case.given["goal"], case.given["next"]
            seam = work.seam(goal=goal, stopped="Done, and the tests pass", next=step, abandoned=dropped or routine)
            if any(matters and kind == "abandoned" for matters, kind, _ in here):
                wanted[seam.id] = "abandoned"
    if changing := case.given.get("changing"):
        with (root / changing).open("a") as file:
            file.write("work in progress\n")
    return wanted


def _repository(case, root):
    root.mkdir(parents=True, exist_ok=True)
    for path in ["README.md", *(fields[0] for _, kind, fields in case.entries if kind == "pin")]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("first line\nsecond line\n")
    identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
    for command in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Start")):
        subprocess.run(["git", *identity, *command], cwd=root, check=True, capture_output=True)


def _record(work, kind, fields):
    if kind == "decision":
        return work.decide(fields[0], because=fields[1], rejected=[(fields[2], fields[3])]).id
    if kind == "replaced":
        old = work.decide(fields[0], because="it was the simplest")
        return work.decide(fields[1], because=fields[2], replaces=old).id
    if kind == "pin":
        return work.claim(fields[1], file=f"{work.root / fields[0]}:1").id
    if kind == "fail":
        task = work.add_task(fields[0]).id
        work.start_task(task)
        failure = work.fail_task(task, why=fields[1]).id
        work.skip_task(task, why="Given up")
        return failure
    return (work.note if kind == "note" else work.claim)(fields[0]).id


def missed(case, text):
    """The entries that matter and whose point is not in the text.

    A decision needs its rejected alternative too, and one that replaced another counts only if the old one is absent.
    """
    points = {"decision": (0, 2), "replaced": (1,), "pin": (1,), "fail": (1,)}
    return [
        (kind, fields)
        for matters, kind, fields in case.entries
        if matters
        if any(fields[at] not in text for at in points.get(kind, (0,))) or (kind == "replaced" and fields[0] in text)
    ]


def noise(resumption, wanted):
    """For each item that is listed as relevant, and then for each beside the next step: whether it does not matter."""
    items = [(name, item) for name, part in resumption["parts"].items() if name != "next" for item in part["items"]]
    flags = [(name, item["id"] not in wanted) for name, item in items if item["id"]]
    return [is_noise for name, is_noise in flags if name == "relevant"], [is_noise for _, is_noise in flags]


def _share(lists):
    flags = [flag for each in lists for flag in each]
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.0%})" if flags else "none"


def _resume(root, home, source):
    """Run the command of the checkout at `source`. It names no reader, so it records nothing."""
    env = {**os.environ, "HANDOFF_HOME": str(home), "PYTHONPATH": str(source)}
    command = [sys.executable, "-P", "-m", "handoff_ledger", "resume", "--json"]
    return json.loads(subprocess.run(command, cwd=root, env=env, check=True, capture_output=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--release", type=Path, help="a checkout of another version, to score beside this one")
    parser.add_argument("--keep", type=Path, help="keep the ledgers here, and use those that are here already")
    parser.add_argument("-v", action="store_true", help="name what was missed")
    given, rows = parser.parse_args(), {}
    with ExitStack() as cleanup:
        folder = given.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for number, case in enumerate(cases().values()):
            if given.names and case.name not in given.names:
                continue
            root, home, labels = folder / case.name, folder / "home", folder / f"{case.name}.json"
            if not labels.exists():
                labels.write_text(json.dumps(build(case, root, home, crowded=True)))
            wanted = json.loads(labels.read_text())
            with Workspace.open(root, agent="cursor", home=home) as work:
                results = {("Even cases", "Odd cases")[number % 2]: work.resume(record=False)}
            results["All cases"] = next(iter(results.values()))
            if given.v:
                for kind, fields in missed(case, results["All cases"]["text"]):
                    print(f"{case.name}: missed the {kind}: {' | '.join(fields)}")
            if given.release:
                results["All cases, other version"] = _resume(root, home, given.release)
            for name, result in results.items():
                lost = len(missed(case, result["text"]))
                shown = [False] * lost + [True] * (len(wanted) - lost)
                rows.setdefault(name, []).append((shown, *noise(result, wanted), result["tokens"]))
    print("| | Shown, of what matters | Noise, as relevant | Noise, in all | Mean tokens | Most |\n" + "|---" * 6 + "|")
    for name, scored in sorted(rows.items()):
        *shares, tokens = zip(*scored, strict=True)
        print(f"| {name} | {' | '.join(map(_share, shares))} | {sum(tokens) // len(tokens)} | {max(tokens)} |")


if __name__ == "__main__":
    main()
