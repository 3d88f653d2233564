"""Run with: scripts/bench"""

import argparse
import os
import platform
import sqlite3
import tempfile
from pathlib import Path

from tests.bench.speed import (
    branches,
    bulk,
    capturing,
    commands,
    growth,
    importing,
    ledgers,
    questions,
    resuming,
    silent_hooks,
)

PARTS = ("commands", "disk", "release", "size", "claims-only", "growth", "branches", "import", "import-memory")
PARTS += (
    "capture",
    "silent-hooks",
    "questions",
    "resume",
)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Time the product beside its baselines.")
    parser.add_argument("--sizes", type=int, nargs=3, default=[1000, 10_000, 100_000], metavar="EVENTS")
    parser.add_argument("--rounds", type=int, default=15, help="of each command; long jobs get fewer")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--folder", type=Path, help="keep the ledgers here, to use again")
    parser.add_argument("--transcripts", type=Path, metavar="FOLDER", help="import these, in place of made-up ones")
    parser.add_argument("--release", type=Path, required=True, help="the bin folder of the release to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="handoff-bench-") as temporary:
        scratch = Path(temporary).resolve()
        folder = (options.folder or scratch).resolve()
        for name in [
            name for name in os.environ if name.startswith(("HANDOFF_", "CLAUDE", "CODEX_", "GEMINI_", "CURSOR_"))
        ]:
            del os.environ[name]
        os.environ["HANDOFF_HOME"] = str(folder / "home")
        versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
        print(f"{os.cpu_count()} cores, {platform.machine()}, {versions}")
        run(options, folder, scratch)


def run(options, folder, scratch):
    def ledger(size, kind="mixed"):
        # Measuring adds events, which would soon swamp the smallest ledger, so that one is never kept.
        root = (scratch if size == small else folder) / f"{kind}-{size}"
        ledgers.build(root, size, claims_only=kind == "claims")
        return root

    (small, middle, large), rounds = options.sizes, options.rounds
    parts = {
        "commands": lambda: commands.against_other_tools(ledger(small), scratch, rounds),
        "disk": lambda: growth.size_on_disk(ledger(large)),
        "release": lambda: bulk.against_release(ledger(large), large, options.release, scratch, rounds // 7),
        "size": lambda: commands.against_size(f"At {large:,} mixed events", ledger(small), ledger(large), rounds),
        "claims-only": lambda: commands.against_size(
            f"At {large:,} live claims", ledger(small, "claims"), ledger(large, "claims"), rounds
        ),
        "import": lambda: importing.against_parsing(scratch, large / 2000, options.transcripts, rounds // 2),
        "import-memory": lambda: importing.memory(scratch, large / 200),
        "silent-hooks": lambda: silent_hooks.against_python(ledger(large), large, rounds),
        "capture": lambda: capturing.against_a_claim(scratch, small, large / 1000, rounds),
        "resume": lambda: resuming.against_a_claim(f"`resume`, at {large:,} mixed events", ledger(large), rounds),
        "questions": lambda: questions.against_a_claim(ledger(large), large, rounds),
        "growth": lambda: growth.whole_ledger_jobs(ledger(middle), ledger(large), scratch),
        "branches": lambda: branches.against_release(
            scratch, large // 2, min(100, small // 10), options.release, rounds
        ),
    }
    for name in options.only:
        parts[name]()


main()
