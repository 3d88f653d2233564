"""Seeded changes to what the product signed: each is refused with the parser's own error, or changes nothing."""

import os
import random
from contextlib import suppress

import pytest

from ledger.errors import Malformed, Refused
from ledger.format.checkpoints import parse_checkpoint
from ledger.format.events import parse_event
from ledger.format.notes import VerifierKey, from_base64, to_base64
from ledger.format.proofs import check_proof
from ledger.verify.anchors import find_checkpoints

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1000"))
PIECES = [b"\n", b"\r", b" ", b"=", b"0", b"+", b"\x00", b"\xff", "—".encode(), b"null", b"[" * 2000, b"9" * 5000]
PIECES += [b"\\ud800", b"\\u0041", b'"', b"{}", b"-1", b"1e3", b"\xef\xbb\xbf"]


def mutants(original):
    dice = random.Random(6)
    for _ in range(ROUNDS):
        data = original
        for _ in range(dice.choice([1, 1, 1, 2, 5])):
            at, lines = dice.randrange(len(data) + 1), data.split(b"\n")
            head, tail, line = data[:at], data[at:], dice.randrange(len(lines))
            data = dice.choice(
                [
                    head + bytes(byte ^ 1 << dice.randrange(8) for byte in tail[:1]) + tail[1:],
                    head + tail[:1].swapcase() + tail[1:],
                    head + dice.choice(PIECES) + tail[dice.randrange(3) :],
                    head + tail[dice.randrange(1, 50) :],
                    dice.choice([head, data + tail, data + dice.choice(PIECES)]),
                    b"\n".join([*lines[:line], *dice.choices(lines, k=dice.randrange(3)), *lines[line + 1 :]]),
                ]
            )
        if data != original:
            yield data


def accepted(check, original):
    assert check(original)
    passed = []
    for data in mutants(original):
        with suppress(Malformed, Refused):
            passed += [data] if check(data) else []
    return passed


def only_gained_signatures(data, original):
    (text, _, lines), (true_text, _, true_line) = data.rpartition(b"\n\n"), original.rpartition(b"\n\n")
    return text == true_text and true_line in lines.splitlines(keepends=True)


@pytest.fixture
def proof(claude):
    claim = claude.claim("The cache is per process, é")
    claude.note("Later")
    return claude.prove(claim)["proof"].encode()


def test_no_altered_note_is_accepted(proof):
    proven = check_proof(proof)
    assert accepted(lambda data: proven.signer.signed(parse_event(data)[1]), proven.event.note) == []


def test_no_altered_checkpoint_is_accepted(proof):
    proven = check_proof(proof)
    note = proven.checkpoint.note
    passed = accepted(lambda data: parse_checkpoint(data).signed_by(proven.machine), note)
    assert [data for data in passed if not only_gained_signatures(data, note)] == []


def test_no_altered_key_is_accepted(proof):
    assert (
        accepted(lambda data: VerifierKey.parse(data.decode("latin-1")), str(check_proof(proof).machine).encode()) == []
    )


def test_a_paste_yields_no_signed_checkpoint_but_the_true_one(proof):
    proven = check_proof(proof)
    found = set()
    accepted(lambda data: found.update(find_checkpoints(data.decode(errors="replace"))) or True, proven.checkpoint.note)
    assert [one for one in found if one.signed_by(proven.machine)] == [proven.checkpoint]


def test_no_altered_proof_is_accepted(proof):
    assert [data for data in accepted(check_proof, proof) if not only_gained_signatures(data, proof)] == []


def test_no_proof_with_an_altered_extra_is_accepted(proof):
    extra = proof.split(b"\n")[1][6:]
    assert not accepted(
        lambda data: check_proof(proof.replace(extra, to_base64(data).encode())), from_base64(extra.decode())
    )
