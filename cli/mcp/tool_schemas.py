"""A function as a tool: a terse schema from its signature, and a check of the arguments against it.

The SDK's `MCPServer` does this too, but it ignores unknown arguments, and its schemas spend tokens on titles and nulls.
"""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from handoff_ledger import Workspace
from handoff_ledger.errors import Refused

_FAULTS_NAMED = 5


class Tool:
    def __init__(self, function: Callable[..., str], *, read_only: bool) -> None:
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        self.read_only = read_only
        self._function = function
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            one.name: (one.annotation, ... if one.default is one.empty else one.default) for one in parameters
        }
        self._model = create_model(self.name, __config__=ConfigDict(extra="forbid", strict=True), **fields)

    @property
    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema()
        del schema["title"]
        return {**schema, "properties": {name: _terse(field) for name, field in schema["properties"].items()}}

    def check(self, arguments: dict[str, Any]) -> Callable[[Workspace], str]:
        """Validate the arguments, and return the call. A null counts as left out, since some models send those."""
        known = self._model.model_fields
        given = {name: value for name, value in arguments.items() if value is not None or name not in known}
        try:
            checked = dict(self._model.model_validate(given))
        except ValidationError as error:
            faults = [_fault(one["type"], str(one["loc"][0])[:40], one["msg"]) for one in error.errors()]
            remedy = f"call {self.name} with: {', '.join(known) or 'no arguments'}"
            if "run" in given:
                remedy += ". This server runs no command: run it yourself, and quote its output"
            raise Refused(" ".join(faults[:_FAULTS_NAMED]), remedy) from None
        return lambda work: self._function(work, **checked)


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    plain = field.get("anyOf", [field])[0]
    return {key: value for key, value in plain.items() if key not in ("title", "default")}


def _fault(kind: str, name: str, problem: str) -> str:
    if kind == "extra_forbidden":
        return f'There is no argument "{name}".'
    return f"{name} is missing." if kind == "missing" else f"{name}: {problem}."
