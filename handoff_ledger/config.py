"""Reads `.handoff/config.toml`. A setting that is not valid stops only the commands that need it."""

from pathlib import Path
from typing import Any

from ledger.errors import Refused
from ledger.format.events import ID_PATTERN, NAME_PATTERN
from ledger.schemas import FLAG, TEXT, Schema, mapping, matching, record

FOLDER = ".handoff"
DEFAULT_FOLDERS = {"handoffs": f"{FOLDER}/handoffs", "tasks": f"{FOLDER}/tasks", "backups": f"{FOLDER}/backups"}

_PATH = matching(r"[^\x00]*")
_SETTINGS = Schema(
    record(
        required=False,
        ledger=matching(ID_PATTERN),
        folders=record(required=False, handoffs=_PATH, tasks=_PATH, backups=_PATH),
        remotes=mapping(matching(NAME_PATTERN), TEXT),
        sync=record(hooks=FLAG),
    )
)


class Config:
    """The settings as the file had them when this was made. A missing file has none."""

    def __init__(self, file: Path) -> None:
        import tomllib

        self.file = file
        try:
            self._settings = tomllib.loads(file.read_text("utf-8-sig"))
        except FileNotFoundError:
            self._settings = {}
        except ValueError as error:
            raise Refused(f"{file} is not valid TOML: {error}.", "correct it") from None
        self._faults = _SETTINGS.faults(self._settings)
        self.is_empty = not self._settings
        self.ledger: str | None = self._if_valid("ledger")
        self.has_remotes = bool(self._settings.get("remotes"))
        self.syncs_in_hooks = self.has_remotes and bool((self._if_valid("sync") or {}).get("hooks"))

    def remotes(self) -> dict[str, str]:
        """Each remote's name and URL."""
        if self._is_faulty("remotes"):
            message = f"The remotes in {self.file} are not valid."
            raise Refused(message, 'write each like this, under [remotes]: team = "/mnt/shared/ledger"')
        return self._if_valid("remotes") or {}

    def folder(self, role: str, root: Path) -> str:
        """The folder for one of DEFAULT_FOLDERS, relative to `root`."""
        if not {("folders",), ("folders", role)} & set(self._faults):
            folder: Path = (root / self._settings.get("folders", {}).get(role, DEFAULT_FOLDERS[role])).resolve()
            # The file is committed, so a stranger's repository must not be able to aim our writes elsewhere.
            if folder.is_relative_to(root) and ".git" not in folder.relative_to(root).parts:
                return folder.relative_to(root).as_posix()
        message = f"The {role} folder in {self.file} is not a folder inside {root}."
        raise Refused(message, f'set it like this, under [folders]: {role} = "{DEFAULT_FOLDERS[role]}"')

    def _is_faulty(self, name: str) -> bool:
        return any(keys[0] == name for keys in self._faults)

    def _if_valid(self, name: str) -> Any:
        return None if self._is_faulty(name) else self._settings.get(name)
