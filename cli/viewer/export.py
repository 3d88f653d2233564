"""One HTML file that holds the page, a range of the ledger, a verdict and the checkpoint."""

from pathlib import Path
from typing import Any

from cli.output import progress_bar
from cli.viewer.page import exported_page
from handoff_ledger import Broken, Refused, Unavailable, Workspace

MOST_BYTES = 25_000_000
_MARK = b'<meta name="generator" content="handoff-ledger">'


def write_export(work: Workspace, path: Path, *, since: str | None, until: str | None) -> dict[str, Any]:
    try:
        _require_replaceable(path)
        data = _gather(work, since, until)
        page = exported_page(data).encode()
        if len(page) > MOST_BYTES:
            message = f"The page would take {len(page) // 10**6} MB, and more than {MOST_BYTES // 10**6} is unwieldy."
            raise Refused(message, "give a shorter range with --since and --until")
        path.write_bytes(page)
    except OSError as error:
        raise Unavailable(f"{path} cannot be written: {error.strerror}.", "give --export another path") from None
    verdict = data["verdict"]
    return {
        "path": str(path),
        "events": len(data.get("events", ())),
        "bytes": len(page),
        "status": verdict["status"],
        "verdict": verdict["headline"],
    }


def _gather(work: Workspace, since: str | None, until: str | None) -> dict[str, Any]:
    """Collect the page's data. A broken ledger is exported as far as it can be read, to serve as an incident report."""
    try:
        data = work.view_excerpt(since=since, until=until)
    except Broken as error:
        data = {"error": error.message, "remedy": error.remedy}
    try:
        data["checkpoint"] = work.checkpoint()["text"]
    except Broken:
        data["checkpoint"] = None
    # Last, so that the verdict covers all that was read.
    with progress_bar("Verifying") as progress:
        verdict = work.verify(progress=progress)
    return {**data, "verdict": {**verdict.as_json(), "time": work.clock().isoformat()}}


def _require_replaceable(path: Path) -> None:
    if not path.parent.is_dir():
        raise Refused(f"There is no folder {path.parent}.", "make it, or give --export another path")
    if path.is_dir():
        raise Refused(f"{path} is a folder.", "name a file: handoff view --export ledger.html")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK not in file.read(500):
                raise Refused(f"{path} is already there, and is not an earlier export.", "give --export a new name")
