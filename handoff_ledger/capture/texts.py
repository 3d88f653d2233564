"""Keeps a capture's prompts, messages and commands in HANDOFF_HOME, where git, sync and exports do not look.

Each is one file, named by its SHA-256, which the capture holds. A salt inside it stops anyone from testing a guess.
"""

import os
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from ledger.disk import read_or_skip, replace_file
from ledger.format.events import Event
from ledger.home import Home
from ledger.store.database import Store
from projections.bodies import Body


def seal(text: dict[str, Any]) -> tuple[str, bytes]:
    """Salt a capture's text, and return its hash and bytes."""
    data = orjson.dumps({"salt": os.urandom(16).hex(), **text})
    return sha256(data).hexdigest(), data


class PrivateTexts:
    """A `projections.views.captures.Texts`."""

    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._last: tuple[str, Body] | None = None

    @property
    def folder(self) -> Path:
        return self._home.captured_folder(self._store.ledger_id())

    def keep(self, digest: str, data: bytes) -> None:
        replace_file(self.folder / digest, data, mode=0o600)

    def __call__(self, capture: Event) -> Body:
        if self._last is None or self._last[0] != capture.id:
            self._last = capture.id, self._read(capture)
        return self._last[1]

    def _read(self, capture: Event) -> Body:
        if capture.body is None:
            return Body(None, erased=True)
        digest = capture.refs["text"]
        data = read_or_skip(self.folder / digest)
        return Body(orjson.loads(data) if sha256(data).hexdigest() == digest else None)
