"""A model endpoint on loopback that plays a script, and keeps every request that a host sends it."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TRIES = 5


@dataclass
class Call:
    """The model calls a tool. Its arguments are text where the tool takes free text."""

    tool: str
    arguments: dict | str
    namespace: str | None = None
    tokens: int = 1  # The size of the context, as the model reports it.
    until: Callable | None = None  # The call is made again until the next request passes this.
    says: str = ""  # What the model writes before the call.


@dataclass
class Limit:
    """The endpoint answers this request and every later one with the status 429."""

    body: dict
    headers: dict = field(default_factory=dict)


class Script:
    """Plays its named steps in order, one a request. Once out of steps, the model only stops."""

    LAST_WORDS = "The oven timer is written down."
    AFTERTHOUGHT = "Not at a stopping point yet."

    def __init__(self, steps):
        self.turns = []
        self.others = []
        self.stops = 0
        self.done = threading.Event()
        self.when_done = lambda: None
        self._outcomes = {}
        self._playing = self._play(steps)

    def reply(self, request):
        self.turns.append(request)
        return next(self._playing)

    def after(self, step):
        """The request that carries a step's outcome back to the model."""
        return self._outcomes.get(step, {})

    def _play(self, steps):
        for name, step in steps.items():
            while isinstance(step, Limit):
                self.done.set()
                yield step
            for _ in range(_TRIES):
                yield step
                if not isinstance(step, Call) or step.until is None or step.until(self.turns[-1]):
                    break
                time.sleep(2)
            self._outcomes[name] = self.turns[-1]
        self.when_done()
        while True:
            self.stops += 1
            self.done.set()
            yield self.LAST_WORDS if self.stops == 1 else self.AFTERTHOUGHT


@contextmanager
def serving(host, script):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not host.is_turn(self.path, request):
                script.others.append({"path": self.path, "request": request})
                self.send_error(404)
                return
            reply = script.reply(request)
            if isinstance(reply, Limit):
                self.send_response(429)
                for header in {"Content-Type": "application/json", **reply.headers}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(reply.body).encode())
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in host.stream(reply, len(script.turns)):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def handle(self):
            with suppress(ConnectionError):  # One session kills its host.
                super().handle()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
