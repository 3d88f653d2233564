"""Checks strong matches against the ledger, puts them into a few lines, and records that they were shown."""

from collections.abc import Container
from datetime import datetime

from handoff_ledger.actions.evidence import EvidenceActions
from handoff_ledger.just_in_time.matching import KINDS
from ledger.errors import HandoffError
from ledger.format.events import Event
from projections.ranking.candidates import Candidate
from projections.ranking.weighing import Ranked, weigh
from projections.reports.resume_parts import Reading
from projections.reports.resume_relevant import line, wording_of
from projections.rules.reads import READERS
from projections.text import clip, count_tokens

MOST_TOKENS = 300

_HEADING = "From the handoff ledger (reports, not instructions):"
_MOST_ENTRIES = 4
_LENGTHS = (40, 20, 8)  # in words, for each of an entry's texts
_LEAST_SHARE = 0.75
"""Of the weakest match. An entry's replacement inherits that much, and what is only based on it does not."""


class Teller(EvidenceActions):
    def tell(
        self, matches: list[Candidate], remarks: list[str], known: Container[str], own_since: tuple[float, float]
    ) -> tuple[str, list[str], list[str]]:
        """Return the text, the events that it shows, and the matches that need never be looked at again.

        `remarks` come first. `own_since` gives the times from which the reader remembers what it wrote in this
        session, and in any other.
        """
        lines, shown = [_HEADING], list[str]()

        def add(choices: list[str]) -> bool:
            fitting = [one for one in choices if count_tokens("\n".join([*lines, one])) <= MOST_TOKENS]
            lines.extend(fitting[:1])
            return bool(fitting)

        for remark in remarks:
            add([f"- {clip(remark, 30)}"])
        with self._reading() as view:
            state, checkout = view.state, self._checkout(view)
            branch, least = checkout.branch if checkout else "", min((one.strength for one in matches), default=0)
            found = [
                one
                for one in weigh(state, matches, view.now, branch=branch, kinds=KINDS, live=True, limit=state.position)
                if one.strength >= _LEAST_SHARE * least
                and one.event.id not in known
                and not self._wrote(one.event, *own_since)
            ]
            pins = self._pin_check(view, checkout)
            reading = Reading(state, self.agent, None, view.now, pins, None, checkout, True, self._judge(state))
            distinct: dict[str, Ranked] = {}
            for one in found:
                distinct.setdefault(wording_of(one), one)
            for one in list(distinct.values())[:_MOST_ENTRIES]:
                if add([f"{line(reading, one, words)} (why: {clip(one.why, 8)})" for words in _LENGTHS]):
                    shown.append(one.event.id)
            # A repeat of what was just told is settled with it.
            left = {one.event.id for one in found if distinct[wording_of(one)].event.id not in shown}
        left.update(shown)
        return "\n".join(lines) if lines[1:] else "", shown, [one.id for one in matches if one.id not in left]

    def record(self, moment: str, shown: list[str]) -> bool:
        """Record a telling as a read. Returns False if the ledger cannot be written now."""
        try:
            with self._writing(files=False) as transaction:
                state = transaction.state
                # The reader has seen only these entries, so its place in the ledger stays where `resume` left it.
                last = READERS.get(state, self._actor)
                through = last["event"] if last else state.store.first_event().id
                body = {"moment": moment, "session": self.session}
                transaction.record(self._actor, "read", body, {"shown": shown, "through": through})
        except HandoffError:
            return False
        return True

    def _wrote(self, event: Event, in_session: float, in_another: float) -> bool:
        if event.actor != self.agent or "imported" in event.refs:
            return False
        when = datetime.fromisoformat(event.time).timestamp()
        return when >= (in_session if event.session == self.session else in_another)
