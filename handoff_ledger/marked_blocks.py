"""Our own lines in one of git's files of patterns, between two comments that mark them."""

from pathlib import Path

from handoff_ledger.checkouts import checkout_top, common_folder
from ledger.disk import read_limited, replace_file

# A pattern can hold no line break.
_ESCAPES = str.maketrans({"\n": "?", "\r": "?", **{special: f"\\{special}" for special in "\\*?["}})


class MarkedBlock:
    """If one of the marks was deleted, the lines are the user's, and the block is empty."""

    def __init__(self, file: Path, title: str) -> None:
        self._file = file
        self._start, self._end = f"# Start of {title}", f"# End of {title}"
        self.text = (read_limited(file, remedy="shorten it, then try again") if file.exists() else b"").decode(
            errors="surrogateescape"
        )
        self._before, self.lines, self._after = self._split(self.text.split("\n"))

    def save(self, lines: list[str]) -> None:
        """Make the block hold these lines, or remove it if there are none."""
        if lines != self.lines:
            block = [self._start, *lines, self._end] if lines else []
            self.lines, self.text = lines, "\n".join([*self._before, *block, *self._after])
            replace_file(self._file.resolve(), self.text.encode(errors="surrogateescape"))

    def _split(self, lines: list[str]) -> tuple[list[str], list[str], list[str]]:
        plain = [line.rstrip() for line in lines]
        first = None
        for number, line in enumerate(plain):
            if line == self._start:
                first = number
            elif line == self._end and first is not None:
                return lines[:first], plain[first + 1 : number], lines[number + 1 :]
        return (lines if lines[-1] else lines[:-1]), [], [""]


def repository_of(root: Path) -> tuple[Path, str] | None:
    """git's folder, and the pattern for `root` within its checkout."""
    top = checkout_top(root)
    if not top or not Path(common := common_folder(top), "HEAD").exists():
        return None
    return Path(common), from_root(root.relative_to(top).as_posix()).removesuffix("/")


def from_root(folder: str) -> str:
    """A pattern for a folder that is given relative to the root."""
    return "/" if folder == "." else f"/{escape(folder)}/"


def escape(path: str) -> str:
    """Make a pattern that matches just this path."""
    escaped = path.translate(_ESCAPES)
    return f"{escaped[:-1]}[ ]" if escaped.endswith(" ") else escaped  # git drops a space at the end
