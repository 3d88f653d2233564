"""Runs commands in a life's folders, and follows the remedies that they print until the work is done."""

import os
import random
import shlex

from tests.system.life import commands, messages
from tests.system.life.model import Fault, machine_of

MOST_COMMANDS = 20
MAKE_WRITABLE = "make the home writable"
GIT_CONFIG = """
[user]
name = Tester
email = tester@example.invalid
[init]
defaultBranch = main
[maintenance]
auto = false
[receive]
autogc = false
"""


class Agent:
    def __init__(self, model):
        self.model = model
        self.dice = random.Random(0)
        self.transcript = []
        (model.root / "gitconfig").write_text(GIT_CONFIG)

    def environment(self, machine):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.model.home(machine)),
            "HANDOFF_HOME": str(self.model.home(machine) / "handoff"),
            "GIT_CONFIG_GLOBAL": str(self.model.root / "gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def note(self, place, command, result=None):
        self.transcript.append(
            f"{place}$ {command}" + (f"  # exits {result.status}" if result and result.status else "")
        )
        self.transcript += [f"    {line}" for line in result.text.splitlines() if line] if result else []

    def git(self, place, command, may_fail=False):
        result = commands.git(shlex.split(command), self.model.root / place, self.environment(machine_of(place)))
        self.note(place, f"git {command}", result if result.status else None)
        assert may_fail or result.status == 0, f"git {command}: {result.text}"
        return result.status == 0

    def commit(self, place):
        self.git(place, "add -A")
        self.git(place, "commit -q --allow-empty -m work")

    def pull(self, place):
        self.commit(place)
        if not self.git(place, "pull -q --no-rebase --no-edit origin main", may_fail=True):
            self.git(place, "merge --abort", may_fail=True)

    def push(self, place):
        self.commit(place)
        return self.git(place, "push -q origin HEAD:main", may_fail=True)

    def set_writable(self, machine, is_writable):
        home = self.model.home(machine)
        for path in (home, *home.rglob("*")):
            mode = path.stat().st_mode
            path.chmod(mode | 0o200 if is_writable else mode & ~0o222)
        (self.model.read_only.discard if is_writable else self.model.read_only.add)(machine)
        self.note(machine, f"chmod -R {'u+w' if is_writable else 'a-w'} $HOME")

    def handoff(self, place, command):
        before = self.model.before_command(place)
        result = commands.handoff(shlex.split(command), self.model.root / place, self.environment(machine_of(place)))
        self.note(place, f"handoff {command}", result._replace(text="") if "--json" in command else result)
        self.model.counts["commands"] += 1
        self.model.after_command(place, command, result, *before)
        return result

    def pursue(self, place, goal):
        """Run a command, follow remedies, and run it again. Returns whether it worked in the end.

        Advice after a command that worked is taken now and then, and always while a claim is missing.
        """
        is_keen, tried, is_done = self.dice.random() < 0.4, set(), False
        command, result = goal, self.handoff(place, goal)
        for _ in range(MOST_COMMANDS):
            # 5 is the verdict that nothing is wrong, as far as a machine with no anchor can tell.
            has_worked = result.status == 0 or (command, result.status) == ("verify", 5)
            is_done = has_worked if command == goal else is_done
            offers = self._offers(place, result) if not has_worked or is_keen or self.model.missing(place) else []
            situation = (messages.gist(result.text), self.model.held(place).events, frozenset(self.model.read_only))
            if fresh := [offer for offer in offers if (offer, situation) not in tried]:
                command = self.dice.choice(fresh)
                tried.add((command, situation))
                result = self._follow(place, command) or commands.Result(0, "")
            elif is_done:
                if goal == "verify":
                    self.model.check_nothing_is_lost(place)
                elif self.model.missing(place):
                    self.pursue(place, "verify")  # the product's last chance to speak of the loss
                return True
            elif command != goal:
                command, result = goal, self.handoff(place, goal)
            else:
                self._require_fair_end(place, goal, result, offers)
                return False
        raise Fault("endless remedies", f"{goal.split()[0]}: {messages.gist(result.text)}")

    def _require_fair_end(self, place, goal, result, offers):
        """A command may stay refused only if it asks for a person, and this machine has nothing to go on."""
        how = f"{goal.split()[0]}: {messages.gist(result.text)}"
        asks_for_a_person = messages.NEEDS_A_PERSON.search(result.text)
        has_events = self.model.held(place).events or self.model.spared(place)
        if not has_events and (asks_for_a_person or self._was_sent_to_a_person()):
            self.model.counts["ends that need a person"] += 1
        else:
            raise Fault("endless remedies" if offers else "dead end", how)

    def _was_sent_to_a_person(self):
        this_step = "\n".join(self.transcript).rpartition("\n# ")[2]
        return messages.NEEDS_A_PERSON.search(this_step)

    def _offers(self, place, result):
        # The operator knows which project this is, and keeps no other's ledger.
        own = f"--keep {self.model.folders[place].checkout.project.ledger}"
        offers = [offer for offer in messages.remedies(result) if "--keep" not in offer or own in offer]
        if result.status and machine_of(place) in self.model.read_only and messages.MAKE_WRITABLE.search(result.text):
            offers.append(MAKE_WRITABLE)
        return offers

    def _follow(self, place, remedy):
        """Carry out a remedy. Returns what it printed here, if it was a command to run here."""
        result, steps = None, len(self.transcript)
        if remedy == MAKE_WRITABLE:
            self.set_writable(machine_of(place), True)
        elif remedy.startswith("key admit"):
            self._ask_for_admission(place, remedy)
        elif remedy == "setup --share":
            self._ask_for_sharing(place)
        else:
            result = self.handoff(place, remedy)
        if len(self.transcript) > steps:
            self.model.counts[f"remedy: {messages.gist(remedy)}"] += 1
        return result

    def _operators_place(self, place):
        """A checkout with events on a machine that has the operator's key, this one if possible."""
        project = self.model.folders[place].checkout.project
        for other in (place, *self.model.main_places(project)):
            keys = self.model.home(machine_of(other)).glob(f"handoff/ledgers/{project.ledger}*/keys/operator.key")
            if any(keys) and self.model.held(other).events:
                return other
        return None

    def _ask_for_admission(self, place, remedy):
        if (there := self._operators_place(place)) == place:
            self.handoff(place, remedy)
        elif there and self.model.remotes(place) and self.model.remotes(there):
            for where, command in ((place, "sync"), (there, "sync"), (there, remedy), (there, "sync"), (place, "sync")):
                if self.handoff(where, command).status:
                    break

    def _ask_for_sharing(self, place):
        if there := self._operators_place(place):
            self.pull(there)
            if self.handoff(there, "setup --share --as operator").status == 0 and self.push(there):
                self.pull(place)
