"""What a survey found of one generated file."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from handoff_ledger.files.spool import Spool
from projections.documents.catalog import Document

Condition = Literal["current", "behind", "missing", "older", "edited", "foreign", "stray"]
"""`foreign` has a sound footer that cannot be checked here. `stray` has our footer, and is no document of ours."""


class _Spooled(NamedTuple):
    spool: Spool
    due: range
    found: range | None


class FileReport:
    """`document` is what the file should hold, and `basis` what it held before anyone changed it."""

    def __init__(self, path: str, document: Document | None, found: bytes | None, condition: Condition) -> None:
        self.path = path
        self.name = document.name if document else None
        self._document = document
        self._render: Callable[[str], Document] | None = None
        self.basis = document
        self.started_from: Document | None = None
        """The rendering that its footer names, which an editor may have had open while the ledger moved on."""
        self._found = found
        self._spooled: _Spooled | None = None
        self.condition = condition
        self.excuse: str | None = None
        """Why a file that is not current is no sign of an overwrite."""
        self.may_quote_erased = False
        self.is_unedited = False
        """Of a file that may quote erased text: whether it is as its footer says, and so need not be kept."""

    @property
    def document(self) -> Document | None:
        return self._render(self.name) if self._render and self.name else self._document

    @property
    def found(self) -> bytes | None:
        spooled = self._spooled
        return spooled.spool.read(spooled.found) if spooled and spooled.found is not None else self._found

    @property
    def due(self) -> bytes | None:
        """The document's bytes."""
        if self._spooled:
            return self._spooled.spool.read(self._spooled.due)
        return document.data if (document := self.document) else None

    def let_go(self, render: Callable[[str], Document], spool: Spool | None) -> None:
        """Hold no rendering, and make it again when it is wanted. With a spool, that holds its bytes and the file's."""
        if spool and self._document:
            found = None if self._found is None else spool.keep(self._found)
            self._spooled, self._found = _Spooled(spool, spool.keep(self._document.data), found), None
        self._document, self.basis, self._render = None, None, render

    @property
    def is_alarming(self) -> bool:
        return self.condition not in ("current", "behind") and not self.excuse
