"""What a git repository holds of some files' past. It takes a few runs of git, however many the revisions."""

import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from handoff_ledger import git
from handoff_ledger.importers.parse.text import MAX_BYTES
from ledger.errors import Refused
from ledger.format.events import format_time

_GIT = ("git", "--no-optional-locks", "--literal-pathspecs", "-c", "log.follow=false", "-c", "log.showRoot=true")
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color", "--no-abbrev", "--encoding=UTF-8", "--raw", "-z")
_FORMAT = "--format=%H %at %P%x00%aN"
_LAST_SECOND = 253402300799


@dataclass(frozen=True)
class Change:
    """What one commit did to one file. `name` is from the repository's top, and `blob` is None for a deletion."""

    name: str
    commit: str
    author: str
    date: str | None
    blob: str | None
    before: tuple[str, ...]
    """The file's blob in each parent that had another."""
    is_merge: bool
    renamed_from: str | None = None


class Repository:
    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def around(cls, path: Path) -> "Repository | None":
        folder = next(above for above in (path, *path.parents) if os.path.isdir(above))
        top = git.ask(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
        return cls(Path(top).resolve()) if top else None

    @property
    def has_commits(self) -> bool:
        return bool(git.ask(self.top, "rev-parse", "--verify", "HEAD"))

    @property
    def is_shallow(self) -> bool:
        return git.ask(self.top, "rev-parse", "--is-shallow-repository").strip() == "true"

    def names_ever_in(self, folder: str) -> set[str]:
        added = self._log(["--full-history", "--no-renames", "--diff-filter=A"], ["HEAD", "--", folder])
        return {change.name for change in added}

    def changes(self, names: Iterable[str]) -> list[Change]:
        """Oldest first and parents before children, under these names and those that the files had before.

        git's own --follow takes one file at a time, and loses its way at a merge.
        """
        wanted = {name for name in names if "\n" not in name}
        followed, examined = set(wanted), set[str]()
        renames: dict[tuple[str, str], Change] = {}
        while followed:
            options = ["--full-history", "--no-renames", "--diff-merges=separate", "--author-date-order", "--reverse"]
            logged = self._log(options, ["HEAD", "--", *sorted(followed)])
            changes = _one_for_each_merge(change for change in logged if change.name in followed)
            born = {(one.commit, one.name) for one in changes if not one.before and not one.is_merge}
            if commits := {commit for commit, _ in born} - examined:
                with suppress(Refused):  # a partial clone lacks the contents that would be compared
                    found = self._log(["--no-walk", "--find-renames", "--diff-filter=R"], sorted(commits))
                    renames.update({(one.commit, one.name): one for one in found})
                examined |= commits
            changes = _without_namesakes([renames.get((one.commit, one.name), one) for one in changes], wanted)
            earlier = {one.renamed_from for one in changes if one.renamed_from and "\n" not in one.renamed_from}
            if earlier <= followed:
                return changes
            followed |= earlier
        return []

    @contextmanager
    def blobs(self) -> Iterator[Callable[[str], bytes | None]]:
        """A function that gives a blob's bytes, never more than one past the limit; None if the clone lacks it."""
        processes = [self._start("cat-file", "--batch")]

        def read(blob: str) -> bytes | None:
            process = processes[0]
            assert process.stdin and process.stdout
            process.stdin.write(f"{blob}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            size = int(header[2]) if len(header) == 3 else None
            data = None if size is None else process.stdout.read(min(size, MAX_BYTES + 1))
            if size is not None and data is not None and len(data) == size:
                process.stdout.read(1)
                return data
            if header[1:] != [b"missing"]:  # git has died, or has more to say than we will hear
                _stop(process)
                processes[0] = self._start("cat-file", "--batch")
            return data if data and len(data) > MAX_BYTES else None

        try:
            yield read
        finally:
            _stop(processes[0])

    def _start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        # A partial clone would otherwise go to the network for each revision.
        environment = {**os.environ, "GIT_NO_LAZY_FETCH": "1"}
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*_GIT, *arguments], cwd=self.top, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )

    def _log(self, options: list[str], lines: list[str]) -> Iterator[Change]:
        process = self._start(*_LOG, _FORMAT, *options, "--stdin")
        assert process.stdin and process.stdout
        try:
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(os.fsencode("".join(f"{line}\n" for line in lines)))
            yield from _parse(_fields(iter(lambda: process.stdout.read(1 << 16) if process.stdout else b"", b"")))
            if process.wait():
                raise Refused(f"git could not read the history of {self.top}.", "run git log and git fsck there")
        finally:
            _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _fields(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\0")
        yield from whole


def _parse(fields: Iterator[bytes]) -> Iterator[Change]:
    commit, seconds, author, parents = "", "", "", list[str]()
    for field in fields:
        text = field.decode(errors="replace").lstrip("\n")
        if text.startswith(":"):
            old_mode, mode, old, new, status = text[1:].split(" ")
            source = os.fsdecode(next(fields, b"")) if status.startswith("R") else None
            name = os.fsdecode(next(fields, b""))
            # Modes that start otherwise are links and submodules, or say that there is no file.
            blob, before = new if mode.startswith("100") else None, (old,) if old_mode.startswith("100") else ()
            if (blob or before) and (source or before != (blob,)):
                yield Change(name, commit, author, _date(seconds), blob, before, len(parents) > 1, source)
        elif text:
            commit, seconds, *parents = text.split(" ")
            author = next(fields, b"").decode(errors="replace")


def _date(seconds: str) -> str | None:
    if not re.fullmatch("[0-9]{1,12}", seconds) or int(seconds) > _LAST_SECOND:
        return None
    return format_time(datetime.fromtimestamp(int(seconds), UTC))


def _one_for_each_merge(changes: Iterable[Change]) -> list[Change]:
    """git compares a merge with each parent in turn. One that only brings in the latest revision is no revision."""
    joined: dict[tuple[str, str], Change] = {}
    for change in changes:
        earlier = joined.get((change.commit, change.name))
        joined[change.commit, change.name] = replace(change, before=(earlier.before if earlier else ()) + change.before)
    latest: dict[str, str | None] = {}
    kept = []
    for change in joined.values():
        if not change.is_merge or latest.get(change.name) != change.blob:
            kept.append(change)
            latest[change.name] = change.blob
    return kept


def _without_namesakes(changes: list[Change], wanted: set[str]) -> list[Change]:
    """A name that is followed only as a file's earlier one is another file's once the first has left it."""
    names, kept = set(wanted), []
    for change in reversed(changes):
        if change.name in names:
            kept.append(change)
            names.update(filter(None, [change.renamed_from]))
    moved = {(change.commit, change.renamed_from) for change in kept}
    return [change for change in reversed(kept) if change.blob or (change.commit, change.name) not in moved]
