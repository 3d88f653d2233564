"""HANDOFF_HOME: what this machine keeps about its ledgers, outside every workspace.

places/{hash of a database's path}.json     which ledger and chain that database holds
ledgers/{ledger}/keys/{name}.key            private keys
ledgers/{ledger}/spare/                     the spare copy, whose checkpoints are the anchors
ledgers/{ledger}/losses/{chain}.json        a chain that repair closed, having found only its first events
"""

import os
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from ledger.disk import replace_file
from ledger.keys.operator_key import Unlocker
from ledger.schemas import NUMBER, TEXT, Schema, matching, record

if TYPE_CHECKING:
    from ledger.spare.files import SpareCopy

_ID = matching("[0-9A-Za-z]+")
_PLACE = Schema(record(path=matching("([0-9a-f]{2})*"), ledger=_ID, chain=_ID))
_LOSS = Schema(record(kept=NUMBER, known=NUMBER, set_aside=TEXT))


class DatabasePlace(NamedTuple):
    """Which ledger the database at a path holds, and which chain it extends."""

    path: str
    ledger: str
    chain: str


class Loss(NamedTuple):
    """A chain that `repair` closed because it could not find the chain's last events."""

    kept: int
    """How many of the chain's events survive."""
    known: int
    """How many it is known to have had."""
    set_aside: str
    """Where the damaged database was kept."""


class Home:
    def __init__(self, folder: Path | None = None) -> None:
        chosen = folder or os.environ.get("HANDOFF_HOME")
        self._chosen = Path(chosen).expanduser().resolve() if chosen else None
        self.unlocker = Unlocker()

    @cached_property
    def folder(self) -> Path:
        """The folder's path. It is looked up on first use, since most reads do not need it."""
        if self._chosen:
            return self._chosen
        import platformdirs

        return platformdirs.user_data_path("handoff-ledger", appauthor=False).expanduser().resolve()

    def keys_folder(self, ledger: str) -> Path:
        return self.folder / "ledgers" / ledger / "keys"

    def spare(self, ledger: str) -> "SpareCopy":
        from ledger.spare.files import SpareCopy  # most reads do not need it

        return SpareCopy(self.folder / "ledgers" / ledger / "spare")

    def place(self, database: Path) -> DatabasePlace | None:
        return _read_place(self._place_file(str(database)))

    def places(self, ledger: str) -> list[DatabasePlace]:
        found = map(_read_place, sorted((self.folder / "places").glob("*.json")))
        return [place for place in found if place and place.ledger == ledger]

    def record(self, place: DatabasePlace) -> None:
        fields = {"path": os.fsencode(place.path).hex(), "ledger": place.ledger, "chain": place.chain}
        fields["readable_path"] = os.fsencode(place.path).decode(errors="replace")
        _write(self._place_file(place.path), fields)

    def move(self, place: DatabasePlace, database: Path) -> bool:
        """Hand a chain to the database's new path. Of two copies that both try, the rename lets only one succeed."""
        try:
            self._place_file(place.path).rename(self._place_file(str(database)))
            self.record(place._replace(path=str(database)))
        except OSError:
            return False
        return True

    def forget(self, database: Path) -> None:
        self._place_file(str(database)).unlink(missing_ok=True)

    def losses(self, ledger: str) -> dict[str, Loss]:
        folder = self.folder / "ledgers" / ledger / "losses"
        return {file.stem: Loss(**loss) for file in sorted(folder.glob("*.json")) if (loss := _LOSS.read(file))}

    def record_loss(self, ledger: str, chain: str, loss: Loss) -> None:
        fields = {**loss._asdict(), "set_aside": os.fsencode(loss.set_aside).decode(errors="replace")}
        _write(self.folder / "ledgers" / ledger / "losses" / f"{chain}.json", fields)

    def _place_file(self, path: str) -> Path:
        return self.folder / "places" / f"{sha256(os.fsencode(path)).hexdigest()[:32]}.json"


def _write(file: Path, fields: object) -> None:
    replace_file(file, orjson.dumps(fields) + b"\n", durable=True)


def _read_place(file: Path) -> DatabasePlace | None:
    """Read a place file, or return None if it is missing or damaged."""
    saved = _PLACE.read(file)
    return saved and DatabasePlace(os.fsdecode(bytes.fromhex(saved["path"])), saved["ledger"], saved["chain"])
