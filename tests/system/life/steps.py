"""The steps of a life. Each is a line such as `move a/one a/two`, so a story can be replayed and cut down."""

import json
import random
import shutil
import string
from dataclasses import replace
from pathlib import Path

from tests.system.life.agent import Agent
from tests.system.life.model import Checkout, Fault, Folder, Model, Project, machine_of

MACHINES = ("a", "b")
PLACES = ("a/one", "a/two", "a/three", "a/four", "b/one", "b/two")
MOST_PROJECTS_IN_USE = 3
WEIGHTS = {
    "start": 5, "claim": 26, "verify": 8, "sync": 6, "share": 2, "push": 5, "pull": 3, "clean": 6,
    "clone": 8, "worktree": 4, "move": 5, "swap": 5, "copy": 5, "delete": 6,
    "lose-home": 1.5, "lock-home": 3, "unlock-home": 8,
}  # fmt: skip
# "advised" is a repository with no ledger, where an agent tries to write and does as it is told.
STARTS = (
    "init none",
    "init none",
    "init drive",
    "init drive",
    "setup none",
    "setup drive",
    "setup origin",
    "advised none",
)


class Impossible(Exception):
    """The step does not apply to the folders as they are. Nothing was done."""


def require(condition):
    if not condition:
        raise Impossible


class Life:
    def __init__(self, root):
        self.root = root
        self.model = Model(root)
        self.agent = Agent(self.model)
        self.folders = self.model.folders
        self.story = []
        for machine in MACHINES:
            (root / machine).mkdir()
            self.model.home(machine).mkdir()

    def propose(self, dice):
        """A random step. It favours the places of the last one, where a fault would show."""
        recent = [word for line in self.story[-1:] for word in line.split() if word in PLACES]
        verb = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
        place = dice.choice(recent if recent and dice.random() < 0.5 else PLACES)
        other = dice.choice(recent if recent and dice.random() < 0.5 else PLACES)
        if verb == "start":
            name = string.ascii_uppercase[len(self.model.projects) % 26] * (1 + len(self.model.projects) // 26)
            arguments = f"{place} {name} {dice.choice(STARTS)}"
        elif verb == "clone":
            arguments = f"{dice.choice([project.name for project in self.model.projects] or ['A'])} {place}"
        elif verb in ("move", "swap", "copy", "worktree"):
            arguments = f"{place} {other}"
        else:
            arguments = machine_of(place) if verb.endswith("-home") else place
        return f"{verb} {arguments}" + (
            f" ~{dice.randrange(100)}" if verb in ("start", "claim", "verify", "sync", "share") else ""
        )

    def take(self, line):
        """Take a step if it is possible, and check the model. The number after `~` seeds the choice of remedies."""
        step, _, seed = line.partition(" ~")
        verb, *arguments = step.split()
        self.agent.dice = random.Random(seed)
        self.model.now += 1
        self.story.append(line)
        self.agent.transcript.append(f"# {line}")
        try:
            getattr(self, verb.replace("-", "_"))(*arguments)
        except Impossible:
            self.story.pop()
            self.agent.transcript.pop()
            return
        self.model.counts[f"step: {verb}"] += 1
        self.model.check_ledgers(f"after {verb}")
        self.model.check_stores()

    def start(self, place, name, how, remote):
        in_use = {folder.checkout.project for folder in self.folders.values()}
        require(place not in self.folders and len(in_use) < MOST_PROJECTS_IN_USE)
        require(machine_of(place) not in self.model.read_only)
        project = Project(name, self.root / f"{name}.git", self.root / f"{name}-drive")
        self.model.projects.append(project)
        self.folders[place] = Folder(Checkout(project, self.model.now))
        (self.root / place).mkdir()
        (self.root / place / "README").write_text(f"Project {name}\n")
        for command in (f"init -q --bare {project.origin}", "init -q", f"remote add origin {project.origin}"):
            self.agent.git(place, command)
        if remote == "origin":
            self.agent.push(place)
        if how == "advised":
            self.claim(place)
        else:
            self.agent.pursue(place, f"{how}{' --share' if remote == 'origin' else ''} --as operator")
        if not project.ledger:
            raise Fault("dead end", f"no ledger could be started in a new repository ({how})")
        if remote == "drive":
            self.share(place)
        self.agent.push(place)

    def claim(self, place):
        require(place in self.folders)
        text = f"fact-{self.model.now}-of-{self.folders[place].checkout.project.name}"
        if self.agent.pursue(place, f"claim {text} --as {self.agent.dice.choice(['claude', 'claude', 'codex'])}"):
            self.model.check_no_silent_split(place)

    def verify(self, place):
        require(place in self.folders)
        return self.agent.pursue(place, "verify")

    def sync(self, place):
        require(place in self.folders and self.model.remotes(place))
        return self.agent.pursue(place, "sync")

    def share(self, place):
        require(place in self.folders and self.model.held(place).events and not self.model.remotes(place))
        if self.agent.pursue(place, f"remote add team {self.folders[place].checkout.project.drive}"):
            self.agent.pursue(place, "sync")

    def push(self, place):
        require(place in self.folders)
        self.agent.push(place)

    def pull(self, place):
        require(place in self.folders)
        self.agent.pull(place)

    def clean(self, place):
        require(place in self.folders)
        self.agent.git(place, "clean -xdfq")

    def clone(self, name, place):
        project = next((project for project in self.model.projects if project.name == name), None)
        require(project and place not in self.folders)
        self.agent.git(machine_of(place), f"clone -q {project.origin} {self.root / place}")
        self.folders[place] = Folder(Checkout(project, self.model.now))

    def worktree(self, place, new):
        require(place in self.folders and new not in self.folders and machine_of(place) == machine_of(new))
        self.agent.git(place, f"worktree add -q -f -b branch-{self.model.now} {self.root / new}")
        self.folders[new] = Folder(self.folders[place].checkout, is_worktree=True)

    def copy(self, place, new):
        require(place in self.folders and new not in self.folders and not self.folders[place].is_worktree)
        shutil.copytree(self.root / place, self.root / new, symlinks=True)
        self.agent.note("", f"cp -a {place} {new}")
        old = self.folders[place].checkout
        self.folders[new] = Folder(replace(old, born=self.model.now, owed=set(old.owed), traced=set(), known_to=None))

    def move(self, place, new):
        require(place in self.folders and new not in self.folders)
        self._rename({place: new})

    def swap(self, place, other):
        require(place != other and place in self.folders and other in self.folders)
        self._rename({place: other, other: place})

    def _rename(self, moves):
        for old, new in moves.items():
            require(machine_of(old) == machine_of(new) or len(self.model.places(self.folders[old].checkout)) == 1)
        moving = {old: self.folders.pop(old) for old in moves}
        for old in moves:
            (self.root / old).rename(self.root / f"{old}.moving")
        for old, new in moves.items():
            aside = self.root / f"{old}.moving"
            if machine_of(old) == machine_of(new):
                aside.rename(self.root / new)
            else:  # another disk, so the files are new ones
                shutil.copytree(aside, self.root / new, symlinks=True)
                shutil.rmtree(aside)
                moving[old].checkout.known_to = None
            self.folders[new] = moving[old]
            self.agent.note("", f"mv {old} {new}")
        for folder in moving.values():
            self._relink_worktrees(folder.checkout)

    def _relink_worktrees(self, checkout):
        """Do what `git worktree repair` does. Run in a copied repository, git would take the original's worktrees."""
        main, *worktrees = (self.root / place for place in self.model.places(checkout))
        for link in (worktree / ".git" for worktree in worktrees):
            records = main / ".git/worktrees" / Path(link.read_text().strip()).name
            link.write_text(f"gitdir: {records}\n")
            (records / "gitdir").write_text(f"{link}\n")

    def delete(self, place):
        require(place in self.folders)
        folder = self.folders[place]
        for gone in [place] if folder.is_worktree else self.model.places(folder.checkout):
            shutil.rmtree(self.root / gone)
            del self.folders[gone]
            self.agent.note("", f"rm -rf {gone}")

    def lose_home(self, machine):
        require(machine not in self.model.read_only and any(self.model.home(machine).iterdir()))
        shutil.rmtree(self.model.home(machine))
        self.model.home(machine).mkdir()
        self.agent.note(machine, "rm -rf $HOME/*")
        for folder in self.folders.values():
            if folder.checkout.known_to == machine:
                folder.checkout.known_to = None

    def lock_home(self, machine):
        require(machine not in self.model.read_only and self.model.main_places(machine=machine))
        self.agent.set_writable(machine, False)

    def unlock_home(self, machine):
        require(machine in self.model.read_only)
        self.agent.set_writable(machine, True)

    def end(self):
        """Every checkout is put in order, and those that share a remote come to hold the same claims."""
        for machine in sorted(self.model.read_only):
            self.agent.set_writable(machine, True)
        working = [place for place in sorted(self.folders) if self.verify(place)]
        for project in self.model.projects:
            places = [place for place in self.model.main_places(project) if place in working]
            for remote in ("team", "origin"):
                self._converge([place for place in places if remote in self.model.remotes(place)])
            for place in places:
                result = self.agent.handoff(place, "log --json")
                lists = [line for line in result.text.splitlines() if line.startswith("[")]
                self.model.check_log(place, json.loads(lists[0]) if lists else [])

    def _converge(self, places):
        if len(places) > 1:
            everything = frozenset().union(*(self.model.held(place).claims for place in places))
            for place in places + places[:-1]:
                self.sync(place)
            if behind := [place for place in places if everything - self.model.held(place).claims]:
                raise Fault("split", "copies that share a remote differ after syncing", behind)
            self.model.counts["copies brought together by syncing"] += len(places)
