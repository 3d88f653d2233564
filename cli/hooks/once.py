"""Lets only one of our hooks handle an event, where a host runs several: its own, Claude Code's and a plugin's.

Settings cannot tell which will run, since a host skips the hooks that it does not trust. So the first to run leaves a
marker, and for a short while hooks from other sources stand back. The same source firing again is a new event.
"""

import os
import time
from binascii import crc32

from handoff_ledger.checkouts import read_bytes

# A marker counts for its period and the next, which covers hooks that run one after another.
_PERIOD_SECONDS = 30


def is_first(folder: str, event: str, source: str) -> bool:
    """Whether `source` is the one to handle `event`. If no marker can be written, every source is."""
    period = int(time.time() // _PERIOD_SECONDS)
    earlier, marker = (os.path.join(folder, f"{at}.{crc32(ascii(event).encode())}") for at in (period - 1, period))
    ours = ascii(source).encode()
    if read_bytes(earlier) not in (b"", ours):
        return False
    try:
        os.makedirs(folder, exist_ok=True)
        with open(marker, "xb") as file:
            file.write(ours)
        for name in os.listdir(folder):
            if name.partition(".")[0] not in (str(period - 1), str(period), str(period + 1)):
                os.unlink(os.path.join(folder, name))
    except FileExistsError:
        return read_bytes(marker) == ours
    except OSError:
        pass
    return True
