"""Jobs that must read everything: how their time and memory grow."""

import os
import shutil

from handoff_ledger import Workspace
from tests.bench.speed.ledgers import size_of
from tests.bench.speed.timing import process, time_and_memory


def whole_ledger_jobs(middle, large, scratch):
    few, many = (events_in(root) for root in (middle, large))
    before = dict(_jobs(middle, scratch / "growth"))
    print(f"\nWhole-ledger jobs\n\n| Job | At {few:,} | At {many:,} | Ratio, an event | Peak memory |")
    print("|---|---|---|---|---|", flush=True)
    for name, (seconds, megabytes) in _jobs(large, scratch / "growth"):
        earlier, smaller = before[name]
        ratio = seconds / many / (earlier / few)
        memory = f"{smaller:.0f}, then {megabytes:.0f} MB"
        print(f"| {name} | {earlier:,.1f} s | {seconds:,.1f} s | {ratio:.2f} | {memory} |", flush=True)


def events_in(root):
    with Workspace.open(root) as work:
        return size_of(work)


def size_on_disk(root):
    with Workspace.open(root) as work:
        events, spare = size_of(work), work.home.spare(work.status()["ledger"]).folder
    places = {
        "the database": [work.layout.database],
        "the spare copy": spare.rglob("*"),
        "generated files": root.glob(".handoff/[hs]*/*.md"),
    }
    sizes = (f"{sum(file.stat().st_size for file in files) / events:,.0f} in {name}" for name, files in places.items())
    print(f"\nAt {events:,} events, bytes for each: {', '.join(sizes)}.")


def _jobs(root, scratch):
    yield "`verify`", time_and_memory("handoff", "verify", cwd=root)
    yield "`repair`, with nothing lost", time_and_memory("handoff", "repair", cwd=root)
    (joined := scratch / "joined").mkdir(parents=True)
    process("handoff", "remote", "add", "bench", scratch / "remote", cwd=root)()
    own_home = os.environ["HANDOFF_HOME"]
    try:
        yield "`sync`, a first push", time_and_memory("handoff", "sync", cwd=root)
        os.environ["HANDOFF_HOME"] = str(scratch / "home")
        yield "`join`, a first pull", time_and_memory("handoff", "join", scratch / "remote", cwd=joined)
        (joined / ".handoff/ledger.db").unlink()
        yield "`repair`, of a deleted database", time_and_memory("handoff", "repair", cwd=joined)
    finally:
        os.environ["HANDOFF_HOME"] = own_home
        process("handoff", "remote", "remove", "bench", cwd=root)()
        shutil.rmtree(scratch)
