"""The served viewer: GET routes only, on the loopback address only."""

import errno
import json
import os
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cli.viewer import page
from cli.viewer.watcher import Watcher
from handoff_ledger import HandoffError, NotFound, Refused, Unavailable, Workspace

ADDRESS = "127.0.0.1"
USUAL_PORT = 7341
_HITS = 50
_HEADERS = {
    "Content-Security-Policy": page.SERVED_POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Query = dict[str, str]


def serve(work: Workspace, port: int | None, announce: Callable[[str], None], *, open_browser: bool) -> None:
    """Serve until interrupted."""
    with _listen(port) as listener:
        watcher = Watcher(work)
        config = uvicorn.Config(application(work, watcher), log_level="error", lifespan="off", ws="none")
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
        try:
            with suppress(KeyboardInterrupt):
                announce(url)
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
        "timeline": lambda query: work.view_timeline(_number(query, "at"), **_filters(query)),
        "document": lambda query: work.view_document(query.get("doc", "handshake"), _number(query, "at")),
        "documents": lambda query: work.view_documents(_number(query, "skip") or 0),
        "story": lambda query: work.view_story(query.get("event", "")),
        "sessions": lambda query: work.view_sessions(_number(query, "skip") or 0),
        "audit": lambda query: work.audit(),
        "tasks": lambda query: work.tasks().data,
        "checkpoint": lambda query: work.checkpoint()["text"],
        "search": lambda query: work.search(query.get("q", ""), **_filters(query), limit=_HITS),
    }
    routes = [Route("/", _fixed(page.served_page(), "text/html"))]
    for names, kind in ((page.STYLES, "text/css"), (page.SERVED_SCRIPTS, "text/javascript")):
        routes += [Route(f"/static/{name}", _fixed(page.read(name), kind)) for name in names]
    routes += [Route(f"/api/{name}", _answering(reader)) for name, reader in readers.items()]
    # A site that points its own name at this address still sends that name as the Host.
    own_host = Middleware(TrustedHostMiddleware, allowed_hosts=[ADDRESS, "localhost"], www_redirect=False)
    return Starlette(routes=routes, middleware=[own_host])


def _fixed(text: str, kind: str) -> Callable[[Request], Any]:
    async def respond(request: Request) -> Response:
        return Response(text, headers=_HEADERS, media_type=kind)

    return respond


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
