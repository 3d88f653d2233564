"""The private bare repository through which we fetch from and push to a git server, with the user's credentials."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ledger.disk import locked, remove_file, remove_scratch, translate_errors
from ledger.errors import Unavailable
from ledger.git import Git, GitFailed, ObjectReader
from ledger.remotes.batches import at_most_max_names
from ledger.remotes.interface import MAX_FILE_BYTES, PushRefused, too_large
from ledger.remotes.urls import is_path

COMMITTER = "Handoff Ledger <handoff@localhost>"
UNATTENDED_PATIENCE = 600
# Stands for the cache's URL in commands. git rewrites a URL only once, so the user's insteadOf is not applied twice.
SERVER = "handoff-server:"

_LOST_A_RACE = re.compile(
    r"\[rejected\]|cannot lock ref|failed to (update ref|lock)|incorrect old value|already exists"
)
_NOT_ALLOWED = re.compile(
    r"\[remote rejected\](?!.*(unpacker error|unable to migrate))|(error:|HTTP) 403"
    r"|permission to .* denied|access denied|not (allowed|permitted)|read.only",
    re.IGNORECASE,
)
_OTHER_HASH = re.compile(r"mismatched algorithms|does not support this repository's hash algorithm")
_DAMAGED_CACHE = re.compile(r"\.lock': File exists|corrupt|bad object|is empty|not a git repository:|necessary objects")
# A git hook sets these, and they would lead our commands into the user's repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(DIR|COMMON_DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|CONFIG"
    "|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|NAMESPACE|PREFIX|QUARANTINE_PATH|DEFAULT_HASH)"
)
_CONNECTION_SETTINGS = r"^((credential|http|url|ssh|protocol)\.|core\.(sshcommand|askpass|gitproxy)$)"
_OUR_SETTINGS = {
    "core.bigFileThreshold": str(MAX_FILE_BYTES),
    "core.hooksPath": os.devnull,
    "core.logAllRefUpdates": "false",
    "core.ignoreCase": "false",
    "fetch.pruneTags": "false",
    "fetch.showForcedUpdates": "true",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "protocol.ext.allow": "never",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "submodule.recurse": "false",
}
# git gives up at once on an object that inflates to more than this, unless it can stream it.
_MEMORY_LIMIT = {"GIT_ALLOC_LIMIT": str(2 * MAX_FILE_BYTES)}
_LARGEST_SETTING = "4095m" if os.name == "nt" else "1024g"
_OVER_MEMORY_LIMIT = re.compile(r"attempting to allocate \d+ over limit")
# Reading a file that a filtered fetch left out must not fetch it. Older versions of git know only the second.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}


class Commit(NamedTuple):
    parent: str | None
    base_tree: str | None
    blobs: Mapping[str, str]
    removed: Iterable[str] = ()
    message: str = "Events"


class LostRace(Unavailable):
    """A push that may succeed if it is planned again, most often because another copy moved a ref."""


def cache_path(folder: Path, url: str, purpose: str = "events") -> Path:
    name = sha256(os.fsencode(f"{purpose} {url}")).hexdigest()[:16]
    return folder.absolute() / f"{name}.git"


def remove_cache(path: Path) -> None:
    """Remove a cache, its `ready` mark first, so that half of one is never used. The caller holds its lock."""
    remove_file(path / "ready")
    remove_scratch(path)


class GitCache:
    """A bare repository in `folder` for the server at `url`. Each `purpose` has its own. The workspace is at `root`."""

    def __init__(self, folder: Path, root: Path, url: str, purpose: str = "events") -> None:
        self.path = cache_path(folder, url, purpose)
        workspace = in_workspace(root.absolute())
        settings = [*_lent_settings(workspace), *_OUR_SETTINGS.items(), (f"url.{url}.insteadOf", SERVER)]
        env = _with_settings(workspace.env or {}, settings)
        self._git = workspace._replace(options=[f"--git-dir={self.path}"], env=env)
        self._limited = self._git._replace(env=env | _MEMORY_LIMIT)
        self._objects = ObjectReader(self._git._replace(env=env | _MEMORY_LIMIT | _NO_FETCHING))
        self._is_local = is_path(url) or url.startswith("file://")
        self.run = self._git.run

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other processes out of the cache, and create it if need be."""
        with translate_errors(self.path.parent):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self.path.with_suffix(".lock")):
                if not (self.path / "ready").exists():
                    self.start_again("sha1")
                yield

    def start_again(self, object_format: str) -> None:
        self.discard()
        self.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (self.path / "ready").write_text(object_format, "ascii")

    @property
    def object_format(self) -> str:
        return (self.path / "ready").read_text("ascii") or "sha1"

    def fetch(self, refspec: str, *options: str) -> bytes:
        """Fetch, into a new cache if this one is damaged or uses another hash. Returns git's report."""
        try:
            return self._fetch(refspec, options)
        except GitFailed as error:
            if _OTHER_HASH.search(error.stderr):
                self._change_hash()
            elif _DAMAGED_CACHE.search(error.stderr):
                self.start_again(self.object_format)
            else:
                raise
        return self._fetch(refspec, options)

    def _fetch(self, refspec: str, options: Sequence[str]) -> bytes:
        """Fetch everything. Once that meets a huge file, ask the server to leave out those over the limit."""
        what = ("--no-tags", *options, "--", SERVER, refspec)
        if not self._is_filtered:
            try:
                # With streaming off, the memory limit stops the fetch at the file's first bytes.
                return self._limited.run("-c", f"core.bigFileThreshold={_LARGEST_SETTING}", "fetch", *what).stderr
            except GitFailed as error:
                if not _OVER_MEMORY_LIMIT.search(error.stderr):
                    raise
            (self.path / "filtered").touch()
        allow = ["--upload-pack=git -c uploadpack.allowFilter=true upload-pack"] if self._is_local else []
        # A server that has no filters sends the file all the same, and it is streamed into a pack.
        command = ("-c", "fetch.unpackLimit=1", "fetch", f"--filter=blob:limit={MAX_FILE_BYTES + 1}", *allow)
        return self._limited.run(*command, *what).stderr

    @property
    def _is_filtered(self) -> bool:
        return (self.path / "filtered").exists()

    def push(self, updates: Sequence[tuple[str, str]], seen: Mapping[str, str]) -> None:
        """Push each ref and commit, provided that the ref is still at the commit in `seen`, or still absent."""
        leases = [f"--force-with-lease={ref}:{seen.get(ref, '')}" for ref, _ in updates]
        refspecs = [f"{commit}:{ref}" for ref, commit in updates]
        try:
            # A thin pack would be built against files that a filtered cache lacks.
            thin = "--no-thin" if self._is_filtered else "--thin"
            self.run("push", "--quiet", "--no-verify", thin, *leases, "--", SERVER, *refspecs)
        except GitFailed as error:
            # A fetch that finds none of our refs does not reveal the server's hash.
            if other_hash := _OTHER_HASH.search(error.stderr):
                self._change_hash()
            if other_hash or _LOST_A_RACE.search(error.stderr):
                raise LostRace(error.message, error.remedy) from error
            if _NOT_ALLOWED.search(error.stderr):
                raise PushRefused(error.message, "get the right to push there, then: handoff sync") from error
            raise

    def _change_hash(self) -> None:
        self.start_again("sha256" if self.object_format == "sha1" else "sha1")

    def discard(self) -> None:
        self.close()
        remove_cache(self.path)

    def note_rewrite(self) -> None:
        (self.path / "rewritten").touch()

    def drop_rewritten(self) -> bool:
        """Delete the objects that a rewritten ref held. This also deletes the blobs of a push that is under way.

        Returns whether it had to empty the cache, since git never prunes what a filtered fetch brought.
        """
        if not (self.path / "rewritten").exists():
            return False
        if self._is_filtered:
            self.start_again(self.object_format)
            return True
        self.close()
        self.run("gc", "--quiet", "--prune=now")
        (self.path / "rewritten").unlink()
        return False

    def move_refs(self, updates: Iterable[tuple[str, str]]) -> None:
        self._import(f"reset {ref}\nfrom {commit}\n\n".encode() for ref, commit in updates)

    def write_blobs(self, contents: Iterable[bytes]) -> list[str]:
        return self._import(b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(data), data) for data in contents)

    def write_commits(self, commits: Iterable[Commit]) -> list[str]:
        def commands() -> Iterator[bytes]:
            for commit in commits:
                lines = ["reset refs/scratch", "commit refs/scratch", "mark :1"]
                lines += [f"committer {COMMITTER} {int(time.time())} +0000"]
                lines += [f"data {len(commit.message.encode())}", commit.message]
                lines += [f"from {commit.parent}"] if commit.parent else []
                lines += [f'M 040000 {commit.base_tree} ""'] if commit.base_tree else []
                lines += [f"D {_quoted(path)}" for path in commit.removed]
                lines += [f"M 100644 {blob} {_quoted(path)}" for path, blob in commit.blobs.items()]
                yield "\n".join([*lines, "", "get-mark :1", ""]).encode()
            yield b"reset refs/scratch\n\n"

        return self._import(commands())

    def read(self, name: str, limit: int = MAX_FILE_BYTES, shown: str = "") -> bytes:
        """Read an object. `shown` is what to call it if it is over `limit`."""
        data = self._objects.read(name, limit)
        if data is None and not self._is_filtered:
            remedy = "try again, and delete it if this recurs"
            raise Unavailable(f"The cache {self.path} changed or is damaged.", remedy)
        if data is None or len(data) > limit:
            raise too_large(shown or f"The git object {name}", limit)
        return data

    def close(self) -> None:
        self._objects.close()

    def _import(self, commands: Iterable[bytes]) -> list[str]:
        with tempfile.TemporaryFile(dir=self.path) as feed:
            feed.writelines(commands)
            if not feed.tell():
                return []
            feed.seek(0)
            return self.run("fast-import", "--quiet", "--force", feed=feed).stdout.decode().split()


def _quoted(path: str) -> str:
    return '"' + re.sub(r'["\\\n]', lambda found: f"\\{ord(found[0]):03o}", path) + '"'


def in_workspace(root: Path) -> Git:
    """git as it runs in the user's repository. Without a terminal it may ask nothing, and has a time limit."""
    attended = os.isatty(0) and os.isatty(2)
    env = {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
    env.update({"LC_ALL": "C"} | ({} if attended else _NO_PROMPTS))
    if not attended and "GIT_ASKPASS" not in env:
        env.pop("SSH_ASKPASS", None)
    return Git(
        root if root.is_dir() else None,
        env=env,
        timeout=None if attended else UNATTENDED_PATIENCE,
        detached=not attended,
        remedy="check that git can reach the remote unprompted, then try again",
    )


def _lent_settings(workspace: Git) -> list[tuple[str, str]]:
    """A CI checkout keeps its credential in the repository's own configuration. We use it, and never write it down."""
    if workspace.folder is None:
        return []
    own = workspace.ask("config", "--show-scope", "-z", "--get-regexp", _CONNECTION_SETTINGS).split("\0")
    lent = [entry for scope, entry in zip(own[::2], own[1::2], strict=False) if scope in ("local", "worktree")]
    return [(key, value if found else "true") for key, found, value in (entry.partition("\n") for entry in lent)]


def _with_settings(env: Mapping[str, str], settings: list[tuple[str, str]]) -> dict[str, str]:
    """`env` with `settings` added after those that it already passes to git."""
    given, added = env.get("GIT_CONFIG_COUNT", ""), dict(env)
    for index, (key, value) in enumerate(settings, int(given) if given.isdecimal() else 0):
        added |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        added["GIT_CONFIG_COUNT"] = str(index + 1)
    return added


class Tree:
    """The files of a git tree, or of none."""

    def __init__(self, cache: GitCache, tree: str | None, place: str) -> None:
        self.place = place
        self._cache = cache
        self._tree = tree
        self._folders: dict[str, dict[str, tuple[bytes, str]]] = {}

    def names(self, folder: str) -> list[str]:
        return list(self._entries(folder))

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        folder, _, name = path.rpartition("/")
        mode, blob = self._entries(folder).get(name, (b"", ""))
        return self._cache.read(blob, limit, self.place + path) if mode.startswith(b"100") else b""

    def _entries(self, folder: str) -> dict[str, tuple[bytes, str]]:
        if folder not in self._folders:
            mode, tree = self._entries("").get(folder, (b"", None)) if folder else (b"40000", self._tree)
            data = self._cache.read(tree, shown=self.place + folder) if tree and mode == b"40000" else b""
            found = re.finditer(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(self._tree or "") // 2), data, re.DOTALL)
            entries = at_most_max_names((entry.groups() for entry in found), self.place + folder)
            self._folders[folder] = {
                name.decode(errors="replace"): (mode, target.hex()) for mode, name, target in entries
            }
        return self._folders[folder]
