"""The things that we add to a host's files. Each is a pair of pure functions on text, where "" is no file.

Both change nothing the second time, and raise ValueError for a text that they cannot safely edit.
"""

import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any, Protocol

from cli.connect import blocks, jsonc
from cli.connect.hook_command import event_of, hook_command
from cli.hooks.dialects import WIRING
from handoff_ledger.transcripts.values import fields

SERVER = "handoff"


class Addition(Protocol):
    @property
    def label(self) -> str: ...

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


class IgnoreRules:
    _MARKS = ("# handoff:begin (generated files, rebuilt from the ledger)", "# handoff:end")

    def __init__(self, rules: list[str], label: str = "ignore rules") -> None:
        self.label = label
        self.block = "\n".join([self._MARKS[0], *rules, self._MARKS[1]])

    def add(self, text: str) -> str:
        return blocks.put(text, self._MARKS, self.block)

    def remove(self, text: str) -> str:
        return blocks.remove(text, self._MARKS)


class JsonServer:
    label = "MCP server"
    table = "mcpServers"

    def __init__(self, host: str, **more: str) -> None:
        self.entry = {**more, **_server(host)}

    def add(self, text: str) -> str:
        text = ensure(text, [self.table], dict)
        if _has_server(jsonc.read(text)[self.table]):
            return text
        return jsonc.put(text, [self.table, SERVER], self.entry)

    def remove(self, text: str) -> str:
        if not _is_our_server(fields(_settings(text).get(self.table)).get(SERVER)):
            return text
        return prune(text, [self.table, SERVER])


class TomlServer:
    label = "MCP server"

    def __init__(self, host: str) -> None:
        # Codex gives a server only the variables that are listed, and these two say where the keys are.
        self.entry = {**_server(host), "env_vars": ["HANDOFF_HOME", "XDG_DATA_HOME"]}

    def add(self, text: str) -> str:
        settings = tomllib.loads(text)
        servers = settings.get("mcp_servers", {})
        if not isinstance(servers, dict):
            raise ValueError("mcp_servers is not a table")
        if _has_server(servers):
            return text
        import tomlkit

        wanted = {**settings, "mcp_servers": {**servers, SERVER: self.entry}}
        if _means(appended := blocks.append(text, self._table()), wanted):
            return appended
        document: Any = tomlkit.parse(text)  # an inline table, which no later header may extend
        document["mcp_servers"][SERVER] = self.entry
        return _checked(tomlkit.dumps(document), wanted)

    def remove(self, text: str) -> str:
        wanted = tomllib.loads(text)
        if not _is_our_server(fields(wanted.get("mcp_servers")).pop(SERVER, None)):
            return text
        import tomlkit

        table = self._table().replace("\n", blocks.newline_of(text))
        if (at := text.find(table)) >= 0 and _means(shorter := blocks.cut(text, at, at + len(table)), wanted):
            return shorter
        document: Any = tomlkit.parse(text)
        del document["mcp_servers"][SERVER]
        return _checked(tomlkit.dumps(document), wanted)

    def _table(self) -> str:
        import tomlkit

        return tomlkit.dumps({"mcp_servers": {SERVER: self.entry}}).strip()


class Hooks:
    """Our hooks in a host's settings. One that the user has adapted stands in for ours, and is left as it is."""

    label = "hooks"

    def __init__(self, host: str, without: Collection[str] = ()) -> None:
        """`without` names events to add no hook for."""
        self.host = host
        self.without = without
        self._is_flat = host in ("cursor", "copilot")  # their files have a version, and no groups of hooks

    def add(self, text: str) -> str:
        adapted = self.adapted(text)
        wanted = {row[:3]: row[3] for row in WIRING[self.host] if row[2] not in adapted}
        while stale := next((route for route, hook in self._present(text) if hook not in wanted), None):
            text = self._cut(text, stale)
        routes = list(self._present(text))
        present = {hook: route for route, hook in reversed(routes)}
        for route, hook in reversed(routes):
            if route != present[hook]:  # an older `connect` does not know today's command, and adds its own
                text = self._cut(text, route)
        text = self.reworded(text)
        if self._is_flat and "version" not in _settings(text):
            text = jsonc.put(ensure(text, [], dict), ["version"], 1)
        for hook, seconds in wanted.items():
            if hook not in present and hook[2] not in self.without:
                event, matcher, ours = hook
                text = ensure(text, ["hooks", event], list)
                text = jsonc.put(text, ["hooks", event, -1], self._entry(matcher, ours, seconds))
        return text

    def remove(self, text: str) -> str:
        while found := next(self._present(text), None):
            text = self._cut(text, found[0])
        return text

    def events(self, settings: object, *, adapted_only: bool = False) -> list[str]:
        """Our events that these settings run at the right moment, through any command."""
        found = set()
        for _, theirs, matcher, handler in _handlers(settings):
            words = " ".join(str(value) for key, value in handler.items() if key != "hooks")
            call = re.search(rf"(?is)handoff.{{0,300}}?\bhook\W+{self.host}\W+([a-z-]+)", words)
            if not call or (adapted_only and event_of(str(handler.get("command")), self.host)):
                continue
            # A start hook that runs only after a compaction, say, is an addition to ours.
            if call[1] != "start" or matcher in (None, "*", ".*") or "startup" in str(matcher):
                found.add((theirs, call[1]))
        return [ours for theirs, _, ours, _ in WIRING[self.host] if (theirs, ours) in found]

    def adapted(self, text: str) -> list[str]:
        return self.events(_settings(text), adapted_only=True)

    def reworded(self, text: str) -> str:
        """Give each hook of ours the current command, and keep its place and timeout."""
        for route, (_, _, ours) in list(self._present(text)):
            text = jsonc.replace(text, [*route, "command"], hook_command(self.host, ours))
        return text

    def _entry(self, matcher: str | None, ours: str, seconds: int) -> dict[str, Any]:
        command = hook_command(self.host, ours)
        matching = {"matcher": matcher} if matcher else {}
        if self._is_flat:
            return {"command": command, **matching, "timeout": seconds}
        timeout = seconds * 1000 if self.host == "gemini" else seconds
        return {**matching, "hooks": [{"type": "command", "command": command, "timeout": timeout}]}

    def _present(self, text: str) -> Iterator[tuple[jsonc.Route, tuple[str, str | None, str]]]:
        """Each hook of ours: where it is, the host's event, the matcher and our event. Its timeout is the user's."""
        for route, event, matcher, handler in _handlers(_settings(text)):
            if ours := event_of(str(handler.get("command")), self.host):
                yield route, (event, matcher, ours)

    def _cut(self, text: str, route: jsonc.Route) -> str:
        group = jsonc.read(text)["hooks"][route[1]][route[2]]
        text = prune(text, route if len(group.get("hooks", ())) > 1 else route[:3])
        return "" if self._is_flat and "".join(text.split()) == '{"version":1}' else text


def _handlers(settings: object) -> Iterator[tuple[jsonc.Route, str, str | None, dict[str, Any]]]:
    """Each hook in a host's settings: where it is, its event, its matcher, and the hook itself."""
    for event, groups in fields(fields(settings).get("hooks")).items():
        for place, group in _objects(groups):
            matcher = str(group.get("matcher") or "") or None
            yield ["hooks", event, place], event, matcher, group
            for index, handler in _objects(group.get("hooks")):
                yield ["hooks", event, place, "hooks", index], event, matcher, handler


def _server(host: str) -> dict[str, Any]:
    return {"command": "handoff", "args": ["mcp", "--as", host]}


def _is_our_server(entry: object) -> bool:
    command, arguments = fields(entry).get("command"), fields(entry).get("args")
    if isinstance(command, list) and command:  # OpenCode has the program and its arguments in one list
        command, *arguments = command
    return command == "handoff" and "mcp" in str(arguments)


def _has_server(servers: dict[str, Any]) -> bool:
    """Whether our server is listed, even if the user has adapted it, say to start through uvx."""
    if SERVER not in servers:
        return False
    if not _is_our_server(servers[SERVER]) and not re.search(r"\bmcp\b.*--as\b", str(servers[SERVER])):
        raise ValueError(f'it has another MCP server named "{SERVER}"')
    return True


def _objects(value: object) -> list[tuple[int, dict[str, Any]]]:
    return [(at, item) for at, item in enumerate(value) if isinstance(item, dict)] if isinstance(value, list) else []


def _settings(text: str) -> dict[str, Any]:
    value = {} if jsonc.is_blank(text) else jsonc.read(text)
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def ensure(text: str, keys: list[str], kind: type) -> str:
    """Make sure that there is a `kind` at `keys`, inside objects."""
    if jsonc.is_blank(text):
        text = blocks.append(text, "{}")
    value = _settings(text)
    for depth, key in enumerate(keys, 1):
        wanted = kind if depth == len(keys) else dict
        if key not in value:
            text = jsonc.put(text, keys[:depth], wanted())
        value = value.get(key, wanted())
        if not isinstance(value, wanted):
            raise ValueError(f'"{key}" is not {"an object" if wanted is dict else "an array"}')
    return text


def prune(text: str, route: jsonc.Route) -> str:
    """Cut a value, and each thing around it that this leaves empty."""
    text = jsonc.cut(text, route)
    if len(route) > 1 and jsonc.is_bare(text, route[:-1]):
        return prune(text, route[:-1])
    return "" if "".join(text.split()) == "{}" else text


def _means(text: str, wanted: dict[str, Any]) -> bool:
    try:
        return {"mcp_servers": {}, **tomllib.loads(text)} == wanted
    except ValueError:
        return False


def _checked(text: str, wanted: dict[str, Any]) -> str:
    if not _means(text, wanted):
        raise ValueError("mcp_servers cannot be edited without changing other settings")
    return text
