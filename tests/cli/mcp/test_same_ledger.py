"""A running server keeps to the ledger that it first served."""

import shutil
from contextlib import closing

import pytest

from cli.mcp.served import ServedWorkspace
from handoff_ledger import Workspace
from handoff_ledger.errors import Broken
from tests.workspace.test_identity import claim, claims, start, swap


@pytest.fixture
def shop(tmp_path):
    start(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def blog(tmp_path):
    start(tmp_path / "blog")
    return tmp_path / "blog"


@pytest.fixture
def say(shop):
    with closing(ServedWorkspace(shop, "claude", None)) as served:
        yield lambda text: served.use(lambda work: work.claim(text).short_id)


def keep(folder):
    with Workspace.open(folder, agent="operator") as work:
        work.repair(keep=work.layout.ledger_id)


@pytest.mark.slow
def test_a_server_refuses_the_project_that_took_its_path_and_says_what_to_do(connect, shop, blog):
    claude = connect("claude", cwd=shop)
    swap(shop, blog)
    claim(shop, "The blog is at work here")
    for _ in range(3):
        assert "restart this MCP server" in claude.refusal("claim", text="About the shop")
    assert "another ledger" in claude.refusal("resume")
    swap(shop, blog)
    claude("claim", text="Back again")
    assert claims(shop) == {"First in shop", "Back again"} and "About the shop" not in claims(blog)


def test_it_goes_on_after_the_operator_says_to_keep_the_newcomer_but_not_for_an_earlier_choice(shop, blog, say):
    swap(shop, blog), keep(shop), swap(shop, blog)
    say("Before")
    swap(shop, blog)
    with pytest.raises(Broken, match="another ledger"):
        say("Refused")
    keep(shop)
    say("After the choice")
    assert claims(shop) == {"First in blog", "After the choice"}


def test_it_goes_on_after_the_operator_starts_anew_twice(shop, say):
    for _ in range(2):
        (shop / ".handoff/ledger.db").write_text("overwritten" * 1000)
        Workspace.init(shop, agent="operator", new=True).close()
    say("In the third ledger")
    assert "In the third ledger" in claims(shop)


def test_it_goes_on_after_a_join_replaces_the_ledger(tmp_path, shop, say):
    start(tmp_path / "anew", remote=tmp_path / "remote")
    shutil.copy(tmp_path / "anew/.handoff/config.toml", shop / ".handoff")
    Workspace.join(shop, agent="operator").close()
    say("In the team's ledger")
    assert claims(shop) == {"First in anew", "In the team's ledger"}
