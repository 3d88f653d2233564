"""Quotes a user's text as one argument of a command that we print."""

import re
import sys

_BARE_ON_WINDOWS = r"[A-Za-z0-9_./][A-Za-z0-9_./:-]*"
# What cmd, PowerShell or Git Bash would act on between double quotes. PowerShell takes curly quotes for straight ones.
_ACTIVE_ON_WINDOWS = r'["“”„$`%!\x00-\x1f]|\\\\|\\\Z'


def quote_argument(text: str, placeholder: str, *, in_document: bool = False) -> str:
    """Return `text` as the reader's shell needs it, or `placeholder` if it cannot be written safely.

    On Windows the reader may use cmd, PowerShell or Git Bash, and nothing tells us which. Their quoting rules agree
    only on double quotes around harmless characters, so any other text gives way to the placeholder.
    A generated document has the same bytes on every system, so it is always quoted for sh.
    """
    if in_document or sys.platform != "win32":
        import shlex

        return shlex.quote(text)
    if re.fullmatch(_BARE_ON_WINDOWS, text):
        return text
    return placeholder if not text or re.search(_ACTIVE_ON_WINDOWS, text) else f'"{text}"'
