"""Signed chains to push, and git for the tests' own repositories."""

import subprocess

from ledger.format import canonical
from ledger.format.checkpoints import sign_checkpoint
from ledger.format.events import Attachment, commit, sign_event
from ledger.format.merkle import Edge
from ledger.format.notes import Signer
from ledger.remotes.interface import Erasure, Incoming, Outgoing, Push

LEDGER = "1e" * 32
AWKWARD = "é 漢 \\N\t'; --\r\n\x00\u2028"
ATTACHED = bytes(range(256)) + b"\r\n\n"


class Chain:
    """Every fifth event has an attachment, large at seq 6. Chains of one number are the same up to seq `forks_at`."""

    def __init__(self, number, length, *, ledger=LEDGER, forks_at=None):
        self.id, self.ledger, self.signer = f"{number:032x}", ledger, Signer("machine", bytes(32))
        self.events = []
        for seq in range(length):
            salt = seq.to_bytes(16, "big")
            data = ATTACHED * (100 if seq == 6 else 1) + self.id.encode()
            attachments = (Attachment(commit(salt, data), salt, data),) if seq % 5 == 1 else ()
            header = {
                "actor": "machine",
                "chain": self.id,
                "clock": seq + 1,
                "ledger": ledger,
                "refs": {},
                "seen": [],
                "seq": seq,
                "session": None,
                "time": "2026-03-02T09:00:00.000Z",
                "type": "claim",
                "v": 1,
                "prev": self.events[-1].event.id if seq else None,
                "attachments": [attachment.commitment for attachment in attachments],
            }
            body = {"text": f"secret-{number}-{seq}.", "more": "forked" if seq == forks_at else AWKWARD}
            self.events.append(Outgoing(sign_event(self.signer, header, canonical.encode(body), salt), attachments))

    def checkpoint(self, size):
        edge = Edge()
        for event, _ in self.events[:size]:
            edge.add(bytes.fromhex(event.id))
        return sign_checkpoint(self.signer, self.ledger, self.id, size, edge.root())

    def push(self, start, end, strand=None):
        return Push(strand or self.id, iter(self.events[start:end]), self.checkpoint(end))

    def expected(self, start, end):
        return [Incoming(event.seq, event.note, event.body, event.salt, held) for event, held in self.events[start:end]]

    def erasure(self, seq):
        event = self.events[seq].event
        return Erasure(self.id, seq, event.id, True, event.attachments)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def all_bytes(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
