"""A fleet on one PostgreSQL server. docs/internals/testing.md has the method and the figures.

python -m tests.bench.fleet [--copies 50] [--events 100000] [--small 1000] [--readers 1] [--machines 1000]
"""

import argparse
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from handoff_ledger import Workspace
from ledger.store.database import Store
from tests.bench.speed.ledgers import AGENTS, sentence
from tests.ledger.remotes.postgres_server import PostgresServer, find_programs

SYNCS_EACH = 4


class Cost(NamedTuple):
    """Seconds. The CPU time is the client's, with its child processes, and leaves out the server's."""

    cpu: float
    wall: float

    def __str__(self):
        scale, unit = (1, "s") if self.cpu >= 1 else (1e3, "ms")
        return f"{self.cpu * scale:,.1f} ({self.wall * scale:,.1f}) {unit}"


def cost_of(job):
    def cpu():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = cpu(), time.perf_counter()
    job()
    return Cost(cpu() - before[0], time.perf_counter() - before[1])


def compare(measure, ours, baseline, most):
    cpu, wall = ours.cpu / baseline.cpu, ours.wall / baseline.wall
    met = "yes" if cpu <= most else "no"
    print(f"| {measure} | {ours} | {baseline} | {cpu:.2f} ({wall:.2f}) | ≤ {most} | {met} |", flush=True)


def compare_in_turn(measure, job, copies, rounds):
    """`job` gives its own cost on a copy. The first round only warms up."""
    costs = [[job(copy) for copy in copies] for _ in range(rounds + 1)][1:]
    medians = [Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*costs, strict=True)]
    compare(measure, *medians, most=2)


class Copy(NamedTuple):
    """A machine: a workspace, and a HANDOFF_HOME of its own."""

    folder: Path
    credential: str

    def open(self, agent="claude", session=None):
        os.environ["HANDOFF_CREDENTIAL"] = self.credential
        return Workspace.open(self.folder / "work", agent=agent, session=session, home=self.folder / "home")

    def join(self, url):
        (self.folder / "work").mkdir(parents=True)
        with Workspace.join(self.folder / "work", url, home=self.folder / "home") as work:
            assert work.joined.complete, work.joined.text

    def run(self, *arguments):
        """The cost of the real command, which must succeed."""
        (self.folder / "work").mkdir(parents=True, exist_ok=True)
        env = {**os.environ, "HANDOFF_HOME": str(self.folder / "home"), "HANDOFF_CREDENTIAL": self.credential}
        command = [Path(sys.executable).with_name("handoff"), *arguments]
        quietly = partial(subprocess.run, cwd=self.folder / "work", env=env, check=True, stdout=subprocess.DEVNULL)
        return cost_of(partial(quietly, command))

    def ids(self):
        with closing(Store.for_reading(self.folder / "work/.handoff/ledger.db")) as store:
            return {event_id for (event_id,) in store.db.execute("SELECT id FROM events")}


def found(folder, url):
    """Start a ledger on the remote. Returns a credential for it."""
    os.environ.pop("HANDOFF_CREDENTIAL", None)
    (folder / "work").mkdir(parents=True)
    with Workspace.init(folder / "work", agent="operator", home=folder / "home") as work:
        credential, _ = work.issue_credential("The fleet")
        work.add_remote("origin", url)
        assert work.sync().complete
    return credential


def write_and_send(copy, number, count):
    source = random.Random(number)
    with copy.open(AGENTS[number % len(AGENTS)]) as work:
        with work.batch():
            for step in range(count):
                (work.note if step % 2 else work.claim)(sentence(source))
        synced = work.sync(send_only=True)
        assert synced.complete and synced.sent >= count, synced.text


def run_fleet(folder, url, events, given):
    """Returns a copy that has joined and holds every event, and the cost of that join."""
    credential = found(folder / "founder", url)
    copies = [Copy(folder / f"copy-{number}", credential) for number in range(given.copies)]
    count = -(-events // (len(copies) * SYNCS_EACH))

    def work():
        with ProcessPoolExecutor(given.jobs) as pool:
            list(pool.map(Copy.join, copies, [url] * len(copies)))
            for _ in range(SYNCS_EACH):
                list(pool.map(write_and_send, copies, range(len(copies)), [count] * len(copies)))

    cost = cost_of(work)
    written = set().union(*(copy.ids() for copy in copies))
    assert len(written) >= events
    print(f"{len(copies)} copies wrote and sent {len(written):,} events: {cost}.", flush=True)
    newcomer = Copy(folder / "newcomer", credential)
    joining = newcomer.run("join", url)
    for copy in copies[: given.readers]:
        print(f"A writer took the others' events: {copy.run('sync')}.", flush=True)
    for copy in (newcomer, *copies[: given.readers]):
        assert copy.ids() == written, f"{copy.folder.name} lacks {len(written - copy.ids()):,} events"
    print(f"None lost: a newcomer and {given.readers} of the writers hold exactly those events.", flush=True)
    return newcomer, joining


def send_ten(copy, *, as_command):
    with copy.open() as work:
        with work.batch():
            for step in range(10):
                work.claim(f"Step {step} was done at {time.time_ns()}")
        cost = copy.run("sync") if as_command else cost_of(work.sync)
        assert work.remotes()[0]["waiting"] == 0
    return cost


def many_events(folder, server, given):
    small, _ = run_fleet(folder / "small", server.new_database(), given.small, given)
    large, joining = run_fleet(folder / "large", server.new_database(), given.events, given)
    verifying = large.run("verify", "--offline")
    heading()
    compare("`join`, against `verify`", joining, verifying, most=3)
    for way, as_command in (("`sync`", True), ("`Workspace.sync`", False)):
        measure = f"{way} of ten events, at {given.events:,} against {given.small:,}"
        compare_in_turn(measure, partial(send_ten, as_command=as_command), (large, small), given.rounds)


def forget_keys(work):
    shutil.rmtree(work.home.keys_folder(work.layout.ledger_id))


def run_sessions(folder, url, sessions, *, throwaway):
    """Returns a copy that joined after them all, and the cost of that join.

    A throwaway machine has new keys, and so a new chain. It inherits the database, which a real one would pull.
    """
    relay, source = Copy(folder / "relay", found(folder / "founder", url)), random.Random(0)
    relay.join(url)
    for number in range(sessions):
        with relay.open(session=f"s{number}") as work:
            work.claim(sentence(source))
            if throwaway:
                forget_keys(work)
    relay.run("sync")
    last = Copy(folder / "last", relay.credential)
    joining = last.run("join", url)
    with closing(Store.for_reading(last.folder / "work/.handoff/ledger.db")) as store:
        assert store.value("SELECT count(*) FROM events WHERE type = 'chain'") == (sessions if throwaway else 1)
    return last, joining


def many_machines(folder, server, given):
    many, joining = run_sessions(folder / "many", server.new_database(), given.machines, throwaway=True)
    one, joining_one = run_sessions(folder / "one", server.new_database(), given.machines, throwaway=False)
    print(f"`join` after {given.machines:,} machines: {joining}. After one: {joining_one}.")

    def call(copy, action):
        with copy.open() as work:
            action(work)

    def as_new_machine(copy):
        call(copy, forget_keys)
        return copy.run("claim", f"New at {time.time_ns()}", "--as", "claude")

    jobs = {
        "`claim`": lambda copy: copy.run("claim", f"Seen at {time.time_ns()}", "--as", "claude"),
        "`resume`": lambda copy: copy.run("resume", "--as", "claude"),
        "`Workspace.claim`": lambda copy: cost_of(partial(call, copy, lambda w: w.claim(f"At {time.time_ns()}"))),
        "`Workspace.resume`": lambda copy: cost_of(partial(call, copy, Workspace.resume)),
        "A new machine's first `claim`": as_new_machine,
    }
    heading()
    for name, job in jobs.items():
        compare_in_turn(f"{name}, after {given.machines:,} machines against one", job, (many, one), given.rounds)
    print(f"\n`sync` of ten events: {send_ten(many, as_command=True)}. After one: {send_ten(one, as_command=True)}.")


def heading():
    print("\n| Measure | CPU (wall) | Baseline | Ratio | Target | Met in CPU time |\n|---|---|---|---|---|---|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for flag, default, meaning in [
        ("copies", 50, "copies that write"),
        ("events", 100_000, "events that they write in all; 0 leaves that part out"),
        ("small", 1000, "events in the ledger that is the baseline"),
        ("readers", 1, "writers that afterwards take all the others' events"),
        ("machines", 1000, "throwaway machines; 0 leaves that part out"),
        ("jobs", 4, "copies at work at once"),
        ("rounds", 7, "timings for each median"),
    ]:
        parser.add_argument(f"--{flag}", type=int, default=default, help=f"{meaning} (default {default:,})")
    given = parser.parse_args()
    if not (programs := find_programs()):
        parser.error("PostgreSQL is not installed")
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="handoff-fleet-"))).resolve()
        server = PostgresServer(programs, durable=True)
        cleanup.callback(server.remove)
        print(f"Times are CPU (wall). {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.")
        if given.events:
            many_events(folder, server, given)
        if given.machines:
            many_machines(folder, server, given)
        print(f"\nLoad at the end: {os.getloadavg()[1]:.1f}.")


if __name__ == "__main__":
    main()
