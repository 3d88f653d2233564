"""Evidence from a file: a hash of some of its lines. Lines that only moved have not changed."""

import re
import sys
from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate
from os.path import isfile  # unlike pathlib's, it never raises
from pathlib import Path
from typing import Any
from zlib import crc32

from handoff_ledger.checkouts import checkout_holding
from handoff_ledger.layout import Layout
from ledger.disk import read_limited
from ledger.errors import Refused, TooLarge
from projections.bodies import Body
from projections.quoting import quote_argument
from projections.rules.entry_records import CLAIMS, Entry
from projections.state.state import State
from projections.views.branches import Checkout, Elsewhere, PinCheck, Standing, place

MAX_BYTES = 16 << 20


def pinned_root(specs: Sequence[str], folder: Path, layout: Layout) -> Path:
    """The root of the worktree that holds the files to be pinned, since pins are judged on that worktree's branch."""
    files = (str((folder / _parse(spec, folder)[0]).resolve()) for spec in specs)
    roots = sorted({found.root for file in files if (found := checkout_holding(file, str(layout.database)))})
    if len(roots) > 1:
        raise Refused(f"The files are in different checkouts: {', '.join(roots)}.", "make one call for each checkout")
    return Path(roots[0]) if roots else layout.root


def pin(spec: str, folder: Path, root: Path) -> dict[str, Any]:
    """One item of a body's `pins`, from PATH, PATH:LINE or PATH:FROM-TO."""
    name, ranged = _parse(spec, folder)
    path = (folder / name).resolve()
    if not path.is_relative_to(root):
        raise Refused(f"{name} is outside the project, where others could not check it.", _run_on("cat", "type", name))
    lines = _read_lines(path)
    if lines is None:
        raise Refused(f"{name} cannot be read, or is over 16 MiB.", _run_on("sha256sum", "certutil -hashfile", name))
    pinned: dict[str, Any] = {"path": path.relative_to(root).as_posix()}
    if ranged:
        first, last = int(ranged[2]), int(ranged[3] or ranged[2])
        if not 1 <= first <= last <= len(lines):
            remedy = f"--file {quote_argument(f'{name}:FROM-TO', 'PATH:FROM-TO')}"
            raise Refused(f"{name} has lines 1 to {len(lines)}, so not {first}-{last}.", remedy)
        pinned["first"], lines = first, lines[first - 1 : last]
    return {**pinned, "lines": len(lines), "sha256": _digest(lines), "sum": sum(map(crc32, lines))}


def _parse(spec: str, folder: Path) -> tuple[str, re.Match[str] | None]:
    """The name of an existing file, and the match that holds its line numbers if any were given."""
    ranged = None if isfile(folder / spec) else re.fullmatch(r"(.+):L?([0-9]{1,9})(?:-L?([0-9]{1,9}))?", spec)
    name = ranged[1] if ranged else spec
    if not isfile(folder / name):
        raise Refused(f"{name} is not a file.", "give --file PATH or --file PATH:FROM-TO")
    return name, ranged


def _run_on(in_sh: str, in_cmd: str, name: str) -> str:
    """Suggest a `--run` that reads the file. If its name would need nested quotes, name only the program."""
    program, path = in_cmd if sys.platform == "win32" else in_sh, str(Path(name))
    if re.fullmatch(r"[\w./:\\-]+" if sys.platform == "win32" else r"[\w./-]+", path):
        return f'--run "{program} {path}"'
    return f"use --run with a command that reads it, such as {program}"


class PinChecker:
    """Says whether a claim's pinned lines are still in the working tree. Each file is read once."""

    def __init__(self, state: State, root: Path, checkout: Checkout | None) -> None:
        self.state = state
        self.root = root
        self.checkout = checkout
        self._files: dict[str, list[bytes] | None] = {}

    def changed(self, entry: Entry) -> PinCheck:
        """Whether any of an entry's pinned lines have changed, unless they are another branch's. None with no pin."""
        pinned_by = entry.get("pins") if CLAIMS.includes(entry) else None
        if not pinned_by or not (pins := self.state.body(pinned_by).parts("pins")):
            return None
        if (standing := self._standing(pinned_by)) in ("apart", "unknown"):
            return Elsewhere(place(self.state, pinned_by), is_sure=standing == "apart")
        return not all(map(self._holds, pins))

    def survey(self, limit: int) -> dict[str, bool]:
        """What a handoff may record for everyone. A change that a branch made to inherited lines is only its own."""
        claims = (CLAIMS.of(self.state, key) for key in self.state.newest("pinned", limit))
        return {
            claim["id"]: self.changed(claim) is True
            for claim in claims
            if self._standing(claim.get("pins") or claim["id"]) in ("here", "merged", "old")
        }

    def _standing(self, event_id: str) -> Standing:
        return self.checkout.standing(event_id) if self.checkout else "here"

    def _holds(self, pinned: Body) -> bool:
        name = pinned.text("path")
        if name not in self._files:
            inside = isfile(self.root / name) and (self.root / name).resolve().is_relative_to(self.root)
            self._files[name] = _read_lines(self.root / name) if inside else None
        lines, count, digest = self._files[name], pinned.number("lines") or 0, pinned.text("sha256")
        if lines is None:
            return False
        if (first := pinned.number("first")) is None:
            return _digest(lines) == digest
        if _digest(lines[first - 1 : first - 1 + count]) == digest:
            return True
        # The sum of the lines' checksums finds where they may have moved to in one pass.
        sums, wanted = [0, *accumulate(map(crc32, lines))], pinned.number("sum")
        starts = (start for start in range(len(lines) - count + 1) if sums[start + count] - sums[start] == wanted)
        return count > 0 and any(_digest(lines[start : start + count]) == digest for start in starts)


def _read_lines(path: Path) -> list[bytes] | None:
    try:
        return read_limited(path, MAX_BYTES).removeprefix(b"\xef\xbb\xbf").splitlines()
    except (OSError, TooLarge):
        return None


def _digest(lines: list[bytes]) -> str:
    return sha256(b"\n".join(lines)).hexdigest()
