"""What all commands share: the options that may stand anywhere, opening the workspace, and printing a result."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cli.dashes import protect_text
from cli.hosts import choose_actor, choose_session
from cli.output import remark, say, say_json
from cli.passphrases import ask_passphrase
from handoff_ledger.errors import Refused
from handoff_ledger.recorded_writes import failed_afterwards, watch_writes

if TYPE_CHECKING:
    from handoff_ledger import Recorded
    from handoff_ledger.core import WorkspaceCore

Function = TypeVar("Function", bound=Callable[..., Any])
Actions = TypeVar("Actions", bound="WorkspaceCore")

_MOST_STDIN = 1 << 20
_SEVERAL_LINES = (
    "For text of several lines, break the lines inside the quotes, or give - and pipe the text to stdin. "
    "A typed \\n is kept as it is."
)


def setting(name: str) -> Any:
    """A shared option's value, wherever on the command line it stood."""
    return click.get_current_context().meta.get(f"handoff.{name}")


def _mark(name: str) -> None:
    click.get_current_context().meta[f"handoff.{name}"] = True


def shared_options(*, hidden: bool) -> list[click.Option]:
    def keep(context: click.Context, option: click.Parameter, value: object) -> None:
        if value is not None and value is not False:
            context.meta[f"handoff.{option.name}"] = value

    declared: list[tuple[list[str], dict[str, Any]]] = [
        (["--as", "actor"], {"metavar": "NAME", "help": "Who is acting. Default: HANDOFF_AGENT, or the host."}),
        (
            ["--session"],
            {"metavar": "ID", "help": "The session to write in. Default: HANDOFF_SESSION, or the open one."},
        ),
        (["--json"], {"is_flag": True, "help": "Print one JSON value."}),
        (["-C", "start_in"], {"metavar": "DIR", "type": PATH, "help": "Start in DIR."}),
    ]
    return [click.Option(names, expose_value=False, callback=keep, hidden=hidden, **more) for names, more in declared]


def printing_option(names: list[str], text: Callable[[click.Context], str], help: str) -> click.Option:
    """An option that prints a text and exits. Click's own look for translations, which costs every command time."""

    def show(context: click.Context, option: click.Parameter, value: bool) -> None:
        if value and not context.resilient_parsing:
            click.echo(text(context))
            context.exit()

    return click.Option(names, is_flag=True, is_eager=True, expose_value=False, callback=show, help=help)


HELP = printing_option(["-h", "--help"], click.Context.get_help, "Show this message and exit.")


class Command(click.Command):
    """A command whose `epilog` is its example, and which takes the shared options too."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.params += shared_options(hidden=True)

    def get_help_option(self, ctx: click.Context) -> click.Option:
        return HELP

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_text = any(one.type is TEXT for one in self.params if isinstance(one, click.Argument))
        if (takes_text or self.ignore_unknown_options) and not ctx.resilient_parsing:
            args = protect_text(ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. If it fails after its write was committed, still give the write's id."""
        with watch_writes() as writes:
            try:
                try:
                    return super().invoke(ctx)
                finally:
                    if writes:
                        ctx.close()
                        sys.stdout.flush()
            except click.exceptions.Exit:
                raise
            except (Exception, KeyboardInterrupt) as error:
                # The other commands that record, such as `setup` and `import`, are safe to run again.
                if not writes or not setting("writes"):
                    raise
                _report_despite(error, writes[-1])
                ctx.exit(1)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if any(one.type is TEXT for one in self.params):
            formatter.write_paragraph()
            formatter.write_text(_SEVERAL_LINES)
        if self.epilog:
            formatter.write("\nExample:\n" + "".join(f"  {line}\n" for line in self.epilog.split("\n")))


class Group(Command, click.Group):
    command_class = Command


def command(example: str, name: str) -> Callable[[Callable[..., Any]], Command]:
    return click.command(name, cls=Command, epilog=example)


def group(example: str, name: str) -> Callable[[Callable[..., Any]], Group]:
    return click.group(name, cls=Group, epilog=example)


class _Text(click.types.StringParamType):
    """A text argument, which may be `-` for stdin."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return read_stdin() if value == "-" else str(value)


class _Path(click.types.StringParamType):
    """A path. On Windows a leading `~` is expanded here, since cmd and PowerShell leave that to the program."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        is_in_home = sys.platform == "win32" and str(value)[:2] in ("~", "~/", "~\\")
        return os.path.expanduser(str(value)) if is_in_home else str(value)


TEXT = _Text()
PATH = _Path()


def read_stdin() -> str:
    from handoff_ledger.decoding import decode

    if setting("stdin"):
        raise click.UsageError("Only one text can be - , since there is only one stdin.")
    _mark("stdin")
    data = sys.stdin.buffer.read(_MOST_STDIN + 1) if sys.stdin else b""
    if len(data) > _MOST_STDIN:
        raise Refused("An event holds at most 1 MiB of text.", "keep the text in a file, and name the file")
    text, warning = decode(data)
    if warning:  # a misread text would be signed for good, and no original is kept
        raise Refused("The text on stdin is not UTF-8.", "convert it, for example with iconv")
    return text.replace("\r\n", "\n").rstrip("\n")


at_option = click.option("--at", metavar="WHEN", help='As it stood at an event id, a UTC date or time, or "2h" ago.')


def evidence_options(function: Function) -> Function:
    options = [
        click.option("--evidence", type=TEXT, help="What you saw, in your own words."),
        click.option("--file", type=PATH, metavar="PATH[:FROM-TO]", multiple=True, help="Pin these lines as evidence."),
        click.option("--run", metavar="CMD", help="Run CMD in sh (Windows: cmd); record its status and output."),
        click.option(
            "--timeout",
            type=click.IntRange(1),
            default=120,
            metavar="SECONDS",
            help="Time limit for --run. Default: 120.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


def identity(*, required: bool) -> dict[str, Any]:
    actor = choose_actor(setting("actor"), required=required)
    return {"agent": actor, "session": choose_session(setting("session"), actor)}


def workspace(actions: "type[Actions]", *, writes: bool = False, unlock: bool = True) -> "Actions":
    """Open the workspace around the current folder, and close it when the command ends.

    `actions` is `Workspace`, or the one of its base classes that the command needs, which is quicker to import.
    """
    opened = actions.open(setting("start_in") or ".", **identity(required=writes))
    click.get_current_context().with_resource(opened)
    opened.ask_passphrase_with(ask_passphrase)
    if writes:
        _mark("writes")
        warn_of_unsafe_folder(opened)
    if writes and unlock and opened.agent == "operator" and sys.stdin and sys.stdin.isatty():
        from handoff_ledger.actions.keys import KeyActions

        KeyActions(opened.layout, opened.home, opened.folder, opened.agent).unlock()
    return opened


def warn_of_unsafe_folder(work: "WorkspaceCore") -> None:
    if warning := work.folder_warning():
        remark(warning)


def report(value: object, text: str, colour: str | None = None) -> None:
    if setting("json"):
        say_json(value)
    else:
        say(text, colour)
    _mark("reported")


def report_write(recorded: "Recorded", then: Callable[[], object] | None = None) -> None:
    """Print a write's id and warnings. `then` is a slow step, such as a sync, which may add warnings."""
    _mark("writes")
    if then and not setting("json"):
        report(None, recorded.short_id)  # first, since a host may kill the command meanwhile
        with suppress(OSError):
            sys.stdout.flush()
    if then:
        then()
    if not setting("reported"):
        report(recorded.as_json(), recorded.short_id)
    if sys.__stdout__ is None:  # the caller closed it
        remark(f"Recorded as {recorded.short_id}.")
    remark(*recorded.warnings)


def _report_despite(error: BaseException, recorded: "Recorded") -> None:
    """Give the id on stdout and in the warning on stderr, since either stream may be what failed."""
    warning, earlier = failed_afterwards(recorded, error), recorded.warnings
    try:
        if not setting("reported"):
            report({**recorded.as_json(), "warnings": [*earlier, warning]}, recorded.short_id)
        sys.stdout.flush()
    except OSError as failure:
        discard_stdout()
        warning = failed_afterwards(recorded, failure, "printing the result")
    with suppress(OSError):
        remark(*earlier, warning)


def discard_stdout() -> None:
    """Point stdout at the null device, so that the next flush cannot fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
