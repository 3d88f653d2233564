"""`resume`, which ranks the whole ledger, beside a claim."""

from handoff_ledger import Workspace
from tests.bench.speed.commands import CLAIM
from tests.bench.speed.ledgers import PREDICATES, SUBJECTS
from tests.bench.speed.timing import heading, medians, process, row

WRITES = 500


def against_a_claim(title, root, rounds):
    resume = process("handoff", "resume", "--as", "gemini", cwd=root)

    def after_many_writes():
        with Workspace.open(root, agent="codex") as work, work.batch():
            for number in range(WRITES):
                work.claim(f"{CLAIM}, in run {number}")
        return medians({"resume": resume}, 0)["resume"]

    about = f"{SUBJECTS[1]} {PREDICATES[1]}"
    jobs = {
        "claim": process("handoff", "claim", CLAIM, "--as", "claude", cwd=root),
        "`resume`": resume,
        "`resume --about`": process("handoff", "resume", "--about", about, "--as", "gemini", cwd=root),
        f"`resume` just after {WRITES} claims": after_many_writes,
    }
    taken = medians(jobs, rounds)
    heading(title)
    for name in list(jobs)[1:]:
        row(name, taken[name], "a claim", taken["claim"])
