"""A note in git's own folder, which outlasts `git clean` and moves with the repository, but is in no clone."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from handoff_ledger.checkouts import checkout_top, common_folder, read_bytes
from ledger.disk import remove_file, replace_file

_PREFIX = "handoff-ledger-"


class GitNote:
    """If it is missing or damaged, its fields are empty."""

    def __init__(self, root: Path) -> None:
        self.file: Path | None = None
        if (top := checkout_top(root)) and os.path.isdir(common := common_folder(top)):
            name = sha256(os.fsencode(root.relative_to(top).as_posix())).hexdigest()[:8]
            self.file = Path(common, f"{_PREFIX}{name}.json")
        self._saved = saved = _read(self.file) if self.file else {}
        self.ledger: str | None = saved["ledger"] if saved.get("ledger", "").isalnum() else None
        self.earlier: list[str] = saved.get("earlier", "").split()
        """The ledgers that this one replaced, which older branches still name."""
        self.settings: str = saved.get("settings", "")
        """The config.toml that was last in force. It may be one that git does not have."""
        self.is_private = saved.get("mode") == "private"
        self.checkpoint: bytes = saved.get("checkpoint", "").encode()
        """The newest checkpoint, while HANDOFF_HOME cannot take it. It shows `repair` what is missing."""

    def save(self, ledger: str, settings: str, *, is_private: bool, checkpoint: bytes = b"") -> None:
        earlier = {*self.earlier, self.ledger or ledger} - {ledger}
        fields = {"ledger": ledger, "earlier": " ".join(sorted(earlier)), "settings": settings}
        fields |= {"mode": "private" if is_private else "shared", "checkpoint": checkpoint.decode()}
        if self.file is None or fields == self._saved:
            return
        with suppress(OSError):  # a sandbox may protect git's folder too
            if self.ledger != ledger:  # it may have been moved here from another folder of the repository
                for other in self.file.parent.glob(f"{_PREFIX}*.json"):
                    if _read(other).get("ledger") == ledger:
                        remove_file(other)
            replace_file(self.file, orjson.dumps(fields))

    def remove(self) -> None:
        if self.file:
            remove_file(self.file)


def _read(file: Path) -> dict[str, Any]:
    with suppress(ValueError, AttributeError):
        return {name: text for name, text in orjson.loads(read_bytes(str(file))).items() if isinstance(text, str)}
    return {}
