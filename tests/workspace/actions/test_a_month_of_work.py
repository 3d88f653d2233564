"""Four agents, 200 sessions, 5,000 events. The test keeps its own record of what is open, and counts in its own way."""

import random
import re
from contextlib import suppress

from handoff_ledger import Refused

AGENTS = ("claude", "codex", "gemini", "cursor")
PHRASES = [
    "the cache key in `tides/cache.py`",
    "is per process",
    "収集日をカレンダー形式で配信する",
    "fails near midnight",
]
WIDE = "[\u2e80-\uffef]"
COUNTED_AS = {
    "orders": ("Standing orders", "Standing orders"),
    "contradictions": ("Open contradictions", "Open contradictions"),
    "gaps": ("Gaps", "Gaps"),
    "awaiting": ("Handoffs that await an ACK", "Handoffs with no ACK"),
}


def words(text):
    return len(text.split()) + len(re.findall(WIDE, text))


def tokens(text):
    wide = len(re.findall(WIDE, text))
    return (len(text) - wide) / 3 + 2 * wide


def events_in(work):
    with work._reading() as view:  # status() says the same, but looks at the files too
        return view.state.position


class Month:
    def __init__(self, operator, clock):
        self.operator, self.clock = operator, clock
        self.random = random.Random(2026)
        self.open = {shelf: [] for shelf in COUNTED_AS}
        self.claims = []
        self.checks = 0

    def text(self):
        return " ".join(self.random.choices(PHRASES, k=self.random.choice([2, 3, 6, 30])))

    def session(self, number):
        """Yields after each step. One session in five dies without a word. The agent's part is one batch, for speed."""
        with self.operator.acting_as(self.random.choice(AGENTS), f"s{number}") as work, work.batch():
            if number % 10 == 0:  # ranking is at its slowest here, where every entry has the same few words
                work.resume()
                yield work
            if self.open["awaiting"] and self.random.random() < 0.5:
                work.ack(self.open["awaiting"].pop(), understood=self.text(), first_action=self.text())
                yield work
            for _ in range(24):
                self.step(work)
                yield work
            if number % 5:
                seam = work.seam(goal=self.text(), stopped=self.text(), next=self.text(), to="anyone")
                self.open["awaiting"].append(seam.id)
                yield work
            if number % 40 == 39:
                for other in work.sessions():
                    if other["active"]:
                        work.end_session(other["key"], reason="died")
                        yield work
                work.rollup()
                yield work
        if number % 5 == 0:
            self.open["orders"].append(self.operator.order(self.text()).id)
            yield self.operator
        if number % 2 and self.open["contradictions"]:
            self.operator.resolve(self.open["contradictions"].pop(0), uphold=self.random.choice(["claim", "neither"]))
            yield self.operator

    def step(self, work):
        roll, pick = self.random.random(), self.random.choice
        if roll < 0.40 or not self.claims:
            self.claims.append(work.claim(self.text(), section=pick([None, None, "manifold", "manifest"])).id)
        elif roll < 0.45:
            work.decide(self.text(), because=self.text(), rejected=[(self.text(), self.text())])
        elif roll < 0.495:
            self.open["contradictions"].append(work.contradict(pick(self.claims), self.text()).id)
        elif roll < 0.52:
            self.open["gaps"].append(work.gap(self.text(), source="gemini").id)
        elif roll < 0.53 and self.open["gaps"]:
            work.claim(self.text(), fills=self.open["gaps"].pop(0))
        elif roll < 0.62:
            with suppress(Refused):
                work.confirm(pick(self.claims), evidence=self.text())
        else:
            work.note(self.text())

    def check(self, work):
        self.checks += 1
        handshake, resume = work.show().text, work.resume(record=False).text
        assert words(handshake) <= 2000 and tokens(resume) <= 2000
        for shelf, (noun, title) in COUNTED_AS.items():
            assert set(work.show(shelf)["entries"]) == set(self.open[shelf])
            pointer = re.search(
                rf"^{noun} not shown here: (\d+), in (?:\[.*\]\((.*)\)|`handoff show {shelf}`)", handshake, re.M
            )
            count = rf"(?:\(\+(\d+) more: |^{title}: (\d+) \(|; (\d+) with no ACK: )handoff show {shelf}\)"
            counted = sum(int("".join(found)) for found in re.findall(count, resume, re.M))
            assert self.missing(shelf, handshake) <= (int(pointer[1]) if pointer else 0)
            assert self.missing(shelf, resume) <= counted
            assert not (pointer and pointer[2]) or work.show(pointer[2]).text

    def missing(self, shelf, text):
        return sum(entry[:8] not in text for entry in self.open[shelf])


def test_through_a_month_of_work_the_handshake_and_resume_stay_in_budget_and_lose_nothing_open(operator, clock):
    month = Month(operator, clock)
    for number in range(200):
        for work in month.session(number):
            if events_in(work) >= (month.checks + 1) * 100:
                month.check(work)
        clock.advance(hours=3.6)
    assert operator.status()["events"] >= 5000 and month.checks >= 50
    assert all(len(entries) > 30 for entries in month.open.values()), "each kind must outgrow its room"
    assert operator.verify().intact
