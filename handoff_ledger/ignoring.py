"""Keeps a ledger's files out of git, with a marked block in the repository's info/exclude.

All worktrees share that file, and no branch can remove it, as one from before `init` removes .handoff/.gitignore.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from handoff_ledger.checkouts import FOLDER, checkout_top, common_folder
from handoff_ledger.layout import LOCAL_FILES, Layout
from ledger.disk import SCRATCH_SUFFIX, replace_file

_NAMED = "# Named one by one:"


def keep_ignored(
    layout: Layout, also: Iterable[str | Path] = (), *, no_longer: Iterable[str | Path] = (), remove: bool = False
) -> bool:
    """Bring the ledger's block up to date, or `remove` it. Returns False if the file may not be written.

    The paths in `also` stay ignored until a later call names them in `no_longer`. Relative ones start at the root.
    """
    top = checkout_top(layout.root)
    if not top or not os.path.isdir(common := common_folder(top)):
        return True
    base = _escape(f"/{layout.root.relative_to(top).as_posix()}".removesuffix("/."))
    start, end = (f"# {word} of the rules that handoff keeps for {base}/{FOLDER}" for word in ("Start", "End"))
    file = Path(common, "info", "exclude")
    try:
        old = file.read_bytes() if file.exists() else b""
        lines = old.decode(errors="surrogateescape").split("\n")
        before, block, after = _split(lines, start, end)

        def patterns(paths: Iterable[str | Path]) -> set[str]:
            whole = (layout.root / path for path in paths)
            return {_escape(f"/{path.relative_to(top).as_posix()}") for path in whole if path.is_relative_to(top)}

        named = set(block[block.index(_NAMED) + 1 :]) if _NAMED in block else set()
        named = (named | patterns(also)) - patterns(no_longer)
        rules = [*(base + rule for rule in _rules(layout)), *([_NAMED, *sorted(named)] if named else [])]
        if remove or rules != block:
            text = "\n".join([*before, *([] if remove else [start, *rules, end]), *after])
            replace_file(file.resolve(), text.encode(errors="surrogateescape"))
    except OSError:
        return False
    return True


def document_rules(layout: Layout) -> list[str]:
    """Rules for a .gitignore in the root. They leave out folders outside .handoff, which may hold the user's files."""
    ours = (folder for folder in layout.document_folders if folder.startswith(f"{FOLDER}/"))
    return ["/HANDSHAKE.md", *(f"/{_escape(folder)}/" for folder in ours)]


def _rules(layout: Layout) -> list[str]:
    rules = [f"/{FOLDER}"] if layout.is_private else [f"/{FOLDER}/{pattern}" for pattern in LOCAL_FILES]
    return [*rules, f"/**/.*{SCRATCH_SUFFIX}", *(document_rules(layout) if layout.ignores_documents else [])]


def _split(lines: list[str], start: str, end: str) -> tuple[list[str], list[str], list[str]]:
    """The lines before, in and after the block. If a marker was deleted, the lines are the user's and there is none."""
    plain = [line.rstrip() for line in lines]
    first = None
    for number, line in enumerate(plain):
        if line == start:
            first = number
        elif line == end and first is not None:
            return lines[:first], plain[first + 1 : number], lines[number + 1 :]
    return (lines if lines[-1] else lines[:-1]), [], [""]


def _escape(path: str) -> str:
    """Make a pattern that matches just this path. A pattern can hold no line break, and loses a space at its end."""
    return re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[]", r"\\\g<0>", path)).removesuffix(" ") + "[ ]" * path.endswith(" ")
