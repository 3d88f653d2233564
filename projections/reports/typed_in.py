"""Typed-in words, as items of the list of what needs attention and as a part of `resume`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ledger.format.events import OPERATOR
from projections.reports.resume_parts import Item, Part
from projections.views.typed_in import TypedIn

if TYPE_CHECKING:
    from projections.reports.attention import Finding


def findings(edits: Sequence[TypedIn]) -> "list[Finding]":
    """List them as waiting for the operator, who alone can dismiss them."""
    from projections.reports.attention import finding

    return [
        finding("typed-in", edit.id, OPERATOR, edit.message(), edit.command(OPERATOR), remedy=edit.command(None))
        for edit in edits
    ]


def part(edits: Sequence[TypedIn], reader: str | None) -> Part:
    """List them for any reader, since they may be a warning to whoever comes next."""

    def show(key: str, words: int) -> Item:
        edit = edits[int(key.removeprefix("typed/"))]
        return Item(f"- {edit.message(words)}\n  → {edit.command(reader)}")

    keys = [f"typed/{number}" for number in range(len(edits))]
    return Part("typed-in", "Typed into generated files", keys, show, fetch="handoff audit", urgent=True)
