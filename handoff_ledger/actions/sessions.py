"""Sessions, and the running log of actions."""

import os

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.git import position
from handoff_ledger.results import Id, Json, Recorded
from handoff_ledger.when import When
from ledger.errors import NotFound, Refused
from projections.rules import session_pages, sessions
from projections.rules.session_records import SESSIONS
from projections.state.state import State
from projections.views.sessions import Stream


class SessionActions(WorkspaceCore):
    def note(self, text: str) -> Recorded:
        """Add an action to the session's running log. It stays out of the handshake."""
        return self._record("note", {"text": text, **position(self.root)})

    def start_session(self, *, goal: str | None = None, parent: str | None = None) -> Recorded:
        """Open a new session, which this actor's later writes join. Its id is the result's `session`."""
        actor, body = self._actor, {"goal": goal, **position(self.root)}
        with self._writing() as transaction:
            state = transaction.state
            refs = {"parent": None if parent is None else find_session(state, parent, actor)}
            own = SESSIONS.get(state, f"{actor}/{self.session}") if self.session else None
            if own and refs["parent"] == own["key"]:
                raise Refused("A session cannot follow itself.", "leave --parent out")
            if own and refs["parent"] and own.get("follows") not in (None, refs["parent"]):
                remedy = f'handoff session merge {refs["parent"]} --what "…"'
                raise Refused(f"Session {own['key']} already follows {own['follows']}.", remedy)
            return transaction.warn_through(
                transaction.record(actor, "session-start", body, refs, session=self.session or os.urandom(4).hex())
            )

    def end_session(
        self, session: str | None = None, *, reason: str | None = None, summary: str | None = None
    ) -> Recorded:
        """End one's own session, or close another that has died."""
        actor = self._actor
        with self._writing() as transaction:
            state = transaction.state
            if named := session or self.session:
                key = find_session(state, named, actor)
            elif own := sessions.open_for(state, actor, transaction.writer.chain):
                key = own["key"]
            else:
                raise Refused(f"{actor} has no open session.", "handoff session list")
            owner, _, session_id = key.partition("/")
            refs = {"session": key, "reason": reason or ("task_completed" if owner == actor else "died")}
            in_session = session_id if owner == actor else None
            body = {"summary": summary, **(position(self.root) if in_session else {})}
            return transaction.warn_through(transaction.record(actor, "session-end", body, refs, session=in_session))

    def sessions(self, *, include_ended: bool = False, at: When | Id | None = None) -> list[Json]:
        """Sessions, newest first. One is `active` while it has work that no seam has handed off."""
        with self._reading(at) as view:
            keys = view.state.newest("sessions" if include_ended else sessions.OPEN)
            return [
                stream.facts("key", "actor", "id", "started", "last", "active", "ended", "parent", "seam")
                | {"handoff": stream.name, "status": stream.status, "goal": stream.goal.text or None}
                for stream in (Stream(view.state, key) for key in keys)
            ]


def find_session(state: State, given: str, actor: str | None) -> str:
    """Return a session's key, given that key, its id, a prefix of its id, or the name of its handoff file."""
    for key in (given, f"{actor}/{given}"):
        if key.isascii() and SESSIONS.get(state, key):
            return key
    if given.isascii() and (named := _by_file_name(state, given)):
        return named
    keys = state.newest("sessions")
    found = [key for key in keys if key.partition("/")[2] == given]
    found = found or [key for key in keys if given and key.partition("/")[2].startswith(given)]
    if len(found) > 1:
        raise Refused(f'"{given[:80]}" could be any of: {", ".join(found[:5])}.', "give one of those in full")
    if not found:
        raise NotFound(f'There is no session "{given[:80]}".', "handoff session list")
    return found[0]


def _by_file_name(state: State, given: str) -> str | None:
    if not given.startswith("HANDOFF-"):
        return None
    name = given.removeprefix("HANDOFF-").removesuffix(".md")
    if firsts := session_pages.firsts_of_day(state, name):
        return firsts[0]["key"]
    return session_pages.BY_FULL_NAME.get(state, name)
