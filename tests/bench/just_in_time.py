"""How often the prompt hook adds text, whether or not the ledger bears on it. See docs/reference/ranking.md.

python -m tests.bench.just_in_time [--keep FOLDER] [--prompts TRANSCRIPT...] [-v]
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from handoff_ledger import Workspace
from handoff_ledger.just_in_time.matching import for_prompt
from handoff_ledger.just_in_time.telling import Teller
from handoff_ledger.transcripts.formats import open_transcripts
from tests.bench import resume_relevance

LEDGERS = 10


def unrelated_prompts():
    """The prompts of each group."""
    text = (Path(__file__).parents[1] / "data/unrelated_prompts.txt").read_text(encoding="utf-8")
    groups = (block.strip().splitlines() for block in text.split("\n= ")[1:])
    return {name: [line.replace("\\n", "\n") for line in lines] for name, *lines in groups}


def related_prompts(case):
    """The case's next step, alone and as a person might wrap it."""
    step = case.given["next"]
    step = step[0].lower() + step[1:]
    return {
        "the task alone": step,
        "the task within a longer prompt": f"Thanks, that looks right. Next could you {step}? Keep the change small, "
        "follow the style of the code around it, and run the tests when you are done.",
    }


def told(teller, prompt):
    """The events that the hook would show a new session, and its text."""
    matches = for_prompt(str(teller.layout.local), prompt, ())
    text, shown, _ = teller.tell(matches, [], (), (time.time(), time.time())) if matches else ("", [], [])
    return shown, text


def transcript_prompts(files):
    turns = (turn for file in files for transcript in open_transcripts(file) for turn in transcript.turns())
    return list(dict.fromkeys(turn.prompt for turn in turns if turn.prompt))


def ledger(case, folder, sessions):
    root, home, labels = folder / f"{case.name}-{sessions}", folder / "home", folder / f"{case.name}-{sessions}.json"
    if not labels.exists():
        labels.write_text(json.dumps(resume_relevance.build(case, root, home, sessions)))
    with Workspace.open(root, home=home) as work:
        work.search("anything")  # in case the index is of another version
    return Teller.open(root, agent="cursor", home=home), json.loads(labels.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keep the ledgers here, and use those that are here already")
    parser.add_argument("--prompts", type=Path, nargs="+", help="take the unrelated prompts from these transcripts")
    parser.add_argument("--first", type=int, default=0, help=f"the first of the {LEDGERS} cases to use")
    parser.add_argument("-v", action="store_true", help="print each wrong answer")
    given, right, asked = parser.parse_args(), Counter(), Counter()
    groups = {"transcripts": transcript_prompts(given.prompts)} if given.prompts else unrelated_prompts()
    sizes = (5, resume_relevance.SESSIONS)

    def count(row, sessions, is_right, detail):
        asked[row, sessions] += 1
        right[row, sessions] += is_right
        if given.v and detail and not is_right:
            print(f"{sessions} sessions, {detail}")

    with ExitStack() as cleanup:
        folder = given.keep or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        for case in list(resume_relevance.cases().values())[given.first :][:LEDGERS]:
            for sessions in sizes:
                teller, wanted = ledger(case, folder, sessions)
                with teller:
                    for group, prompts in groups.items():
                        for prompt in prompts:
                            _, text = told(teller, prompt)
                            count("Silent, on all unrelated prompts", sessions, not text, "")
                            count(f"Silent: {group}", sessions, not text, f"{prompt[:70]!r}: {text[-170:]!r}")
                    for form, prompt in related_prompts(case).items():
                        shown, _ = told(teller, prompt)
                        count(f"Told what matters: {form}", sessions, bool(wanted.keys() & shown), prompt[:90])
                        for key in shown:
                            count("Entries told that matter", sessions, key in wanted, "")
    print("| | " + " | ".join(f"{sessions} sessions" for sessions in sizes) + " |\n|---|---|---|")
    for row in dict.fromkeys(row for row, _ in asked):
        shares = ((right[row, size], asked[row, size]) for size in sizes)
        print(f"| {row} | " + " | ".join(f"{part} of {all} ({part / max(all, 1):.1%})" for part, all in shares) + " |")


if __name__ == "__main__":
    main()
