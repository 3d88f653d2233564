"""How an entry is put into words wherever it is shown. Plain text: the caller escapes it."""

from ledger.format.events import Event
from projections.bodies import Body
from projections.rules import entries, seams
from projections.rules.entry_records import CLAIMS, ENTRIES, SEAMS, Entry
from projections.state.state import State
from projections.text import clip, day, minute, speaker
from projections.views.branches import Elsewhere, PinCheck

MARKS = {
    "confirmed": "Σ.⊤",
    "verified": "Σ.✓",
    "reported": "Σ.▷",
    "partly verified": "Σ.◐",
    "contradicted": "Σ.⊠",
    "gap": "◌",
}
WAITING = "waiting for admission"
FAILURES = {"limit": "The session hit a usage limit.", "error": "The session's last turn did not finish."}
"""How an automatic handoff begins if a failure caused it. `resume` knows such a handoff by these words."""
CUT_OFF = "The session was cut off."
OWN_WORDS = "Its own notes and task:"
"""How the paragraph of an automatic handoff begins in whose place `resume` quotes them."""
CAPTURED_AS = "What it did: handoff show"
"""Begins the last paragraph of an automatic handoff that is not in the session of its captures, whose key follows."""
UNKNOWN_ORIGIN = "[ORIGIN: ◌ — needs attribution]"
INSTRUCTIONS = {
    "research": "Read only these notes. Give link targets exactly, and keep what you observed (Verified Gaps) apart "
    "from what you propose (Suggested Notes, Graph Repairs).",
    "verify": "Check these claims against the files, and record each result with `handoff confirm` or "
    "`handoff contradict`.",
}
_GIST_FIELDS = (
    "text",
    "goal",
    "next",
    "stopped",
    "understood",
    "slug",
    "note",
    "path",
    "summary",
    "why",
    "name",
    "role",
)


def who(entry: Entry) -> str:
    is_automatic = SEAMS.includes(entry) and entry.get("automatic")
    return speaker(entry["author"], "importer" in entry) + (", automatic" if is_automatic else "")


def who_said(event: Event) -> str:
    return speaker(entries.author_of(event), "imported" in event.refs)


def marked_state(entry: Entry) -> str:
    word = entries.state_word(entry)
    if SEAMS.includes(entry) and word != "contradicted":
        return seams.status(entry)
    return f"{MARKS[word]} {word}" if word in MARKS else word


def attribution(entry: Entry) -> str:
    """Return `[author | date | state]` and the short id. The result holds nothing that a user typed."""
    signed = f"[{who(entry)} | {day(entry['date'])} | {marked_state(entry)}] `{entry['id'][:8]}`"
    return signed if entry["author"] else f"{UNKNOWN_ORIGIN} {signed}"


def flags(state: State, entry: Entry, now: str, *, file_changed: PinCheck = None) -> list[str]:
    """List the reasons to doubt an entry, beyond its state. `file_changed` is None if the files were not checked."""
    found = waiting_marks(state, entry)
    if pins_have_changed(entry, file_changed):
        found.append("stale: its pinned file has changed")
    elif CLAIMS.includes(entry) and entries.has_aged(state, entry, now):
        found.append(f"stale: unchecked since {day(entry['checked'])}")
    if isinstance(file_changed, Elsewhere):
        since = ", where its lines have changed" if CLAIMS.includes(entry) and entry.get("changed") else ""
        found.append(f"pinned on {file_changed.place}{since or ('' if file_changed.is_sure else ', not checked here')}")
    for basis in (ENTRIES.of(state, basis_id) for basis_id in entry.get("shaky", [])[:2]):
        fault = entries.state_word(basis) if entries.is_discredited(basis) else "in doubt"
        found.append(f"rests on {basis['id'][:8]}, which is {fault}")
    if entry.get("held"):
        found.append("awaits the operator's confirmation")
    return found


def waiting_marks(state: State, entry: Entry) -> list[str]:
    """In a preview, say if an entry, or the last change to it, has no effect yet on other machines."""
    if entry["id"] in state.waiting:
        return [WAITING]
    is_changed = state.waiting and entries.last_change(state, entry["id"]) in state.waiting
    return [f"last change {WAITING}"] if is_changed else []


def pins_have_changed(entry: Entry, file_changed: PinCheck) -> bool:
    """Go by the working tree if it was asked, and otherwise by what the last handoff found."""
    return CLAIMS.includes(entry) and entry.get("changed", False) if file_changed is None else file_changed is True


def gist(body: Body) -> str:
    """Return an event's main text."""
    return next(filter(None, map(body.text, _GIST_FIELDS)), "")


def quote(state: State, entry_id: str, words: int = 16) -> str:
    """Give an entry's short id and the start of its text."""
    return f'{entry_id[:8]} "{clip(gist(state.body(entry_id)), words)}"'


def pins(state: State, entry: Entry) -> list[Body]:
    source = entry.get("pins") if CLAIMS.includes(entry) else None
    return state.body(source).parts("pins") if source else []


def pin_label(pin: Body) -> str:
    first, lines = pin.number("first"), pin.number("lines") or 1
    return pin.text("path") + (f":{first}" if first else "") + (f"-{first + lines - 1}" if first and lines > 1 else "")


def run_outcome(run: Body) -> str:
    status = run.number("exit")
    return f"stopped after {run.number('timeout')} s" if status is None else f"exit {status}"


def reply_command(message_id: str, template: str | None) -> str:
    lists = ' --gap "…" --suggest "…" --repair "…"' if template == "research" else ""
    return f'handoff reply {message_id[:8]} "…"{lists}'


def ack_command(seam_id: str) -> str:
    return f'handoff ack {seam_id[:8]} --understood "…" --first-action "…"'


def transcript(run: Body, remark: str = "") -> str:
    """Show a captured command as a terminal would, then how it ended."""
    return f"$ {run.text('command')}\n{run.optional('output')}".rstrip() + f"\n({run_outcome(run)}{remark})"


def through(state: State, seam_id: str | None) -> str:
    """Say how far a rollup reaches, given the last handoff that it covers."""
    return f" through {minute(SEAMS.of(state, seam_id)['date'])}" if seam_id else ""
