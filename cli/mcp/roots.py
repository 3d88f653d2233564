"""Finds the project through the client's roots: the folders that the host says it has open."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp import types
from mcp.server.context import ServerRequestContext
from pydantic import BaseModel

from handoff_ledger import Workspace
from handoff_ledger.checkouts import checkout_top
from handoff_ledger.errors import HandoffError

_PATIENCE = 3.0
_MOST_ROOTS = 100
_ASKED = "roots"


class _Root(BaseModel):
    uri: str  # the SDK's own model refuses the whole list if one root is not a file: URI


class _Listed(BaseModel):
    roots: list[_Root]


class Roots:
    """Asks the client for its roots: at the first call, or when it says that they have changed, or both."""

    def __init__(self, *, at_once: bool, when_changed: bool) -> None:
        self._is_wanted, self._follows_changes = at_once, when_changed
        self._asking: asyncio.Task[list[str]] | None = None
        self._in_order = asyncio.Lock()

    async def on_changed(self, context: object, params: object) -> None:
        self._is_wanted, self._asking = self._follows_changes, None

    def question(
        self, context: ServerRequestContext[Any], params: types.InputResponseRequestParams
    ) -> types.InputRequiredResult | None:
        """Ask for the roots in a reply, since from protocol 2026-07-28 a server sends no requests."""
        if self._can_ask(context) and not context.session.can_send_request and params.request_state != _ASKED:
            return types.InputRequiredResult(input_requests={_ASKED: types.ListRootsRequest()}, request_state=_ASKED)
        return None

    async def uris(self, context: ServerRequestContext[Any], params: object) -> list[str] | None:
        """The roots, or None if there was no asking. The list is empty if no answer has come."""
        if not self._can_ask(context):
            return None
        if not context.session.can_send_request:
            if not isinstance(params, types.InputResponseRequestParams):
                return None
            answer = (params.input_responses or {}).get(_ASKED)
            return [str(root.uri) for root in answer.roots] if isinstance(answer, types.ListRootsResult) else []
        async with self._in_order:
            asking = self._asking
            if asking is None:  # only one call waits, and an answer that comes late serves those after it
                asking = self._asking = asyncio.create_task(_ask(context))
                await asyncio.wait([asking], timeout=_PATIENCE)
            return asking.result() if asking.done() else []

    def _can_ask(self, context: ServerRequestContext[Any]) -> bool:
        offered = context.session.client_capabilities
        return self._is_wanted and offered is not None and offered.roots is not None


async def _ask(context: ServerRequestContext[Any]) -> list[str]:
    with suppress(Exception):  # an error or a malformed answer counts as no answer
        return [root.uri for root in (await context.session.send_request(types.ListRootsRequest(), _Listed)).roots]
    return []


def choose_folder(uris: list[str], start: Path, current: Path) -> tuple[Path, list[str]]:
    """The folder to serve, given the one where the server started and the one it serves now, and any remark on it."""
    roots = [folder for uri in uris[:_MOST_ROOTS] if (folder := _folder(uri))]
    if not roots:
        return current, []
    projects = {root: project for root in roots if (project := project_of(root))}
    if project := project_of(start):
        if project in projects.values() or any(map(start.is_relative_to, roots)):
            return start, []
    elif (repository := _repository(start)) and repository in map(_repository, roots):
        return start, []  # the host works here, and another root's ledger is another project's
    if not projects:
        chosen = next(filter(_repository, roots), roots[0])
        return (start if start.is_relative_to(chosen) and not _repository(start) else chosen), []
    served = project_of(current)
    chosen = min(projects, key=lambda root: (root != current, projects[root] != served))
    remark = f"Several open projects have a ledger, and this used {chosen}. For another, run handoff in a shell there."
    return chosen, [remark] if len(set(projects.values())) > 1 else []


def project_of(folder: Path) -> Path | None:
    """The folder that holds the ledger which `folder` uses, unless that is the personal ledger."""
    with suppress(HandoffError), Workspace.open(folder) as work:
        return None if work.layout.is_personal else work.layout.main
    return None


def _repository(folder: Path) -> str | None:
    """The top of the checkout that holds `folder`. One that holds the whole home folder is no project."""
    top = checkout_top(folder)
    return None if top is None or Path.home().resolve().is_relative_to(top) else top


def _folder(uri: str) -> Path | None:
    for path in map(Path, paths_meant(uri, on_windows=sys.platform == "win32")):
        if path.is_absolute() and os.path.exists(path):
            return (path if path.is_dir() else path.parent).resolve()
    return None


def paths_meant(uri: str, *, on_windows: bool) -> list[str]:
    """The paths that a root may stand for, likeliest first. Some hosts encode nothing, and some send a bare path."""
    parts = re.fullmatch(r"file:(?://([^/]*))?(.*)", uri, re.IGNORECASE | re.DOTALL)
    if parts is None:
        paths = [uri]
    else:
        server = "" if (parts[1] or "").lower() in ("", "localhost") else f"//{parts[1]}"
        paths = [unquote(server + parts[2], errors="surrogateescape"), server + parts[2]]
    if on_windows:
        paths = [re.sub("^/+(?=[A-Za-z]:)", "", path) for path in paths]
    return list(dict.fromkeys(paths))
