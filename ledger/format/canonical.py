"""Canonical JSON: the subset of RFC 8785 on which orjson agrees with the RFC.

ASCII keys, no floats, integers within 53 bits, at most 32 deep. Outside that subset the two differ in key order or in
how they write numbers, so such a value is refused rather than signed.
"""

from typing import Any

import orjson

from ledger.errors import Malformed

MAX_DEPTH = 32
_SCALARS = frozenset({str, int, bool, type(None)})
_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER


def encode(value: object) -> bytes:
    _require_subset((value,), 0)
    try:
        return orjson.dumps(value, option=_OPTIONS)
    except orjson.JSONEncodeError as error:
        raise Malformed(f"The value has no canonical JSON form: {error}.") from error


def decode(data: bytes) -> Any:
    """Parse JSON that must equal its own re-encoding, which also rules out duplicate keys."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise Malformed(f"It is not JSON: {error}.") from error
    if encode(value) != data:
        raise Malformed("The JSON is not in canonical form.")
    return value


def _require_subset(values: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Malformed(f"The JSON is nested more than {MAX_DEPTH} deep.")
    for value in values:
        if (kind := type(value)) in _SCALARS:
            continue
        if kind is dict:
            for key in value:
                if type(key) is not str or not key.isascii():
                    raise Malformed("Canonical JSON has ASCII keys only.")
            _require_subset(value.values(), depth + 1)
        elif kind is list:
            _require_subset(value, depth + 1)
        else:
            raise Malformed(f"Canonical JSON holds no {kind.__name__}.")
