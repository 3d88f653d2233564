import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.system.histories.copies import copy_of, pull


@pytest.fixture
def machine(operator, tmp_path):
    """`machine("laptop")` is a copy with a HANDOFF_HOME of its own, opened as codex."""
    opened = []

    def make(name, agent="codex"):
        with copy_of(operator, name, home=tmp_path / f"{name}-home") as copy:
            opened.append(copy.acting_as(agent))
        return opened[-1]

    yield make
    for work in opened:
        work.close()


@pytest.fixture
def laptop(operator, machine):
    """An admitted second machine, on which codex has made one claim that the operator holds."""
    work = machine("laptop")
    work.claim("Seen before the revocation")
    pull(operator, work)
    operator.admit(operator.keys()["waiting"][0]["id"])
    pull(work, operator)
    return work


@pytest.fixture
def ssh_key(tmp_path):
    def make(name):
        key, file = Ed25519PrivateKey.generate(), tmp_path / name
        file.write_bytes(key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption()))
        public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
        file.with_suffix(".pub").write_bytes(public + b" me@laptop\n")
        return file

    return make
