"""Every kind of document. A document's name is `kind` or `kind/which`, and it exists once a rule has touched it."""

import re
from collections.abc import Callable
from contextvars import Context
from functools import cache
from importlib import import_module
from typing import NamedTuple

from projections.documents.footer import FIRST_RENDERER, RENDERER, seal, without_trailing_space
from projections.documents.page import USED, WANTED, Folder, Line, Page, revised
from projections.rules import handshake_layout, project
from projections.state.state import DOCUMENTS, LastChange, State

RENDERERS = {
    "handshake": ("handshake", "render_handshake"),
    "page": ("handshake", "render_page"),
    "roster": ("handshake", "render_roster"),
    "seam": ("seams", "render_seam"),
    "index": ("seams", "render_index"),
    "rollup": ("rollups", "render_rollup"),
    "chronicle": ("rollups", "render_chronicle"),
    "thread": ("threads", "render_thread"),
    "brief": ("threads", "render_brief"),
    "session": ("sessions", "render_session"),
    "stream": ("sessions", "render_stream"),
    "tasks": ("tasks", "render_task_file"),
}
"""For each kind, the module and the function(state, which, now) that makes its Page."""


class Document(NamedTuple):
    name: str
    folder: Folder
    filename: str
    lines: list[Line]
    data: bytes


def names(state: State) -> list[str]:
    return state.oldest("documents")


def exists(state: State, name: str) -> bool:
    return DOCUMENTS.exists(state, name)


def has_file(state: State, handshake: bytes, name: str) -> bool:
    """Whether a document is written out. An overflow page is only if the handshake or the roster links to its shelf."""
    if not name.startswith("page/"):
        return True
    shelf = name.split("/")[1]
    if shelf.startswith(handshake_layout.own("")) and exists(state, handshake_layout.ROSTER):
        return True
    return re.search(rb"\]\(\.handoff/sections/%b-\d+\.md\)" % re.escape(shelf.encode()), handshake) is not None


def with_files(state: State) -> list[str]:
    handshake = render(state, handshake_layout.HANDSHAKE).data if exists(state, handshake_layout.HANDSHAKE) else b""
    return [name for name in names(state) if has_file(state, handshake, name)]


def last_change(state: State, name: str, renderer: int) -> LastChange:
    changed = DOCUMENTS.of(state, name)
    return changed.get("first", changed) if renderer == FIRST_RENDERER else changed


def render(state: State, name: str, renderer: int = RENDERER) -> Document:
    """Render a document as of the last event that changed it, so that the same events always give the same bytes.

    With `FIRST_RENDERER` it comes out as release 0.1.0 writes it, so that such a file can still be checked.
    """
    return Context().run(_render, state, name, renderer)


def _render(state: State, name: str, renderer: int) -> Document:
    WANTED.set(renderer)
    changed = last_change(state, name, renderer)
    if "first" in changed or "is_beyond_first" in changed:
        USED.set(renderer)  # release 0.1.0 would name other events, or has another state
    kind, _, which = name.partition("/")
    page = _renderer(kind)(state, which, changed["time"])
    if page.filename.endswith(".md"):
        page.gap()
    lines = page.lines
    if " \n" in (text := _joined(lines)):
        lines = [(part, source if part else None) for line, source in lines for part in without_trailing_space(line)]
        text = _joined(lines) if revised() else text
    data = seal(text, page.filename, project.ledger_id(state), sorted(changed["events"].values()), USED.get())
    return Document(name, page.folder, page.filename, lines, data)


def _joined(lines: list[Line]) -> str:
    return "\n".join([line for line, _ in lines]) + "\n"


@cache
def _renderer(kind: str) -> Callable[[State, str, str], Page]:
    module, function = RENDERERS[kind]
    found: Callable[[State, str, str], Page] = getattr(import_module(f"projections.documents.{module}"), function)
    return found
