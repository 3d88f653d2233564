"""The pool reports every false signature and no true one, however the checks are shared out."""

from contextlib import closing

import pytest

from ledger import workers
from ledger.format.notes import Signer, parse_note
from ledger.verify import verifier
from ledger.verify.verifier import SignatureCheck, SignaturePool

GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493


def notes(signer):
    """One true note, then six false ones."""
    true = parse_note(signer.sign(b"text\n"))
    r, s = true.signature[:32], int.from_bytes(true.signature[32:], "little")
    yield true
    for change in ({"text": b"other\n"}, {"signer": "codex"}, {"key_id": bytes(4)}):
        yield true._replace(**change)
    for too_large in (s + GROUP_ORDER, s + 8 * GROUP_ORDER, GROUP_ORDER):
        yield true._replace(signature=r + too_large.to_bytes(32, "little"))


@pytest.mark.parametrize(("cores", "batch"), [(1, 10), (2, 7), (16, 3), (2, 1000)])
def test_the_pool_fails_the_false_signatures(monkeypatch, cores, batch):
    monkeypatch.setattr(workers, "cores", lambda: cores)
    monkeypatch.setattr(verifier, "SIGNATURE_BATCH", batch)
    signer = Signer("claude", bytes(32))
    checks = [SignatureCheck(number, signer.verifier, note) for number, note in enumerate([*notes(signer)] * 20)]
    with closing(SignaturePool()) as pool:
        failed = [bad for check in checks for bad in pool.submit(check)] + pool.finish()
    assert [check.number for check in failed] == [number for number in range(140) if number % 7]
