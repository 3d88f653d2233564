"""Events a second: appending, verifying and rebuilding, each beside the nearest thing that does less."""

import os
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from handoff_ledger import Workspace
from ledger.disk import locked
from ledger.store.database import Store
from ledger.writing.writer import Writer
from projections import replay
from tests.bench.speed.commands import CLAIM
from tests.bench.speed.ledgers import size_of
from tests.bench.speed.timing import heading, medians, row

NOTE = b"x" * 420  # as long as an event's signed text


class Board(Aggregate):
    def __init__(self):
        self.claims = []

    @event("Claimed")
    def claim(self, text):
        self.claims.append(text)


def each(count, job):
    """A job that gives the time for one of the `count` things that `job` does."""

    def run():
        start = time.perf_counter()
        job()
        return (time.perf_counter() - start) / count

    return run


def repeated(count, job):
    return each(count, lambda: [job() for _ in range(count)])


def _application(file):
    return Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(file)})


def appending(scratch, count, rounds):
    application, board, key = _application(scratch / "appending.db"), Board(), Ed25519PrivateKey.generate()
    Workspace.init(scratch / "bare").close()
    with (
        Workspace.open(scratch / "bare") as bare,
        closing(Store.for_writing(bare.layout.database)) as store,
        Workspace.init(scratch / "batched", agent="claude") as work,
    ):
        writer = Writer(store, bare.home)

        def append():
            with locked(bare.layout.lock):
                writer.begin()
                writer.append("claude", "claim", {"text": CLAIM}, {})
                writer.commit()

        def save():
            board.claim(CLAIM)
            application.save(board)

        def batch():
            with work.batch():
                for _ in range(10 * count):
                    work.claim(CLAIM)

        jobs = {"append": repeated(count, append), "save": repeated(count, save)}
        taken = medians(
            {**jobs, "batch": each(10 * count, batch), "sign": repeated(count, lambda: key.sign(NOTE))}, rounds
        )
    application.close()
    heading("Appending")
    row("A durable, signed append", taken["append"], "eventsourcing", taken["save"], least=0.7, unit="/s")
    row("A batch through the API", taken["batch"], "bare signing", taken["sign"], least=0.2, unit="/s")


def checking(root, scratch, count, rounds):
    application, board = _application(scratch / "replaying.db"), Board()
    for _ in range(count):
        board.claim(CLAIM)
    application.save(board)
    with Workspace.open(root) as work:
        events = size_of(work)

        def verify(**options):
            if not (verdict := work.verify(**options)).intact:
                raise RuntimeError(verdict.text)

        def rebuild():
            with closing(Store.for_reading(work.layout.database)) as store, closing(sqlite3.connect("")) as caches:
                replay.rebuild(store, caches)

        jobs = {
            "bare": _signature_checks(count),
            "verify": each(events, verify),
            "replay": each(count, lambda: application.repository.get(board.id)),
            "quick": each(events, lambda: verify(quick=True)),
            "rebuild": each(events, rebuild),
        }
        if shutil.which("ssh-keygen"):
            jobs["git"] = _signed_commits(scratch / "signed", max(2, count // 200))
        taken = medians(jobs, rounds)
    application.close()
    heading(f"Checking, on {events:,} events")
    row("`verify`, an event", taken["verify"], "bare checks on all cores", taken["bare"], most=1.5, unit="µs")
    if "git" in taken:
        row("`verify`", taken["verify"], "`git log --show-signature`", taken["git"], least=100, unit="/s")
    row("`verify --quick`", taken["quick"], "eventsourcing's replay", taken["replay"], least=1, unit="/s")
    row("Rebuilding the projections", taken["rebuild"], "eventsourcing's replay", taken["replay"], least=1, unit="/s")


def _signature_checks(count):
    key, cores = Ed25519PrivateKey.generate(), os.cpu_count()
    public, signature = key.public_key(), key.sign(NOTE)

    def check():
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(lambda _: [public.verify(signature, NOTE) for _ in range(count // cores)], range(cores)))

    return each(count // cores * cores, check)


def _signed_commits(folder, count):
    folder.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    (folder / "signers").write_text(f"bench@example.invalid {(folder / 'key.pub').read_text()}")
    settings = {"user.name": "bench", "user.email": "bench@example.invalid", "user.signingkey": folder / "key"}
    settings |= {"gpg.format": "ssh", "gpg.ssh.allowedSignersFile": folder / "signers"}
    git = ["git", *(part for name, value in settings.items() for part in ("-c", f"{name}={value}"))]

    def run(*arguments):
        return subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True).stdout

    run("init")
    for _ in range(count):
        run("commit", "-S", "--allow-empty", "-m", CLAIM)
    if run("log", "--show-signature").count(b'Good "git" signature') != count:
        raise RuntimeError("git did not check its signatures")
    return each(count, lambda: run("log", "--show-signature"))
