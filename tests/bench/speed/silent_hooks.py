"""The hooks that look for something to tell, when they find nothing."""

import json
import subprocess
from itertools import count

from tests.bench.just_in_time import unrelated_prompts
from tests.bench.speed.timing import BIN, heading, medians, process, row

# One of its words is in a sixth of the ledger's entries, which is the slowest way to find nothing.
COMMON = "Sketch a lighthouse, two gulls, a rowing boat and a harbour for the poster"


def against_python(root, size, rounds):
    numbers, prompts = count(), unrelated_prompts()

    def silent(event, payload):
        def run():
            stdin = json.dumps({"session_id": f"silent-{id(numbers)}", "cwd": str(root), **payload()}).encode()
            done = subprocess.run([BIN / "handoff", "hook", "claude", event], input=stdin, capture_output=True)
            if done.stdout or done.stderr or (root / f".handoff/local/hooks/claude.{event}").read_text():
                raise RuntimeError(f"The {event} hook spoke or failed: {done.stdout + done.stderr}")

        return run

    def first_edit():
        return {"tool_name": "Edit", "tool_input": {"file_path": str(root / f"tides/new_{next(numbers)}.py")}}

    jobs = {
        "bare Python": process("python", "-c", "pass"),
        "A short prompt": silent("prompt", lambda: {"prompt": "Write a haiku about autumn"}),
        "A prompt with a very common word": silent("prompt", lambda: {"prompt": COMMON}),
        "100 KB of pasted logs": silent("prompt", lambda: {"prompt": "\n".join(prompts["pasted logs"]) * 25}),
        "A file's first edit": silent("pre-edit", first_edit),
    }
    taken = medians(jobs, rounds)
    heading(f"A hook with nothing to add, at {size:,} mixed events")
    for name in list(jobs)[1:]:
        row(name, taken[name], "bare Python", taken["bare Python"])
