"""What a project's files still show of events that its database may have lost."""

from collections.abc import Iterator
from contextlib import suppress

from handoff_ledger.files.compare import read_file
from handoff_ledger.git_note import GitNote
from handoff_ledger.layout import DOCUMENT_SUFFIXES, Layout
from ledger.errors import HandoffError
from ledger.format.checkpoints import checkpoint_in
from ledger.store.database import Store
from projections.documents.footer import normalise, read_footer
from projections.text import plural

_NAMED = 5
_GONE = "could not be brought back."


class Traces:
    """The events that footers and git's note name. Make it before any rendering, which would replace them."""

    def __init__(self, layout: Layout, ledger: str | None) -> None:
        self.events = {event: path for tree in layout.worktrees() if ledger for event, path in _footers(tree, ledger)}
        """The start of each id that a footer names, and a file that has that footer."""
        checkpoint = checkpoint_in(GitNote(layout.root).checkpoint)
        self._checkpoint = checkpoint if checkpoint and checkpoint.ledger == ledger else None

    def lost(self, store: Store, *, files: bool = True) -> list[str]:
        """A sentence for each sign of an event that `store` lacks. Without `files`, footers do not count."""
        missing = [event for event in self.events if files and not store.matching(event, 1)]
        said = [f"Event {event[:8]}, which {self.events[event]} showed, {_GONE}" for event in missing[:_NAMED]]
        if len(missing) > _NAMED:
            said.append(f"The generated files name {plural(len(missing) - _NAMED, 'more event')} like that.")
        if (last := self._checkpoint) and (count := last.size - store.chain_size(last.chain)) > 0:
            said.append(f"Of those written with HANDOFF_HOME read-only, {plural(count, 'event')} {_GONE}")
        return said


def _footers(tree: Layout, ledger: str) -> Iterator[tuple[str, str]]:
    for file in tree.document_files():
        path = file.relative_to(tree.root).as_posix()
        with suppress(OSError, HandoffError):  # a file that cannot be read is reported when it is rendered
            data = read_file(tree, path) if file.suffix in DOCUMENT_SUFFIXES else None
            if (footer := read_footer(normalise(data or b""))) and ledger.startswith(footer.ledger):
                yield from ((event, path) for event in footer.events)
