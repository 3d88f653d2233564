"""The protocol's requests, answered through the SDK's low-level server."""

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp import MCPError, stdio_server, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from cli.hosts import HOSTS, choose_session, detected_hosts
from cli.mcp.conversations import Conversation, named_by_codex
from cli.mcp.paging import Pager
from cli.mcp.prompts import INSTRUCTIONS, PROMPTS
from cli.mcp.remedies import for_tools
from cli.mcp.tools import TOOLS
from handoff_ledger import Workspace
from handoff_ledger.display import visible
from handoff_ledger.errors import HandoffError, NotFound, Refused, refusal_warnings
from handoff_ledger.names import session_id

Context = ServerRequestContext[Any]

# Hosts give up on a call after about a minute, and a write that landed later would be repeated.
_LOCK_PATIENCE = 30.0
_SCHEME = "handoff://documents/"
_DOCUMENTS = {
    "handshake": "The project, its standing orders and what each agent knows.",
    "index": "One line for each handoff.",
    "rollup": "The newest summary of the handoffs.",
    "chronicle": "Milestones, decisions and rollups, in order.",
}
_READS = types.ToolAnnotations(read_only_hint=True)
_APPENDS = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)


class ServedWorkspace:
    """Runs each call in the right session. It is not thread-safe.

    The workspace is opened as soon as it exists, and again after a failure or a change of settings.
    """

    def __init__(self, folder: Path, actor: str, session: str | None) -> None:
        self._folder = folder
        self._actor = actor
        self._fixed_session = session or os.environ.get("HANDOFF_SESSION")
        self._work: Workspace | None = None
        self._configured: int | None = None
        self._conversation: Conversation | None = None
        with suppress(HandoffError):  # each call will say what is wrong
            self._open()

    def use(self, action: Callable[[Workspace], str], meta: Mapping[str, Any] | None = None) -> str:
        work, conversation = self._open()
        session = self._fixed_session or named_by_codex(meta) or conversation.current()
        work.session = session_id(session) if session else None
        try:
            return action(work)
        except Exception as error:
            if not isinstance(error, Refused):  # a repair may replace the database under the connection
                self._close_workspace()
            raise

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
        self._close_workspace()

    def _open(self) -> tuple[Workspace, Conversation]:
        if self._work and self._configured != _modified(self._work.layout.config_file):
            self._close_workspace()
        if self._work is None:
            self._work = Workspace.open(self._folder, agent=self._actor)
            self._work.patience = _LOCK_PATIENCE
            self._configured = _modified(self._work.layout.config_file)
        if self._conversation is None:
            hosts = detected_hosts()
            host = hosts[0] if self._actor not in HOSTS and len(hosts) == 1 else self._actor
            given = os.environ.get(HOSTS[host][1]) if host in HOSTS else None
            self._conversation = Conversation(self._work.layout.local, host, given or choose_session(None, self._actor))
        return self._work, self._conversation

    def _close_workspace(self) -> None:
        work, self._work = self._work, None
        if work:
            with suppress(HandoffError):
                work.close()


def _modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


def serve(folder: Path, actor: str, session: str | None) -> None:
    # One worker: calls keep their order and their session, and a slow one does not hold up the protocol.
    with closing(ServedWorkspace(folder, actor, session)) as served, ThreadPoolExecutor(1) as worker:
        asyncio.run(_Handlers(served, worker).run())


class _Handlers:
    def __init__(self, served: ServedWorkspace, worker: ThreadPoolExecutor) -> None:
        self._served = served
        self._worker = worker
        self._pager = Pager()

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
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _in_turn(self, job: Callable[[], str]) -> str:
        return await asyncio.wrap_future(self._worker.submit(job))

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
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

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        def answer() -> str:
            arguments = params.arguments or {}
            if params.name not in TOOLS:
                raise Refused(f'There is no tool "{params.name[:40]}".', f"use one of: {', '.join(TOOLS)}")
            call = TOOLS[params.name].check(arguments)
            page = self._pager.later(arguments.get("what"))
            return page or self._pager.first(
                visible("\n".join([self._served.use(call, context.meta), *refusal_warnings()]))
            )

        try:
            text, failed = await self._in_turn(answer), False
        except Exception as error:
            refusal = _explain(error)
            text, failed = await self._in_turn(lambda: self._pager.first(refusal)), True
        # Text alone, since Claude Code drops it when there is structured content too.
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    async def _document(self, name: str) -> str:
        return await self._in_turn(lambda: visible(self._served.use(lambda work: work.show(name).text)))

    async def _list_resources(self, context: Context, params: object) -> types.ListResourcesResult:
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
    ) -> types.ReadResourceResult:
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
