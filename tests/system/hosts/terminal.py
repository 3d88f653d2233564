"""A pseudo-terminal for a host's interactive mode, which types what a person would."""

import os
import re
import termios
import threading
import time
from contextlib import contextmanager, suppress

_CONTROL_OR_SPACE = re.compile(rb"\x1b\[[0-9;?<>=]*[ -/]*[@-~]|\s")
_WHERE_IS_THE_CURSOR = b"\x1b[6n"


@contextmanager
def terminal(screen, typing):
    """Yields Popen's options. `typing` maps words on the screen to the keys that answer them."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    watcher = threading.Thread(target=_watch, args=(ours, screen, dict(typing)), daemon=True)
    watcher.start()
    try:
        yield {"preexec_fn": lambda: os.login_tty(theirs)}
    finally:
        os.close(theirs)
        watcher.join(5)
        os.close(ours)


def _watch(ours, screen, typing):
    shown = b""
    with suppress(OSError, ValueError):  # The host has gone.
        while chunk := os.read(ours, 1 << 16):
            screen.buffer.write(chunk)
            if _WHERE_IS_THE_CURSOR in chunk:
                os.write(ours, b"\x1b[1;1R")
            shown += _CONTROL_OR_SPACE.sub(b"", chunk)
            for words in [words for words in typing if words.replace(" ", "").encode() in shown]:
                for keys in typing.pop(words):
                    time.sleep(2)  # Keys that come at once count as pasted.
                    os.write(ours, keys.encode())
