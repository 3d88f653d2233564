"""A server that its host starts elsewhere finds the project through the host's roots."""

from contextlib import closing
from pathlib import Path

import anyio
import pytest
from mcp import types

from cli.mcp.roots import choose_folder, paths_meant
from cli.mcp.served import ServedWorkspace
from handoff_ledger import Workspace
from handoff_ledger.errors import Broken
from tests.workspace.test_identity import claims, git, start, swap


@pytest.fixture
def user():
    """The home folder, with a personal ledger, two projects, a repository with no ledger and a plain folder."""
    folder = Path.home().resolve()
    Workspace.init(folder, agent="operator", personal=True).close()
    start(folder / "shop é#1"), start(folder / "blog")
    for name in ("bare", "plain", "blog/src"):
        (folder / name).mkdir()
    git(folder / "bare", "init", "-q")
    return folder


SHOP = "shop é#1"


def answering(folders, until=None):
    async def list_roots(context):
        while until and not until():
            await anyio.sleep(0.02)
        return types.ListRootsResult(roots=[types.Root(uri=folder.as_uri()) for folder in folders])

    return list_roots


def test_which_folder_is_served(user):
    for started, current, roots, served, is_remarked in [
        ("", "", [SHOP], SHOP, False),
        ("", "", ["", "gone", "plain", "bare", "blog"], "blog", False),
        ("", "", ["blog/HANDSHAKE.md"], "blog", False),
        ("", "", ["blog", "blog/src"], "blog", False),
        ("", "", [SHOP, "blog"], SHOP, True),
        ("", "blog", [SHOP, "blog"], "blog", True),
        ("", "", ["plain", "bare"], "bare", False),
        ("", "blog", ["bare"], "bare", False),
        ("", "blog", ["gone"], "blog", False),
        ("bare", "bare", ["bare", "blog"], "bare", False),
        ("bare", "bare", ["blog"], "blog", False),
        ("blog/src", "blog/src", [SHOP, "blog"], "blog/src", False),
        ("blog", "blog", [""], "blog", False),
        ("blog", "blog", [SHOP], SHOP, False),
    ]:
        folder, remarks = choose_folder([(user / root).as_uri() for root in roots], user / started, user / current)
        assert (folder, bool(remarks)) == (user / served, is_remarked), (started, current, roots)
    for unencoded in (f"file://{user / SHOP}", str(user / SHOP)):
        assert choose_folder(["vscode-remote://ssh/blog", "blog", "file:///%00", unencoded], user, user)[0].name == SHOP


@pytest.mark.parametrize(
    ("uri", "on_windows", "paths"),
    [
        ("file:///c%3A/My%20Shop", True, ["c:/My Shop", "/c%3A/My%20Shop"]),
        ("file:///C:/shop", True, ["C:/shop"]),
        ("file://C:\\shop", True, ["C:\\shop"]),
        ("file://C:/shop", True, ["C:/shop"]),
        ("C:\\shop", True, ["C:\\shop"]),
        ("file://wsl.localhost/Ubuntu/shop", True, ["//wsl.localhost/Ubuntu/shop"]),
        ("file://localhost/srv/shop", False, ["/srv/shop"]),
        ("FILE:/srv/C#?", False, ["/srv/C#?"]),
        ("file:///srv/caf%C3%A9+%2520", False, ["/srv/café+%20", "/srv/caf%C3%A9+%2520"]),
    ],
)
def test_a_root_is_read_as_hosts_write_it(uri, on_windows, paths):
    assert paths_meant(uri, on_windows=on_windows) == paths


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The roots capability is deprecated")
@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_server_started_in_the_home_folder_follows_the_roots(user, connect, mode):
    roots = [user / SHOP]
    claude = connect("claude", cwd=user, client={"mode": mode, "list_roots_callback": answering(roots)})

    def open_in_host(*names):
        roots[:] = [user / name for name in names]
        if mode == "legacy":
            claude.ask("send_roots_list_changed")

    assert "First in shop" in claude.ask("read_resource", "handoff://documents/handshake").contents[0].text
    open_in_host("blog", SHOP)
    assert f"this used {user / SHOP}" in claude("claim", text="About the shop")
    open_in_host("blog")
    assert "\n" not in claude("claim", text="About the blog")
    open_in_host("bare")
    assert claude.refusal("claim", text="Too early").startswith(f"{user / 'bare'} has no ledger of its own")
    Workspace.init(user / "bare").close()
    claude("claim", text="Now it has one")
    assert [claims(user / name) for name in ("", SHOP, "blog", "bare")] == [
        *(set(), {f"First in {SHOP}", "About the shop"}, {"First in blog", "About the blog"}, {"Now it has one"})
    ]


@pytest.mark.slow
def test_a_client_that_does_not_answer_is_served_and_its_late_answer_counts(user, connect):
    may_answer = []
    slow = answering([user / "blog"], until=lambda: may_answer)
    claude = connect("claude", cwd=user, client={"mode": "legacy", "list_roots_callback": slow})
    for _ in range(2):
        assert "this used the personal ledger" in claude("show")
    may_answer.append(True)
    assert any("First in blog" in claude("show") for _ in range(200))


@pytest.mark.slow
def test_a_folder_that_is_named_outranks_the_roots(user, connect):
    connect("claude", "-C", str(user), client={"list_roots_callback": answering([user / "blog"])})("claim", text="Mine")
    assert claims(user) == {"Mine"}


def test_only_a_change_of_roots_takes_a_server_to_another_ledger(user):
    with closing(ServedWorkspace(user, "claude", None)) as served:

        def say(text, *roots):
            served.follow([(user / root).as_uri() for root in roots])
            served.use(lambda work: work.claim(text).short_id)

        say("Before", "blog")
        swap(user / "blog", user / SHOP)
        for roots in (["blog"], ["blog", "plain"]):
            with pytest.raises(Broken, match="another ledger"):
                say("Refused", *roots)
        say("After", SHOP)
    assert claims(user / SHOP) == {"First in blog", "Before", "After"}
