"""The `handoff` command: which commands there are, and how its help groups them."""

from importlib import import_module

import click

from cli.framework import HELP, printing_option, shared_options

# For each heading of the help: the commands under it, each with the module under cli.commands that defines it.
COMMANDS = {
    "Every day": {
        "resume": "resume",
        "claim": "claims",
        "confirm": "claims",
        "contradict": "claims",
        "decide": "decisions",
        "note": "sessions",
        "seam": "seams",
        "ack": "seams",
        "show": "reading",
        "verify": "trust",
    },
    "Start": {
        "setup": "setup",
        "init": "start",
        "demo": "start",
        "import": "start",
        "connect": "connect",
        "status": "status",
    },
    "Record": {
        "retract": "claims",
        "gap": "decisions",
        "complete": "seams",
        "rollup": "seams",
        "session": "sessions",
        "agent": "project",
    },
    "Together": {
        "task": "tasks",
        "message": "threads",
        "reply": "threads",
        "finding": "threads",
        "brief": "threads",
        "beacon": "sessions",
        "promote": "sessions",
    },
    "Operate": {"order": "decisions", "resolve": "claims", "section": "project", "set": "project"},
    "Look back": {
        "search": "search",
        "view": "view",
        "log": "history",
        "blame": "history",
        "diff": "history",
        "replay": "history",
        "audit": "reading",
    },
    "Trust": {
        "render": "trust",
        "repair": "trust",
        "backup": "trust",
        "key": "keys",
        "redact": "redaction",
        "checkpoint": "trust",
        "prove": "trust",
        "check-proof": "trust",
    },
    "Share": {"remote": "sync", "sync": "sync", "join": "sync"},
    "For hosts": {"mcp": "connect", "hook": "connect"},
}
_MODULES = {name: module for group in COMMANDS.values() for name, module in group.items()}


class _Commands(click.Group):
    def get_help_option(self, ctx: click.Context) -> click.Option:
        return HELP

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        defined = vars(import_module(f"cli.commands.{_MODULES[cmd_name]}"))
        found: click.Command = defined[f"{cmd_name.replace('-', '_')}_command"]
        return found

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            guess = "".join(f" Did you mean: handoff {name}" for name in get_close_matches(args[0], _MODULES, 1))
            ctx.fail(f"There is no command {args[0]!r}.{guess}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The everyday commands get a line each, and the rest a line a group, so that the help fits on a screen."""
        everyday, *others = COMMANDS
        with formatter.section(everyday):
            commands = ((name, self.get_command(ctx, name)) for name in COMMANDS[everyday])
            formatter.write_dl([(name, command.get_short_help_str(68)) for name, command in commands if command])
        with formatter.section("More"):
            formatter.write_dl([(heading, ", ".join(COMMANDS[heading])) for heading in others])
        click.Command.format_options(self, ctx, formatter)


def _version(context: click.Context) -> str:
    from importlib.metadata import version

    return f"handoff {version('handoff-ledger')}"


@click.group(
    "handoff",
    cls=_Commands,
    params=[*shared_options(hidden=False), printing_option(["--version"], _version, "Show the version and exit.")],
    context_settings={"help_option_names": HELP.opts, "max_content_width": 100},
    epilog="Each command's --help has an example. To see it all work: handoff demo",
)
def handoff() -> None:
    """Signed handoffs between AI coding agents, from which HANDSHAKE.md is rebuilt."""
