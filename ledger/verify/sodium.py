"""Ed25519 checks in bulk with libsodium, which takes half the time that OpenSSL does. Workers import only this.

Both require S < L and that [S]B - [h]A encodes to the very bytes of R. libsodium also refuses a small-order R and a
small-order or non-canonical key, so it accepts nothing that OpenSSL rejects, but what it rejects may yet be valid.
"""

from collections.abc import Sequence

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

Signed = tuple[bytes, bytes]
"""A signature followed by its text, and the 32 bytes of the public key."""


def doubted(batch: Sequence[Signed], threads: int = 1) -> list[int]:
    """The places in `batch` of the signatures that libsodium does not accept."""
    if threads == 1:
        return _doubted(batch, range(len(batch)))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(lambda first: _doubted(batch, range(first, len(batch), threads)), range(threads))
        return sorted(place for share in shares for place in share)


def _doubted(batch: Sequence[Signed], places: range) -> list[int]:
    found = []
    for place in places:
        try:
            crypto_sign_open(*batch[place])
        except BadSignatureError:
            found.append(place)
    return found
