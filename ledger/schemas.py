"""Checks event headers, settings, local records and remotes' files against pydantic's core schemas.

A core schema is a plain dict, so defining one imports nothing. pydantic-core is loaded at the first check, which `show`
never reaches. Pydantic's model classes would take several times as long to import.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ledger.disk import MAX_LOCAL_BYTES, read_or_skip

if TYPE_CHECKING:
    from pydantic_core import CoreSchema, SchemaValidator, ValidationError

TEXT: "CoreSchema" = {"type": "str", "strict": True}
NUMBER: "CoreSchema" = {"type": "int", "strict": True}
FLAG: "CoreSchema" = {"type": "bool", "strict": True}
TEXTS: "CoreSchema" = {"type": "list", "items_schema": TEXT}
OPTIONAL_TEXT: "CoreSchema" = {"type": "nullable", "schema": TEXT}


def matching(pattern: str) -> "CoreSchema":
    return {"type": "str", "strict": True, "pattern": f"^(?:{pattern})$"}


def mapping(keys: "CoreSchema", values: "CoreSchema") -> "CoreSchema":
    return {"type": "dict", "keys_schema": keys, "values_schema": values}


def record(*, required: bool = True, **fields: "CoreSchema") -> "CoreSchema":
    """An object with these fields. Others are ignored, since a later release may have added them."""
    declared: Any = {name: {"type": "typed-dict-field", "schema": schema} for name, schema in fields.items()}
    return {"type": "typed-dict", "fields": declared, "total": required}


class Schema:
    def __init__(self, schema: "CoreSchema") -> None:
        self._schema = schema

    def parse(self, data: bytes) -> Any:
        """The value of a JSON text, or None if it is not JSON or does not fit."""
        try:
            return self._validator.validate_json(data)
        except ValueError:
            return None

    def read(self, file: Path) -> Any:
        """The value of a JSON file, or None if it is missing, unreadable, oversize or damaged."""
        try:
            return self.parse(read_or_skip(file, MAX_LOCAL_BYTES))
        except OSError:
            return None

    def faults(self, value: object) -> list[tuple[int | str, ...]]:
        """The keys that lead to each part of `value` that does not fit."""
        try:
            self._validator.validate_python(value)
        except ValueError as error:
            return [fault["loc"] for fault in cast("ValidationError", error).errors()]
        return []

    @cached_property
    def _validator(self) -> "SchemaValidator":
        from pydantic_core import SchemaValidator

        return SchemaValidator(self._schema)
