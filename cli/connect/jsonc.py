"""Editing JSON with comments by splicing its text, so that every byte that is not ours stays as it was."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from cli.connect.blocks import newline_of

Route = Sequence[str | int]
"""The keys and indexes that lead to a value."""

_BLANK = " \t\r\n"
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_GAP = re.compile(rf"(?:[ \t\r\n]+|{_COMMENT.pattern})*", re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\]|\\.|(?!))*+"|[-+.\w]+')
_DEEPEST = 100


@dataclass
class _Node:
    start: int
    """For an object's member, where its key starts."""
    opening: int
    end: int = 0
    comma: int | None = None
    value: Any = None
    children: dict[str | int, "_Node"] = field(default_factory=dict)


def read(text: str) -> Any:
    """The value. Comments and trailing commas are allowed; any other fault is a ValueError that names its line."""
    return deepcopy(_root(text).value)


def put(text: str, route: Route, value: object) -> str:
    """Add a last member or element. `route` ends with its key, or with any index for an array."""
    parent, newline = _find(text, route[:-1]), newline_of(text)
    last = next(reversed(parent.children.values()), None)
    closing = parent.end - 1
    at = len(text[:closing].rstrip(_BLANK))
    label = f"{json.dumps(route[-1])}: " if isinstance(parent.value, dict) else ""
    # An empty parent has no layout of its own, and follows the one around it.
    around = parent if last else _find(text, route[:-2])
    if around.children and "\n" not in text[around.opening : around.end]:
        added = f"{' ' if last else ''}{label}{json.dumps(value)}"
    else:
        step = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
        outer = _indent(text, parent.opening)
        indent = _indent(text, last.start) if last and "\n" in text[parent.opening : last.start] else outer + step
        added = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline + indent)
        if not last and "\n" not in text[at:closing]:
            added += newline + outer
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    return f"{text[:at]}{added}{',' if last else ''}{text[at:]}"


def replace(text: str, route: Route, value: str) -> str:
    """Give a member or element another string as its value."""
    node = _find(text, route)
    return text if node.value == value else text[: node.opening] + json.dumps(value) + text[node.end :]


def cut(text: str, route: Route) -> str:
    """Take out a member or element: the reverse of `put`."""
    parent = _find(text, route[:-1])
    siblings = dict(parent.children)
    node = siblings.pop(route[-1])
    before = text[: node.start].rstrip(_BLANK)
    after = text[node.end :] if node.comma is None else text[node.end : node.comma] + text[node.comma + 1 :]
    gap = max((other.end for other in siblings.values() if other.start < node.start), default=parent.opening)
    comments = _COMMENT.findall(before, gap)
    ends_in_line_comment = comments and comments[-1].startswith("//") and before.endswith(comments[-1])
    if ends_in_line_comment and not re.match(r"[ \t]*\r?\n", after):
        before = text[: node.start]  # or what follows would join a comment
    if node.comma is None and siblings and (comma := list(siblings.values())[-1].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    return before + after


def is_bare(text: str, route: Route) -> bool:
    """Whether an object or array holds nothing, not even a comment."""
    node = _find(text, route)
    return not text[node.opening + 1 : node.end - 1].strip(_BLANK)


def is_blank(text: str) -> bool:
    """Whether there are only comments and white space."""
    return _skip(text, 0) == len(text)


def _find(text: str, route: Route) -> _Node:
    node = _root(text)
    for step in route:
        node = node.children[step]
    return node


@lru_cache(2)  # each edit looks at one text several times
def _root(text: str) -> _Node:
    node = _parse(text, _skip(text, 0), 0)
    if (rest := _skip(text, node.end)) < len(text):
        raise _fault(text, rest, "more text after the end")
    return node


def _parse(text: str, at: int, depth: int) -> _Node:
    node = _Node(at, at)
    closer = {"{": "}", "[": "]"}.get(text[at : at + 1])
    if closer is None:
        node.value, node.end = _scalar(text, at)
        return node
    if depth > _DEEPEST:
        raise _fault(text, at, "too deep a nesting")
    at = _skip(text, at + 1)
    while not text.startswith(closer, at):
        start = at
        key, at = _key(text, at) if closer == "}" else (len(node.children), at)
        if key in node.children:
            raise _fault(text, start, f"a second {json.dumps(key)[:40]}")
        child = node.children[key] = _parse(text, at, depth + 1)
        child.start, at = start, _skip(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, _skip(text, at + 1)
        elif not text.startswith(closer, at):
            raise _fault(text, at, f"no comma or {closer}")
    values = {key: child.value for key, child in node.children.items()}
    node.value, node.end = values if closer == "}" else list(values.values()), at + 1
    return node


def _key(text: str, at: int) -> tuple[str, int]:
    key, end = _scalar(text, at)
    colon = _skip(text, end)
    if not isinstance(key, str) or not text.startswith(":", colon):
        raise _fault(text, at, "no quoted key and colon")
    return key, _skip(text, colon + 1)


def _scalar(text: str, at: int) -> tuple[Any, int]:
    token = found[0] if (found := _SCALAR.match(text, at)) else ""
    try:
        return json.loads(token), at + len(token)
    except ValueError:
        raise _fault(text, at, "something that is not JSON") from None


def _skip(text: str, at: int) -> int:
    return gap.end() if (gap := _GAP.match(text, at)) else at


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _fault(text: str, at: int, what: str) -> ValueError:
    line = text.count("\n", 0, at) + 1
    return ValueError(f"line {line} has {what}")
