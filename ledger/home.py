"""HANDOFF_HOME: what this machine keeps about its ledgers, outside every workspace.

places/{hash of a database's path}.json     which ledger and chain were last written there, and by which copy
ledgers/{ledger}/former/{chain}.json        such a record, after another chain took its path
ledgers/{ledger}/keys/{name}.key            private keys
ledgers/{ledger}/spare/                     the spare copy, whose checkpoints are the anchors
ledgers/{ledger}/captured/{hash}            the private text of a capture
ledgers/{ledger}/share-captures             there if the operator has this machine share that text
ledgers/{ledger}/losses/{chain}.json        a chain that repair closed, having found only its first events
"""

import os
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import orjson

from ledger.disk import names_in, replace_file
from ledger.keys.operator_key import Unlocker
from ledger.schemas import NUMBER, TEXT, Schema, matching, record
from ledger.stamps import may_be_backup, stamp_of

if TYPE_CHECKING:
    from ledger.spare.files import SpareCopy

_ID = matching("[0-9A-Za-z]+")
_PLACE = Schema(record(required=False, path=matching("([0-9a-f]{2})*"), ledger=_ID, chain=_ID, stamp=TEXT))
_NO_COPY = "none"
_LOSS = Schema(record(kept=NUMBER, known=NUMBER, set_aside=TEXT))


class DatabasePlace(NamedTuple):
    """Which copy of a ledger extends a chain, and where its database was when it last did."""

    path: str
    ledger: str
    chain: str
    stamp: str | None = None
    """The copy's stamp. Version 0.1.0 recorded none."""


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

    def captured_folder(self, ledger: str) -> Path:
        return self.folder / "ledgers" / ledger / "captured"

    def sharing_flag(self, ledger: str) -> Path:
        return self.folder / "ledgers" / ledger / "share-captures"

    def spare(self, ledger: str) -> "SpareCopy":
        from ledger.spare.files import SpareCopy  # most reads do not need it

        return SpareCopy(self.folder / "ledgers" / ledger / "spare")

    def ledgers(self) -> list[str]:
        return [folder.name for folder in _listed(self.folder / "ledgers")]

    def knows(self, ledger: str) -> bool:
        """Whether this machine has ever written to the ledger, or joined it."""
        return os.path.isdir(self.folder / "ledgers" / ledger)

    def is_hidden(self) -> bool:
        """Whether this user may not look into the folder, as in a strict sandbox."""
        try:
            os.listdir(self.folder)
        except OSError as error:
            return isinstance(error, PermissionError)
        return False

    def last_at(self, database: Path) -> DatabasePlace | None:
        """What was last written at this path. The folder may since have been moved, or reused for another project."""
        return _read_place(self._place_file(str(database)))

    def place(self, database: Path, ledger: str) -> DatabasePlace | None:
        """The record of this copy, wherever it last wrote, or else of the copy whose backup it may be."""
        last, stamp = self.last_at(database), stamp_of(database)
        last = last if last and last.ledger == ledger else None
        if stamp is None or (last and last.stamp == stamp):
            return last
        places = self.places(ledger)
        # A file system's snapshot has the same stamp as its original, which is then still in its place.
        moved = (one for one in places if one.stamp == stamp and not self._is_elsewhere(one, database))
        return next(moved, last if last and may_be_backup(stamp, last.stamp) else None)

    def has_original_of(self, database: Path, ledger: str) -> bool:
        """Whether the folder was copied from one that is on record, and still has that one's name."""
        stamp, others = stamp_of(database), (place.stamp for place in self.places(ledger))
        return bool(stamp) and any(other and other != stamp and may_be_backup(stamp, other) for other in others)

    def places(self, ledger: str) -> list[DatabasePlace]:
        files = (*_listed(self.folder / "places", ".json"), *_listed(self._former(ledger), ".json"))
        return [place for place in map(_read_place, files) if place and place.ledger == ledger]

    def current_places(self) -> list[DatabasePlace]:
        """What was last written at each path, for every ledger."""
        return list(filter(None, map(_read_place, _listed(self.folder / "places", ".json"))))

    def record(self, place: DatabasePlace) -> None:
        """Record a copy's new chain. Its earlier one, if it had one, belongs to no copy from now on."""
        self._make_way(place)
        for earlier in self.places(place.ledger):
            is_ours = earlier.stamp == place.stamp and not self._is_elsewhere(earlier, Path(place.path))
            if is_ours and place.stamp and earlier.chain != place.chain:
                self._retire(earlier._replace(stamp=_NO_COPY))
        _write_place(self._place_file(place.path), place)

    def move(self, place: DatabasePlace, database: Path) -> bool:
        """Hand a chain to the copy at `database`. Of two that both try, the rename lets only one succeed."""
        moved = place._replace(path=str(database), stamp=stamp_of(database))
        try:
            self._make_way(moved)
            self._file_of(place).rename(self._place_file(moved.path))
            _write_place(self._place_file(moved.path), moved)
        except OSError:
            return False
        return True

    def forget(self, database: Path) -> None:
        """Note that the copy at this path was put away on purpose."""
        if last := self.last_at(database):
            self._retire(last._replace(stamp=_NO_COPY))

    def losses(self, ledger: str) -> dict[str, Loss]:
        folder = self.folder / "ledgers" / ledger / "losses"
        return {file.stem: Loss(**loss) for file in _listed(folder, ".json") if (loss := _LOSS.read(file))}

    def record_loss(self, ledger: str, chain: str, loss: Loss) -> None:
        fields = {**loss._asdict(), "set_aside": os.fsencode(loss.set_aside).decode(errors="replace")}
        _write(self.folder / "ledgers" / ledger / "losses" / f"{chain}.json", fields)

    def _is_elsewhere(self, place: DatabasePlace, database: Path) -> bool:
        return place.path != str(database) and stamp_of(place.path) == place.stamp

    def _make_way(self, place: DatabasePlace) -> None:
        """Keep the record of whatever had the path before. That copy may only have moved."""
        if (last := self.last_at(Path(place.path))) and last.chain != place.chain:
            self._retire(last._replace(stamp=last.stamp or _NO_COPY))

    def _retire(self, place: DatabasePlace) -> None:
        file, former = self._file_of(place), self._former(place.ledger) / f"{place.chain}.json"
        _write_place(former, place)
        if file != former:
            file.unlink(missing_ok=True)

    def _file_of(self, place: DatabasePlace) -> Path:
        last = self.last_at(Path(place.path))
        is_last = last is not None and last.chain == place.chain
        return self._place_file(place.path) if is_last else self._former(place.ledger) / f"{place.chain}.json"

    def _former(self, ledger: str) -> Path:
        return self.folder / "ledgers" / ledger / "former"

    def _place_file(self, path: str) -> Path:
        return self.folder / "places" / f"{sha256(os.fsencode(path)).hexdigest()[:32]}.json"


def _write(file: Path, fields: object) -> None:
    replace_file(file, orjson.dumps(fields) + b"\n", durable=True)


def _read_place(file: Path) -> DatabasePlace | None:
    """Read a place file, or return None if it is missing or damaged."""
    saved = _PLACE.read(file)
    if not saved or not {"path", "ledger", "chain"} <= saved.keys():
        return None
    return DatabasePlace(**{**saved, "path": os.fsdecode(bytes.fromhex(saved["path"]))})


def _write_place(file: Path, place: DatabasePlace) -> None:
    path = os.fsencode(place.path)
    fields = {**place._asdict(), "path": path.hex(), "readable_path": path.decode(errors="replace")}
    _write(file, {name: value for name, value in fields.items() if value is not None})


def _listed(folder: Path, suffix: str = "") -> list[Path]:
    return [folder / name for name in names_in(folder) if name.endswith(suffix)]
