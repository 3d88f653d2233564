"""Every kind of document. A document's name is `kind` or `kind/which`, and it exists once a rule has touched it."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import NamedTuple

from projections.documents.footer import FIRST_RENDERER, RENDERER, seal, without_trailing_space
from projections.documents.page import Folder, Line, Page
from projections.rules import captures, project
from projections.state.state import DOCUMENTS, State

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
    return DOCUMENTS.get(state, name) is not None


def render(state: State, name: str, *, drafts: bool = True) -> Document:
    """Render a document as of the last event that changed it, so that the same events always give the same bytes.

    Without `drafts`, a rollup comes out as release 0.1.0 writes it, which cannot read a draft.
    """
    changed = DOCUMENTS.of(state, name)
    kind, _, which = name.partition("/")
    is_drafted = drafts and kind == "rollup" and "draft" in state.body(which).fields
    page = _renderer(kind)(state, which, changed["time"], **({"is_drafted": True} if is_drafted else {}))
    if page.filename.endswith(".md"):
        page.gap()
    lines, renderer = page.lines, FIRST_RENDERER
    if " \n" in (text := _joined(lines)):
        lines = [(part, source if part else None) for line, source in lines for part in without_trailing_space(line)]
        text, renderer = _joined(lines), RENDERER
    if is_drafted or (name == "handshake" and _follows_a_capture(state, changed["events"].values())):
        renderer = RENDERER
    data = seal(text, page.filename, project.ledger_id(state), sorted(changed["events"].values()), renderer)
    return Document(name, page.folder, page.filename, lines, data)


def _follows_a_capture(state: State, prefixes: Iterable[str]) -> bool:
    """Whether a capture precedes one of these events. A later one must not count, as it touches no document."""
    for session in state.oldest(captures.OBSERVED, 1):
        first = state.event(state.oldest(captures.of_session(session), 1)[0])
        events = (state.event(found) for prefix in prefixes for found in state.store.matching(prefix, 1))
        return any((first.clock, first.id) < (event.clock, event.id) for event in events)
    return False


def _joined(lines: list[Line]) -> str:
    return "\n".join([line for line, _ in lines]) + "\n"


@cache
def _renderer(kind: str) -> Callable[..., Page]:
    module, function = RENDERERS[kind]
    found: Callable[..., Page] = getattr(import_module(f"projections.documents.{module}"), function)
    return found
