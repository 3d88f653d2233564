"""Listing, admitting, adding, rotating, revoking and protecting keys, and issuing credentials."""

import re
from pathlib import Path

from handoff_ledger.core import StrPath, WorkspaceCore
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Json, Recorded
from handoff_ledger.when import When
from ledger.disk import locked, translate_errors
from ledger.errors import NotFound, Refused
from ledger.format.events import MACHINE, OPERATOR
from ledger.format.notes import Signer
from ledger.keys.credentials import CREDENTIAL
from ledger.keys.keyring import Keyring
from ledger.keys.operator_key import OperatorKey, is_private, pointer_to, public_key, read_key_file
from projections.reports.keys import key_list, short
from projections.rules import keys, project, sessions
from projections.state.state import State


class KeyActions(WorkspaceCore):
    def keys(self, *, at: When | Id | None = None) -> Json:
        """The keys in force (`operator`, `machines`, `agents`, `credentials`), those `waiting`, and those `revoked`."""
        with self._reading(at) as view:
            return key_list(view.state)

    def admit(self, machine: str, *more: str) -> Recorded:
        """As the operator, admit waiting machines by id or key, the oldest first. All their events take effect."""
        waiting, chosen = self.keys()["waiting"], []
        for given in (machine, *more):
            found = [other["key"] for other in waiting if given in (other["id"], other["key"])]
            if len(found) != 1:
                raise NotFound(f'No one waiting machine is known as "{given[:80]}".', "handoff key list")
            chosen += found
        with self._writing() as transaction:
            _require_bases_admitted(transaction.stored, chosen)
            in_order = [other["key"] for other in waiting if other["key"] in chosen]
            return [self._record("admit", refs={"machine": key}, in_session=False) for key in in_order][-1]

    def unlock(self) -> None:
        """Ask now for the passphrase of this machine's operator key, so that no write waits while it is typed."""
        self._operator_key().find(self._is_operators)

    def add_key(self, file: StrPath) -> Recorded:
        """As the operator, list an OpenSSH Ed25519 key, by its public or private file, as another of the operator's."""
        path = self._key_path(file)
        data = read_key_file(path)
        key = self.home.unlocker.open(path, data).verifier if is_private(data) else public_key(path, data)
        with self._writing():
            return self._list_key(str(key))

    def use_key(self, file: StrPath) -> str:
        """Sign as the operator on this machine with a private key that is already listed. Returns its verifier key."""
        self._require_operator("choose the operator's key")
        path = self._key_path(file)
        key = str(self.home.unlocker.open(path, read_key_file(path)).verifier)
        if not self._is_operators(key):
            raise Refused(f"The key in {path} is not one of the operator's.", "where one is held: handoff key add FILE")
        held = self._operator_key()
        with translate_errors(held.path), locked(self.layout.lock, self.patience):
            if held.exists() and path.resolve() == held.path.resolve():
                return key
            held.stage(pointer_to(path))
            if held.exists() and not held.kept_elsewhere():  # it may be the only copy of another valid key
                held.set_aside()
            held.promote()
        return key

    def rotate_key(self, name: str | None = None, *, to: StrPath | None = None, passphrase: str = "") -> Recorded:
        """Replace this machine's key for an agent, `machine` or `operator`; by default one's own.

        The operator's old key is revoked. The new one is the private key in the file `to`, or else a fresh one, which
        needs a `passphrase` if the old one had one.
        """
        name = self._actor if name is None else MACHINE if name.casefold() == MACHINE else fold_name(name)
        self._refuse_in_batch("A key cannot be rotated inside a batch.")
        if name == OPERATOR:
            return self._rotate_operator(to, passphrase)
        if to is not None or passphrase:
            raise Refused("Only the operator's key can be a file of yours, or have a passphrase.", "leave that out")
        if name not in (self._actor, MACHINE):
            self._require_operator("rotate another agent's key")
        return self._rotate_machine() if name == MACHINE else self._rotate_agent(name)

    def revoke_key(self, key: str, *, why: str | None = None) -> Recorded:
        """As the operator, revoke a key by its id, `NAME+ID` or whole text. Its events that are not here are void."""
        with self._writing() as transaction:
            listed = self.keys()
            chosen = _choose(listed, key)
            if listed["operator"] == [chosen]:
                raise Refused("That is the operator's last key.", "handoff key rotate operator")
            if chosen == transaction.writer.machine_key():
                raise Refused("That is this machine's key.", "first: handoff key rotate machine")
            return self._record("revocation", {"text": why}, {"key": chosen}, in_session=False)

    def protect_key(self, passphrase: str) -> Path:
        """Encrypt this machine's operator key, or with an empty passphrase decrypt it. Returns the file."""
        self._require_operator("protect the operator's key")
        held = self._operator_key()
        if elsewhere := held.kept_elsewhere():
            raise Refused(f"The operator's key is your own file, {elsewhere}.", "ssh-keygen -p -f FILE")
        self.unlock()
        with self._writing(files=False) as transaction:
            held.stage(self._stored(transaction.writer.operator(), passphrase))
            held.promote()
        return held.path

    def key_has_passphrase(self) -> bool:
        """Whether `protect_key` has encrypted this machine's operator key."""
        return self._operator_key().is_encrypted()

    def issue_credential(self, label: str | None = None) -> tuple[str, Recorded]:
        """As the operator, make a secret for HANDOFF_CREDENTIAL. It is returned with its event, and kept nowhere."""
        credential = Signer(CREDENTIAL)
        issued = self._record("credential", {"text": label}, {"key": str(credential.verifier)}, in_session=False)
        return credential.secret(), issued

    def _rotate_agent(self, name: str) -> Recorded:
        with self._writing() as transaction:
            known = name == self._actor or project.AGENTS.get(transaction.state, name)
            if not known and not transaction.writer.keyring.path(name).exists():
                raise NotFound(f"This machine has no key for {name}.", "handoff key list")
            transaction.writer.keyring.replace(Signer(name))
            transaction.writer.enrol(name)
            return transaction.warn_through(transaction.newest())

    def _rotate_machine(self) -> Recorded:
        is_operator = self._actor == OPERATOR
        keyring = Keyring(self._operator_key().path.parent)
        if is_operator:  # so that a refusal comes before the old key is gone
            self._held_operator()
        with translate_errors(keyring.folder), locked(self.layout.lock, self.patience):
            machine = keyring.replace(Signer(MACHINE))
        with self._writing(files=False) as transaction:
            transaction.writer.open_chain()
            recorded = transaction.newest()
            if is_operator:
                self._record("admit", refs={"machine": str(machine.verifier)}, in_session=False)
            elif not keys.is_vouched_for(transaction.state, transaction.writer.chain):
                recorded.warnings.append(f"Ask the operator to run: handoff key admit {machine.verifier.key_id.hex()}")
        with self._writing():
            pass  # brings the generated files up to date
        return recorded

    def _rotate_operator(self, to: StrPath | None, passphrase: str) -> Recorded:
        self._require_operator("rotate the operator's key")
        old, held = self._held_operator(), self._operator_key()
        if to is not None:
            path = self._key_path(to)
            new, content = self.home.unlocker.open(path, read_key_file(path)), pointer_to(path)
        elif held.is_encrypted() and not passphrase:
            raise Refused("The old key has a passphrase, so the new one needs one.", "give a passphrase")
        else:
            new = Signer(OPERATOR)
            content = self._stored(new, passphrase)
        with self._writing() as transaction:
            self._list_key(str(new.verifier))
            held.stage(content)
            transaction.writer.sign_with(new)
            revocation = self._record("revocation", refs={"key": str(old.verifier)}, in_session=False)
        with translate_errors(held.path), locked(self.layout.lock, self.patience):
            held.find(self._is_operators)  # puts the staged key in place, unless another process has
        return revocation

    def _list_key(self, key: str) -> Recorded:
        with self._reading() as view:
            taken = {short(other) for other in (*keys.operators(view.state), *view.state.oldest("revoked"))}
        if short(key) in taken:
            raise Refused(f"{short(key)} is, or once was, a key of the operator's.", "handoff key list")
        return self._record("operator-key", refs={"key": key}, in_session=False)

    def _is_operators(self, key: str) -> bool:
        with self._reading() as view:
            return key in keys.operators(view.state) and not keys.is_revoked(view.state, key)

    def _operator_key(self) -> OperatorKey:
        with self._reading() as view:
            return OperatorKey(self.home.keys_folder(project.ledger_id(view.state)), self.home.unlocker)

    def _held_operator(self) -> Signer:
        return self._operator_key().require(self._is_operators)

    def _stored(self, signer: Signer, passphrase: str) -> bytes:
        return self.home.unlocker.encrypt(signer, passphrase) if passphrase else signer.secret().encode()

    def _key_path(self, file: StrPath) -> Path:
        return self.folder / Path(file).expanduser()

    def _require_operator(self, action: str) -> None:
        if self._actor != OPERATOR:
            raise Refused(f"Only the operator can {action}.", "ask the operator to run it in a terminal")


def _choose(listed: Json, given: str) -> str:
    groups = ("machines", "waiting", "agents", "credentials")
    candidates: list[str] = [*listed["operator"], *(entry["key"] for group in groups for entry in listed[group])]
    found = [key for key in candidates if given in (key, short(key), key.split("+")[1])]
    found = found or [key for key in candidates if given.casefold() == key.split("+")[0]]
    if len(found) > 1:
        raise Refused(f'"{given[:80]}" could be {" or ".join(map(short, found[:5]))}.', "handoff key revoke NAME+ID")
    if not found:
        raise NotFound(f'No key in force is known as "{given[:80]}".', "handoff key list")
    return found[0]


def _require_bases_admitted(state: State, chosen: list[str]) -> None:
    """Refuse to admit a machine before an older one whose events it builds on: its own would never take effect."""
    ids = {key: key.split("+")[1] for key in state.oldest("machines/waiting")}
    older: dict[str, str] = {}  # the machine of each event and session that would go on waiting
    for machine in ids:
        for event in map(state.event, state.oldest(f"waiting/{machine}")):
            if machine not in chosen:
                older |= dict.fromkeys(filter(None, (event.id, sessions.key_of(event))), machine)
            elif event.type != "read" and (named := older.keys() & re.findall("[^']+", str(event.refs))):
                base = older[min(named)]
                both = " ".join(ids[key] for key in ids if key in chosen or key == base)
                raise Refused(
                    f"Machine {ids[machine]} built on the writes of {ids[base]}, which also waits.",
                    f"handoff key admit {both}  (or turn that one away: handoff key revoke {ids[base]})",
                )
