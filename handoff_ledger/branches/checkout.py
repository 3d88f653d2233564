"""Says how recorded work stands to one checkout: its own, merged into it, or another branch's."""

import re
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from handoff_ledger.branches import caches
from handoff_ledger.branches.index import BranchIndex
from handoff_ledger.branches.refs import HEADS, Move, Refs, is_commit
from projections.bodies import Body
from projections.rules.entries import NEWS
from projections.state.state import State
from projections.views.branches import BRANCHES_LOOKED_AT, COMMITS_SHOWN, Distance, Standing, is_placed

if TYPE_CHECKING:
    from handoff_ledger.branches.commits import Commits, Sought

_RENAMED = re.compile(f"[Bb]ranch: renamed {HEADS}(\\S+) to ")
_LOOKED_AHEAD = 200


class Checkout:
    def __init__(self, state: State, refs: Refs, local: Path) -> None:
        self._state, self._refs, self._local = state, refs, local / caches.FOLDER
        self.branch = refs.branch
        self._standings: dict[str, Standing] = {}
        self._is_here: dict[str, bool] = {}

    @classmethod
    def of(cls, state: State, root: Path, local: Path) -> "Checkout | None":
        refs = Refs.of(root)
        return cls(state, refs, local) if refs else None

    def recorded_here(self) -> list[str]:
        names = [*filter(None, [self.branch]), *self._former_names, f"@{self._refs.id}"]
        return [key for key in self._index.on(names) if self.standing(key) == "here"]

    def latest_of_each_branch(self) -> list[str]:
        return self._index.latest(BRANCHES_LOOKED_AT)

    def acks_of(self, session: str) -> list[str]:
        return self._index.acks_of(session)

    def exists(self, branch: str) -> bool:
        return self._refs.exists(branch)

    def is_trunk(self, branch: str) -> bool:
        return branch in self._refs.trunks

    def is_here(self, event_id: str) -> bool:
        """Whether an event is this branch's, or no branch's. For most, the name settles it without reading history."""
        if event_id not in self._is_here:
            body = self._state.body(event_id)
            may_be = not body.optional("commit") or body.optional("branch") in ("", self.branch, *self._former_names)
            self._is_here[event_id] = (
                self.standing(event_id) == "here" if may_be else not is_placed(self._state, event_id)
            )
        return self._is_here[event_id]

    def standing(self, event_id: str) -> Standing:
        if event_id not in self._standings:
            is_own = not is_placed(self._state, event_id) or self._is_on_this_branch(event_id)
            self._standings[event_id] = "here" if is_own else self._standing_of_another(event_id)
        return self._standings[event_id]

    def distance(self, commit: str, handoff: str | None = None) -> Distance | None:
        """How HEAD differs from a commit, which may be a `handoff`'s. None if that cannot be known."""
        if commit == self._refs.commit:
            return Distance(0, [], 0, is_rewritten=False)
        commits = self._commits
        if commits.is_unasked(commit):
            bodies = map(self._state.body, self._likely)
            commits.fetch([commit, *(each.optional("commit") for body in bodies for each in (body, body.part("run")))])
        then, is_from_arrival = commits.history(commit), False
        # Work that came under other ids is counted from its arrival, unless this branch still has the originals.
        is_gone = not commits.bit(commit) & commits.here
        if handoff and is_gone and (not then or self.standing(handoff) != "here"):
            for key, _ in commits.listed(self._arrival(handoff)[0], 1):
                then, is_from_arrival = commits.history(key), True
        if not then or not commits.here:
            return None
        gained, lost = commits.here & ~then, then & ~commits.here
        rewritten, copies = commits.rewritten(lost, gained, or_amended=bool(handoff and self.is_here(handoff)))
        new = gained & ~copies
        newest = [(key, one.author, one.subject) for key, one in commits.listed(new, COMMITS_SHOWN if handoff else 0)]
        return Distance(new.bit_count(), newest, (lost & ~rewritten).bit_count(), is_from_arrival or bool(rewritten))

    def _is_on_this_branch(self, event_id: str) -> bool:
        refs, body = self._refs, self._state.body(event_id)
        branch, commit = body.optional("branch"), body.optional("commit")
        if not branch:
            return body.part("work").number("checkout") in (None, refs.id) and commit in self._detached_commits
        if branch != self.branch:
            # Once a branch is renamed, its old name is free for another.
            return branch in self._former_names and self._written(event_id) < self._former_names[branch] + 1
        cut, moves = self._cut
        if cut is None or not commit or any(move.commit == commit for move in moves):
            return True
        # The name may have been used before. A branch that has just been cut has no commits of its own.
        work, is_later = body.part("work"), self._written(event_id) >= cut.seconds + 1
        is_fresh = commit == cut.commit and not work.fields.get("committed")
        return is_later or (is_fresh and work.number("cut") in (None, cut.seconds))

    def _standing_of_another(self, event_id: str) -> Standing:
        refs, body = self._refs, self._state.body(event_id)
        branch, commit = body.optional("branch"), body.optional("commit")
        is_trunk, on_trunk = branch in refs.trunks, self.branch in refs.trunks
        if not commit:  # from before the first commit
            return "here" if on_trunk and not self.exists(branch) else "inherited" if is_trunk else "apart"
        commits, cut = self._commits, self._cut[0]
        start = commits.history(cut.commit) if cut else 0
        if is_trunk and not body.part("work").fields:
            arrival, is_partly_here = commits.bit(commit) & commits.here, False
        else:
            arrival, is_partly_here = self._arrival(event_id)
        if not arrival and (later := self._later_handoff(event_id)):
            arrival = self._arrival(later)[0]
        if not arrival:
            if commits.may_predate(commit) and (is_trunk or not self.exists(branch)) and self._is_old(event_id):
                return "old"
            is_gone = bool(branch) and not self.exists(branch)
            work = body.part("work").fields
            # A pin on files that its branch had not changed is about the commit that the branch was cut from.
            if is_gone and body.parts("pins") and work.get("committed") is False and not work.get("files"):
                return "old" if commits.bit(commit) & commits.here else "unknown"
            return "unknown" if is_partly_here or is_gone else "apart"
        if branch and branch == self.branch:  # the same branch, made again, unless its work is already in the trunk
            tips = [tip for name in refs.trunks for tip in refs.tips(name)]
            commits.fetch(tips)
            if all(arrival & ~commits.history(tip) for tip in tips):
                return "here"
        return "inherited" if not arrival & ~start or (is_trunk and not cut and not on_trunk) else "merged"

    def _arrival(self, event_id: str) -> tuple[int, bool]:
        """The commits that brought another branch's work here, if any did, and whether at least some of it came."""
        commits, body = self._commits, self._state.body(event_id)
        branch, commit, work = body.optional("branch"), body.optional("commit"), body.part("work")
        own = self._refs.own_commits(branch) if branch else set()
        # Without commits of its own, a branch's commit is in every history, and proves nothing.
        committed = work.fields.get("committed", commit in own)
        if committed and (found := commits.bit(commit) & commits.here or commits.squash_of(commit)):
            return found, True
        sought = _sought(work)
        if branch and (found := self._later_tip(branch, commit, own, may_equal=sought is None)):
            return found, True
        # While a branch has not moved, the same changes can only have been committed by another.
        is_unmoved = not committed and not body.parts("pins") and set(self._refs.tips(branch)) == {commit}
        if sought is None or is_unmoved:
            return 0, False
        others = {} if commits.has_searched(event_id) else self._likely_sought
        files = list(commits.search(event_id, {**others, event_id: sought}).values())
        whole = [lines for lines in files if all(lines)]
        # Uncommitted files may include scraps that were never meant to be committed.
        if len(whole) < (len(files) if committed else len(files) / 2):
            return 0, any(map(any, files))
        found = 0
        for some in (some for lines in whole for some in lines):
            found |= some & -some  # the oldest
        return found, True

    def _later_handoff(self, event_id: str) -> str | None:
        """A later handoff of the same branch, whose lines are nearer to those that were merged."""
        state, body = self._state, self._state.body(event_id)
        cut, clock = body.part("work").number("cut"), state.event(event_id).clock
        later = (key for key in self._index.on([body.optional("branch")]) if state.event(key).clock > clock)
        return next((key for key in later if state.body(key).part("work").number("cut") == cut), None) if cut else None

    def _later_tip(self, branch: str, commit: str, own: set[str], *, may_equal: bool) -> int:
        """A commit here that merged what a branch became after `commit`."""
        commits = self._commits
        been_at = [move.commit for move in self._refs.moves(branch)]
        for later in been_at[been_at.index(commit) + 1 :] if commit in been_at else ():
            is_new = later in own and later != commit
            if is_new and (found := commits.bit(later) & commits.here or commits.squash_of(later)):
                return found
        for tip in (*commits.merges_of(branch), *self._fast_forwards.get(branch, ())):
            if commits.history(tip) & commits.bit(commit) and (tip != commit or may_equal):
                return commits.bit(tip) & commits.here
        return 0

    def _is_old(self, event_id: str) -> bool:
        """Whether an event is older than every commit that was read, give or take those that were rebased."""
        oldest = self._commits.listed(self._commits.here & -self._commits.here)
        return not oldest or self._written(event_id) < int(oldest[0][1].seconds or 0)

    def _written(self, event_id: str) -> float:
        return datetime.fromisoformat(self._state.event(event_id).time).timestamp()

    @cached_property
    def _cut(self) -> tuple[Move | None, list[Move]]:
        return self._refs.since_cut(self.branch)

    @cached_property
    def _former_names(self) -> dict[str, int]:
        """This branch's earlier names, and when it gave up each."""
        moves = self._refs.moves(self.branch) if self.branch else []
        return {named[1]: move.seconds for move in moves if (named := _RENAMED.match(move.why))}

    @cached_property
    def _fast_forwards(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for move in self._cut[1]:
            if named := re.match(r"merge (?:origin/)?(\S+): Fast-forward", move.why):
                found.setdefault(named[1], []).append(move.commit)
        return found

    @cached_property
    def _detached_commits(self) -> set[str]:
        """Where HEAD has been since it was detached, or else where it was, detached, before this branch was cut."""
        cut, stretch = self._cut[0], set[str]()
        for move in self._refs.moves(""):
            if self.branch and cut and move.why == f"checkout: moving from {cut.commit} to {self.branch}":
                return stretch
            stretch = {move.commit} if move.why.startswith("checkout: ") else stretch | {move.commit}
        return set() if self.branch else stretch | {self._refs.commit}

    @cached_property
    def _likely(self) -> list[str]:
        """The events that may be asked about next. Git is asked about them all at once."""
        claims = [*self._state.newest("pinned", _LOOKED_AHEAD), *self._state.newest(NEWS, _LOOKED_AHEAD)]
        return [*self.latest_of_each_branch(), *claims]

    @cached_property
    def _likely_sought(self) -> "dict[str, Sought]":
        return {key: sought for key in self._likely if (sought := _sought(self._state.body(key).part("work")))}

    @cached_property
    def _index(self) -> BranchIndex:
        return BranchIndex(self._state.store, self._local / "branch-index")

    @cached_property
    def _commits(self) -> "Commits":
        from handoff_ledger.branches.commits import Commits

        return Commits(self._refs, self._local / "commits")


def _sought(work: Body) -> "Sought | None":
    from handoff_ledger.branches.commits import Sought

    files = {}
    for file in work.parts("files"):
        path, lines = file.optional("path"), file.fields.get("lines")
        # Git refuses a whole request over one path that leaves the repository.
        is_plain = path.isprintable() and not {"", ".", ".."} & set(re.split(r"[/\\]", path)) and path[1:2] != ":"
        if is_plain and isinstance(lines, list) and lines and all(type(line) is int for line in lines):
            files[path] = lines
    return Sought(work.optional("base"), files) if files and is_commit(work.optional("base")) else None
