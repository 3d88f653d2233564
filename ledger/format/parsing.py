"""Parsing stored JSON as orjson does, without importing it for a short read, which that import would outlast."""

import json
import sys
from typing import Any, NoReturn

_MOST_DIGITS = 18
_MOST_BRACKETS = 500


def loads(data: bytes | str) -> Any:
    """Raises ValueError. The standard parser answers only where the two are known to agree."""
    if "orjson" not in sys.modules:
        try:
            return _standard_loads(data)
        except (ValueError, RecursionError):
            pass
    import orjson

    return orjson.loads(data)


def _standard_loads(data: bytes | str) -> Any:
    """They differ on half a surrogate pair, deep nesting, NaN, floats out of range and integers beyond 64 bits."""
    text = data.decode() if isinstance(data, bytes) else data
    if not isinstance(text, str) or "\\ud" in text or "\\uD" in text:
        _decline()
    if len(text) > _MOST_BRACKETS and text.count("[") + text.count("{") > _MOST_BRACKETS:
        _decline()
    value, end = _DECODER.raw_decode(text)
    return value if end == len(text) else _decline()


def _decline(_: str = "") -> NoReturn:
    raise ValueError


def _short_integer(digits: str) -> int:
    return int(digits) if len(digits) <= _MOST_DIGITS and digits != "-0" else _decline()


_DECODER = json.JSONDecoder(parse_float=_decline, parse_constant=_decline, parse_int=_short_integer)
