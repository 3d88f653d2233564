"""A credential is a private key that the operator has issued. With it a new machine vouches for its own chain."""

import os

from ledger.errors import Malformed, Refused
from ledger.format.notes import Note, Signer, VerifierKey, from_base64, parse_note, to_base64

CREDENTIAL = "credential"
VARIABLE = "HANDOFF_CREDENTIAL"


def offered_credential() -> Signer | None:
    secret = os.environ.get(VARIABLE, "").strip()
    if not secret:
        return None
    try:
        credential = Signer.parse(secret)
    except Malformed:
        credential = None
    if credential is None or credential.verifier.name != CREDENTIAL:
        raise Refused(f"{VARIABLE} does not hold a credential.", "set it to the whole line from: handoff key issue")
    return credential


def vouch(credential: Signer, ledger: str, chain: str, machine: str) -> dict[str, str]:
    """Return the refs that show, in a chain's first event, that its machine holds the credential."""
    signature = parse_note(credential.sign(_statement(ledger, chain, machine))).signature
    return {CREDENTIAL: str(credential.verifier), "voucher": to_base64(signature)}


def vouches(credential: VerifierKey, voucher: object, ledger: str, chain: str, machine: str) -> bool:
    try:
        signature = from_base64(voucher if isinstance(voucher, str) else "")
    except Malformed:
        return False
    return credential.signed(Note(_statement(ledger, chain, machine), CREDENTIAL, credential.key_id, signature))


def _statement(ledger: str, chain: str, machine: str) -> bytes:
    return f"handoff-ledger/voucher/v1\n{ledger}\n{chain}\n{machine}\n".encode()
