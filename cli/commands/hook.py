import click

from cli.framework import command


@command("handoff hook claude start", "hook")
@click.argument("host")
@click.argument("event")
def hook_command(host: str, event: str) -> None:
    """Run a hook. Agent hosts call this command, once `connect` has set them up.

    HOST is claude, codex, gemini or cursor. EVENT is start, pre-edit, post-edit, stop, pre-compact, end or subagent.
    It reads the host's JSON on stdin and always exits 0. If it fails, `status` and the next session say so.
    """
    from cli.hooks.runner import run_hook

    run_hook([host, event])
