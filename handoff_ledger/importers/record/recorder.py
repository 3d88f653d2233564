"""Writes one file's events. The importer signs them, and the author that the file names goes in `imported`."""

import os
import re
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import orjson

from handoff_ledger.evidence.secrets import mask
from handoff_ledger.importers.found import FoundFile
from handoff_ledger.importers.imported_files import stored_path
from handoff_ledger.layout import Layout
from handoff_ledger.results import Json
from ledger.errors import Refused
from ledger.format.events import MACHINE, MAX_BODY_BYTES, NAME_PATTERN

if TYPE_CHECKING:
    from handoff_ledger.transaction import Transaction


NOT_STATED = "not stated"
_CUT = " [… shortened; the imported file has the rest]"


class FileRecorder:
    """Records one file's entries, or with no transaction only counts them.

    `labels` maps the ids that the files use to our events' ids.
    `revision` holds further fields for the import event's body. `is_history` says which found entries are not live.
    """

    def __init__(
        self,
        layout: Layout,
        file: FoundFile,
        transaction: "Transaction | None",
        actor: str,
        labels: dict[str, str],
        *,
        revision: Json | None = None,
        is_history: Callable[[Any], bool] = lambda found: False,
    ) -> None:
        self.revision = revision or {}
        self.is_history = is_history
        self.file = file
        self.transaction = transaction
        self.actor = actor
        self.labels = labels
        self.path = stored_path(layout, file.path)
        self.warnings = list(file.warnings)
        self.counts: Counter[str] = Counter()
        self.known = 0
        self.source: str | None = None
        self.handoffs: list[Json] = []

    def report(self) -> Json:
        return {
            "path": os.fsencode(self.file.path).decode(errors="replace"),
            "kind": self.file.kind,
            "id": self.source,
            "entries": dict(self.counts),
            "already_imported": self.known,
            "handoffs": self.handoffs,
            "awaiting_operator": self.transaction.state.count(f"held/{self.source}") if self.transaction else 0,
            "warnings": self.warnings,
        }

    def add_original(self) -> None:
        file, digest = self.file, sha256(self.file.original).hexdigest()
        if self.transaction:
            body = {"path": self.path, "sha256": digest, "bytes": len(file.original), "masked": file.masked}
            body["warnings"] = [mask(warning)[0] for warning in file.warnings]
            once = f"import\n{self.path}\n{digest}"
            if self.revision:  # a file can come back to bytes that it had before
                body.update(self.revision)
                once += f"\n{self.revision.get('commit')}"
            self.source = self.transaction.record(
                self.actor, "import", body, {}, attachments=[file.original], once=once
            ).id

    def add(
        self,
        event_type: str,
        found: Any,
        body: Json,
        refs: Json | None = None,
        state: str | None = None,
        *,
        session: str | None = None,
        key: object = None,
    ) -> str | None:
        """Record one entry, once. `key` tells apart entries that have the same author, date and words."""
        if self.transaction is None:
            self.counts[event_type] += 1
            return None
        date = found.date if len(found.date or "") >= len("2026-03-04") else None
        imported: Json = {"source": self.source, "by": agent_name(found.author), "date": date, "state": state}
        imported["history"] = self.is_history(found) or None
        said = (event_type, imported["by"], found.date, sorted(body.items()))
        origin = getattr(found, "origin", None)
        once = repr((event_type, imported["by"], origin, key) if origin else said if key is None else (*said, key))
        body, is_cut = shortened(body)
        if is_cut:
            self.warnings.append(f"One {event_type} was too long and is shortened. The original file has all of it.")
        try:
            recorded = self.transaction.record(
                self.actor, event_type, body, {**(refs or {}), "imported": imported}, session=session, once=once
            )
        except Refused as refusal:
            self.warnings.append(f"One {event_type} is kept only in the original file: {refusal.message}")
            return None
        if origin:
            self.labels[f"origin/{origin}"] = recorded.id
        self.known += recorded.repeated
        self.counts.update([] if recorded.repeated else [event_type])
        return recorded.id


def agent_name(stated: str | None) -> str | None:
    name = re.sub("[^a-z0-9._-]+", "-", (stated or "").casefold()).strip("-._")[:40]
    return name if re.fullmatch(NAME_PATTERN, name) and name not in (MACHINE, "anyone") else None


def shortened(body: Json) -> tuple[Json, bool]:
    """The body with its longest texts and lists cut until it fits, and whether any was."""
    longest = room = MAX_BODY_BYTES * 9 // 10
    while len(orjson.dumps(body)) > room:
        longest //= 2
        body = _cut(body, longest)
    return body, longest < room


def _cut(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, longest) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item, longest) for item in value[: longest // 8]]
    return value[:longest] + _CUT if isinstance(value, str) and len(value) > longest else value
