"""A checkout's HEAD, branches and reflogs, read from git's own files, since starting git is slow."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from handoff_ledger.checkouts import checkout_top, common_folder, git_folder, read_text
from handoff_ledger.evidence.secrets import find_credential, mask
from ledger.errors import Unavailable

HEADS = "refs/heads/"
_USUAL_TRUNKS = ("main", "master", "trunk")
_PACKED_REFS_BYTES = 256 << 20
_GIT_SECONDS = 5
# A diff takes a file over the threshold as binary, and omits its lines.
_SETTINGS = ("core.quotePath=false", "log.showSignature=false", "log.follow=false", "core.bigFileThreshold=16m")


class Move(NamedTuple):
    """One line of a reflog: the commit that a ref moved to, when, and git's words for why."""

    commit: str
    seconds: int
    why: str


class Refs:
    def __init__(self, top: str) -> None:
        self.top = top
        self._own, self.common = git_folder(top), common_folder(top)
        self.id = crc32(os.fsencode(self._own))
        """Tells this checkout from others, for work that is done on no branch."""
        # A reftable is not text, so there git itself has to be asked.
        self._is_reftable = os.path.isdir(os.path.join(self.common, "reftable"))
        self._logs: dict[str, list[Move]] = {}
        head = self._value("HEAD")
        # HEAD is detached during a rebase or a bisection, but the work is still the branch's.
        notes = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
        left = (read_text(os.path.join(self._own, note)).removeprefix(HEADS) for note in notes)
        if head.startswith(f"ref: {HEADS}"):
            self._name = head.removeprefix(f"ref: {HEADS}")
        else:
            self._name = next((name for name in left if name and self._value(HEADS + name)), "")
        self.branch = _recordable(self._name)
        tip = self._value(HEADS + self._name) if self._name else head
        self.commit = tip if is_commit(tip) else ""

    @classmethod
    def of(cls, folder: Path) -> "Refs | None":
        top = checkout_top(folder)
        refs = cls(top) if top else None
        return refs if refs and (refs.branch or refs.commit) else None

    def position(self) -> dict[str, str]:
        return {name: value for name, value in (("branch", self.branch), ("commit", self.commit)) if value}

    def tips(self, branch: str) -> list[str]:
        """The commits that a branch is at, here and on origin."""
        return [commit for ref in self._refs_of(branch) if is_commit(commit := self._value(ref))]

    def exists(self, branch: str) -> bool:
        refs = self._refs_of(branch)
        return any(self._packed(ref) or (branch and os.path.isfile(f"{self.common}/{ref}")) for ref in refs)

    @cached_property
    def trunks(self) -> set[str]:
        """The names of the branches that others are cut from."""
        default = self._value("refs/remotes/origin/HEAD").removeprefix("ref: refs/remotes/origin/")
        return {*_USUAL_TRUNKS, default} - {""}

    def moves(self, branch: str) -> list[Move]:
        """A branch's reflog, oldest first. With no name, HEAD's."""
        if branch not in self._logs:
            ref = self._refs_of(branch)[0] if branch else "HEAD"
            if self._is_reftable:
                said = self.ask("log", "-g", "--date=unix", "--format=%H %gd\t%gs", ref, "--")
                lines = re.findall(r"(?m)^(\w+) \S*@\{(\d+)\}\t(.*)", said or "")[::-1]
            else:
                lines = re.findall(r"(?m)^\w+ (\w+) [^>\n]*> (\d+) \S+\t?(.*)", self._file("logs", ref))
            self._logs[branch] = [Move(commit, int(seconds), why) for commit, seconds, why in lines]
        return self._logs[branch]

    def since_cut(self, branch: str) -> tuple[Move | None, list[Move]]:
        """The move that started a branch from another, and those after it. With no name, the last checkout.

        There is no such move for a trunk, or for the local copy of a remote's branch, which goes on with its work.
        """
        moves = self.moves(branch)
        for index in reversed(range(0 if branch in self.trunks else len(moves))):
            move = moves[index]
            if not branch and (index == 0 or move.why.startswith("checkout: ")):
                return move, moves[index + 1 :]
            is_start = branch and move.why.startswith(("branch: Created from ", "branch: Reset to "))
            stayed = index and moves[index - 1].commit == move.commit
            if is_start and not stayed and not move.why.endswith(f"/{branch}"):
                return move, moves[index + 1 :]
        return None, moves

    def own_commits(self, branch: str) -> set[str]:
        """The commits that were made on a branch in this clone, as against those that it was moved to."""
        made = re.compile(r"commit|cherry-pick|revert|am\b|.*\(finish\): \S+ onto ")
        return {m.commit for m in self.since_cut(branch)[1] if made.match(m.why) and not m.why.endswith(m.commit)}

    def ask(self, *arguments: str, feed: Sequence[str] = ()) -> str | None:
        """What git prints, or None if it fails. The user's settings do not change the form of a log or a diff."""
        from ledger.git import READ_ONLY, Git

        options = (*READ_ONLY, *(word for setting in _SETTINGS for word in ("-c", setting)))
        lines = "".join(f"{line}\n" for line in feed)
        try:
            done = Git(Path(self.top), options, timeout=_GIT_SECONDS).run(*arguments, feed=lines.encode())
        except Unavailable:
            return None
        return done.stdout.decode(errors="replace")

    def _refs_of(self, branch: str) -> tuple[str, str]:
        """The local ref and origin's ref for a name as events record it."""
        name = self._name if branch == self.branch else branch
        return HEADS + name, f"refs/remotes/origin/{name}"

    def _value(self, ref: str) -> str:
        """A commit's id, or "ref: " and another ref's name. Empty if there is no such ref."""
        if self._is_reftable and ref == "HEAD":
            name = self.ask("symbolic-ref", "HEAD")
            return (f"ref: {name}" if name else self.ask("rev-parse", "HEAD") or "").strip()
        return self._file(ref) or self._packed(ref)

    def _packed(self, ref: str) -> str:
        end = self._listing.find(f" {ref}\n")
        return self._listing[self._listing.rfind("\n", 0, end) + 1 : end] if end > 0 else ""

    @cached_property
    def _listing(self) -> str:
        if self._is_reftable:
            value = "%(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
            return self.ask("for-each-ref", f"--format={value} %(refname)", HEADS, "refs/remotes/origin") or ""
        return read_text(os.path.join(self.common, "packed-refs"), _PACKED_REFS_BYTES) + "\n"

    def _file(self, *names: str) -> str:
        # A name may come from an event, and must not lead out of git's folder.
        if ".." in names[-1] or "\\" in names[-1]:
            return ""
        return read_text(os.path.join(self._own if names[-1] == "HEAD" else self.common, *names))


def is_commit(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text) is not None


def _recordable(name: str) -> str:
    """A branch's name as an event may hold it. A checksum tells masked or blank names apart."""
    text = name.encode(errors="surrogateescape").decode(errors="replace")
    if not (text.isspace() or find_credential(text)):
        return text
    return f"{crc32(text.encode()) >> 16:04x} {mask(text)[0]}".strip()
