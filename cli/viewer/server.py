"""The served viewer: GET routes only, on the loopback address only."""

import errno
import json
import os
import socket
import subprocess
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cli.framework import report
from cli.viewer import page
from handoff_ledger import HandoffError, NotFound, Refused, Unavailable, Workspace

ADDRESS = "127.0.0.1"
USUAL_PORT = 7341
_HITS = 50
# After checking the files' dates, the watcher sleeps this many times as long as the check took.
_REST_AFTER_LOOKING = 20
_HEADERS = {
    "Content-Security-Policy": page.SERVED_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Query = dict[str, str]


class Watcher:
    """Keeps a verdict up to date while a page is open, without ever making a request wait for it."""

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._verdict: dict[str, Any] | None = None
        self._verified_redactions: int | None = None
        self._redactions: tuple[str, int | None] = "", None
        """The last stamp, and how many redactions there were then."""
        self._pinned: list[str] = []
        self._is_checking = True
        self._wanted = threading.Event()
        self._stopped = threading.Event()
        self._starting = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def pulse(self) -> dict[str, Any]:
        """The newest verdict, whether a newer is on its way, and a `stamp` that changes with the events.

        `pins` also changes with the pinned files.
        A verdict can quote text, so one from before the last of the `redactions` is withheld.
        """
        self._wanted.set()
        stamp, redactions = self._catch_up()
        verdict = self._verdict if self._verified_redactions == redactions else None
        pins = self._work.view_stamp(pinned=self._pinned)
        return {
            "stamp": stamp,
            "pins": pins,
            "checking": self._is_checking,
            "verdict": verdict,
            "redactions": redactions,
        }

    def _catch_up(self) -> tuple[str, int | None]:
        """Return the stamp and the number of redactions. If the events have changed, list the pinned files again."""
        stamp, (known, count) = self._work.view_stamp(), self._redactions
        if stamp != known:
            with suppress(HandoffError):  # the verdict reports a ledger that cannot be read
                count = self._work.redactions()
                self._pinned = self._work.view_pinned()
            self._redactions = stamp, count
        return stamp, count

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
            self._wanted.set()
            if self._process:
                self._process.kill()

    def _watch(self) -> None:
        verified = None
        while self._wanted.wait() and not self._stopped.is_set():
            self._wanted.clear()
            started = time.monotonic()
            try:
                stamp = self._work.view_stamp(files=True)
            except HandoffError:  # config.toml is at fault, which verify will say
                stamp = self._work.view_stamp()
            rest = (time.monotonic() - started) * _REST_AFTER_LOOKING
            if stamp != verified:
                self._is_checking = True
                _, redactions = self._catch_up()
                self._verdict = {**self._verify(), "time": datetime.now(UTC).isoformat()}
                self._verified_redactions, self._is_checking = redactions, False
                verified = None if self._verdict["status"] == "unknown" else stamp
            self._stopped.wait(rest if verified else 5)

    def _verify(self) -> dict[str, Any]:
        """Run `verify` in another process. In a thread it would hold the interpreter and slow every request."""
        command = [sys.executable, "-P", "-m", "handoff_ledger", "verify", "--json"]
        environment = {**os.environ, "HANDOFF_HOME": str(self._work.home.folder.absolute())}
        try:
            with self._starting:
                if self._stopped.is_set():
                    return _no_verdict("The viewer has stopped.")
                self._process = process = subprocess.Popen(
                    command,
                    cwd=self._work.root,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                )
            output, errors = process.communicate()
        except OSError as error:
            return _no_verdict(str(error))
        with suppress(ValueError):
            told: dict[str, Any] = json.loads(output)
            return told if "headline" in told else _no_verdict(str(told.get("error", "")))
        return _no_verdict(errors.decode(errors="replace").strip())


def _no_verdict(why: str) -> dict[str, Any]:
    return {
        "status": "unknown",
        "headline": f"The ledger could not be verified. {why}",
        "remedy": "To see why:  handoff verify",
        "problems": [],
        "remarks": [],
    }


def serve(work: Workspace, port: int | None, *, open_browser: bool) -> None:
    """Serve until interrupted."""
    with _listen(port) as listener:
        watcher = Watcher(work)
        config = uvicorn.Config(application(work, watcher), log_level="error", lifespan="off", ws="none")
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
        try:
            with suppress(KeyboardInterrupt):
                report({"url": url}, f"Read-only viewer at {url}  (Ctrl-C stops it)")
                sys.stdout.flush()
                if open_browser:
                    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
                _Server(config, watcher).run([listener])
        finally:
            watcher.stop()


class _Server(uvicorn.Server):
    """Stops a running verify at shutdown, since after a SIGTERM uvicorn ends the process itself."""

    def __init__(self, config: uvicorn.Config, watcher: Watcher) -> None:
        super().__init__(config)
        self._watcher = watcher

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._watcher.stop()
        await super().shutdown(sockets)


def application(work: Workspace, watcher: Watcher) -> Starlette:
    readers: dict[str, Callable[[Query], object]] = {
        "pulse": lambda query: watcher.pulse(),
        "overview": lambda query: work.view_overview(),
        "present": lambda query: work.view_present(),
        "attention": lambda query: page.attention(work),
        "timeline": lambda query: work.view_timeline(_number(query, "at"), **_filters(query)),
        "document": lambda query: work.view_document(query.get("doc", "handshake"), _number(query, "at")),
        "moment": lambda query: work.view_moment(_number(query, "at"), time=query.get("time")),
        "comparison": lambda query: work.view_comparison(
            query.get("doc", "handshake"), _number(query, "from"), _number(query, "at")
        ),
        "documents": lambda query: work.view_documents(_number(query, "skip") or 0, kind=query.get("kind")),
        "story": lambda query: work.view_story(query.get("event", "")),
        "ids": lambda query: work.view_ids(query.get("of", "").split()),
        "sessions": lambda query: work.view_sessions(_number(query, "skip") or 0, by=query.get("by")),
        "session": lambda query: work.view_session(query.get("key", "")),
        "audit": lambda query: page.attention(work)["findings"],
        "tasks": lambda query: work.tasks().data,
        "checkpoint": lambda query: work.checkpoint()["text"],
        "search": lambda query: work.search(
            query.get("q", ""), **_filters(query), limit=_HITS, match="any" if query.get("match") == "any" else "all"
        ),
    }
    fixed = {"/": Response(page.served_page(), 200, _HEADERS, "text/html")}
    for names, kind in ((page.STYLES, "text/css"), (page.SERVED_SCRIPTS, "text/javascript")):
        fixed |= {f"/static/{name}": Response(page.read(name), 200, _HEADERS, kind) for name in names}
    routes = [Route(path, response, methods=["GET"]) for path, response in fixed.items()]
    routes += [Route(f"/api/{name}", _answering(reader)) for name, reader in readers.items()]
    # A site that points its own name at this address still sends that name as the Host.
    own_host = Middleware(TrustedHostMiddleware, allowed_hosts=[ADDRESS, "localhost"], www_redirect=False)
    return Starlette(routes=routes, middleware=[own_host])


def _answering(reader: Callable[[Query], object]) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        try:
            answer, status = reader({name: value for name, value in request.query_params.items() if value}), 200
        except HandoffError as error:
            answer = {"error": error.message, "remedy": error.remedy}
            status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, Refused) else 409
        return Response(json.dumps(answer), status, _HEADERS, "application/json")

    return respond


def _number(query: Query, name: str) -> int | None:
    text = query.get(name)
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Refused(f"In this address, {name} is not a whole number.", "correct it, or leave it out")
    return None if text is None else int(text)


def _filters(query: Query) -> dict[str, Any]:
    return {name: query.get(name) for name in ("by", "type", "since", "until")}


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used: {os.strerror(error.errno or 0)}"
        raise Unavailable(f"Port {port} {why}.", "handoff view  (with no --port, it finds a free one)") from None
    # Without this, each answer on a reused connection waits 40 ms for the browser's delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
