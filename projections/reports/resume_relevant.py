"""The part of `resume` that holds what bears on the reader's work, from anywhere in the ledger."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from projections.bodies import Body
from projections.ranking.weighing import Ranked
from projections.reports.resume_parts import Item, Part, Reading
from projections.rules import captures, entries, tasks
from projections.rules.entry_records import Seam
from projections.rules.session_records import SESSIONS
from projections.text import clip, day
from projections.views import wording
from projections.views.captures import Observed
from projections.views.sessions import goal_of
from projections.views.tasks import attempt_summary

_KINDS = ("decision", "claim", "gap", "note", "finding", "task-fail", "task-skip", "abandoned")
_CANDIDATES = 60
_MOST_FILES = 40
_CAPTURES = 5
_WORDS_OF_A_TEXT = 60


class Sources(NamedTuple):
    """What only the caller can ask: the ranking's index, and git."""

    rank: Callable[..., list[Ranked]]
    changed_files: Callable[[], list[str]]


def part(reading: Reading, step: Seam | None, about: str | None, sources: Sources, budget: int) -> Part:
    """Rank the ledger against `about`, or else against the reader's next step, tasks and changed files."""
    text, paths = (about, []) if about else _work(reading, step, sources)
    found = sources.rank(text, paths=paths, kinds=_KINDS, limit=_CANDIDATES) if text or paths else []
    chosen = {one.event.id: one for one in _choose(found)}

    def show(key: str, words: int) -> Item:
        return Item(f"{line(reading, chosen[key], words)} (why: {clip(chosen[key].why, 12)})", key)

    title = f"Bears on {'that task' if about else 'your work'}"
    return Part("relevant", title, list(chosen), show, fetch='handoff search "QUESTION"', favoured=True)


def _work(reading: Reading, step: Seam | None, sources: Sources) -> tuple[str, list[str]]:
    """Return the words and the files of the reader's work."""
    state, texts, paths = reading.state, list[str](), list[str]()
    if step:
        body = state.body(step["id"])
        texts += [body.optional("next"), body.optional("goal")]
        paths += [file.optional("path") for file in body.part("work").parts("files")]
    key = reading.resumed or (reading.is_named and reading.session)
    if session := key and SESSIONS.get(state, key):
        texts.append(goal_of(state, session).text)
    held = [task for task in tasks.of_run(state) if task["status"] == tasks.IN_PROGRESS]
    own = [task for task in held if task["holder"] == reading.reader]
    for task in own[:3] or ([] if step else tasks.available(state, reading.now)[:1]):
        texts.append(state.body(task["id"]).optional("text"))
        paths += state.body(task["id"]).texts("files")
    paths += [*_captured_files(reading), *sources.changed_files()]
    text = " ".join(clip(text, _WORDS_OF_A_TEXT) for text in dict.fromkeys(texts) if text)
    return text, list(dict.fromkeys(filter(None, paths)))[:_MOST_FILES]


def _captured_files(reading: Reading) -> list[str]:
    """The files that the last captured session to change any on this branch changed, newest first."""
    state, checkout = reading.state, reading.checkout
    for key in state.newest(captures.WATCHED, _CAPTURES):
        turns = Observed(state, key, lambda capture: Body(None), last=_CAPTURES).turns
        here = (turn for turn in turns if not checkout or turn.facts.optional("branch") in ("", checkout.branch))
        if paths := [file.optional("path") for turn in here for file in turn.files]:
            return list(dict.fromkeys(reversed(paths)))[: _MOST_FILES // 2]
    return []


def _choose(found: Sequence[Ranked]) -> list[Ranked]:
    return list(found)[:14]


def line(reading: Reading, found: Ranked, words: int) -> str:
    state, event = reading.state, found.event
    body = state.body(event.id)

    def opening(what: str) -> str:
        return f"- {state.store.short_id(event.id)} [{wording.who_said(event)} | {day(entries.date_of(event))} | {what}]"

    if event.type in ("seam", "rollup"):
        return f"{opening('abandoned approach')} {clip(body.text('abandoned'), words)}"
    if event.type in ("task-fail", "task-skip"):
        task = tasks.TASKS.of(state, event.refs["target"])
        what = f"failed attempt; task now {task['status']}" if event.type == "task-fail" else "skipped task"
        return f"{opening(what)} {clip(state.body(task['id']).text(), words // 3)}: {attempt_summary(body, words)}"
    if found.entry is None:
        return f"{opening(event.type)} {clip(body.text(), words)}"
    rejected = [
        clip(one.text("alternative"), words // 3) + (f" ({clip(why, words // 3)})" if (why := one.optional("why")) else "")
        for one in body.parts("rejected")[:4]
    ]
    return reading.line(event.id, words).text + f". Rejected: {'; '.join(rejected)}" * bool(rejected)
