"""A note of what a redaction has still to remove, so that one that is killed can be finished.

Once the bodies are erased, only the note has the text to search for. Only its owner can read it, and it is removed
last.
"""

import os
from collections.abc import Iterable
from pathlib import Path

import orjson

from handoff_ledger.layout import Layout
from handoff_ledger.redaction.text_match import TextMatcher
from ledger.disk import MAX_LOCAL_BYTES, read_limited, replace_file
from ledger.format.events import Event
from ledger.schemas import TEXTS, Schema, record
from ledger.store.database import Store
from ledger.store.erasure import redacted
from projections.bodies import Body

_NOTE = Schema(record(targets=TEXTS, texts=TEXTS, files=TEXTS))


def folder(layout: Layout) -> Path:
    return layout.local / "redacting"


def any_left(layout: Layout) -> bool:
    return any(folder(layout).glob("*.json"))


def begin(layout: Layout, targets: Iterable[str], matcher: TextMatcher, named: Iterable[Event]) -> None:
    """Write the note. The file kept beside any rescue among `named` is to be removed, whatever it holds."""
    files = {Path(kept).name for event in named if (kept := Body.of(event).optional("kept_at"))}
    note = {"targets": list(targets), "texts": matcher.texts, "files": list(files)}
    replace_file(folder(layout) / f"{os.urandom(6).hex()}.json", orjson.dumps(note), durable=True, mode=0o600)


class PendingRedactions:
    """What the notes ask for, read under the write lock. A note is ignored if its redaction was never committed."""

    def __init__(self, layout: Layout, store: Store) -> None:
        self.notes = sorted(folder(layout).glob("*.json"))
        self.targets: set[str] = set()
        self.files: set[str] = set()
        texts: list[str] = []
        for file in self.notes:
            note = _NOTE.parse(read_limited(file, MAX_LOCAL_BYTES))
            if note and redacted(store).keys() >= set(note["targets"]):
                self.targets.update(note["targets"])
                self.files.update(note["files"])
                texts += note["texts"]
        self.matcher = TextMatcher(texts)
