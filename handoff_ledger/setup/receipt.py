"""What `setup` has changed in this clone. It is saved before each change, so an interrupted run can be undone too."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson

from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from ledger.schemas import FLAG, TEXT, TEXTS, Schema, mapping, record

_SCHEMA = Schema(
    record(
        started=FLAG,
        made_private=FLAG,
        hosts=TEXTS,
        settings=mapping(TEXT, TEXT),
        untracked=TEXTS,
        replaced=mapping(TEXT, TEXT),
        changed=mapping(TEXT, TEXT),
    )
)


@dataclass
class Receipt:
    started: bool = False
    """Whether the ledger was started by `setup`."""
    made_private: bool = False
    hosts: list[str] = field(default_factory=list)
    """The hosts that were not connected before."""
    settings: dict[str, str] = field(default_factory=dict)
    """Each changed setting, as "table.key", and its earlier value in JSON."""
    untracked: list[str] = field(default_factory=list)
    """The files that were taken out of the index."""
    replaced: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that stood where a new ledger puts its documents."""
    changed: dict[str, str] = field(default_factory=dict)
    """Each file to commit, and its blob in HEAD at that time. Once HEAD has another, the change was committed."""

    @classmethod
    def read(cls, layout: Layout) -> "Receipt":
        return cls(**(_SCHEMA.read(receipt_file(layout)) or {}))

    def save(self, layout: Layout) -> None:
        if self != Receipt.read(layout):
            replace_file(receipt_file(layout), orjson.dumps(asdict(self)), durable=True)


def receipt_file(layout: Layout) -> Path:
    return layout.local / "setup.json"
