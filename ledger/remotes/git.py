"""A git repository as a remote: a ref for each strand under refs/handoff/, and nothing among the user's branches."""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ledger.errors import Unavailable
from ledger.remotes import batches
from ledger.remotes.git_cache import Commit, GitCache, LostRace, Tree
from ledger.remotes.interface import (
    Erasure,
    Incoming,
    Offer,
    OnSkip,
    Push,
    PushRefused,
    Unreadable,
    chain_of,
    is_strand,
    require_fitting,
    require_ledger,
)

LEDGER_REF = "refs/handoff/ledger"
CHAIN_REFS = "refs/handoff/chains/"
ATTEMPTS = 8
# Keeps a command line within Windows' 32,767 characters.
REFS_A_PUSH = 120


class _RefTarget(NamedTuple):
    commit: str
    tree: str


class GitRemote:
    def __init__(self, address: str, ledger: str | None, cache: GitCache) -> None:
        self._ours, self._git = ledger, cache
        self._place = f"The git remote {address}"
        self._known_tips: dict[str, _RefTarget] | None = None

    def ledger(self) -> str | None:
        if LEDGER_REF not in self._tips():
            return None
        marked = batches.read_marker(self._files(LEDGER_REF))
        return marked or batches.ledger_without_marker(map(self._strand, self._strands()), self._place)

    def checkpoints(self) -> dict[str, bytes]:
        self._known_tips = None
        notes = batches.first_offers(self._strands(), self._strand)
        self._forget_erased()
        return notes

    def offers(self, strand: str) -> Iterator[Offer]:
        return batches.offers(self._strand(strand))

    def set_aside(self, strand: str, offers: Sequence[Offer]) -> None:
        """Remove them from the ref's tree. Its history keeps them."""
        require_ledger(self._ours, self.ledger(), self._place)

        def removal() -> dict[str, Commit]:
            tip = self._tips().get(ref := CHAIN_REFS + strand)
            return {ref: Commit(tip.commit, None, {}, [offer.key for offer in offers], "Set aside")} if tip else {}

        self._publish(removal)

    def fetch(
        self, strand: str, start: int = 0, end: int | None = None, skipped: OnSkip = lambda _: None
    ) -> Iterator[Incoming]:
        yield from batches.read_events(self._strand(strand), start, end, skipped)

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
        with self._git.turn():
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
        try:
            self._publish(lambda: self._without(by_chain))
        except PushRefused as error:  # events could go another way, but nothing else erases this text
            message = f"It still holds redacted text. {error.message}"
            raise Unavailable(message, "allow forced updates under refs/handoff/, then: handoff sync") from error
        self._forget_erased()

    def close(self) -> None:
        self._git.close()

    def _claim(self, ledger: str) -> dict[str, Commit]:
        require_ledger(ledger, self.ledger(), self._place)
        if batches.read_marker(self._files(LEDGER_REF)):
            return {}
        (blob,) = self._git.write_blobs([f"{ledger}\n".encode()])
        damaged = self._tips().get(LEDGER_REF)
        return {LEDGER_REF: Commit(damaged.commit if damaged else None, None, {batches.MARKER: blob})}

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
            # A file that cannot be read may hold the text too, and is of use to nobody.
            unread: dict[str, Unreadable] = {}
            wanted = by_chain.get(chain_of(strand), ())
            if (changed := dict(batches.files_after_erasing(self._files(ref), wanted, unread.__setitem__))) or unread:
                blobs = dict(zip(changed, self._git.write_blobs(changed.values()), strict=True))
                # No parent, since the history holds what was erased.
                commits[ref] = Commit(None, self._tips()[ref].tree, blobs, list(unread))
                self._git.note_rewrite()
        return commits

    def _publish(self, plan: Callable[[], dict[str, Commit]]) -> None:
        """Push the planned commits, each only if its ref is where we saw it. If another copy moved one, plan again."""
        for attempt in range(ATTEMPTS):
            tips = self._tips()
            with self._git.turn():
                if not (commits := plan()):
                    return
                updates = list(zip(commits, self._git.write_commits(commits.values()), strict=True))
                self._known_tips = None
                try:
                    for first in range(0, len(updates), REFS_A_PUSH):
                        some = updates[first : first + REFS_A_PUSH]
                        self._git.push(some, {ref: tip.commit for ref, tip in tips.items()})
                        # Record the new tips, so that the next fetch can tell if one has been rewritten.
                        self._git.move_refs(some)
                    return
                except LostRace:
                    if attempt == ATTEMPTS - 1:
                        raise
            time.sleep(random.uniform(0, 0.02 * 2**attempt))

    def _tips(self) -> dict[str, _RefTarget]:
        if self._known_tips is None:
            with self._git.turn():
                said = self._git.fetch("+refs/handoff/*:refs/handoff/*", "--prune")
                if b"(forced update)" in said or b"[deleted]" in said:
                    self._git.note_rewrite()
                listing = self._git.run("for-each-ref", "--format=%(refname) %(objectname) %(tree)", "refs/handoff/")
            rows = (line.decode("latin-1").split(" ") for line in listing.stdout.splitlines())
            self._known_tips = {ref: _RefTarget(commit, tree) for ref, commit, tree in rows if tree}
        return self._known_tips

    def _forget_erased(self) -> None:
        with self._git.turn():
            if self._git.drop_rewritten():
                self._known_tips = None

    def _strands(self) -> list[str]:
        names = (ref.removeprefix(CHAIN_REFS) for ref in self._tips())
        return batches.at_most_max_names(filter(is_strand, names), CHAIN_REFS)

    def _strand(self, strand: str) -> Tree:
        return self._files(CHAIN_REFS + strand)

    def _files(self, ref: str) -> Tree:
        tip = self._tips().get(ref)
        return Tree(self._git, tip.tree if tip else None, f"{ref}:")
