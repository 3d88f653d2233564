"""Lists the public surface, one fact a line. At a release: python -m tests.system.surface.listing

A line that starts with "requires" is something that a caller must give. Any other is something that a caller may use.
"""

import dataclasses
import inspect
import os
import tempfile
from pathlib import Path

import click

import handoff_ledger
from cli.app import handoff
from cli.hooks.dialects import WIRING
from cli.mcp.prompts import PROMPTS
from cli.mcp.tools import TOOLS
from docs.generate import commands_under
from tests.system.surface.answers import json_keys

RELEASED = Path(__file__).with_name("released.txt")
COMMANDS = dict(commands_under(handoff, handoff.list_commands(click.Context(handoff)), "handoff"))


def command_line():
    for name, command in {"handoff": handoff, **COMMANDS}.items():
        yield f"command {name}"
        arguments = [one for one in command.params if isinstance(one, click.Argument)]
        for parameter in command.params:
            is_argument = parameter in arguments
            for spelling in [f"argument {arguments.index(parameter) + 1}"] if is_argument else parameter.opts:
                values = 0 if getattr(parameter, "is_flag", False) else parameter.nargs
                if not getattr(parameter, "hidden", False):
                    yield f"command {name}: {spelling} takes {'any number' if values < 0 else values}"
                if parameter.multiple:
                    yield f"command {name}: {spelling} repeats"
                if parameter.required:
                    yield f"requires command {name}: {spelling}"
                for choice in getattr(parameter.type, "choices", ()):
                    yield f"command {name}: {spelling} may be {choice}"
    yield from (f"hook {host} {row[2]}" for host, rows in WIRING.items() for row in rows)


def mcp():
    yield from (f"prompt {name}" for name in PROMPTS)
    for name, tool in TOOLS.items():
        yield f"tool {name}"
        yield from (f"requires tool {name}: {argument}" for argument in tool.schema.get("required", ()))
        for argument, field in tool.schema["properties"].items():
            yield f"tool {name}: {argument} is {field.get('type')} {field.get('items', {}).get('type', '')}".strip()
            yield from (f"tool {name}: {argument} may be {choice}" for choice in field.get("enum", ()))


def python():
    for name in handoff_ledger.__all__:
        value = getattr(handoff_ledger, name)
        yield from _callable(name, value.__init__ if inspect.isclass(value) else value)
        if inspect.isclass(value):
            public = [base.__name__ for base in value.__mro__[1:] if base.__name__ in handoff_ledger.__all__]
            yield from (f"python {name}: is a {base}" for base in public)
            fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
            for member in [member for member in (*dir(value), *fields) if not member.startswith("_")]:
                yield from _callable(f"{name}.{member}", getattr(value, member, None))


def _callable(name, value):
    yield f"python {name}"
    is_ours = inspect.isfunction(value) or inspect.ismethod(value)
    for place, parameter in enumerate(inspect.signature(value).parameters.values() if is_ours else ()):
        if parameter.name == "self":
            continue
        yield f"python {name}: {parameter.name}"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"python {name}: {parameter.name} is in place {place}"
        if parameter.default is not parameter.empty:
            yield f"python {name}: {parameter.name} defaults to {parameter.default!r}"
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"requires python {name}: {parameter.name}"


def surface(scratch):
    return {*command_line(), *mcp(), *python(), *json_keys(scratch)}


def breaks(released, current):
    """What a program written against `released` could trip over."""
    lost = {f"lost: {fact}" for fact in released - current if not fact.startswith("requires ")}
    demands = {fact for fact in current - released if fact.startswith("requires ")}
    return sorted(lost | {f"new: {fact}" for fact in demands if fact[9:].partition(": ")[0] in released})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, HANDOFF_HOME=f"{folder}/home")
        facts = surface(Path(folder).resolve())
    RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(facts)), encoding="utf-8", newline="\n")
