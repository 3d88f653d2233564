"""HANDOFF_HOME: what this machine keeps about its ledgers, outside every workspace.

places/{hash of a database's path}.json     which ledger and chain that database holds
ledgers/{ledger}/keys/{name}.key            private keys
ledgers/{ledger}/spare/                     the spare copy, whose checkpoints are the anchors
ledgers/{ledger}/losses/{chain}.json        a chain that repair closed, having found only its first events
"""

import os
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from ledger.disk import replace_file
from ledger.keys.openssh import Unlocker

if TYPE_CHECKING:
    from ledger.spare.files import FolderRemote


class Place(NamedTuple):
    path: str
    ledger: str
    chain: str


class Loss(NamedTuple):
    kept: int
    """How many of the chain's events survive."""
    known: int
    """How many it is known to have had."""
    set_aside: str


class Home:
    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("HANDOFF_HOME")
        self._chosen = Path(chosen).expanduser().resolve() if chosen else None
        self.unlocker = Unlocker()
        self._place_files: dict[Path, str] = {}

    @cached_property
    def folder(self) -> Path:
        """Found when first needed, since most reads never need it."""
        if self._chosen:
            return self._chosen
        import platformdirs

        return platformdirs.user_data_path("handoff-ledger", appauthor=False).expanduser().resolve()

    def keys_folder(self, ledger: str) -> Path:
        return self.folder / "ledgers" / ledger / "keys"

    def spare(self, ledger: str) -> "FolderRemote":
        from ledger.spare.files import FolderRemote

        return FolderRemote(self.folder / "ledgers" / ledger / "spare")

    def place(self, database: Path) -> Place | None:
        if (file := self._place_files.get(database)) is None:
            file = self._place_files[database] = str(self._place_file(str(database)))
        return _read_place(file)

    def places(self, ledger: str) -> list[Place]:
        found = map(_read_place, sorted((self.folder / "places").glob("*.json")))
        return [place for place in found if place and place.ledger == ledger]

    def record(self, place: Place) -> None:
        fields = {"path": os.fsencode(place.path).hex(), "ledger": place.ledger, "chain": place.chain}
        fields["readable_path"] = os.fsencode(place.path).decode(errors="replace")
        _write(self._place_file(place.path), fields)

    def move(self, place: Place, database: Path) -> bool:
        """Hand a chain to the database's new path. Of two copies that both try, the rename lets only one succeed."""
        try:
            os.rename(self._place_file(place.path), self._place_file(str(database)))
            self.record(place._replace(path=str(database)))
        except OSError:
            return False
        return True

    def forget(self, database: Path) -> None:
        self._place_file(str(database)).unlink(missing_ok=True)

    def losses(self, ledger: str) -> dict[str, Loss]:
        folder = self.folder / "ledgers" / ledger / "losses"
        if not os.access(folder, os.F_OK):
            return {}
        return {file.stem: loss for file in sorted(folder.glob("*.json")) if (loss := _read_loss(file))}

    def record_loss(self, ledger: str, chain: str, loss: Loss) -> None:
        fields = {**loss._asdict(), "set_aside": os.fsencode(loss.set_aside).decode(errors="replace")}
        file = self.folder / "ledgers" / ledger / "losses" / f"{chain}.json"
        _write(file, fields)

    def _place_file(self, path: str) -> Path:
        return self.folder / "places" / f"{sha256(os.fsencode(path)).hexdigest()[:32]}.json"


def _write(file: Path, fields: object) -> None:
    replace_file(file, orjson.dumps(fields) + b"\n", durable=True)


def _read_place(file: Path | str) -> Place | None:
    try:
        return _parse_place(Path(file).read_bytes())
    except OSError:
        return None


@lru_cache(maxsize=16)
def _parse_place(content: bytes) -> Place | None:
    try:
        fields = orjson.loads(content)
        place = Place(os.fsdecode(bytes.fromhex(fields["path"])), fields["ledger"], fields["chain"])
        return place if place.ledger.isalnum() and place.chain.isalnum() else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def _read_loss(file: Path) -> Loss | None:
    try:
        fields = orjson.loads(file.read_bytes())
        return Loss(int(fields["kept"]), int(fields["known"]), str(fields["set_aside"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
