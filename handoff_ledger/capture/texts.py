"""Keeps a capture's prompts, messages and commands in HANDOFF_HOME, where git, sync and exports do not look.

Each is one file, named by its SHA-256, which the capture holds. A salt inside it stops anyone from testing a guess.
Where the operator shares the text, the same bytes are also the capture's attachment.
"""

import os
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from ledger.disk import read_or_skip, replace_file
from ledger.format.events import Event
from ledger.home import Home
from ledger.store.database import Store
from projections.bodies import Body

if TYPE_CHECKING:
    from handoff_ledger.search_index import SearchIndex


def seal(text: dict[str, Any]) -> tuple[str, bytes]:
    """Salt a capture's text, and return its hash and bytes."""
    data = orjson.dumps({"salt": os.urandom(16).hex(), **text})
    return sha256(data).hexdigest(), data


def index_files(home: Home, ledger: str) -> list[Path]:
    """List the indexes of captured text. Each copy of the ledger has its own, for its own order of events."""
    folder = home.captured_folder(ledger)
    return list(folder.parent.glob(f"{folder.name}-*.db"))


class PrivateTexts:
    """Reads and stores captures' text. Calling it gives a capture's, as `projections.views.captures.Texts` does."""

    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._last: tuple[str, Body] | None = None

    @cached_property
    def folder(self) -> Path:
        return self._home.captured_folder(self._store.ledger_id())

    @property
    def are_shared(self) -> bool:
        return os.path.exists(self._home.sharing_flag(self._store.ledger_id()))

    def index(self) -> "SearchIndex":
        """The index of these texts. It is as private as they are, so it is kept beside their folder."""
        from handoff_ledger.search_index import SearchIndex
        from projections.reports.observed_search import turns_in

        file = self.folder.with_name(f"{self.folder.name}-{sha256(os.fsencode(self._store.path)).hexdigest()[:8]}.db")
        return SearchIndex(file, lambda store: partial(turns_in, PrivateTexts(self._home, store)), 0o600)

    def keep(self, digest: str, data: bytes) -> None:
        replace_file(self.folder / digest, data, mode=0o600)

    def file_of(self, capture: Event) -> Path | None:
        """Where this machine would have the text. An event that is not a sound capture must not name another file."""
        digest = capture.refs.get("text")
        is_hash = isinstance(digest, str) and len(digest) == 64 and digest.isalnum()
        return self.folder / str(digest) if capture.type == "capture" and is_hash else None

    def kept(self, capture: Event) -> bytes:
        """The unchecked bytes of this machine's file, or none if it is missing, or a sandbox hides it."""
        try:
            return read_or_skip(file) if (file := self.file_of(capture)) else b""
        except OSError:
            return b""

    def transcript_path(self, capture: Event) -> str:
        """The file that the capture was made from, if that was on this machine."""
        return self(capture).optional("path") if (file := self.file_of(capture)) and os.path.exists(file) else ""

    def __call__(self, capture: Event) -> Body:
        if self._last is None or self._last[0] != capture.id:
            self._last = capture.id, self._read(capture)
        return self._last[1]

    def _read(self, capture: Event) -> Body:
        if capture.body is None:
            return Body(None, erased=True)
        shared = (self._store.attachment(commitment).data for commitment in capture.attachments)
        data = next(shared, None) or self.kept(capture)
        try:
            return Body(orjson.loads(data) if sha256(data).hexdigest() == capture.refs.get("text") else None)
        except ValueError:
            return Body(None)
