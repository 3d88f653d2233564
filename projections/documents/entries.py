"""An entry's lines in the documents that show it. `words` shortens each text; None leaves it whole."""

from projections.bodies import Body
from projections.documents.markdown import code, inline
from projections.documents.page import Line, revised
from projections.rules import entries, project, seams
from projections.rules.entry_records import (
    CLAIMS,
    CONTRADICTIONS,
    ENTRIES,
    RESOLUTIONS,
    SEAMS,
    Contradiction,
    Entry,
    Seam,
)
from projections.state.state import State
from projections.text import day
from projections.views import grounds, handoffs, wording

_BREAK = "  "  # asks for a line break, which `without_trailing_space` spells; Markdown would run the lines together
_UPHELD = {"claim": "the claim stands", "contradiction": "the contradiction stands", "neither": "neither stands"}
_REJECTED_SHOWN = 2
_ROUND = str.maketrans("[]", "()")


def entry_lines(state: State, entry: Entry, now: str, words: int | None) -> list[Line]:
    """Return a list item, or a paragraph with an empty line after it."""
    body = state.body(entry["id"])
    flags = "".join(f" ⚠ {flag}" for flag in wording.flags(state, entry, now))
    signed = signature(state, entry, words, has_evidence=_shows_its_ground(state, entry)) + flags
    if entry["kind"] == "decision":
        return _paragraph(_decision(entry, body, signed, words))
    if CONTRADICTIONS.includes(entry):
        return _paragraph(_contradiction(state, entry, body, signed, words))
    if entry["kind"] == "gap":
        heading = f"[GAP — needs recovery from {inline(body.text('source'), words and 12)}]"
        return _paragraph([(heading, entry["id"]), (f"{inline(body.text(), words)} {signed}", entry["id"])])
    if SEAMS.includes(entry):
        return _seam(state, entry, body, signed, words)
    return [(f"- {_statement(state, entry, body, words)} {signed}", entry["id"])]


def signature(state: State, entry: Entry, words: int | None = None, *, has_evidence: bool = False) -> str:
    """Return an entry's attribution, then what verified it, unless its line `has_evidence`, and any failed check."""
    signed = wording.attribution(entry)
    marked = shown = wording.marked_state(entry)
    if grounds.shown_state(entry) == "failed":
        shown = "check failed"
    elif SEAMS.includes(entry) and not entry.get("disputes"):
        shown = handoff_state(state, entry).partition(":")[0]  # an attribution holds nothing that a user typed
    notes = {"—": "" if has_evidence else grounds.support(state, entry), "⚠": grounds.failure(state, entry)}
    # A square bracket after the attribution would make it ambiguous which is the true one.
    told = "".join(f" {mark} {inline(note.translate(_ROUND), words)}" for mark, note in notes.items() if note)
    return signed.replace(f"| {marked}]", f"| {shown}]") + told if (told or shown != marked) and revised() else signed


def handoff_state(state: State, seam: Seam) -> str:
    if seam["status"] != entries.LIVE:
        return seams.status(seam)
    told = handoffs.plain_state(state, seam, in_file=True)
    return "no receiver named" if told == "open" else told  # which stays true once it is superseded


def _shows_its_ground(state: State, entry: Entry) -> bool:
    """Whether `_statement` gives the evidence that set an entry's state."""
    source = entry.get("check") or entry["id"]
    is_statement = entry["kind"] != "decision" and not SEAMS.includes(entry)
    return is_statement and "importer" not in entry and bool(evidence(state.body(source), 1))


def cited_claim(state: State, claim_id: str) -> Line:
    """Return a claim's line in a brief or a thread. The rule that cites it must call `entries.show_in`."""
    claim = CLAIMS.of(state, claim_id)
    doubts = {"its pinned file has changed": claim.get("changed"), "it rests on a claim in doubt": claim.get("shaky")}
    flags = "".join(f" ⚠ {doubt}" for doubt, holds in doubts.items() if holds)
    return f"- {inline(state.body(claim_id).text())} {signature(state, claim)}{flags}", claim_id


def rejected_option(option: Body, words: int | None) -> str:
    return " — ".join(inline(part, words) for part in (option.text("alternative"), option.optional("why")) if part)


def evidence(body: Body, words: int | None) -> str:
    """Describe the evidence of a claim, check or contradiction, saying which was captured and which typed."""
    brief = words and max(min(8, words // 2), words // 3)
    found = []
    if (run := body.part("run")).fields:
        found.append(f"captured: {code(run.text('command'), brief)}, {wording.run_outcome(run)}")
    if pins := body.parts("pins"):
        found.append("pinned: " + ", ".join(code(wording.pin_label(pin), brief) for pin in pins[: words and 2]))
    if typed := body.optional("evidence"):
        found.append(f"typed evidence: {inline(typed, brief)}")
    return "; ".join(found)


def _statement(state: State, entry: Entry, body: Body, words: int | None) -> str:
    text, support = inline(body.text(), words), evidence(body, words)
    if entry.get("shelf") == "unconfirmed-orders":
        return f"NOT IN FORCE: {text}"
    if (check := entry.get("check")) and (checked := evidence(state.body(check), words)):
        # Mere words from a checker do not displace what the product captured for the author.
        is_weaker = _is_captured(state, entry["id"]) and not _is_captured(state, check)
        checker = f"checked by {state.event(check).actor}"
        support = f"{support}; {checker}" if is_weaker else f"{checker}; {checked}"
    return f"{text} ({support})" if support else text


def _is_captured(state: State, event_id: str) -> bool:
    return state.event(event_id).refs.get("proof") in ("file", "run")


def _paragraph(lines: list[Line]) -> list[Line]:
    return [*((text + _BREAK, source) for text, source in lines[:-1]), lines[-1], ("", None)]


def _decision(entry: Entry, body: Body, signed: str, words: int | None) -> list[Line]:
    lines = [f"DECISION: {inline(body.text(), words)}", f"BECAUSE: {inline(body.text('because'), words)}"]
    rejected = body.parts("rejected")
    shown = rejected[: words and _REJECTED_SHOWN]
    lines += [f"REJECTED: {rejected_option(option, words and words // 2)}" for option in shown]
    if len(rejected) > len(shown):
        lines[-1] += f" (and {len(rejected) - len(shown)} more)"
    if witnesses := body.texts("witnesses"):
        lines.append(f"WITNESS: {inline(', '.join(witnesses), words)}")
    lines.append(f"DATE: {day(entry['date'])} {signed}")
    return [(line, entry["id"]) for line in lines]


def _contradiction(state: State, entry: Contradiction, body: Body, signed: str, words: int | None) -> list[Line]:
    if "target" in entry:
        target = ENTRIES.of(state, entry["target"])
        has_fallen = target["status"] != entries.LIVE and entry["status"] == entries.LIVE
        fate = f", since {target['status']}" if has_fallen else ""
        claim = f"{inline(wording.gist(state.body(target['id'])), words)} (`{target['id'][:8]}`{fate})"
        section = entry.get("section", "a handoff")
    else:
        claim, section = inline(body.text("claim"), words), inline(body.optional("section"), 6) or "unknown"
    support = evidence(body, words)
    counter = inline(body.text(), words) + (f" ({support})" if support else "")
    parties = f"[{entry['author'] or 'unknown'}] CONTRADICTS [{section}] by [{entry['against'] or 'unknown'}]"
    lines: list[Line] = [(f"[{day(entry['date'])}] {parties}: {claim} vs {counter} {signed}", entry["id"])]
    if resolution_id := entry.get("resolution") or entry.get("proposed"):
        resolution = RESOLUTIONS.of(state, resolution_id)
        said = [_UPHELD.get(resolution["uphold"] or "", ""), inline(state.body(resolution_id).optional("note"), words)]
        waits = "" if entry.get("resolution") else " ⚠ not in effect until the operator confirms it"
        outcome = ". ".join(filter(None, said)) or "resolved"
        lines.append((f"RESOLUTION: {outcome} {wording.attribution(resolution)}{waits}", resolution_id))
    return lines


def _seam(state: State, entry: Seam, body: Body, signed: str, words: int | None) -> list[Line]:
    owner = seams.next_owner(entry) or "nobody yet"
    if entry["shelf"] == "awaiting":
        label = "Awaits an ACK from " + ("anyone" if owner == project.ANYONE else owner)
    else:
        label = f"Next step for {owner}" + (", who has taken it" if entry.get("ack") else "")
    brief = words and words // 2
    context = [(title, body.optional(name)) for title, name in (("Goal", "goal"), ("Stopped at", "stopped"))]
    if (standing := handoff_state(state, entry)).startswith("declined") and revised():
        who, _, reason = standing.partition(": ")
        context.insert(0, (f"D{who[1:]}", reason))
        if entry["shelf"] == "awaiting" and owner != project.ANYONE:
            label = f"Next step for {entry['author'] or 'nobody yet'}, whose offer was declined"
    lines = [f"- **{label}:** {inline(body.text('next') or 'none stated', words)} {signed}"]
    if told := " · ".join(f"{title}: {inline(text, brief)}" for title, text in context if text):
        lines.append(f"  - {told}")
    return [(line, entry["id"]) for line in lines]
