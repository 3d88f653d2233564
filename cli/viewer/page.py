"""Puts the page together: to be served, or as one file that also holds a range of the ledger and its verdict."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from cli.attention import whole_list
from cli.output import progress_bar
from handoff_ledger import Broken, HandoffError, Refused, Unavailable, Workspace
from handoff_ledger.redaction.outputs import EXPORT_DATA, EXPORT_MARK, Output, remember

STYLES = ("theme.css", "frame.css", "timeline.css", "panels.css", "present.css")
_SHARED = (
    "dom.js",
    "route.js",
    "ids.js",
    "place.js",
    "moments.js",
    "marks.js",
    "verdict.js",
    "diff.js",
    "document.js",
    "story.js",
    "lanes.js",
    "history.js",
    "lists.js",
    "sifting.js",
    "present.js",
    "session.js",
    "search.js",
)
SERVED_SCRIPTS = (*_SHARED, "source-served.js", "app.js")
_EXPORTED_SCRIPTS = (*_SHARED, "offline-search.js", "source-exported.js", "app.js")

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; img-src data:"
SERVED_POLICY = f"{_POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'none'"
MOST_BYTES = 25_000_000
# An export is sent on, and these findings can name this machine's folders and remotes.
_SETUP_FAULT = {
    "message": "A host, hook or remote is not working on the machine that made this export.",
    "remedy": "handoff status",
    "command": "handoff status",
}


def read(name: str) -> str:
    return (files("cli.viewer") / "static" / name).read_text("utf-8")


def served_page() -> str:
    head = [f'<link rel="stylesheet" href="/static/{name}">' for name in STYLES]
    return _fill(head, [f'<script src="/static/{name}"></script>' for name in SERVED_SCRIPTS])


def _exported_page(data: object) -> str:
    styles, scripts = [*map(read, STYLES)], [*map(read, _EXPORTED_SCRIPTS)]
    policy = f"{_POLICY}; script-src {_hashes(scripts)}; style-src {_hashes(styles)}"
    head = [f'<meta http-equiv="Content-Security-Policy" content="{policy}">']
    head += [f"<style>{style}</style>" for style in styles]
    # With no "<" in it, no text can end the element or open a comment.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    body = [f"{EXPORT_DATA}{text}</script>"]
    return _fill(head, body + [f"<script>{script}</script>" for script in scripts])


def _fill(head: list[str], body: list[str]) -> str:
    top, _, rest = read("page.html").partition("<!-- styles -->")
    middle, _, bottom = rest.partition("<!-- scripts -->")
    return "".join([top, "\n".join(head), middle, "\n".join(body), bottom])


def _hashes(texts: list[str]) -> str:
    return " ".join(f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in texts)


def write_export(work: Workspace, path: Path, *, since: str | None, until: str | None) -> dict[str, Any]:
    try:
        _require_replaceable(path)
        data = _gather(work, since, until)
        page = _exported_page(data).encode()
        if len(page) > MOST_BYTES:
            message = f"The page would take {len(page) // 10**6} MB, and more than {MOST_BYTES // 10**6} is unwieldy."
            raise Refused(message, "give a shorter range with --since and --until")
        path.write_bytes(page)
    except OSError as error:
        raise Unavailable(f"{path} cannot be written: {error.strerror}.", "give --export another path") from None
    remember(work.layout, [Output.of(path, page)])
    verdict = data["verdict"]
    return {
        "path": str(path),
        "events": len(data.get("events", ())),
        "bytes": len(page),
        "status": verdict["status"],
        "verdict": verdict["headline"],
    }


def attention(work: Workspace) -> dict[str, Any]:
    """Return the list that `audit` prints, and what the banner says."""
    findings = whole_list(work, private=False)
    for_operator = sum(found["who"] == "operator" for found in findings)
    return {
        "findings": findings,
        "count": len(findings),
        "for_operator": for_operator,
        "overwrite": work.view_overwrite(),
    }


def _add_attention(work: Workspace, data: dict[str, Any]) -> None:
    """Add the banner, which is of the whole ledger, and its list if the range reaches the newest event."""
    try:
        data["attention"] = attention(work)
    except HandoffError as error:
        data["attention"] = {"error": error.message, "remedy": error.remedy}
        return
    findings = data["attention"].pop("findings")
    if data["overview"]["last"] == data["overview"]["total"]:
        data["audit"] = [{**found, **_SETUP_FAULT} if found["kind"] == "setup" else found for found in findings]


def _gather(work: Workspace, since: str | None, until: str | None) -> dict[str, Any]:
    """Collect the page's data. A broken ledger is exported as far as it can be read, to serve as an incident report."""
    try:
        data = work.view_excerpt(since=since, until=until)
        _add_attention(work, data)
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
            if EXPORT_MARK not in file.read(500):
                raise Refused(f"{path} is already there, and is not an earlier export.", "give --export a new name")
