"""A document being built: its place, and its lines, each with the event that it comes from."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Literal

from projections.documents.footer import FIRST_RENDERER, RENDERER
from projections.documents.markdown import block, inline

Folder = Literal["root", "sections", "handoffs", "tasks"]
Line = tuple[str, str | None]

WANTED = ContextVar("the renderer whose text is wanted", default=RENDERER)
USED = ContextVar("the newest renderer whose text has been used", default=FIRST_RENDERER)


def revised() -> bool:
    """Whether to write renderer 2's text. Ask only where it differs from renderer 1's: the footer then names it."""
    USED.set(WANTED.get())
    return WANTED.get() > FIRST_RENDERER


class Page:
    """The lines of a document that is being rendered, and the file that it belongs in.

    The workspace chooses each folder's path, so a page may link only within its folder or to `sections`.
    """

    def __init__(self, folder: Folder, filename: str) -> None:
        self.folder = folder
        self.filename = filename
        self.lines: list[Line] = []

    def add(self, text: str, source: str | None = None) -> None:
        self.lines.append((text, source))

    def extend(self, lines: Iterable[str], source: str | None = None) -> None:
        self.lines += [(text, source if text else None) for text in lines]

    def gap(self) -> None:
        if self.lines and self.lines[-1][0]:
            self.add("")

    def paragraph(self, text: str, source: str | None = None) -> None:
        self.gap()
        self.add(text, source)

    def heading(self, text: str, source: str | None = None) -> None:
        self.paragraph(text, source)
        self.add("")

    def section(self, heading: str, text: str, source: str | None) -> None:
        """Add a heading over an agent's text, or nothing if there is no text."""
        if text.strip():
            self.heading(heading)
            self.extend(block(text), source)

    def bullets(self, heading: str, texts: list[str], source: str) -> None:
        """Add a heading over a list of an agent's texts, or nothing if there are none."""
        if texts:
            self.heading(heading)
            self.extend((f"- {inline(text)}" for text in texts), source)
