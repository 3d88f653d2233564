"""Clearing away the scratch files of a write that was killed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from handoff_ledger.layout import Layout
from ledger.disk import SCRATCH_SUFFIX, remove_scratch, sweep
from ledger.home import Home


@contextmanager
def sweep_scratch(layout: Layout, home: Home, *, always: bool = False) -> Iterator[None]:
    """Wrap a write, under the lock. A flag file exists while it runs, so the next write knows if it must clean up."""
    flag = layout.local / f"writing-{sha256(os.fsencode(layout.root)).hexdigest()[:16]}"
    if always or os.path.exists(flag):
        _sweep_everywhere(layout, home)
    with suppress(OSError):
        layout.local.mkdir(exist_ok=True)
        flag.touch()
    try:
        yield
    finally:
        with suppress(OSError):
            flag.unlink()


def _sweep_everywhere(layout: Layout, home: Home) -> None:
    remove_scratch(layout.database.with_name(f".repair{SCRATCH_SUFFIX}"))
    folders = [layout.database.parent, *(layout.root / folder for folder in layout.folders.values())]
    for tree in (layout.local, layout.backups, home.folder / "places", home.folder / "ledgers"):
        folders += [tree / folder for folder, _, _ in os.walk(tree)]
    for folder in folders:
        sweep(folder)
