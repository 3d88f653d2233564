"""What a project's files still show of events that its database may have lost."""

from contextlib import suppress
from typing import NamedTuple

from handoff_ledger.files.compare import read_file
from handoff_ledger.files.render_state import RenderState
from handoff_ledger.git_note import GitNote
from handoff_ledger.layout import DOCUMENT_SUFFIXES, Layout
from ledger.errors import HandoffError
from ledger.format.checkpoints import checkpoint_in
from ledger.store.database import Store
from projections.documents.footer import normalise, read_footer
from projections.text import plural

_NAMED = 5


class Trace(NamedTuple):
    event: str
    """The start of its id."""
    path: str | None
    """The generated file whose footer names it. None if a worktree's render state does."""


class Traces:
    """Read them before anything is rendered, which would wipe them out."""

    def __init__(self, layout: Layout, ledger: str | None) -> None:
        self._traces = [trace for tree in layout.worktrees() if ledger for trace in _traces_in(tree, ledger)]
        checkpoint = checkpoint_in(GitNote(layout.root).checkpoint)
        self._checkpoint = checkpoint if checkpoint and checkpoint.ledger == ledger else None

    @property
    def events(self) -> set[str]:
        return {trace.event for trace in self._traces}

    def lost(self, store: Store, *, files: bool = True) -> list[str]:
        """A sentence for each sign of an event that `store` lacks. Without `files`, footers do not count."""
        missing: dict[str, str | None] = {}
        for event, path in self._traces:
            if (files or path is None) and not store.matching(event, 1):
                missing.setdefault(event[:8], path)
        said = [
            f"Event {event}, which {path or 'the last rendering'} showed, could not be brought back."
            for event, path in list(missing.items())[:_NAMED]
        ]
        if len(missing) > _NAMED:
            said.append(f"The generated files name {plural(len(missing) - _NAMED, 'more event')} like that.")
        if (last := self._checkpoint) and (count := last.size - store.chain_size(last.chain)) > 0:
            said.append(f"In all, {plural(count, 'event')} written while HANDOFF_HOME was read-only had no spare copy.")
        return said


def _traces_in(tree: Layout, ledger: str) -> list[Trace]:
    traces, rendered, is_ours = [], RenderState(tree), False
    for file in tree.document_files():
        path = file.relative_to(tree.root).as_posix()
        with suppress(OSError, HandoffError):  # a file that cannot be read is reported when it is rendered
            data = read_file(tree, path) if file.suffix in DOCUMENT_SUFFIXES else None
            if (footer := read_footer(normalise(data or b""))) and ledger.startswith(footer.ledger):
                traces += [Trace(event, path) for event in footer.events]
                is_ours |= rendered.wrote(path, data or b"")
    # The render state does not say whose events it names, so it counts only if it vouches for a file of ours.
    return traces + [Trace(head[:16], None) for head in rendered.heads if is_ours]
