"""Bulk checks accept exactly what `VerifierKey.signed` does, in this process or in others."""

from hashlib import sha512

import pytest
from nacl import bindings

from ledger import workers
from ledger.format.notes import Note, Signer, VerifierKey, parse_note
from ledger.verify import signatures, sodium
from ledger.verify.signatures import Check, SignaturePool

P, L = 2**255 - 19, 2**252 + 27742317777372353535851937790883648493
ORDER_8 = int.from_bytes(bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05"), "little")


def encoded(number):
    return number.to_bytes(32, "little")


SMALL = [encoded(y | sign) for y in (0, 1, P - 1, ORDER_8, P - ORDER_8) for sign in (0, 1 << 255)]
NOT_CANONICAL = [encoded(P + y) for y in (0, 1, 3, 4)]


def check(public, r, s, text=b"text\n"):
    key = VerifierKey("claude", public)
    return key, Note(text, key.name, key.key_id, r + encoded(s))


def edge_cases():
    signer = Signer("claude", bytes(32))
    true, key = parse_note(signer.sign(b"text\n")), signer.verifier
    r, s = true.signature[:32], int.from_bytes(true.signature[32:], "little")
    yield key, true
    for change in ({"text": b"other\n"}, {"signer": "codex"}, {"key_id": bytes(4)}):
        yield key, true._replace(**change)
    for too_large in (s + L, s + 8 * L, L):
        yield check(key.public, r, too_large)
    base = bindings.crypto_scalarmult_ed25519_base_noclamp(encoded(1))
    for public in SMALL + NOT_CANONICAL:
        yield check(public, base, 1)
        yield from (check(public, point, 0) for point in SMALL + NOT_CANONICAL)
    # With B as the secret's point, S = r + h. A small part in the key or in R holds only under the cofactored equation.
    for torsion in SMALL[::2]:
        mixed = bindings.crypto_core_ed25519_add(base, torsion)
        for public, point, nonce in ((mixed, base, 1), (base, mixed, 1), (base, torsion, 0), (mixed, torsion, 0)):
            for text in (b"%d\n" % number for number in range(8)):
                h = int.from_bytes(sha512(point + public + text).digest(), "little")
                yield check(public, point, (nonce + h) % L, text)


CHECKS = [Check(number, *case) for number, case in enumerate(edge_cases())]
FALSE = [one.number for one in CHECKS if not one.key.signed(one.note)]


@pytest.mark.parametrize("threads", [1, 3])
def test_libsodium_is_the_stricter_and_so_cannot_have_the_last_word(threads):
    doubted = sodium.doubted(signatures._for_sodium(CHECKS), threads)
    assert set(FALSE) < set(doubted) < set(range(len(CHECKS)))
    assert FALSE[:6] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("cores", "chunk"), [(1, 120), (2, 30), (16, 30), (2, 1000)])
def test_the_pool_fails_the_same_checks(monkeypatch, cores, chunk):
    monkeypatch.setattr(workers, "cores", lambda: cores)
    monkeypatch.setattr(signatures, "CHUNK", chunk)
    pool = SignaturePool()
    failed = [bad for one in CHECKS for bad in pool.submit(one)] + pool.finish()
    assert sorted(one.number for one in failed) == FALSE


def test_checks_that_a_worker_dies_with_are_made_here(monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers, "_PROGRAM", "import sys; sys.stdin.buffer.read(100)")
    monkeypatch.setattr(signatures, "CHUNK", 50)
    pool = SignaturePool()
    failed = [bad for one in CHECKS for bad in pool.submit(one)] + pool.finish()
    assert sorted(one.number for one in failed) == FALSE
