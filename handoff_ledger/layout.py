"""Where a workspace keeps things, and finding it from a folder inside it."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from handoff_ledger.checkouts import in_main_checkout
from ledger.disk import SCRATCH_SUFFIX, replace_file
from ledger.errors import Broken, NotFound, Refused
from ledger.format.events import ID_PATTERN
from ledger.home import Home

FOLDER = ".handoff"
DEFAULT_FOLDERS = {"handoffs": f"{FOLDER}/handoffs", "tasks": f"{FOLDER}/tasks", "backups": f"{FOLDER}/backups"}
_IGNORED = ("ledger.db*", "lock", "local/", "backups/", f"*{SCRATCH_SUFFIX}")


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
        raise NotFound(f"There is no ledger in {start} or any folder above it.", "handoff init")

    def require_database(self, home: Home) -> None:
        if self.database.exists():
            return
        if home.place(self.database):
            raise Broken(f"{self.database} is gone. This machine has a spare copy of its events.")
        if self.config.get("remotes"):
            raise NotFound(f"{self.main} does not have its ledger's events yet: they are on a remote.", "handoff join")
        if self.ledger_id and home.spare(self.ledger_id).chains():
            remedy = "handoff repair  (or, to start a separate ledger from the documents: handoff init --new)"
            raise Broken(f"{self.main} has no events, which are not in git. This machine has a spare copy.", remedy)
        raise NotFound(
            f"{self.main} has a ledger's documents but not its events, which are not in git.",
            "handoff init --new  (starts a ledger and imports the documents), or if it is shared: handoff join URL",
        )

    @cached_property
    def config(self) -> dict[str, Any]:
        import tomllib

        try:
            return tomllib.loads(self.config_file.read_text("utf-8-sig"))
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise Refused(f"{self.config_file} is not valid TOML: {error}.", "correct it") from None

    @property
    def ledger_id(self) -> str | None:
        ledger = self.config.get("ledger")
        return ledger if isinstance(ledger, str) and re.fullmatch(ID_PATTERN, ledger) else None

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each role's folder, relative to the root."""
        chosen = self.config.get("folders", {})
        folders = {"root": ".", "sections": f"{FOLDER}/sections"}
        for role, default in DEFAULT_FOLDERS.items():
            value = chosen.get(role, default) if isinstance(chosen, dict) else None
            # The file is committed, so a stranger's repository must not be able to aim our writes elsewhere.
            place = (self.root / value).resolve() if isinstance(value, str) and "\0" not in value else None
            if place is None or not place.is_relative_to(self.root) or ".git" in place.relative_to(self.root).parts:
                message = f"The {role} folder in {self.config_file} is not a folder inside {self.root}."
                raise Refused(message, f'set it like this, under [folders]: {role} = "{default}"')
            folders[role] = place.relative_to(self.root).as_posix()
        return folders

    @property
    def backups(self) -> Path:
        return self.main / self.folders["backups"]

    def relative(self, role: str, filename: str) -> str:
        # The root is no setting, which spares a plain `show` the TOML parser.
        return filename if role == "root" else f"{self.folders[role]}/{filename}".removeprefix("./")

    def write_config(self, ledger: str, *, personal: bool = False) -> None:
        """Name the ledger in config.toml, keeping whatever else is there, and keep the database out of git."""
        if self.ledger_id != ledger:
            import tomlkit

            if self.config:
                document = tomlkit.parse(self.config_file.read_text("utf-8-sig"))
                document["ledger"] = ledger
            else:
                document = tomlkit.document()
                document.add(tomlkit.comment("Commit this file. The events are in ledger.db, which git ignores."))
                document["ledger"] = ledger
                document["folders"] = {**DEFAULT_FOLDERS, **({"backups": ".backups"} if personal else {})}
            replace_file(self.config_file, tomlkit.dumps(document).encode(), durable=True)
            for cached in ("config", "folders"):
                vars(self).pop(cached, None)
        ignore = self.main / FOLDER / ".gitignore"
        if not ignore.exists():
            replace_file(ignore, "".join(f"{pattern}\n" for pattern in _IGNORED).encode())
