"""A signer that turns to libsodium once the process has signed enough to pay for its import. The bytes are the same."""

from collections.abc import Callable
from functools import cached_property
from itertools import count

from ledger.format.notes import Signer

_WORTH_THE_IMPORT = 700
_signatures = count()


class QuickSigner(Signer):
    def _signature(self, text: bytes) -> bytes:
        if next(_signatures) < _WORTH_THE_IMPORT:
            return super()._signature(text)
        sign, secret = self._sodium
        return sign(text, secret)[:64]

    @cached_property
    def _sodium(self) -> tuple[Callable[[bytes, bytes], bytes], bytes]:
        from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

        return crypto_sign, crypto_sign_seed_keypair(self.private.private_bytes_raw())[1]
