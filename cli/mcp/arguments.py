"""A function as a tool: its schema, and its arguments as models and hosts really send them."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model
from pydantic_core import from_json

from handoff_ledger.errors import Refused

_FAULTS_NAMED = 5
# Gemini CLI adds this to every tool's schema for its own scheduler, and then passes it on.
_ADDED_BY_HOSTS = ("wait_for_previous",)
# These take a task's number or an id, and an id may be all digits.
_IDS = ("id", "depends_on", "based_on", "replaces", "fills", "reply_to", "what", "at", "since")
# In these, "null" cannot be meant as text.
_IDS_AND_NAMES = (*_IDS, "to", "by", "type", "action")


class Tool:
    """A terse schema from the function's signature, and a check of the arguments against it.

    The SDK's `MCPServer` ignores unknown arguments, and its schemas spend tokens on titles and nulls.
    """

    def __init__(self, function: Callable[..., str], *, read_only: bool) -> None:
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        self.read_only = read_only
        self.function = function
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            one.name: (one.annotation, ... if one.default is one.empty else one.default) for one in parameters
        }
        self._model = create_model(self.name, __config__=ConfigDict(extra="forbid", strict=True), **fields)

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema()
        del schema["title"]
        return {**schema, "properties": {name: _terse(field) for name, field in schema["properties"].items()}}

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the function's arguments. A null counts as left out, and so does an optional one that is blank."""
        known = self.schema["properties"]
        given: dict[str, Any] = {}
        for name, value in arguments.items():
            if name in known:
                is_empty = _is_blank(value) or (value == "null" and name in _IDS_AND_NAMES)
                is_left_out = is_empty and name not in self.schema.get("required", ())
                meant = None if is_left_out else _as_meant(value, known[name], name)
                given |= {} if meant is None else {name: meant}
            elif name not in _ADDED_BY_HOSTS:
                given[name] = value
        try:
            return dict(self._model.model_validate(given))
        except ValidationError as error:
            faults = [_fault(one["type"], str(one["loc"][0])[:40], one["msg"]) for one in error.errors()]
            remedy = f"call {self.name} with: {', '.join(known) or 'no arguments'}"
            if "run" in given:
                remedy += ". This server runs no command: run it yourself, and quote its output"
            raise Refused(" ".join(faults[:_FAULTS_NAMED]), remedy) from None


def _as_meant(value: Any, schema: dict[str, Any], name: str) -> Any:
    """Undo a host's quoting, where the schema asks for something other than text. Anything else is left as it is."""
    kind = schema["type"]
    if kind == "string":
        value = _whole(value) if name in _IDS else value
        return str(value) if (name in _IDS or name == "words") and type(value) in (int, float) else value
    if isinstance(value, str):
        with suppress(ValueError):
            parsed = from_json(value.lower() if kind == "boolean" else value)
            # A lone item, such as the id 12e45678, stays as it was written.
            value = parsed if kind != "array" or parsed is None or isinstance(parsed, list) else value
    if kind != "array" or value is None:
        return _whole(value)
    items = value if isinstance(value, list) else [value]
    return [_as_meant(item, schema["items"], name) for item in items if not _is_blank(item)]


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    plain = field.get("anyOf", [field])[0]
    return {key: value for key, value in plain.items() if key not in ("title", "default")}


def _fault(kind: str, name: str, problem: str) -> str:
    if kind == "extra_forbidden":
        return f'There is no argument "{name}".'
    return f"{name} is missing." if kind == "missing" else f"{name}: {problem}."
