"""Asks git for the past of some files, in a few runs however many the revisions."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from ledger.errors import Unavailable
from ledger.format.events import format_time
from ledger.git import READ_ONLY, Git

_OPTIONS = (*READ_ONLY, "-c", "log.follow=false", "-c", "log.showRoot=true")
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
        # A partial clone would otherwise go to the network for each revision.
        self.git = Git(top, _OPTIONS, {**os.environ, "GIT_NO_LAZY_FETCH": "1"}, timeout=None)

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
                with suppress(Unavailable):  # a partial clone lacks the contents that would be compared
                    found = self._log(["--no-walk", "--find-renames", "--diff-filter=R"], sorted(commits))
                    renames.update({(one.commit, one.name): one for one in found})
                examined |= commits
            changes = _without_namesakes([renames.get((one.commit, one.name), one) for one in changes], wanted)
            earlier = {one.renamed_from for one in changes if one.renamed_from and "\n" not in one.renamed_from}
            if earlier <= followed:
                return changes
            followed |= earlier
        return []

    def _log(self, options: list[str], lines: list[str]) -> Iterator[Change]:
        feed = os.fsencode("".join(f"{line}\n" for line in lines))
        return _parse(iter(self.git.run(*_LOG, _FORMAT, *options, "--stdin", feed=feed).stdout.split(b"\0")))


def top_above(folder: Path) -> Path | None:
    """The top of the repository that holds a folder, which need not exist any more."""
    existing = next(above for above in (folder, *folder.parents) if os.path.isdir(above))
    top = Git(existing).ask("rev-parse", "--show-toplevel").removesuffix("\n")
    return Path(top).resolve() if top else None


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
    """Join the changes that git lists for each parent of a merge. Drop a merge that only repeats the last revision."""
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
    """Drop the changes to any other file that took over a name after a wanted file was renamed from it."""
    names, kept = set(wanted), []
    for change in reversed(changes):
        if change.name in names:
            kept.append(change)
            names.update(filter(None, [change.renamed_from]))
    moved = {(change.commit, change.renamed_from) for change in kept}
    return [change for change in reversed(kept) if change.blob or (change.commit, change.name) not in moved]
