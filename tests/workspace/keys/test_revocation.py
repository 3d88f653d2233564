import shutil
from contextlib import closing

import pytest

from handoff_ledger.errors import Refused
from ledger.store.database import Store
from ledger.writing.writer import Writer
from projections import history, replay
from projections.state.state import State
from tests.system.histories.copies import pull


def handshake(work):
    return (work.root / "HANDSHAKE.md").read_text()


def exchange(one, other):
    pull(one, other)
    pull(other, one)
    assert handshake(one) == handshake(other)
    assert [work.verify().problems for work in (one, other)] == [[], []]


def void(work):
    return {event["id"] for event in work.log() if event["summary"].startswith("void")}


def laptop_key(operator, kind):
    return operator.keys()[kind][-1]["id"]


@pytest.mark.parametrize("kind", ["agents", "machines"])
@pytest.mark.parametrize("busy", [0, 5], ids=["sorts after", "sorts before"])
def test_a_revocation_voids_what_it_had_not_seen_whatever_its_time_or_clock(operator, laptop, clock, kind, busy):
    for number in range(busy):
        operator.claim(f"Fact {number}")
    revocation = operator.revoke_key(laptop_key(operator, kind))
    clock.advance(days=-30)
    late = [laptop.claim(f"Backdated {number}") for number in range(2)]
    exchange(operator, laptop)
    assert "Seen before" in handshake(operator) and "Backdated" not in handshake(operator)
    assert void(operator) >= {claim.id for claim in late}
    assert revocation.short_id in str(operator.audit())
    with pytest.raises(Refused, match="revoked"):
        laptop.claim("Having seen it")


def test_a_moment_without_the_revocation_replays_as_it_was_seen(operator, laptop):
    for number in range(3):
        operator.claim(f"Fact {number}")
    operator.revoke_key("codex")
    late = laptop.claim("Written offline")
    then = laptop.show("handshake").text
    exchange(operator, laptop)
    assert "Written offline" in then
    assert operator.show("handshake", at=late).text == then
    assert "Written offline" not in operator.show("handshake", at=operator.claim("After")).text


def test_a_revocation_that_arrives_late_makes_replay_start_again(operator, laptop):
    operator.revoke_key("codex")
    early = laptop.claim("Sorts first or beside it")
    with closing(Store.for_reading(operator.layout.database)) as store:
        assert replay.void_after(history.current(store)) == {}
    for number in range(3):
        operator.claim(f"Fact {number}")
    pull(operator, laptop)
    with closing(Store.for_reading(operator.layout.database)) as store:
        assert early.id in replay.void_after(State(store, store.db, 1, newest=False))
    assert operator.verify().status == "intact"


def test_signing_after_seeing_the_revocation_is_tampering(operator, claude, handoff):
    claude.claim("Honest")
    operator.revoke_key("claude")

    class Heedless:
        def is_revoked(self, key):
            return False

    with closing(Store.for_writing(operator.layout.database)) as store:
        writer = Writer(store, operator.home)
        writer.standing = Heedless()
        writer.begin()
        event = writer.append("claude", "claim", {"text": "Regardless"}, {})
        writer.commit()
    assert ("revoked", event.id) in [(problem.kind, problem.event) for problem in operator.verify().problems]
    handoff("verify", exits=3)


def test_a_leaked_operator_key_cannot_undo_its_rotation(operator, machine, ssh_key):
    other = machine("other", "operator")
    ledger = operator.status()["ledger"]
    other.home.keys_folder(ledger).mkdir(parents=True)
    shutil.copy(operator.home.keys_folder(ledger) / "operator.key", other.home.keys_folder(ledger))
    for number in range(3):
        operator.claim(f"Fact {number}")
    new, theirs = ssh_key("new"), ssh_key("theirs")
    operator.rotate_key(to=new)
    kept = operator.keys()["operator"]
    other.rotate_key(to=theirs)
    renamed = other.set("name", "Taken over")
    exchange(operator, other)
    assert operator.keys()["operator"] == kept and renamed.id in void(operator)
    operator.set("name", "Still ours")
    with pytest.raises(Refused, match="revoked"):
        other.set("name", "Again")
    assert operator.verify().intact


def test_only_the_operator_revokes_and_never_the_last_key_or_this_machine(operator, claude):
    claude.claim("A fact")
    for work, key, cause in [
        (claude, "claude", "operator"),
        (operator, "operator", "last key"),
        (operator, "machine", "this machine"),
        (operator, "nobody", "No key"),
    ]:
        with pytest.raises(Refused, match=cause):
            work.revoke_key(key)
    assert operator.keys()["revoked"] == []


def test_a_credential_admits_at_once_until_it_is_revoked(operator, machine, monkeypatch):
    secret, _ = operator.issue_credential("CI")
    box = machine("box")
    with monkeypatch.context() as inside:
        inside.setenv("HANDOFF_CREDENTIAL", secret)
        assert box.claim("From a container").warnings == []
    pull(operator, box)
    assert "From a container" in handshake(operator)
    assert operator.keys()["waiting"] == [] and operator.keys()["credentials"][0]["chains"] == 1
    operator.revoke_key("credential")
    late = box.claim("Too late")
    exchange(operator, box)
    assert late.id in void(operator) and "From a container" in handshake(operator)
    with pytest.raises(Refused, match="credential"):
        box.claim("Having seen it")


def test_a_credential_never_acts_as_the_operator_even_beside_the_key(operator, monkeypatch):
    monkeypatch.setenv("HANDOFF_CREDENTIAL", operator.issue_credential()[0])
    with pytest.raises(Refused, match="cannot act as the operator"):
        operator.set("name", "No")
    monkeypatch.delenv("HANDOFF_CREDENTIAL")
    operator.set("name", "Yes")
    assert operator.verify().intact


def test_a_credential_that_is_garbled_or_from_elsewhere_is_refused(machine, monkeypatch):
    from ledger.format.notes import Signer

    box = machine("box")
    for secret, cause in [("junk", "does not hold"), (Signer("credential").secret(), "not issued")]:
        monkeypatch.setenv("HANDOFF_CREDENTIAL", secret)
        with pytest.raises(Refused, match=cause):
            box.claim("A fact")
