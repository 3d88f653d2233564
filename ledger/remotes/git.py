"""A git repository as a remote: a ref for each strand under refs/handoff/, and nothing among the user's branches."""

import os
import random
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ledger.disk import locked, remove_scratch, translate_errors
from ledger.errors import Unavailable
from ledger.git import Git, GitFailed, ObjectReader
from ledger.remotes import batches
from ledger.remotes.interface import Erasure, Incoming, Push, chain_of, is_strand, require_fitting, require_ledger
from ledger.remotes.urls import is_path

LEDGER_REF = "refs/handoff/ledger"
CHAIN_REFS = "refs/handoff/chains/"
ATTEMPTS = 8
# Keeps a command line within Windows' 32,767 characters.
REFS_A_PUSH = 120
UNATTENDED_PATIENCE = 600

_LOST_A_RACE = re.compile(
    r"\[rejected\]|cannot lock ref|failed to (update ref|lock)|incorrect old value|already exists"
)
_DAMAGED_CACHE = re.compile(r"\.lock': File exists|corrupt|bad object|is empty|not a git repository:|necessary objects")
# A git hook sets these, and they would lead our commands into the user's repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(DIR|COMMON_DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|CONFIG"
    "|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|NAMESPACE|PREFIX|QUARANTINE_PATH|DEFAULT_HASH)"
)
_CONNECTION_SETTINGS = r"^((credential|http|url|ssh|protocol)\.|core\.(sshcommand|askpass|gitproxy)$)"
_OUR_SETTINGS = {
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
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}


class Commit(NamedTuple):
    parent: str | None
    base_tree: str | None
    blobs: Mapping[str, str]


class _RefTarget(NamedTuple):
    commit: str
    tree: str


class GitRemote:
    def __init__(self, address: str, ledger: str | None, root: Path, cache: Path) -> None:
        self._address, self._ours, self._root, self._caches = address, ledger, root.absolute(), cache.absolute()
        self._place = f"The git remote {address}"
        self._known_tips: dict[str, _RefTarget] | None = None

    def ledger(self) -> str | None:
        if LEDGER_REF not in self._tips():
            return None
        return batches.read_marker(self._files(LEDGER_REF).read(batches.MARKER), self._place)

    def checkpoints(self) -> dict[str, bytes]:
        self._known_tips = None
        notes = {strand: batches.newest_checkpoint(self._files(CHAIN_REFS + strand)) for strand in self._strands()}
        self._forget_erased()
        return {strand: note for strand, note in notes.items() if note is not None}

    def fetch(self, strand: str, start: int = 0, end: int | None = None) -> Iterator[Incoming]:
        yield from batches.read_events(self._files(CHAIN_REFS + strand), start, end)

    def push(self, pushes: Iterable[Push]) -> None:
        ledger = require_ledger(self._ours, self.ledger(), self._place)
        self._publish(lambda: self._claim(ledger))
        places = []

        def contents() -> Iterator[bytes]:
            for push in pushes:
                require_fitting(push, ledger)
                ref = CHAIN_REFS + push.strand
                for path, data in batches.files_to_add(self._files(ref), push):
                    places.append((ref, path))
                    yield data

        self._tips()
        with self._turn():
            blobs = self._git.write_blobs(contents())
        additions: dict[str, dict[str, str]] = defaultdict(dict)
        for (ref, path), blob in zip(places, blobs, strict=True):
            additions[ref][path] = blob
        self._publish(lambda: self._extend(additions))
        self._forget_erased()

    def erase(self, erasures: Iterable[Erasure]) -> None:
        self._known_tips = None
        require_ledger(self._ours, self.ledger(), self._place)
        by_chain = defaultdict(list)
        for erasure in erasures:
            by_chain[erasure.chain].append(erasure)
        self._publish(lambda: self._without(by_chain))
        self._forget_erased()

    def close(self) -> None:
        if "_git" in self.__dict__:
            self._git.close()

    def _claim(self, ledger: str) -> dict[str, Commit]:
        require_ledger(ledger, held := self.ledger(), self._place)
        if held:
            return {}
        (blob,) = self._git.write_blobs([f"{ledger}\n".encode()])
        return {LEDGER_REF: Commit(None, None, {batches.MARKER: blob})}

    def _extend(self, additions: dict[str, dict[str, str]]) -> dict[str, Commit]:
        commits = {}
        for ref, blobs in additions.items():
            tip, files = self._tips().get(ref), self._files(ref)
            # The winner of a race may have sent the same batch, and even erased part of it since.
            lacking = {
                path: blob for path, blob in blobs.items() if path in (batches.bodies_like(files, path) or [path])
            }
            commits[ref] = Commit(tip.commit if tip else None, None, lacking)
        return commits

    def _without(self, by_chain: dict[str, list[Erasure]]) -> dict[str, Commit]:
        commits = {}
        for strand in self._strands():
            ref = CHAIN_REFS + strand
            if changed := dict(batches.files_after_erasing(self._files(ref), by_chain.get(chain_of(strand), ()))):
                blobs = dict(zip(changed, self._git.write_blobs(changed.values()), strict=True))
                # No parent, since the history holds what was erased.
                commits[ref] = Commit(None, self._tips()[ref].tree, blobs)
                self._git.note_rewrite()
        return commits

    def _publish(self, plan: Callable[[], dict[str, Commit]]) -> None:
        """Push the planned commits, each only if its ref is where we saw it. If another copy moved one, plan again."""
        for attempt in range(ATTEMPTS):
            tips = self._tips()
            with self._turn():
                if not (commits := plan()):
                    return
                updates = list(zip(commits, self._git.write_commits(commits.values()), strict=True))
                self._known_tips = None
                try:
                    for first in range(0, len(updates), REFS_A_PUSH):
                        some = updates[first : first + REFS_A_PUSH]
                        leases = [
                            f"--force-with-lease={ref}:{tips[ref].commit if ref in tips else ''}" for ref, _ in some
                        ]
                        refspecs = [f"{commit}:{ref}" for ref, commit in some]
                        self._git.run("push", "--quiet", "--no-verify", *leases, "--", self._url, *refspecs)
                        # Record the new tips, so that the next fetch can tell if one has been rewritten.
                        self._git.move_refs(some)
                    return
                except GitFailed as error:
                    if attempt == ATTEMPTS - 1 or not _LOST_A_RACE.search(error.stderr):
                        raise
            time.sleep(random.uniform(0, 0.02 * 2**attempt))

    def _tips(self) -> dict[str, _RefTarget]:
        if self._known_tips is None:
            with self._turn():
                try:
                    self._mirror()
                except GitFailed as error:
                    if not _DAMAGED_CACHE.search(error.stderr):
                        raise
                    self._git.discard()
                    self._mirror()
                listing = self._git.run("for-each-ref", "--format=%(refname) %(objectname) %(tree)", "refs/handoff/")
            rows = (line.decode("latin-1").split(" ") for line in listing.stdout.splitlines())
            self._known_tips = {ref: _RefTarget(commit, tree) for ref, commit, tree in rows if tree}
        return self._known_tips

    def _mirror(self) -> None:
        self._git.create()
        fetched = self._git.run("fetch", "--prune", "--no-tags", "--", self._url, "+refs/handoff/*:refs/handoff/*")
        if b"(forced update)" in fetched.stderr or b"[deleted]" in fetched.stderr:
            self._git.note_rewrite()

    def _forget_erased(self) -> None:
        with self._turn():
            self._git.drop_rewritten()

    def _strands(self) -> list[str]:
        return list(filter(is_strand, (ref.removeprefix(CHAIN_REFS) for ref in self._tips())))

    def _files(self, ref: str) -> "Tree":
        tip = self._tips().get(ref)
        return Tree(self._git, tip.tree if tip else None)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with translate_errors(self._caches):
            self._caches.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self._git.path.with_suffix(".lock")):
                yield

    @cached_property
    def _git(self) -> "GitCache":
        name = sha256(os.fsencode(f"{self._root}\n{self._address}")).hexdigest()[:16]
        return GitCache(self._caches / f"{name}.git", self._root)

    @cached_property
    def _url(self) -> str:
        if not is_path(self._address):
            return self._address
        workspace = self._git.workspace
        named = workspace.folder and workspace.ask("config", "--get", f"remote.{self._address}.url").strip()
        return named or str(self._root / os.path.expanduser(self._address))


class GitCache:
    """A private bare repository, driven through the system's git with the user's credentials and configuration."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        self.workspace = _in_workspace(root)
        env = _with_settings(self.workspace.env or {}, [*_lent_settings(self.workspace), *_OUR_SETTINGS.items()])
        self._git = replace(self.workspace, options=[f"--git-dir={path}"], env=env)
        self._objects = ObjectReader(self._git)
        self.run = self._git.run

    def create(self) -> None:
        if not (self.path / "ready").exists():
            self.discard()
            self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
            (self.path / "ready").touch()

    def discard(self) -> None:
        self.close()
        (self.path / "ready").unlink(missing_ok=True)
        remove_scratch(self.path)

    def note_rewrite(self) -> None:
        (self.path / "rewritten").touch()

    def drop_rewritten(self) -> None:
        """Delete the objects that a rewritten ref held. This also deletes the blobs of a push that is under way."""
        if (self.path / "rewritten").exists():
            self.close()
            self.run("gc", "--quiet", "--prune=now")
            (self.path / "rewritten").unlink()

    def move_refs(self, updates: Iterable[tuple[str, str]]) -> None:
        self._import(f"reset {ref}\nfrom {commit}\n\n".encode() for ref, commit in updates)

    def write_blobs(self, contents: Iterable[bytes]) -> list[str]:
        return self._import(b"blob\nmark :1\ndata %d\n%b\nget-mark :1\n" % (len(data), data) for data in contents)

    def write_commits(self, commits: Iterable[Commit]) -> list[str]:
        def commands() -> Iterator[bytes]:
            for commit in commits:
                lines = ["reset refs/scratch", "commit refs/scratch", "mark :1"]
                lines += [f"committer Handoff Ledger <handoff@localhost> {int(time.time())} +0000", "data 6", "Events"]
                lines += [f"from {commit.parent}"] if commit.parent else []
                lines += [f'M 040000 {commit.base_tree} ""'] if commit.base_tree else []
                lines += [f"M 100644 {blob} {path}" for path, blob in commit.blobs.items()]
                yield "\n".join([*lines, "", "get-mark :1", ""]).encode()
            yield b"reset refs/scratch\n\n"

        return self._import(commands())

    def read(self, name: str) -> bytes:
        if (data := self._objects.read(name)) is None:
            remedy = "try again, and delete it if this recurs"
            raise Unavailable(f"The cache {self.path} changed or is damaged.", remedy)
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


def _in_workspace(root: Path) -> Git:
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

    def __init__(self, cache: GitCache, tree: str | None) -> None:
        self._cache = cache
        self._tree = tree
        self._folders: dict[str, dict[str, tuple[bytes, str]]] = {}

    def names(self, folder: str) -> list[str]:
        return list(self._entries(folder))

    def read(self, path: str) -> bytes:
        folder, _, name = path.rpartition("/")
        mode, blob = self._entries(folder).get(name, (b"", ""))
        return self._cache.read(blob) if mode.startswith(b"100") else b""

    def _entries(self, folder: str) -> dict[str, tuple[bytes, str]]:
        if folder not in self._folders:
            mode, tree = self._entries("").get(folder, (b"", None)) if folder else (b"40000", self._tree)
            data = self._cache.read(tree) if tree and mode == b"40000" else b""
            entries = re.findall(rb"([0-7]+) ([^\0]+)\0(.{20})", data, re.DOTALL)
            self._folders[folder] = {name.decode("latin-1"): (mode, target.hex()) for mode, name, target in entries}
        return self._folders[folder]
