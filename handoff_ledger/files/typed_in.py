"""Gathers the words typed into generated files: from rescues, from release 0.1.0's rescues, and from the disk."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import orjson

from handoff_ledger.files.render_state import REMEMBERED, RenderState
from handoff_ledger.layout import Layout
from ledger.disk import MAX_DOCUMENT_BYTES, read_or_skip, replace_file
from ledger.errors import HandoffError
from ledger.format.events import Event
from ledger.schemas import FLAG, NUMBER, TEXT, Schema, mapping, record
from projections import history
from projections.bodies import Body
from projections.documents.footer import normalise, read_footer
from projections.rules import keys, project
from projections.state.state import State
from projections.views.typed_in import TypedIn, waiting

if TYPE_CHECKING:
    from handoff_ledger.files.compare import FileReport

_OLD_READ, _OLD_LISTED = 50, 5
"""Of the rescues that name no words, how many of the newest are read, and how many with words wait for an answer."""
_IMPORTS_COMPARED = 5
_MOST_READ = 500_000
_FIXED_NAMES = {"HANDSHAKE.md": "handshake", "INDEX.md": "index"}
_SPAN: Any = {"type": "list", "items_schema": NUMBER, "min_length": 2, "max_length": 2}
_PLACES = Schema(mapping(TEXT, record(spans={"type": "list", "items_schema": _SPAN}, whole=FLAG)))
_EDITS = """WHERE type = 'backup' AND instr(note, '"reason":"edited"') AND """


def fields_for(state: State, report: "FileReport") -> dict[str, Any]:
    """What a rescue's body says of the words that were typed into its file."""
    if report.condition != "edited" or not report.name:
        return {}
    text = _text(report.found or b"")
    basis = [report.basis.data.decode()] if report.basis else []
    return _fields(text, _find(state, report.name, report.path, text, basis))


def gather(layout: Layout, state: State, *, on_disk: bool) -> tuple[list[TypedIn], list[TypedIn]]:
    """Return the edits that wait for an answer, newest first, and then every edit that has words."""
    old = list(_old_rescues(layout, state))
    new = [TypedIn.of(event, Body.of(event)) for event in _rescues(state, """instr(body, '"typed":')""")]
    unrescued = list(_on_disk(layout, state.in_effect)) if on_disk else []
    return waiting(state, [*old[:_OLD_LISTED][::-1], *new[::-1], *unrescued]), [*unrescued, *new, *old]


def _rescues(state: State, condition: str, limit: int = -1) -> Iterator[Event]:
    for event in state.store.select(f"{_EDITS}{condition} ORDER BY clock DESC, id DESC LIMIT ?", limit):
        if state.holds(event) and not keys.VOIDED.get(state, event.id):
            machine = project.CHAINS.of(state, event.chain)["machine"]
            if event.chain in state.waiting.values() or not state.has(f"waiting/{machine}", event.id):
                yield event


def _old_rescues(layout: Layout, state: State) -> Iterator[TypedIn]:
    """Finding their words takes a rendering, so a local file remembers where they are. It holds no text."""
    rescues = list(_rescues(state, """NOT instr(body, '"typed_whole":')""", _OLD_READ))
    file = layout.local / "typed-in.json"
    remembered = (_PLACES.read(file) if rescues else None) or {}
    places = dict(remembered)
    for rescue in rescues:
        if rescue.id in places and not places[rescue.id]["spans"]:
            continue
        path, data = Body.of(rescue).optional("path"), [state.store.attachment(one).data for one in rescue.attachments]
        text = _text(b"".join(filter(None, data)))
        if rescue.id not in places:
            before = State(state.store, state.caches, history.position_of(state, rescue.id) - 1, newest=False)
            name = _document_at(before, path, text.encode()) if text and not text.startswith("(withheld: ") else None
            places[rescue.id] = _find(before, name, path, text, [])
        if (edit := TypedIn.of(rescue, Body({"path": path, **_fields(text, places[rescue.id])}))).lines:
            yield edit
    if places != remembered:
        with suppress(OSError, HandoffError):
            replace_file(file, orjson.dumps(places))


def _on_disk(layout: Layout, state: State) -> Iterator[TypedIn]:
    render_state, names = RenderState(layout), list[str]()
    for path in render_state.changed_files():
        data = normalise(read_or_skip(layout.root / path, MAX_DOCUMENT_BYTES))
        # A file that matches its footer is some rendering, as git's own writes are, and needs no closer look.
        if data and not ((footer := read_footer(data)) and footer.matches_text):
            names += filter(None, [_document_at(state, path, data)])
    if not names:
        return
    from handoff_ledger.files.compare import Survey

    for report in Survey(layout, state, render_state).examine(dict.fromkeys(names)):
        fields = fields_for(state, report) if report.is_alarming and not report.may_quote_erased else {}
        if (edit := TypedIn.of(None, Body({"path": report.path, **fields}))).lines:
            yield edit


def changed_documents(layout: Layout, state: State, render_state: RenderState) -> Iterator[str]:
    """Name the recently written documents whose files may have changed since, with or without words being added."""
    from projections.documents import catalog

    for path in render_state.changed_files():
        if name := _document_at(state, path, normalise(read_or_skip(layout.root / path, MAX_DOCUMENT_BYTES))):
            yield name
    if render_state.any_was_deleted():  # there is no footer left to say which document it was
        # Some of those that changed last are pages that have no file, so more are tried than are remembered.
        names = [*history.documents_changed_last(state, 2 * REMEMBERED), *state.newest("documents", REMEMBERED)]
        yield from (name for name in names if catalog.exists(state, name))


def _document_at(state: State, path: str, data: bytes) -> str | None:
    """A file's name is known only once it is rendered. So try what its footer's events changed, and then the newest."""
    from projections.documents import catalog

    filename, footer = path.rpartition("/")[2], read_footer(data)
    names = [_FIXED_NAMES.get(filename, "")]
    for key in (key for prefix in (footer.events if footer else ()) for key in state.store.matching(prefix, 1)):
        names += State(state.store, state.caches, history.position_of(state, key), newest=False).touched_last()
    names += state.newest("documents", 2 * REMEMBERED)
    known = (name for name in dict.fromkeys(names) if catalog.exists(state, name))
    return next((name for name in known if catalog.render(state, name).filename == filename), None)


def _text(data: bytes) -> str:
    from handoff_ledger.decoding import decode, is_binary
    from handoff_ledger.evidence.secrets import masked

    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = decode(data).text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Mask beyond the cut, since half a credential would be missed.
    return "" if is_binary(text) else masked(text[: _MOST_READ + _MOST_READ // 10])[:_MOST_READ]


def _find(state: State, name: str | None, path: str, text: str, also: list[str]) -> dict[str, Any]:
    from projections.documents.added_words import added, our_versions

    if not (name and text):
        return {"spans": [], "whole": True}
    # A hand-kept file is rescued when the ledger first replaces it. Its import has already kept its words.
    same_file = "WHERE type = 'import' AND instr(body, ?) ORDER BY clock DESC LIMIT ?"
    for event in state.store.select(same_file, f'"path":{orjson.dumps(path).decode()}', _IMPORTS_COMPARED):
        also = [*also, *(_text(state.store.attachment(one).data or b"") for one in event.attachments)]
    spans, whole = added(text, [*also, *our_versions(state, name, text)])
    return {"spans": spans, "whole": whole and len(text) < _MOST_READ}


def _fields(text: str, place: dict[str, Any]) -> dict[str, Any]:
    from handoff_ledger.evidence.secrets import masked
    from projections.documents.added_words import quoted

    # Dropping an attribution or joining words could make a credential of what was none.
    typed = [{name: masked(value) for name, value in part.items()} for part in quoted(text, place["spans"])]
    return {"typed": typed, "typed_whole": place["whole"]}
