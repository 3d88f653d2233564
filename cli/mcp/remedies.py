"""Rewords the shell commands in a remedy as tool calls. A command that no tool stands for is left as it is."""

import json
import re
import shlex
from typing import Any

# For each command: its tool, the arguments that the command implies, and the names of its positional arguments.
_CALLS: dict[str, tuple[str, dict[str, str], tuple[str, ...]]] = {
    **{name: (name, {}, ()) for name in ("resume", "seam", "rollup", "verify")},
    **{name: (name, {}, ("text",)) for name in ("claim", "decide", "note", "message")},
    **{name: ("review", {"action": name}, ("id", "text")) for name in ("confirm", "contradict", "retract")},
    **{f"task {name}": ("task", {"action": name}, ("id",)) for name in ("start", "done", "fail", "skip", "reopen")},
    "task add": ("task", {"action": "add"}, ("text",)),
    "task list": ("show", {"what": "tasks"}, ()),
    "ack": ("ack", {}, ("id",)),
    "complete": ("ack", {"action": "complete"}, ("id",)),
    "reply": ("message", {}, ("reply_to", "text")),
    "show": ("show", {}, ("what",)),
    "log": ("show", {"what": "log"}, ()),
    "audit": ("show", {"what": "audit"}, ()),
}
_SAME_NAMES = ("goal", "stopped", "next", "to", "understood", "because", "fills", "replaces", "type", "by")
_FLAGS = {f"--{name}": name for name in _SAME_NAMES} | {
    "--first-action": "first_action",
    "--evidence": "text",
    "--why": "text",
    "-n": "",
}
_QUOTED = r"""(?:"[^"]*"|'[^']*')+"""
_POSITIONAL = rf"{_QUOTED}|(?:[0-9a-f]{{8,64}}|task-\d+|ID|handshake|index|rollup|stuck-report\.md|stuck-report)\b"
_COMMAND = re.compile(
    rf"(?:^|(?<=: )|(?<=→ ))(?<!operator to run: )handoff ({'|'.join(_CALLS)})\b"
    rf"((?: (?:{_POSITIONAL}))*)((?: --?[a-z-]+(?: (?:{_QUOTED}|[\w./-]+))?)*)"
)
_PHRASES = {
    "(or --file PATH)": '(or review with files=["PATH"])',
    "give --file PATH or --file PATH:FROM-TO": 'give files=["PATH"] or files=["PATH:FROM-TO"]',
    "leave --id out": "leave id out",
    "a later --at": "a later at",
    "--budget ": "budget=",
    "run the command again": "call the tool again",
    "restart this program in the folder": "ask the operator to restart this MCP server, or its host, in the folder",
}


def for_tools(remedy: str) -> str:
    remedy = re.sub("^in an agent's sandbox, .*; otherwise ", "", _COMMAND.sub(_as_call, remedy))
    for phrase, reworded in _PHRASES.items():
        remedy = remedy.replace(phrase, reworded)
    remedy = re.sub(rf"^--file ({_QUOTED}|[^\s'\"]+)$", _as_files, remedy)
    return "leave it out of files, and quote what it holds" if remedy.startswith("--run ") else remedy


def _as_files(flag: re.Match[str]) -> str:
    return f"files={json.dumps(shlex.split(flag[1]), ensure_ascii=False)}"


def _as_call(command: re.Match[str]) -> str:
    tool, implied, positional = _CALLS[command[1]]
    try:
        values, flags = shlex.split(command[2]), shlex.split(command[3])
    except ValueError:
        return command[0]
    if len(values) > len(positional) or len(flags) % 2 or any(flag not in _FLAGS for flag in flags[::2]):
        return f"in a shell: {command[0]}"
    arguments: dict[str, Any] = {**implied, **dict(zip(positional, values, strict=False))}
    arguments |= {_FLAGS[flag]: value for flag, value in zip(flags[::2], flags[1::2], strict=True) if _FLAGS[flag]}
    return f"{tool}({', '.join(f'{name}={json.dumps(v, ensure_ascii=False)}' for name, v in arguments.items())})"
