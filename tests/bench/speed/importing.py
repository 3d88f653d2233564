"""Importing transcripts, beside parsing their lines and beside agsearch, which indexes them for search."""

import os
import random
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson

import handoff_ledger
from handoff_ledger import Workspace
from handoff_ledger.transcripts.formats import open_transcripts
from tests.bench.speed.timing import BIN, heading, medians, row, time_and_memory
from tests.workspace.capture.written import Written

# Where agsearch looks for the files of the two hosts that write most of them.
PLACES = {"claude": ".claude/projects/project/{}.jsonl", "codex": ".codex/sessions/rollout-{}.jsonl"}


def against_parsing(scratch, megabytes, given, rounds):
    """Time the files in the folder `given`, or else made-up sessions of that many megabytes in all."""
    user = scratch / "user"
    if given:
        files = [copy for file in sorted(given.iterdir()) if (copy := _copy_to_host(file, user))]
    else:
        files = [user / PLACES["claude"].format(number) for number in range(int(megabytes) + 1)]
        for file in files:
            make_up(file, megabytes / len(files))

    def parse():
        for file in files:
            with file.open("rb", buffering=1 << 16) as lines:
                for line in lines:
                    with suppress(ValueError):
                        orjson.loads(line)

    def in_process():
        with Workspace.open(_new_project(scratch), agent="claude") as work:
            return _cpu(lambda: work.import_files(files))

    def command():
        root = _new_project(scratch)
        return _cpu(lambda: _run("handoff", "import", "--as", "claude", *files, cwd=root))

    def agsearch(*arguments):
        return lambda: _cpu(lambda: _run(*arguments, cwd=user, env={"HOME": str(user), "USERPROFILE": str(user)}))

    # agsearch's command always searches after indexing, so indexing alone is timed through its function.
    index = agsearch("python", "-c", "import agsearch; assert agsearch.build_index(force=True)")
    search = agsearch("agsearch", "--reindex", "-n", "the")
    taken = medians(
        {"parse": lambda: _cpu(parse), "api": in_process, "command": command, "index": index, "search": search}, rounds
    )
    size = sum(file.stat().st_size for file in files) / 1e6
    heading(f"Importing {len(files)} {'given' if given else 'made-up'} transcripts of {size:.1f} MB, in processor time")
    row("`import_files`", taken["api"], "orjson on each line", max(taken["parse"], 1e-6))
    row("`handoff import`, start included", taken["command"], "orjson on each line", max(taken["parse"], 1e-6))
    row("`handoff import`, start included", taken["command"], "agsearch's indexing", taken["index"])
    row("`handoff import`, start included", taken["command"], "the same and one search", taken["search"])


def memory(scratch, megabytes):
    make_up(file := scratch / "long.jsonl", megabytes)
    seconds, peak = time_and_memory("handoff", "import", "--as", "claude", file, cwd=_new_project(scratch))
    print(f"\nOne transcript of {file.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s, and {peak:.0f} MB at the peak.")
    file.unlink()


def make_up(path, megabytes):
    """Write a session that reads, greps, rewrites and tests this package's own source."""
    chance, session = random.Random(path.stem), Written("/work/project", path.stem, path)
    sources = {file.name: file.read_text("utf-8") for file in sorted(Path(handoff_ledger.__file__).parent.glob("*.py"))}
    while not path.exists() or path.stat().st_size < megabytes * 1e6:
        session.prompt(f"Find out why the cache is slow on call {session.count}, and put it right")
        for name, text in chance.sample(sorted(sources.items()), 4):
            session.call("Read", {"file_path": name}, text, {"type": "text", "file": {"content": text}})
        session.run(f"grep -n -A20 cache {name} | head -40", text[:1000]).write(name, text)
        session.run("pytest -q", "..F.\n1 failed, 3 passed in 0.31s", 1).run("git status --short", f" M {name}")
        session.say("The cache was rebuilt on each call. It is now kept, but one test still fails.")


def _copy_to_host(file, user):
    transcripts = open_transcripts(file)
    if not transcripts or transcripts[0].host not in PLACES:
        return None
    (copy := user / PLACES[transcripts[0].host].format(file.stem)).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(file, copy)


def _new_project(scratch):
    root = tempfile.mkdtemp(dir=scratch)
    subprocess.run(["git", "init", "-q", root], check=True)
    Workspace.init(root).close()
    return root


def _run(program, *arguments, cwd, env=None):
    subprocess.run([BIN / program, *arguments], cwd=cwd, env=env, check=True, capture_output=True)


def _cpu(job):
    """The processor time of a job, with that of the programs that it starts."""

    def used():
        return time.process_time() + sum(os.times()[2:4])

    start = used()
    job()
    return used() - start
