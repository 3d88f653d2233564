"""Who is reading `resume` and when, and how an entry is shown to them. Each subject builds its parts with this."""

from collections.abc import Callable
from typing import NamedTuple

from projections.reports.budget import Item, Part
from projections.rules import entries, handshake_layout, seams
from projections.rules.entry_records import CONTRADICTIONS, ENTRIES, ROLLUPS, SEAMS, Entry
from projections.state.state import State
from projections.text import clip, day
from projections.views import wording

LOOKED_AT = 60
"""How many of a list's newest entries are considered, which keeps the cost the same on any ledger."""


class Reading(NamedTuple):
    state: State
    reader: str | None
    session: str | None  # the key of the reader's own session
    now: str
    pins_changed: Callable[[str], bool | None]  # asks the working tree about an entry's pins
    resumed: str | None  # the key of the session that a pasted beacon named

    def line(self, entry_id: str, words: int) -> Item:
        """Show an entry on one line. Its id, author and state come first, so that its text cannot imitate them."""
        state, entry = self.state, ENTRIES.of(self.state, entry_id)
        body, kind = state.body(entry_id), entry["kind"]
        text = clip(wording.gist(body), words * 3 if kind == "order" else words)
        if kind == "decision":
            text = f"decided: {text}, because {clip(body.text('because'), words)}"
        elif kind == "gap":
            text += f" (recover from {clip(body.text('source'), 8)})"
        elif CONTRADICTIONS.includes(entry):
            disputed = wording.gist(state.body(entry["target"])) if "target" in entry else body.text("claim")
            text = f'{entry.get("target", "")[:8]} "{clip(disputed, words)}" vs "{text}"'.strip()
        elif SEAMS.includes(entry):
            step = clip(body.text("next"), words // 2) or "none stated"
            text = f"{clip(body.text('goal'), words // 3)}. Next, for {seams.next_owner(entry) or 'anyone'}: {step}"
        elif kind == "brief":
            text += f" (handoff show {entry_id[:8]})"
        elif ROLLUPS.includes(entry):
            through = wording.through(state, entry["through"])
            built = body.optional("state") or body.optional("built")
            text = f"{text}{through}{': ' + clip(built, words) if built else ''} (handoff show {entry_id[:8]})"
        return Item(f"- {self.label(entry)} {text}", entry_id)

    def is_own(self, session: str | None) -> bool:
        return session is not None and session == self.session

    def flags(self, entry: Entry) -> list[str]:
        return wording.flags(self.state, entry, self.now, file_changed=self.pins_changed(entry["id"]))

    def label(self, entry: Entry) -> str:
        word = entries.state_word(entry)
        if entry["kind"] in ("seam", "rollup") and word != "contradicted":
            word = seams.status(entry) if SEAMS.includes(entry) else "rollup"
        marks = "; ".join(["brief" if entry["kind"] == "brief" else word, *self.flags(entry)])
        return f"{self.state.store.short_id(entry['id'])} [{wording.who(entry)} | {day(entry['date'])} | {marks}]"

    def shelf(self, name: str, title: str, *, urgent: bool = False) -> Part:
        keys = self.state.newest(f"shelf/{name}", LOOKED_AT)
        total = handshake_layout.count(self.state, name)
        return Part(name, title, keys, self.line, fetch=f"handoff show {name}", total=total, urgent=urgent)
