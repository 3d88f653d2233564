"""How the hosts differ: which events run `handoff hook HOST EVENT`, what they send, and what answers they take."""

import os

EVENTS = ("start", "prompt", "pre-edit", "post-edit", "pre-call", "stop", "failed", "pre-compact", "end", "subagent")

_CLAUDE_EDITS = "Edit|Write|MultiEdit|NotebookEdit"
_GEMINI_EDITS = "^(write_file|replace)$"

# Each row: the host's event, its matcher (None for all), our event, and the timeout in seconds.
# Gemini CLI's settings take milliseconds.
# Claude Code and Codex give SessionEnd about a second unless asked for more, which is tight on a busy machine.
WIRING: dict[str, tuple[tuple[str, str | None, str, int], ...]] = {
    "claude": (
        ("SessionStart", None, "start", 15),
        ("UserPromptSubmit", None, "prompt", 5),
        ("PreToolUse", _CLAUDE_EDITS, "pre-edit", 5),
        ("PostToolUse", _CLAUDE_EDITS, "post-edit", 5),
        ("Stop", None, "stop", 10),
        ("StopFailure", None, "failed", 10),
        ("SubagentStop", None, "subagent", 5),
        ("PreCompact", None, "pre-compact", 10),
        ("SessionEnd", None, "end", 3),
    ),
    "codex": (
        ("SessionStart", None, "start", 15),
        ("UserPromptSubmit", None, "prompt", 5),
        ("PreToolUse", "apply_patch", "pre-edit", 5),
        ("PostToolUse", "apply_patch", "post-edit", 5),
        ("Stop", None, "stop", 10),
        ("SubagentStop", None, "subagent", 5),
        ("PreCompact", None, "pre-compact", 10),
        ("SessionEnd", None, "end", 3),
    ),
    "gemini": (
        ("SessionStart", None, "start", 15),
        ("BeforeAgent", None, "prompt", 5),
        ("BeforeTool", _GEMINI_EDITS, "pre-edit", 5),
        ("AfterTool", _GEMINI_EDITS, "post-edit", 5),
        ("AfterAgent", None, "stop", 10),
        ("PreCompress", None, "pre-compact", 10),
        ("SessionEnd", None, "end", 5),
    ),
    "cursor": (
        ("sessionStart", None, "start", 15),
        ("preToolUse", "Write|Delete", "pre-edit", 5),
        ("afterFileEdit", None, "post-edit", 5),
        ("postToolUse", "Write", "post-edit", 5),  # the only event around an edit whose answer reaches the model
        ("stop", None, "stop", 10),
        ("subagentStop", None, "subagent", 5),
        ("preCompact", None, "pre-compact", 10),
        ("sessionEnd", None, "end", 5),
    ),
    # With Claude Code's spelling of the events, Copilot CLI sends Claude Code's fields and tool names.
    "copilot": (
        ("SessionStart", None, "start", 15),
        ("UserPromptSubmit", None, "prompt", 5),
        ("PreToolUse", "Edit|Write", "pre-edit", 5),
        ("PostToolUse", "Edit|Write", "post-edit", 5),
        ("Stop", None, "stop", 10),
        ("ErrorOccurred", None, "failed", 10),
        ("SubagentStop", None, "subagent", 5),
        ("PreCompact", None, "pre-compact", 10),
        ("SessionEnd", None, "end", 5),
    ),
    # No settings hold these: the plugin, cli/connect/opencode.js, runs them.
    "opencode": (
        ("experimental.chat.messages.transform", None, "start", 15),
        ("experimental.chat.messages.transform", None, "prompt", 5),
        ("tool.execute.before", None, "pre-edit", 5),
        ("tool.execute.after", None, "post-edit", 5),
        ("tool.execute.before", None, "pre-call", 5),
        ("session.idle", None, "stop", 10),
        ("session.error", None, "failed", 10),
        ("session.idle", None, "subagent", 5),
        ("experimental.session.compacting", None, "pre-compact", 10),
        ("dispose", None, "end", 5),
    ),
}
Payload = dict[str, object]

ONLY_REMINDER = "This is the only reminder."
"""How our reminder ends, by which it is also known in a transcript."""

_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
_PATH_KEYS = ("file_path", "notebook_path", "path", "filePath")


def text(payload: object, *keys: str) -> str:
    """The first of those fields that holds text."""
    values = (payload.get(key) for key in keys) if isinstance(payload, dict) else ()
    return next((value for value in values if isinstance(value, str) and value.strip()), "")


def folder(payload: Payload) -> str:
    """The host's working folder. Cursor mostly gives only its roots, which may be URI paths such as /c:/work."""
    roots = payload.get("workspace_roots")
    given = [payload.get("cwd"), *(roots if isinstance(roots, list) else ())]
    paths = (path.lstrip("/") if path[2:3] == ":" else path for path in given if isinstance(path, str))
    return next((path for path in paths if os.path.isdir(path)), "")


def edited_paths(payload: Payload) -> list[str]:
    tool = payload.get("tool_input")
    if path := text(tool, *_PATH_KEYS) or text(payload, "file_path"):
        return [path]
    patch = tool if isinstance(tool, str) else text(tool, "command", "input", "patch", "patchText")
    return [line.partition(": ")[2].strip() for line in patch.split("\n") if line.startswith(_PATCH_HEADINGS)]


def edit_failed(payload: Payload) -> bool:
    """Whether the edit failed. Gemini CLI runs the hook after those too."""
    response = payload.get("tool_response")
    return isinstance(response, dict) and bool(response.get("error"))


def is_begun_by_hook(payload: Payload) -> bool:
    return bool(payload.get("stop_hook_active") or payload.get("loop_count"))


def may_remind(host: str, payload: Payload) -> bool:
    """Whether a reminder is allowed: not in a turn that a hook began, nor in one that the user interrupted.

    In OpenCode it would take a new prompt, whose answer `opencode run` might print.
    """
    return host != "opencode" and not is_begun_by_hook(payload) and payload.get("status", "completed") == "completed"


def passes_on_context(host: str, payload: Payload) -> bool:
    """Whether the host surely gives the model the start hook's answer.

    Cursor does not wait for it, and Gemini CLI drops it after /clear.
    """
    return host != "cursor" and (host, payload.get("source")) != ("gemini", "clear")


def silence(host: str, event: str) -> Payload:
    """The answer that changes nothing. Cursor needs an explicit one, or it blocks the tool."""
    answers: dict[str, Payload] = {"pre-edit": {"permission": "allow"}, "prompt": {"continue": True}}
    return answers.get(event, {}) if host == "cursor" else {}


def adds_context(host: str, event: str, payload: Payload) -> bool:
    """Whether this is where the host gives the model our words on a prompt or an edit, without deciding anything."""
    if host == "cursor":
        return payload.get("hook_event_name") == "postToolUse"
    return event in ("start", "prompt", "post-edit" if host in ("gemini", "opencode") else "pre-edit")


def context(host: str, words: str, event: str = "start") -> Payload:
    if host == "cursor":
        return {"additional_context": words}
    if host in ("copilot", "opencode"):
        return {"additionalContext": words}
    theirs = next(row[0] for row in WIRING[host] if row[2] == event)
    return {"hookSpecificOutput": {"hookEventName": theirs, "additionalContext": words}}


def refusal(host: str, reason: str) -> Payload:
    if host == "cursor":
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if host in ("gemini", "opencode"):
        return {"decision": "deny", "reason": reason}
    decision: Payload = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return decision if host == "copilot" else {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def reminder(host: str, words: str) -> Payload:
    if host == "cursor":
        return {"followup_message": words}
    return {"decision": "deny" if host == "gemini" else "block", "reason": words}
