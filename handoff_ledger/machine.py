"""The projects on this machine, as HANDOFF_HOME knows them, and a way to read one that changes no file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from handoff_ledger.branches import caches
from handoff_ledger.checkouts import project_of
from handoff_ledger.layout import Layout
from handoff_ledger.workspace import Workspace
from ledger.disk import replace_file, translate_errors
from ledger.errors import Unavailable
from ledger.home import Home
from ledger.store.database import Store


class _Untouched(Workspace):
    _open_store = staticmethod(Store.without_trace)


def project_folders(home: Home | None = None) -> list[Path]:
    """The folder of each ledger that this machine has written to, as it was at the last write. It may be gone."""
    home = home or Home()
    if home.is_hidden():
        raise Unavailable(f"{home.folder}, which lists the projects, cannot be read.", "run this outside the sandbox")
    folders = (Path(project_of(str(Path(place.path).parent.parent))) for place in home.current_places())
    return sorted(folder for folder in folders if os.path.isdir(folder) or not _forgotten(home, folder).exists())


def forget_missing(home: Home | None = None) -> list[Path]:
    """Stop listing the folders that are gone, for as long as they are. Their keys, anchors and spare copies stay."""
    home = home or Home()
    missing = [folder for folder in project_folders(home) if not os.path.isdir(folder)]
    with translate_errors(home.folder):
        for folder in missing:
            _forgotten(home, folder).parent.mkdir(exist_ok=True)
            replace_file(_forgotten(home, folder), os.fsencode(folder))
    return missing


def _forgotten(home: Home, folder: Path) -> Path:
    return home.folder / "forgotten" / sha256(os.fsencode(folder)).hexdigest()[:32]


@contextmanager
def looking_at(folder: Path, agent: str | None = None) -> Iterator[Workspace]:
    """Open the project in that very folder, for reading only."""
    home = Home()
    with translate_errors(folder), caches.unsaved():
        layout = Layout.at(folder)
        with _Untouched(layout, home, layout.root, agent) as work:
            yield work
