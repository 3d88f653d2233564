"""The operator's keys, credentials and revocations. `ledger.keys.revocations` decides which events are void."""

from typing import TypedDict

from ledger.errors import Malformed, Refused
from ledger.format.events import OPERATOR, Event
from ledger.format.notes import VerifierKey
from projections.catalog import Rule
from projections.rules import entries, handshake_layout, project
from projections.state.records import RecordKind
from projections.state.state import State

VOID = "void"
"""The list of events that a revocation voided."""


class Credential(TypedDict):
    id: str  # the event that issued it
    chains: int  # how many chains it has vouched for


CREDENTIALS = RecordKind[Credential]("credential/")
REVOKED = RecordKind[str]("revoked/")
"""For a key, its first revocation."""

VOIDED = RecordKind[str]("void/")
"""For an event, the revocation that voided it."""


def operators(state: State) -> list[str]:
    """Return every key that was validly listed as the operator's, the revoked ones too."""
    return list(dict.fromkeys([*state.store.first_event().refs["operators"], *state.oldest("operators")]))


def is_revoked(state: State, key: str) -> bool:
    return REVOKED.get(state, key) is not None


def note_credential(state: State, event: Event) -> None:
    """Record the credential that a chain's first event names, if the operator had issued it."""
    key = str(event.refs.get("credential"))
    if issued := CREDENTIALS.get(state, key):
        project.CHAINS.put(state, event.chain, project.CHAINS.of(state, event.chain) | {"credential": key})
        CREDENTIALS.put(state, key, issued | {"chains": issued["chains"] + 1})


def is_vouched_for(state: State, chain: str) -> bool:
    return "credential" in project.CHAINS.of(state, chain)


def is_admitted(state: State, chain: str) -> bool:
    """Whether a chain has been opened, and its events take effect."""
    opened = project.CHAINS.get(state, chain)
    machine = opened and project.MACHINES.get(state, opened["machine"])
    return bool(opened and ("credential" in opened or (machine and machine["admitted"])))


def voided(state: State) -> dict[str, str]:
    return {event_id: VOIDED.of(state, event_id) for event_id in state.oldest(VOID)}


class Standing:
    """Answers the writer from the state, so that a write's cost does not depend on the ledger's size."""

    def __init__(self, state: State) -> None:
        self._state = state

    def is_revoked(self, key: str) -> bool:
        return is_revoked(self._state, key)

    def is_listed(self, key: str) -> bool:
        return key in operators(self._state)


def note_void(state: State, event: Event, revocation: str) -> None:
    VOIDED.put(state, event.id, revocation)
    state.add(VOID, event.id)
    if event.type != "read":
        state.add(f"{VOID}/by/{event.actor}", event.id)


def _check(event: Event, action: str, command: str, name: str | None = None) -> None:
    entries.require_operator(event, action, f"ask the operator to run: handoff key {command}")
    try:
        key = VerifierKey.parse(event.refs["key"])
    except Malformed:
        raise Refused("It names a key that is not valid.", "handoff key list") from None
    if name and key.name != name:
        raise Refused(f"The key is not named {name}.", "handoff key list")


def _apply_operator_key(state: State, event: Event) -> None:
    if not state.has("operators", event.refs["key"]):
        state.add("operators", event.refs["key"])


def _apply_credential(state: State, event: Event) -> None:
    key = event.refs["key"]
    if CREDENTIALS.get(state, key) is None:
        CREDENTIALS.put(state, key, {"id": event.id, "chains": 0})
        state.add("credentials", key)


def _apply_revocation(state: State, event: Event) -> None:
    key = event.refs["key"]
    # Any document may show an event that is now void, and its footer must name a moment at which that event is void.
    for document in state.oldest("documents"):
        state.touch(document)
    if is_revoked(state, key):
        return
    REVOKED.put(state, key, event.id)
    state.add("revoked", key)
    if state.has("machines/waiting", key):  # turned away, so nobody is asked about it again
        handshake_layout.set_counted(state, project.NOT_ADMITTED, key, False)
        for event_id in state.oldest(f"waiting/{key}"):
            project.stop_waiting(state, event_id)


RULES = {
    "operator-key": Rule(_apply_operator_key, lambda _, event: _check(event, "add a key", "add", OPERATOR)),
    "credential": Rule(_apply_credential, lambda _, event: _check(event, "issue a credential", "issue", "credential")),
    "revocation": Rule(_apply_revocation, lambda _, event: _check(event, "revoke a key", "revoke")),
}
