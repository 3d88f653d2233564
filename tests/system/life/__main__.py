"""Lives N random lives, or replays one story. docs/internals/life-test.md says what is checked."""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import traceback
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.system.life import commands
from tests.system.life.model import Fault
from tests.system.life.steps import Life


class Outcome(NamedTuple):
    story: list
    fault: str
    """The kind of fault, or nothing."""
    transcript: str
    counts: Counter


def live(script):
    """Run `script` on a new life, up to its first fault."""
    # A TemporaryDirectory would be removed by the exit handlers of the first forked command.
    life, kind, detail = Life(Path(tempfile.mkdtemp(prefix="life-")).resolve()), "", ""
    try:
        script(life)
    except Fault as fault:
        kind, detail = fault.kind, f"FAULT {fault}"
    except Exception as error:
        kind, detail = f"the test itself failed: {type(error).__name__}", traceback.format_exc()
    finally:
        transcript = "\n".join([*life.agent.transcript, detail]).replace(f"{life.root}/", "")
        for machine in sorted(life.model.read_only):
            life.agent.set_writable(machine, True)
        shutil.rmtree(life.root)
    return Outcome(life.story, kind, transcript, life.model.counts)


def invent(seed, steps):
    def script(life):
        dice = random.Random(seed)
        while len(life.story) < steps:
            life.take(life.propose(dice))
        life.take("end")

    return live(script)


def replay(story):
    return live(lambda life: [life.take(line) for line in story])


def shrink(outcome, replays):
    """Drop runs of steps, then single ones, for as long as the same kind of fault remains."""
    for size in (8, 3, 1, 1):
        end = len(outcome.story) - 1
        while end > 0 and replays > 0:
            replays -= 1
            start = max(0, end - size)
            shorter = replay(outcome.story[:start] + outcome.story[end:])
            outcome = shorter if shorter.fault == outcome.fault else outcome
            end = min(start, len(outcome.story) - 1)
    return outcome


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.life", description=__doc__)
    parser.add_argument("lives", type=int, nargs="?", default=20, metavar="N")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first life's seed")
    parser.add_argument("--steps", type=int, default=30, help="the steps in each life")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many lives run at once")
    parser.add_argument("--shrink", type=int, default=40, metavar="N", help="replays to spend on each kind of fault")
    parser.add_argument("--replay", metavar="STORY", help="print this story's commands and their output")
    options = parser.parse_args()
    commands.obey_file_modes()
    commands.import_product()
    if options.replay:
        outcome = replay([line.strip() for line in options.replay.split(";")])
        print(outcome.transcript)
        return bool(outcome.fault)

    seeds, by_kind = range(options.first, options.first + options.lives), defaultdict(dict)
    with multiprocessing.get_context("fork").Pool(options.jobs) as pool:
        outcomes = pool.starmap(invent, [(seed, options.steps) for seed in seeds], chunksize=1)
        for seed, outcome in zip(seeds, outcomes, strict=True):
            if outcome.fault:
                by_kind[outcome.fault][seed] = outcome
        shortest = [min(failed.values(), key=lambda outcome: len(outcome.story)) for failed in by_kind.values()]
        shrunk = pool.starmap(shrink, [(outcome, options.shrink) for outcome in shortest], chunksize=1)

    print(f"{sum(map(len, by_kind.values()))} of {len(seeds)} lives failed.")
    for example in sorted(shrunk, key=lambda outcome: outcome.fault):
        print(f"\n{example.fault}\n  seeds: {' '.join(map(str, by_kind[example.fault]))}")
        print(f"  {parser.prog} --replay '{'; '.join(example.story)}'")
    print()
    for name, count in sorted(sum((outcome.counts for outcome in outcomes), Counter()).items()):
        print(f"{count:7}  {name}")
    return bool(by_kind)


if __name__ == "__main__":
    sys.exit(main())
