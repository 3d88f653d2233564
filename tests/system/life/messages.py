"""Reads the product's output as an agent would: what it admits, what it alleges, and which commands it offers."""

import re

from tests.system.life.disk import CLAIM

STARTED = re.compile(r"Started ledger ([0-9a-f]{8})")
ACKNOWLEDGED = re.compile(r"^[0-9a-f]{8}$", re.MULTILINE)
CRASH = re.compile(r"Unexpected failure.*|Traceback.*|Usage: handoff.*")
LOSS = re.compile(r"^  lost .*\b[Ee]vents?\b|could not (?:be )?(?:bring|brought) back", re.MULTILINE)
LEFT_IN_SPARE = re.compile(r"copy lacks \d+ event")
RESCUE = re.compile(r"What HANDSHAKE.md held is on record")
WAITING = re.compile(r"not yet admitted|waiting to be admitted")
SPLIT = re.compile(rf"{WAITING.pattern}|\b(?:is a|another|second|separate|other) copy\b|written in the copy at")
ACCUSATION = re.compile(
    r"tamper|changed outside|(?<!history that )was (?:rewritten|overwritten|altered|edited)|forged|has forked"
    r"|\ba fork\b(?!, handoff)|different ledger",
    re.IGNORECASE,
)
WHICH_TO_KEEP = re.compile(r"the operator says which to keep")
MAKE_WRITABLE = re.compile(r"make (?:it|\S+) writable|where that folder can be written|outside (?:the|this) sandbox")
NEEDS_A_PERSON = re.compile(r"(?:ask|tell) the (?:ledger's )?operator|on the machine that", re.IGNORECASE)

_ARGUMENT = r"--[a-z-]+|[0-9a-f]{8,64}|/[\w/.-]*\w|[A-Z_]{2,}|operator|machine|claude|codex|team|origin"
_COMMAND = re.compile(rf"\bhandoff ((?:key |remote )?[a-z]+(?: (?:{_ARGUMENT})(?![\w-]))*)")
_REMEDIES = ("repair", "join", "sync", "render", "verify", "setup", "init", "key admit", "key rotate")
# A command that worked may also suggest what else the product can do. Only these say that something is left to do.
_UNFINISHED = ("repair", "join", "sync", "render", "key admit")


def remedies(result):
    """The commands that a result offers, in order, less those with a blank to fill in, such as FILE."""
    offered = dict.fromkeys(_COMMAND.findall(result.text))
    wanted = _REMEDIES if result.status else _UNFINISHED
    return [command for command in offered if command.startswith(wanted) and not re.search(r" [A-Z_]{2,}", command)]


def gist(text):
    """A message's first line, without what differs from one life to the next."""
    line = CLAIM.sub("CLAIM", text.strip().partition("\n")[0])
    return re.sub(r"\b\d+\b", "N", re.sub(r"\b[0-9a-f]{8,}\b", "ID", re.sub(r"/[\w/.-]*\w", "PATH", line)))[:110]
