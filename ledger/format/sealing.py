"""Making the writer's header into a signed event, without checking again what an earlier header had too."""

import os
from collections.abc import Sequence
from typing import Any

from ledger.errors import Refused
from ledger.format import canonical
from ledger.format.events import (
    FORMAT_LINE,
    MAX_ATTACHMENT_BYTES,
    MAX_BODY_BYTES,
    SALT_BYTES,
    Attachment,
    Event,
    commit,
    sign_event,
)
from ledger.format.notes import Signer

_MOST_KINDS = 1000
_valid_kinds: set[tuple[object, ...]] = set()


def encode_body(body: dict[str, Any]) -> bytes:
    encoded = canonical.encode(body)
    if len(encoded) > MAX_BODY_BYTES:
        raise Refused("An event holds at most 1 MiB of text.", "keep the text in a file, and name the file")
    return encoded


def salted(contents: Sequence[bytes]) -> list[Attachment]:
    if any(len(content) > MAX_ATTACHMENT_BYTES for content in contents):
        raise Refused("An attached file may be at most 16 MiB.", "split the file")
    pairs = [(os.urandom(SALT_BYTES), content) for content in contents]
    return [Attachment(commit(salt, content), salt, content) for salt, content in pairs]


def seal(signer: Signer, header: dict[str, Any], body: bytes) -> Event:
    """As `sign_event`, with a new salt. The caller vouches for `prev`, `seq`, `clock` and `time`, which it computed."""
    salt, refs = os.urandom(SALT_BYTES), header["refs"]
    kind = header["actor"], header["chain"], header["ledger"], header["session"], header["type"], header["v"]
    is_plain = type(refs) is dict and not (header["seen"] or "once" in header or "attachments" in header)
    if is_plain and kind in _valid_kinds:
        header["body"] = commit(salt, body)
        return Event(signer.sign(FORMAT_LINE + canonical.encode_around(header, refs) + b"\n"), header, body, salt)
    event = sign_event(signer, header, body, salt)
    if len(_valid_kinds) >= _MOST_KINDS:
        _valid_kinds.clear()
    _valid_kinds.add(kind)
    return event
