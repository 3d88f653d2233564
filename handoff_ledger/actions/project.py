"""The project's settings, roster and machines, and where it stands."""

import os

from handoff_ledger.actions.reading import ReadingActions
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Json, Recorded
from handoff_ledger.when import When
from ledger.errors import Refused
from ledger.keys.keyring import Keyring
from projections.rules import handshake_layout, project, rollups, seams, sessions
from projections.state.state import State
from projections.views import overruling

SETTINGS = ("name", "about", "operator", "stale-days")


class ProjectActions(ReadingActions):
    def set(self, name: str, value: str | int) -> Recorded:
        """As the operator, change the project's `name`, `about` or `operator` text, or `stale-days`."""
        if name not in SETTINGS:
            raise Refused(f'There is no setting "{name[:40]}".', f"use one of: {', '.join(SETTINGS)}")
        if name != "stale-days":
            return self._record("setting", {"text": str(value)}, {"name": name}, in_session=False)
        if not (str(value).isascii() and str(value).isdecimal() and len(str(value)) < 10):
            raise Refused("stale-days is a number of days.", "handoff set stale-days 14")
        return self._record("setting", refs={"name": name, "number": int(value)}, in_session=False)

    def describe_agent(
        self, name: str | None = None, *, role: str | None = None, engine: str | None = None, display: str | None = None
    ) -> Recorded:
        """Set one's own line on the roster, or as the operator anyone's. What is not given stays as it was."""
        name = self._actor if name is None else fold_name(name)
        with self._writing() as transaction:
            earlier = _profile(transaction.state, name)
            given = {"role": role, "engine": engine, "display": display}
            body = {field: earlier[field] if text is None else text for field, text in given.items()}
            return self._record("agent", body, {"name": name})

    def agents(self, *, at: When | Id | None = None) -> list[Json]:
        """The roster, by name."""
        with self._reading(at) as view:
            state = view.state
            return [
                {"name": name, **_profile(state, name), "last_active": project.AGENTS.of(state, name)["last"] or None}
                for name in sorted(state.oldest("agents"))
            ]

    def enrol(self, *agents: str) -> None:
        """Make these agents' keys now, so that they can later write from a sandbox that closes HANDOFF_HOME."""
        names = [fold_name(agent) for agent in agents]
        with self._writing() as transaction:
            for name in names:
                transaction.writer.enrol(name)

    def has_key(self, agent: str) -> bool:
        """Whether this machine holds a key for that agent."""
        with self._reading() as view:
            keyring = Keyring(self.home.keys_folder(project.ledger_id(view.state)))
        return os.path.exists(keyring.path(fold_name(agent)))  # pathlib would raise where a sandbox closes the folder

    def status(self, *, at: When | Id | None = None) -> Json:
        """Counts of what is open, and a quick look at the anchor and HANDSHAKE.md. `audit` is the whole list."""
        with self._reading(at) as view:
            state = view.state
            counted = [name for name in state.oldest("shelves") if name not in handshake_layout.NOT_CLAIMS]
            return {
                "ledger": project.ledger_id(state),
                "name": project.about(state, "name")[0],
                "root": str(self.root),
                "agent": self.agent,
                "events": state.position,
                "newest": state.latest,
                "agents": sorted(state.oldest("agents")),
                "claims": sum(handshake_layout.count(state, name) for name in counted),
                "orders": handshake_layout.count(state, "orders"),
                "contradictions": handshake_layout.count(state, "contradictions"),
                "gaps": handshake_layout.count(state, "gaps"),
                "unacknowledged": handshake_layout.count(state, "awaiting"),
                "uncovered": state.count(seams.UNCOVERED),
                "active_sessions": state.count(sessions.ACTIVE),
                "rollup_due": rollups.due(state),
                "problems": [] if view.is_past else self._problems(state),
            }

    def _problems(self, state: State) -> list[Json]:
        """The most serious of `audit`'s findings, worded as release 0.1.0's `status` gave them to programs."""
        problems = [(one["message"], one["remedy"]) for one in self._local_findings(state)]
        if (waiting := state.count(project.NOT_ADMITTED)) and not project.previewed_writes(state):
            problems.append((f"Machines waiting to be admitted: {waiting}.", "handoff key list"))
        if overruled := overruling.for_operator(state):
            problems.append((overruling.tell(state, overruled[-1]), "handoff audit"))
        if unreadable := state.count("unreadable"):
            problems.append((f"Events of a newer kind: {unreadable}.", "upgrade to read them"))
        return [{"message": message, "remedy": remedy} for message, remedy in problems]


def _profile(state: State, name: str) -> dict[str, str | None]:
    agent = project.AGENTS.get(state, name)
    event_id = agent.get("profile") if agent else None
    return {
        field: (event_id and state.body(event_id).optional(field)) or None for field in ("display", "role", "engine")
    }
