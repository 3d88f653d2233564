"""Runs a hook so that, whatever happens, the host gets a valid answer and status 0 within its time."""

import json
import os
import sys

from cli.hooks import dialects, health, session_hooks
from cli.hooks.call import Call, WorkspacePaths, find_workspace, syncs_in_hooks, within
from cli.hooks.dialects import EVENTS, WIRING
from cli.hosts import hook_host

_INPUT_SECONDS = 2.0
_SYNC_START_SECONDS = 0.5
_MOST_INPUT = 64 << 20


def run_hook(arguments: list[str]) -> None:
    """Run the hook that the arguments name, then end the process."""
    try:
        options = {flag: arguments[at + 1] for at, flag in enumerate(arguments[:-1]) if flag.startswith("-")}
        flagged = {at + 1 for at, flag in enumerate(arguments) if flag in ("--as", "--session", "-C")}
        words = [word for at, word in enumerate(arguments) if at not in flagged and not word.startswith("-")]
        host, event, *_ = *words, "", ""
        if host in WIRING and event in EVENTS:
            _answer(Call(host, event, options))
        else:
            print(f"Nothing was done. Usage: handoff hook {'|'.join(WIRING)} {'|'.join(EVENTS)}", file=sys.stderr)
            sys.stderr.flush()
    finally:
        # A thread may still be waiting for stdin or a lock. Cutting a write short is as safe as a crash.
        os._exit(0)


def _answer(call: Call) -> None:
    finished = within(call.time_left(), lambda: _serve(call))
    if call.answer:
        with open(1, "wb", closefd=False) as output:
            output.write(json.dumps(call.answer).encode() + b"\n")
    for work in call.once_printed:
        within(call.time_left(), work)
    if (paths := call.paths) and call.event == "end":
        # An end hook often runs out of time, and the next start hook finishes its work. What is recorded is sent now.
        within(_SYNC_START_SECONDS, lambda: _begin_sync(call, paths))
    elif paths and not finished:
        health.note_run(paths.local, call.host, call.event, "The hook ran out of time.", "handoff verify")


def _begin_sync(call: Call, paths: WorkspacePaths) -> None:
    try:
        if syncs_in_hooks(paths):
            from handoff_ledger.sharing.background import begin

            begin("sync", paths.root)
    except Exception as error:
        _note_error(call, error)


def _serve(call: Call) -> None:
    try:
        within(min(_INPUT_SECONDS, call.time_left() / 2), lambda: _read_input(call))
        call.folder = call.options.get("-C") or dialects.folder(call.payload) or "."
        named, call.host = call.host, hook_host(call.host, call.payload)
        call.answer = dialects.silence(call.host, call.event)
        if (paths := find_workspace(call.folder)) is None or _is_handled_by_another(call, paths, named):
            return
        # A clone with no events is left as it is, unless it is joining.
        call.paths = paths if os.path.exists(paths.database) else None
        _dispatch(call, paths)
    except Exception as error:
        _note_error(call, error)


def _note_error(call: Call, error: Exception) -> None:
    message, remedy = health.describe(error)
    if call.event == "start":
        words = f"The handoff ledger was not read. {message[:600]} Next: {remedy}"
        call.answer = dialects.context(call.host, words)
    if call.paths:
        try:
            health.note_run(call.paths.local, call.host, call.event, message, remedy)
        except OSError:
            print(f"handoff hook: {message}", file=sys.stderr)


def _is_handled_by_another(call: Call, paths: WorkspacePaths, named: str) -> bool:
    """Whether another of our hooks has this event. The events that are left out have no effect a second time."""
    source = f"{named} {os.environ.get('CLAUDE_PLUGIN_ROOT', '')}"
    if call.event == "start":
        from cli.hooks.liveness import is_run_by_our_line
        from handoff_ledger.core import Home

        source += f" {is_run_by_our_line()}"
        folder = str(Home().folder)  # a clone that has not joined has no local folder
    elif call.event in ("prompt", "pre-compact", "end") and os.path.isdir(paths.local):
        folder = paths.local
    else:
        return False
    from cli.hooks.once import is_first

    return not is_first(os.path.join(folder, "handled"), f"{paths.root} {call.session} {call.event}", source)


def _dispatch(call: Call, paths: WorkspacePaths) -> None:
    if call.event == "start":
        from cli.hooks.recording import start

        start(call, paths)
    elif call.payload and (call.event == "pre-edit" or os.path.exists(paths.database) or os.path.isdir(paths.local)):
        call.follow(paths)
        session_hooks.HOOKS[call.event](call, paths)
    if not os.path.exists(paths.database):
        return
    if call.event == "start" and os.environ.get("CLAUDE_PLUGIN_ROOT"):  # Codex and Copilot CLI set it too
        health.note_run(paths.local, call.host, health.PLUGIN)
    if call.payload:
        health.note_run(paths.local, call.host, call.event)
    elif call.is_oversize:
        message = f"The host's input was over the size limit of {_MOST_INPUT >> 20} MiB, and was ignored."
        health.note_run(paths.local, call.host, call.event, message, "handoff status")
    else:
        remedy = f"handoff connect {call.host}"
        health.note_run(paths.local, call.host, call.event, "The host sent no JSON object on stdin.", remedy)


def _read_input(call: Call) -> None:
    """Read the host's JSON object from stdin. It stops at the closing brace, since a host may leave the pipe open."""
    data = bytearray()
    try:
        while len(data) < _MOST_INPUT and (chunk := os.read(0, 1 << 20)):
            data += chunk
            if chunk.rstrip().endswith(b"}"):
                try:
                    call.payload = json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
                    return
                except ValueError:
                    continue
        call.is_oversize = len(data) >= _MOST_INPUT
    except (OSError, RecursionError):
        return
