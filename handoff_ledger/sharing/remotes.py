"""The remotes in config.toml, and what this copy remembers of each."""

import re
from collections.abc import Collection, Iterable
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import orjson

from handoff_ledger.checkouts import checkout_top
from handoff_ledger.layout import FOLDER, Config, Layout
from ledger.disk import replace_file
from ledger.errors import NotFound, Refused
from ledger.format.events import NAME_PATTERN
from ledger.git_refusals import raise_refusal
from ledger.remotes.interface import Remote
from ledger.remotes.opening import open_remote
from ledger.remotes.urls import locate
from ledger.schemas import FLAG, NUMBER, OPTIONAL_TEXT, TEXT, TEXTS, Schema, mapping, record
from ledger.store.database import Store

ADD_ONE = "handoff remote add NAME URL"
ORIGIN = "git+origin"
_FALLBACK = f"{FOLDER}/shared"
_SIZES = mapping(TEXT, NUMBER)
_LAST_SYNC = Schema(
    record(
        required=False,
        sizes=_SIZES,
        synced=OPTIONAL_TEXT,
        faults=TEXTS,
        skipped=TEXTS,
        server=OPTIONAL_TEXT,
        accepts=FLAG,
        carried=_SIZES,
    )
)


class NamedRemote(NamedTuple):
    name: str
    url: str


class Route(NamedTuple):
    """One place where a remote's events are."""

    name: str
    url: str
    server: str | None = None
    """For a git remote, one of the URLs that git's settings give it."""
    is_main: bool = True
    """Whether this is the place that the remote's LastSync describes."""
    is_sent_to: bool = True


def configured(layout: Layout, *only: str) -> list[NamedRemote]:
    """Every remote, or those named. The file is read afresh, since a `git pull` may have changed it."""
    table = Config(layout.config_file).remotes()
    for name in only:
        if name not in table:
            raise NotFound("No remote has that name.", "handoff remote list")
    return [NamedRemote(name, table[name]) for name in dict.fromkeys(only or table)]


def check(name: str, url: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Refused("That is not a name for a remote.", "use up to 40 of a-z, 0-9, '.', '_' and '-'")
    locate(url)


def free_name(taken: Collection[str]) -> str:
    return next(name for n in range(len(taken) + 1) if (name := f"origin{n or ''}") not in taken)


def origin_readers(layout: Layout) -> str:
    """Say who could read a ledger that is shared through origin. Refuses if there is no origin."""
    from handoff_ledger.git import ask

    urls = ask(layout.root, "remote", "get-url", "--push", "--all", "origin").splitlines()
    if not urls:
        raise_refusal(layout.root)
        message = f"{layout.root} is not in a git repository that has an origin to share through."
        raise Refused(message, f"git remote add origin URL  (or, to share another way: {ADD_ONE})")
    places = " or ".join(re.sub(r"://[^/]*@", "://", url) for url in urls)
    return f"Anyone who can read {places} can read the whole ledger: if that repository is public, everyone."


def share_through_origin(layout: Layout) -> None:
    """Make the settings for sharing, keeping a branch or folder that was chosen before. The caller holds the lock."""
    if ORIGIN not in (table := dict(configured(layout))).values():
        layout.change_setting("remotes", free_name(table), ORIGIN)
    layout.change_setting("sync", "hooks", True)
    layout.change_setting("sync", "documents_branch", layout.config.documents_branch or "handoff-documents")
    layout.change_setting("sync", "fallback", layout.config.fallback or _FALLBACK)


def routes(layout: Layout, named: NamedRemote) -> list[Route]:
    """The places that a remote stands for. A git remote may have several, which need not hold the same events."""
    try:
        kind, address = locate(named.url)
    except Refused:  # opening the remote reports this, without stopping the others
        return [Route(*named)]
    if kind != "git":
        return [Route(*named)]
    from ledger.remotes.git_servers import servers

    fetch, push = servers(address, layout.root)
    every = enumerate(dict.fromkeys([*push, fetch]))
    return [Route(*named, server, is_main=not number, is_sent_to=server in push) for number, server in every]


def fallback(layout: Layout) -> Route | None:
    """The committed folder that carries events where origin refuses them, unless it is a remote in its own right."""
    folder = layout.config.fallback
    if folder is None or folder in dict(configured(layout)).values():
        return None
    # The setting is committed, so a stranger's repository must not be able to aim our writes elsewhere.
    path = (layout.root / folder).resolve()
    inside = path.relative_to(layout.root).as_posix() if layout.root in path.parents else None
    if inside is None or ".git" in inside.lower().split("/"):
        message = f"The fallback in {layout.config_file} is not a folder inside {layout.root}."
        raise Refused(message, f'set it like this, under [sync]: fallback = "{_FALLBACK}"')
    return Route(inside, f"./{inside}/.", is_main=False, is_sent_to=False)


def fallback_to_read(layout: Layout) -> list[Route]:
    """The fallback folder, if this worktree has one."""
    return [route] if (route := fallback(layout)) and (layout.root / route.name / "chains").is_dir() else []


def routes_to_read(layout: Layout, chosen: Iterable[NamedRemote]) -> list[Route]:
    """Every place where these remotes' events may be. The folder comes last: it holds only what the others lacked."""
    return [*(route for named in chosen for route in routes(layout, named)), *fallback_to_read(layout)]


def opened(layout: Layout, route: Route, ledger: str | None) -> closing[Remote]:
    return closing(open_remote(route.url, ledger, layout.root, caches(layout), route.server))


def caches(layout: Layout) -> Path:
    return layout.local / "remotes"


def remembered(layout: Layout, route: Route, ledger: str) -> dict[str, int]:
    """The sizes below which the route has been rolled back."""
    last = LastSync(layout, ledger, route.url)
    is_same_place = route.is_main and last.server in (None, server_digest(route))
    return last.sizes if is_same_place and not follows_branches(layout, route.url) else {}


def server_digest(route: Route) -> str:
    """A short hash of the server's URL, to store in its place, since the URL may hold a password."""
    return sha256(ascii(route.server).encode()).hexdigest()[:8]


def follows_branches(layout: Layout, url: str) -> bool:
    """Whether the remote is a folder in the git work tree, where switching branches rightly removes events."""
    kind, address = locate(url)
    top = checkout_top(layout.root)
    return kind == "folder" and top is not None and (layout.root / address).resolve().is_relative_to(top)


class LastSync:
    """How many events of each strand a remote had at the last sync. Losing it only hides an earlier rollback."""

    def __init__(self, layout: Layout, ledger: str, url: str) -> None:
        name = sha256(f"{ledger}\n{url}".encode(errors="replace")).hexdigest()[:16]
        self._file = layout.local / f"remote-{name}.json"
        saved = _LAST_SYNC.read(self._file) or {}
        self.sizes: dict[str, int] = saved.get("sizes", {})
        self.synced: str | None = saved.get("synced")
        self.faults: list[str] = saved.get("faults", [])
        """What the last sync found wrong, which nobody may have seen if a hook ran it."""
        self.skipped: list[str] = saved.get("skipped", [])
        """What a join could not read. The sync that follows reports it, but does not fetch those events again."""
        self.server: str | None = saved.get("server")
        """Where `sizes` were seen. Pointing origin at another repository is no rollback."""
        self.accepts: bool = saved.get("accepts", False)
        """Whether it has taken events from this copy, and refused none since."""
        self.carried: dict[str, int] = saved.get("carried", {})
        """Like `sizes`, for what it refused and the fallback folder holds."""

    def save(self) -> None:
        replace_file(self._file, orjson.dumps({key: value for key, value in vars(self).items() if key != "_file"}))

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def waiting(self, store: Store) -> int:
        """How many events the remote is not known to have, nor the fallback folder."""
        there: dict[str, int] = {}
        for strand, size in (*self.sizes.items(), *self.carried.items()):
            there[strand[:32]] = max(size, there.get(strand[:32], 0))
        sizes = store.db.execute("SELECT chain, max(size) FROM checkpoints GROUP BY chain")
        return sum(max(0, size - there.get(chain, 0)) for chain, size in sizes)
