"""A model endpoint on loopback that plays a script, and keeps every request that a host sends it."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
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


class Script:
    """Plays its named steps in order, one a request. Once out of steps, the model only stops."""

    LAST_WORDS = "The oven timer is written down."

    def __init__(self, steps):
        self.turns = []
        self.others = []
        self.stops = 0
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
            for _ in range(_TRIES):
                yield step
                if not isinstance(step, Call) or step.until is None or step.until(self.turns[-1]):
                    break
                time.sleep(2)
            self._outcomes[name] = self.turns[-1]
        self.when_done()
        while True:
            self.stops += 1
            yield self.LAST_WORDS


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
