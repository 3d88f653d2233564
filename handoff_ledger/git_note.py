"""A note in git's own folder, which outlasts `git clean` and moves with the repository, but is in no clone.

It names the project's ledger. While HANDOFF_HOME cannot be written, it also has the newest checkpoint, from which
`repair` can tell that events are missing.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from handoff_ledger.checkouts import checkout_top, common_folder, read_text
from ledger.disk import remove_file, replace_file


class GitNote:
    def __init__(self, root: Path) -> None:
        self._file: Path | None = None
        if (top := checkout_top(root)) and os.path.isdir(common := common_folder(top)):
            name = sha256(os.fsencode(root.relative_to(top).as_posix())).hexdigest()[:8]
            self._file = Path(common, f"handoff-ledger-{name}")
        ledger, _, checkpoint = (read_text(str(self._file)) if self._file else "").partition("\n")
        self.ledger = ledger if ledger.isalnum() else None
        self.checkpoint = f"{checkpoint}\n".encode(errors="replace") if checkpoint else b""

    def save(self, ledger: str, checkpoint: bytes = b"") -> None:
        if self._file and (ledger, checkpoint) != (self.ledger, self.checkpoint):
            with suppress(OSError):  # a sandbox may protect git's folder too
                replace_file(self._file, f"{ledger}\n".encode() + checkpoint)

    def remove(self) -> None:
        if self._file:
            remove_file(self._file)
