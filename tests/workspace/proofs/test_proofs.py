import json

import pytest

from handoff_ledger import Broken, Malformed, Refused, Workspace, check_proof
from ledger.format import proofs
from ledger.format.notes import Signer, from_base64
from ledger.home import Home
from ledger.store import graph
from tests.ledger.copies import Copy
from tests.system.histories.copies import copy_of, pull


@pytest.fixture
def copy(tmp_path):
    return Copy.found(tmp_path / "ledger", Home(tmp_path / "home"))


def test_a_proof_is_checked_with_no_ledger_and_printed_safely(handoff, claude, tmp_path):
    claim = claude.claim("Per process\nrests on  forged \x1b[2J\u202e")
    made = handoff("prove", claim.short_id)
    (tmp_path / "proof").write_text(made.stdout, "utf-8")
    away = {"cwd": tmp_path, "env": {"HANDOFF_HOME": str(tmp_path / "none")}}
    said, key = handoff("check-proof", "proof", **away).stdout, made.stderr.split()[-1]
    assert said.startswith("Proven, if you trust the key below: claude signed this claim")
    assert [line for line in said.split("\n") if line.startswith("rests on")] == [f"rests on  {key}"]
    assert "Per process" in said and "\x1b" not in said and "\u202e" not in said
    assert json.loads(handoff("check-proof", "-", "--key", key, "--json", stdin=made.stdout, **away).stdout)["trusted"]
    assert not handoff("check-proof", "-", stdin=made.stdout + "\n", exits=1, **away).stdout
    assert not (tmp_path / "none").exists()


def test_a_proof_holds_no_other_text(claude, operator):
    operator.order("Private order")
    claim = claude.claim("Public claim")
    extra = from_base64(claude.prove(claim)["proof"].split("\n")[1][6:])
    assert b"Public claim" in extra and b"Private" not in extra and b"tidewatch" not in extra
    assert [event.id for event in Copy(claude.root, None).events() if event.salt.hex().encode() in extra] == [claim.id]


def test_only_a_key_behind_the_event_is_accepted(claude, codex, operator, tmp_path):
    made = claude.prove(claude.claim("True"))
    signers = [check_proof(work.prove(work.note("Hello"))["proof"]).signer_key for work in (claude, operator, codex)]
    for key in [made["key"], *signers[:2]]:
        assert check_proof(made["proof"], key).key == key
    (tmp_path / "fake").mkdir()
    with Workspace.init(tmp_path / "fake", agent="claude") as fake:
        forged = fake.prove(fake.claim("False"))["proof"]
    for proof, key in [(forged, made["key"]), (forged, signers[0]), (made["proof"], signers[2]), (made["proof"], "")]:
        with pytest.raises(Refused):
            check_proof(proof, key)


def test_an_event_that_the_machine_logged_needs_its_own_signer_too(copy):
    copy.say()
    forged = copy.forge(Signer("claude"), copy.events()[-1])
    with copy.reading() as store, pytest.raises(Broken, match="is claude's"):
        graph.prove(store, forged)


def test_a_later_operator_key_is_proved_from_the_first(copy):
    second = Signer("operator")
    listing = copy.forge(
        copy.key("operator"), copy.events()[-1], type="operator-key", refs={"key": str(second.verifier)}
    )
    order = copy.forge(second, listing, type="order")
    with copy.reading() as store:
        assert str(graph.prove(store, order)[1].signer) == str(second.verifier)


def test_key_events_cannot_be_dropped_added_or_reordered(copy):
    copy.say(actor="codex")
    claim = copy.say()
    first, other, _, enrol, _ = copy.events()
    with copy.reading() as store:
        proof, proven = graph.prove(store, claim)
    path = [from_base64(line) for line in proof.decode().split("\n\n")[0].split("\n")[3:]]
    assert proofs.write_proof(claim, [first, enrol], path, proven.checkpoint) == proof
    for keys in ([], [first], [enrol], [enrol, first], [first, other], [first, other, enrol], [first, enrol, enrol]):
        with pytest.raises(Malformed):
            check_proof(proofs.write_proof(claim, keys, path, proven.checkpoint))


def test_a_retraction_is_told_to_the_prover(claude):
    claim = claude.claim("Wrong")
    assert claude.prove(claim)["warnings"] == []
    claude.retract(claim)
    assert claude.prove(claim)["warnings"] == ["The proof does not show that it is now retracted."]


def test_an_erased_event_is_said_to_be_so(claude, operator):
    claim = claude.claim("The password is swordfish")
    operator.redact(claim, why="leaked")
    with pytest.raises(Refused, match="erased by a redaction"):
        claude.prove(claim)


def test_a_voided_event_is_said_to_be_so(claude, operator):
    before = claude.claim("Seen by the revocation")
    claude.close()
    with copy_of(operator, "other") as other, other.acting_as("claude") as thief:
        after = thief.claim("Not seen by it")
    operator.revoke_key(check_proof(claude.prove(before)["proof"]).signer_key)
    pull(operator, other)
    assert operator.prove(before)["id"] == before.id
    with pytest.raises(Refused, match="voided by revocation"):
        operator.prove(after)


def test_the_work_of_a_proof_does_not_follow_the_size_of_the_ledger(copy):
    claim, steps = copy.say(), []
    for more in (60, 960):
        with copy.writing() as writer:
            for _ in range(more):
                writer.append("claude", "claim", {}, {})
        with copy.reading() as store:
            ticks = []
            store.db.set_progress_handler(lambda ticks=ticks: ticks.append(1), 1)
            graph.prove(store, claim)
        steps.append(len(ticks))
    assert steps[1] < 2 * steps[0]
