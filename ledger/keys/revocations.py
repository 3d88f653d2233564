"""Decides which revocations stand and what they void, from what each event had seen and never from its time or clock.

docs/reference/format.md states the rules, which are frozen.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ledger.format.notes import VerifierKey

OPERATOR_KEY = "operator-key"
REVOCATION = "revocation"


class KeyChange(NamedTuple):
    """A valid `operator-key` or `revocation` event."""

    id: str
    type: str
    key: VerifierKey
    signer: str
    past: frozenset[str]
    """The key changes that it had seen."""
    on_first_machine: bool


class KeyHistory:
    def __init__(self, founders: Iterable[VerifierKey] = ()) -> None:
        self.founders = list(founders)
        self.changes: dict[str, KeyChange] = {}
        """In replay order."""
        self._standing: dict[frozenset[str], list[KeyChange]] = {}

    def listed(self, past: Collection[str]) -> list[VerifierKey]:
        """Return every key that has been listed as the operator's, even if it was revoked later."""
        return [*self.founders, *(change.key for change in self._among(past, OPERATOR_KEY))]

    def standing(self, among: frozenset[str]) -> list[KeyChange]:
        if among not in self._standing:
            self._standing[among] = self._settle(self._among(among, REVOCATION))
        return self._standing[among]

    def voider_of_listing(self, key: str, past: Collection[str], revocations: list[KeyChange]) -> KeyChange | None:
        """Return a revocation that voids the listing of an operator's key, if every listing of it in `past` is void."""
        if key in map(str, self.founders):
            return None
        listings = [change for change in self._among(past, OPERATOR_KEY) if str(change.key) == key]
        voiders = [self._voider(listing, revocations) for listing in listings]
        return voiders[0] if voiders and all(voiders) else None

    def _settle(self, undecided: list[KeyChange]) -> list[KeyChange]:
        standing: list[KeyChange] = []
        while undecided := [one for one in undecided if one not in standing and not self._voider(one, standing)]:
            undisputed = [one for one in undecided if not self._voider(one, standing + undecided)]
            # Where keys revoke each other, a thief can choose a clock or an id, but not the first machine's key.
            standing += undisputed or [one for one in undecided if one.on_first_machine] or undecided
        return sorted(standing, key=lambda one: one.id)

    def _voider(self, change: KeyChange, revocations: list[KeyChange]) -> KeyChange | None:
        for revocation in revocations:
            if revocation is not change and str(revocation.key) == change.signer and change.id not in revocation.past:
                return revocation
        return self.voider_of_listing(change.signer, change.past, revocations)

    def _among(self, ids: Collection[str], change_type: str) -> list[KeyChange]:
        return [change for change in self.changes.values() if change.type == change_type and change.id in ids]
