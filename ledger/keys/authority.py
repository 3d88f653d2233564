"""The right to sign: which key an event must carry, given the key events before it on its chain.

    init    the ledger's first event. It names the first machine's key and the operator's, who signs it.
    chain   the first event of any other chain. It names its machine's key, which signs it.
    enrol   the machine names an agent's key, for this chain and from here on.

The operator's `operator-key` and `revocation` events bind every event that has seen them, on any chain.

Whether a machine has been admitted is not asked here: its events are validly signed, and replay holds them back.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ledger.errors import HandoffError, Malformed
from ledger.format.events import MACHINE, OPERATOR, Event, is_name
from ledger.format.notes import Note, VerifierKey
from ledger.keys.credentials import CREDENTIAL, vouches
from ledger.keys.revocations import OPERATOR_KEY, REVOCATION, KeyChange, KeyHistory


class Unauthorised(HandoffError):
    """The event's key had no right to sign it."""


class Revoked(Unauthorised):
    """The event rests on a key whose revocation it had seen."""


class ChainKeys(NamedTuple):
    """The keys in force after one event. It is never changed, so that each side of a fork can have its own."""

    chain: str
    machine: VerifierKey
    agents: Mapping[str, VerifierKey]
    credential: str | None = None
    past: frozenset[str] = frozenset()
    """The ids of the key changes so far, on every chain that this one has seen."""

    def rested_on(self, signer: VerifierKey) -> tuple[str, ...]:
        """The keys whose revocation would void an event by `signer`, its own first."""
        if signer.name == OPERATOR:
            return (str(signer),)
        return (str(signer), str(self.machine), *filter(None, [self.credential]))


class Authority:
    """Holds what is true of the whole ledger. What is true of one chain travels in its ChainKeys."""

    def __init__(self) -> None:
        self.history = KeyHistory()
        self._first_machine = ""
        self._revoked: dict[frozenset[str], dict[str, str]] = {}

    def authorise(
        self, event: Event, note: Note, before: ChainKeys | None, seen: Iterable[ChainKeys | None] = ()
    ) -> tuple[VerifierKey, ChainKeys]:
        """Return the key that must have signed `event`, and the keys in force after it. Raises Unauthorised.

        `before` is the keys after its `prev`, or None at a chain's start. `seen` is those after each event it had seen.
        """
        key, keys = self.identify(event, note, before, seen)
        if keys.past:
            revoked = self._revoked_by(keys.past - {event.id} if event.id in keys.past else keys.past)
            for rested_on in keys.rested_on(key) if revoked else ():
                if rested_on in revoked:
                    name, key_id, _ = rested_on.split("+", 2)
                    raise Revoked(f"its signer had seen {revoked[rested_on][:8]} revoke {name}'s key {key_id}")
        return key, keys

    def identify(
        self, event: Event, note: Note, before: ChainKeys | None, seen: Iterable[ChainKeys | None]
    ) -> tuple[VerifierKey, ChainKeys]:
        """As `authorise`, but without asking whether a key was revoked."""
        keys = before or ChainKeys(event.chain, _opening_machine(event), {}, _credential(event))
        if before and event.type in ("init", "chain"):
            raise Unauthorised(f"only a chain's first event may be of type {event.type}")
        if event.type == "init":
            self.history, self._first_machine = KeyHistory(_operators(event)), str(keys.machine)
        if event.actor == OPERATOR and keys.credential:
            raise Unauthorised("the operator cannot sign on a chain that was opened with a credential")
        for other in seen:
            if other and not other.past <= keys.past:
                keys = keys._replace(past=other.past if keys.past <= other.past else keys.past | other.past)
        for key in self._keys_of(event.actor, keys):
            if key.key_id == note.key_id:
                return key, self._after_change(event, key, _after(event, keys))
        raise Unauthorised(f"the key that signed it is not {event.actor}'s key on this chain")

    def _revoked_by(self, past: frozenset[str]) -> dict[str, str]:
        if past not in self._revoked:
            self._revoked[past] = {str(change.key): change.id for change in self.history.standing(past)}
        return self._revoked[past]

    def _after_change(self, event: Event, signer: VerifierKey, keys: ChainKeys) -> ChainKeys:
        if (key := _changed_key(event)) is None:
            return keys
        on_first_machine = str(keys.machine) == self._first_machine
        self.history.changes[event.id] = KeyChange(event.id, event.type, key, str(signer), keys.past, on_first_machine)
        return keys._replace(past=keys.past | {event.id})

    def _keys_of(self, actor: str, keys: ChainKeys) -> list[VerifierKey]:
        if actor == OPERATOR:
            return self.history.listed(keys.past)
        key = keys.machine if actor == MACHINE else keys.agents.get(actor)
        return [key] if key else []


def _changed_key(event: Event) -> VerifierKey | None:
    """Return the key that an event lists or revokes, or None if it is no valid key change."""
    if event.type not in (OPERATOR_KEY, REVOCATION) or event.actor != OPERATOR:
        return None
    if event.header["v"] != 1 or event.has_unknown_keys or event.refs.keys() != {"key"}:
        return None
    try:
        key = _key(event.refs["key"], OPERATOR if event.type == OPERATOR_KEY else None)
    except Unauthorised:
        return None
    return key if is_name(key.name) else None


def _credential(event: Event) -> str | None:
    refs = event.refs
    if event.type != "chain" or not (CREDENTIAL in refs or "voucher" in refs):
        return None
    credential = _key(refs.get(CREDENTIAL), CREDENTIAL)
    if not vouches(credential, refs.get("voucher"), event.header["ledger"], event.chain, refs["machine"]):
        raise Unauthorised("its credential did not vouch for this chain")
    return str(credential)


def _opening_machine(event: Event) -> VerifierKey:
    expected = ("init", OPERATOR) if event.header["ledger"] is None else ("chain", MACHINE)
    if (event.type, event.actor) != expected:
        raise Unauthorised(f"this chain must open with an event of type {expected[0]}, signed by the {expected[1]}")
    return _key(event.refs.get("machine"), MACHINE)


def _operators(event: Event) -> list[VerifierKey]:
    listed = event.refs.get("operators")
    if not isinstance(listed, list):
        raise Unauthorised("it lists no operator's key")
    return [_key(text, OPERATOR) for text in listed]


def _after(event: Event, keys: ChainKeys) -> ChainKeys:
    if event.type != "enrol" or event.header["v"] != 1:
        return keys
    if event.actor != MACHINE:
        raise Unauthorised("only a chain's machine may enrol an agent")
    key = _key(event.refs.get("key"))
    if key.name in (OPERATOR, MACHINE) or not is_name(key.name):
        raise Unauthorised("it enrols a key under a name that no agent may have")
    return keys._replace(agents={**keys.agents, key.name: key})


def _key(text: object, name: str | None = None) -> VerifierKey:
    try:
        key = VerifierKey.parse(text if isinstance(text, str) else "")
    except Malformed as error:
        raise Unauthorised("it names a key that is not valid") from error
    if name and key.name != name:
        raise Unauthorised(f"the {name}'s key in it has another name")
    return key
