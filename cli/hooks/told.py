"""Remembers what is in a session's context already, so that it is not told twice.

It is kept apart from the session's journal, which goes when the host exits, since a host can continue a session later.
"""

import os
import time
from binascii import crc32

from cli.hooks.journal import append_line, read_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from handoff_ledger import Resumption

_KEPT_SECONDS = 30 * 24 * 3600  # as long as hosts keep a session


class Told:
    """The keys that a session was told: events' ids and files' names. A sub-agent has a record of its own."""

    def __init__(self, local: str, agent: str, session: str, subagent: str = "") -> None:
        name = f"{agent}.{session.replace(':', '_')}"
        self.is_subagent = bool(subagent)
        self.path = os.path.join(local, "told", f"{name}.{crc32(ascii(subagent).encode())}" if subagent else name)

    def keys(self) -> dict[str, str]:
        """Each key since the last compaction, and the process that added it first."""
        found: dict[str, str] = {}
        for _, kind, value in read_lines(self.path):
            if kind == "forgotten":
                found = {}
            elif kind == "told":
                process, *keys = value.split("\0")
                found = dict.fromkeys(keys, process) | found
        return found

    def add(self, keys: list[str]) -> list[str]:
        """Add keys, and return those that were new. Of hooks that run at once, only one gets each."""
        if not keys:
            return []
        process = os.urandom(4).hex()
        append_line(self.path, "told", "\0".join([process, *keys]))
        first = self.keys()
        return [key for key in keys if first.get(key) == process]

    def add_resume(self, resumption: "Resumption") -> None:
        """Add all that `resume` listed. Its `shown` is not used, since that lacks notes and failed attempts."""
        self.add([item["id"] for part in resumption["parts"].values() for item in part["items"] if item["id"]])

    def forget(self) -> None:
        append_line(self.path, "forgotten", "")

    def forgotten_at(self) -> float:
        return max((when for when, kind, _ in read_lines(self.path) if kind == "forgotten"), default=0)

    def unrecorded(self) -> list[tuple[str, list[str]]]:
        """The moment and the entries of each telling that the ledger does not hold yet."""
        found = {}
        for _, kind, value in read_lines(self.path):
            if kind == "unrecorded":
                found[value] = value.split()
            elif kind == "recorded":
                found.pop(value, None)
        return [(moment, entries) for moment, *entries in found.values()]

    def note(self, moment: str, entries: list[str], *, is_recorded: bool) -> None:
        append_line(self.path, "recorded" if is_recorded else "unrecorded", " ".join([moment, *entries]))


def note_resume(local: "str | os.PathLike[str]", agent: str | None, session: str | None, shown: "Resumption") -> None:
    """Remember what `resume` showed a session that has hooks. Some hosts do not tell their shell the session's id."""
    try:
        if not session:
            with open(os.path.join(local, f"session-{agent}"), encoding="ascii") as announced:
                session = announced.read().strip()
        if agent and shown.read and os.path.isdir(os.path.join(local, "hooks")):
            Told(os.fspath(local), agent, session).add_resume(shown)
    except (OSError, ValueError):
        pass  # at worst, something is told again


def delete_old(local: str) -> None:
    folder = os.path.join(local, "told")
    for entry in os.scandir(folder) if os.path.isdir(folder) else ():
        if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
            os.unlink(entry.path)
