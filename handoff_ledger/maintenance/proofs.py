"""What a proof shows to someone who has no ledger."""

from dataclasses import asdict, dataclass

import orjson

from handoff_ledger.results import Json
from ledger.errors import Malformed, Refused
from ledger.format import proofs
from ledger.format.notes import VerifierKey
from projections.text import one_line, plural, visible


@dataclass
class Statement:
    """An event whose proof holds. Unless `trusted`, it holds only for whoever knows `key` to be genuine."""

    id: str
    type: str
    actor: str
    time: str
    body: Json
    refs: Json
    ledger: str
    chain: str
    seq: int
    size: int
    signer_key: str
    key: str
    """The key that the proof rests on."""
    trusted: bool

    def as_json(self) -> Json:
        return asdict(self)

    @property
    def text(self) -> str:
        verb = "imported" if "imported" in self.refs else "signed"
        whose = f"{self.actor} {verb} this {self.type}, dated {self.time} by the signer's clock."
        lines = [f"Proven: {whose}" if self.trusted else f"Proven, if you trust the key below: {whose}", ""]
        # Every line of the signer's is behind a bar, so that none can pass for one of ours.
        for name, value in [*self.body.items(), *((f"refs.{name}", value) for name, value in self.refs.items())]:
            first, *rest = visible(value if isinstance(value, str) else orjson.dumps(value).decode()).split("\n")
            lines += [f"  | {one_line(name)}: {first}", *(f"  |   {line}" for line in rest)]
        lines += [
            "",
            f"event     {self.id}",
            f"ledger    {self.ledger}",
            f"place     {self.seq + 1} of {plural(self.size, 'event')} on chain {self.chain[:8]}",
            f"rests on  {self.key}",
            "",
        ]
        if not self.trusted:
            lines.append("Anyone can make a key. Get this one from the ledger's operator, and pass it as --key.")
        return "\n".join([*lines, "A proof does not show a later retraction, or that a key was revoked."])


def check_proof(proof: str | bytes, key: str | None = None) -> Statement:
    """Check a proof from `Workspace.prove`. Raises Malformed if it was altered, and Refused if `key` is not behind it.

    `key` is a verifier key that you trust: the machine's, the signer's, or on the first chain the founding operator's.
    """
    try:
        trusted = None if key is None else str(VerifierKey.parse(key.strip()))
    except Malformed as error:
        raise Refused(f"That is not a verifier key. {error.message}", "ask the operator for it again") from error
    try:
        proven = proofs.check_proof(proof.encode(errors="replace") if isinstance(proof, str) else proof)
    except Malformed as error:
        raise Malformed(
            f"Not proven. {error.message}", "ask for the file again, as `handoff prove` wrote it"
        ) from error
    if trusted and trusted not in map(str, proven.vouchers):
        raise Refused(
            f"Not proven. The proof does not rest on the key that you trust, but on {proven.machine}",
            "ask the ledger's operator whether that machine is theirs",
        )
    event, checkpoint = proven.event, proven.checkpoint
    return Statement(
        event.id,
        event.type,
        event.actor,
        event.time,
        orjson.loads(event.body or b""),
        event.refs,
        checkpoint.ledger,
        event.chain,
        event.seq,
        checkpoint.size,
        str(proven.signer),
        trusted or str(proven.machine),
        trusted is not None,
    )
