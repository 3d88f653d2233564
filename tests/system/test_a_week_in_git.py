"""A team's week, with real git and the real command. Nothing that the product does may ever show in `git status`."""

import json
import shutil
import subprocess
from contextlib import suppress
from itertools import count, cycle

import psutil
import pytest

pytestmark = pytest.mark.slow


class Checkout:
    """A working folder, on the machine whose home folder is `home`."""

    def __init__(self, week, folder, home):
        self.week, self.folder, self.home = week, folder, home

    def git(self, *arguments):
        identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.invalid"]
        done = subprocess.run(["git", *identity, *map(str, arguments)], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0 and "CONFLICT" not in done.stdout, done.stdout + done.stderr
        return done.stdout

    def run(self, *arguments, **options):
        variables = {"HOME": str(self.home), "USERPROFILE": str(self.home), "HANDOFF_HOME": str(self.home / "keys")}
        done = self.week.handoff(*arguments, cwd=self.folder, env=variables, **options)
        assert "init --new" not in done.stdout + done.stderr
        return done

    def handoff(self, *arguments, **options):
        done = self.run(*arguments, **options)
        self.week.wait_for_syncs()
        for checkout in self.week.checkouts:
            assert checkout.git("status", "--porcelain") == "", (arguments, checkout.folder)
        return done

    def hook(self, agent, event, session, **payload):
        stdin = json.dumps({"session_id": session, "cwd": str(self.folder), **payload})
        answer = json.loads(self.handoff("hook", agent, event, stdin=stdin).stdout or "{}")
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def commit(self, name):
        (self.folder / name).write_text(f"# {name}\n")
        self.git("add", "--all")
        self.git("commit", "-m", f"Write {name}")

    def add_worktree(self, branch):
        self.git("worktree", "add", "-b", branch, self.folder.with_name(branch))
        return self.week.add(self.folder.with_name(branch), self.home)

    def handshake(self):
        return (self.folder / "HANDSHAKE.md").read_text()


class Week:
    def __init__(self, folder, handoff):
        self.folder, self.handoff = folder, handoff
        self.checkouts = []
        self.agents = cycle(["claude", "codex", "gemini"])
        self.numbers = count(1)
        self.steps = {}
        """Each branch's newest next step."""

    def add(self, folder, home):
        self.checkouts.append(Checkout(self, folder, home))
        return self.checkouts[-1]

    def clone(self, name):
        (home := self.folder / f"{name}-home").mkdir()
        Checkout(self, self.folder, home).git("clone", "origin.git", name)
        return self.add(self.folder / name, home)

    def session(self, checkout):
        """One agent's conversation: it gets its branch's next step, commits and hands off. Returns what it read."""
        agent, number = next(self.agents), next(self.numbers)
        branch, session = checkout.git("branch", "--show-current").strip(), f"session-{number}"
        told = checkout.hook(agent, "start", session, source="startup")
        if branch in self.steps:
            assert self.steps[branch] in next_step(told), told
        assert not any(step in next_step(told) for other, step in self.steps.items() if other != branch), told
        checkout.commit(name := f"part{number}.py")
        edit = {"tool_name": "Write", "tool_input": {"file_path": str(checkout.folder / name)}}
        checkout.hook(agent, "post-edit", session, **edit)
        acting = ("--as", agent, "--session", session)
        checkout.handoff("claim", f"Part {number} is written", "--file", name, *acting)
        self.steps[branch] = step = f"Review part {number} of {branch}."
        checkout.handoff("seam", "--goal", f"Build {branch}", "--stopped", "Half done", "--next", step, *acting)
        checkout.hook(agent, "end", session, reason="other")
        checkout.handoff("verify")
        return told

    def wait_for_syncs(self):
        """The hooks leave a sync running, which must not dirty a worktree either."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if any(argument.startswith(str(self.folder)) for argument in process.cmdline()):
                    wait_until_ended(process)


def wait_until_ended(process):
    for _ in range(1200):
        # In a container with no init process, an orphan stays a zombie.
        if psutil.wait_procs([process], 0.05)[0] or process.status() == psutil.STATUS_ZOMBIE:
            return
    raise AssertionError(f"{process.cmdline()} did not end")


def next_step(told):
    return next((part for part in told.split("\n\n") if part.startswith("Next step")), "")


def test_a_week_with_three_agents_two_worktrees_a_teammate_and_a_container(tmp_path, handoff):
    week = Week(tmp_path.resolve(), handoff)
    Checkout(week, week.folder, None).git("init", "--bare", "--initial-branch=main", "origin.git")
    main = week.clone("shop")
    main.git("switch", "--force-create", "main")
    main.commit("basket.py")
    main.git("branch", "before-the-ledger")
    main.run("setup", "claude", "codex", "gemini", "--share")
    main.git("add", "--all")
    main.git("commit", "-m", "Set up Handoff Ledger")
    main.git("push", "--set-upstream", "origin", "main")
    assert not [path for path in main.git("ls-files").split() if "HANDSHAKE" in path or "/handoffs/" in path]

    # Two features, side by side, while main moves on.
    refunds, logo = main.add_worktree("refunds"), main.add_worktree("logo")
    for checkout in (refunds, logo, refunds, logo, main, refunds, logo, main):
        week.session(checkout)
    assert main.handshake() == refunds.handshake() == logo.handshake()
    assert "Part 8 is written" in logo.handshake()

    refunds.git("rebase", "main")
    week.session(refunds)
    logo.commit("by_hand.py")
    told = week.session(logo)
    assert "1 commit since this handoff" in told and "Write by_hand.py" in told

    # A hotfix on a branch from before the ledger.
    main.git("switch", "before-the-ledger")
    main.commit("hotfix.py")
    main.handoff("claim", "The hotfix is in", "--as", "claude")
    main.handoff("verify")
    assert main.git("ls-files").split() == ["basket.py", "hotfix.py"]
    main.git("switch", "main")

    # One pull request is squashed, and holds nothing but source.
    assert all(path.endswith(".py") for path in main.git("diff", "--name-only", "main...refunds").split())
    main.git("merge", "--squash", "refunds")
    main.git("commit", "-m", "Add refunds")
    main.git("push")
    week.session(main)
    week.session(logo)

    # A teammate types nothing but `git clone`. Their writes wait for the operator, and they see them meanwhile.
    logo.git("push", "origin", "logo")
    teammate = week.clone("teammate")
    teammate.git("switch", "logo")
    week.session(teammate)
    assert "waiting" in week.session(teammate)
    teammate.git("push")
    main.handoff("sync")
    (machine,) = json.loads(main.handoff("key", "list", "--json").stdout)["waiting"]
    main.handoff("key", "admit", machine["id"], "--as", "operator")
    logo.git("pull", "origin", "logo")
    week.session(logo)

    # A container keeps its project folder, and loses its home folder between sessions.
    container = week.clone("container")
    container.git("switch", "--create", "search")
    del week.steps["refunds"], week.steps["main"]  # a new branch may carry on from what was merged into it
    for _ in range(3):
        week.session(container)
        shutil.rmtree(container.home)
        container.home.mkdir()

    main.git("merge", "--no-edit", "logo")
    del week.steps["logo"]
    week.session(main)
    week.session(main)
    assert next(week.numbers) == 21

    for checkout in (main, refunds, logo):
        whole = checkout.handshake()
        (checkout.folder / "HANDSHAKE.md").write_text("# Handshake\n\nEverything is done.\n")
        assert "HANDSHAKE.md was" in checkout.handoff("verify", exits=4).stdout
        assert "on record" in checkout.handoff("render").stdout
        assert "Everything is done" not in checkout.handshake() and checkout.handshake()[:200] == whole[:200]
        checkout.handoff("verify")
    assert "HANDSHAKE.md" in main.git("-C", "../origin.git", "ls-tree", "--name-only", "handoff-documents")
    assert main.git("-C", "../origin.git", "rev-list", "--count", "handoff-documents") == "1\n"
