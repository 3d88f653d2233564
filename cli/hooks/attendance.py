"""Whether a person is at the host. A script takes the last turn's text as the answer, so its run must get no more."""

import os

from cli.hooks import dialects, transcripts
from cli.hooks.call import Call
from cli.hooks.liveness import host_program, host_words, is_host_piped

# The arguments with which each host answers a program.
_HEADLESS = {
    "claude": {"-p", "--print"},
    "codex": {"exec", "e", "review"},
    "gemini": {"-p", "--prompt"},
    "cursor": {"-p", "--print"},
    "copilot": {"-p", "--prompt", "--headless"},
}
_CURSOR_CLI = ("cursor-agent", "agent")


def is_attended(call: Call) -> bool:
    """Whether a person is there, as is assumed where nothing says otherwise."""
    shown = _host_shows_person(call)
    return os.environ.get("CI", "").lower() not in ("1", "true") if shown is None else shown


def is_run_by_host(call: Call) -> bool:
    """Whether the host itself is known to have run this hook, so that its later hooks will run too."""
    return _is_host_process(call) or _host_shows_person(call) is not None


def _is_host_process(call: Call) -> bool:
    program = host_program()
    return program.startswith(call.host) or (call.host == "cursor" and program in _CURSOR_CLI)


def _host_shows_person(call: Call) -> bool | None:
    """True if a person is there, False if a script runs it, and None if the host does not say."""
    if _is_host_process(call):
        if {word.partition("=")[0] for word in host_words()} & _HEADLESS.get(call.host, set()):
            return False
        # Not Cursor's editor, Claude Code or Codex, which have no terminal in a person's window either.
        if (call.host == "copilot" or host_program() in _CURSOR_CLI) and is_host_piped():
            return False
    if call.host == "claude":
        if said := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
            return said != "0"
        if os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"):  # older versions have only this
            return False
    if call.host == "codex":  # its SDKs, and a run through its daemon, have other arguments
        meta = transcripts.header(dialects.text(call.payload, "transcript_path")).get("payload")
        if dialects.text(meta, "source") in ("exec", "mcp") or "sdk" in dialects.text(meta, "originator"):
            return False
    # Only a headless Gemini CLI puts the start hook's answer into the prompt. A pipe makes it so, with no argument.
    if call.host == "gemini" and dialects.text(call.payload, "prompt").startswith("<hook_context>"):
        return False
    return None
