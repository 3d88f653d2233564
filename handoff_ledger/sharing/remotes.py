"""The remotes in config.toml, and what this copy remembers of each."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from ledger.errors import NotFound, Refused
from ledger.format.events import NAME_PATTERN
from ledger.store.database import Store

if TYPE_CHECKING:
    from ledger.remotes.interface import Remote

ADD_ONE = "handoff remote add NAME URL"


class NamedRemote(NamedTuple):
    name: str
    url: str


def configured(layout: Layout, *only: str) -> list[NamedRemote]:
    """All of them, or those named. The file is read afresh, since a pull of the repository may have changed it."""
    table = Layout(layout.root, layout.main).config.get("remotes", {})
    if not isinstance(table, dict) or not all(_is_name(name) and isinstance(url, str) for name, url in table.items()):
        message = f"The remotes in {layout.config_file} are not valid."
        raise Refused(message, 'write each like this, under [remotes]: team = "/mnt/shared/ledger"')
    for name in only:
        if name not in table:
            raise NotFound("No remote has that name.", "handoff remote list")
    return [NamedRemote(name, table[name]) for name in dict.fromkeys(only or table)]


def check(name: str, url: str) -> None:
    from ledger.remotes.urls import locate

    if not _is_name(name):
        raise Refused("That is not a name for a remote.", "use up to 40 of a-z, 0-9, '.', '_' and '-'")
    locate(url)


def change_setting(layout: Layout, table: str, key: str, value: str | bool | None) -> None:
    """Set or remove one key of config.toml, keeping its comments and the rest. The caller holds the write lock."""
    import tomlkit

    document = tomlkit.parse(layout.config_file.read_text("utf-8-sig"))
    settings: Any = document.setdefault(table, tomlkit.table())
    if not isinstance(settings, dict):
        raise Refused(f"{table} in {layout.config_file} is not a table.", "remove that line")
    if value is None:
        del settings[key]
    else:
        settings[key] = value
    if not settings:
        del document[table]
    replace_file(layout.config_file, tomlkit.dumps(document).encode(), durable=True)
    vars(layout).pop("config", None)


@contextmanager
def opened(layout: Layout, url: str, ledger: str | None) -> Iterator["Remote"]:
    from ledger.remotes.opening import open_remote

    with closing(open_remote(url, ledger, layout.root, layout.local / "remotes")) as remote:
        yield remote


def follows_branches(layout: Layout, url: str) -> bool:
    """Whether it is a folder in the git work tree, where a checkout honestly takes events away."""
    from ledger.remotes.urls import locate

    kind, address = locate(url)
    top = next((above for above in (layout.root, *layout.root.parents) if (above / ".git").exists()), None)
    return kind == "folder" and top is not None and (layout.root / address).resolve().is_relative_to(top)


class LastSync:
    """How many events of each strand a remote had at the last sync. Losing it only hides an earlier rollback."""

    def __init__(self, layout: Layout, ledger: str, url: str) -> None:
        name = sha256(f"{ledger}\n{url}".encode(errors="replace")).hexdigest()[:16]
        self._file = layout.local / f"remote-{name}.json"
        try:
            saved = orjson.loads(self._file.read_bytes())
            self.sizes = {str(strand): int(size) for strand, size in saved["sizes"].items()}
            self.synced: str | None = saved["synced"] and str(saved["synced"])
            self.faults = [str(fault) for fault in saved["faults"]]
            """What the last sync found wrong, which nobody may have seen if a hook ran it."""
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            self.sizes, self.synced, self.faults = {}, None, []

    def save(self) -> None:
        replace_file(self._file, orjson.dumps({"sizes": self.sizes, "synced": self.synced, "faults": self.faults}))

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def waiting(self, store: Store) -> int:
        """How many events the remote is not known to have."""
        there: dict[str, int] = {}
        for strand, size in self.sizes.items():
            there[strand[:32]] = max(size, there.get(strand[:32], 0))
        sizes = store.db.execute("SELECT chain, max(size) FROM checkpoints GROUP BY chain")
        return sum(max(0, size - there.get(chain, 0)) for chain, size in sizes)


def _is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None
