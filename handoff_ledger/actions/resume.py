"""`resume`, and recording what it showed."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from handoff_ledger.actions.evidence import EvidenceActions
from handoff_ledger.core import View
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.results import Id, Json, Resumption
from handoff_ledger.when import When
from ledger.disk import locked
from ledger.errors import Broken, HandoffError, Refused
from ledger.format.events import format_time
from projections.reports.resume_unhanded import Unhanded
from projections.rules import overruling, reads, sessions
from projections.state.state import State
from projections.views.captures import Texts
from projections.views.wording import CUT_OFF as CUT_OFF
from projections.views.wording import FAILURES as FAILURES

if TYPE_CHECKING:
    from projections.ranking.weighing import Ranked

DEFAULT_BUDGET = 2000
LEAST_BUDGET = 100
_LONGEST_ABOUT = 2000
_READ_PATIENCE = 5.0
_FILES_PATIENCE = 2.0


class OpenSession(NamedTuple):
    """What a host's hooks know of a session. The ledger knows none of it until a handoff is recorded."""

    agent: str
    session: str
    edits: Mapping[str, datetime]  # when each file was last changed
    since: datetime
    last_active: datetime
    is_open: bool | None  # None if that cannot be told
    failure: str  # one of FAILURES, if its last turn failed
    last_message: str


class ResumeActions(EvidenceActions):
    def resume(
        self,
        *,
        beacon: str | None = None,
        budget: int = DEFAULT_BUDGET,
        at: When | Id | None = None,
        record: bool = True,
        others: Sequence[OpenSession] = (),
        about: str | None = None,
    ) -> Resumption:
        """What this agent needs to carry on, most pressing first, within `budget` tokens.

        After its obligations comes what bears on its next step and its changed files, or else on the task in `about`.
        `beacon` is any text that holds one. That session's goal, context, last actions and open threads come first.
        The personal ledger's standing orders follow the project's.
        Each of `others` is told of if it has work that is in no handoff.

        What it showed is recorded, so that the agent can be told if any of it proves wrong. That is skipped with `at`,
        with no agent, and where the ledger cannot be written. Without `record`, it is left to `record_read`.
        """
        from handoff_ledger.branches.work import changed_files
        from handoff_ledger.personal import orders_part
        from projections.reports import typed_in
        from projections.reports.resume import compose
        from projections.reports.resume_parts import Reading
        from projections.reports.resume_relevant import Sources

        if budget < LEAST_BUDGET:
            raise Refused(f"A budget of {budget} tokens is too small to say anything.", f"--budget {LEAST_BUDGET}")
        if about and len(about) > _LONGEST_ABOUT:
            raise Refused(f"A task is described in at most {_LONGEST_ABOUT:,} characters.", "give its first sentences")
        with self._reading(at) as view:
            resumed = None
            if beacon is not None:
                from projections.reports.beacons import resolve

                resumed = resolve(view.state, beacon)
            checkout, session = self._checkout(view), self._own_session(view)
            pins = self._pin_check(view, checkout)
            reading = Reading(
                view.state,
                self.agent,
                session,
                view.now,
                pins,
                resumed,
                checkout,
                bool(self.session),
                self._judge(view.state),
            )
            unhanded = [] if view.is_past else _unhanded(view, self._texts(view.state), others)
            sources = Sources(
                partial(self._rank, view), lambda: changed_files(self.root, self.layout.local) if checkout else []
            )
            personal = [] if view.is_past else orders_part(self.layout, self.home)
            typed = typed_in.part(self._typed_in(view), self.agent)
            composed = compose(reading, budget, unhanded, sources, about and about.strip(), [*personal, typed])
            resumption = Resumption(composed["text"], composed)
            if self.agent and not view.is_past:
                resumption.read = _read_of(view, self.agent, resumption)
                resumption.read["body"] = {"session": self.session, **resumption.listing(resumption.text)}
            files_are_behind = not view.is_past and RenderState(self.layout).is_behind(view.state.in_effect)
        if record:
            resumption.warnings += self.record_read(resumption.read)
        if files_are_behind:
            self._catch_up_files()
        return resumption

    def _rank(
        self,
        view: View,
        text: str,
        paths: Iterable[str] = (),
        branch: str = "",
        kinds: Collection[str] = (),
        *,
        live: bool = False,
        limit: int = 20,
        depth: int | None = None,
    ) -> list["Ranked"]:
        """The committed entries that bear most on a text and some paths. `kinds` are types of event."""
        from handoff_ledger.search_index import SearchIndex
        from projections.ranking.candidates import propose
        from projections.ranking.weighing import LINKED_KINDS, weigh

        state, paths, proposed = view.state, list(paths), [*kinds, *LINKED_KINDS] if kinds else []
        where = {"clock < ? + 1": state.position} if view.is_past else {}
        return SearchIndex(self.layout.search_index).ask(
            state.store,
            lambda index: weigh(
                state,
                propose(index, text, paths, proposed, where=where, depth=depth),
                view.now,
                is_past=view.is_past,
                branch=branch,
                kinds=kinds,
                live=live,
                limit=limit,
            ),
        )

    def record_read(self, read: Json | None, *, dry_run: bool = False) -> list[str]:
        """Record a `Resumption.read`, once its text has reached the agent. Returns a warning if the ledger is broken.

        With `dry_run`, it only looks for that warning.
        """
        if not (read and self.agent):
            return []
        patience, self.patience = self.patience, min(self.patience, _READ_PATIENCE)
        try:
            with self._dry_run() if dry_run else self._writing(files=False) as transaction:
                refs = dict(read)
                body = refs.pop("body", {})
                # A race counts as told from the read that follows it, so one lost since the report must wait.
                if set(_lost(transaction.state, self.agent)) <= set(refs.pop("lost")):
                    transaction.record(self.agent, "read", body, refs)
        except Broken as error:
            return [f"{error.message} What is shown may be incomplete. Next: {error.remedy}"]
        except HandoffError:
            pass  # a reader that cannot write still gets to read
        finally:
            self.patience = patience
        return []

    def _catch_up_files(self) -> None:
        """Write this worktree's documents, if git ignores them. It records nothing, and failing stops no reader."""
        with suppress(OSError, HandoffError):
            if self.layout.ignores_documents:
                from handoff_ledger.files.catching_up import catch_up
                from handoff_ledger.transaction import sweep_scratch

                with (
                    locked(self.layout.lock, min(self.patience, _FILES_PATIENCE)),
                    sweep_scratch(self.layout, self.home),
                    self._reading(preview=False) as view,
                ):
                    catch_up(self.layout, view.state)

    def _own_session(self, view: View) -> str | None:
        """Return the key of the session that this agent's next write would join."""
        if self.session:
            return f"{self.agent}/{self.session}"
        place = self._place(view.state) if self.agent else None
        own = self.agent and place and sessions.joinable(view.state, self.agent, place.chain, view.now)
        return own["key"] if own else None


def _read_of(view: View, reader: str, resumption: Resumption) -> Json:
    state = view.state
    shown = [key for key in resumption["shown"] if not reads.was_told(state, key, reader)]
    told = [item["id"] for item in resumption["parts"].get("overruled", {}).get("items", ())]
    shown += [key for key in told if state.has(overruling.untold(reader), key)]
    corrected = [key for key in resumption["shown"] if state.has(f"corrections/{reader}", key)]
    return {"shown": shown, "corrected": corrected, "through": state.last_id, "lost": _lost(state, reader)}


def _lost(state: State, reader: str) -> list[str]:
    from projections.reports.races import losers_by

    return losers_by(state, reader, 5)


def _unhanded(view: View, texts: Texts, others: Sequence[OpenSession]) -> list[Unhanded]:
    """Describe each session's work since its last handoff: those that failed first, then the newest."""
    found = []
    for other in sorted(others, key=lambda other: (bool(other.failure), other.last_active), reverse=True):
        from handoff_ledger.unhanded_work import Account, owed

        key, told = f"{other.agent}/{other.session}", ""
        if work := owed(view.state, texts, other.agent, other.session, other.edits, other.since):
            account = Account(view.state, work, other.last_message)
            parts = account.stopped(other.failure), account.goal and f"Goal: {account.goal}"
            told = "\n\n".join(filter(None, parts)) or f"→ handoff session show {key}"
        found.append(Unhanded(key, other.is_open, format_time(other.last_active), bool(other.failure), told))
    return found
