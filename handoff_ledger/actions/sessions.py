"""Sessions: keeping their state on record as the work goes, and the beacon that leads to one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handoff_ledger.core import WorkspaceCore
from handoff_ledger.git import position
from handoff_ledger.layout import Layout
from handoff_ledger.results import Id, Json, Recorded, Shown, one_or_more
from handoff_ledger.when import When
from ledger.errors import HandoffError, NotFound, Refused
from projections.reports.beacons import compose, named_for_day
from projections.reports.sessions import describe, tell
from projections.rules import rollups, session_pages, sessions
from projections.rules.captures import OBSERVED
from projections.rules.session_records import SESSIONS, Session
from projections.rules.sessions import LAST_SESSIONS, LastSession
from projections.rules.streaming import PENDING
from projections.state.state import State
from projections.text import clip
from projections.views.overruling import news
from projections.views.sessions import Stream, promotion
from projections.views.titles import require_title

_MOST_ITEMS = 100


class SessionActions(WorkspaceCore):
    def note(self, text: str) -> Recorded:
        """Add an action to the session's running log. It stays out of the handshake."""
        return self._record("note", {"text": text, **position(self.root)})

    def start_session(self, *, goal: str | None = None, parent: str | None = None) -> Recorded:
        """Open a new session, which this actor's later writes join. Its id is the result's `session`."""
        actor, body = self._actor, {"goal": goal, **position(self.root)}
        with self._writing() as transaction:
            state = transaction.state
            refs = {"parent": None if parent is None else _session_to_change(state, parent, actor)}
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
        """End one's own session, or close another that has died. Its agent is told, in case it had not."""
        actor = self._actor
        with self._writing() as transaction:
            state, chain = transaction.state, transaction.writer.chain
            own = sessions.open_for(state, actor, chain)
            if named := session or self.session:
                key = _session_to_change(state, named, actor)
            elif own:
                key = own["key"]
            else:
                told = [f"{actor} has no open session.", *news(state, actor, None, chain)]
                raise Refused(" ".join(told), "handoff session list")
            owner, _, session_id = key.partition("/")
            refs = {"session": key, "reason": reason or ("task_completed" if owner == actor else "died")}
            if owner == actor and SESSIONS.of(state, key)["ended"] and (told := news(state, actor, session_id, chain)):
                raise Refused(" ".join([f"Session {session_id} has already ended.", *told]), "handoff session list")
            # An end from outside is not written in the session, so that it can be told from the session's own.
            current = self.session or (own["id"] if own and not (session and reason == "died") else None)
            in_session = session_id if key == f"{actor}/{current}" else None
            body = {"summary": summary, **(position(self.root) if in_session else {})}
            recorded = transaction.record(actor, "session-end", body, refs, session=in_session)
            recorded.session = session_id if owner == actor else None
            return transaction.warn_through(recorded)

    def sessions(self, *, include_ended: bool = False, at: When | Id | None = None) -> list[Json]:
        """Sessions, newest first. One is `active` while it has work that no seam has handed off."""
        with self._reading(at) as view:
            keys = view.state.newest("sessions" if include_ended else sessions.OPEN)
            return [
                stream.facts("key", "actor", "id", "started", "last", "active", "ended", "parent", "seam")
                | {"handoff": stream.name, "status": stream.status, "goal": stream.goal.text or None}
                | {"waiting": stream.record["first"] in view.state.waiting}
                | {"shown_state": stream.shown_state, "handed_on": stream.is_handed_on}
                for stream in (Stream(view.state, key) for key in keys)
            ]

    def observed_sessions(self, *, limit: int | None = None, at: When | Id | None = None) -> list[Json]:
        """Captured sessions, newest first, each with its `key`, `started`, `last`, `goal` and count of `files`."""
        from projections.reports.observed import headlines

        with self._reading(at) as view:
            return headlines(view.state, self._private(view.state), limit)

    def update_session(
        self,
        *,
        goal: str | None = None,
        context: str | None = None,
        title: str | None = None,
        trigger: str | None = None,
        phase: str | None = None,
        threads: Sequence[str] = (),
        close: Sequence[str] = (),
        done: Sequence[str] = (),
        files: Sequence[str] = (),
        operator_altitude: str | None = None,
        system_altitude: str | None = None,
        momentum: str | None = None,
    ) -> Recorded:
        """Change what this session's handoff says. What is not given stays as it was.

        `threads` opens threads. `close` names open ones, each by its id or by words that only it has. A file is
        "PATH" or "PATH - what it holds". A `title` is "Focus | Anchor", or "auto" for the suggested one.
        """
        texts = {"goal": goal, "context": context, "title": title, "phase": phase}
        lists: dict[str, list[Any]] = {"threads": one_or_more(threads), "done": one_or_more(done)}
        lists["files"] = [_key_file(file) for file in one_or_more(files)]
        refs: dict[str, Any] = {
            "sets": [name for name, text in texts.items() if text is not None],
            **{name: len(items) or None for name, items in lists.items()},
            "operator_altitude": operator_altitude,
            "system_altitude": system_altitude,
            "momentum": momentum,
        }
        if trigger is not None and title is None:
            raise Refused("A trigger says why the title changed.", 'add --title "Focus | Anchor"')
        if not close and all(value in (None, []) for value in refs.values()):
            raise Refused("That update changes nothing.", 'handoff session update --context "…" --thread "…"')
        if any(len(items) > _MOST_ITEMS for items in lists.values()):
            raise Refused(f"An update adds at most {_MOST_ITEMS} items to a list.", "split it into several")
        if title == "auto":
            texts["title"] = None
        elif title is not None:
            require_title(title)
        actor, body = self._actor, {**texts, "trigger": trigger, **lists, **position(self.root)}
        with self._writing() as transaction:
            session = transaction.session_for(actor, self.session)
            key = f"{actor}/{session}"
            refs["closes"] = [_find_thread(transaction.state, key, each) for each in one_or_more(close)]
            recorded = transaction.record(actor, "session-update", body, refs, session=session)
            transaction.warn_through(recorded)
            if phase is not None and (reason := rollups.due(transaction.state)):
                recorded.warnings.append(f"A rollup is due ({reason}): handoff rollup")
            return recorded

    def merge_session(self, source: str, *, what: str) -> Recorded:
        """Record what this session took in from another. It takes on that one's open threads too."""
        body = {"text": what, **position(self.root)}
        with self._writing() as transaction:
            refs = {"source": _session_to_change(transaction.state, source, self._actor)}
            return self._record("session-merge", body, refs)

    def promote(self, item: str, *, type: str, target: str, why: str | None = None) -> Recorded:
        """Say that a pattern, script, config or spec from this session belongs upstream."""
        body = {"text": item, "target": target, "why": why, **position(self.root)}
        return self._record("promotion", body, {"kind": type})

    def complete_promotion(self, target: Id) -> Recorded:
        """Record that a promotion has been carried out. Whoever did it may say so."""
        return self._record("promotion-done", ids={"target": target})

    def promotions(self, *, include_complete: bool = False, at: When | Id | None = None) -> list[Json]:
        """The pending promotions of all sessions, oldest first.

        The personal ledger adds those of every project on this machine, complete or not, each with its `project`.
        """
        with self._reading(at) as view:
            listed = view.state.oldest("promotions" if include_complete else PENDING)
            own = [promotion(view.state, promotion_id) for promotion_id in listed]
        return own + self._promoted_from_projects() if self.layout.is_personal and at is None else own

    def _promoted_from_projects(self) -> list[Json]:
        found: dict[str, Json] = {}  # by id, since two clones hold the same events
        for folder in sorted({Path(place.path).parent.parent for place in self.home.current_places()} - {self.root}):
            # `status --all` names the projects that cannot be read.
            with suppress(HandoffError, OSError), SessionActions(Layout.at(folder), self.home, folder) as work:
                found |= {one["id"]: one | {"project": str(folder)} for one in work.promotions(include_complete=True)}
        return list(found.values())

    def beacon(self, session: str | None = None, *, at: When | Id | None = None) -> Shown:
        """The footer for an agent's messages, from which `resume` finds the session. It records nothing."""
        with self._reading(at) as view:
            stream = self._stream(view.state, session)
            is_here = session is None and not view.is_past
            branch = (position(self.root).get("branch") if is_here else None) or stream.branch.text
            text, (focus, anchor) = compose(stream, branch), stream.title
            data = {"text": text, "session": stream.key, "handoff": stream.name, "branch": branch or None}
            return Shown(text, {**data, "title": f"{focus} | {anchor}", "focus": focus, "anchor": anchor})

    def show_session(self, session: str | None = None, *, at: When | Id | None = None) -> Shown:
        """All of one's own session, or of the one named, with the open threads that it has taken on."""
        with self._reading(at) as view:
            told = describe(self._stream(view.state, session))
            return Shown(tell(told), told)

    def _stream(self, state: State, named: str | None) -> Stream:
        """Find the named session, or else the actor's latest. That may have ended: a last message has a beacon too."""
        if named is not None:
            return Stream(state, find_session(state, named, self.agent))
        if self.agent is None:
            raise Refused("Nothing says whose session is meant.", "add --as NAME, or name the session")
        own: Session | LastSession | None
        if self.session:
            own = SESSIONS.get(state, f"{self.agent}/{self.session}")
        else:
            place = self._place(state)
            own = LAST_SESSIONS.get(state, f"{self.agent}/{place.chain}") if place else None
            own = own or LAST_SESSIONS.get(state, self.agent)
        if own is None:
            raise NotFound(f"{self.agent} has recorded nothing in this session.", 'handoff session start --goal "…"')
        return Stream(state, own["key"])


def find_session(state: State, given: str, actor: str | None) -> str:
    """Return a session's key, given that key, its id, a prefix of its id, or the name of its handoff file."""
    for key in (given, f"{actor}/{given}"):
        if key.isascii() and SESSIONS.get(state, key):
            return key
    if given.isascii() and given.startswith("HANDOFF-"):
        name = given.removeprefix("HANDOFF-").removesuffix(".md")
        if firsts := session_pages.firsts_of_day(state, name):
            return firsts[0]["key"]
        if named := session_pages.BY_FULL_NAME.get(state, name):
            return named
    keys = state.newest("sessions")
    found = [key for key in keys if key.partition("/")[2] == given]
    found = found or [key for key in keys if given and key.partition("/")[2].startswith(given)]
    if len(found) > 1:
        raise Refused(f'"{given[:80]}" could be any of: {", ".join(found[:5])}.', "give one of those in full")
    if not found and given.isascii() and state.has(OBSERVED, given):
        raise NotFound(f"Session {given} was only observed: its agent recorded nothing.", f"handoff show {given}")
    if not found:
        raise NotFound(f'There is no session "{given[:80]}".', "handoff session list")
    return found[0]


def _session_to_change(state: State, given: str, actor: str) -> str:
    """Find a session for a write. A day's plain name is refused if it was given to a session on each of two copies."""
    day = given.removeprefix("HANDOFF-").removesuffix(".md")
    if given.isascii() and given.startswith("HANDOFF-") and (keys := named_for_day(state, day))[1:]:
        raise Refused(f"Since a sync, {given} could be any of: {', '.join(keys[:5])}.", "give one of those in full")
    return find_session(state, given, actor)


def _key_file(given: str) -> dict[str, str | None]:
    path, _, note = given.partition(" - ")
    return {"path": path.strip(), "note": note.strip() or None}


def _find_thread(state: State, key: str, given: str) -> Json:
    followed = Stream(state, key).followed() if SESSIONS.get(state, key) else []
    threads, wanted = [thread for stream in followed for thread in stream.threads()], given.strip().casefold()
    found = (
        [thread for thread in threads if wanted in (thread.id, thread.text.strip().casefold())]
        or [thread for thread in threads if len(wanted) >= 4 and thread.source.startswith(wanted)]
        or [thread for thread in threads if wanted and wanted in thread.text.casefold()]
    )
    if not found:
        remedy = "handoff session show; for another session's thread, first: handoff session start --parent SESSION"
        raise NotFound(f'This session has no open thread "{clip(given, 12)}".', remedy)
    if len(found) > 1:
        choices = "; ".join(f"{thread.id} {clip(thread.text, 6)}" for thread in found[:5])
        raise Refused(f'"{clip(given, 12)}" could be any of: {choices}.', f"--close {found[0].id}")
    return {"event": found[0].source, "number": int(found[0].id.partition(".")[2])}
