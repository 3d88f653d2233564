"""An event: a signed note whose text is a format line and a canonical JSON header, which commits to a body.

docs/reference/format.md is the full description.
"""

import os
import re
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from ledger.errors import Malformed, Refused
from ledger.format import canonical
from ledger.format.notes import Note, Signer, parse_note
from ledger.schemas import NUMBER, Schema, matching, record

FORMAT_LINE = b"handoff-ledger/event/v1\n"
SALT_BYTES = 16
MAX_NOTE_BYTES = 8 << 20
MAX_BODY_BYTES = 1 << 20
MAX_ATTACHMENT_BYTES = 16 << 20

OPERATOR = "operator"
MACHINE = "machine"
KEY_EVENTS = ("init", "chain", "enrol")

ID_PATTERN = "[0-9a-f]{64}"
NAME_PATTERN = "[a-z0-9][a-z0-9._-]{0,39}"
SESSION_PATTERN = "[A-Za-z0-9][A-Za-z0-9._:-]{0,79}"
TIME_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z"


class Attachment(NamedTuple):
    """Raw bytes that an event commits to. `data` and `salt` are None once erased."""

    commitment: str
    salt: bytes | None
    data: bytes | None


class Event:
    """A signed note and its parsed header. `body` and `salt` are None where the body was erased or was not fetched."""

    __slots__ = (
        "actor",
        "body",
        "chain",
        "clock",
        "header",
        "id",
        "note",
        "prev",
        "refs",
        "salt",
        "seq",
        "session",
        "time",
        "type",
    )

    def __init__(self, note: bytes, header: dict[str, Any], body: bytes | None, salt: bytes | None) -> None:
        self.id = sha256(b"\x00" + note).hexdigest()
        self.note = note
        self.header = header
        self.body = body
        self.salt = salt
        self.actor: str = header["actor"]
        self.chain: str = header["chain"]
        self.clock: int = header["clock"]
        self.prev: str | None = header.get("prev")
        self.refs: dict[str, Any] = header["refs"]
        self.seq: int = header["seq"]
        self.session: str | None = header.get("session")
        self.time: str = header["time"]
        self.type: str = header["type"]

    @property
    def parents(self) -> list[str]:
        seen: list[str] = self.header["seen"]
        return [self.prev, *seen] if self.prev else seen

    @property
    def attachments(self) -> list[str]:
        return list(self.header.get("attachments", ()))

    @property
    def has_unknown_keys(self) -> bool:
        return not _KEYS.issuperset(self.header)

    def body_matches(self) -> bool:
        return matches_commitment(self.header["body"], self.salt, self.body)


def commit(salt: bytes, data: bytes) -> str:
    return sha256(salt + data).hexdigest()


def matches_commitment(commitment: str, salt: bytes | None, data: bytes | None) -> bool:
    # With a salt of any other length, bytes could move between it and the data under one commitment.
    return salt is not None and data is not None and len(salt) == SALT_BYTES and commit(salt, data) == commitment


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def encode_body(body: dict[str, Any]) -> bytes:
    encoded = canonical.encode(body)
    if len(encoded) > MAX_BODY_BYTES:
        raise Refused("An event holds at most 1 MiB of text.", "keep the text in a file, and name the file")
    return encoded


def new_salt() -> bytes:
    return os.urandom(SALT_BYTES)


def new_attachment(data: bytes) -> Attachment:
    if len(data) > MAX_ATTACHMENT_BYTES:
        raise Refused("An attached file may be at most 16 MiB.", "split the file")
    salt = new_salt()
    return Attachment(commit(salt, data), salt, data)


def sign_event(signer: Signer, header: dict[str, Any], body: bytes, salt: bytes) -> Event:
    header = {**header, "body": commit(salt, body)}
    _require_fields(header)
    if len(note := signer.sign(FORMAT_LINE + canonical.encode(header) + b"\n")) > MAX_NOTE_BYTES:
        raise Refused("An event's ids and names may take at most 8 MiB.", "do it in several smaller steps")
    return Event(note, header, body, salt)


def read_event(note: bytes, body: bytes | None, salt: bytes | None) -> Event:
    """Parse a note from our own database, without repeating the checks that it passed when it was stored."""
    try:
        return Event(note, orjson.loads(note[len(FORMAT_LINE) : note.index(b"\n\n")]), body, salt)
    except (ValueError, KeyError, TypeError) as error:
        raise Malformed("It is not an event.") from error


def parse_event(note: bytes, body: bytes | None = None, salt: bytes | None = None) -> tuple[Event, Note]:
    """Parse an untrusted note strictly. The caller checks its signature, links and body."""
    parts = parse_note(note)
    if not parts.text.startswith(FORMAT_LINE):
        raise Malformed("The note is not a Handoff Ledger event.")
    header = canonical.decode(parts.text[len(FORMAT_LINE) : -1])
    _require_fields(header)
    if header["actor"] != parts.signer:
        raise Malformed(f"The header names {header['actor']}, and the signature line someone else.")
    return Event(note, header, body, salt), parts


def is_name(text: str) -> bool:
    return re.fullmatch(NAME_PATTERN, text) is not None


def _require_fields(header: Any) -> None:
    if not isinstance(header, dict):
        raise Malformed("The header is not a JSON object.")
    if faults := _HEADER.faults(header):
        raise Malformed(f"The header's {faults[0][0]} is missing or not valid.")
    if (seen := header["seen"]) and seen != sorted(set(seen)):
        raise Malformed("The header's seen is missing or not valid.")
    try:
        datetime.fromisoformat(header["time"])
    except ValueError:
        raise Malformed("The header's time is missing or not valid.") from None


_ID = matching(ID_PATTERN)
_IDS: Any = {"type": "list", "strict": True, "items_schema": _ID}
_FIELDS: dict[str, Any] = {
    "actor": matching(NAME_PATTERN),
    "attachments": {"type": "default", "schema": _IDS, "default": None},
    "body": _ID,
    "chain": matching("[0-9a-f]{32}"),
    "clock": {**NUMBER, "ge": 1},
    "ledger": {"type": "nullable", "schema": _ID},
    "once": {"type": "default", "schema": _ID, "default": None},
    "prev": {"type": "nullable", "schema": _ID},
    "refs": {"type": "dict", "strict": True},
    "seen": _IDS,
    "seq": {**NUMBER, "ge": 0},
    "session": {"type": "nullable", "schema": matching(SESSION_PATTERN)},
    "time": matching(TIME_PATTERN),
    "type": matching(NAME_PATTERN),
    "v": {**NUMBER, "ge": 1},
}
_KEYS = frozenset(_FIELDS)
_HEADER = Schema(record(**_FIELDS))
