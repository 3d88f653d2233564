"""The vocabulary that models are written in: pydantic's core schemas.

A model is defined once, and gives both the validator and the JSON Schema. Pydantic's model classes would do the same,
but importing them would take longer than the write that they check.
"""

from functools import cached_property
from typing import Any

from pydantic_core import CoreSchema, SchemaValidator, ValidationError
from pydantic_core import core_schema as schema

from ledger.errors import Refused
from ledger.format.events import ID_PATTERN, NAME_PATTERN, SESSION_PATTERN


def matching(pattern: str) -> CoreSchema:
    return schema.str_schema(pattern=f"^(?:{pattern})$", strict=True)


def one_of(*choices: str) -> CoreSchema:
    return schema.literal_schema(list(choices))


def many(item: CoreSchema, least: int = 0) -> CoreSchema:
    return schema.list_schema(item, min_length=least or None, strict=True)


def number(least: int | None = None, most: int | None = None) -> CoreSchema:
    return schema.int_schema(ge=least, le=most, strict=True)


class Optional:
    """A field that may be left out. It is never null."""

    def __init__(self, kind: CoreSchema) -> None:
        self.kind = kind


def fields(**kinds: CoreSchema | Optional) -> CoreSchema:
    declared = {
        name: schema.typed_dict_field(kind.kind, required=False)
        if isinstance(kind, Optional)
        else schema.typed_dict_field(kind)
        for name, kind in kinds.items()
    }
    return schema.typed_dict_schema(declared, extra_behavior="forbid", strict=True)


TEXT = schema.str_schema(min_length=1, strict=True)
FLAG = schema.bool_schema(strict=True)
ID = matching(ID_PATTERN)
NAME = matching(NAME_PATTERN)
SESSION = matching(f"{NAME_PATTERN}/{SESSION_PATTERN}")
KEY = matching(rf"{NAME_PATTERN}\+[0-9a-f]{{8}}\+[A-Za-z0-9+/]{{44}}")
DATE = matching(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?(Z|[+-][0-9]{2}:[0-9]{2})?)?")
SECTION = one_of("protocol", "primer", "roster", "manifold", "genesis", "manifest")

IMPORTED = Optional(
    fields(
        source=ID,
        by=Optional(NAME),
        date=Optional(DATE),
        state=Optional(
            one_of("reported", "partly", "verified", "confirmed", "streaming", "pending-ack", "complete", "abandoned")
        ),
        history=Optional(FLAG),
    )
)
"""What a hand-kept file said of an entry. `source` is the import event; `history` marks one that is no longer live."""

PROOF = Optional(one_of("typed", "file", "run", "failed"))
GIT = {"branch": Optional(TEXT), "commit": Optional(TEXT)}
WORK = Optional(
    fields(
        base=TEXT,
        committed=FLAG,
        files=Optional(many(fields(path=TEXT, lines=many(number(0))))),
        cut=Optional(number(0)),
        checkout=Optional(number(0)),
    )
)
"""Checksums of a few lines that a branch has changed since `base`, by which its work is known once it is merged.

`cut`, when the branch was made, tells it from another of the same name. `checkout` tells detached worktrees apart.
"""

EVIDENCE: dict[str, CoreSchema | Optional] = {
    **GIT,
    "work": WORK,
    "evidence": Optional(TEXT),
    "pins": Optional(many(fields(path=TEXT, first=Optional(number(1)), lines=number(0), sha256=ID, sum=number(0)))),
    "run": Optional(
        fields(
            command=TEXT,
            exit=Optional(number()),
            output=Optional(TEXT),
            bytes=number(0),
            commit=Optional(TEXT),
            timeout=Optional(number(1)),
        )
    ),
}


class Model:
    """`refs` is in the signed header, and holds all that the rules need. `body` holds the free text."""

    def __init__(self, purpose: str, refs: CoreSchema | None = None, body: CoreSchema | None = None) -> None:
        self.purpose = purpose
        self.refs = refs or fields()
        self.body = body or fields()

    @property
    def is_importable(self) -> bool:
        return self.refs["type"] == "typed-dict" and "imported" in self.refs["fields"]

    @cached_property
    def _refs(self) -> SchemaValidator:
        return SchemaValidator(self.refs)

    @cached_property
    def _body(self) -> SchemaValidator:
        return SchemaValidator(self.body)

    def validate(self, refs: dict[str, Any] | None, body: dict[str, Any]) -> None:
        try:
            if refs is not None:
                self._refs.validate_python(refs)
            self._body.validate_python(body)
        except ValidationError as error:
            raise _refusal(error) from None

    def knows_refs(self, refs: dict[str, Any]) -> bool:
        """Return False for refs that a later release added to. Refs that are plain wrong are refused."""
        try:
            self._refs.validate_python(refs)
        except ValidationError as error:
            if any(fault["type"] in ("extra_forbidden", "literal_error") for fault in error.errors()):
                return False
            # Not pydantic's wording: this is stored, and must be the same under every version of it.
            raise Refused("Its refs are not valid for its type.") from None
        return True


def _refusal(error: ValidationError) -> Refused:
    fault = error.errors()[0]
    name = next((str(part) for part in reversed(fault["loc"]) if isinstance(part, str)), "input").replace("_", "-")
    if fault["type"] in ("missing", "string_too_short", "too_short"):
        return Refused(f'"{name}" is empty.', f'give some text for "{name}"')
    return Refused(f'"{name}" is not valid: {fault["msg"]}.', f'correct "{name}" and try again')
