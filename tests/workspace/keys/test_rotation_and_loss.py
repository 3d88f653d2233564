import pytest

from handoff_ledger import Workspace
from handoff_ledger.errors import Refused
from ledger.keys.operator_key import OperatorKey


def key_file(work, name):
    return work.home.keys_folder(work.status()["ledger"]) / f"{name}.key"


@pytest.mark.parametrize("name", ["claude", "machine", "operator"])
def test_a_rotated_key_is_new_and_raises_no_alarm(operator, claude, name):
    claude.claim("Before")
    old = key_file(operator, name).read_bytes()
    operator.rotate_key(name)
    assert key_file(operator, name).read_bytes() != old
    assert claude.claim("After").warnings == []
    operator.set("about", "Still the operator")
    assert operator.status()["claims"] == 2 and operator.verify().intact


def test_a_rotation_cut_off_after_its_commit_keeps_the_new_key(operator, monkeypatch):
    def crash(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(OperatorKey, "promote", crash)
        operator.rotate_key()
    operator.set("about", "Signed with the staged key")
    assert len(operator.keys()["revoked"]) == 1 and operator.verify().intact


def test_a_revoked_agent_goes_on_with_a_new_key(operator, claude):
    claude.claim("Before")
    operator.revoke_key("claude")
    claude.rotate_key()
    claude.claim("After")
    assert operator.status()["claims"] == 2 and operator.verify().intact


def test_a_lost_agent_key_is_replaced_in_the_open(operator, claude):
    claude.claim("Before")
    key_file(operator, "claude").unlink()
    claude.claim("After")
    assert [agent["replaced"] for agent in operator.keys()["agents"]] == [True, False]
    assert operator.verify().intact


def test_a_lost_machine_key_needs_a_new_admission(operator, claude):
    old = operator.keys()["machines"][0]["id"]
    key_file(operator, "machine").unlink()
    assert claude.claim("After").warnings
    operator.admit(operator.keys()["waiting"][0]["id"])
    operator.revoke_key(old)
    assert operator.status()["claims"] == 1 and operator.verify().intact


def test_a_spare_key_takes_over_from_a_lost_operator_key(operator, ssh_key):
    spare, (lost,) = ssh_key("spare"), operator.keys()["operator"]
    operator.add_key(spare.with_suffix(".pub"))
    key_file(operator, "operator").unlink()
    with pytest.raises(Refused, match="not one of"):
        operator.use_key(ssh_key("stranger"))
    operator.use_key(spare)
    operator.revoke_key(lost)
    assert lost not in operator.keys()["operator"] and operator.verify().intact


def test_with_every_operator_key_lost_a_new_ledger_names_the_old_checkpoint(operator, claude, root):
    claude.claim("Worth keeping")
    old = operator.status()
    with pytest.raises(Refused, match="already has"):
        Workspace.init(root, new=True)
    key_file(operator, "operator").unlink()
    operator.close()
    claude.close()
    with Workspace.init(root, new=True, agent="operator") as work:
        (first,) = (event for event in work.log() if event["type"] == "init")
        assert [(one["ledger"], one["size"]) for one in first["refs"]["follows"]] == [(old["ledger"], old["events"])]
        assert "Worth keeping" in (root / "HANDSHAKE.md").read_text() and work.verify().intact


def test_a_protected_key_signs_only_with_its_passphrase(operator, root, handoff):
    operator.protect_key("correct horse")
    assert key_file(operator, "operator").read_text().startswith("-----BEGIN OPENSSH")
    assert "terminal" in handoff("set", "about", "No", "--as", "operator", exits=None).stderr
    with Workspace.open(root, agent="operator") as work:
        work.ask_passphrase_with(lambda path: "wrong")
        with pytest.raises(Refused, match="not the passphrase"):
            work.set("about", "No")
        work.ask_passphrase_with(lambda path: "correct horse")
        work.set("about", "Yes")
        with pytest.raises(Refused, match="needs one"):
            work.rotate_key()
        work.protect_key("")
    handoff("set", "about", "Plain again", "--as", "operator")


def test_an_openssh_key_can_found_a_ledger_and_is_not_copied(root, ssh_key, handoff, home):
    key = ssh_key("id_ed25519")
    handoff("init", "--operator-key", key.with_suffix(".pub"), exits=None)
    assert not (root / ".handoff").exists()
    handoff("init", "--operator-key", key)
    handoff("set", "about", "Mine", "--as", "operator")
    assert all(b"PRIVATE" not in file.read_bytes() for file in home.rglob("operator.*"))
    key.unlink()
    assert str(key) in handoff("set", "about", "No", "--as", "operator", exits=None).stderr
