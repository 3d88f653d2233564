"""Whole commands, as an agent or a hook pays for them."""

import json
import subprocess
from contextlib import contextmanager
from itertools import count

from handoff_ledger import Workspace
from handoff_ledger.display import count_tokens
from tests.bench.speed.timing import BIN, heading, medians, process, row

CLAIM = "The cache is per process, as seen in tides/cache.py"


def hook(root, event, **payload):
    stdin = json.dumps({"session_id": "bench", "cwd": str(root), **payload}).encode()
    return process("handoff", "hook", "claude", event, cwd=root, stdin=stdin)


def edit_hook(root, event):
    return hook(root, event, tool_name="Edit", tool_input={"file_path": str(root / "cache.py")})


def ending_hook(root, event):
    """A hook that records an automatic seam, each time for a new session that has edited a file."""
    numbers = count()

    def run():
        session = {"session_id": f"{event}-{next(numbers)}-{id(numbers)}"}
        hook(root, "post-edit", tool_name="Edit", tool_input={"file_path": str(root / "cache.py")}, **session)()
        return medians({event: hook(root, event, **session)}, 0)[event]

    return run


@contextmanager
def mcp_claim(root):
    """A job that makes one claim through a running server, in the protocol's own JSON lines."""
    command = [BIN / "handoff", "mcp", "--as", "codex"]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:

        def send(method, parameters, **identifier):
            message = {"jsonrpc": "2.0", "method": method, "params": parameters, **identifier}
            server.stdin.write(json.dumps(message).encode() + b"\n")

        numbers, replies = count(), open(server.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115

        def call(method, parameters):
            send(method, parameters, id=next(numbers))
            result = json.loads(replies.readline())["result"]
            if result.get("isError"):
                raise RuntimeError(result)

        client = {"name": "bench", "version": "1"}
        call("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        send("notifications/initialized", {})
        yield lambda: call("tools/call", {"name": "claim", "arguments": {"text": CLAIM}})


def against_other_tools(root, scratch, rounds):
    board = scratch / "baton"
    board.mkdir()
    process("baton", "init", cwd=board)()
    jobs = {
        "bare Python": process("python", "-c", "pass"),
        "hook": edit_hook(root, "pre-edit"),
        "`baton brief`": process("baton", "brief", "--as", "claude", cwd=board),
        "show": process("handoff", "show", cwd=root),
        "log": process("handoff", "log", "-n", "20", cwd=root),
        "`baton post`": process("baton", "post", "D", "--as", "claude", "--title", "Cache", CLAIM, cwd=board),
        "claim": process("handoff", "claim", CLAIM, "--as", "claude", cwd=root),
        "resume": process("handoff", "resume", "--as", "gemini", cwd=root),
    }
    taken = medians(jobs, rounds)
    # Apart, since another process's write between two of the server's would make it start cold each time.
    with mcp_claim(root) as job:
        served = medians({"`baton post`": jobs["`baton post`"], "mcp": job}, rounds)
    heading("Commands, on the smallest ledger")
    for name, label, against in [
        ("hook", "A hook that records nothing", "bare Python"),
        ("show", "`show`", "`baton brief`"),
        ("log", "`log -n 20`", "`baton brief`"),
        ("claim", "`claim`", "`baton post`"),
        ("resume", "`resume`", "`baton post`"),
    ]:
        row(label, taken[name], against, taken[against])
    row("A claim through MCP", served["mcp"], "`baton post`", served["`baton post`"])


def against_size(title, small, large, rounds):
    jobs = {(name, root): job for root in (small, large) for name, job in _everyday(root).items()}
    taken = medians(dict(sorted(jobs.items())), rounds)
    heading(title)
    for name in dict.fromkeys(name for name, _ in jobs):
        row(f"`{name}`", taken[name, large], "the smallest", taken[name, small])
    with Workspace.open(large, agent="cursor") as work:
        words, tokens = len(work.show().text.split()), count_tokens(work.resume(record=False).text)
    print(f"\nOn the largest, HANDSHAKE.md has {words:,} words and resume {tokens:,} tokens; each may have 2,000.")


def _everyday(root):
    with Workspace.open(root) as work:
        halfway = work.log(type="claim", at="180 days ago", limit=1) or work.log(type="claim", limit=1)
    return {
        "claim": process("handoff", "claim", CLAIM, "--as", "claude", cwd=root),
        "resume": process("handoff", "resume", "--as", "gemini", cwd=root),
        "show": process("handoff", "show", cwd=root),
        "show --at": process("handoff", "show", "--at", halfway[0]["id"], cwd=root),
        "prove": process("handoff", "prove", halfway[0]["id"], cwd=root),
        "hook start": hook(root, "start", source="startup"),
        "hook pre-edit": edit_hook(root, "pre-edit"),
        "hook post-edit": edit_hook(root, "post-edit"),
        "hook stop": hook(root, "stop"),
        "hook pre-compact": ending_hook(root, "pre-compact"),
        "hook end": ending_hook(root, "end"),
    }
