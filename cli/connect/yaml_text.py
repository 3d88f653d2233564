"""Editing YAML by adding and cutting whole lines, so that comments and layout stay as they were.

Only block style is edited. The caller checks that the result means what it should.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

from cli.connect import blocks
from cli.connect.jsonc import Route


def read(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{f'line {mark.line + 1}' if mark else 'it'} is not valid YAML") from None


def put(text: str, keys: Sequence[str], value: dict[str, Any] | list[Any]) -> str:
    """Put the members or elements of `value` first in the collection at `keys`, which is created if need be."""
    found = _follow(text, keys)
    for key in reversed(keys[len(found) :]):
        value = {key: value}
    lines = yaml.safe_dump(value, sort_keys=False, width=10_000, allow_unicode=True).rstrip()
    if not found:
        return blocks.append(text, lines)
    name, parent = found[-1]
    if not parent.value:
        text = text[: name.end_mark.index] + re.sub(r"\A: *(\[\]|\{\})", ":", text[name.end_mark.index :])
    indent = parent.start_mark.column if parent.value else name.start_mark.column + 2
    at = _line_end(text, name.end_mark.index)
    return text[:at] + f"\n{textwrap.indent(lines, ' ' * indent)}".replace("\n", blocks.newline_of(text)) + text[at:]


def cut(text: str, route: Route) -> str:
    """Take out a member or element, and each key around it that this leaves empty. An emptied list becomes `[]`."""
    found = _follow(text, route)
    last = found[-1][1]
    while isinstance(last, yaml.CollectionNode) and not last.flow_style:
        last = last.value[-1][1] if isinstance(last, yaml.MappingNode) else last.value[-1]
    end = _line_end(text, last.end_mark.index - 1)
    first = found.pop()[0]
    while found and len(found[-1][1].value) == 1:
        name, parent = found.pop()
        if isinstance(parent, yaml.SequenceNode):
            colon = text.index(":", name.end_mark.index) + 1
            return f"{text[:colon]} []{text[colon : _line_end(text, colon)]}{text[end:]}"
        if "#" in text[name.start_mark.index : first.start_mark.index]:
            break
        first = name
    start = text.rfind("\n", 0, first.start_mark.index) + 1
    if first.start_mark.column == 0 and isinstance(first, yaml.ScalarNode):
        return blocks.cut(text, start, end)
    return text[:start].removesuffix("\n").removesuffix("\r") + text[end:]


def _follow(text: str, route: Route) -> list[tuple[Any, Any]]:
    """The key's node and the value's for each step of `route` that exists. An element stands for its own key."""
    node: Any = yaml.compose(text, yaml.SafeLoader)
    found = []
    for step in route:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        if isinstance(step, int):
            found.append((node.value[step], node.value[step]))
        elif pair := next((pair for pair in pairs if pair[0].value == step), None):
            found.append(pair)
        else:
            break
        node = found[-1][1]
    return found


def _line_end(text: str, at: int) -> int:
    return at + len(re.split(r"\r?\n", text[at:], maxsplit=1)[0])
