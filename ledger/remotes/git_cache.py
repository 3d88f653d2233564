"""A private bare repository, driven through the system's git with the user's credentials and configuration."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from ledger.disk import remove_scratch
from ledger.errors import Unavailable

UNATTENDED_PATIENCE = 600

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


class GitFailed(Unavailable):
    def __init__(self, output: bytes) -> None:
        self.output = output.decode(errors="replace")
        lines = [" ".join(line.split()) for line in self.output.splitlines()]
        said = " ".join(line for line in lines if line and not line.startswith(("hint:", "To ", "From ")))
        said = re.sub(r"://[^/\s]*@", "://", "".join(filter(str.isprintable, said)))
        super().__init__(f"git failed: {said[:400]}", "check that git can reach the remote unprompted, then try again")


class Commit(NamedTuple):
    parent: str | None
    base_tree: str | None
    blobs: Mapping[str, str]


class GitCache:
    def __init__(self, path: Path, root: Path) -> None:
        self.path = path
        self._root = root if root.is_dir() else None
        self._attended = os.isatty(0) and os.isatty(2)
        self._reader: subprocess.Popen[bytes] | None = None
        self._env = {name: value for name, value in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(name)}
        self._env.update({"LC_ALL": "C"} | ({} if self._attended else _NO_PROMPTS))
        if not self._attended and "GIT_ASKPASS" not in self._env:
            self._env.pop("SSH_ASKPASS", None)
        # A CI checkout keeps its credential in the repository's own configuration. It is lent, and never written down.
        own = self.ask_workspace("config", "--show-scope", "-z", "--get-regexp", _CONNECTION_SETTINGS).split("\0")
        lent = [entry for scope, entry in zip(own[::2], own[1::2], strict=False) if scope in ("local", "worktree")]
        settings = [(key, value if found else "true") for key, found, value in (e.partition("\n") for e in lent)]
        given = self._env.get("GIT_CONFIG_COUNT", "")
        for index, (key, value) in enumerate(
            [*settings, *_OUR_SETTINGS.items()], int(given) if given.isdecimal() else 0
        ):
            self._env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            self._env["GIT_CONFIG_COUNT"] = str(index + 1)

    def ask_workspace(self, *arguments: str) -> str:
        """What a read-only command prints in the user's repository, or nothing."""
        try:
            return os.fsdecode(self._run(["git", *arguments]).stdout) if self._root else ""
        except GitFailed:
            return ""

    def create(self) -> None:
        if not (self.path / "ready").exists():
            self.discard()
            self.run("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
            (self.path / "ready").touch()

    def discard(self) -> None:
        self.close()
        (self.path / "ready").unlink(missing_ok=True)
        remove_scratch(self.path)

    def run(self, *arguments: str, feed: IO[bytes] | None = None) -> "subprocess.CompletedProcess[bytes]":
        return self._run(["git", f"--git-dir={self.path}", *arguments], feed)

    def note_rewrite(self) -> None:
        (self.path / "rewritten").touch()

    def drop_rewritten(self) -> None:
        """Forget what a rewritten ref led to. This also drops the blobs of a push that is under way."""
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
        if self._reader is None:
            self._reader = subprocess.Popen(
                ["git", f"--git-dir={self.path}", "cat-file", "--batch"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._env,
            )
        assert self._reader.stdin and self._reader.stdout
        with suppress(BrokenPipeError):
            self._reader.stdin.write(f"{name}\n".encode())
            self._reader.stdin.flush()
        header = self._reader.stdout.readline().split()
        if len(header) == 3 and len(data := self._reader.stdout.read(int(header[2]) + 1)) > int(header[2]):
            return data[:-1]
        raise Unavailable(f"The cache {self.path} changed or is damaged.", "try again, and delete it if this recurs")

    def close(self) -> None:
        if reader := self._reader:
            self._reader = None
            with suppress(BrokenPipeError), reader:
                reader.kill()

    def _import(self, commands: Iterable[bytes]) -> list[str]:
        with tempfile.TemporaryFile(dir=self.path) as feed:
            feed.writelines(commands)
            if not feed.tell():
                return []
            feed.seek(0)
            return self.run("fast-import", "--quiet", "--force", feed=feed).stdout.decode().split()

    def _run(self, command: list[str], feed: IO[bytes] | None = None) -> "subprocess.CompletedProcess[bytes]":
        try:
            done = subprocess.run(
                command,
                stdin=feed or subprocess.DEVNULL,
                capture_output=True,
                cwd=self._root,
                env=self._env,
                # With no controlling terminal, ssh cannot ask anything either.
                start_new_session=not self._attended,
                timeout=None if self._attended else UNATTENDED_PATIENCE,
            )
        except FileNotFoundError:
            raise Unavailable("A git remote needs git, which is not on the PATH.", "install git") from None
        except subprocess.TimeoutExpired:
            raise Unavailable(f"git did not finish in {UNATTENDED_PATIENCE} s.", "try again in a terminal") from None
        if done.returncode:
            raise GitFailed(done.stderr)
        return done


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
