"""The words of a rollup's draft. Plain text: the caller escapes it.

A draft is a signed list of citations for each section. How they are picked may change from release to release. How
they are worded here may not, since a rollup's file never changes. For the same reason no entry's state is read.
"""

from projections.bodies import Body
from projections.rules.entry_records import ENTRIES
from projections.state.state import State
from projections.text import clip, day
from projections.views import branches, wording

SECTIONS = ("built", "abandoned", "state", "next")
_LABELS = {
    "milestone": "Milestone",
    "task-done": "Task done",
    "task-open": "Task to do",
    "task-stuck": "Task stuck",
    "task-skipped": "Task skipped",
    "attempt": "Failed attempt at",
    "replaced": "Decision replaced",
}
_MARKS = {
    "disputed": "disputed",
    "undone": "some of this was later abandoned or withdrawn",
    "unchecked": "finished without its own check",
    "accepted": "accepted by the operator",
    "merged": "since merged",
    "left": "as of {day}; no later handoff follows it up",
}


def is_drafted(body: Body) -> bool:
    """Whether a rollup has citations. One from release 0.1.0, or from an import, has none."""
    return "draft" in body.fields


def citations(state: State, rollup_id: str, section: str) -> list[Body]:
    """Replay does not check a body, so this passes over any citation of an event that the rollup had not seen."""
    clock = state.event(rollup_id).clock

    def is_seen(event_id: str) -> bool:
        event = state.find_event(event_id)
        return bool(event and event.clock < clock and state.holds(event))

    return [
        cited
        for cited in state.body(rollup_id).part("draft").parts(section)
        if is_seen(cited.optional("id")) and ENTRIES.get(state, cited.optional("id"))
        if not cited.optional("by") or is_seen(cited.optional("by"))
    ]


def spans(cited: Body) -> list[tuple[int, int]]:
    ends = cited.numbers("spans")
    return list(zip(ends[::2], ends[1::2], strict=False))


def quoted(state: State, cited: Body) -> str:
    """Return the cited field of a handoff or a rollup, or the cited parts of it, on one line."""
    body = state.body(cited.optional("id"))
    text = body.text(cited.optional("role"))
    if spans(cited) and not body.erased:
        return "; ".join(text[start:end] for start, end in spans(cited))
    return text.strip().removeprefix("- ").replace("\n- ", "; ")


def tell(state: State, cited: Body, words: int, *, with_goal: bool = True) -> str:
    """Put a citation into words, after anything that qualifies it."""
    key, role = cited.optional("id"), cited.optional("role")
    entry, body = ENTRIES.of(state, key), state.body(key)
    cause = state.body(by) if (by := cited.optional("by")) else Body(None)
    if role == "decision":
        told = f"Decided: {clip(body.text(), words)}, because {clip(body.text('because'), words)}"
    elif role in _LABELS or role == "withdrawn":
        label = _LABELS.get(role) or f"{'Handoff' if entry['kind'] == 'seam' else entry['kind'].title()} withdrawn"
        reason = clip(wording.gist(cause), words)
        if role == "replaced" and by:
            reason = f"now {reason}, because {clip(cause.text('because'), words)}"
        told = " — ".join(filter(None, [f"{label}: {clip(wording.gist(body), words)}", reason]))
    else:
        goal = clip(body.optional("goal"), 20) if with_goal and role != "abandoned" else ""
        told = " → ".join(filter(None, [goal, clip(quoted(state, cited), words)]))
    marks = [branches.place(state, key)] * ("branch" in cited.texts("marks"))
    marks += [_MARKS[mark].format(day=day(entry["date"])) for mark in cited.texts("marks") if mark in _MARKS]
    return f"({'; '.join(marks)}) {told}" if marks else told
