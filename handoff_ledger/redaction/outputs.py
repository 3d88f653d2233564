"""Keeps a list of the files that `view --export` and `replay` wrote, so that a redaction can find them again.

Each is listed with its hash. A file that no longer has it is the user's, and is never rewritten.
"""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple

import orjson

from handoff_ledger.layout import Layout
from handoff_ledger.redaction.text_match import TextMatcher
from ledger.disk import MAX_LOCAL_BYTES, read_limited, remove_file, replace_file
from ledger.schemas import TEXT, TEXTS, Schema, matching, record
from ledger.store.database import Store
from projections import history
from projections.documents import catalog
from projections.state.state import State

Step = tuple[Path, Callable[[], object]]
"""A file that holds the text, and what takes the text out of it."""
EXPORT_MARK = b'<meta name="generator" content="handoff-ledger">'
EXPORT_DATA = '<script type="application/json" id="data">'

_ERASED_EXPORT = (
    b'<!doctype html>\n<meta charset="utf-8">\n%b\n<title>Handoff Ledger</title>\n'
    b"<p>This export held text that has since been erased. To make it again: <code>handoff view --export FILE</code>\n"
) % EXPORT_MARK
_LINE = Schema(record(path=matching(r"[^\x00]+"), sha256=TEXT, document=TEXT, heads=TEXTS))


class Output(NamedTuple):
    file: Path
    sha256: str
    document: str = ""
    """The name of a replayed document. It is empty for an export."""
    heads: Sequence[str] = ()
    """The events that give the moment at which the document was replayed."""

    @classmethod
    def of(cls, file: Path, data: bytes, document: str = "", heads: Sequence[str] = ()) -> "Output":
        return cls(file.resolve(), sha256(data).hexdigest(), document, heads)

    def is_unchanged(self) -> bool:
        with suppress(OSError):
            if self.file.is_file() and not self.file.is_symlink():
                with self.file.open("rb") as opened:
                    return file_digest(opened, "sha256").hexdigest() == self.sha256
        return False


def list_file(layout: Layout) -> Path:
    return layout.local / "outputs.jsonl"


def remember(layout: Layout, outputs: Iterable[Output]) -> None:
    """Add to the list, unless the workspace is read-only."""
    with suppress(OSError):
        layout.local.mkdir(exist_ok=True)
        with list_file(layout).open("ab") as file:
            file.write(_lines(layout, outputs))


def remembered(layout: Layout) -> list[Output]:
    """The newest line for each file."""
    lines = read_limited(list_file(layout), MAX_LOCAL_BYTES).splitlines() if list_file(layout).exists() else []
    listed = (
        Output(layout.main / line["path"], line["sha256"], line["document"], tuple(line["heads"]))
        for line in map(_LINE.parse, lines)
        if line
    )
    return list({output.file: output for output in listed}.values())


def export_holds(page: bytes, erased: Container[str], matcher: TextMatcher) -> bool:
    """Whether an export has the text, or any erased body. The page's own scripts are not searched."""
    data = page.partition(EXPORT_DATA.encode())[2].partition(b"</script>")[0]
    with suppress(ValueError, KeyError, AttributeError, TypeError):
        if any(story.get("body") for event, story in orjson.loads(data)["stories"].items() if event in erased):
            return True
    return matcher.in_bytes(data or page)


def export_steps(layout: Layout, erased: Container[str], matcher: TextMatcher) -> Iterator[Step]:
    """Replace each export that holds the text with a page that says so."""
    for output in remembered(layout):
        is_our_export = not output.document and output.is_unchanged()
        if is_our_export and export_holds(read_limited(output.file, MAX_LOCAL_BYTES), erased, matcher):
            yield output.file, partial(replace_file, output.file, _ERASED_EXPORT)


def replay_steps(layout: Layout, store: Store) -> Iterator[Step]:
    """Render each replayed document again, for the same moment."""

    @cache
    def moment(heads: Sequence[str]) -> State:
        return history.at_events(history.current(store), heads)

    def replay_again(output: Output) -> None:
        document = catalog.render(moment(output.heads), output.document)
        renewed = Output.of(output.file.with_name(document.filename), document.data, output.document, output.heads)
        if renewed != output:
            if renewed.file == output.file or not os.path.lexists(renewed.file):
                replace_file(renewed.file, document.data)
                remember(layout, [renewed])
            if renewed.file != output.file:  # it was named after the text
                remove_file(output.file)

    for output in remembered(layout):
        if output.document and all(map(store.find, output.heads)) and output.is_unchanged():
            yield output.file, partial(replay_again, output)


def forget_erased(layout: Layout, matcher: TextMatcher) -> None:
    """Drop the names and hashes that tell of erased text. A file that is missing may be on a drive that comes back."""
    if listed := remembered(layout):
        kept = (
            output if output.is_unchanged() or not output.file.exists() else output._replace(sha256="")
            for output in listed
            if not matcher.in_text(output.file.name)
        )
        replace_file(list_file(layout), _lines(layout, kept))


def _lines(layout: Layout, outputs: Iterable[Output]) -> bytes:
    """A path inside the project is relative, so that the project can be moved. A torn line spoils no other."""
    lines = []
    for file, digest, document, heads in outputs:
        path = file.relative_to(layout.main) if file.is_relative_to(layout.main) else file
        with suppress(orjson.JSONEncodeError):  # a path that is not UTF-8
            lines.append(orjson.dumps({"path": str(path), "sha256": digest, "document": document, "heads": heads}))
    return b"".join(b"\n" + line for line in lines)
