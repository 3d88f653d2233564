"""How an entry is put into words wherever it is shown. Plain text: the caller escapes it."""

from ledger.format.events import Event
from projections.rules import entries, seams
from projections.state.state import Record, State
from projections.text import day, speaker
from projections.views.bodies import Body

MARKS = {
    "confirmed": "Σ.⊤",
    "verified": "Σ.✓",
    "reported": "Σ.▷",
    "partly verified": "Σ.◐",
    "contradicted": "Σ.⊠",
    "gap": "◌",
}
UNKNOWN_ORIGIN = "[ORIGIN: ◌ — needs attribution]"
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


def who(entry: Record) -> str:
    return speaker(entry["author"], "importer" in entry) + (", automatic" if entry.get("automatic") else "")


def who_said(event: Event) -> str:
    return speaker(entries.author_of(event), "imported" in event.refs)


def marked_state(entry: Record) -> str:
    word = entries.state_word(entry)
    if entry["kind"] == "seam" and word != "contradicted":
        return seams.status(entry)
    return f"{MARKS[word]} {word}" if word in MARKS else word


def attribution(entry: Record) -> str:
    """`[author | date | state]` and the short id. It holds nothing that a user typed."""
    signed = f"[{who(entry)} | {day(entry['date'])} | {marked_state(entry)}] `{entry['id'][:8]}`"
    return signed if entry["author"] else f"{UNKNOWN_ORIGIN} {signed}"


def flags(state: State, entry: Record, now: str, *, file_changed: bool | None = None) -> list[str]:
    """Reasons for doubt that the state does not give. `file_changed` is what the working tree says, if it was asked."""
    found = []
    if entry.get("changed") if file_changed is None else file_changed:
        found.append("stale: its pinned file has changed")
    elif entries.has_aged(state, entry, now):
        found.append(f"stale: unchecked since {day(entry['checked'])}")
    for basis in (state[basis_id] for basis_id in entry.get("shaky", [])[:2]):
        fault = entries.state_word(basis) if entries.is_discredited(basis) else "in doubt"
        found.append(f"rests on {basis['id'][:8]}, which is {fault}")
    if entry.get("held"):
        found.append("awaits the operator's confirmation")
    return found


def gist(body: Body) -> str:
    """The one text that stands for an event."""
    return next(filter(None, map(body.text, _GIST_FIELDS)), "")


def pin_label(pin: Body) -> str:
    first, lines = pin.number("first"), pin.number("lines") or 1
    return pin.text("path") + (f":{first}" if first else "") + (f"-{first + lines - 1}" if first and lines > 1 else "")


def run_outcome(run: Body) -> str:
    status = run.number("exit")
    return f"stopped after {run.number('timeout')} s" if status is None else f"exit {status}"


def ack_command(seam_id: str) -> str:
    return f'handoff ack {seam_id[:8]} --understood "…" --first-action "…"'


def transcript(run: Body, remark: str = "") -> str:
    """Show a captured command as a terminal would, then how it ended."""
    return f"$ {run.text('command')}\n{run.optional('output')}".rstrip() + f"\n({run_outcome(run)}{remark})"
