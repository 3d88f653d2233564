"""Measures how well search answers the questions of LoCoMo (Maharana et al., 2024; snap-research/locomo).

    python -m tests.bench.locomo PATH [--half tuning|held-out]

PATH is the published locomo10.json, or a folder with a file for each conversation. Each conversation gets a ledger,
with a note for each turn. The figure is the share of a question's evidence turns in the top 10, averaged over the
questions of categories 1 to 4.
"""

import argparse
import json
import re
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from handoff_ledger import Workspace

HALVES = {"tuning": slice(0, 5), "held-out": slice(5, 10)}
LOADINGS = {
    "one agent, a session for each": (False, True),
    "one agent, one session": (False, False),
    "two agents, a session for each": (True, True),
    "two agents, one session": (True, False),
}


def conversations(path):
    if path.is_dir():
        return [json.loads(file.read_bytes()) for file in sorted(path.glob("*.json"))]
    return [{**sample["conversation"], "qa": sample["qa"]} for sample in json.loads(path.read_bytes())]


def load(work, conversation, two_agents, many_sessions):
    """Record the turns, and return each one's name by its note's id."""
    names = {}
    with work.batch():
        for number in sorted(int(key[8:]) for key in conversation if re.fullmatch(r"session_\d+", key)):
            for turn in conversation[f"session_{number}"]:
                work.agent = "second" if two_agents and turn["speaker"] == conversation["speaker_b"] else "first"
                work.session = f"s{number}" if many_sessions else None
                names[work.note(f"{turn['speaker']}: {turn['text']}").id] = turn["dia_id"]
    return names


def questions(conversation):
    """Yield each question's category, text and evidence. A few list several turns in one string, and a few none."""
    for asked in conversation["qa"]:
        evidence = {f"D{int(a)}:{int(b)}" for a, b in re.findall(r"D:?(\d+):(\d+)", " ".join(asked["evidence"]))}
        if asked["category"] <= 4 and evidence:
            yield asked["category"], asked["question"], evidence


def recalls(conversation, folder, loading):
    (folder / "project").mkdir()
    with Workspace.init(folder / "project", agent="first", home=folder / "home") as work:
        names = load(work, conversation, *loading)
        for category, question, evidence in questions(conversation):
            found = {names.get(hit["id"]) for hit in work.search(question, match="any", limit=10)}
            yield category, len(evidence & found) / len(evidence)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    options = parser.parse_args()
    chosen = conversations(options.path)[HALVES[options.half]]
    print("| Loaded as | Questions | Recall@10 | Categories 1 to 4 |\n|---|---|---|---|")
    for name, loading in LOADINGS.items():
        shares = defaultdict(list)
        for conversation in chosen:
            with tempfile.TemporaryDirectory() as folder:
                for category, share in recalls(conversation, Path(folder), loading):
                    shares[category].append(share)
        every = [share for some in shares.values() for share in some]
        each = ", ".join(f"{statistics.mean(shares[category]):.0%}" for category in sorted(shares))
        print(f"| {name} | {len(every)} | {statistics.mean(every):.1%} | {each} |", flush=True)


if __name__ == "__main__":
    main()
