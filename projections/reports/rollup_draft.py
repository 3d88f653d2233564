"""Drafts a rollup: picks what is still true from the handoffs, decisions, claims and tasks, and cites it.

A draft starts from the earlier rollups' citations and tests each again, so its cost does not grow with the ledger.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from projections.bodies import Body
from projections.history import position_of
from projections.reports import rollup_handoffs
from projections.reports.rollup_handoffs import LOOKED_AHEAD, Span, Standing
from projections.rules import entries, task_runs, tasks
from projections.rules.entry_records import ENTRIES, RESOLUTIONS, SEAMS, Entry, Seam
from projections.rules.tasks import TASKS, Task
from projections.state.state import State
from projections.views import branches, rollups
from projections.views.likeness import compare, share, stems
from projections.views.tasks import is_accepted, unchecked

Citation = dict[str, Any]

_CARRIED = 40
"""How many lines of each kind a section takes over from earlier rollups. It links to the rest."""
_MOST_LINES = 1000
_MOST_NEWS = 1000
_MOST_LEFT = 8
_MOST_OPEN_TASKS = 20
_SUBJECT = re.compile(r"(?is)(?:\W*(?:tried|dropped|removed|reverted|abandoned)\b)?(.*?)(?:[:,(]| [-—–] | because |$)")
_NAMES = 0.66
_OF_ANY_GOAL = stems("all done finished complete completed merged committed pushed shipped deployed released works")
"""A clause of only these words is about its handoff's goal, so a later one like it says something else."""


def draft(state: State, refs: dict[str, Any], checkout: branches.Checkout | None) -> dict[str, list[Citation]]:
    """Return the citations for each section of a rollup that has these refs."""
    return _Draft(state, refs).sections(checkout)


def is_task_done(state: State, seam_id: str, step: str, done: list[Task]) -> bool:
    """Whether each part of a next step names one of the tasks that were finished after it was written."""
    later = [task for task in done if state.event(task["outcome"] or "").clock > state.event(seam_id).clock]

    def is_done(part: str) -> bool:
        labels, words = set(re.findall(r"task-\d+", part)), stems(part)
        titles = (stems(state.body(task["id"]).text()) for task in later)
        if labels:
            return labels <= {task["label"] for task in later}
        return any(min(share(title, words), share(words, title)) >= _NAMES for title in titles)

    parts = [part for span in rollup_handoffs.clauses(step) for part in re.split(r"\bthen\b", step[slice(*span)])]
    return bool(later) and all(map(is_done, filter(str.strip, parts)))


def recent_tasks(state: State, clock: int) -> list[Task]:
    """Return the tasks that are unfinished, or were finished after that clock, oldest first."""
    run, found = task_runs.current(state), list[Task]()
    while run and run["number"] >= 0 and len(found) < _MOST_LINES:
        listed = (TASKS.of(state, key) for key in state.newest(task_runs.listing(run, "tasks"), _MOST_LINES))
        recent = [task for task in listed if not task["outcome"] or state.event(task["outcome"]).clock > clock]
        found += recent
        run = run | {"number": run["number"] - 1} if recent else None
    return found[::-1]


class _Draft:
    def __init__(self, state: State, refs: dict[str, Any]) -> None:
        self._state = state
        self._previous: list[str] = refs["rollups"]
        self._fresh: list[str] = [*refs["covers"], *refs["decisions"]]
        self._carried: dict[str, list[Body]] = {section: [] for section in rollups.SECTIONS}
        self._summed_up: dict[str, set[str]] = {"built": set(), "abandoned": set()}
        self._take_over()
        drafted = [key for key in self._previous if rollups.is_drafted(state.body(key))]
        since = min((position_of(state, key) for key in drafted), default=0)
        news = state.newest(entries.NEWS, _MOST_NEWS, after=since)[::-1]
        self._news = [entry for key in news if (entry := ENTRIES.of(state, key))["kind"] in ("claim", "decision")]
        self._tasks = recent_tasks(state, min((state.event(key).clock for key in drafted), default=0))
        known = [*(cited.text("id") for listed in self._carried.values() for cited in listed), *self._fresh]
        self._entries = sorted((ENTRIES.of(state, key) for key in dict.fromkeys(known)), key=self._age)

    def _age(self, entry: Entry) -> tuple[bool, int]:
        """A key that sorts oldest first. An imported entry counts as older than all of the ledger's own."""
        return "importer" not in entry, self._state.event(entry["id"]).clock

    def _take_over(self) -> None:
        """Gather the earlier rollups' citations. Where an author wrote a section, that text stands for them."""
        state, queue, own = self._state, self._previous[::-1], len(self._fresh)
        for number, key in enumerate(queue):
            body, refs = state.body(key), state.event(key).refs
            written = [section for section in rollups.SECTIONS if body.optional(section)]
            if number >= _CARRIED or len(self._fresh) - own > _CARRIED:
                for section in self._summed_up:
                    self._carried[section].append(Body({"id": key, "role": "earlier"}))
                continue
            for section, carried in self._carried.items():
                cited = rollups.citations(state, key, section)
                if section in written:
                    carried.append(Body({"id": key, "role": section}))
                    cited = [one for one in cited if section not in self._summed_up or one.text("role") == "decision"]
                carried += cited
            if not rollups.is_drafted(body):
                self._fresh += [*refs.get("covers", ()), *refs.get("decisions", ())]
                queue += [other for other in reversed(refs.get("rollups", ())) if other not in queue]
                for section, summed_up in self._summed_up.items():
                    if section in written or key in summed_up:
                        summed_up.update(refs.get("covers", ()), refs.get("rollups", ()))

    def sections(self, checkout: branches.Checkout | None) -> dict[str, list[Citation]]:
        state = self._state
        live = [seam for seam in self._entries if SEAMS.includes(seam) and seam["status"] == entries.LIVE]
        open_ids = {*self._fresh, *(cited.text("id") for cited in self._carried["state"] + self._carried["next"])}
        standing = list(rollup_handoffs.still_standing(state, live, open_ids, checkout))
        abandoned = [*self._earlier("abandoned"), *self._abandoned()]
        built = [*self._earlier("built"), *self._built()]
        return {
            "built": self._tidy(list(self._still_built(built, abandoned)), "built"),
            "abandoned": self._tidy(abandoned, "abandoned"),
            **self._where_it_stands(standing),
        }

    def _earlier(self, section: str) -> list[Citation]:
        """Return those carried citations that still hold, with the newest of each kind."""
        kinds: dict[bool, list[Citation]] = {False: [], True: []}
        for cited in self._carried[section]:
            entry, role = ENTRIES.of(self._state, cited.text("id")), cited.text("role")
            if (section == "abandoned" and role != "rejected") or entry["status"] in (entries.LIVE, tasks.DONE):
                undone = [mark for mark in cited.texts("marks") if mark == "undone"]
                by = self._successor(entry) if role == "replaced" else cited.optional("by")
                again = _cite(entry, role, *undone, *self._flag(entry, role), by=by, spans=rollups.spans(cited))
                kinds[entry["kind"] == "decision"].append(again)
        kept = [cited for kind in kinds.values() for cited in kind[-_CARRIED:]]
        if len(kept) == len(kinds[False]) + len(kinds[True]):
            return kept
        links = [{"id": key, "role": "earlier"} for key in self._previous]
        return links + [cited for cited in kept if cited["role"] != "earlier"]

    def _new(self, section: str) -> Iterator[Entry]:
        fresh = set(self._fresh) - self._summed_up[section]
        return (entry for entry in self._entries if entry["id"] in fresh)

    def _built(self) -> Iterator[Citation]:
        for entry in self._new("built"):
            if entry["status"] == entries.LIVE and SEAMS.includes(entry):
                field, spans = rollup_handoffs.achieved(self._state, entry)
                yield from [_cite(entry, field, spans=spans)] * bool(spans)
            elif entry["status"] == entries.LIVE:
                yield _cite(entry, "decision")
        yield from (_cite(entry, "milestone") for entry in self._news if entry.get("shelf") == "genesis")
        done = (task for task in self._tasks if task["status"] == tasks.DONE)
        yield from (_cite(task, "task-done", *self._flag(task, "task-done")) for task in done)

    def _flag(self, entry: Entry, role: str) -> list[str]:
        """Mark a task that was finished without its own check."""
        if role != "task-done" or not unchecked(self._state, task := TASKS.of(self._state, entry["id"])):
            return []
        return ["unchecked", *["accepted"] * is_accepted(self._state, task)]

    def _abandoned(self) -> Iterator[Citation]:
        state = self._state
        for entry in self._new("abandoned"):
            body, is_live = state.body(entry["id"]), entry["status"] == entries.LIVE
            if entry["kind"] == "seam" and not is_live:
                yield _cite(entry, "withdrawn", by=entries.last_change(state, entry["id"]))
            if body.optional("abandoned"):
                yield _cite(entry, "abandoned")
            if body.parts("rejected") and is_live:
                yield _cite(entry, "rejected")
        for entry in self._news:
            cause = entries.last_change(state, entry["id"])
            # A claim that was retracted with no reason is most often a duplicate or a slip.
            is_wrong = entry["kind"] == "decision" or state.body(cause).optional("why")
            if entry["status"] == "overturned":
                resolution = RESOLUTIONS.get(state, cause)
                yield _cite(entry, "withdrawn", by=resolution["target"] if resolution else None)
            elif entry["status"] == "retracted" and is_wrong:
                yield _cite(entry, "withdrawn", by=cause)
            elif entry["status"] == "replaced" and entry["kind"] == "decision":
                yield _cite(entry, "replaced", by=self._successor(entry))
        for task in self._tasks:
            failures = [key for key in task["attempts"] if state.body(key).optional("text")]
            yield from (_cite(task, "attempt", by=key) for key in failures)
            if task["status"] == tasks.SKIPPED:
                yield _cite(task, "task-skipped", by=task["outcome"])

    def _successor(self, decision: Entry) -> str | None:
        """Return the decision that now stands in place of one, if any does."""
        while key := decision.get("replaced_by"):
            decision = ENTRIES.of(self._state, key)
        return decision["id"] if decision["status"] == entries.LIVE else None

    def _still_built(self, built: list[Citation], abandoned: list[Citation]) -> Iterator[Citation]:
        """Take out of the handoffs' words whatever was later said afresh, abandoned or found wrong."""
        state = self._state
        dropped = [
            (state.event(cited["id"]).clock, stems(found[1]))
            for cited in abandoned[-_CARRIED:]
            if cited["role"] == "abandoned" and (text := state.body(cited["id"]).optional("abandoned"))
            for span in rollup_handoffs.clauses(text)
            if (found := _SUBJECT.match(text[slice(*span)]))
        ]
        wrong = self._found_wrong(abandoned)
        texts = [state.body(cited["id"]).optional(cited["role"]) for cited in built]
        spans = (rollups.spans(Body(cited)) for cited in built)
        parts = [[(span, text[slice(*span)]) for span in own] for own, text in zip(spans, texts, strict=True)]
        for index, cited in enumerate(built):
            if not parts[index]:
                yield cited
                continue
            clock, kept, is_undone = state.event(cited["id"]).clock, [], "undone" in cited["marks"]
            later = [said for others in islice(parts, index + 1, index + LOOKED_AHEAD) for _, said in others]
            for span, said in parts[index]:
                is_dropped = any(when > clock and share(words, stems(said)) >= _NAMES for when, words in dropped)
                is_list = is_dropped and re.search(r",| and ", said)  # the rest of it may still hold
                is_undone = is_undone or bool(is_list)
                if (is_list or not is_dropped) and not _is_among(said, wrong) and not _is_said_again(said, later):
                    kept.append(span)
            if kept:
                yield _cite(ENTRIES.of(state, cited["id"]), cited["role"], *["undone"] * is_undone, spans=kept)

    def _found_wrong(self, abandoned: list[Citation]) -> list[str]:
        keys = [cited["id"] for cited in abandoned if cited["role"] in ("withdrawn", "replaced")]
        return [self._state.body(key).optional("text") for key in keys[-_CARRIED:]]

    def _tidy(self, cited: list[Citation], section: str) -> list[Citation]:
        """Cite each thing once. A very long section keeps its newest lines, and says so."""
        by_role = {(one["id"], one["role"], one.get("by") if one["role"] == "attempt" else None): one for one in cited}
        once = list(by_role.values())
        if section == "built":
            once.sort(key=lambda one: one["role"] == "decision")
        return [{"id": once[0]["id"], "role": "more"}] * (len(once) > _MOST_LINES) + once[-_MOST_LINES:] if once else []

    def _where_it_stands(self, standing: list[Standing]) -> dict[str, list[Citation]]:
        """Cite the last word on each line of work: first what is under way, newest first, then what was left."""
        state = self._state
        is_spread = len({rollup_handoffs.branch_of(state, one.seam["id"]) for one in standing} - {""}) > 1
        done = [task for task in self._tasks if task["status"] == tasks.DONE]
        wrong = self._found_wrong([*self._abandoned()])
        had_step = {*self._fresh, *(cited.text("id") for cited in self._carried["next"])}
        stopped, steps = [], []
        for one in sorted(standing, key=lambda one: (not one.is_left, not one.seam.get("automatic")))[::-1]:
            seam, body = one.seam, state.body(one.seam["id"])
            marks = ["branch"] * (is_spread and branches.is_placed(state, seam["id"]))
            marks += ["merged"] * one.is_merged + ["left"] * one.is_left
            text, is_finished = body.optional("stopped"), rollup_handoffs.is_finished(state, seam)
            has_step = seam["id"] in had_step and rollup_handoffs.has_step(state, one, is_alone=len(standing) == 1)
            if text and not (is_finished and (one.is_left or (one.is_merged and not has_step and standing[1:]))):
                is_undone = any(_is_among(text[slice(*span)], wrong) for span in rollup_handoffs.clauses(text))
                stopped.append(_cite(seam, "stopped", *marks, *["undone"] * is_undone))
            if has_step and not is_task_done(state, seam["id"], body.optional("next"), done):
                steps.append(_cite(seam, "next", *marks))
        return {
            "state": self._few(stopped + self._written("state", standing)) + list(self._open_tasks()),
            "next": self._few(steps + self._written("next", standing)),
        }

    def _written(self, section: str, standing: list[Standing]) -> list[Citation]:
        """Link to what an earlier rollup's author wrote here. With no handoff to overtake that, quote it."""
        keys = [cited.text("id") for cited in self._carried[section] if cited.text("role") == section]
        return [{"id": key, "role": "earlier" if standing else section} for key in self._previous if key in keys]

    def _few(self, cited: list[Citation]) -> list[Citation]:
        left = [one for one in cited if "left" in one.get("marks", ())]
        cut = left[_MOST_LEFT:] + cited[_MOST_LINES:]
        return [one for one in cited if one not in cut] + [{"id": one["id"], "role": "more"} for one in cut[:1]]

    def _open_tasks(self) -> Iterator[Citation]:
        unfinished = [task for task in self._tasks if task["status"] not in tasks.FINISHED]
        for task in unfinished[:_MOST_OPEN_TASKS]:
            yield _cite(task, "task-stuck" if task["status"] == tasks.STUCK else "task-open")
        yield from ({"id": task["id"], "role": "more"} for task in unfinished[_MOST_OPEN_TASKS:][:1])


def _cite(
    entry: Entry | Seam, role: str, *marks: str, by: str | None = None, spans: list[Span] | None = None
) -> Citation:
    return {
        "id": entry["id"],
        "role": role,
        "by": by or None,
        "spans": [end for span in spans or () for end in span],
        "marks": [*marks, *["disputed"] * bool(entry.get("disputes"))],
    }


def _is_among(said: str, texts: list[str]) -> bool:
    return any(compare(said, text) == "same" for text in texts)


def _is_said_again(said: str, later: list[str]) -> bool:
    """Whether a later clause has all of this one's words, denies it, or gives a new count of passing tests.

    Any other that differs in a number may be about another thing, as with "Migration 41 is applied".
    """
    words = stems(said)
    if words <= _OF_ANY_GOAL:
        return False
    changes = ("negation", "number") if "pass" in words else ("negation",)
    alike = (other for other in later if len(words & stems(other)) > 1)
    return any(words <= stems(other) or compare(said, other) in changes for other in alike)
