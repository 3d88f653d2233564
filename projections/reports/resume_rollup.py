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
        later = _later_handoff(reading, key, step)
        if stood := _quote(reading, key, "state", None if later else step, words):
            lines.append(f"  {'State then' if later else 'State'}: {stood}")
        if later:
            lines.append(f"  Its next step is overtaken by handoff {later['id'][:8]}.")
        elif following := _quote(reading, key, "next", step, words):
            is_newer = step and step.get("rolled_up_into") and state.body(key).optional("next")
            lines.append(f"  Its next step{', which is newer than the one above' * bool(is_newer)}: {following}")
        return Item("\n".join(lines), key)

    return Part("rollup", "Newest rollup", rollups.newest(state), show, fetch="handoff show rollup")


def _later_handoff(reading: Reading, rollup_id: str, step: Seam | None) -> Seam | None:
    """Return the newest handoff for this branch that the rollup does not cover."""
    state = reading.state
    recent = [*state.newest(seams.UNCOVERED, LOOKED_AT), *([step["id"]] if step else [])]
    is_own = "importer" not in ROLLUPS.of(state, rollup_id)
    for seam in (SEAMS.of(state, key) for key in recent):
        is_later = not seam.get("rolled_up_into") and not (is_own and "importer" in seam)
        if is_later and seam["status"] == entries.LIVE and (seam == step or reading.is_here(seam)):
            return seam
    return None


def _quote(reading: Reading, rollup_id: str, section: str, step: Seam | None, words: int) -> str:
    """Return the author's text, or what the draft cites that is for this branch and still stands."""
    state, body = reading.state, reading.state.body(rollup_id)
    if written := body.optional(section):
        return clip(written, words)
    cited = drafts.citations(state, rollup_id, section)
    if not drafts.is_drafted(body) and (last := ROLLUPS.of(state, rollup_id)["through"]):
        cited = [Body({"id": last, "role": "stopped" if section == "state" else "next"})]
    told = []
    for one in cited:
        entry = ENTRIES.of(state, one.text("id"))
        if len(told) == _MOST_QUOTED or entry["status"] != entries.LIVE or entry.get("disputes"):
            continue
        if step and entry["id"] == step["id"]:
            told.append("as above")
        elif one.text("role") in ("more", "earlier") or (section == "next" and "left" in one.texts("marks")):
            continue
        elif not SEAMS.includes(entry) or (reading.is_here(entry) and not entry.get("automatic")):
            told.append(drafts.tell(state, one, words // 2))
    return " | ".join(told)
