"""Reads and edits a config.toml. `checkouts.WorkspacePaths` says which one is in force."""

import re
from pathlib import Path
from typing import Any

from handoff_ledger.checkouts import FOLDER
from ledger.disk import read_limited
from ledger.errors import Refused
from ledger.format.events import ID_PATTERN, NAME_PATTERN
from ledger.schemas import FLAG, TEXT, Schema, mapping, matching, record

DEFAULT_FOLDERS = {"handoffs": f"{FOLDER}/handoffs", "tasks": f"{FOLDER}/tasks", "backups": f"{FOLDER}/backups"}

_PATH = matching(r"[^\x00]*")
_SETTINGS = Schema(
    record(
        required=False,
        ledger=matching(ID_PATTERN),
        folders=record(required=False, handoffs=_PATH, tasks=_PATH, backups=_PATH),
        remotes=mapping(matching(NAME_PATTERN), TEXT),
        sync=record(required=False, hooks=FLAG, documents_branch=TEXT, fallback=_PATH),
        capture=record(required=False, sessions=FLAG),
        git=record(required=False, documents=matching("ignored|committed")),
    )
)
_MAX_BYTES = 1 << 20
_HEADING = "# Commit this file. The events are in ledger.db, which git ignores.\n"

Changes = dict[tuple[str, ...], str | bool | None]
"""New values by (table, key), or by (key,) at the top of the file. None removes a setting."""


class Config:
    """The settings as the file had them when this was made. One that is not valid stops only what needs it."""

    def __init__(self, file: Path) -> None:
        import tomllib

        self.file = file
        try:
            self._settings = tomllib.loads(_read(file))
        except FileNotFoundError:
            self._settings = {}
        except ValueError as error:
            raise Refused(f"{file} is not valid TOML: {error}.", "correct it") from None
        self._faults = _SETTINGS.faults(self._settings)
        self.is_empty = not self._settings
        self.ledger: str | None = self._if_valid("ledger")
        self.has_remotes = bool(self._settings.get("remotes"))
        self.syncs_in_hooks = self.has_remotes and bool(self._if_valid("sync", "hooks"))
        self.documents_branch: str | None = self._if_valid("sync", "documents_branch") or None
        """The branch of origin that holds the current documents, for readers who lack the product."""
        self.fallback: str | None = self._if_valid("sync", "fallback") or None
        """The committed folder in which events travel where a host may push only its own branch."""
        self.documents: str | None = self._if_valid("git", "documents")
        """Whether the documents are "ignored" or "committed", if the file says."""
        self.captures = bool(self._if_valid("capture", "sessions"))
        """Whether the hooks capture sessions. `setup` turns this on."""

    def remotes(self) -> dict[str, str]:
        """Each remote's name and URL."""
        if self.is_faulty("remotes"):
            message = f"The remotes in {self.file} are not valid."
            raise Refused(message, 'write each like this, under [remotes]: team = "/mnt/shared/ledger"')
        return self._if_valid("remotes") or {}

    def folder(self, role: str, root: Path) -> str:
        """The folder for one of DEFAULT_FOLDERS, relative to `root`."""
        default = DEFAULT_FOLDERS[role]
        if not self.is_faulty("folders", role):
            named: Path = root / self._settings.get("folders", {}).get(role, default)
            # The file is committed, so a stranger's repository must not be able to aim our writes elsewhere.
            # .handoff itself may be a link: `Layout.at` has checked whose it is.
            for name, place in ((".", root), (FOLDER, (root / FOLDER).resolve())):
                if (folder := named.resolve()).is_relative_to(place) and ".git" not in folder.relative_to(place).parts:
                    return (name / folder.relative_to(place)).as_posix()
            on_the_way = (one for one in (named, *named.parents) if root in one.parents and one != root / FOLDER)
            if link := next(filter(Path.is_symlink, on_the_way), None):
                message = f"The {role} folder is not inside {root}, since {link} is a link to {link.resolve()}."
                raise Refused(message, "put a real folder in the link's place")
        message = f"The {role} folder in {self.file} is not a folder inside {root}."
        raise Refused(message, f'set it like this, under [folders]: {role} = "{default}"')

    def value(self, table: str, key: str) -> str | bool | None:
        """One setting as the file states it, or None if it is missing or not valid."""
        found: str | bool | None = self._if_valid(table, key)
        return found

    def is_faulty(self, *keys: str) -> bool:
        return any(fault[: len(keys)] == keys[: len(fault)] for fault in self._faults)

    def _if_valid(self, *keys: str) -> Any:
        if self.is_faulty(*keys):
            return None
        return (self._settings.get(keys[0], {}) if keys[1:] else self._settings).get(keys[-1])


def _read(file: Path) -> str:
    data = read_limited(file, _MAX_BYTES, "shorten it, or put back an earlier version from git or a backup")
    return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")


def edited(file: Path, changes: Changes) -> str:
    """The text of `file` with the changes made. Its comments and other settings are kept."""
    import tomlkit

    Config(file)  # refuses what is not TOML
    settings: Any = tomlkit.parse(_read(file) if file.exists() else _HEADING)
    for (*tables, key), value in changes.items():
        table = settings.setdefault(tables[0], {}) if tables else settings
        if not isinstance(table, dict):
            raise Refused(f"{tables[0]} in {file} is not a table.", "remove that line")
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
        if tables and not table:
            del settings[tables[0]]
    # A table that was added at the end and removed again would leave its blank line.
    return re.sub(r"(?<=\n)(\r?\n)+\Z", "", tomlkit.dumps(settings))
