"""Writes the reference pages and the plugin's files from the code: `python docs/generate.py`.

A page's opening is written by hand. Everything below its marker line is replaced.
"""

import json
import tomllib
from collections.abc import Iterator
from inspect import cleandoc
from pathlib import Path
from typing import Any

import click
from pydantic.json_schema import GenerateJsonSchema

from cli.app import COMMANDS, handoff
from cli.connect.additions import SERVER, Hooks, JsonServer, TomlServer
from projections import catalog
from projections.models import fields

MARKER = "<!-- Generated from here on. To update: python docs/generate.py -->\n"
REFERENCE = Path(__file__).with_name("reference")
ROOT = Path(__file__).parents[1]
PLUGIN = "cli/plugin"

Schema = dict[str, Any]


def commands_under(group: click.Group, names: list[str], prefix: str) -> Iterator[tuple[str, click.Command]]:
    """Each command with its full name, and a group's own commands after it."""
    for name in names:
        command = group.get_command(click.Context(group), name)
        assert command is not None
        yield f"{prefix} {name}", command
        if isinstance(command, click.Group):
            yield from commands_under(command, list(command.commands), f"{prefix} {name}")


def command_reference() -> Iterator[str]:
    yield "## Shared options"
    yield option_table(handoff)
    for heading, names in COMMANDS.items():
        yield f"## {heading}"
        for name, command in commands_under(handoff, list(names), "handoff"):
            usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))])
            yield f"### {name}"
            yield cleandoc(command.help or "")
            yield f"Usage: `{usage}`"
            yield option_table(command)
            yield f"```sh\n{command.epilog}\n```"


def option_table(command: click.Command) -> str:
    context, rows = click.Context(command), []
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            value = "" if option.is_flag else f" {option.make_metavar(context)}"
            notes = [option.help, "Required." if option.required else "", "May be repeated." if option.multiple else ""]
            rows.append([f"`{', '.join(option.opts)}{value}`", " ".join(filter(None, notes))])
    return table(["Option", "Meaning"], rows)


def json_schema(core_schema: Any) -> Schema:
    schema = GenerateJsonSchema().generate(core_schema)
    return without_titles(schema)


def without_titles(schema: Schema) -> Schema:
    """Pydantic titles a schema after its field, so equal types would not compare equal."""
    bare = {key: value for key, value in schema.items() if key != "title"}
    if "properties" in bare:
        bare["properties"] = {name: without_titles(part) for name, part in bare["properties"].items()}
    if "items" in bare:
        bare["items"] = without_titles(bare["items"])
    return bare


NAMED = {
    "text": json_schema(fields.TEXT),
    "id": json_schema(fields.ID),
    "name": json_schema(fields.NAME),
    "session": json_schema(fields.SESSION),
    "key": json_schema(fields.KEY),
    "date": json_schema(fields.DATE),
    "[imported](#imported)": json_schema(fields.IMPORTED.kind),
}


def type_name(schema: Schema) -> str:
    if named := next((name for name, known in NAMED.items() if known == schema), None):
        return named
    if "enum" in schema:
        return "one of " + ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "pattern" in schema:
        return f"matches `{schema['pattern']}`"
    if "items" in schema:
        return f"{'non-empty ' if schema.get('minItems') else ''}list of {type_name(schema['items'])}"
    bounds = [f"{word} {schema[key]}" for key, word in (("minimum", "from"), ("maximum", "to")) if key in schema]
    return " ".join([schema["type"], *bounds])


def field_rows(schema: Schema, prefix: str) -> Iterator[list[str]]:
    for name, part in schema.get("properties", {}).items():
        yield [f"`{prefix}{name}`", type_name(part), "yes" if name in schema.get("required", ()) else ""]
        if part not in NAMED.values():
            yield from field_rows(part.get("items", part), f"{prefix}{name}{'[]' if 'items' in part else ''}.")


def event_reference() -> Iterator[str]:
    columns = ["Field", "Type", "Required"]
    yield "## Shared types"
    yield table(["Type", "Pattern"], [[name, f"`{one['pattern']}`"] for name, one in NAMED.items() if "pattern" in one])
    yield "### imported"
    yield table(columns, list(field_rows(json_schema(fields.IMPORTED.kind), "")))
    for subject, event_types in catalog.SUBJECTS.items():
        yield f"## {subject.capitalize()}"
        for event_type in event_types:
            model = catalog.model(event_type)
            yield f"### {event_type}"
            yield model.purpose
            rows = [*field_rows(json_schema(model.refs), "refs."), *field_rows(json_schema(model.body), "body.")]
            yield table(columns, rows)


def table(columns: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in [columns, *rows]]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]]) if rows else ""


PAGES = {"commands.md": command_reference, "events.md": event_reference}


def generated(name: str) -> str:
    opening, _ = (REFERENCE / name).read_text(encoding="utf-8").split(MARKER)
    return opening + MARKER + "".join(f"\n{block}\n" for block in PAGES[name]() if block)


def plugin_files() -> dict[str, str]:
    """The JSON files of the plugin and its marketplace, with the hooks and server that `connect` writes."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    owner, about = {"name": "Handoff Ledger"}, {"description": project["description"]}
    manifest = {"name": SERVER, "version": project["version"], **about, "author": owner, "license": project["license"]}
    mark = {"env": {"HANDOFF_PLUGIN": "1"}}
    # Copilot CLI would otherwise start the server in the plugin's folder, and list the tools it saw in another project.
    for_copilot = {"cwd": ".", "disableToolCache": True}
    parts = {"skills": "skills", "hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}
    documents = {
        ".claude-plugin/marketplace.json": {
            "name": project["name"],
            **about,
            "owner": owner,
            "plugins": [{"name": SERVER, **about, "source": f"./{PLUGIN}"}],
        },
        # For a host that is given the repository itself as the plugin.
        ".claude-plugin/plugin.json": manifest | {key: f"./{PLUGIN}/{path}" for key, path in parts.items()},
        f"{PLUGIN}/.claude-plugin/plugin.json": manifest,
        f"{PLUGIN}/hooks/hooks.json": json.loads(Hooks("claude").add("")),
        f"{PLUGIN}/.mcp.json": {"mcpServers": {SERVER: JsonServer("claude", type="stdio").entry | mark | for_copilot}},
        # Copilot CLI prefers this manifest. It has its own event for a failed turn.
        f"{PLUGIN}/.plugin/plugin.json": manifest | {"hooks": "./hooks/copilot.json"},
        f"{PLUGIN}/hooks/copilot.json": json.loads(Hooks("copilot").add("")),
        # Codex prefers this one. To it, that `cwd` means the plugin's folder, and it needs `env_vars`.
        f"{PLUGIN}/.codex-plugin/plugin.json": {
            **manifest,
            "hooks": json.loads(Hooks("codex").add("")),
            "mcpServers": {SERVER: TomlServer("codex").entry | mark},
        },
    }
    return {path: json.dumps(document, indent=2) + "\n" for path, document in documents.items()}


if __name__ == "__main__":
    for page in PAGES:
        (REFERENCE / page).write_text(generated(page), encoding="utf-8", newline="\n")
    for path, text in plugin_files().items():
        (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / path).write_text(text, encoding="utf-8", newline="\n")
