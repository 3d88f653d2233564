import shutil
from dataclasses import replace

import pytest

from handoff_ledger import Refused
from ledger.store import signing_history
from ledger.sync import pulling
from ledger.writing.signers import Signers
from tests.system.histories.driver import generated_files
from tests.workspace.keys.conftest import ssh_key  # noqa: F401
from tests.workspace.sharing.test_merging import holders, level


def agree(*copies):
    assert [work.verify().problems for work in copies] == [[]] * len(copies)
    assert all(generated_files(work.root) == generated_files(copies[0].root) for work in copies)


def handshake(work):
    return (work.root / "HANDSHAKE.md").read_text()


def revoke(operator, key):
    return operator.revoke_key(key.split("+")[1])


@pytest.fixture
def deputy(operator, laptop, ssh_key):  # noqa: F811
    """The operator at the laptop, with a second key."""
    file = ssh_key("second")
    operator.add_key(file.with_suffix(".pub"))
    level(operator, laptop)
    with laptop.acting_as("operator") as there:
        there.key = there.use_key(file)
        yield there


def test_events_by_added_and_rotated_operator_keys_travel(operator, deputy, join, folder_url):
    deputy.order("By the added key")
    level(deputy, operator)
    operator.rotate_key("operator")
    level(operator, deputy)
    operator.order("By the rotated key")
    deputy.rotate_key("operator")
    deputy.order("By the added key's successor")

    assert all(synced.complete for synced in level(operator, deputy))
    newcomer = join("newcomer", folder_url)
    assert newcomer.status()["orders"] == 3
    agree(operator, deputy, newcomer)


def test_a_sync_reads_no_history_where_no_key_has_changed(operator, claude, laptop, monkeypatch):
    with claude.batch():
        for number in range(100):
            claude.note(f"Step {number}")
    level(operator, laptop)
    for number in range(10):
        claude.claim(f"Fact {number}")
    read, parse = [], pulling.parse_note
    for module in (pulling, signing_history):
        monkeypatch.setattr(module, "parse_note", lambda note: read.append(note) or parse(note))
    assert (operator.sync().sent, laptop.sync().received) == (10, 10) and 0 < len(read) < 10


@pytest.mark.parametrize("key", ["agents", "machines", "operator"])
def test_an_event_signed_after_its_signer_saw_its_revocation_is_refused(
    operator, laptop, deputy, join, folder_url, monkeypatch, key
):
    revoke(operator, deputy.key if key == "operator" else operator.keys()[key][-1]["key"])
    level(operator, laptop)
    with monkeypatch.context() as altered_client:
        altered_client.setattr(Signers, "require_standing", lambda *_: None)
        altered_client.setattr("projections.rules.keys.Standing.is_revoked", lambda *_: False)
        defiant = (deputy if key == "operator" else laptop).claim("Signed all the same")
    laptop.sync()

    (fault,) = operator.sync().faults
    assert fault.kind == "forged" and "its signer had seen" in fault.message
    newcomer = join("newcomer", folder_url)
    assert newcomer.joined.faults == [replace(fault, message=fault.message.replace("team", "origin"))]
    assert newcomer.log() == operator.log() and operator.sync(resend=True).complete and newcomer.sync().complete
    for work in (operator, newcomer):
        assert defiant.id not in {event["id"] for event in work.log()} and work.verify().intact


@pytest.mark.parametrize("first", ["revocation", "write"])
def test_a_back_dated_write_loses_to_a_revocation_everywhere(operator, laptop, join, folder_url, clock, first):
    witness = join("witness", folder_url)
    for number in range(3):
        operator.claim(f"Fact {number}")
    operator.revoke_key("codex")
    clock.advance(days=-30)
    late = laptop.claim("Back-dated")
    clock.advance(days=30)
    (operator if first == "revocation" else laptop).sync()
    witness.sync()
    assert ("Back-dated" in handshake(witness)) == (first == "write")

    told = [one["id"] for synced in level(operator, laptop, witness) for one in synced.lost]

    assert told == [late.id] and "Back-dated" not in handshake(operator)
    agree(operator, laptop, witness, join("newcomer", folder_url))


def test_a_void_redaction_erases_nothing_that_is_still_there(operator, claude, deputy, join, folder_url, tmp_path):
    claim = claude.claim("The gauge reads two metres high")
    level(operator, deputy)
    revoke(operator, deputy.key)
    deputy.redact(claim, why="With a stolen key")
    operator.sync()
    assert all(synced.complete for synced in level(deputy, operator))

    newcomer = join("newcomer", folder_url)
    assert "two metres" in handshake(operator) and "two metres" in handshake(newcomer)
    operator.repair()
    assert "two metres" in handshake(operator)
    operator.close()
    operator.layout.database.unlink()
    operator.repair()
    assert "two metres" in handshake(operator)
    assert [work.verify().problems for work in (operator, deputy, newcomer)] == [[], [], []]
    deputy.add_remote("fresh", str(tmp_path / "fresh"))
    assert deputy.sync().complete and join("latecomer", str(tmp_path / "fresh")).verify().intact


def test_a_redaction_that_the_revocation_had_seen_stands(operator, claude, deputy, tmp_path):
    claim = claude.claim("The gate code is heron-lantern-4417")
    level(operator, deputy)
    deputy.redact(claim, why="A secret")
    level(deputy, operator)
    revoke(operator, deputy.key)
    level(operator, deputy)
    assert holders(b"heron-lantern", tmp_path) == []
    agree(operator, deputy)


def test_a_container_joins_writes_and_is_revoked(operator, folder_url, handoff, tmp_path):
    secret, _ = operator.issue_credential("CI")
    operator.add_remote("team", folder_url)
    operator.sync()
    (tmp_path / "box").mkdir()

    def box(*arguments, exits=0):
        env = {"HANDOFF_CREDENTIAL": secret, "HANDOFF_HOME": str(tmp_path / "box-home")}
        done = handoff(*arguments, cwd=tmp_path / "box", env=env, exits=exits)
        return done.stdout + done.stderr

    box("join", folder_url)
    box("claim", "The suite passes", "--as", "codex")
    assert "sent 3" in box("sync", "--send-only")
    operator.sync()
    revoke(operator, operator.keys()["credentials"][0]["key"])
    operator.sync()
    late = box("claim", "Written too late", "--as", "codex").strip()

    assert late in box("sync")
    assert "revoked this machine's credential" in box("claim", "Again", "--as", "codex", exits=1)
    assert operator.sync().complete and operator.verify().intact
    assert "The suite passes" in handshake(operator) and "too late" not in handshake(operator)


def test_a_credential_never_makes_the_operator(operator, folder_url, join, monkeypatch):
    secret, _ = operator.issue_credential("CI")
    operator.add_remote("team", folder_url)
    operator.sync()
    monkeypatch.setenv("HANDOFF_CREDENTIAL", secret)
    with pytest.raises(Refused, match="cannot act as the operator"):
        join("runner", folder_url, agent="operator").order("Deploy")


def test_sending_only_takes_nothing_and_hides_nothing(operator, claude, laptop):
    claude.claim("Tides are cached")
    sent = operator.sync().sent
    laptop.claim("The cache is per process")
    synced = laptop.sync(send_only=True)
    assert (synced.received, synced.sent, laptop.remotes()[0]["waiting"]) == (0, 1, 0)
    assert synced.complete and "handoff sync" in synced.text
    assert (operator.sync().received, laptop.sync().received) == (1, sent)
    agree(operator, laptop)


def test_sending_only_still_sends_a_cloned_machine_s_side(operator, laptop):
    folders = (laptop.root, laptop.home.folder)
    laptop.close()
    for folder in folders:
        shutil.copytree(folder, f"{folder}-image")
    for number in range(3):
        laptop.claim(f"Fact {number}")
    laptop.sync()
    laptop.close()
    for folder in folders:
        shutil.rmtree(folder)
        shutil.move(f"{folder}-image", folder)
    laptop.claim("From the image")
    assert [fault.kind for fault in laptop.sync(send_only=True).faults] == ["fork"]
    operator.sync()
    assert "From the image" in handshake(operator)


def test_a_repair_event_names_no_folder_of_this_machine(operator, claude, tmp_path):
    claude.claim("Tides are cached")
    claude.close()
    operator.close()
    operator.layout.database.unlink()
    recorded = operator.repair()["recorded"]
    body = operator._store().event(recorded).body.decode()
    assert ".handoff/ledger.db" in body and str(tmp_path) not in body


def test_a_waiting_machine_is_told_the_whole_command_that_admits_it(operator, folder_url, join):
    operator.add_remote("team", folder_url)
    operator.sync()
    newcomer = join("newcomer", folder_url)
    (warning,) = newcomer.claim("Tides are cached").warnings
    level(newcomer, operator)
    operator.admit(warning.partition("handoff key admit ")[2].split()[0])
    assert operator.status()["claims"] == 1


def test_a_beacon_works_when_a_session_of_that_day_began_before_its_machine_was_admitted(
    operator, claude, folder_url, join
):
    claude.start_session(goal="Calibrate the gauge")
    operator.add_remote("team", folder_url)
    operator.sync()
    newcomer = join("newcomer", folder_url)
    newcomer.start_session(goal="Restyle the page")
    level(newcomer, operator)
    operator.admit(operator.keys()["waiting"][0]["id"])
    assert len(operator.sessions()) == 2
    for session in operator.sessions():
        beacon = operator.beacon(session["key"]).text
        assert operator.resume(beacon=beacon)["session"] == session["key"]
