"""An entry's lines in the handshake and its overflow pages. `words` shortens each text; None leaves it whole."""

from projections.documents.markdown import code, inline
from projections.documents.page import Line
from projections.rules import entries, project, seams
from projections.state.state import Record, State
from projections.text import day
from projections.views import wording
from projections.views.bodies import Body

_BREAK = "  "  # two spaces end a line in Markdown, which would otherwise run these labelled lines together
_UPHELD = {"claim": "the claim stands", "contradiction": "the contradiction stands", "neither": "neither stands"}
_REJECTED_SHOWN = 2
_CAPTURED = ("file", "run")


def entry_lines(state: State, entry: Record, now: str, words: int | None) -> list[Line]:
    """A list item, or a paragraph with an empty line after it."""
    body = state.body(entry["id"])
    signed = wording.attribution(entry) + "".join(f" ⚠ {flag}" for flag in wording.flags(state, entry, now))
    if entry["kind"] == "decision":
        return _paragraph(_decision(entry, body, signed, words))
    if entry["kind"] == "contradiction":
        return _paragraph(_contradiction(state, entry, body, signed, words))
    if entry["kind"] == "gap":
        heading = f"[GAP — needs recovery from {inline(body.text('source'), words and 12)}]"
        return _paragraph([(heading, entry["id"]), (f"{inline(body.text(), words)} {signed}", entry["id"])])
    if entry["kind"] == "seam":
        return _seam(entry, body, signed, words)
    return [(f"- {_statement(state, entry, body, words)} {signed}", entry["id"])]


def evidence(body: Body, words: int | None) -> str:
    """What a claim, check or contradiction offers, with the captured apart from the merely typed."""
    brief = words and max(min(8, words // 2), words // 3)
    found = []
    if (run := body.part("run")).fields:
        found.append(f"captured: {code(run.text('command'), brief)}, {wording.run_outcome(run)}")
    if pins := body.parts("pins"):
        found.append("pinned: " + ", ".join(code(wording.pin_label(pin), brief) for pin in pins[: words and 2]))
    if typed := body.optional("evidence"):
        found.append(f"typed evidence: {inline(typed, brief)}")
    return "; ".join(found)


def _statement(state: State, entry: Record, body: Body, words: int | None) -> str:
    text, support = inline(body.text(), words), evidence(body, words)
    if entry.get("shelf") == "unconfirmed-orders":
        return f"NOT IN FORCE: {text}"
    if entry.get("check"):
        checked = evidence(state.body(entry["check"]), words)
        # Mere words from a checker do not displace what the product captured for the author.
        is_weaker = entry.get("proof") in _CAPTURED and state.event(entry["check"]).refs.get("proof") not in _CAPTURED
        checker = f"checked by {state.event(entry['check']).actor}"
        if checked:
            support = f"{support}; {checker}" if is_weaker else f"{checker}; {checked}"
    return f"{text} ({support})" if support else text


def _paragraph(lines: list[Line]) -> list[Line]:
    return [*((text + _BREAK, source) for text, source in lines[:-1]), lines[-1], ("", None)]


def _decision(entry: Record, body: Body, signed: str, words: int | None) -> list[Line]:
    lines = [f"DECISION: {inline(body.text(), words)}", f"BECAUSE: {inline(body.text('because'), words)}"]
    rejected = body.parts("rejected")
    shown = rejected[: words and _REJECTED_SHOWN]
    for option in shown:
        parts = filter(None, [option.text("alternative"), option.optional("why")])
        lines.append("REJECTED: " + " — ".join(inline(part, words and words // 2) for part in parts))
    if len(rejected) > len(shown):
        lines[-1] += f" (and {len(rejected) - len(shown)} more)"
    if witnesses := body.texts("witnesses"):
        lines.append(f"WITNESS: {inline(', '.join(witnesses), words)}")
    lines.append(f"DATE: {day(entry['date'])} {signed}")
    return [(line, entry["id"]) for line in lines]


def _contradiction(state: State, entry: Record, body: Body, signed: str, words: int | None) -> list[Line]:
    if "target" in entry:
        target = state[entry["target"]]
        fate = (
            f", since {target['status']}"
            if target["status"] != entries.LIVE and entry["status"] == entries.LIVE
            else ""
        )
        claim = f"{inline(wording.gist(state.body(target['id'])), words)} (`{target['id'][:8]}`{fate})"
        section = entry["in"] or "a handoff"
    else:
        claim, section = inline(body.text("claim"), words), inline(body.optional("section"), 6) or "unknown"
    support = evidence(body, words)
    counter = inline(body.text(), words) + (f" ({support})" if support else "")
    parties = f"[{entry['author'] or 'unknown'}] CONTRADICTS [{section}] by [{entry['against'] or 'unknown'}]"
    lines: list[Line] = [(f"[{day(entry['date'])}] {parties}: {claim} vs {counter} {signed}", entry["id"])]
    if resolution_id := entry.get("resolution") or entry.get("proposed"):
        resolution = state[resolution_id]
        said = [_UPHELD.get(resolution["uphold"], ""), inline(state.body(resolution_id).optional("note"), words)]
        waits = "" if entry.get("resolution") else " ⚠ not in effect until the operator confirms it"
        outcome = ". ".join(filter(None, said)) or "resolved"
        lines.append((f"RESOLUTION: {outcome} {wording.attribution(resolution)}{waits}", resolution_id))
    return lines


def _seam(entry: Record, body: Body, signed: str, words: int | None) -> list[Line]:
    owner = seams.next_owner(entry) or "nobody yet"
    if entry["shelf"] == "awaiting":
        label = "Awaits an ACK from " + ("anyone" if owner == project.ANYONE else owner)
    else:
        label = f"Next step for {owner}" + (", who has taken it" if entry.get("ack") else "")
    brief = words and words // 2
    context = [(title, body.optional(name)) for title, name in (("Goal", "goal"), ("Stopped at", "stopped"))]
    lines = [f"- **{label}:** {inline(body.text('next') or 'none stated', words)} {signed}"]
    if told := " · ".join(f"{title}: {inline(text, brief)}" for title, text in context if text):
        lines.append(f"  - {told}")
    return [(line, entry["id"]) for line in lines]
