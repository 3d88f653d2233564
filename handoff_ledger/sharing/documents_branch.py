"""Keeps the current documents on one branch of origin, as a single commit, for readers who lack the product.

The commit's message says which events it shows. So any copy can tell whether the branch is ours, whether it is ahead
of that copy, and which documents have changed since.
"""

import re
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from typing import NamedTuple

from handoff_ledger.git import ask
from handoff_ledger.layout import Layout
from handoff_ledger.sharing import remotes
from ledger.errors import Refused
from ledger.remotes.git_cache import COMMITTER, SERVER, Commit, GitCache, LostRace
from ledger.remotes.urls import is_path
from projections import history
from projections.documents import catalog
from projections.documents.footer import RENDERER
from projections.rules.project import ledger_id
from projections.state.state import State

_README = (
    b"This branch holds the project's handoff documents: start at [HANDSHAKE.md](HANDSHAKE.md). "
    b"Handoff Ledger replaces it at each sync, so do not edit or merge it.\n"
)
_SUBJECT = "Current handoff documents [skip ci]"
_OURS = re.compile(
    rf"tree (\w+)\nauthor [^\n]*\ncommitter {re.escape(COMMITTER)} [^\n]*\n\n[^\n]*\n\n"
    r"Ledger: (\w+)\nRenderer: ([0-9]{1,9})\nFolders: (\w+)\nEvents: ((?:[0-9a-f]{64} ?)+)\n"
)
_FOR_CODE = ("main", "master", "trunk", "head")
_is_branch_name = re.compile(r"\w[\w./-]*").fullmatch
_CACHED = "refs/documents"


class _Published(NamedTuple):
    commit: str
    tree: str
    renderer: int
    folders: str
    heads: list[str]


class DocumentsBranch:
    def __init__(self, layout: Layout, server: str, branch: str, state: State) -> None:
        self._layout = layout
        self._server = server
        self._branch = branch
        self._ref = f"refs/heads/{branch}"
        self._state = state
        self._folders = sha256(repr(layout.document_folders).encode()).hexdigest()[:16]
        self._redactions = list(state.store.select("WHERE type = 'redaction'"))
        # Each redaction starts a new cache. The sync then removes the old one, which may hold the text.
        self.cache = GitCache(remotes.caches(layout), layout.root, server, f"documents {len(self._redactions)}")

    def update(self) -> None:
        """Replace the branch if a document differs. Raises LostRace if it shows events that this copy lacks."""
        if not _is_branch_name(self._branch):
            raise Refused(f"That is not a name for a branch. {self._rename_it}")
        with self.cache.turn(), closing(self.cache):
            old = self._published()
            if old and (old.renderer, old.folders, old.heads) == (RENDERER, self._folders, self._state.heads()):
                return
            if old and old.renderer > RENDERER:
                raise Refused("A newer release of handoff wrote it: upgrade this one.")
            if old and not all(map(self._state.store.find, old.heads)):
                raise LostRace("It shows events that this copy lacks. If that lasts, delete it from origin.")
            then = history.at_events(self._state, old.heads) if old else None
            may_hold_erased = then is not None and not all(map(then.holds, self._redactions))
            try:
                is_reusable = old and (old.renderer, old.folders) == (RENDERER, self._folders) and not may_hold_erased
                self._replace(old, then if is_reusable else None)
            finally:
                if may_hold_erased:
                    self.cache.discard()

    @property
    def _rename_it(self) -> str:
        return f"Set another documents_branch in {self._layout.config_file}."

    def _published(self) -> _Published | None:
        """Read the branch, or give None if we may create it. Refuses one that is not ours to write."""
        listing = self.cache.run("ls-remote", "--heads", "--", SERVER).stdout.decode(errors="replace")
        tips = {ref: commit for commit, _, ref in (line.partition("\t") for line in listing.splitlines())}
        needed = {"sha256" if len(commit) == 64 else "sha1" for commit in tips.values()}
        if needed and self.cache.object_format not in needed:
            self.cache.start_again(*needed)
        if self._ref not in tips:
            if self._branch.lower() in _FOR_CODE or ask(self._layout.root, "show-ref", "--verify", self._ref):
                raise Refused(f"That name is for a branch of your own. {self._rename_it}")
            if not tips and not is_path(self._server):
                raise Refused("Push a branch of your own first, since a forge makes the first branch its default.")
            return None
        if (commit := tips[self._ref]) != self._cached_tip():
            self.cache.fetch(f"+{self._ref}:{_CACHED}", "--depth=1")
            commit = self._cached_tip()
        ours = _OURS.fullmatch(self.cache.read(commit).decode(errors="replace"))
        if not ours or ours[2] != ledger_id(self._state):
            raise Refused(f"It has a commit that this ledger did not make. {self._rename_it}")
        return _Published(commit, ours[1], int(ours[3]), ours[4], ours[5].split())

    def _cached_tip(self) -> str:
        return self.cache.run("for-each-ref", "--format=%(objectname)", _CACHED).stdout.decode().strip()

    def _replace(self, old: _Published | None, then: State | None) -> None:
        """Push the documents. Given the state that `old` shows, render only those that have changed since."""
        now, cache = self._state, self.cache
        names, former, paths = catalog.with_files(now), [], ["README.md"]
        if then is not None:
            # An overflow page comes and goes with its link.
            relinked = set(names).symmetric_difference(catalog.with_files(then))
            changed = sorted(history.documents_changed_after(now, then.base) | then.touched_in_memory() | relinked)
            names = sorted(set(names).intersection(changed))
            # A late event can rename or remove a document.
            former = [self._path(catalog.render(then, name)) for name in changed if catalog.exists(then, name)]

        def contents() -> Iterator[bytes]:
            yield _README
            for name in names:
                document = catalog.render(now, name)
                paths.append(self._path(document))
                yield document.data

        blobs = cache.write_blobs(contents())
        facts = {
            "Ledger": ledger_id(now),
            "Renderer": RENDERER,
            "Folders": self._folders,
            "Events": " ".join(now.heads()),
        }
        message = f"{_SUBJECT}\n\n" + "".join(f"{key}: {value}\n" for key, value in facts.items())
        base = old.tree if old and then is not None else None
        (commit,) = cache.write_commits([Commit(None, base, dict(zip(paths, blobs, strict=True)), former, message)])
        if old and cache.read(commit).startswith(f"tree {old.tree}\n".encode()):
            return
        if old:
            # Only a shallow repository leaves out of a push the files that an unrelated commit on the server has.
            (cache.path / "shallow").write_bytes(f"{old.commit}\n".encode())
        cache.push([(self._ref, commit)], {self._ref: old.commit} if old else {})
        cache.move_refs([(_CACHED, commit)])
        cache.run("gc", "--auto", "--quiet")

    def _path(self, document: catalog.Document) -> str:
        return self._layout.relative(document.folder, document.filename)
