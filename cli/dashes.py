"""Tells text that starts with a dash from an option. Click takes any such word for an option."""

import os
import re
from itertools import islice

import click

_LIKE_AN_OPTION = re.compile(r"--?[A-Za-z][A-Za-z0-9_-]*(=|\Z)")


def protect_text(context: click.Context, words: list[str]) -> list[str]:
    """Return the words with the arguments moved behind `--`, if one of them is text that starts with a dash.

    A word is such text if it cannot be an option's name, and the command has room for it. Where the command ignores
    unknown options, so is one like `--force`, unless it is close to one of the command's own.
    """
    params = context.command.get_params(context)
    known = {name: one for one in params if isinstance(one, click.Option) for name in one.opts}
    options: list[str] = []
    arguments: list[str] = []
    unknown, with_values, rest = [], [], iter(words)
    for word in rest:
        if word == "--":
            arguments += rest
        elif word == "-" or not word.startswith("-"):
            arguments.append(word)
        elif option := known.get(word):
            values = list(islice(rest, wanted := 0 if option.is_flag else option.nargs))
            options += [word, *values]
            if len(values) < wanted:
                return options  # click says that a value is missing
        elif word.partition("=")[0] in known or _has_value_attached(word, known):
            options.append(word)
            with_values.append(word)
        elif _LIKE_AN_OPTION.match(word) and not context.ignore_unknown_options:
            unknown.append(word)
        elif _LIKE_AN_OPTION.match(word) and (meant := _close_to(word, known)):
            raise _no_such_option(context, word, meant, may_be_text=True)
        else:
            arguments.append(word)
    counts = [one.nargs for one in params if isinstance(one, click.Argument)]
    room = len(words) if -1 in counts else sum(counts)
    if unknown:
        raise _no_such_option(context, unknown[0], _close_to(unknown[0], known), may_be_text=len(arguments) < room)
    missing = [one for one in params if isinstance(one, click.Argument) and one.required][len(arguments) :]
    if missing and with_values and not set(options) & set(context.help_option_names):
        message = (
            f"Missing argument {missing[0].get_error_hint(context)}. {with_values[-1][:60]!r} was read as an option."
        )
        raise click.UsageError(message + _remedy(context), context)
    return [*options, "--", *arguments] if len(arguments) <= room else words


def _has_value_attached(word: str, known: dict[str, click.Option]) -> bool:
    """Whether it is a short option with its value, such as -n5 or -C../shop, and not text such as -name."""
    option = known.get(word[:2])
    if option is None or option.is_flag:
        return False
    if isinstance(option.type, click.types.IntParamType):
        return word[2:].isdecimal()
    return not any(map(str.isspace, word)) or os.path.isdir(word[2:])


def _close_to(word: str, known: dict[str, click.Option]) -> list[str]:
    from difflib import get_close_matches

    names = {name.lstrip("-"): name for name in known}
    return [names[name] for name in get_close_matches(word.partition("=")[0].lstrip("-")[:40], names, 1, 0.75)]


def _no_such_option(context: click.Context, word: str, meant: list[str], *, may_be_text: bool) -> click.UsageError:
    message = click.NoSuchOption(word.partition("=")[0][:60], possibilities=meant).format_message()
    return click.UsageError(message + _remedy(context) if may_be_text else message, context)


def _remedy(context: click.Context) -> str:
    first, *arguments = context.command.collect_usage_pieces(context)
    return f"\nNext: if that is text, put -- before it: {context.command_path} {first} -- {' '.join(arguments)}"
