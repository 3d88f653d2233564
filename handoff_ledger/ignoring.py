"""Keeps a ledger's files out of git, with a marked block in the repository's info/exclude.

All worktrees share that file, and no branch can remove it, as one from before `init` removes .handoff/.gitignore.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from handoff_ledger.checkouts import FOLDER, MAIN_CHECKOUT_NOTE, checkout_top, is_unrecorded_main
from handoff_ledger.config import DEFAULT_FOLDERS
from handoff_ledger.layout import DOCUMENT_SUFFIXES, LOCAL_FILES, Layout
from handoff_ledger.marked_blocks import MarkedBlock, escape, from_root, repository_of
from ledger.disk import MAX_DOCUMENT_BYTES, SCRATCH_SUFFIX, read_or_skip, replace_file
from projections.documents.footer import normalise, read_footer

_NAMED = "# Named one by one:"
IN_BACKUPS = ("recent", "rescued", "damaged-*", "replaced-*", "????-??-??_??-??-??_????")


def keep_ignored(
    layout: Layout, also: Iterable[str | Path] = (), *, no_longer: Iterable[str | Path] = (), remove: bool = False
) -> bool:
    """Bring the ledger's block up to date, or `remove` it. Returns False if the file may not be written.

    The paths in `also` stay ignored until a later call names them in `no_longer`. Relative ones start at the root.
    """
    if not (top := checkout_top(layout.root)) or not (found := repository_of(layout.root)):
        return True
    common, base = found

    def patterns(paths: Iterable[str | Path]) -> set[str]:
        whole = (layout.root / path for path in paths)
        return {escape(f"/{path.relative_to(top).as_posix()}") for path in whole if path.is_relative_to(top)}

    try:
        block = MarkedBlock(common / "info" / "exclude", f"the rules that handoff keeps for {base}/{FOLDER}")
        named = set(block.lines[block.lines.index(_NAMED) + 1 :]) if _NAMED in block.lines else set()
        named = (named | patterns(also)) - patterns(no_longer)
        known = {rule.replace(f"{base}/", "/", 1) for rule in block.lines}
        rules = [
            *(rule.replace("/", f"{base}/", 1) for rule in _rules(layout, known)),
            *([_NAMED, *sorted(named)] if named else []),
        ]
        block.save([] if remove else rules)
        if not remove and is_unrecorded_main(top):
            replace_file(common / MAIN_CHECKOUT_NOTE, top.encode(errors="surrogateescape"))
    except OSError:
        return False
    return True


def document_rules(layout: Layout) -> list[str]:
    """Rules for a .gitignore in the root. They leave out folders outside .handoff, which may hold the user's files."""
    ours = (folder for folder in layout.document_folders if folder.startswith(f"{FOLDER}/"))
    return ["/HANDSHAKE.md", *map(from_root, ours)]


def _rules(layout: Layout, known: set[str]) -> list[str]:
    """The rules, as for a .gitignore in the root. `known` are those of last time."""
    rules = [*(f"/{FOLDER}/{pattern}" for pattern in LOCAL_FILES), f"/**/.*{SCRATCH_SUFFIX}"]
    if layout.is_private:
        rules.append(f"/{FOLDER}")
    elif (layout.root / FOLDER).is_symlink() or f"!/{FOLDER}/" in known:
        rules += [f"/{FOLDER}", f"!/{FOLDER}/"]  # the link, but not a real folder in another worktree
    if (backups := layout.folders["backups"]) != DEFAULT_FOLDERS["backups"]:
        rules += [f"{from_root(backups)}{name}/" for name in IN_BACKUPS]
    if layout.ignores_documents:
        rules += [*document_rules(layout), *_documents_among_other_files(layout, known)]
    return rules


def _documents_among_other_files(layout: Layout, known: set[str]) -> list[str]:
    """A rule for each generated file in the folders that `document_rules` leaves out."""
    folders = [folder for folder in layout.document_folders if not folder.startswith(f"{FOLDER}/")]
    rules = set()
    for tree in layout.worktrees() if folders else ():
        for folder in (folder for folder in folders if (tree.root / folder).is_dir()):
            for entry in os.scandir(tree.root / folder):
                rule = from_root(folder) + escape(entry.name)
                if rule in known or rule in rules or _is_generated(entry, layout.ledger_id or ""):
                    rules.add(rule)
    return sorted(rules)


def _is_generated(entry: "os.DirEntry[str]", ledger: str) -> bool:
    if not entry.name.endswith(DOCUMENT_SUFFIXES) or not entry.is_file():
        return False
    footer = read_footer(normalise(read_or_skip(Path(entry), MAX_DOCUMENT_BYTES)))
    return footer is not None and ledger.startswith(footer.ledger)
