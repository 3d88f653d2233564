"""What must be true, known only from the steps that were taken, the messages that were printed and the disk."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tests.system.life import disk, messages

READS = ("verify", "log", "status")


class Fault(Exception):
    """A broken promise. Faults of one `kind` are reported together."""

    def __init__(self, promise, how, detail=""):
        super().__init__(f"{promise}: {how}\n{detail}".strip())
        self.kind = f"{promise}: {how}"


@dataclass(eq=False)
class Project:
    name: str
    origin: Path
    drive: Path
    ledger: str | None = None
    """The first digits of its id, as the command that started it printed them."""


@dataclass(eq=False)
class Checkout:
    """A git repository with its worktrees, which share one database."""

    project: Project
    born: int
    owed: set = field(default_factory=set)
    """The claims that it has acknowledged or held, less those whose loss was excused."""
    traced: set = field(default_factory=set)
    """The missing claims of which the product has had a copy or a trace in view."""
    known_to: str | None = None
    """The machine whose home folder has seen it written to, and so can tell its arrival from a substitution."""
    warned_of_split: int = -1
    warned_of_waiting: bool = False


@dataclass(eq=False)
class Folder:
    checkout: Checkout
    is_worktree: bool = False


def machine_of(place):
    return place.partition("/")[0]


class Model:
    def __init__(self, root):
        self.root = root
        self.now = 0
        self.projects = []
        self.folders = {}
        """Each place that is in use, such as `a/one`, and what it holds."""
        self.written_in = {}
        """Each acknowledged claim's checkout."""
        self.events_seen = defaultdict(dict)
        """By machine and project: each event that a database there has held, and the first checkout to hold it."""
        self.given_up = defaultdict(set)
        """The claims whose loss a machine has reported."""
        self.read_only = set()
        """The machines whose home folder cannot be written."""
        self.counts = Counter()

    def home(self, machine):
        return self.root / f"home-{machine}"

    def places(self, checkout):
        """A checkout's places, the main one first."""
        own = (place for place, folder in self.folders.items() if folder.checkout is checkout)
        return sorted(own, key=lambda place: self.folders[place].is_worktree)

    def main_places(self, project=None, machine=None):
        return [
            place
            for place, folder in sorted(self.folders.items())
            if not folder.is_worktree
            and project in (None, folder.checkout.project)
            and machine in (None, machine_of(place))
        ]

    def main_folder(self, place):
        return self.root / self.places(self.folders[place].checkout)[0]

    def held(self, place):
        return disk.held(self.main_folder(place))

    def remotes(self, place):
        return disk.settings(self.main_folder(place)).get("remotes", {})

    def spared(self, place):
        """The project's claims in the home folder of the place's machine."""
        project, ledgers = self.folders[place].checkout.project, self.home(machine_of(place)) / "handoff/ledgers"
        return {text for folder in ledgers.glob(f"{project.ledger}*") for text in disk.claims_under(folder)}

    def missing(self, place):
        """The claims that a checkout owes and lacks. It inherits those that only its machine's spare copy has."""
        checkout = self.folders[place].checkout
        held = self.held(place).claims
        orphans = self.spared(place) - held - self.given_up[machine_of(place)]
        for other in self._kin(place):
            orphans -= self.folders[other].checkout.owed
        return (checkout.owed - held) | orphans

    def _kin(self, place):
        """The main places of the project's other checkouts, on any machine."""
        checkout = self.folders[place].checkout
        return [other for other in self.main_places(checkout.project) if self.folders[other].checkout is not checkout]

    def before_command(self, place):
        """Note the traces of missing claims now, since the command may overwrite them."""
        checkout = self.folders[place].checkout
        if missing := self.missing(place):
            in_view = self.spared(place) | disk.claims_in(self.root / place / "HANDSHAKE.md")
            in_view |= disk.claims_in(self.main_folder(place) / "HANDSHAKE.md")
            if "team" in self.remotes(place):
                in_view |= disk.claims_under(checkout.project.drive)
            checkout.traced |= missing & in_view
        return self.held(place), disk.events_shown(self.root / place)

    def after_command(self, place, command, result, before, shown):
        checkout, text, verb = self.folders[place].checkout, result.text, command.split()[0]
        project, held = checkout.project, self.held(place)
        if crash := messages.CRASH.search(text):
            raise Fault("crash", f"{verb}: {messages.gist(crash[0])}")
        if result.status < 0:
            raise Fault("crash", f"{verb} hung or was killed")
        if started := messages.STARTED.search(text):
            if project.ledger:
                raise Fault("split", f"{verb} started a second ledger for one project")
            project.ledger = started[1]
        claim = None
        if verb == "claim" and (result.status == 0 or messages.ACKNOWLEDGED.search(text)):
            claim = command.split()[1]
            checkout.owed.add(claim)
            self.written_in[claim] = checkout
            self.counts["claims acknowledged"] += 1
        self._require_own(project, disk.CLAIM.findall(text), f"{verb} printed another project's claim", place)
        self.check_ledgers(f"after {verb}")
        if claim and claim not in held.claims:
            raise Fault("loss", "an acknowledged claim is not in its checkout's database")
        if verb in READS and (held.exists, held.events) != (before.exists, before.events):
            raise Fault("a read wrote", f"{verb} made or changed a database")
        self._check_accusations(place, verb, before, result)
        if held.events - before.events and machine_of(place) not in self.read_only:
            checkout.known_to = machine_of(place)
        if messages.WAITING.search(text):
            checkout.warned_of_waiting = True
        if messages.SPLIT.search(text):
            checkout.warned_of_split = self.now
        if messages.RESCUE.search(text) and all(any(e.startswith(start) for e in held.events) for start in shown):
            raise Fault("false alarm", f"{verb} rescued a HANDSHAKE.md that nobody edited and whose events are here")
        reported = self.missing(place) if messages.LOSS.search(text) else set()
        if messages.LEFT_IN_SPARE.search(text):
            reported |= self.missing(place) & self.spared(place)
        self.counts["losses that a message reported"] += len(reported)
        self.given_up[machine_of(place)] |= reported
        checkout.owed -= reported
        if dropped := (before.claims - held.claims) & checkout.owed:
            raise Fault("loss", f"{verb} removed claims from a database", sorted(dropped))
        self.counts["claims brought back"] += len((held.claims - before.claims) & checkout.traced)
        checkout.traced -= held.claims

    def _check_accusations(self, place, verb, before, result):
        """Every step is honest. So a database may be called broken only if it lacks events whose checkout lost them."""
        if messages.ACCUSATION.search(result.text) or (verb, result.status) == ("verify", 4):
            lines_and_json_strings = re.split(r'\n|","|":"', result.text)
            lines = [line for line in lines_and_json_strings if messages.ACCUSATION.search(line)]
            raise Fault("false alarm", f"{verb}: {messages.gist(lines[0] if lines else result.text)}")
        if messages.WHICH_TO_KEEP.search(result.text):
            if self.folders[place].checkout.known_to == machine_of(place):
                raise Fault("false alarm", "a folder that moved within its machine is taken for a substitute")
        elif (verb, result.status) == ("verify", 3) and before.events:
            machine, project = machine_of(place), self.folders[place].checkout.project
            here = {self.folders[other].checkout: self.held(other) for other in self.main_places(project, machine)}
            lacked = (seen for seen in self.events_seen[machine, project].items() if seen[0] not in before.events)
            is_rolled_back = any(event not in here.get(first, disk.Held()).events for event, first in lacked)
            if not is_rolled_back and not self.missing(place):
                raise Fault("false alarm", f"verify: {messages.gist(result.text)}")

    def check_ledgers(self, when):
        """No database, document, setting, spare copy or remote has anything of another project's."""
        for place, folder in self.folders.items():
            project, path = folder.checkout.project, self.root / place
            held = disk.held(path)
            if folder.is_worktree and held.events:
                raise Fault("split", f"a worktree has a database of its own {when}", place)
            for what, ledger in (("database", held.ledger), ("config.toml", disk.settings(path).get("ledger"))):
                if ledger and not ledger.startswith(project.ledger or "none yet"):
                    raise Fault("wrong ledger", f"a folder has another project's {what} {when}", place)
            self._require_own(project, held.claims, f"a database has another project's claim {when}", place)
            shown = disk.claims_in(path / "HANDSHAKE.md")
            self._require_own(project, shown, f"HANDSHAKE.md has another project's claim {when}", place)
            folder.checkout.owed |= held.claims
            for event in held.events:
                self.events_seen[machine_of(place), project].setdefault(event, folder.checkout)

    def check_stores(self):
        for project in self.projects:
            for store in (project.drive, *self.root.glob(f"home-*/handoff/ledgers/{project.ledger}*")):
                found = disk.claims_under(store)
                self._require_own(project, found, "a spare copy or remote has another project's claim", store)

    def _require_own(self, project, claims, how, where):
        if foreign := [text for text in claims if not text.endswith(f"-of-{project.name}")]:
            raise Fault("wrong ledger", how, f"{where} holds project {project.name}: {sorted(foreign)}")

    def check_nothing_is_lost(self, place):
        """The product has said that all is well here, and has no more to suggest."""
        checkout, missing = self.folders[place].checkout, self.missing(place)
        if silent := missing & checkout.traced:
            whose = "a claim" if silent & checkout.owed else "a deleted checkout's claim"
            trace = "the spare copy" if silent & self.spared(place) else "HANDSHAKE.md or the remote"
            raise Fault("loss", f"no word of {whose} that {trace} had", f"{place}: {sorted(silent)}")
        self.counts["losses that left no trace"] += len(missing)
        checkout.owed -= missing

    def check_no_silent_split(self, place):
        """Two checkouts on one machine that each have claims of their own, and no remote, need a word in either."""
        checkout, ours = self.folders[place].checkout, self.held(place).claims
        for other in self._kin(place):
            kin, theirs = self.folders[other].checkout, self.held(other).claims
            is_apart = ours - theirs and theirs - ours and not (self.remotes(place) or self.remotes(other))
            if is_apart and machine_of(other) == machine_of(place):
                if max(checkout.warned_of_split, kin.warned_of_split) < max(checkout.born, kin.born):
                    raise Fault("split", "two copies with no remote went apart without a word", f"{place}, {other}")
                self.counts["splits that a message reported"] += 1

    def check_log(self, place, events):
        """`log` shows what the database holds, and the writer of a claim that has no effect was told so."""
        shown = {event["body"]["text"]: event["in_effect"] for event in events if event["type"] == "claim"}
        if shown.keys() != self.held(place).claims:
            raise Fault("loss", "log does not show the claims in the database", place)
        for claim, in_effect in shown.items():
            if not in_effect and not self.written_in[claim].warned_of_waiting:
                raise Fault("split", "a claim has no effect, and its writer was not told", claim)
        self.counts["claims read back at the end"] += len(shown)
