"""Finds a workspace from any folder inside it, knows where its files are, and reads and edits its config.toml."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from handoff_ledger.checkouts import in_main_checkout
from ledger.disk import SCRATCH_SUFFIX, replace_file
from ledger.errors import Broken, NotFound, Refused
from ledger.format.events import ID_PATTERN, NAME_PATTERN
from ledger.home import Home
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
DOCUMENT_SUFFIXES = (".md", ".json", ".yaml")
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_CONFIG_HEADING = "# Commit this file. The events are in ledger.db, which git ignores.\n"
_IGNORED = ("ledger.db*", "lock", "local/", "backups/", f"*{SCRATCH_SUFFIX}")


class Config:
    """The settings as the file had them when this was made. One that is not valid stops only what needs it."""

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


class Layout:
    """Files are rendered under `root`. The ledger is under `main`, which differs in a linked git worktree."""

    def __init__(self, root: Path, main: Path | None = None) -> None:
        self.root = root
        self.main = main or root
        self.database = self.main / FOLDER / "ledger.db"
        self.lock = self.main / FOLDER / "lock"
        self.local = self.main / FOLDER / "local"
        self.search_index = self.local / "search.db"
        self.config_file = self.main / FOLDER / "config.toml"

    @classmethod
    def at(cls, folder: Path) -> "Layout":
        """The workspace that has, or would have, `folder` as its root."""
        if (folder / FOLDER / "ledger.db").exists():
            return cls(folder)
        return cls(folder, Path(in_main_checkout(str(folder))))

    @classmethod
    def find(cls, start: Path, home: Home) -> "Layout":
        if not start.is_dir():
            raise NotFound(f"{start} is not a folder.", "name one that exists")
        for folder in (start, *start.parents):
            layout = cls.at(folder)
            if layout.database.exists() or layout.config_file.exists() or home.place(layout.database):
                return layout
        raise NotFound(f"There is no ledger in {start} or any folder above it.", "handoff setup")

    def require_database(self, home: Home) -> None:
        if self.database.exists():
            return
        if home.place(self.database):
            raise Broken(f"{self.database} is gone. This machine has a spare copy of its events.")
        if self.config.has_remotes:
            raise NotFound(f"{self.main} does not have its ledger's events yet: they are on a remote.", "handoff join")
        if self.ledger_id and home.spare(self.ledger_id).chains():
            raise Broken(f"{self.main} has no events, which are not in git. This machine has a spare copy.")
        raise NotFound(
            f"{self.main} has a ledger's documents but not its events, which are not in git.",
            "ask the ledger's operator to run `handoff setup --share` where the events are and push, then: git pull",
        )

    def require_keys_outside(self, home: Home) -> None:
        # The personal ledger's root is the user's home folder, which holds everything.
        if home.folder.is_relative_to(self.main) and not Path.home().resolve().is_relative_to(self.main):
            message = f"HANDOFF_HOME ({home.folder}) is inside the project, where its private keys could be committed."
            raise Refused(message, "set HANDOFF_HOME to a folder outside it")

    @cached_property
    def config(self) -> Config:
        return Config(self.config_file)

    @property
    def ledger_id(self) -> str | None:
        return self.config.ledger

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each role's folder, relative to the root."""
        chosen = {role: self.config.folder(role, self.root) for role in DEFAULT_FOLDERS}
        return {"root": ".", "sections": f"{FOLDER}/sections", **chosen}

    @property
    def document_folders(self) -> list[str]:
        """The folders of every generated file but HANDSHAKE.md. They may hold the user's own files too."""
        return list(dict.fromkeys(self.folders[role] for role in ("sections", "handoffs", "tasks")))

    def document_files(self) -> list[Path]:
        """HANDSHAKE.md and every file in the document folders."""
        others = (file for folder in sorted(self.document_folders) for file in sorted((self.root / folder).glob("*")))
        return [file for file in (self.root / "HANDSHAKE.md", *others) if file.is_file()]

    @property
    def backups(self) -> Path:
        return self.main / self.folders["backups"]

    def relative(self, role: str, filename: str) -> str:
        # The root is not a setting, so a plain `show` need not read config.toml.
        return filename if role == "root" else f"{self.folders[role]}/{filename}".removeprefix("./")

    def write_config(self, ledger: str, *, personal: bool = False) -> None:
        """Name the ledger in config.toml, keeping whatever else is there, and keep the database out of git."""
        if self.ledger_id != ledger:
            is_new = self.config.is_empty
            with self._editing_config(is_new=is_new) as settings:
                settings["ledger"] = ledger
                if is_new:
                    settings["folders"] = {**DEFAULT_FOLDERS, **({"backups": ".backups"} if personal else {})}
        ignore = self.main / FOLDER / ".gitignore"
        if not ignore.exists():
            replace_file(ignore, "".join(f"{pattern}\n" for pattern in _IGNORED).encode())

    def change_setting(self, table: str, key: str, value: str | bool | None) -> None:
        """Set one key of config.toml, or remove it if `value` is None. The caller holds the write lock."""
        with self._editing_config() as settings:
            if not isinstance(settings.setdefault(table, {}), dict):
                raise Refused(f"{table} in {self.config_file} is not a table.", "remove that line")
            if value is None:
                del settings[table][key]
            else:
                settings[table][key] = value
            if not settings[table]:
                del settings[table]

    @contextmanager
    def _editing_config(self, *, is_new: bool = False) -> Iterator[Any]:
        """Yield config.toml as a document that keeps its comments, and save it afterwards."""
        import tomlkit

        settings = tomlkit.parse(_CONFIG_HEADING if is_new else self.config_file.read_text("utf-8-sig"))
        yield settings
        replace_file(self.config_file, tomlkit.dumps(settings).encode(), durable=True)
        for cached in ("config", "folders"):
            vars(self).pop(cached, None)
