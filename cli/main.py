"""Runs the command line, and turns every failure into a message and an exit status."""

import atexit
import errno
import gc
import io
import os
import sys

# Imports make some 100,000 objects and little garbage. With this threshold only a long command runs the collector.
_COLLECT_EVERY = 200_000


def run() -> None:
    gc.set_threshold(_COLLECT_EVERY)
    if (hook := _hook_call(sys.argv[1:])) is not None:
        from cli.hooks.runner import run_hook

        run_hook(hook)
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    status = _dispatch()
    # Python's own shutdown frees every object, which takes a tenth of a short command's time. Only the handlers matter.
    atexit._run_exitfuncs()
    os._exit(status)


def _dispatch() -> int:
    """Run the command that the arguments name, and return its exit status."""
    from contextlib import suppress

    from cli.app import handoff
    from cli.framework import discard_stdout
    from cli.output import remark, remark_on_git
    from handoff_ledger.errors import HandoffError

    try:
        try:
            # On Windows click would expand %OS%, ~ and *.py in text that is about to be signed.
            handoff.main(prog_name="handoff", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        return int(ending.code or 0)
    except HandoffError as error:
        remark(str(error))
    except BrokenPipeError:
        pass  # the reader, such as `head`, has had enough
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC and error.filename is None:
            discard_stdout()
            remark("The result could not be printed: the disk is full.\nNext: free some space")
        elif os.environ.get("HANDOFF_DEBUG"):
            raise
        else:
            failure = f"{type(error).__name__}: {error}"
            remark(f"Unexpected failure: {failure}\nNext: handoff verify (HANDOFF_DEBUG=1 shows where)")
    finally:
        with suppress(OSError):
            remark_on_git()
    return 1


def _hook_call(arguments: list[str]) -> list[str] | None:
    """If the command is `hook`, return its other arguments.

    Hooks do not go through click, which is slow to import and exits 2 on wrong usage. That status blocks the host.
    """
    place = 0
    while place < len(arguments) and arguments[place].startswith("-"):
        place += 2 if arguments[place] in ("--as", "--session", "-C") else 1
    if arguments[place : place + 1] != ["hook"] or arguments[place + 1 :] in (["-h"], ["--help"]):
        return None
    return arguments[place + 1 :] + arguments[:place]
