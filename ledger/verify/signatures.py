"""Checks signatures on every core, while the caller goes on reading events.

Threads are enough, because `cryptography` releases the GIL during each check. Its versions from before mid-2026 do not,
and with those the checks share one core.
"""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from ledger import workers
from ledger.format.notes import Note, VerifierKey

BATCH = 500


class SignatureCheck(NamedTuple):
    number: int
    key: VerifierKey
    note: Note


class SignaturePool:
    """`submit` and `finish` return the checks that have been found to fail since the last call."""

    def __init__(self) -> None:
        self._cores = workers.cores()
        self._threads = ThreadPoolExecutor(self._cores)
        self._batch: list[SignatureCheck] = []
        self._running: deque[Future[list[SignatureCheck]]] = deque()

    def submit(self, check: SignatureCheck) -> list[SignatureCheck]:
        self._batch.append(check)
        if len(self._batch) < BATCH:
            return []
        self._start_batch()
        # Waiting for the oldest batch keeps the caller from running ahead and filling memory.
        return self._running.popleft().result() if len(self._running) > 2 * self._cores else []

    def finish(self) -> list[SignatureCheck]:
        self._start_batch()
        running, self._running = self._running, deque()
        return [check for batch in running for check in batch.result()]

    def close(self) -> None:
        """End the threads, and drop the batches that have not started."""
        self._threads.shutdown(cancel_futures=True)

    def _start_batch(self) -> None:
        self._running.append(self._threads.submit(_failures, self._batch))
        self._batch = []


def _failures(checks: list[SignatureCheck]) -> list[SignatureCheck]:
    return [check for check in checks if not check.key.signed(check.note)]
