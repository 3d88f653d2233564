"""Agents' names and sessions' ids, as they may stand in a signed header."""

import re
from hashlib import sha256

from ledger.errors import Refused
from ledger.format.events import MACHINE, NAME_PATTERN, SESSION_PATTERN


def fold_name(name: str, *, also: str = "") -> str:
    """Check a name and return it in lower case. `also` is a reserved word that is allowed here."""
    folded = name.strip().casefold()
    if not re.fullmatch(NAME_PATTERN, folded):
        remedy = "use up to 40 letters, digits, dots, dashes or underscores, as in: claude"
        raise Refused(f'"{name[:60]}" cannot be a name.', remedy)
    if folded in (MACHINE, "anyone") and folded != also:
        raise Refused(f'The name "{folded}" is reserved.', "choose another")
    return folded


def session_id(given: str) -> str:
    """Return a session's id for the signed header. An id with unusual characters is replaced by its hash."""
    given = given.strip()
    if not given:
        raise Refused("The session's id is empty.", "leave --session out, or give it an id")
    return given if re.fullmatch(SESSION_PATTERN, given) else sha256(given.encode(errors="replace")).hexdigest()[:16]
