"""Says how recorded work stands to one checkout: its own, merged into it, or another branch's."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from handoff_ledger.branches import caches
from handoff_ledger.branches.index import BranchIndex
from handoff_ledger.branches.origins import Origin
from handoff_ledger.branches.refs import HEADS, Move, Refs
from projections.rules.entries import NEWS
from projections.state.state import State
from projections.views.branches import BRANCHES_LOOKED_AT, COMMITS_SHOWN, Distance, Standing, is_placed

if TYPE_CHECKING:
    from handoff_ledger.branches.arrivals import Arrivals
    from handoff_ledger.branches.commits import Commits, CommitSet

_LOOKED_AHEAD = 200


class Checkout:
    def __init__(self, state: State, refs: Refs, local: Path) -> None:
        self._state, self._refs, self._caches = state, refs, local / caches.FOLDER
        self.branch = refs.branch
        self._standings: dict[str, Standing] = {}
        self._distances: dict[tuple[str, str | None], Distance | None] = {}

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
        body = self._state.body(event_id)
        branch = body.optional("branch")
        if not body.optional("commit") or branch in ("", self.branch) or branch in self._former_names:
            return self.standing(event_id) == "here"
        return not is_placed(self._state, event_id)

    def standing(self, event_id: str) -> Standing:
        if event_id not in self._standings:
            origin = Origin(self._state, event_id)
            is_own = not is_placed(self._state, event_id) or self._is_on_this_branch(origin)
            self._standings[event_id] = "here" if is_own else self._standing_of_another(origin)
        return self._standings[event_id]

    def distance(self, commit: str, handoff: str | None = None) -> Distance | None:
        """How HEAD differs from a commit, which may be a `handoff`'s. None if that cannot be known."""
        if commit == self._refs.commit:
            return Distance(0, [], 0, is_rewritten=False)
        if (commit, handoff) not in self._distances:
            self._distances[commit, handoff] = self._measure(commit, handoff)
        return self._distances[commit, handoff]

    def _measure(self, commit: str, handoff: str | None) -> Distance | None:
        commits = self._commits
        if commits.is_unasked(commit):
            bodies = map(self._state.body, self._likely)
            commits.fetch([commit, *(each.optional("commit") for body in bodies for each in (body, body.part("run")))])
        then, arrived = commits.history(commit), []
        # Work that came under other ids is counted from its arrival, unless this branch still has the originals.
        if handoff and not commits.among_ours([commit]) and (not then or self.standing(handoff) != "here"):
            arrived = commits.ids(self._arrivals.of(Origin(self._state, handoff)).commits, 1)
            then = commits.histories(arrived) or then
        if not then or not commits.here:
            return None
        gained, lost = commits.here & ~then, then & ~commits.here
        rewritten, copies = commits.rewritten(lost, gained, or_amended=bool(handoff and self.is_here(handoff)))
        new = gained & ~copies
        shown = commits.ids(new, COMMITS_SHOWN) if handoff else []
        newest = [(key, commits[key].author, commits[key].subject) for key in shown]
        return Distance(new.bit_count(), newest, (lost & ~rewritten).bit_count(), bool(arrived or rewritten))

    def _is_on_this_branch(self, origin: Origin) -> bool:
        if not origin.branch:
            return origin.work.number("checkout") in (None, self._refs.id) and origin.commit in self._detached_commits
        if origin.branch != self.branch:
            # Once a branch is renamed, its old name is free for another.
            return origin.branch in self._former_names and origin.second <= self._former_names[origin.branch]
        cut, moves = self._cut
        if cut is None or not origin.commit or any(move.commit == origin.commit for move in moves):
            return True
        # The name may have been used before. A branch that has just been cut has no commits of its own.
        is_fresh = origin.commit == cut.commit and not origin.committed and origin.cut_at in (None, cut.seconds)
        return is_fresh or origin.second > cut.seconds

    def _standing_of_another(self, origin: Origin) -> Standing:
        is_trunk = self.is_trunk(origin.branch)
        if not origin.commit:  # from before the first commit
            is_renamed_trunk = self.is_trunk(self.branch) and not self.exists(origin.branch)
            return "here" if is_renamed_trunk else "inherited" if is_trunk else "apart"
        if is_trunk and not origin.work.fields:
            arrived, is_partial = self._commits.among_ours([origin.commit]), False
        else:
            arrived, is_partial = self._arrivals.of(origin)
        if not arrived and (later := self._later_handoff(origin)):
            arrived = self._arrivals.of(later).commits
        return self._standing_if_here(origin, arrived) if arrived else self._standing_if_absent(origin, is_partial)

    def _standing_if_here(self, origin: Origin, arrived: "CommitSet") -> Standing:
        commits, cut = self._commits, self._cut[0]
        if origin.branch and origin.branch == self.branch:
            # This is the same branch, made again, unless its work is already in the trunk.
            tips = [tip for name in self._refs.trunks for tip in self._refs.tips(name)]
            commits.fetch(tips)
            if all(arrived & ~commits.history(tip) for tip in tips):
                return "here"
        if cut:
            return "merged" if arrived & ~commits.history(cut.commit) else "inherited"
        return "inherited" if self.is_trunk(origin.branch) and not self.is_trunk(self.branch) else "merged"

    def _standing_if_absent(self, origin: Origin, is_partial: bool) -> Standing:
        exists = self.exists(origin.branch)
        if (self.is_trunk(origin.branch) or not exists) and self._is_before_history(origin):
            return "old"
        is_deleted = bool(origin.branch) and not exists
        # A pin on files that its branch had not changed is about the commit that the branch was cut from.
        if is_deleted and origin.has_pins and origin.committed is False and not origin.work.parts("files"):
            return "old" if self._commits.among_ours([origin.commit]) else "unknown"
        return "unknown" if is_partial or is_deleted else "apart"

    def _later_handoff(self, origin: Origin) -> Origin | None:
        """A later handoff of the same branch, whose lines are nearer to those that were merged."""
        state = self._state
        keys = self._index.on([origin.branch]) if origin.cut_at else []
        later = (Origin(state, key) for key in keys if state.event(key).clock > state.event(origin.id).clock)
        return next((one for one in later if one.cut_at == origin.cut_at), None)

    def _is_before_history(self, origin: Origin) -> bool:
        """Whether an event is older than every commit that was read, give or take those that were rebased."""
        from handoff_ledger.branches.commits import oldest

        commits = self._commits
        first = (int(commits[key].seconds or 0) for key in commits.ids(oldest(commits.here)))
        return commits.may_predate(origin.commit) and all(origin.second < seconds for seconds in first)

    @cached_property
    def _cut(self) -> tuple[Move | None, list[Move]]:
        return self._refs.since_cut(self.branch)

    @cached_property
    def _former_names(self) -> dict[str, int]:
        """This branch's earlier names, and when it gave up each."""
        moves = self._refs.moves(self.branch) if self.branch else []
        renamed = f"branch: renamed {HEADS}"
        return {m.why[len(renamed) :].partition(" ")[0]: m.seconds for m in moves if m.why.lower().startswith(renamed)}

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
    def _index(self) -> BranchIndex:
        return BranchIndex(self._state.store, self._caches / "branch-index")

    # Most readers are on the branch and the commit of their handoff, and need none of the following.

    @cached_property
    def _commits(self) -> "Commits":
        from handoff_ledger.branches.commits import Commits

        return Commits(self._refs, self._caches / "commits")

    @cached_property
    def _arrivals(self) -> "Arrivals":
        from handoff_ledger.branches.arrivals import Arrivals

        def likely() -> list[Origin]:
            return [Origin(self._state, key) for key in self._likely]

        return Arrivals(self._refs, self._commits, self._caches / "merges", likely)
