"""Recognising the usual event at a glance. This only ever says yes: whatever it passes over is read the long way.

The usual note has no attachments, no unknown key and nothing under `seen`. It is matched as Latin-1 text, in which each
character is one byte. The fields that are matched only by their length must be compared with values known to be valid.
"""

import re
from binascii import a2b_base64
from datetime import datetime

from ledger.errors import Malformed
from ledger.format import canonical
from ledger.format.events import (
    FORMAT_LINE,
    ID_PATTERN,
    NAME_PATTERN,
    SESSION_PATTERN,
    TIME_PATTERN,
    Event,
    parse_event,
    read_event,
)
from ledger.format.notes import Note

_POSITIVE = "[1-9][0-9]{0,14}"
_DASH = "—".encode().decode("latin-1")
_NOTE = re.compile(
    re.escape(FORMAT_LINE.decode()) + rf'\{{"actor":"({NAME_PATTERN})","body":"(.{{64}})","chain":"(.{{32}})",'
    rf'"clock":({_POSITIVE}),"ledger":"(.{{64}})",(?:"once":"({ID_PATTERN})",)?"prev":"(.{{64}})",'
    rf'"refs":(\{{.*?\}}),"seen":\[\],"seq":({_POSITIVE}),"session":(?:null|"({SESSION_PATTERN})"),'
    rf'"time":"({TIME_PATTERN})","type":"({NAME_PATTERN})","v":({_POSITIVE})\}}\n'
    # The last digit of base64 has two bits to spare, which must be zero.
    rf"\n{_DASH} \1 ([A-Za-z0-9+/]{{90}}[AEIMQUYcgkosw048]=)\n",
    re.DOTALL,
)
_HEX = re.compile("[0-9a-f]*")
_ONE_PLAIN_TEXT = re.compile(rb'\{(?:"[a-z_]+":"[ !#-\[\]-~]*")?\}')


def usual_fields(note: bytes) -> tuple[str, ...] | None:
    """Its actor, body, chain, clock, ledger, once, prev, refs, seq, session, time, type, v and signature, as text."""
    if (match := _NOTE.fullmatch(note.decode("latin-1"))) is None:
        return None
    refs, time = match.group(8, 11)
    try:
        datetime.fromisoformat(time)
    except ValueError:
        return None
    return match.groups() if refs == "{}" or _are_canonical_refs(refs.encode("latin-1")) else None


def usual_parts(note: bytes, actor: str, signature: str) -> Note:
    signed = a2b_base64(signature)
    return Note(note[: note.rindex(b"\n", 0, -1)], actor, signed[:4], signed[4:])


def parse_quickly(note: bytes, body: bytes | None = None, salt: bytes | None = None) -> tuple[Event, Note]:
    """As `parse_event`, in half the time for the usual note."""
    if fields := usual_fields(note):
        actor, commitment, chain, _, ledger, _, prev, *_, signature = fields
        if _HEX.fullmatch(commitment + chain + ledger + prev):
            return read_event(note, body, salt), usual_parts(note, actor, signature)
    return parse_event(note, body, salt)


def is_canonical_object(body: bytes) -> bool:
    try:
        return _ONE_PLAIN_TEXT.fullmatch(body) is not None or isinstance(canonical.decode(body), dict)
    except Malformed:
        return False


def _are_canonical_refs(refs: bytes) -> bool:
    try:
        # In a list, they are as deep as in a header.
        return _ONE_PLAIN_TEXT.fullmatch(refs) is not None or len(canonical.decode(b"[%b]" % refs)) == 1
    except Malformed:
        return False
