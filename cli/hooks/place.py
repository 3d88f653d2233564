"""Finding the workspace, as `handoff_ledger.layout` does, without the imports that would double a hook's time."""

import os

from handoff_ledger.checkouts import folders_upward, in_main_checkout

_FOLDER = ".handoff"


class Place:
    """Files are under `root`. The ledger is under `main`, which differs in a linked git worktree."""

    def __init__(self, root: str, main: str) -> None:
        self.root = root
        self.database = os.path.join(main, _FOLDER, "ledger.db")
        self.config_file = os.path.join(main, _FOLDER, "config.toml")
        self.local = os.path.join(main, _FOLDER, "local")

    def inside(self, path: str) -> str | None:
        """A real path, relative to the root; None if it is elsewhere."""
        top = os.path.join(self.root, "")
        return path[len(top) :].replace(os.sep, "/") if path.startswith(top) else None

    def ledger_stamp(self) -> str:
        """Changes whenever the ledger is written to."""
        found = [os.stat(path) for path in (self.database, f"{self.database}-wal") if os.path.exists(path)]
        return " ".join(f"{file.st_mtime_ns}:{file.st_size}" for file in found if file.st_size)


def find_place(start: str) -> Place | None:
    for folder in folders_upward(os.path.realpath(start)):
        place = Place(folder, folder)
        if not os.path.exists(place.database):
            place = Place(folder, in_main_checkout(folder))
        if os.path.exists(place.database) or os.path.exists(place.config_file):
            return place
    return None
