"""Finds git checkouts from git's own files, since starting git is slow, and where a ledger lies among them.

Hooks that record nothing import this module, so it uses os.path: pathlib would double their time.
"""

import os

FOLDER = ".handoff"
IN_GIT_FOLDER = "handoff"
"""What stands in for the main checkout in the folder of a bare repository."""
MAIN_CHECKOUT_NOTE = "handoff-checkout"
"""A file of ours in a git folder. It names the main checkout, which git does not record after --separate-git-dir."""


class WorkspacePaths:
    """Documents are under `root`. The ledger is under `main`, which differs in a linked git worktree."""

    def __init__(self, root: str, main: str) -> None:
        self.root = root
        self.main = main
        self.database = os.path.join(main, FOLDER, "ledger.db")
        self.local = os.path.join(main, FOLDER, "local")
        self.private_config = os.path.join(self.local, "config.toml")
        self.own_config = os.path.join(root, FOLDER, "config.toml")
        self.remembered_config = os.path.join(self.local, "remembered.toml")
        """The settings that were last in force, for branches that have none."""
        self.outdated_configs = os.path.join(self.local, "outdated-settings")
        """The texts, separated by NUL, of other worktrees' config.toml files that lack the latest change."""

    @classmethod
    def at(cls, folder: str) -> "WorkspacePaths":
        """The workspace that has, or would have, `folder` as its root."""
        own = os.path.join(folder, FOLDER)
        if _has_database(folder) and not os.path.islink(own):
            return cls(folder, folder)
        main = _ledger_place(folder)
        # Some tools give a worktree a link to the main checkout's folder. That is still the main checkout's ledger.
        is_apart = _has_database(folder) and os.path.realpath(own) != os.path.realpath(os.path.join(main, FOLDER))
        return cls(folder, folder if is_apart else main)

    @property
    def config_file(self) -> str:
        """The settings in force: the private ones, the main checkout's, this worktree's, or the remembered ones."""
        if os.path.exists(self.private_config):
            return self.private_config
        committed = (os.path.join(self.main, FOLDER, "config.toml"), self.own_config)
        found = next(filter(os.path.exists, committed), None)
        if found and not self._is_outdated(found):
            return found
        return self.remembered_config if os.path.exists(self.remembered_config) else found or self.own_config

    def exists(self) -> bool:
        return os.path.exists(self.database) or os.path.exists(self.config_file)

    def links_out(self) -> list[str]:
        """The links among our own files and folders that lead out of the workspace, or into git's folder."""
        found = []
        for top in dict.fromkeys((self.root, self.main)):
            ours = os.path.join(top, FOLDER)
            links = [ours] if os.path.islink(ours) else []
            for folder in (ours, os.path.join(ours, "local"), os.path.join(ours, "backups")):
                if os.path.isdir(folder) and os.access(folder, os.R_OK):
                    links += [entry.path for entry in os.scandir(folder) if entry.is_symlink()]
            for link in links:
                target = WorkspacePaths(top, top).inside(os.path.realpath(link))
                if target is None or ".git" in target.lower().split("/"):
                    found.append(link)
        return found

    def inside(self, path: str) -> str | None:
        """Make a resolved path relative to the root. Returns None if it is outside."""
        top = os.path.join(self.root, "")
        return path[len(top) :].replace(os.sep, "/") if path.startswith(top) else None

    def ledger_stamp(self) -> str:
        """A text that changes whenever the ledger is written to."""
        found = [os.stat(path) for path in (self.database, f"{self.database}-wal") if os.path.exists(path)]
        return " ".join(f"{file.st_mtime_ns}:{file.st_size}" for file in found if file.st_size)

    def _is_outdated(self, config: str) -> bool:
        texts = read_text(self.outdated_configs)
        return bool(texts) and read_text(config) in texts.split("\0")


def folders_upward(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *folders_upward(parent)]


def checkout_top(folder: "str | os.PathLike[str]") -> str | None:
    """The top folder of the checkout that holds `folder`, if any does."""
    above = folders_upward(os.fspath(folder))
    return next((top for top in above if _is_gits(os.path.join(top, ".git"))), None)


def _is_gits(dot_git: str) -> bool:
    """Codex's sandbox leaves an empty .git folder in each folder that it may write to, which git passes over."""
    try:
        return not {"HEAD", "objects"}.isdisjoint(os.listdir(dot_git))
    except OSError:
        return os.path.exists(dot_git)


def is_users_home(folder: str) -> bool:
    return folder == os.path.realpath(os.path.expanduser("~"))


def repository_under(root: str, folder: str) -> str | None:
    """The top of the checkout that holds `folder`, if that lies below `root`."""
    top = checkout_top(folder)
    return top if top and root in folders_upward(top)[1:] else None


def checkout_holding(path: str, database: str) -> WorkspacePaths | None:
    """The checkout of that ledger in which a resolved path lies. A worktree inside another counts as itself."""
    above = map(WorkspacePaths.at, folders_upward(os.path.dirname(path)))
    return next((paths for paths in above if paths.database == database), None)


def git_folder(top: str) -> str:
    """Where git keeps a checkout's own files, such as HEAD and the index."""
    return _follow(top, ".git") or os.path.realpath(os.path.join(top, ".git"))


def common_folder(top: str) -> str:
    """Where git keeps what all worktrees share, such as refs and info/exclude."""
    own = git_folder(top)
    if os.path.isdir(own):
        return _follow(own, "commondir") or own
    above, name = os.path.split(own)
    if os.path.basename(above) != "worktrees":
        return own
    # The worktree was pruned, or it lies inside a main checkout that has moved.
    outer = checkout_top(os.path.dirname(top))
    if outer and outer != top and os.path.isdir(os.path.join(git_folder(outer), "worktrees", name)):
        return git_folder(outer)
    return os.path.dirname(above)


def is_stranded(folder: str) -> bool:
    """Whether `folder` is in a worktree whose repository is gone from its path, where another may now stand."""
    if not (top := checkout_top(folder)) or (own := git_folder(top)) == (common := common_folder(top)):
        return False
    if not os.path.isdir(common):
        return True
    if _follow(own, "gitdir") == os.path.join(top, ".git") or not (main := _main_checkout(common)):
        return False
    # Git does not know this worktree. It may only have been pruned or moved, so see whether the ledgers differ.
    ours, theirs = (_ledger_named_in(one) for one in (folder, _same_folder(folder, top, main)))
    return bool(ours) and ours != theirs


def _ledger_named_in(folder: str) -> str:
    """The start of the id that a folder's HANDSHAKE.md or config.toml names."""
    return ledger_in_footer(folder) or ledger_in_settings(WorkspacePaths(folder, folder).config_file)[:16]


def ledger_in_footer(folder: str) -> str:
    """The start of the id that the footer of a folder's HANDSHAKE.md names, or none."""
    return read_text(os.path.join(folder, "HANDSHAKE.md")).rpartition("\n")[2].partition(" ledger=")[2][:16]


def ledger_in_settings(file: str) -> str:
    """The id in a config.toml, if it stands as we write it. This spares importing the parser."""
    return f"\n{read_text(file)}".partition('\nledger = "')[2].partition('"')[0]


def is_unrecorded_main(top: str) -> bool:
    """Whether this is a main checkout that the repository's other worktrees cannot find."""
    common = common_folder(top)
    return git_folder(top) == common and _main_checkout(common) is None


def in_every_worktree(folder: str) -> list[str]:
    """`folder` as each worktree that git knows has it, the main checkout first. Outside git there is none."""
    if not (top := checkout_top(folder)):
        return []
    common = common_folder(top)
    main = None if _core_setting(common, "bare") == "true" else _main_checkout(common)
    found = (_same_folder(folder, top, other) for other in (main, *_linked_worktrees(common)) if other)
    return list(filter(os.path.isdir, found))


def project_of(main: str) -> str:
    """The folder to work in, given the one that keeps the ledger, which in a bare repository is inside git's own."""
    for folder in folders_upward(main):
        if os.path.basename(folder) == IN_GIT_FOLDER:
            for top in filter(os.path.isdir, _linked_worktrees(os.path.dirname(folder))):
                return os.path.normpath(os.path.join(top, os.path.relpath(main, folder)))
    return main


def read_bytes(path: str, limit: int = 64 << 20) -> bytes:
    """A file's bytes, or none if it is unreadable or over the limit. For hooks, which cannot import `ledger.disk`."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return file.read(size) if size <= limit else b""
    except (OSError, ValueError):
        return b""


def read_text(path: str, limit: int = 64 << 20) -> str:
    """As `read_bytes`, with plain line ends and without those at its end."""
    return read_bytes(path, limit).decode(errors="surrogateescape").replace("\r\n", "\n").rstrip("\n")


def _ledger_place(folder: str) -> str:
    """The folder under which all worktrees keep the ledger of `folder`."""
    top = checkout_top(folder)
    if not top or not os.path.isdir(common := common_folder(top)):
        return folder
    main = top if git_folder(top) == common else _main_checkout(common)
    if main and is_stranded(folder):
        return folder
    if main and os.path.basename(common) == ".git":
        return _same_folder(folder, top, main)
    # With no main checkout, a new ledger goes in git's own folder, where removing a worktree cannot delete it.
    # Earlier releases put it in the worktree where it was started.
    holders = (main, os.path.join(common, IN_GIT_FOLDER), *_linked_worktrees(common))
    places = [_same_folder(folder, top, holder) for holder in holders if holder]
    return next(filter(_has_database, places), places[0])


def _main_checkout(common: str) -> str | None:
    """The folder whose .git is `common` or leads to it. A bare repository may have one, with no files checked out."""

    def if_main(path: str) -> str | None:
        top = os.path.realpath(os.path.join(common, path))
        return top if path and git_folder(top) == common else None

    return (
        if_main("..")
        or if_main(_core_setting(common, "worktree"))
        or if_main(read_text(os.path.join(common, MAIN_CHECKOUT_NOTE)))
    )


def _linked_worktrees(common: str) -> list[str]:
    records = os.path.join(common, "worktrees")
    try:
        folders = [os.path.join(records, name) for name in sorted(os.listdir(records))]
    except OSError:
        return []
    tops = {own: os.path.dirname(link) for own in folders if (link := _follow(own, "gitdir"))}
    return [top for own, top in tops.items() if git_folder(top) == own]


def _core_setting(common: str, name: str) -> str:
    """A setting under [core], in the form in which git itself writes it."""
    text = "\n".join(read_text(os.path.join(common, file)) for file in ("config.worktree", "config"))
    settings = (line.partition("=") for line in text.split("\n"))
    return next((value.strip().strip('"') for key, _, value in settings if key.strip() == name), "")


def _follow(folder: str, name: str) -> str | None:
    """The path that one of git's pointer files holds."""
    path = read_text(os.path.join(folder, name)).removeprefix("gitdir: ")
    return os.path.realpath(os.path.join(folder, path)) if path and "\0" not in path else None


def _same_folder(folder: str, top: str, other_top: str) -> str:
    return os.path.normpath(os.path.join(other_top, os.path.relpath(folder, top)))


def _has_database(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, FOLDER, "ledger.db"))
