"""Who is calling: which agent host started this shell command, hook or MCP server, and for which session.

The name in a hook's or server's command line does not settle it, since hosts load Claude Code's settings and plugins.
Nor does the environment, since a host started from another's shell inherits its variables.

Every hook imports this module, so it imports the rest on first use.
"""

import os
import sys
import time


class Signs:
    """How a host shows itself."""

    def __init__(self, markers: tuple[str, ...], sessions: tuple[str, ...], *clients: str) -> None:
        self.markers = markers
        """Variables that it sets for an agent's shell commands."""
        self.sessions = sessions
        """Variables that may hold its session's id, the best first."""
        self.clients = clients
        """How the names that it gives to an MCP server begin."""


HOSTS = {
    "claude": Signs(("CLAUDE_CODE_CHILD_SESSION",), ("CLAUDE_CODE_SESSION_ID",), "claude-code"),
    # In a sub-agent, the session is the root's and the thread is its own.
    "codex": Signs(("CODEX_THREAD_ID", "CODEX_SESSION_ID"), ("CODEX_SESSION_ID", "CODEX_THREAD_ID"), "codex"),
    "gemini": Signs(("GEMINI_CLI",), (), "gemini-cli"),
    "cursor": Signs(("CURSOR_AGENT",), (), "cursor"),
    "copilot": Signs(
        ("COPILOT_CLI", "COPILOT_AGENT_SESSION_ID"), ("COPILOT_AGENT_SESSION_ID",), "copilot", "visual studio"
    ),
    "opencode": Signs(("OPENCODE",), ("OPENCODE_SESSION_ID",), "opencode"),
}
SHARED = "claude"
"""The host whose settings and plugins others load too."""

# A sub-agent's first command can start before its id has been written to the transcript.
_TRANSCRIPT_PAUSES = (0, 0.1, 0.2, 0.4)
_RECENT_TRANSCRIPTS = 8
_TRANSCRIPT_TAIL = 4 << 20


def detected_hosts() -> list[str]:
    """The hosts whose variables are set. More than one where a host was started from another's shell."""
    found = {host for host, signs in HOSTS.items() if any(map(os.environ.get, signs.markers))}
    if os.environ.get("OPENCODE_TERMINAL") and not host_session("opencode") and any(_terminals()):
        found.discard("opencode")  # a person, in the terminal of its desktop or web app
    # An IDE's terminals have CLAUDECODE too, so alone it yields to another host, and to a person at a terminal.
    if os.environ.get("CLAUDECODE") and (host_session("claude") or not (found or _is_typed())):
        found.add("claude")
    return [host for host in HOSTS if host in found]


def shell_hosts() -> list[str]:
    """The host that runs this command, or each that may, if the parent process does not tell them apart."""
    hosts = detected_hosts()
    return [parent] if len(hosts) > 1 and (parent := _parent_host()) in hosts else hosts


def choose_actor(named: str | None, *, required: bool) -> str | None:
    from handoff_ledger.errors import Refused
    from handoff_ledger.names import fold_name

    hosts = detected_hosts()
    named = (os.environ.get("HANDOFF_AGENT") or None) if named is None else named
    if named is None:
        hosts = shell_hosts()
        if len(hosts) > 1 and required:
            choices = " or ".join(f"--as {host}" for host in hosts)
            raise Refused(f"This shell is inside both {' and '.join(hosts)}.", f"say which you are: {choices}")
        if hosts:
            return hosts[0] if len(hosts) == 1 else None
        return "operator" if _at_terminal() else None
    actor = fold_name(named)
    if hosts and actor == "operator":
        raise Refused(
            f"An agent inside {hosts[0]} cannot act as the operator.", "ask the operator to run it in a terminal"
        )
    if hosts and actor in HOSTS and actor not in hosts:
        raise Refused(f"An agent inside {hosts[0]} cannot act as {actor}.", f"leave out --as, or use --as {hosts[0]}")
    return actor


def choose_session(named: str | None, actor: str | None) -> str | None:
    if named is not None:
        return named
    hosts = [actor] if actor and actor in detected_hosts() else shell_hosts()
    return os.environ.get("HANDOFF_SESSION") or (host_session(hosts[0]) if len(hosts) == 1 else None)


def host_session(host: str) -> str | None:
    """The root session that the host names in the environment."""
    given = next(filter(None, map(os.environ.get, HOSTS[host].sessions)), None)
    return given and root_session(host, given)


def root_session(host: str, session: str) -> str:
    """The session that `session` is a sub-agent of, or else itself.

    Copilot CLI gives a sub-agent's shell and hooks ids of their own. Only a root session has a folder, and its
    transcript names those ids.
    """
    if host != "copilot":
        return session
    state = _copilot_state()
    if os.path.isdir(os.path.join(state, session)) or not os.path.isdir(state):
        return session
    try:
        for pause in _TRANSCRIPT_PAUSES:
            time.sleep(pause)
            transcripts = map(copilot_transcript, os.listdir(state))
            for path in sorted(filter(os.path.isfile, transcripts), key=os.path.getmtime)[::-1][:_RECENT_TRANSCRIPTS]:
                if f'"{session}"'.encode(errors="replace") in transcript_tail(path):
                    return os.path.basename(os.path.dirname(path))
    except OSError:
        pass
    return session


def copilot_transcript(session: str) -> str:
    return os.path.join(_copilot_state(), session, "events.jsonl")


def transcript_tail(path: str) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TRANSCRIPT_TAIL))
        return file.read(_TRANSCRIPT_TAIL)


def hook_host(named: str, payload: dict[str, object]) -> str:
    """The host that sent a hook's input, where the hook's command line says `named`."""
    if named != SHARED:
        return named
    if "cursor_version" in payload or "conversation_id" in payload:
        return "cursor"
    if payload.get("session_id") == os.environ.get("CLAUDE_CODE_SESSION_ID", ""):
        return named
    if "timestamp" in payload and os.environ.get("COPILOT_CLI"):
        return "copilot"
    transcript = payload.get("transcript_path")
    # With --ephemeral Codex has no transcript. It gives a plugin's hooks PLUGIN_ROOT, which Claude Code does not.
    is_codex = os.path.basename(str(transcript)).startswith("rollout-") if transcript else "PLUGIN_ROOT" in os.environ
    return "codex" if is_codex or "turn_id" in payload else named


def server_name(named: str | None) -> str | None:
    """The name that an MCP server starts with. A host's name is not checked here: `server_identity` corrects it."""
    host = (named or "").strip().casefold()
    return host if host in HOSTS else choose_actor(named, required=True)


def server_identity(named: str, client: str) -> tuple[str, str]:
    """The agent that an MCP server signs as, and its host. `client` is the name that the host gave, if any yet.

    A host's name in `--as` gives way to the host that is really calling. Any other name is the user's choice.
    """
    host = next((host for host, signs in HOSTS.items() if client.lower().startswith(signs.clients)), None)
    if host is None and (named == SHARED or named not in HOSTS):
        hosts = shell_hosts()
        host = hosts[0] if len(hosts) == 1 else None
    return (host or named) if named in HOSTS else named, host or named


def _copilot_state() -> str:
    return os.path.join(os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot"), "session-state")


def _parent_host() -> str:
    from cli.hooks.liveness import host_program

    return host_program().partition("-")[0]  # as in cursor-agent and codex-linux-sandbox


def _is_typed() -> bool:
    """Whether a person typed the command, and did not run a script that holds it."""
    if not _at_terminal():
        return False
    from cli.hooks.liveness import is_run_by_script

    return not is_run_by_script()


def _at_terminal() -> bool:
    return all(_terminals()[:2])


def _terminals() -> list[bool]:
    return [bool(stream and stream.isatty()) for stream in (sys.stdin, sys.stdout, sys.stderr)]
