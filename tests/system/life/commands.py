"""Runs the real command line and git. This is the only part of the life test that imports the product."""

import ctypes
import gc
import importlib
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
PACKAGES = ("cli", "handoff_ledger", "ledger", "projections")
# No life uses these, and the libraries behind them would make each fork dearer.
UNUSED = ("mcp", "viewer", "postgres", "__main__")
IMPORTED_LATE = (
    "platformdirs",
    "tomlkit",
    "psutil",
    "pathspec",
    "concurrent.futures.thread",
    "difflib",
    "encodings.utf_8_sig",
    "encodings.ascii",
    "cryptography.hazmat.primitives.asymmetric.ed25519",
)
SECONDS_UNTIL_HUNG = 120


class Result(NamedTuple):
    status: int
    text: str
    """Standard output and standard error, as a terminal would show them."""


def import_product():
    """Import the product once, so that each command costs a fork and not a start of Python."""
    for package in PACKAGES:
        for file in sorted((ROOT / package).rglob("*.py")):
            parts = file.relative_to(ROOT).with_suffix("").parts
            if not set(parts) & set(UNUSED):
                importlib.import_module(".".join(parts).removesuffix(".__init__"))
    for name in IMPORTED_LATE:
        importlib.import_module(name)
    gc.freeze()


def obey_file_modes():
    """Give up root's right to ignore file modes, for this process and all that it starts.

    Becoming another user would do too, but that user may be unable to read Python's own files.
    """
    if os.geteuid() == 0 and sys.platform == "linux":
        libc = ctypes.CDLL(None)
        drop_from_bounding_set, version_3, overrides = 24, 0x20080522, (1, 2)  # DAC_OVERRIDE, DAC_READ_SEARCH
        header, sets = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
        libc.capget(header, sets)
        for capability in overrides:
            libc.prctl(drop_from_bounding_set, capability, 0, 0, 0)
            for effective_permitted_inheritable in range(3):
                sets[effective_permitted_inheritable] &= ~(1 << capability)
        libc.capset(header, sets)
    with tempfile.NamedTemporaryFile() as file:
        os.chmod(file.name, 0o400)
        if os.access(file.name, os.W_OK):
            sys.exit("File modes do not bind this user, so no home folder can be read-only. Run as another user.")


def handoff(arguments, folder, environment):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            sys.stdout, sys.stderr = (open(stream, "w", buffering=1, closefd=False) for stream in (1, 2))  # noqa: SIM115
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            signal.alarm(SECONDS_UNTIL_HUNG)
            sys.argv = ["handoff", *arguments]
            importlib.import_module("cli.main").run()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(70)
    os.close(writing)
    with open(reading, encoding="utf-8", errors="replace") as output:
        text = output.read()
    return Result(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), text)


def git(arguments, folder, environment):
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return Result(done.returncode, done.stdout + done.stderr)
