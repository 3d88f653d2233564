"""Signature checks in chunks on every core.

They run in other processes, because a thread needs the GIL between two checks and the busy reader holds it for 5 ms at
a time. libsodium passes most of them, and `VerifierKey.signed` has the last word on the rest.
"""

from collections import deque
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

from ledger import workers
from ledger.format.notes import Note, VerifierKey

if TYPE_CHECKING:
    from ledger.verify.sodium import Signed

CHUNK = 1000
_WORTH_SODIUM = 100
"""With fewer checks, importing it takes longer than it saves."""
_MOST_PROCESSES = 3
"""Each takes some 12 MB. Further cores get threads inside them, where nothing else wants the GIL."""


class Check(NamedTuple):
    number: int
    key: VerifierKey
    note: Note


class SignaturePool:
    """`submit` and `finish` return the checks that have been found to fail since the last call."""

    def __init__(self) -> None:
        self._processes = min(workers.cores(), _MOST_PROCESSES)
        self._threads = ceil(workers.cores() / self._processes)
        self._chunk: list[Check] = []
        self._workers: list[workers.Worker[list[int]]] = []
        self._running: deque[tuple[workers.Worker[list[int]], list[Check]]] = deque()

    def submit(self, check: Check) -> list[Check]:
        self._chunk.append(check)
        if len(self._chunk) < CHUNK:
            return []
        from ledger.verify.sodium import doubted

        chunk, self._chunk = self._chunk, []
        job = partial(doubted, _for_sodium(chunk), self._threads)
        if len(self._workers) < self._processes:
            self._workers.append(workers.Worker())
            worker, failed = self._workers[-1], []
        else:
            # Waiting for the oldest chunk keeps the reader from running ahead and filling memory.
            worker, oldest = self._running.popleft()
            failed = _failures(oldest, worker.result())
        worker.start(job)
        self._running.append((worker, chunk))
        return failed

    def finish(self) -> list[Check]:
        failed = _failures(self._chunk, None)
        for worker, chunk in self._running:
            failed += _failures(chunk, worker.result())
        self.close()
        return failed

    def close(self) -> None:
        """End the processes, and forget any checks that are still due."""
        for worker in self._workers:
            worker.close()
        self._chunk, self._workers, self._running = [], [], deque()


def _for_sodium(checks: list[Check]) -> "list[Signed]":
    """A note whose signature line names another key is given as nothing, which is doubted."""
    return [
        (signature + text if signer == key.name and key_id == key.key_id else b"", key.public)
        for _, key, (text, signer, key_id, signature) in checks
    ]


def _failures(checks: list[Check], places: list[int] | None) -> list[Check]:
    """`places` are those that a worker doubted, or None if no worker answered."""
    if places is None and len(checks) >= _WORTH_SODIUM:
        from ledger.verify.sodium import doubted

        places = doubted(_for_sodium(checks))
    suspects = checks if places is None else [checks[place] for place in places]
    return [check for check in suspects if not check.key.signed(check.note)]
