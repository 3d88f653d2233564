"""Seeded random histories, played through the public API.

To bring a subject in, add a module to `actions/`. Each function in it that is marked `@action(weight)` is called with
the History, and may be refused. The seed fixes every choice; ids and keys still differ from run to run.
"""

import os
import pkgutil
import random
from collections import Counter
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from handoff_ledger.results import Recorded
from ledger.errors import NotFound, Refused

AGENTS = ("claude", "codex", "gemini", "aider", "cursor")
WORDS = [
    "cache",
    "src/tide.py",
    "`make test`",
    "is",
    "not",
    "shared",
    "潮位の予測",
    "a|b",
    "[x]",
    "<b>",
    "\n- item",
    "##",
]


def seeds(usual):
    return range(int(os.environ.get("HISTORY_SEEDS", usual)))


def action(weight):
    def mark(function):
        function.weight = weight
        return function

    return mark


@cache
def all_actions():
    names = sorted(found.name for found in pkgutil.iter_modules([str(Path(__file__).with_name("actions"))]))
    modules = [import_module(f"tests.system.histories.actions.{name}") for name in names]
    return [value for module in modules for value in vars(module).values() if hasattr(value, "weight")]


def generated_files(root):
    """The bytes of every generated file under a workspace, or under a replay's folder."""
    paths = [root / "HANDSHAKE.md", *(root / ".handoff").glob("*/*")]
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file() and path.parent.name not in ("backups", "local")
    }


class History:
    def __init__(self, operator, clock, seed, text=None):
        """`text`, given the random source, makes what goes into each free-text field."""
        self.operator, self.clock, self.root = operator, clock, operator.root
        self.random = random.Random(seed)
        self.made = []
        """(type, id, actor) of each event that an action may aim at."""
        self.outcomes = Counter()
        self._text = text or (lambda source: " ".join(["the", *source.choices(WORDS, k=source.choice([2, 5, 60]))]))
        self._open = {"operator": operator}

    def close(self):
        for work in self._open.values():
            work.close()

    def step(self):
        actions = all_actions()
        (chosen,) = self.random.choices(actions, [one.weight for one in actions])
        self.play(chosen)

    def play(self, chosen):
        outcome = "refused"
        with suppress(Refused, NotFound):
            result = chosen(self)
            outcome = "done"
            if isinstance(result, Recorded):
                self.learn(1)
        self.outcomes[chosen.__name__, outcome] += 1

    def learn(self, limit=None):
        """Take note of the newest events, however they came."""
        known = {event_id for _, event_id, _ in self.made}
        newest = self.operator.log(limit=limit)[::-1]
        self.made += [(event["type"], event["id"], event["actor"]) for event in newest if event["id"] not in known]

    def acting_as(self, name):
        if name not in self._open:
            self._open[name] = self.operator.acting_as(name)
        return self._open[name]

    def anyone(self):
        return self.acting_as(self.random.choice((*AGENTS, "operator")))

    def usually(self, name):
        """The actor with the right to do something, and now and then one who will be refused."""
        return self.acting_as(name) if self.chance(0.85) else self.anyone()

    def pick(self, *types):
        """A recent event's id and actor. Keeping to recent ones makes several things happen to one entry."""
        fitting = [(event_id, actor) for kind, event_id, actor in self.made if kind in types]
        if not fitting:
            raise NotFound("There is nothing to aim at yet.", "play on")
        return self.random.choice(fitting[-4:] if self.chance(0.7) else fitting)

    def chance(self, probability):
        return self.random.random() < probability

    def text(self):
        return self._text(self.random)

    def maybe_text(self):
        return self.text() if self.chance(0.5) else None
