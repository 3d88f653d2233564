"""Makes sure that `resume` shows each of the reader's items on the attention list, with its command."""

from collections.abc import Callable, Sequence

from projections.reports.attention import Finding
from projections.reports.resume_parts import Item, Part
from projections.text import clip

_WITH_OWN_COMMANDS = ("awaiting-you", "messages", "overruled")
_WITHOUT_COMMANDS = ("contradictions", "tasks")
_OF_EACH_TOPIC = 3


def add(parts: list[Part], mine: Sequence[Finding]) -> None:
    """Add a part for the items that no other part tells of."""
    commands = {one["id"]: one["command"] for one in reversed(mine) if one["id"]}
    told: set[str] = set()
    for part in parts:
        if part.name in (*_WITH_OWN_COMMANDS, *_WITHOUT_COMMANDS):
            told.update(key.removeprefix("own/") for key in part.keys)
        if part.name in _WITHOUT_COMMANDS:
            part.show = _with_command(part.show, commands)
    rest = [one for one in mine if one["id"] not in told]
    by_topic: dict[str, list[str]] = {}
    for index, one in reversed(list(enumerate(rest))):
        by_topic.setdefault(one["topic"], []).append(f"attention/{index}")
    keys = [found[turn] for turn in range(_OF_EACH_TOPIC) for found in reversed(by_topic.values()) if found[turn:]]

    def show(key: str, words: int) -> Item:
        one = rest[int(key.removeprefix("attention/"))]
        return Item(f"- {clip(one['message'], words)} → {one['command']}")

    part = Part("attention", "Also waiting for you", keys, show, "handoff audit", total=len(rest), urgent=True)
    parts.insert([each.name for each in parts].index("messages") + 1, part)


def _with_command(show: Callable[[str, int], Item], commands: dict[str, str]) -> Callable[[str, int], Item]:
    def shown(key: str, words: int) -> Item:
        item = show(key, words)
        joint = ", then: " if " → " in item.text else " → "
        return item._replace(text=item.text + joint + commands[key]) if key in commands else item

    return shown
