"""Runs the system's git. Every git process of the product starts here."""

import io
import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from ledger.errors import Unavailable
from ledger.git_refusals import note_refusal

# In the user's repository we take no lock that could fail their own git, and a file's name is never a pattern.
READ_ONLY = ("--no-optional-locks", "--literal-pathspecs")
MAX_OUTPUT_BYTES = 256 << 20
PROBE = ("ls-files", "--", ".git")
"""A command that reads the configuration and the index, and succeeds in any sound repository."""


class GitFailed(Unavailable):
    """git exited with `status`. `stderr` is all that it said; the message has the gist, without credentials."""

    def __init__(self, status: int, stderr: bytes, remedy: str) -> None:
        self.status = status
        self.stderr = stderr.decode(errors="replace")
        lines = [" ".join(line.split()) for line in self.stderr.splitlines()]
        said = " ".join(line for line in lines if line and not line.startswith(("hint:", "To ", "From ")))
        said = re.sub(r"://[^/\s]*@", "://", "".join(filter(str.isprintable, said)))
        super().__init__(f"git failed: {said[:400]}", remedy)


class GitRefused(GitFailed):
    """git will not work in this repository at all. The user is told even if the caller catches this."""

    def __init__(self, failure: GitFailed, refusal: Unavailable) -> None:
        Unavailable.__init__(self, refusal.message, refusal.remedy)
        self.status, self.stderr = failure.status, failure.stderr


class Git(NamedTuple):
    """git, run in `folder` with `options` before each command. `env` replaces the whole environment."""

    folder: Path | None
    options: Sequence[str] = READ_ONLY
    env: Mapping[str, str] | None = None
    timeout: float | None = 20
    detached: bool = False
    """Run without a controlling terminal, so that ssh cannot ask anything."""
    remedy: str = "git status"

    def run(self, *arguments: str, feed: bytes | IO[bytes] = b"") -> "subprocess.CompletedProcess[bytes]":
        """Run a command with `feed` on stdin. Raises GitFailed, or Unavailable if git is missing or too slow."""
        done = self._finish(arguments, feed)
        if done.returncode:
            raise self._explain(GitFailed(done.returncode, done.stderr, self.remedy))
        return done

    def _finish(self, arguments: Sequence[str], feed: bytes | IO[bytes]) -> "subprocess.CompletedProcess[bytes]":
        data, file = (feed, subprocess.PIPE) if isinstance(feed, bytes) else (None, feed)
        try:
            process = subprocess.Popen(
                ["git", *self.options, *arguments],
                stdin=file,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.folder,
                env=self.env,
                start_new_session=self.detached,
            )
        except OSError as error:
            raise _not_started(error) from None
        with process:
            output = _Output(process)
            try:
                _, said = process.communicate(data, self.timeout)
                printed = output.result(self.timeout)
            except subprocess.TimeoutExpired:
                raise Unavailable(f"git did not finish in {self.timeout} s.", "try again in a terminal") from None
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, printed, said)

    def ask(self, *arguments: str) -> str:
        """What a command prints, or nothing if it fails, as it does where there is no git or no repository.

        If git refuses the repository itself, the user is warned: see `ledger.git_refusals`.
        """
        try:
            return os.fsdecode(self.run(*arguments).stdout)
        except Unavailable:
            return ""

    def _explain(self, failure: GitFailed) -> GitFailed:
        """Note a failure, and give it git's remedy, if the user's repository is its cause and not the command."""
        if failure.status == 1 or not self.folder or any(option.startswith("--git-dir") for option in self.options):
            return failure
        said = failure.stderr
        if not re.search("is corrupt|bad object HEAD", said):
            in_english = self._replace(env={**(self.env or os.environ), "LC_ALL": "C"})
            probe = in_english._finish(PROBE, b"")
            said = probe.stderr.decode(errors="replace") if probe.returncode else ""
        if said and (refusal := note_refusal(self.folder, said)):
            return GitRefused(failure, refusal)
        return failure


class _Output:
    """Takes over a process's stdout, since `communicate` would read any amount, and stops it at the size limit."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        stream, process.stdout = process.stdout, None
        self._held = io.BytesIO()
        self._reader = threading.Thread(target=self._read, args=[process, stream], daemon=True)
        self._reader.start()

    def result(self, timeout: float | None) -> bytes:
        self._reader.join(timeout)
        if self._reader.is_alive():  # a child of git's holds the pipe open
            raise subprocess.TimeoutExpired("git", timeout or 0)
        if self._held.tell() > MAX_OUTPUT_BYTES:
            message = f"git printed more than the size limit of {MAX_OUTPUT_BYTES >> 20} MiB."
            raise Unavailable(message, "look for a very large file among the changes: git status")
        return self._held.getvalue()

    def _read(self, process: "subprocess.Popen[bytes]", stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(1 << 16):
                self._held.write(chunk)
                if self._held.tell() > MAX_OUTPUT_BYTES:
                    process.kill()
                    return


class ObjectReader:
    """Reads any number of objects through one `git cat-file --batch`, which starts at the first read."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, name: str, limit: int | None = None) -> bytes | None:
        """An object's bytes, or None if git cannot give them. One that is over `limit` is cut one byte past it."""
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
        header = process.stdout.readline().split()
        if header[1:] == [b"missing"]:
            return None
        if len(header) != 3:  # git has died
            self.close()
            return None
        size = int(header[2])
        wanted = size if limit is None else min(size, limit + 1)
        data = process.stdout.read(wanted)
        if len(data) < size or process.stdout.read(1) != b"\n":
            self.close()
        return data if len(data) == wanted else None

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        git, pipe = self._git, subprocess.PIPE
        command = ["git", *git.options, "cat-file", "--batch"]
        try:
            return subprocess.Popen(
                command, cwd=git.folder, env=git.env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise _not_started(error) from None


def _not_started(error: OSError) -> Unavailable:
    if isinstance(error, FileNotFoundError) and error.filename in ("git", None):
        return Unavailable("This needs git, which is not on the PATH.", "install git")
    return Unavailable(f"git could not be started: {error}.", "check that git runs in that folder")
