"""Whether a person is at the host. A script takes the last turn's text as the answer, so its run must get no more."""

import os

from cli.hooks import dialects, transcripts
from cli.hooks.call import Call
from cli.hooks.liveness import host_program, host_words

# The arguments with which each host answers one prompt and exits.
_HEADLESS = {
    "claude": {"-p", "--print"},
    "codex": {"exec", "e", "review"},
    "gemini": {"-p", "--prompt"},
    "cursor": {"-p", "--print"},
    "copilot": {"-p", "--prompt"},
}


def is_attended(call: Call) -> bool | None:
    """True if a person is there, False if a script runs it, and None if nothing says."""
    arguments = {word.partition("=")[0] for word in host_words()}
    is_host = host_program().startswith(call.host)
    if is_host and arguments & _HEADLESS.get(call.host, set()):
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
    if os.environ.get("CI", "").lower() in ("1", "true"):
        return False
    return True if call.host == "gemini" and is_host else None
