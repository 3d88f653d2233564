"""The part of `resume` on the newest rollup: where the work stood, and its next step if that still stands."""

from projections.bodies import Body
from projections.reports.resume_parts import LOOKED_AT, Item, Part, Reading
from projections.rules import entries, rollups, seams
from projections.rules.entry_records import ENTRIES, ROLLUPS, SEAMS, Seam
from projections.text import clip
from projections.views import rollups as drafts
from projections.views import wording

_MOST_QUOTED = 3


def part(reading: Reading, step: Seam | None) -> Part:
    """`step` is the handoff that `resume` shows as the next step, whose words are not repeated."""
    state = reading.state

    def show(key: str, words: int) -> Item:
        rollup = ROLLUPS.of(state, key)
        name = f"{clip(state.body(key).text('slug'), 12)}{wording.through(state, rollup['through'])}"
        lines = [f"- {reading.label(rollup)} {name} (handoff show {key[:8]})"]
        later, is_written = _later_handoffs(reading, key, step), bool(state.body(key).optional("next"))
        here = [seam for seam in later if seam == step or reading.is_here(seam)]
        if stood := _quote(reading, key, "state", step, words):
            lines.append(f"  {'State then' if here else 'State'}: {stood}")
        if overtaker := next((seam for seam in here if not seam.get("automatic") or seam == step), None):
            lines.append(f"  Its next step is overtaken by handoff {overtaker['id'][:8]}.")
        elif following := _quote(reading, key, "next", step, words):
            remark = ", which is newer than the one above" if step and is_written else ""
            if doubts := here or later * is_written:  # an author's step may be about any branch
                remark = f", which handoff {doubts[0]['id'][:8]} may have overtaken"
            lines.append(f"  Its next step{remark}: {following}")
        return Item("\n".join(lines), key)

    newest = rollups.newest(state)
    is_urgent = bool(step and step.get("rolled_up_into")) and any(state.body(key).optional("next") for key in newest)
    return Part("rollup", "Newest rollup", newest, show, fetch="handoff show rollup", urgent=is_urgent)


def _later_handoffs(reading: Reading, rollup_id: str, step: Seam | None) -> list[Seam]:
    """Return the newest live handoffs that no rollup covers."""
    state = reading.state
    recent = [*state.newest(seams.UNCOVERED, LOOKED_AT), *([step["id"]] if step else [])]
    is_own = "importer" not in ROLLUPS.of(state, rollup_id)
    return [
        seam
        for seam in (SEAMS.of(state, key) for key in recent)
        if seam["status"] == entries.LIVE and not seam.get("rolled_up_into") and not (is_own and "importer" in seam)
    ]


def _quote(reading: Reading, rollup_id: str, section: str, step: Seam | None, words: int) -> str:
    """Return the author's text, or what the draft cites that is for this branch and still stands."""
    state, body = reading.state, reading.state.body(rollup_id)
    if written := body.optional(section):
        return clip(written, words)
    cited = drafts.citations(state, rollup_id, section)
    if not drafts.is_drafted(body) and (last := ROLLUPS.of(state, rollup_id)["through"]):
        cited = [Body({"id": last, "role": "stopped" if section == "state" else "next"})]
    told: list[str] = []
    for one in cited:
        entry = ENTRIES.of(state, one.text("id"))
        if len(told) == _MOST_QUOTED or entry["status"] != entries.LIVE or entry.get("disputes"):
            continue
        if step and entry["id"] == step["id"]:
            told.append("as above")
        elif one.text("role") in ("more", "earlier") or "left" in one.texts("marks"):
            continue
        elif not SEAMS.includes(entry) or (reading.is_here(entry) and not entry.get("automatic")):
            told.append(drafts.tell(state, one, words // 2))
    return " | ".join(told)
