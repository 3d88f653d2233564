"""What a search costs, beside a claim on the same ledger."""

from tests.bench.speed.commands import CLAIM
from tests.bench.speed.timing import heading, medians, process, row

QUESTIONS = {
    "A question with rare words": "Which encoding does the CSV export use?",
    "A question with common words": "Why does the cache fail near midnight, as seen in a run of tides/warmup.py?",
    "A word that nearly every entry has": "run",
    "Twelve common words": "staging cache harbour feed zone column retries three times process midnight test",
}


def against_a_claim(root, size, rounds):
    jobs = {name: process("handoff", "search", question, cwd=root) for name, question in QUESTIONS.items()}
    taken = medians({"claim": process("handoff", "claim", CLAIM, "--as", "claude", cwd=root), **jobs}, rounds)
    heading(f"Searching {size:,} mixed events")
    for name in QUESTIONS:
        row(name, taken[name], "`claim`", taken["claim"])
