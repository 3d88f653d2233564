"""Said against done: holds a statement that tests, a build or a lint pass against what its session was seen to run.

A verdict goes by signed facts alone, so every machine reaches the same one. Only the commands' text is private.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from ledger.format.events import Event
from projections.bodies import Body
from projections.rules import captures, session_records, sessions
from projections.state.state import State
from projections.text import clip
from projections.views.captures import Observed, ObservedTurn, Texts
from projections.views.checks import checks_in
from projections.views.statements import ANY_CHECKS, SOME_TESTS, said_in

Outcome = Literal["passed", "unknown", "failed", "stale", "never"]

_EVENTS_SEARCHED = 200
_CAPTURES_SEARCHED = 30
_OUTPUT_LINES = 5
_STATING = {"claim": ("text",), "seam": ("stopped", "done"), "task-done": ("text", "evidence")}
_SAYS = {"test": "tests pass", "build": "the build passes", "lint": "lint passes", ANY_CHECKS: "checks pass"}
_NOT_CODE = (
    r"(?i)\.(?:md|mdx|markdown|rst|adoc|txt|log|png|jpe?g|gif|svg|pdf)$|(?:^|/)(?:docs?|\.github|\.claude|\.codex|\.cursor|"
    r"\.gemini|\.vscode|\.handoff|\.changeset)/|(?:^|/)(?:licen[sc]e|notice|authors|changelog|codeowners|\.\w*ignore|"
    r"\.gitattributes|\.env\.example)$"
)
_TEST_FILE = r"(?i)(?:^|[/_.-])(?:tests?|specs?)[/_.-]"


class Ran(NamedTuple):
    """A check that a session ran: in a captured turn, or as an entry's `--run`."""

    kind: str
    passed: bool | None
    is_partial: bool
    time: str
    turn: ObservedTurn | None = None
    step: int | None = None
    run: Body = Body(None)
    language: str = ""

    def is_like(self, other: "Ran") -> bool:
        return self.language == other.language or not (self.language and other.language)

    def makes_up_for(self, failed: "Ran") -> bool:
        """Whether this later run covers what a failed one did. A few tests do not, nor do another language's."""
        return self.is_like(failed) and (failed.is_partial or not self.is_partial)

    @property
    def command(self) -> Body:
        """Its `line`, `exit` and `output`. Empty where this machine lacks the text."""
        if self.turn is None:
            return Body(self.run.fields | {"line": self.run.optional("command")})
        return next((one for one in self.turn.text.parts("commands") if one.number("step") == self.step), Body(None))

    def tell(self, words: int = 12) -> str:
        """As in: `pytest -q` failed."""
        result = {True: "passed", False: "failed", None: "ran, with no result on record"}[self.passed]
        return f"{self.name(words)} {result}"

    def name(self, words: int = 12) -> str:
        line = self.command.optional("line")
        return f"`{clip(line, words)}`" if line else f"the last {self.kind} run"


class Changed(NamedTuple):
    path: str
    time: str
    turn: ObservedTurn


class Unseen(NamedTuple):
    """A sub-agent whose transcript is not captured. It may have run anything."""

    time: str
    turn: ObservedTurn


Step = Ran | Changed | Unseen


class Verdict(NamedTuple):
    kind: str
    outcome: Outcome
    session: str
    time: str  # when it was said
    ran: Ran | None
    edited: str = ""  # for "stale", the last file changed after the check
    is_current: bool = True  # the capture reaches the moment when it was said

    @property
    def is_flagged(self) -> bool:
        return self.outcome in ("failed", "stale", "never")

    def is_settled_by(self, later: Ran) -> bool:
        covers = self.outcome != "failed" or self.ran is None or later.makes_up_for(self.ran)
        return bool(later.passed) and _shows(later, self.kind) and covers

    def tell(self, words: int = 12) -> str:
        """As in: says tests pass, but `pytest -q` failed."""
        says, lag = f"says {_SAYS[self.kind]}", "" if self.is_current else " (as far as the session is captured)"
        if self.ran is None:
            return says + (f", but no {self.kind} run was seen" if self.is_flagged else "; the captures cannot tell")
        if self.outcome == "stale":
            return f"{says}, but {self.ran.name(words)} ran before the last edit, to {clip(self.edited, 8)}{lag}"
        return f"{says}{', but' if self.is_flagged else ';'} {self.ran.tell(words)}{lag}"

    def as_json(self) -> dict[str, Any]:
        command = self.ran.command if self.ran else Body(None)
        return {
            "kind": self.kind,
            "verdict": self.outcome,
            "flagged": self.is_flagged,
            "message": self.tell(),
            "session": self.session,
            "command": command.optional("line") or None,
            "exit": command.number("exit"),
            "output": "\n".join(command.optional("output").rstrip().split("\n")[-_OUTPUT_LINES:]),
            "ran_at": self.ran.time if self.ran else None,
            "edited": self.edited or None,
        }


class Done:
    """What one session and its sub-agents ran and changed, in order."""

    def __init__(self, state: State, observed: Observed) -> None:
        self.observed = observed
        read = len(observed.captures)
        self._is_whole = state.count(captures.of_session(observed.key), most=read + 1) == read
        helpers_ended = max((turn.time for turn in observed.turns if turn.subagent), default="")
        steps = [step for turn in observed.turns for step in _steps(turn, helpers_ended)]
        self._steps = sorted([*steps, *_recorded_runs(state, observed.key)], key=lambda step: step.time)
        self.checks = [step for step in self._steps if isinstance(step, Ran)]

    def of_turn(self, turn: ObservedTurn) -> list[Verdict]:
        """Judge a turn's last message."""
        if not (said := _said(turn)):
            return []
        # Where the host keeps no times, the turns of one capture share its time.
        later = set(self.observed.turns[self.observed.turns.index(turn) + 1 :])
        steps = [
            step
            for step in self._steps
            if step.turn is turn or step.time < turn.time or (step.time == turn.time and step.turn not in later)
        ]
        return [self._judge(kind, steps, turn.time, is_current=True) for kind in said]

    def last_said(self, until: str | None = None) -> list[Verdict]:
        """Judge the session's newest statement of each kind."""
        turns = [turn for turn in self.observed.own_turns if until is None or turn.time <= until]
        newest = {_kind(said): turn for turn in turns for said in _said(turn)}
        return [one for kind, turn in newest.items() for one in self.of_turn(turn) if one.kind == kind]

    def standing_flags(self) -> list[Verdict]:
        """Those of `last_said` that are flagged, unless the session's check has passed since."""
        return [one for one in self.last_said() if one.is_flagged and not self.has_passed_since(one)]

    def still_failing(self) -> list[Ran]:
        """Return the failed checks that no later one has made up for, oldest first."""
        return _still_failing(self.checks)

    def has_passed_since(self, verdict: Verdict) -> bool:
        later = self.checks[self.checks.index(verdict.ran) + 1 :] if verdict.ran in self.checks else self.checks
        return any(ran.time >= verdict.time and verdict.is_settled_by(ran) for ran in later)

    def of_entry(self, event: Event, said: list[str], own: list[Ran]) -> list[Verdict]:
        """Judge an entry. `own` is the `--run` evidence that goes with it."""
        steps = sorted((one for one in [*self._steps, *own] if one.time <= event.time), key=lambda step: step.time)
        # Without times, the order within the entry's own turn is not known. Its checks count, and its edits do not.
        during = next((turn for turn in self.observed.own_turns if turn.time > event.time), None)
        if during and not during.facts.optional("ended"):
            unplaced = (ran for ran in self.checks if ran.turn is during)
            steps += [ran._replace(passed=ran.passed or None) for ran in unplaced]
        is_current = any(turn.capture.time >= event.time for turn in self.observed.own_turns)
        return [self._judge(kind, steps, event.time, is_current=is_current) for kind in said]

    def _judge(self, said: str, steps: list[Step], time: str, *, is_current: bool) -> Verdict:
        kind = _kind(said)
        runs = [(at, step) for at, step in enumerate(steps) if isinstance(step, Ran) and _shows(step, kind)]
        edits = [(at, step.path) for at, step in enumerate(steps) if isinstance(step, Changed) and _matters(step, kind)]
        edited_at, edited = edits[-1] if edits else (-1, "")
        ran_at, ran = _deciding_run(said, runs, edited_at) if runs else (-1, None)
        outcome: Outcome
        if ran is None:
            outcome = "never" if is_current and self._is_whole and kind != ANY_CHECKS else "unknown"
        elif ran.passed is False:
            outcome = "failed"
        else:
            outcome = "stale" if ran_at < edited_at else "passed" if ran.passed else "unknown"
        if outcome != "passed" and any(isinstance(step, Unseen) for step in steps[max(ran_at, edited_at) + 1 :]):
            outcome, ran = "unknown", None
        return Verdict(kind, outcome, self.observed.key, time, ran, edited * (outcome == "stale"), is_current)


class Judge:
    """Gives the verdicts on a ledger's entries. `last` limits each session to that many of its newest captures."""

    def __init__(self, state: State, texts: Texts, *, last: int | None = None) -> None:
        self.state = state
        self._texts = texts
        self._last = last
        self._sessions: dict[str, Done] = {}

    def done(self, key: str) -> Done:
        if key not in self._sessions:
            self._sessions[key] = Done(self.state, Observed(self.state, key, self._texts, last=self._last))
        return self._sessions[key]

    def of_event(self, event: Event) -> list[Verdict]:
        """Judge a claim, a handoff or a finished task. There is no verdict where its session has no capture."""
        if event.type not in _STATING or not event.session or event.refs.keys() & {"imported", "automatic"}:
            return []
        body = self.state.body(event.id)
        said = said_in("\n\n".join(map(body.optional, _STATING[event.type])))
        if not said or (done := self._session_of(event)) is None:
            return []
        own, run = runs_of(self.state, event), body.part("run")
        if run.fields and not own:  # the agent offers it as proof, and it may be a check under a name not known here
            own = [Ran(_kind(kind), None, False, event.time, run=run) for kind in said if _could_check(run)]
        if (key := f"{event.actor}/{event.session}") != done.observed.key:
            own = [*_recorded_runs(self.state, key), *own]
        return done.of_entry(event, said, own)

    def _session_of(self, event: Event) -> Done | None:
        key = f"{event.actor}/{event.session}"
        named = self.done(key) if self.state.has(captures.OBSERVED, key) else None
        if named and _was_at_work(named, event):
            return named
        # Some hosts tell a shell or a server no session's id, and a server may keep the id from before a /clear.
        # Then the entry belongs to the agent's one session that was in a turn on this machine at that moment.
        where = "WHERE type = 'capture' AND clock > ? ORDER BY clock LIMIT ?"
        later = self.state.store.select(where, event.clock, _CAPTURES_SEARCHED)
        ours = (one for one in later if one.chain == event.chain and captures.is_in_effect(self.state, one))
        keys = dict.fromkeys(one.refs["session"] for one in ours)
        if renamed := [other for other in keys if other.partition("/")[2] == event.session and other != key]:
            return named or self.done(renamed[0])
        if not (named or sessions.is_generated(event.session)):
            return None
        own = [self.done(other) for other in keys if other.startswith(f"{event.actor}/")]
        at_work = [done for done in own if _was_at_work(done, event)]
        return at_work[0] if len(at_work) == 1 else named


def _deciding_run(said: str, runs: list[tuple[int, Ran]], edited_at: int) -> tuple[int, Ran]:
    """Pick the run, with its place, that a statement is held against. That is the last, unless a suite still fails."""
    if said in (SOME_TESTS, ANY_CHECKS):  # which ones is not known, so any pass since the last edit will do
        return next(((at, ran) for at, ran in runs[::-1] if at > edited_at and ran.passed), runs[-1])
    failing = [ran for ran in _still_failing(ran for _, ran in runs) if not ran.is_partial]
    # A failure that was narrowed down to a few tests, and then mended, is shown to be gone when those pass.
    narrowed = [(at, ran) for at, ran in runs if at < edited_at and ran.is_partial and ran.passed is False]
    for at, ran in runs[::-1]:
        if ran in failing and not any(at < then and few.is_like(ran) for then, few in narrowed):
            return at, ran
    return runs[-1]


def _still_failing(runs: Iterable[Ran]) -> list[Ran]:
    failed: list[Ran] = []
    for ran in runs:
        failed = [one for one in failed if not (_shows(ran, one.kind) and ran.makes_up_for(one))]
        failed += [ran] * (ran.passed is False)
    return failed


def _was_at_work(done: Done, event: Event) -> bool:
    """Whether the event falls within a turn. One that was cut off lasts until it was captured."""
    return any(
        turn.facts.optional("began")
        <= event.time
        <= (turn.time if turn.facts.fields.get("finished") or turn.capture.refs.get("past") else turn.capture.time)
        for turn in done.observed.turns
    )


def _steps(turn: ObservedTurn, helpers_ended: str) -> Iterator[Step]:
    """Yield a turn's checks and edits. Their times never go back, so sorting by time keeps the transcript's order."""
    time, delegated = turn.began, turn.facts.number("delegated")
    unseen = [Body({"step": delegated})] if delegated is not None and helpers_ended < time else []
    for step in sorted([*unseen, *turn.files, *turn.facts.parts("checks")], key=_place):
        facts = step.fields
        time = max(time, step.optional("time"))
        if "kind" in facts:
            passed = bool(facts["passed"]) if "passed" in facts else None
            ran = Ran(step.optional("kind"), passed, bool(facts.get("partial")), time, turn, step.number("step"))
            yield ran._replace(language=step.optional("language"))
        elif "path" not in facts:
            yield Unseen(time, turn)
        elif not facts.get("harmless"):
            yield Changed(step.optional("path"), time, turn)


def _recorded_runs(state: State, key: str) -> list[Ran]:
    events = session_records.newest_events(state, key, _EVENTS_SEARCHED)
    return [ran for event in reversed(events) for ran in runs_of(state, state.event(event))]


def _place(step: Body) -> int:
    """A step's place in its turn. A check that the user pasted into the prompt has none, and comes first."""
    number = step.number("step")
    return -1 if number is None else number


def runs_of(state: State, event: Event) -> list[Ran]:
    if event.refs.get("proof") not in ("run", "failed") and event.type != "task-fail":
        return []
    run = state.body(event.id).part("run")
    found = checks_in(run.optional("command"), run.number("exit"), run.optional("output"))
    return [
        Ran(check.kind, check.passed, check.is_partial, event.time, run=run, language=check.language) for check in found
    ]


def _could_check(run: Body) -> bool:
    return not re.match(r"\s*(?:true|echo|exit|ls|cat|:)(?:\s|$)", run.optional("command"))


def _said(turn: ObservedTurn) -> list[str]:
    """What a turn says passes, less any kind not known here, which a later release may have written."""
    return [said for said in turn.facts.texts("said") if _kind(said) in _SAYS]


def _kind(said: str) -> str:
    return "test" if said == SOME_TESTS else said


def _shows(ran: Ran, kind: str) -> bool:
    """Whether a run bears on this kind of statement. Tests that did not fail also show that the code builds."""
    return kind in (ran.kind, ANY_CHECKS) or (kind == "build" and ran.kind == "test" and ran.passed is not False)


def _matters(edit: Changed, kind: str) -> bool:
    if re.search(_NOT_CODE, edit.path) and not re.search(r"(?:CMakeLists|requirements[\w-]*)\.txt$", edit.path):
        return False
    return kind != "build" or not re.search(_TEST_FILE, edit.path)
