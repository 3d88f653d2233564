"""Every failure that a user can meet: a cause, and where there is one, the way out."""

FREE_SPACE = "free some space, then run the command again"
MAKE_WRITABLE = "make it writable, then run the command again"
# A host's sandbox may close the ledger to its agent's shell, while its MCP server runs outside the sandbox.
USE_MCP = (
    "in an agent's sandbox, use the handoff server's MCP tool instead (claim, review, decide, note, seam, ack, rollup, "
    f"message or task); otherwise {MAKE_WRITABLE}"
)


class HandoffError(Exception):
    """The base of all errors. `remedy` is a command to run or a short instruction."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message}\nNext: {self.remedy}" if self.remedy else self.message


class Refused(HandoffError):
    """The action breaks a rule or its input is wrong. Nothing was recorded."""


class NotFound(Refused):
    """No ledger, event or document goes by that name."""


class TooLarge(Refused):
    """A file or other input is past its size limit, and was not read."""


class Unavailable(HandoffError):
    """The system would not let us read or write: permissions, a full disk, a lock held too long."""


class Broken(HandoffError):
    """The stored ledger is not what was signed."""

    def __init__(self, message: str, remedy: str | None = "handoff repair") -> None:
        super().__init__(message, remedy)


class Malformed(HandoffError):
    """Bytes that are not a valid note, key, checkpoint, event or proof."""
