"""One file as a reader sees it, and the warnings that reading it gives."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.outline import Outline
from handoff_ledger.importers.parse.vocabulary import is_nothing, words


@dataclass(frozen=True)
class SourceFile:
    path: Path
    outline: Outline
    warnings: list[str] = field(default_factory=list)
    text: str = ""
    """What the outline was made from."""

    def warn(self, message: str, line: int | None = None) -> None:
        self.warnings.append(f"Line {line}: {message}" if line else message)

    def warn_of_missing(self, stated: dict[str, object]) -> None:
        for what, value in stated.items():
            if value is None:
                self.warn(f"No {what} is stated.")

    def titles_among(self, known: Collection[str]) -> list[str]:
        """The file's titles, as `words` gives them, that are in `known`."""
        return [title for title in map(words, self.outline.titles) if title in known]

    def date(self, text: str, line: int | None = None) -> str | None:
        """The date in text that is meant to hold one. If it cannot be told, a warning says why."""
        found = find_date(text)
        if found and found.iso:
            return found.iso
        if found or not (is_nothing(text) or text.strip().lower() == "unknown"):
            written, problem = (found.written, found.problem) if found else (text, "is not understood")
            self.warn(f"The date {quoted(written)} {problem}, so it stays unknown. Write it as YYYY-MM-DD.", line)
        return None


def quoted(text: str) -> str:
    """Enough of a user's text to know it by, on one line and free of control codes."""
    shown = "".join(character if character.isprintable() else " " for character in text.strip()[:61])
    return f'"{shown[:59]}…"' if len(shown) > 60 else f'"{shown}"'
