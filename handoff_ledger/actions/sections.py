"""Tidying the handshake: one's own entries, or as the operator anyone's."""

import re
from collections.abc import Sequence

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.results import Id, Json, Recorded, one_or_more
from handoff_ledger.when import When
from ledger.errors import Refused
from projections.rules import handshake_layout
from projections.rules.entry_records import ENTRIES

CLAIM_SECTIONS = {
    "manifold": ("active manifold", "active", "status", "state"),
    "primer": ("lx primer", "lx"),
    "genesis": ("genesis record", "milestone", "milestones"),
    "manifest": ("file manifest", "files"),
    "roster": ("ship state", "ship"),
    "protocol": ("handshake protocol",),
}
_OTHER_COMMANDS = {
    "order": 'order "TEXT"',
    "reason": 'decide "TEXT" --because "WHY"',
    "decision": 'decide "TEXT" --because "WHY"',
    "contradiction": 'contradict ID "TEXT"',
    "gap": 'gap "TEXT" --from SOURCE',
}


def section_named(given: str, owner: str | None) -> str | None:
    """Return a claim's section from any usual spelling of it, or None for the owner's own section."""
    words = " ".join(re.findall(r"[^\W_]+", given.lower()))
    own = " ".join(re.findall(r"[^\W_]+", owner or ""))
    for section, others in CLAIM_SECTIONS.items():
        if words == section or words in others:
            return section
    if words in ("own", "append", own, f"append {own}") and words:
        return None
    for word, command in _OTHER_COMMANDS.items():
        if word in words:
            raise Refused(f'Claims do not go in "{given[:40]}".', f"handoff {command}")
    raise Refused(
        f'"{given[:40]}" is not a section for this claim. An APPEND section is its owner\'s alone.',
        "use --section manifold, primer, genesis, manifest or roster, or leave it out for your own",
    )


class SectionActions(WorkspaceCore):
    def move(self, target: Id, section: str, *, why: str | None = None) -> Recorded:
        """Move a claim to a section, or with "own" back to its author's."""
        with self._reading() as view:
            entry = ENTRIES.get(view.state, self._resolve(view.state, target))
        place = section_named(section, entry["author"] if entry else None)
        return self._record("move", {"why": why}, {"section": place}, ids={"target": target})

    def merge(self, keep: Id, duplicates: Id | Sequence[Id], *, why: str | None = None) -> Recorded:
        """Take duplicates out of the handshake in favour of one entry. They stay in history."""
        targets = one_or_more(duplicates)
        return self._record("merge", {"why": why}, ids={"into": keep, "targets": targets})

    def prune(self, targets: Id | Sequence[Id], *, why: str | None = None) -> Recorded:
        """Take entries out of the handshake. They stay in history."""
        return self._record("prune", {"why": why}, ids={"targets": one_or_more(targets)})

    def sections(self, *, at: When | Id | None = None) -> list[Json]:
        """Each part of the handshake that holds entries: its `name` for `show`, its `section`, and its `entries`."""
        with self._reading(at) as view:
            counts = {name: handshake_layout.count(view.state, name) for name in view.state.oldest("shelves")}
        return [
            {"name": name, "section": handshake_layout.section_of(name), "entries": n}
            for name, n in counts.items()
            if n
        ]
