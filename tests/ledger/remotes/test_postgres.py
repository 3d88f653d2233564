import re
import secrets
import traceback

import pytest

from ledger.errors import Refused, Unavailable
from tests.conftest import ROOT
from tests.ledger.remotes.strands import Chain

psycopg = pytest.importorskip("psycopg", reason="psycopg is not installed (the extra `postgres`)")
MANUAL = (ROOT / "docs/guides/sync.md").read_text(encoding="utf-8")
AUDIT, ROLE, MAY_ERASE = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)


def run(url, statement):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_the_documented_role_can_sync_but_not_rewrite_and_erases_only_once_granted(connect, postgres_url, monkeypatch):
    chain, role = Chain(1, 8), f"writer_{secrets.token_hex(4)}"
    chain_url = postgres_url.replace("owner@", f"{role}@")
    connect(postgres_url).push([chain.push(0, 2)])
    run(postgres_url, ROLE.replace("handoff_writer", role) + f"ALTER ROLE {role} PASSWORD 'right-horse'")
    monkeypatch.setenv("PGPASSWORD", "wrong-horse")
    with pytest.raises(Unavailable, match="PGPASSWORD") as refusal:
        connect(chain_url).ledger()
    assert "-horse" not in "".join(traceback.format_exception(refusal.value))
    monkeypatch.setenv("PGPASSWORD", "right-horse")
    writer = connect(chain_url)
    writer.push([chain.push(2, 6)])
    writer.push([chain.push(0, 8)])
    assert list(writer.fetch(chain.id)) == chain.expected(0, 8)
    for statement in (
        "DELETE FROM handoff.checkpoints",
        "TRUNCATE handoff.events",
        "UPDATE handoff.bodies SET body = NULL",
        "INSERT INTO handoff.checkpoints (strand, size, note, sender) VALUES ('a', 1, 'b', 'owner')",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            run(chain_url, statement)
    with pytest.raises(Unavailable, match="permission denied for function erase"):
        writer.erase([chain.erasure(0)])
    connect(postgres_url).erase([chain.erasure(0)])
    writer.erase([chain.erasure(0)])
    run(postgres_url, MAY_ERASE.replace("handoff_writer", role))
    writer.erase([chain.erasure(seq) for seq in range(2, 8)])
    assert run(chain_url, "SELECT sender, count(*) FROM handoff.erasures GROUP BY 1 ORDER BY 1") == [
        ("owner", 1),
        (role, 7),
    ]


def test_an_auditor_can_query_the_events(connect, postgres_url):
    chain = Chain(1, 1, forks_at=0)
    connect(postgres_url).push([chain.push(0, 1)])
    assert run(postgres_url, AUDIT) == [("2026-03-02T09:00:00.000Z", "machine", "owner", "secret-1-0.")]


def test_a_server_restart_in_mid_push_loses_nothing_and_the_next_push_finishes(connect, postgres_url, postgres_server):
    chain, remote = Chain(1, 1100), connect(postgres_url)
    remote.push([chain.push(0, 5)])

    def restarting():
        yield from chain.events[5:1050]
        postgres_server.restart()
        yield from chain.events[1050:]

    with pytest.raises(Unavailable, match="out of reach"):
        remote.push([chain.push(5, 1100)._replace(events=restarting())])
    assert remote.checkpoints() == {chain.id: chain.checkpoint(5).note}
    assert list(remote.fetch(chain.id)) == chain.expected(0, 1005)
    remote.push([chain.push(5, 1100)])
    assert remote.checkpoints() == {chain.id: chain.checkpoint(1100).note}
    assert list(remote.fetch(chain.id)) == chain.expected(0, 1100)


def test_each_schema_holds_a_ledger_of_its_own(connect, postgres_url):
    other = Chain(2, 1, ledger="2f" * 32)
    connect(postgres_url).push([Chain(1, 1).push(0, 1)])
    remote = connect(postgres_url + "?schema=other&sslmode=disable", other.ledger)
    remote.push([other.push(0, 1)])
    assert (remote.ledger(), list(remote.checkpoints())) == (other.ledger, [other.id])
    for query in ("?schema=a;b", "?unheard_of=1"):
        with pytest.raises(Refused, match="URL"):
            connect(postgres_url + query)
