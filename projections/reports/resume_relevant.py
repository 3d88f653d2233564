"""The part of `resume` that holds what bears on the reader's work, from anywhere in the ledger."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from projections.bodies import Body
from projections.ranking.candidates import ABANDONED
from projections.ranking.everyday import OF_ANY_STEP
from projections.ranking.weighing import Ranked
from projections.ranking.words import keywords, paths_in
from projections.reports.resume_parts import EXCERPT, Item, Part, Reading
from projections.reports.sessions import LAST_ACTIONS
from projections.rules import captures, entries, tasks
from projections.rules.entry_records import Seam
from projections.rules.session_records import SESSIONS, newest_actions
from projections.text import clip, day
from projections.views import wording
from projections.views.captures import Observed
from projections.views.sessions import Stream, goal_of
from projections.views.tasks import attempt_summary

_POOLS = {("decision", ABANDONED, "task-fail", "task-skip"): 20, ("claim", "gap", "finding", "note"): 120}
"""How many entries of these kinds are considered. They are ranked apart, so that claims cannot crowd out decisions."""
_DEPTH = 200
_TOKENS_FOR_EACH = 150
_MOST_FILES = 40
_CAPTURES = 5
_CHARACTERS_READ = 600
_LEAST_WORTH = 0.2
_LESSON, _ONLY_THE_GOAL, _SAME_SPELLING, _ROUTINE, _SAME_REASON = 1.4, 0.6, 1.2, 0.2, 0.8
_LESSON_WORDS = (
    r"\b(?:abandon|avoid|beware|careful|dead|deprecat|do not|don.t|gave up|gotcha|must|never|revert|tried|warning)"
)


class Sources(NamedTuple):
    """What only the caller can ask: the ranking's index, and git."""

    rank: Callable[..., list[Ranked]]
    changed_files: Callable[[], list[str]]


class _Work(NamedTuple):
    step: str
    goal: str
    files: list[str]


def part(reading: Reading, step: Seam | None, about: str | None, sources: Sources, budget: int) -> Part:
    """Rank the ledger against `about`, or else against the reader's next step, tasks and changed files."""
    work = _Work(about, "", []) if about else _work(reading, step, sources)
    said = f"{work.step} {work.goal}"
    text = " ".join([word for word in keywords(said) if word.lower() not in OF_ANY_STEP] or keywords(about or ""))
    paths, branch = [*paths_in(said), *work.files], reading.checkout.branch if reading.checkout else ""
    pools = _POOLS.items() if text or paths else ()
    ranked = [
        one for kinds, most in pools for one in sources.rank(text, paths, branch, kinds, limit=most, depth=_DEPTH)
    ]
    told = newest_actions(reading.state, reading.resumed, LAST_ACTIONS) if reading.resumed else []
    ranked = [one for one in ranked if _may_be_shown(one) and one.event.id not in told]
    picked = _pick(ranked, work, max(3, budget // _TOKENS_FOR_EACH))
    chosen = {one.event.id + EXCERPT * _is_abandoned(one): one for one in picked}

    def show(key: str, words: int) -> Item:
        if found := chosen.get(key):
            return Item(f"{line(reading, found, words)} (why: {clip(found.why, 14)})", found.event.id)
        return Item("  Nothing that the ledger holds shares its words or files.")

    title, keys = f"Bears on {'that task' if about else 'your work'}", list(chosen) or ["nothing"] * bool(about)
    return Part("relevant", title, keys, show, fetch='handoff search "QUESTION"', favoured=True)


def _work(reading: Reading, step: Seam | None, sources: Sources) -> _Work:
    state = reading.state
    body = state.body(step["id"]) if step else Body(None)
    steps, goals = [body.optional("next")], [body.optional("goal")]
    files = paths_in(body.optional("stopped")[:_CHARACTERS_READ])
    key = reading.resumed or (reading.is_named and reading.session)
    if session := key and SESSIONS.get(state, key):
        (goals if step else steps).append(goal_of(state, session).text)
        files += paths_in(" ".join(Stream(state, session["key"]).files(_MOST_FILES // 4)))
    own = [
        task for task in tasks.of_run(state) if (task["status"], task["holder"]) == (tasks.IN_PROGRESS, reading.reader)
    ]
    for task in (state.body(task["id"]) for task in own[:3] or tasks.available(state, reading.now)[:1]):
        (steps if own or not step else goals).append(task.optional("text"))
        files += task.texts("files")
    files += [file.optional("path") for file in body.part("work").parts("files")]
    files += [*_captured_files(reading), *sources.changed_files()]
    step_text, goal = (" ".join(text[:_CHARACTERS_READ] for text in texts) for texts in (steps, goals))
    return _Work(step_text, goal, list(dict.fromkeys(filter(None, files)))[:_MOST_FILES])


def _captured_files(reading: Reading) -> list[str]:
    """The files that the last captured session to change any on this branch changed, newest first."""
    state, checkout = reading.state, reading.checkout
    for key in state.newest(captures.WATCHED, _CAPTURES):
        turns = Observed(state, key, lambda capture: Body(None), last=_CAPTURES).turns
        here = (turn for turn in turns if not checkout or turn.facts.optional("branch") in ("", checkout.branch))
        if paths := [file.optional("path") for turn in here for file in turn.files]:
            return list(dict.fromkeys(reversed(paths)))[: _MOST_FILES // 2]
    return []


def _is_abandoned(found: Ranked) -> bool:
    return found.event.type in ("seam", "rollup")


def _may_be_shown(found: Ranked) -> bool:
    """A disputed statement is shown, and marked. What was abandoned still counts once its handoff is history."""
    if found.words and not found.files and all(word.isdigit() and len(word) < 4 for word in found.words):
        return False  # "Postgres 16" has nothing to do with "16 tests pass"
    if not found.strength or found.entry is None:
        return bool(found.strength) and found.is_current
    if _is_abandoned(found):
        return not entries.is_discredited(found.entry)
    return found.is_current or (found.entry["status"] == entries.LIVE and bool(found.entry.get("disputes")))


def _pick(ranked: list[Ranked], work: _Work, most: int) -> list[Ranked]:
    """Pick a varied few: lessons before plain facts, little that is routine, and not many for the same reason."""
    texts = [_main_text(found)[:_CHARACTERS_READ].lower() for found in ranked]
    vocabularies = [set(re.findall(r"[^\W\d_]{3,}", text)) for text in texts]
    uses = Counter(word for vocabulary in vocabularies for word in vocabulary)
    step, reasons = work.step.lower(), dict[object, list[tuple[float, Ranked]]]()
    for found, text, vocabulary in zip(ranked, texts, vocabularies, strict=True):
        matched = {word.lower() for word in found.words}
        is_lesson = found.event.type not in ("claim", "note")
        worth = found.score * (_LESSON if is_lesson or re.search(_LESSON_WORDS, text) else 1)
        worth *= 1 if found.files or any(word in step for word in matched) else _ONLY_THE_GOAL
        worth *= _SAME_SPELLING if matched & vocabulary else 1
        # An entry is routine if most of its words are in several of the others too.
        unusual = sum(uses[word] < 4 for word in vocabulary) / len(vocabulary) if vocabulary else 1
        worth *= min(1, _ROUTINE + 2 * unusual)
        reasons.setdefault((is_lesson, found.files[0] if found.files else frozenset(matched)), []).append(
            (worth, found)
        )
    worths = [
        (worth * _SAME_REASON**place, found)
        for alike in reasons.values()
        for place, (worth, found) in enumerate(sorted(alike, key=lambda one: -one[0]))
    ]
    return [found for worth, found in sorted(worths, key=lambda one: -one[0])[:most] if worth >= _LEAST_WORTH]


def _main_text(found: Ranked) -> str:
    return Body.of(found.event).text(ABANDONED if _is_abandoned(found) else "text")


def wording_of(found: Ranked) -> str:
    """Equal for entries that say the same thing in the same words."""
    return " ".join(_main_text(found).lower().split()) or found.event.id


def line(reading: Reading, found: Ranked, words: int) -> str:
    """Show an entry on one line: a decision with what it rejected, and of a handoff only what it abandoned."""
    state, event = reading.state, found.event
    body = state.body(event.id)

    def opening(what: str) -> str:
        return (
            f"- {state.store.short_id(event.id)} [{wording.who_said(event)} | {day(entries.date_of(event))} | {what}]"
        )

    if _is_abandoned(found):
        return f"{opening('abandoned approach')} {clip(body.text('abandoned'), words)}"
    if event.type in ("task-fail", "task-skip"):
        task = tasks.TASKS.of(state, event.refs["target"])
        what = f"failed attempt; task now {task['status']}" if event.type == "task-fail" else "skipped task"
        return f"{opening(what)} {clip(state.body(task['id']).text(), words // 3)}: {attempt_summary(body, words)}"
    if found.entry is None:
        return f"{opening(event.type)} {clip(body.text(), words)}"
    rejected = [
        clip(one.text("alternative"), words // 3)
        + (f" ({clip(why, words // 3)})" if (why := one.optional("why")) else "")
        for one in body.parts("rejected")[:4]
    ]
    return reading.line(event.id, words).text + f". Rejected: {'; '.join(rejected)}" * bool(rejected)
