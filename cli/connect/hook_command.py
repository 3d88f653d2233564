"""The command line by which a host runs a hook. Settings are shared, so one text serves sh, PowerShell and cmd.

In each shell it runs `handoff hook HOST EVENT` once, and exits 0, since status 2 would block the host. Where we are not
installed it prints nothing, unless the host needs an answer. The hook ignores the further words that it is given.

The call is there twice because of how Cursor passes the input. On Windows it runs `& { $input | LINE }`, so
PowerShell's call must come first. Elsewhere it appends a here-document to the line, so sh's call must come last.
"""

import json
import re

from cli.hooks.dialects import silence

_CURRENT = (
    # The call for PowerShell and cmd. `'"'` is a word to PowerShell; to cmd it opens a quotation that hides the middle.
    """handoff hook HOST EVENT '"' """
    # To PowerShell these are undefined variables, which discard the streams. sh cannot open / and so skips the call,
    # in silence. The form is `${x-…}`, because a host may itself expand `${x:-…}` when it reads its settings.
    "2>${unset-/dev/null} 3>${unset-/}; "
    # PowerShell exits here: by the trap if the program is missing, or else by EXIT. sh only sets a trap.
    "trap {exit} EXIT; "
    # sh clears that trap and makes its call. The quotes hide `||` and `&`, which PowerShell 5.1 cannot parse.
    "eval 'trap - EXIT; handoff hook HOST EVENT 2>/dev/null || true "
    # A comment to sh, and the end of cmd's call.
    """#" 2>nul & exit 0 '"""
)
_SH_ONLY = "command -v handoff >/dev/null 2>&1 && handoff hook HOST EVENT || true"  # as version 0.1.0 wrote it


def hook_command(host: str, event: str) -> str:
    line = _CURRENT.replace("HOST EVENT", f"{host} {event}")
    if not (needed := silence(host, event)):
        return line
    answer = json.dumps(needed, separators=(",", ":"))
    # PowerShell's trap prints the answer and goes on to EXIT. sh would split it at a `;`, so it cannot also exit.
    return line.replace("{exit}", f"{{'{answer}'}}").replace("|| true", "|| echo " + answer.replace('"', '\\"'))


def event_of(command: str, host: str) -> str | None:
    """The event that `command` reports, if it is a hook that any version of `connect` wrote for this host."""
    found = re.search(f"handoff hook {host} ([a-z-]+)", command)
    if not found:
        return None
    plain = (form.replace("HOST EVENT", f"{host} {found[1]}") for form in (_CURRENT, _SH_ONLY))
    return found[1] if command in (hook_command(host, found[1]), *plain) else None
