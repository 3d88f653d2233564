"""The protocol's requests, answered through the SDK's low-level server."""

import asyncio
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp import MCPError, stdio_server, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage

from cli.hooks.call import find_workspace
from cli.mcp.lines import limited_lines
from cli.mcp.paging import Pager, without_footer
from cli.mcp.prompts import INSTRUCTIONS, PROMPTS
from cli.mcp.reads import Reads
from cli.mcp.remedies import for_tools
from cli.mcp.roots import Roots, project_of
from cli.mcp.served import ServedWorkspace
from cli.mcp.tools import TOOLS
from handoff_ledger.display import visible
from handoff_ledger.errors import HandoffError, NotFound, Refused
from handoff_ledger.recorded_writes import failed_afterwards, watch_writes

Context = ServerRequestContext[Any]

_SCHEME = "handoff://documents/"
_DOCUMENTS = {
    "handshake": "The project, its standing orders and what each agent knows.",
    "index": "One line for each handoff.",
    "rollup": "The newest summary of the handoffs.",
    "chronicle": "Milestones, decisions and rollups, in order.",
}
_READS = types.ToolAnnotations(read_only_hint=True)
_APPENDS = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)


def serve(folder: Path, actor: str, session: str | None, *, follows_roots: bool = True) -> None:
    if _has_nothing_to_serve(folder):
        asyncio.run(_run(Server("handoff", version=version("handoff-ledger"))))
        return
    # One worker: calls keep their order and their session, and a slow one does not hold up the protocol.
    with closing(ServedWorkspace(folder, actor, session)) as served, ThreadPoolExecutor(1) as worker:
        roots = Roots(at_once=follows_roots and project_of(folder.resolve()) is None, when_changed=follows_roots)
        asyncio.run(_Handlers(served, roots, worker).run())


def _has_nothing_to_serve(folder: Path) -> bool:
    """Whether a plugin started this server in a project with no ledger. It then offers no tools or instructions."""
    with suppress(HandoffError):  # each call will say what is wrong
        return bool(os.environ.get("HANDOFF_PLUGIN")) and find_workspace(str(folder)) is None
    return False


async def _run(server: Server[Any]) -> None:
    # The SDK only iterates over this. `outgoing` is bound before it asks for the first line.
    lines: Any = limited_lines(sys.stdin.fileno(), lambda error: outgoing.send(SessionMessage(error)))
    async with stdio_server(lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Handlers:
    def __init__(self, served: ServedWorkspace, roots: Roots, worker: ThreadPoolExecutor) -> None:
        self._served = served
        self._worker = worker
        self._roots = roots
        self._reads = Reads()
        self._pager = Pager(lambda: served.use(lambda work: f"{work.redactions()} in {work.layout.database}"))

    async def run(self) -> None:
        server: Server[Any] = Server(
            "handoff",
            version=version("handoff-ledger"),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_list_resources=self._list_resources,
            on_list_resource_templates=self._list_templates,
            on_read_resource=self._read_resource,
            on_list_prompts=self._list_prompts,
            on_get_prompt=self._get_prompt,
        )
        server.add_notification_handler(
            "notifications/roots/list_changed", types.NotificationParams, self._roots.on_changed
        )
        await _run(server)

    async def _in_turn(self, job: Callable[[], str]) -> str:
        return await asyncio.wrap_future(self._worker.submit(job))

    def _meet_client(self, context: Context) -> None:
        if client := context.session.client_params:
            self._worker.submit(self._served.meet, client.client_info.name)

    async def _follow_roots(self, context: Context, params: object) -> None:
        self._worker.submit(self._served.follow, await self._roots.uris(context, params))

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        self._meet_client(context)
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=tool.name,
                    description=tool.description,
                    input_schema=tool.schema,
                    annotations=_READS if tool.read_only else _APPENDS,
                )
                for tool in TOOLS.values()
            ]
        )

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        def answer() -> str:
            arguments = params.arguments or {}
            if params.name not in TOOLS:
                raise Refused(f'There is no tool "{params.name[:40]}".', f"use one of: {', '.join(TOOLS)}")
            checked = TOOLS[params.name].check(arguments)
            if page := self._pager.later(checked.get("what")):
                return page
            call, files = partial(TOOLS[params.name].function, **checked), checked.get("files") or ()
            with watch_writes() as writes:
                try:
                    result = self._served.use(
                        partial(self._reads.run, call), context.meta, params.name, arguments, files
                    )
                    return self._pager.first(visible(result))
                except Exception as error:
                    if not writes or TOOLS[params.name].read_only:
                        raise
                    warnings = map(for_tools, [*writes[-1].warnings, failed_afterwards(writes[-1], error)])
                    return visible("\n".join([writes[-1].short_id, *warnings]))

        if question := self._roots.question(context, params):
            return question
        self._meet_client(context)
        await self._follow_roots(context, params)
        try:
            text, failed = await self._in_turn(answer), False
            if params.name == "resume" or without_footer(text) != text:
                text = await self._in_turn(partial(self._reads.send, text, self._served.use))
        except Exception as error:
            refusal = _explain(error)
            text, failed = await self._in_turn(lambda: self._pager.first(refusal)), True
        # Text alone, since Claude Code drops it when there is structured content too.
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    async def _document(self, name: str) -> str:
        return await self._in_turn(lambda: visible(self._served.use(lambda work: work.show(name).text)))

    async def _list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
        await self._follow_roots(context, params)
        found = []
        for name, about in _DOCUMENTS.items():
            with suppress(HandoffError):
                await self._document(name)
                found.append(
                    types.Resource(uri=_SCHEME + name, name=name, description=about, mime_type="text/markdown")
                )
        return types.ListResourcesResult(resources=found)

    async def _list_templates(self, context: Context, params: object) -> types.ListResourceTemplatesResult:
        about = "Any generated file by its name, or an entry's story by its id."
        template = types.ResourceTemplate(uri_template=_SCHEME + "{name}", name="document", description=about)
        return types.ListResourceTemplatesResult(resource_templates=[template])

    async def _read_resource(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        if question := self._roots.question(context, params):
            return question
        await self._follow_roots(context, params)
        try:
            if not params.uri.startswith(_SCHEME):
                raise NotFound(f"There is no resource {params.uri[:80]}.", f"read {_SCHEME}handshake")
            name = unquote(params.uri.removeprefix(_SCHEME))
            text = await self._document(name)
        except HandoffError as error:
            code = types.INVALID_PARAMS if isinstance(error, Refused) else types.INTERNAL_ERROR
            raise MCPError(code, _explain(error)) from error
        kind = {".json": "application/json", ".yaml": "application/yaml"}.get(Path(name).suffix, "text/markdown")
        return types.ReadResourceResult(
            contents=[types.TextResourceContents(uri=params.uri, mime_type=kind, text=text)]
        )

    async def _list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(
            prompts=[types.Prompt(name=name, description=about) for name, (about, _) in PROMPTS.items()]
        )

    async def _get_prompt(self, context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name not in PROMPTS:
            raise MCPError(types.INVALID_PARAMS, f"There is no such prompt.\nNext: use one of: {', '.join(PROMPTS)}")
        about, text = PROMPTS[params.name]
        message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
        return types.GetPromptResult(description=about, messages=[message])


def _explain(error: Exception) -> str:
    if not isinstance(error, HandoffError):
        return visible(f"Unexpected failure: {type(error).__name__}: {error}\nNext: verify()")
    return visible(f"{error.message}\nNext: {for_tools(error.remedy)}" if error.remedy else error.message)
