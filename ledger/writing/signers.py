"""Which keys sign on one chain, and whether they still may."""

from typing import Any, Protocol

from ledger.errors import Refused
from ledger.format.events import MACHINE, OPERATOR, is_name
from ledger.format.notes import Signer, VerifierKey
from ledger.home import Home
from ledger.keys.credentials import CREDENTIAL, VARIABLE, offered_credential, vouch
from ledger.keys.keyring import Keyring
from ledger.keys.operator_key import OperatorKey
from ledger.own_chain import place_mark
from ledger.store.database import Store


class KeyStatus(Protocol):
    """What the ledger's events say of a key."""

    def is_revoked(self, key: str) -> bool: ...

    def is_listed(self, key: str) -> bool:
        """Whether it was validly listed as the operator's."""


class Signers:
    """The keys of one transaction on one chain."""

    def __init__(self, store: Store, home: Home, ledger: str, chain: str, opening: dict[str, Any]) -> None:
        """`opening` is the refs of the chain's first event, and is empty until there is one."""
        self.ledger = ledger
        self.chain = chain
        self.keyring = Keyring(home.keys_folder(ledger))
        self.in_use: dict[str, Signer] = {}
        """The keys loaded so far, by name. The next transaction reads the files again, as a rotation replaces them."""
        self._store = store
        self._home = home
        self._opening = opening

    @property
    def operator_key(self) -> OperatorKey:
        return OperatorKey(self.keyring.folder, self._home.unlocker)

    def machine(self) -> Signer:
        if MACHINE not in self.in_use:
            self.in_use[MACHINE] = self.keyring.obtain(MACHINE)
        return self.in_use[MACHINE]

    def key_of(self, name: str, status: KeyStatus) -> Signer:
        """Load the key that signs as `name`. An agent's key is made on first use, and may not be enrolled yet."""
        if not is_name(name):
            raise Refused("That is not a name that can sign.", "use up to 40 of a-z, 0-9, '.', '_' and '-'")
        if name != OPERATOR:
            return self.keyring.obtain(name)
        if self._opening.get(CREDENTIAL):
            raise Refused(
                "A machine that joined with a credential cannot act as the operator.",
                f"run it on the operator's machine, without {VARIABLE}",
            )
        return self.operator_key.require(lambda key: status.is_listed(key) and not status.is_revoked(key))

    def needs_enrolling(self, key: VerifierKey) -> bool:
        if key.name in (OPERATOR, MACHINE):
            return False
        clause = "WHERE type = 'enrol' AND chain = ? AND instr(note, ?) ORDER BY seq DESC"
        enrolments = self._store.select(clause, self.chain, f'"key":"{key.name}+')
        return str(key) != next((event.refs.get("key") for event in enrolments if event.header["v"] == 1), None)

    def require_standing(self, signer: Signer, status: KeyStatus) -> None:
        """Refuse a key that was revoked, or whose machine or credential was. Its event would count as tampering."""
        name, credential = signer.verifier.name, self._opening.get(CREDENTIAL)
        if name != OPERATOR and credential and status.is_revoked(credential):
            raise Refused(
                "The operator revoked this machine's credential.",
                f"ask the operator for a new {VARIABLE}, from: handoff key issue",
            )
        if name != OPERATOR and status.is_revoked(str(self.machine().verifier)):
            raise Refused("The operator revoked this machine's key.", "handoff key rotate machine")
        if status.is_revoked(str(signer.verifier)):
            remedy = "handoff key use FILE" if name == OPERATOR else f"handoff key rotate {name}"
            raise Refused(f"The operator revoked this machine's key for {name}.", remedy)

    def may_extend(self) -> bool:
        """Whether the machine key and credential are still the chain's. If not, the writer must open a new chain."""
        if self._opening.get("machine") != str(self.machine().verifier):
            return False
        offered, credential = offered_credential(), self._opening.get(CREDENTIAL)
        if offered is None:
            # Hosts hide environment variables from hooks and servers, so a chain goes on without its credential.
            # A machine with the operator's key opens a new one, since a credential's chain cannot sign as operator.
            return credential is None or not self.operator_key.exists()
        return str(offered.verifier) == credential or self._issued_credential() is None

    def founding_refs(self) -> dict[str, Any]:
        """Return the refs that every chain's first event has, including the `init` event."""
        return {"machine": str(self.machine().verifier), "place": place_mark(self.chain, self._store.path)}

    def open_chain(self) -> dict[str, Any]:
        """Return the refs for a `chain` event, and hold this transaction's keys to them from now on."""
        refs = self.founding_refs()
        if credential := self._issued_credential():
            refs |= vouch(credential, self.ledger, self.chain, refs["machine"])
        elif offered_credential() and not self.operator_key.exists():
            raise Refused(
                f"The credential in {VARIABLE} was not issued in this ledger, as far as this copy knows.",
                f"handoff sync  (or unset {VARIABLE})",
            )
        self._opening = refs
        return refs

    def _issued_credential(self) -> Signer | None:
        offered = offered_credential()
        clause = "WHERE type = ? AND actor = ? AND instr(note, ?)"
        is_issued = offered and next(self._store.select(clause, CREDENTIAL, OPERATOR, str(offered.verifier)), None)
        return offered if is_issued else None
