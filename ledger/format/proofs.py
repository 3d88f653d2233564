"""Proofs that one event is in a chain, as C2SP tlog-proofs (c2sp.org/tlog-proof).

docs/reference/format.md has the layout. Checking one needs no ledger and does no I/O.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ledger.errors import Malformed
from ledger.format import canonical
from ledger.format.checkpoints import Checkpoint, parse_checkpoint
from ledger.format.events import MACHINE, OPERATOR, Event, parse_event
from ledger.format.merkle import check_inclusion
from ledger.format.notes import VerifierKey, from_base64, parse_note, to_base64

MAX_PROOF_BYTES = 4 << 20
"""Room for the largest body, with every byte escaped and then in base64, and for a cosigned checkpoint."""

_FIRST_LINE = "c2sp.org/tlog-proof@v1"
_LAYOUT = (
    re.escape(_FIRST_LINE).encode() + rb"\nextra ([!-~]+)\nindex (0|[1-9][0-9]{0,15})\n((?:[!-~]{44}\n){0,64})\n(.*)"
)


class Proven(NamedTuple):
    event: Event
    checkpoint: Checkpoint
    machine: VerifierKey
    signer: VerifierKey
    vouchers: list[VerifierKey]
    """The keys whose signatures lead to the event. Trusting any one of them is enough."""


def write_proof(event: Event, key_events: Sequence[Event], path: Sequence[bytes], checkpoint: Checkpoint) -> bytes:
    extra = {
        "body": (event.body or b"").decode(),
        "event": event.note.decode(),
        "keys": [key_event.note.decode() for key_event in key_events],
        "salt": (event.salt or b"").hex(),
    }
    lines = [_FIRST_LINE, f"extra {to_base64(canonical.encode(extra))}", f"index {event.seq}", *map(to_base64, path)]
    return "\n".join([*lines, "", ""]).encode() + checkpoint.note


def check_proof(proof: bytes) -> Proven:
    """Check a proof, and return what it proves. Raises Malformed if any part is invalid or not needed."""
    if len(proof) > MAX_PROOF_BYTES:
        raise Malformed(f"It is over {MAX_PROOF_BYTES >> 20} MiB, which is the limit for a proof.")
    if not (parts := re.fullmatch(_LAYOUT, proof, re.DOTALL)):
        raise Malformed(f"It is not laid out as a {_FIRST_LINE} file, or its line endings were changed.")
    event, key_events = _read_extra(from_base64(parts[1].decode()))
    checkpoint = parse_checkpoint(parts[4])
    if (checkpoint.ledger, checkpoint.chain, int(parts[2])) != (_ledger_of(event), event.chain, event.seq):
        raise Malformed("The event has another place than the checkpoint and the index give it.")
    path = [from_base64(line) for line in parts[3].decode().split()]
    if not check_inclusion(bytes.fromhex(event.id), event.seq, checkpoint.size, path, checkpoint.root):
        raise Malformed("The event is not among those that the checkpoint was signed for.")
    if any(_ledger_of(key_event) != checkpoint.ledger for key_event in key_events):
        raise Malformed("A key event belongs to another ledger.")
    if [key_event.id for key_event in needed_key_events(event, key_events)] != [one.id for one in key_events]:
        raise Malformed("The key events are not exactly those that the event needs.")

    signers = {one.id: _signer(one, [*key_events, one]) for one in (*key_events, event)}
    opening = _opening(event, [*key_events, event])
    machine = _key(opening.refs.get("machine"))
    if machine.name != MACHINE or not checkpoint.signed_by(machine):
        raise Malformed("The checkpoint was not signed by the chain's machine.")
    return Proven(event, checkpoint, machine, signers[event.id], [machine, signers[event.id], signers[opening.id]])


def needed_key_events(event: Event, offered: Sequence[Event]) -> list[Event]:
    """Pick, in replay order, the chain's first event and the key events that authorise it and `event`."""
    needed: dict[str, Event] = {}
    waiting = [event, _opening(event, [*offered, event])]
    while waiting:
        if (one := waiting.pop()).id not in needed:
            needed[one.id] = one
            waiting.append(_grant(one, [*offered, one])[0])
    del needed[event.id]
    return sorted(needed.values(), key=lambda one: (one.clock, one.id))


def _read_extra(data: bytes) -> tuple[Event, list[Event]]:
    match canonical.decode(data):
        case {"body": str(body), "event": str(note), "keys": list(keys), "salt": str(salt), **rest} if (
            not rest and re.fullmatch("[0-9a-f]{32}", salt) and len(keys) <= 256 and all(type(k) is str for k in keys)
        ):
            event, _ = parse_event(note.encode(), body.encode(), bytes.fromhex(salt))
            if not event.body_matches() or not isinstance(canonical.decode(body.encode()), dict):
                raise Malformed("The statement is not the one that was signed.")
            return event, [parse_event(key.encode())[0] for key in keys]
    raise Malformed("Its extra line holds no event.")


def _ledger_of(event: Event) -> str:
    return str(event.header["ledger"] or event.id)


def _opening(event: Event, offered: Sequence[Event]) -> Event:
    for one in offered:
        expected = ("init", OPERATOR) if one.header["ledger"] is None else ("chain", MACHINE)
        if (one.chain, one.seq) == (event.chain, 0) and (one.type, one.actor) == expected:
            return one
    raise Malformed("The chain's first event is missing.")


def _grant(event: Event, offered: Sequence[Event]) -> tuple[Event, VerifierKey]:
    """Find the earliest of `offered` that grants `event`'s signing key to its actor. Returns it and the key."""
    key_id = parse_note(event.note).key_id
    for one in offered:
        for key in map(_key, _keys_granted(one, event)):
            if (key.name, key.key_id) == (event.actor, key_id):
                return one, key
    raise Malformed(f"Nothing shows that the key which signed event {event.id[:8]} is {event.actor}'s.")


def _keys_granted(by: Event, to: Event) -> list[object]:
    kind = (by.type, by.actor, by.header["v"])
    if to.actor == MACHINE:
        return [by.refs.get("machine")] if (by.chain, by.seq) == (to.chain, 0) else []
    if to.actor != OPERATOR:
        is_enrolment = kind == ("enrol", MACHINE, 1) and by.chain == to.chain and by.seq < to.seq
        return [by.refs.get("key")] if is_enrolment else []
    if by.header["ledger"] is None:
        listed = by.refs.get("operators")
        return listed if isinstance(listed, list) else []
    counts = kind == ("operator-key", OPERATOR, 1) and by.refs.keys() == {"key"} and not by.has_unknown_keys
    return [by.refs["key"]] if counts and by.clock < to.clock else []


def _signer(event: Event, offered: Sequence[Event]) -> VerifierKey:
    _, key = _grant(event, offered)
    if not key.signed(parse_note(event.note)):
        raise Malformed(f"The signature of event {event.id[:8]} is not {event.actor}'s.")
    return key


def _key(text: object) -> VerifierKey:
    return VerifierKey.parse(text if isinstance(text, str) else "")
