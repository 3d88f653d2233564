"""What the API's methods return. `as_json` gives the value that `--json` prints."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Json = dict[str, Any]
Progress = Callable[[int, int], None]
"""Called with (done, total) as a long job goes on."""

_ID_DIGITS = 16


class Recorded:
    """The event that a write recorded. It is already on disk, or inside a batch will be when the batch ends.

    `repeated` means that an earlier call had recorded it. For a claim that nearly repeats a live one, `similar` has
    that one's `id`, and their `difference`: "same", "wording", "number" or "negation".
    """

    __slots__ = ("id", "repeated", "session", "short_id", "similar", "type", "warnings")

    def __init__(self, event_id: str, short_id: str, event_type: str, session: str | None, *, repeated: bool) -> None:
        self.id = event_id
        self.short_id = short_id
        self.type = event_type
        self.session = session
        self.repeated = repeated
        self.warnings: list[str] = []
        self.similar: Json | None = None

    def __repr__(self) -> str:
        return f"<Recorded {self.type} {self.short_id}>"

    def as_json(self) -> Json:
        always = {name: getattr(self, name) for name in ("id", "short_id", "type", "session", "warnings")}
        return always | ({"similar": self.similar} if self.similar else {})


class Shown:
    """Something to read: `text` for a person or an agent, and the same facts in `data`."""

    def __init__(self, text: str, data: Json) -> None:
        self.text = text
        self.data = data

    def __str__(self) -> str:
        return self.text

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def as_json(self) -> Json:
        return self.data


class Resumption(Shown):
    """What `resume` tells a reader. `warnings` says why it may be incomplete, or was not recorded.

    `read` is what `record_read` records of it, or None if there is no reader.
    """

    def __init__(self, text: str, data: Json) -> None:
        super().__init__(text, data)
        self.warnings: list[str] = []
        self.read: Json | None = None

    def read_within(self, text: str) -> Json | None:
        """`read`, for a reader that got only `text`, which is a part of the whole."""
        if self.read is None:
            return None
        missed = {item["id"] for part in self["parts"].values() for item in part["items"] if item["text"] not in text}
        kept = {name: [key for key in self.read[name] if key not in missed] for name in ("shown", "corrected")}
        return self.read | kept | {"body": self.read["body"] | self.listing(text)}

    def listing(self, text: str) -> Json:
        """The part of a read's body that says what each part showed within `text`."""
        listed, left_out = [], 0
        for name, part in self["parts"].items():
            keys = [item["id"] or "" for item in part["items"] if item["text"] in text]
            ids = [found[0][:_ID_DIGITS] for key in keys if (found := re.search("[0-9a-f]{64}", key))]
            listed += [{"part": name, "ids": ids, "unnamed": len(keys) - len(ids) or None}] if keys else []
            left_out += part["left_out"] + len(part["items"]) - len(keys)
        return {"listed": listed, "left_out": left_out}


Id = str | Recorded
"""An event: its id, any unique prefix of that, or what recorded it."""

One = TypeVar("One", bound=Id)


def one_or_more(given: One | Sequence[One] | None) -> list[One]:
    """Turn an argument that takes one text or id, or several, into a list."""
    if given is None:
        return []
    return [given] if isinstance(given, Id) else list(given)
