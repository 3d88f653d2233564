"""Notes what `setup` does to a ledger and to git, and undoes it. A ledger that it started is set aside, not lost."""

import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import orjson

from handoff_ledger.checkouts import FOLDER
from handoff_ledger.files.publisher import rescue_path
from handoff_ledger.git_note import GitNote
from handoff_ledger.ignoring import keep_ignored
from handoff_ledger.importers.parse.text import generator_in
from handoff_ledger.layout import Layout
from handoff_ledger.setup.index import Index
from handoff_ledger.workspace import Workspace
from ledger.disk import (
    MAX_DOCUMENT_BYTES,
    MAX_LOCAL_BYTES,
    locked,
    read_limited,
    read_or_skip,
    remove_file,
    replace_file,
    require_closed,
    translate_errors,
)
from ledger.schemas import FLAG, TEXT, TEXTS, Schema, mapping, record

CONFIG = f"{FOLDER}/config.toml"
SETTINGS_FILES = (CONFIG, f"{FOLDER}/.gitignore")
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
    """What `setup` has changed here. It is saved before each change, so an interrupted run can be undone too."""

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
        return cls(**(_SCHEMA.read(_receipt_file(layout)) or {}))

    def save(self, layout: Layout) -> None:
        if self != Receipt.read(layout):
            replace_file(_receipt_file(layout), orjson.dumps(asdict(self)), durable=True)


def undo(work: Workspace, receipt: Receipt) -> Path | None:
    """Undo what the receipt lists. Returns the folder where the ledger was set aside, if `setup` had started it."""
    layout, aside = work.layout, None
    with translate_errors(layout.database):
        if receipt.started:
            aside = _remove_ledger(work, receipt)
        else:
            with locked(layout.lock):
                for name, earlier in receipt.settings.items():
                    table, _, key = name.partition(".")
                    layout.change_setting(table, key, orjson.loads(earlier))
                if receipt.made_private and layout.is_private:
                    remove_file(layout.config_file)
                keep_ignored(layout, no_longer=[] if layout.ignores_documents else layout.document_files())
            remove_file(_receipt_file(layout))
        Index(work.root).track_again(receipt.untracked)
    return aside


def stop_sharing_text(work: Workspace) -> bool:
    """Keep captured text on this machine from now on. Returns whether it was being shared."""
    flag = work.home.sharing_flag(work.layout.ledger_id or "")
    with translate_errors(flag):
        if was_shared := os.path.exists(flag):
            remove_file(flag)
    return was_shared


def _remove_ledger(work: Workspace, receipt: Receipt) -> Path:
    layout, folder = work.layout, work.layout.database.parent
    ledger = layout.ledger_id or "unfinished"
    aside = work.home.keys_folder(ledger).with_name(f"undone-{os.urandom(4).hex()}")
    if layout.database.exists():
        work.render()  # which puts any edit of a document on record
    work.close()
    require_closed(list(folder.glob(f"{layout.database.name}*")))
    aside.mkdir(parents=True)
    trees, backups = layout.worktrees(), folder / "backups"
    emptied = [tree.root / name for tree in trees for name in (*tree.document_folders, FOLDER)]
    for tree in trees:
        _remove_documents(tree, ledger)
    for path, digest in receipt.replaced.items():
        if not os.path.lexists(work.root / path) and (kept := rescue_path(layout, path, digest)).exists():
            replace_file(work.root / path, read_limited(kept, MAX_LOCAL_BYTES), durable=True)
    settings = [] if layout.is_private else [work.root / path for path in SETTINGS_FILES]
    for item in (*folder.glob(f"{layout.database.name}*"), backups, *settings, layout.lock, layout.local):
        if item.exists():
            shutil.move(item, aside / item.name)
    work.home.forget(layout.database)
    GitNote(layout.root).remove()
    keep_ignored(layout, remove=True)
    for empty in (*emptied, folder):
        with suppress(OSError):
            empty.rmdir()
    return aside


def _remove_documents(tree: Layout, ledger: str) -> None:
    tracked = set(Index(tree.root).tracked(["HANDSHAKE.md", *tree.document_folders]))
    for file in tree.document_files():
        is_ours = ledger.startswith(generator_in(read_or_skip(file, MAX_DOCUMENT_BYTES)) or "\0")
        if is_ours and file.relative_to(tree.root).as_posix() not in tracked:
            remove_file(file)


def _receipt_file(layout: Layout) -> Path:
    return layout.local / "setup.json"
