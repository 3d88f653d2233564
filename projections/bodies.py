"""Reads an event's body for display. An erased or misshapen body gives placeholders, never an error."""

from typing import Any

import orjson

from ledger.format.events import Event

ERASED = "(erased)"


class Body:
    __slots__ = ("erased", "fields")

    def __init__(self, fields: object, *, erased: bool = False) -> None:
        self.fields: dict[str, Any] = fields if isinstance(fields, dict) else {}
        self.erased = erased

    @classmethod
    def of(cls, event: Event) -> "Body":
        if event.body is None:
            return cls(None, erased=True)
        try:
            return cls(orjson.loads(event.body))
        except ValueError:
            return cls(None)

    def text(self, name: str = "text") -> str:
        """Return a required text field, or a placeholder if the body was erased."""
        return ERASED if self.erased else self.optional(name)

    def optional(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        value = self.fields.get(name)
        return value if type(value) is int else None

    def texts(self, name: str) -> list[str]:
        value = self.fields.get(name)
        return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []

    def numbers(self, name: str) -> list[int]:
        value = self.fields.get(name)
        return [item for item in value if type(item) is int] if isinstance(value, list) else []

    def part(self, name: str) -> "Body":
        return Body(self.fields.get(name))

    def parts(self, name: str) -> list["Body"]:
        value = self.fields.get(name)
        return [Body(item) for item in value] if isinstance(value, list) else []
