"""Precision and recall of naming near repeats: python -m tests.bench.near_repeats

Every pair's first claim is in one ledger. Each second claim is then recorded, and retracted again.
"""

import tempfile
from pathlib import Path

from handoff_ledger import Workspace

DATA = Path(__file__).parent.parent / "data"


def measure(work, file):
    """Return the pairs that were rightly named, wrongly named, and missed."""
    lines = [line for line in file.read_text("utf-8").splitlines() if line[0] in "+-"]
    pairs = [(line[0] == "+", *line[2:].split(" | ")) for line in lines]
    with work.batch():
        ids = {first: work.claim(first).id for first in dict.fromkeys(first for _, first, _ in pairs)}
    texts, right, wrong, missed = {key: text for text, key in ids.items()}, [], [], []
    for is_repeat, first, second in pairs:
        recorded = work.claim(second)
        work.retract(recorded)
        named = recorded.similar and texts[recorded.similar["id"]]
        if named:
            (right if is_repeat and named == first else wrong).append((named, second))
        if is_repeat and named != first:
            missed.append((first, second))
    return right, wrong, missed


if __name__ == "__main__":
    for file in sorted(DATA.glob("claim_pairs*.txt")):
        with tempfile.TemporaryDirectory() as folder:
            (root := Path(folder, "project")).mkdir()
            with Workspace.init(root, agent="claude", home=Path(folder, "home")) as work:
                right, wrong, missed = measure(work, file)
        print(f"{file.name}: precision {len(right)}/{len(right + wrong)}, recall {len(right)}/{len(right + missed)}")
        for verdict, pairs in (("wrong", wrong), ("missed", missed)):
            print(*(f"  {verdict}: {first} | {second}\n" for first, second in pairs), sep="", end="")
