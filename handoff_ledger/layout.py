"""Finds a workspace from any folder inside it, and knows where its files and settings are."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from handoff_ledger.checkouts import (
    FOLDER,
    IN_GIT_FOLDER,
    WorkspacePaths,
    checkout_top,
    common_folder,
    in_every_worktree,
    is_stranded,
    is_users_home,
    ledger_in_footer,
    ledger_in_settings,
    read_bytes,
    read_text,
    repository_under,
)
from handoff_ledger.config import DEFAULT_FOLDERS, Changes, Config, edited
from handoff_ledger.git_note import GitNote
from ledger.disk import SCRATCH_SUFFIX, read_limited, remove_file, replace_file
from ledger.errors import Broken, HandoffError, NotFound, Refused, Unavailable
from ledger.home import DatabasePlace, Home

__all__ = ["DATABASE_SUFFIXES", "DOCUMENT_SUFFIXES", "FOLDER", "LOCAL_FILES", "Config", "Layout"]

DOCUMENT_SUFFIXES = (".md", ".json", ".yaml")
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
LOCAL_FILES = ("ledger.db*", "lock", "local/", "backups/")
"""What git must ignore in .handoff, as patterns."""
_PRIVATE_HEADING = "# Private settings. They win over any .handoff/config.toml, and git ignores them.\n"


class Layout:
    """Files are rendered under `root`. The ledger is under `main`, which differs in a linked git worktree."""

    def __init__(self, root: Path, main: Path | None = None) -> None:
        self.root = root
        self.main = main or root
        self._paths = WorkspacePaths(str(root), str(self.main))
        self.database = Path(self._paths.database)
        self.lock = self.main / FOLDER / "lock"
        self.local = Path(self._paths.local)
        self.search_index = self.local / "search.db"
        self._ignored_flag = self.local / "documents-ignored"

    @classmethod
    def at(cls, folder: Path) -> "Layout":
        """The workspace that has, or would have, `folder` as its root."""
        paths = WorkspacePaths.at(str(folder))
        for link in paths.links_out():
            from handoff_ledger.links import require_users_own

            require_users_own(Path(link))
        return cls(folder, Path(paths.main))

    @classmethod
    def find(cls, start: Path, home: Home) -> "Layout":
        if not start.is_dir():
            raise NotFound(f"{start} is not a folder.", "name one that exists")
        vacated = None
        for folder in (start, *start.parents):
            layout = cls.at(folder)
            if layout._paths.exists() or layout._marked_ledger(home):
                return vacated if vacated and layout.is_personal else layout
            vacated = vacated or (layout if home.last_at(layout.database) else None)
        if vacated:
            return vacated  # `require_database` says what was here, and `repair` can bring it back
        raise NotFound(f"There is no ledger in {start} or any folder above it.", "handoff setup")

    def belongs_to(self, home: Home) -> str | None:
        """The ledger that the project's own files name. What once stood at the same path is no evidence."""
        named, note = None, GitNote(self.root)
        with suppress(Refused):  # settings that are in the middle of a merge name nothing
            named = self.ledger_id
        # An older branch names a ledger that has been replaced, and a repository's own is not a private one.
        is_outranked = named in note.earlier or (note.is_private and not self.database.exists())
        return (self._marked_ledger(home) or named) if is_outranked or not named else named

    def names_other_than(self, ledger: str) -> str | None:
        """The ledger in config.toml, unless it is this one or one that this replaced."""
        if ledger_in_settings(self._paths.config_file) != ledger:
            note = GitNote(self.root)
            with suppress(Refused):
                is_replaced = note.ledger == ledger and self.ledger_id in note.earlier
                return None if self.ledger_id == ledger or is_replaced else self.ledger_id
        return None

    def bears_marks_of(self, ledger: str) -> bool:
        """Whether `ledger` was written in this very folder, going by the note in git or else by HANDSHAKE.md."""
        noted = GitNote(self.root).ledger
        return noted == ledger if noted else ledger_in_footer(str(self.root)) == ledger[:16]

    def leave_note(self, ledger: str, unsaved: bytes = b"") -> None:
        """Keep in git's folder what `repair` needs after `git clean`. `unsaved` is a checkpoint that has no anchor."""
        note, settings = GitNote(self.root), read_bytes(self._paths.config_file).decode(errors="replace")
        if ledger not in settings:  # as on an older branch
            settings = note.settings if note.ledger == ledger else ""
        note.save(ledger, settings, is_private=self.is_private, checkpoint=unsaved)

    def restore_settings(self, ledger: str) -> None:
        """Bring back the settings that `git clean` took: private ones, and those that are not on this branch."""
        from handoff_ledger.git import ask

        note, paths = GitNote(self.root), self._paths
        if note.ledger != ledger or not note.settings or self.is_private:
            return
        if note.is_private:
            replace_file(Path(paths.private_config), note.settings.encode(), durable=True)
        elif not self.config_file.exists():
            # Where a branch has the file, an untracked one would block the switch to it.
            is_committed = ask(self.root, "log", "--all", "-1", "--format=%h", "--", f"{FOLDER}/config.toml")
            replace_file(Path(paths.remembered_config), note.settings.encode(), durable=True)
            if not is_committed:
                self._change_settings({})
        self._forget_settings()

    def earlier_copy(self, home: Home) -> DatabasePlace | None:
        """The record of this project's own database, if it has been written to here."""
        ledger = self.belongs_to(home)
        return home.place(self.database, ledger) if ledger else None

    def _marked_ledger(self, home: Home) -> str | None:
        last = home.last_at(self.database)
        ledger = GitNote(self.root).ledger or (last.ledger if last and self.bears_marks_of(last.ledger) else None)
        return ledger if ledger and home.knows(ledger) else None

    @property
    def is_personal(self) -> bool:
        return is_users_home(str(self.root))

    def require_own_project(self, folder: Path, *, outside_git_too: bool = False) -> None:
        """Refuse to act on the personal ledger from a repository that merely lies under the home folder."""
        if folder == self.root or not self.is_personal:
            return
        if project := repository_under(str(self.root), str(folder)) or (outside_git_too and folder):
            remedy = "handoff setup  (or, for your personal ledger, add: -C ~)"
            raise NotFound(f"{project} has no ledger of its own. Nothing was changed.", remedy)

    def vacated_by(self, home: Home) -> str | None:
        """Say which other ledger last stood at this path, if it has not been written to elsewhere since."""
        from handoff_ledger.identity import spare_title

        if (last := home.last_at(self.database)) and not self.belongs_to(home):
            return (
                f"Ledger {last.ledger[:8]}{spare_title(home, last.ledger)} was once at this path. "
                f"Only if this is that same project, the operator runs: handoff repair --keep {last.ledger[:8]}"
            )
        return None

    def require_database(self, home: Home) -> None:
        if self.database.exists():
            return
        if is_stranded(str(self.root)) and (top := checkout_top(self.root)):
            # A repair would make a second copy, apart from the one that moved with the repository.
            message = f"{top} is a worktree of a repository that is no longer at {common_folder(top)}."
            raise NotFound(message, "run `git worktree repair` in the repository; if it is gone: handoff repair")
        ledger, remedy = self.belongs_to(home), "handoff repair"
        if not self._paths.exists():
            if not ledger:
                remedy = "\n".join(filter(None, ["handoff setup", self.vacated_by(home)]))
                raise NotFound(f"There is no ledger in {self.root}.", remedy)
            if (note := GitNote(self.root)).ledger:
                remedy += f"\nIf the ledger was removed on purpose, the operator deletes {note.file}"
        if self.earlier_copy(home):
            raise Broken(f"{self.database} is gone. This machine has a spare copy of its events.", remedy)
        if self.config.has_remotes and ledger == self.ledger_id:
            raise NotFound(f"{self.root} does not have its ledger's events yet: they are on a remote.", "handoff join")
        if ledger and home.spare(ledger).chains():
            raise Broken(f"{self.root} has no events, which are not in git. This machine has a spare copy.", remedy)
        if home.is_hidden():
            message = f"{self.root} has no events, and {home.folder}, which may have a spare copy, cannot be read."
            raise Unavailable(message, "outside the sandbox: handoff repair")
        raise NotFound(
            f"{self.root} belongs to a ledger whose events are not here: they are not in git.",
            "ask the ledger's operator to run `handoff setup --share` where the events are and push, then: git pull",
        )

    def require_keys_outside(self, home: Home) -> None:
        # The personal ledger's root is the user's home folder, which holds everything.
        if home.folder.is_relative_to(self.main) and not Path.home().resolve().is_relative_to(self.main):
            message = f"HANDOFF_HOME ({home.folder}) is inside the project, where its private keys could be committed."
            raise Refused(message, "set HANDOFF_HOME to a folder outside it")

    def worktrees(self) -> list["Layout"]:
        """A layout for each worktree that uses this ledger, this one first."""
        found = [self]
        for root in map(Path, in_every_worktree(str(self.root))):
            with suppress(HandoffError):  # one that has a committed link is not ours to write in
                if root != self.root and (other := Layout.at(root)).main == self.main:
                    found.append(other)
        return found

    @property
    def project_name(self) -> str:
        """The name of the project's folder, or of the bare repository that holds the ledger."""
        is_in_git_folder = self.main.name == IN_GIT_FOLDER and (self.main.parent / "HEAD").is_file()
        return self.main.parent.name.removesuffix(".git") if is_in_git_folder else self.main.name

    @property
    def config_file(self) -> Path:
        """The settings in force. It may be another file after git switches branches."""
        return Path(self._paths.config_file)

    @property
    def is_private(self) -> bool:
        return os.path.exists(self._paths.private_config)

    @property
    def ignores_documents(self) -> bool:
        """Whether git is to ignore the documents. Settings that do not say, as on an older branch, change nothing."""
        if self.is_private:
            return True
        stated = self.config.documents
        if not stated and self.config.file != (own := Path(self._paths.own_config)):
            with suppress(Refused):  # it is not in force, so it may be in the middle of a merge
                stated = Config(own).documents
        return stated == "ignored" if stated else self._ignored_flag.exists()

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

    def make_private(self, *, afresh: bool = False) -> None:
        """Keep the settings where git does not see them, starting from those in force unless `afresh`."""
        if not self.is_private:
            lines = [] if afresh else edited(self.config_file, {}).splitlines(keepends=True)
            text = "".join([_PRIVATE_HEADING, *(line for line in lines if not line.startswith("# Commit this file."))])
            replace_file(Path(self._paths.private_config), text.encode(), durable=True)
            self._forget_settings()

    def write_config(self, ledger: str, *, personal: bool = False) -> None:
        """Name the ledger in config.toml, keeping whatever else is there, and keep the database out of git."""
        if self.ledger_id != ledger:
            folders = {**DEFAULT_FOLDERS, **({"backups": ".backups"} if personal else {})}
            first: Changes = {("folders", role): folder for role, folder in folders.items() if self.config.is_empty}
            self._change_settings({("ledger",): ledger, **first})
        if GitNote(self.root).ledger != ledger:
            self.leave_note(ledger)
        self.remember_settings()

    def change_setting(self, table: str, key: str, value: str | bool | None) -> None:
        """Set one key of config.toml, or remove it if `value` is None. The caller holds the write lock."""
        self._change_settings({(table, key): value})
        if (table, key, value) == ("git", "documents", None):
            remove_file(self._ignored_flag)
        self.remember_settings()
        if (note := GitNote(self.root)).ledger:
            self.leave_note(note.ledger, note.checkpoint)

    def remember_settings(self) -> None:
        """Copy the settings in force, for branches that have older ones or none. The caller holds the write lock."""
        if self.is_private:
            return
        if read_text(str(self.config_file)) != read_text(self._paths.remembered_config):
            self._forget_settings()
            if self.ledger_id:
                remove_file(Path(self._paths.outdated_configs))
                replace_file(Path(self._paths.remembered_config), read_limited(self.config_file))
        if not self.ignores_documents:
            remove_file(self._ignored_flag)
        elif not self._ignored_flag.exists():
            replace_file(self._ignored_flag, b"")

    def _change_settings(self, changes: Changes) -> None:
        """Change the settings in force, and this worktree's file, which is the one that the user can commit."""
        in_force = edited(self.config_file, changes)
        if self.is_private:
            _save(self.config_file, in_force)
        else:
            own = Path(self._paths.own_config)
            _save(own, edited(own, changes) if own.exists() else in_force)
            if not (ignore := own.with_name(".gitignore")).exists():
                _save(ignore, "".join(f"{rule}\n" for rule in (*LOCAL_FILES, f"*{SCRATCH_SUFFIX}")))
            self._put_in_force(in_force)
        self._forget_settings()

    def _put_in_force(self, text: str) -> None:
        """Have the remembered copy stand in for each worktree's config.toml, until git or the user changes that."""
        _save(Path(self._paths.remembered_config), text)
        main_config = self.main / FOLDER / "config.toml"
        others = (tree.root / FOLDER / "config.toml" for tree in self.worktrees())
        files = [main_config] if main_config.exists() else others
        if outdated := {read_text(str(file)) for file in files} - {"", text.rstrip("\n")}:
            _save(Path(self._paths.outdated_configs), "\0".join(sorted(outdated)))
        else:
            remove_file(Path(self._paths.outdated_configs))

    def _forget_settings(self) -> None:
        for cached in ("config", "folders"):
            vars(self).pop(cached, None)


def _save(file: Path, text: str) -> None:
    """Write a text, but leave a file that already has it, whose line ends may be git's."""
    if not file.exists() or read_text(str(file)) != text.rstrip("\n"):
        replace_file(file, text.encode(errors="surrogateescape"), durable=True)
