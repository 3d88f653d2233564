"""C2SP: a verifier ignores the signatures of keys that it does not know."""

from hashlib import sha256

import pytest

from handoff_ledger import Malformed, check_proof
from ledger.format.notes import Signer, from_base64, to_base64


def line(name, signed):
    return f"— {name} {to_base64(signed)}\n"


def witness(text, name="witness.example/w1"):
    """An Ed25519 cosignature, as c2sp.org/tlog-cosignature defines it."""
    key, time = Signer(name), 1679315147
    key_id = sha256(f"{name}\n\x04".encode() + key.verifier.public).digest()[:4]
    return line(name, key_id + time.to_bytes(8) + key.private.sign(f"cosignature/v1\ntime {time}\n{text}".encode()))


def key_id(own):
    return from_base64(own.split()[2])[:4]


ACCEPTED = {
    "a witness after": lambda text, own: own + witness(text),
    "a witness before": lambda text, own: witness(text) + own,
    "sixteen post-quantum signatures": lambda text, own: own + "".join(line(f"w{n}", bytes(5000)) for n in range(16)),
    "another key of the same name": lambda text, own: line("machine", bytes(68)) + own,
    "another key of the same id": lambda text, own: own + line("other", key_id(own) + bytes(64)),
    "the machine's line twice": lambda text, own: own + own,
}
REFUSED = {
    "only a witness": lambda text, own: witness(text),
    "a false line of the machine's": lambda text, own: own + line("machine", key_id(own) + bytes(64)),
    "a short line of the machine's": lambda text, own: own + line("machine", key_id(own) + bytes(8)),
    "a line that is no signature": lambda text, own: own + "witnessed\n",
    "a line with only a key id": lambda text, own: own + line("w", bytes(4)),
    "a name with a plus": lambda text, own: own + line("a+b", bytes(68)),
    "too many lines": lambda text, own: own + line("w", bytes(68)) * 100,
    "too many bytes": lambda text, own: own + line("w", bytes(200_000)),
}


def resigned(signed, change):
    """Change the signature lines of a checkpoint, or of the checkpoint that ends a proof."""
    head, _, own = signed.rpartition("\n\n")
    return f"{head}\n\n" + change(head.rpartition("\n\n")[2] + "\n", own)


def test_a_proof_holds_whoever_else_has_signed_it_and_only_if_its_machine_has(claude):
    made = claude.prove(claude.claim("The cache is per process"))
    for name, change in ACCEPTED.items():
        assert check_proof(resigned(made["proof"], change), made["key"]) == check_proof(made["proof"], made["key"]), (
            name
        )
    for change in REFUSED.values():
        with pytest.raises(Malformed):
            check_proof(resigned(made["proof"], change))


def test_a_pasted_checkpoint_may_be_cosigned(operator, claude):
    claude.claim("The cache is per process")
    for name in ("a witness after", "a witness before"):
        assert operator.verify_against(resigned(operator.checkpoint()["text"], ACCEPTED[name])).intact


def test_an_oversize_proof_is_refused_as_such():
    with pytest.raises(Malformed, match="over 4 MiB"):
        check_proof(bytes(5 << 20))
