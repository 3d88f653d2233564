"""`resume` in a large repository with many branches, beside another version of the product."""

import os
import subprocess
import sys
import time
from itertools import count

from handoff_ledger import Workspace
from tests.bench.speed.ledgers import AGENTS
from tests.bench.speed.timing import BIN, heading, medians, process, row

_WHO = {f"GIT_{role}_{name}": "bench" for role in ("AUTHOR", "COMMITTER") for name in ("NAME", "EMAIL")}
_HISTORY = 1200


def git(root, *arguments, feed=None):
    command = ["git", "-c", "gc.auto=0", *arguments]
    subprocess.run(command, cwd=root, input=feed, env=os.environ | _WHO, check=True, capture_output=True)


def path(number):
    return f"src/part{number % 250}/file{number}.py"


def build(root, files, branches):
    """Each branch has a commit, a pin, a run and a handoff. A third are merged: half of those squashed and deleted."""
    root.mkdir()
    git(root, "init", "-b", "main")

    def commit(numbers, text):
        changes = "".join(f"M 644 inline {path(number)}\ndata <<.\nVALUE = {text}\n.\n" for number in numbers)
        return f"commit refs/heads/main\ncommitter bench <bench> 1700000000 +0000\ndata <<.\nSet {text}\n.\n{changes}"

    older = (commit([files - 1 - step], step) for step in range(min(_HISTORY, files // 2)))
    git(root, "fast-import", feed="".join([commit(range(files), "None"), *older]).encode())
    git(root, "reset", "--hard")
    # A worktree with only the files that the branches change keeps the building quick.
    side = root.with_name(f"{root.name}-side")
    with Workspace.init(root, agent="claude") as work:
        git(root, "worktree", "add", "--no-checkout", "--detach", side)
        git(side, "sparse-checkout", "set", "--sparse-index", "topics")
        git(side, "checkout")
        (side / "topics").mkdir(exist_ok=True)
        for number in range(branches):
            name, file = f"topic-{number}", f"topics/{number}.py"
            git(side, "checkout", "-b", name, "main")
            (side / "topics").mkdir(exist_ok=True)
            (side / file).write_text(f"TOPIC = {number}\n")
            git(side, "add", file)
            git(side, "commit", "-m", f"Add topic {number}")
            with Workspace.open(side, agent=AGENTS[number % len(AGENTS)], session=name) as there:
                there.claim(f"Topic {number} is set", file=file, run="true")
                there.seam(goal=f"Topic {number}", stopped="It is set", next=f"Test {file}", to="anyone")
            git(side, "checkout", "--detach")
            if number % 6 == 0:
                git(root, "merge", "--no-ff", name)
            elif number % 6 == 3:
                git(root, "merge", "--squash", name)
                git(root, "commit", "-m", f"Topic {number}")
                git(root, "branch", "-D", name)
        work.seam(goal="Release", stopped="The tests pass", next="Run `git tag v1`")


def children_time():
    if sys.platform == "win32":  # which does not add up the time of ended processes
        return time.perf_counter()
    import resource

    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cpu_time(job, before=None):
    """A job that gives the processor time of another's processes, git's included."""

    def run():
        job()  # untimed, since each version may first have to rebuild the other's caches
        if before:
            before()
        start = children_time()
        job()
        return children_time() - start

    return run


def against_release(scratch, files, branches, release, rounds):
    root, numbers = scratch / "branches", count()
    build(root, files, branches)

    def commit():
        (root / path(0)).write_text(f"VALUE = {next(numbers)}\n")
        git(root, "commit", "-m", "Change a value", path(0))

    heading(f"Processor time, with {files:,} files and {branches} branches")
    for label, before in (("`resume`", None), ("`resume`, just after a commit", commit)):
        jobs = {
            folder: cpu_time(process(folder / "handoff", "resume", "--as", "gemini", cwd=root), before)
            for folder in (BIN, release)
        }
        taken = medians(jobs, rounds)
        row(label, taken[BIN], "the release", taken[release])
