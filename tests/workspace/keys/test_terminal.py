import os
import shutil
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")


def typed(root, arguments, answers):
    """Runs the command at a terminal, answering each prompt. Returns its exit status and all that was shown."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "handoff_ledger", *map(str, arguments)]
    with subprocess.Popen(command, cwd=root, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as run:
        os.close(theirs)
        shown, answers = b"", list(answers)
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
                if shown.endswith(b": ") and answers:
                    os.write(ours, answers.pop(0).encode() + b"\n")
        except OSError:  # how Linux says that the other side has closed
            pass
        os.close(ours)
    return run.returncode, shown.decode()


def test_a_passphrase_is_typed_unseen_and_asked_for_once(operator, root):
    assert typed(root, ["key", "protect"], ["sesame", "sesame"])[0] == 0
    status, shown = typed(root, ["set", "about", "Guarded"], ["sesame"])
    assert (status, shown.count("Passphrase for"), "sesame" in shown) == (0, 1, False)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")
def test_a_key_that_ssh_keygen_encrypted_becomes_the_operators(operator, root, tmp_path):
    key = tmp_path / "id_ed25519"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-a", "2", "-N", "sesame", "-f", key], check=True)
    assert typed(root, ["key", "rotate", "--to", key], ["sesame"])[0] == 0
    status, shown = typed(root, ["set", "about", "No"], ["wrong"])
    assert status and "not the passphrase" in shown
    assert len(operator.keys()["revoked"]) == 1 and operator.verify().intact
